"""What a map shows: which stops, the paths of trips, and the land under them."""

import json
from collections.abc import Collection, Iterable
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import shapely

from roundsman._support.arrays import BoolArray, FloatArray, IntArray
from roundsman.model.geometry import EARTH_RADIUS_KM, Projection, distances, unit_vectors
from roundsman.model.problem import Problem
from roundsman.model.trips import Trip

MOST_STOPS_DRAWN = 30_000
_STILL_IN_VIEW = 0.25  # beyond the served places, as a share of their extent

_RIM_KM = np.pi * EARTH_RADIUS_KM
_WIDE_KM = 800.0  # the countries' outlines are too coarse for a smaller map
_TORN_KM = 9000.0  # a coast that passes the map's antipode is torn across the rim
_STRAIGHT_KM = 150.0  # a shorter piece of a great circle looks straight


def drawn_rows(n_stops: int, most: int = MOST_STOPS_DRAWN) -> IntArray:
    """All the stops, or above ``most`` a sample that is the same every time."""
    return np.sort(np.random.default_rng(0).choice(n_stops, min(most, n_stops), replace=False))


def places_in_view(problem: Problem, left_out: Collection[int] = ()) -> BoolArray:
    """Which places a map is framed on: all but stops that are left out far from the served ones."""
    served = np.ones(len(problem.plane), dtype=bool)
    served[list(left_out)] = len(left_out) == len(problem.stops)
    low, high = problem.plane[served].min(axis=0), problem.plane[served].max(axis=0)
    reach = _STILL_IN_VIEW * (high - low).max()
    return np.asarray((np.abs(problem.plane - problem.plane.clip(low, high)) <= reach).all(axis=1))


def trip_legs(problem: Problem, trips: list[Trip]) -> tuple[FloatArray, FloatArray]:
    """The legs between stops, and those of the depot: two paths with gaps, in coordinates."""
    inner = [problem.course(trip.stops) for trip in trips]
    outer = [problem.course(t.schedule.places[leg]) for t in trips for leg in ([0, 1], [-2, -1])]
    bend = great_circles if problem.stops.geographic else np.asarray
    return joined(map(bend, inner)), joined(map(bend, outer))


def joined(paths: Iterable[Any]) -> FloatArray:
    """Several (n, 2) paths as one, with a row of NaN after each to lift the pen."""
    pieces = [piece for path in paths for piece in (path, [[np.nan, np.nan]])]
    return np.vstack([np.empty((0, 2)), *pieces])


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
        if shapely.LinearRing(ring).is_ccw and shapely.Polygon(ring).area > _RIM_KM**2:
            clockwise = np.arctan2(ring[0, 1], ring[0, 0]) - np.linspace(0, 2 * np.pi, 181)
            rim = _RIM_KM * np.column_stack([np.cos(clockwise), np.sin(clockwise)])
            ring = np.vstack([ring, rim, ring[:1]])
        pieces.append(ring)
    return joined(pieces)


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
