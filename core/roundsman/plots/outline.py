"""The world's countries and great circles on a problem's flat map. Needs no network."""

import json
from functools import cache
from pathlib import Path

import numpy as np
import shapely

from roundsman._support.arrays import FloatArray
from roundsman.model.geometry import EARTH_RADIUS_KM, Projection, distances, unit_vectors

RIM_KM = np.pi * EARTH_RADIUS_KM
GAP = np.full((1, 2), np.nan)  # lifts the pen between two lines

_WIDE_KM = 800.0  # the outline is too coarse for a smaller map
_TORN_KM = 9000.0  # a coast that passes the map's antipode is torn across the rim
_STRAIGHT_KM = 150.0  # a shorter piece of a great circle looks straight


def land(projection: Projection, points: FloatArray) -> FloatArray:
    """(n, 2) closed rings with gaps between. Empty unless ``points`` span a wide area."""
    if not projection.geographic or np.ptp(points, axis=0).max() < _WIDE_KM:
        return np.empty((0, 2))
    flat = projection.to_plane(np.vstack(_countries()))
    pieces = []
    for ring in np.split(flat, np.cumsum([len(ring) for ring in _countries()])[:-1]):
        if np.abs(np.diff(ring, axis=0)).max() > _TORN_KM:
            continue
        # A country around the antipode turns inside out: it lies between its ring and the rim.
        inside_out = shapely.LinearRing(ring).is_ccw and shapely.Polygon(ring).area > RIM_KM**2
        pieces += [np.vstack([ring, _rim(ring[0]), ring[:1]]) if inside_out else ring, GAP]
    return np.vstack(pieces)


def great_circles(places: FloatArray) -> FloatArray:
    """A path through (n, 2) latitudes and longitudes, with enough points added to bend."""
    lengths = distances(places[:-1], places[1:], True)
    pieces = np.maximum(np.ceil(lengths / _STRAIGHT_KM), 1).astype(np.int64)
    if (pieces == 1).all():
        return places
    leg = np.repeat(np.arange(len(pieces)), pieces)
    share = (np.arange(len(leg)) - (np.cumsum(pieces) - pieces)[leg]) / pieces[leg]
    angle = np.clip(lengths / EARTH_RADIUS_KM, 1e-9, np.pi - 1e-6)[leg]
    ends = unit_vectors(places)
    x, y, z = np.sin((1 - share) * angle) * ends[leg].T + np.sin(share * angle) * ends[leg + 1].T
    between = np.degrees(np.column_stack([np.arctan2(z, np.hypot(x, y)), np.arctan2(y, x)]))
    return np.vstack([between, places[-1:]])


@cache
def _countries() -> list[FloatArray]:
    """Each country's outer rings, clockwise, as latitude and longitude. The file is TopoJSON."""
    world = json.loads((Path(__file__).parent / "world" / "countries-110m.json").read_bytes())
    scale, shift = world["transform"]["scale"], world["transform"]["translate"]
    arcs = [(np.cumsum(arc, axis=0) * scale + shift)[:, ::-1] for arc in world["arcs"]]
    rings = []
    for country in world["objects"]["countries"]["geometries"]:
        polygons = country["arcs"] if country["type"] == "MultiPolygon" else [country["arcs"]]
        for polygon in polygons:
            parts = [[arcs[i] if i >= 0 else arcs[~i][::-1] for i in ring] for ring in polygon]
            rings.append(max(map(np.vstack, parts), key=lambda ring: np.ptp(ring, axis=0).prod()))
    return rings


def _rim(start: FloatArray) -> FloatArray:
    """The map's edge, clockwise from the point nearest to ``start``."""
    angles = np.arctan2(start[1], start[0]) - np.linspace(0, 2 * np.pi, 181)
    return np.column_stack([RIM_KM * np.cos(angles), RIM_KM * np.sin(angles)])
