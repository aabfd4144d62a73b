"""Zones: polygons that say which vehicle serves which part of the map."""

import hashlib
import json
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import shapely
from shapely.geometry import mapping

from roundsman._support.arrays import BoolArray, FloatArray, IntArray, TextArray
from roundsman.model.geometry import Projection

Area = Any  # a shapely Polygon or MultiPolygon
_PIECES = 200  # an edge is bent to the flat map in pieces of this share of the zones' extent


class Zone(NamedTuple):
    name: str  # for messages: ``zone 3`` or ``zone “North”``
    area: Area  # in longitude and latitude, or x and y
    vehicle: int | str | None = None  # a number from 1, or a name
    label: str = ""  # the name that the file gives it


@dataclass(frozen=True, eq=False)
class Zones:
    """Valid polygons that do not overlap, as `read_zones` gives them."""

    zones: tuple[Zone, ...]

    def __len__(self) -> int:
        return len(self.zones)

    def __repr__(self) -> str:
        return f"<Zones: {len(self):,}>"

    def to_geojson(self) -> dict[str, Any]:
        features = [
            {
                "type": "Feature",
                "properties": {"vehicle": zone.vehicle, "name": zone.label},
                "geometry": mapping(zone.area),
            }
            for zone in self.zones
        ]
        return {"type": "FeatureCollection", "features": features}

    @cached_property
    def fingerprint(self) -> str:
        return hashlib.sha256(json.dumps(self.to_geojson()).encode()).hexdigest()

    def on_plane(self, projection: Projection) -> list[Area]:
        """The areas on the flat map, for drawing and for distances."""
        areas = [zone.area for zone in self.zones]
        if not projection.geographic:
            return areas
        bounds = shapely.bounds(areas)
        height = bounds[:, 3].max() - bounds[:, 1].min()
        dense = shapely.segmentize(areas, max(height / _PIECES, 0.002))
        return list(shapely.transform(dense, lambda xy: projection.to_plane(xy[:, ::-1])))


@dataclass(frozen=True, eq=False)
class Zoning:
    """Zones laid over one day's stops and fleet."""

    zones: Zones
    vehicles: IntArray  # (Z,) each zone's vehicle, from 0
    homes: IntArray  # (N,) the zone that each stop is in, or else nearest to
    on_borders: IntArray  # (n, 2) a stop and a further zone that it is in just as much

    def at_home(self, vehicles: IntArray) -> BoolArray:
        """(N,) whether these vehicles, one for each stop, are those of the stops' zones."""
        home: BoolArray = self.vehicles[self.homes] == vehicles
        stops, zones = self.on_borders.T
        home[stops[self.vehicles[zones] == vehicles[stops]]] = True
        return home


class Leaver(NamedTuple):
    """A stop that is served by another vehicle than its zone's."""

    id: str
    zone: str
    was: int  # vehicles, from 1
    now: int


def leavers(zoning: Zoning | None, ids: TextArray, vehicles: IntArray) -> list[Leaver]:
    """Given each stop's vehicle from 1, or 0 for a stop that is left out."""
    if zoning is None:
        return []
    stops = np.flatnonzero(~zoning.at_home(vehicles - 1) & (vehicles > 0))
    zones = zoning.zones.zones
    return [
        Leaver(str(ids[i]), zones[z].name, int(zoning.vehicles[z]) + 1, int(vehicles[i]))
        for i, z in zip(stops, zoning.homes[stops], strict=True)
    ]


def as_xy(coordinates: FloatArray, geographic: bool) -> FloatArray:
    """Coordinates in GeoJSON's order, longitude first."""
    return coordinates[:, ::-1] if geographic else coordinates
