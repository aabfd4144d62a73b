"""The plan as GeoJSON: a point for each row, and a line and an outline for each trip."""

import json
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import numpy as np
import shapely
from shapely.affinity import translate

from roundsman._support.arrays import FloatArray
from roundsman.model.roads import CREDIT
from roundsman.planning.plan import Plan
from roundsman.reading.formats.json_files import DRAWING, PLANAR
from roundsman.reading.plan_layout import DEPOT_NOTE
from roundsman.writing.itinerary import course
from roundsman.writing.table import typed_columns

Json = dict[str, Any]
_SLIVER = 1e-12  # area over perimeter squared, below which a hull is a line but for rounding


def geojson_bytes(plan: Plan) -> bytes:
    """One feature to a line. Planar stops keep their own x and y."""
    geographic = plan.problem.stops.geographic
    places = plan.problem.places[:, ::-1] if geographic else plan.problem.places
    features = [*_points(plan, places), *_drawings(plan, places, geographic)]
    body = ",\n".join(json.dumps(feature, ensure_ascii=False) for feature in features)
    about = {
        "type": "FeatureCollection",
        PLANAR: not geographic,
        "caveats": plan.caveats,
        "attribution": plan.problem.roads and CREDIT,
    }
    members = json.dumps({name: value for name, value in about.items() if value})[1:-1]
    return f'{{{members}, "features": [\n{body}\n]}}\n'.encode()


def _feature(kind: str, coordinates: Any, properties: Json) -> Json:
    geometry = None if coordinates is None else {"type": kind, "coordinates": coordinates}
    return {"type": "Feature", "properties": properties, "geometry": geometry}


def _points(plan: Plan, places: FloatArray) -> Iterator[Json]:
    stops, columns = plan.problem.stops, typed_columns(plan)
    place_of = dict(zip(stops.rows.tolist(), places.tolist(), strict=False))
    step = -1 if stops.geographic else 1
    place_of |= {depot.row: list(depot.position[::step]) for depot in stops.depots}
    for row, values in enumerate(zip(*columns.values(), strict=True)):
        yield _feature("Point", place_of.get(row), dict(zip(columns, values, strict=True)))
    for depot in plan.problem.depots:
        if depot.row is None:
            yield _feature("Point", list(depot.position[::step]), {"note": DEPOT_NOTE})


def _drawings(plan: Plan, places: FloatArray, geographic: bool) -> Iterator[Json]:
    for trip in plan.trips:
        about = {"vehicle": trip.vehicle, "trip": trip.number, "stops": len(trip.stops)}
        figures = {**about, "load": trip.load, "distance": trip.distance}
        path = course(plan.problem, trip)[:, :: -1 if geographic else 1]
        lines = _cut_line(path) if geographic else [path.tolist()]
        yield _drawing("route", "LineString", lines, figures)
        if rings := _outline(places[trip.stops], geographic):
            yield _drawing("territory", "Polygon", [[ring] for ring in rings], figures)


def _drawing(role: str, kind: str, parts: list[Any], figures: Json) -> Json:
    kind, coordinates = (kind, parts[0]) if len(parts) == 1 else (f"Multi{kind}", parts)
    return {**_feature(kind, coordinates, {"note": role, **figures}), DRAWING: role}


def _cut_line(points: FloatArray) -> list[list[list[float]]]:
    """A path in parts that do not cross the date line, as GeoJSON asks."""
    parts = [[points[0].tolist()]]
    for start, end in pairwise(points.tolist()):
        if abs(end[0] - start[0]) > 180:
            edge = 180.0 if start[0] > 0 else -180.0
            width = end[0] + 2 * edge - start[0]
            share = (edge - start[0]) / width if width else 0.0
            latitude = start[1] + share * (end[1] - start[1])
            parts[-1].append([edge, latitude])
            parts.append([[-edge, latitude]])
        parts[-1].append(end)
    return parts


def _outline(points: FloatArray, geographic: bool) -> list[list[Any]]:
    """The convex hull, anticlockwise: two rings across the date line, none for stops in a line."""
    if geographic and np.ptp(points[:, 0] % 360) < np.ptp(points[:, 0]) - 1e-6:
        points = np.column_stack([points[:, 0] % 360, points[:, 1]])
    hull = shapely.multipoints(points).convex_hull
    parts = [hull]
    if geographic and points[:, 0].max() > 180:
        east, west = shapely.box(0, -90, 180, 90), shapely.box(180, -90, 360, 90)
        parts = [hull & east, translate(hull & west, -360)]
    areas = [part for part in parts if part.area > _SLIVER * part.length**2]
    return [list(shapely.orient_polygons(part).exterior.coords) for part in areas]
