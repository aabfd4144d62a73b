"""The plan as GeoJSON: its points, routes and outlines, or its zones as polygons that tile."""

import json
import os
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import shapely
from shapely.affinity import translate
from shapely.geometry import mapping

from roundsman._support.arrays import FloatArray
from roundsman.errors import InputError
from roundsman.model.shapes import trip_labels
from roundsman.model.tiling import tile
from roundsman.model.travel import CREDIT
from roundsman.planning.plan import Plan
from roundsman.reading.formats.json_files import DRAWING, PLANAR
from roundsman.reading.plan_layout import DEPOT_NOTE
from roundsman.writing.atomic import write_atomically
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


def check_zones_name(path: str | os.PathLike[str]) -> None:
    if Path(path).suffix.lower() not in (".geojson", ".json"):
        raise InputError(f"Zones are written as GeoJSON, so end {Path(path).name} in .geojson.")


def zones_bytes(plan: Plan) -> bytes:
    """One feature to a line, for each trip. Planar stops keep their own x and y."""
    if not plan.legal:
        raise InputError(
            f"The plan is not legal, so its zones are not written. {plan.faults[0].message} "
            "Mend it, or plan again."
        )
    problem, features = plan.problem, []
    labels = trip_labels(len(problem.stops), plan.trips)
    for index, area in tile(problem.stop_points, labels, problem.projection).items():
        trip = plan.trips[index]
        several = len(plan.days[trip.vehicle]) > 1
        name = problem.fleet.name(trip.vehicle - 1) + (f", trip {trip.number}" if several else "")
        about = {"vehicle": trip.vehicle, "trip": trip.number, "name": name}
        if problem.fleet.vehicle(trip.vehicle - 1).name:
            about["vehicle_name"] = problem.fleet.name(trip.vehicle - 1)
        about |= {"stops": len(trip.stops), "load": trip.load}
        features.append({"type": "Feature", "properties": about, "geometry": mapping(area)})
    body = ",\n".join(json.dumps(feature, ensure_ascii=False) for feature in features)
    planar = "" if problem.stops.geographic else '"planar": true, '
    return f'{{"type": "FeatureCollection", {planar}"features": [\n{body}\n]}}\n'.encode()


def write_zones(plan: Plan, path: str | os.PathLike[str]) -> None:
    """Write a polygon for each trip. The file is written whole or not at all.

    Args:
        plan: A legal plan.
        path: Ends in ``.geojson`` or ``.json``.
    """
    check_zones_name(path)
    write_atomically(path, zones_bytes(plan))
