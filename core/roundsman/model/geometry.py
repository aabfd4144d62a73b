"""Distances between stops, and the flat map on which they are clustered and drawn."""

from dataclasses import dataclass

import numpy as np
from pyproj import Proj

from roundsman._support.arrays import FloatArray, Point

EARTH_RADIUS_KM = 6371.0
# Stops farther than this from their own mean span much of the globe.
_REGIONAL_KM = 9000.0


def unit_vectors(coordinates: FloatArray) -> FloatArray:
    """(..., 2) latitudes and longitudes as (..., 3) points on the unit sphere."""
    lat, lon = np.radians(coordinates[..., 0]), np.radians(coordinates[..., 1])
    return np.stack([np.cos(lat) * np.cos(lon), np.cos(lat) * np.sin(lon), np.sin(lat)], axis=-1)


def distances(start: FloatArray, end: FloatArray, geographic: bool) -> FloatArray:
    """From (..., 2) ``start`` to ``end``: great-circle kilometres, or straight lines."""
    if not geographic:
        return np.hypot(end[..., 0] - start[..., 0], end[..., 1] - start[..., 1])
    return arcs(unit_vectors(start), unit_vectors(end))


def arcs(here: FloatArray, there: FloatArray) -> FloatArray:
    """Great-circle kilometres between (..., 3) points on the unit sphere."""
    chord, opposite = np.linalg.norm(here - there, axis=-1), np.linalg.norm(here + there, axis=-1)
    return np.asarray(2 * EARTH_RADIUS_KM * np.arctan2(chord, opposite))


def centre(coordinates: FloatArray, geographic: bool) -> Point:
    """The mean position; on the sphere, so that it holds across the date line."""
    if not geographic:
        x, y = coordinates.mean(axis=0)
        return float(x), float(y)
    x, y, z = unit_vectors(coordinates).mean(axis=0)
    return float(np.degrees(np.arctan2(z, np.hypot(x, y)))), float(np.degrees(np.arctan2(y, x)))


@dataclass(frozen=True)
class Projection:
    """Coordinates to a plane and back.

    Latitude and longitude become kilometres east and north of ``origin`` on an azimuthal
    equidistant map. Planar coordinates stay as they are.
    """

    origin: Point
    geographic: bool

    @classmethod
    def around(cls, coordinates: FloatArray, geographic: bool, depot: Point) -> "Projection":
        """Centred on the stops, or on the depot when they span much of the globe."""
        middle = centre(coordinates, geographic)
        if geographic and distances(coordinates, np.array(middle), True).max() > _REGIONAL_KM:
            return cls(depot, True)
        return cls(middle, geographic)

    def to_plane(self, coordinates: FloatArray) -> FloatArray:
        """(N, 2) coordinates as (N, 2) x and y. A row of NaN, a gap in a path, stays one."""
        if not self.geographic:
            return np.array(coordinates, dtype=np.float64)
        points = np.column_stack(self._proj()(coordinates[:, 1], coordinates[:, 0]))
        # The origin's antipode is the map's whole rim: any point on the rim will do.
        antipodal = ~np.isfinite(points).all(axis=1) & np.isfinite(coordinates[:, 0])
        points[antipodal] = (0.0, -np.pi * EARTH_RADIUS_KM)
        return points

    def to_coordinates(self, points: FloatArray) -> FloatArray:
        """The inverse of `to_plane`. A point past the map's rim is taken at the rim."""
        if not self.geographic:
            return np.array(points, dtype=np.float64)
        rim = np.pi * EARTH_RADIUS_KM * (1 - 1e-9)
        inside = points * (rim / np.maximum(np.hypot(points[:, 0], points[:, 1]), rim))[:, None]
        lon, lat = self._proj()(inside[:, 0], inside[:, 1], inverse=True)
        return np.column_stack([lat, lon])

    def _proj(self) -> Proj:
        return Proj(proj="aeqd", lat_0=self.origin[0], lon_0=self.origin[1], R=EARTH_RADIUS_KM)
