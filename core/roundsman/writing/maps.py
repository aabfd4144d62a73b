"""The plan for maps and navigators: its points, routes and zones as GeoJSON, and as GPX 1.1."""

import json
from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Any
from xml.sax.saxutils import escape

import numpy as np
import shapely
from shapely.affinity import translate
from shapely.geometry import mapping

from roundsman._support.arrays import FloatArray
from roundsman._support.phrases import clock, count, listing
from roundsman.model.tiling import tile
from roundsman.model.travel import CREDIT
from roundsman.model.trips import Trip
from roundsman.planning.plan import Plan
from roundsman.reading.plan_layout import DEPOT_NOTE, DRAWING, PLANAR
from roundsman.writing.itinerary import (
    Details,
    details,
    printable,
    require_legal,
    trip_title,
    windows_of,
)
from roundsman.writing.table import typed_columns

Json = dict[str, Any]
_SLIVER = 1e-12  # area over perimeter squared, below which a hull is a line but for rounding


def geojson_bytes(plan: Plan) -> bytes:
    """A point for each row of the table, then each trip's route and outline."""
    problem, stops, columns = plan.problem, plan.problem.stops, typed_columns(plan)
    as_xy = slice(None, None, -1 if stops.geographic else 1)  # longitude comes first
    place_of = dict(zip(stops.rows.tolist(), stops.coordinates[:, as_xy].tolist(), strict=True))
    place_of |= {depot.row: depot.position[as_xy] for depot in stops.depots}
    features = [
        _feature("Point", place_of.get(row), dict(zip(columns, values, strict=True)))
        for row, values in enumerate(zip(*columns.values(), strict=True))
    ]
    for depot in problem.depots:
        if depot.row is None:
            features.append(_feature("Point", depot.position[as_xy], {"note": DEPOT_NOTE}))
    for trip in plan.trips:
        about = {"vehicle": trip.vehicle, "trip": trip.number, "stops": len(trip.stops)}
        figures = {**about, "load": trip.load, "distance": trip.distance}
        path = problem.course(trip.places)[:, as_xy]
        lines = _cut_line(path) if stops.geographic else [path.tolist()]
        features.append(_drawing("route", "LineString", lines, figures))
        if rings := _outline(problem.places[trip.stops, as_xy], stops.geographic):
            features.append(_drawing("territory", "Polygon", [[ring] for ring in rings], figures))
    return _collection(plan, features, caveats=plan.caveats, attribution=problem.roads and CREDIT)


def zones_bytes(plan: Plan) -> bytes:
    """A polygon for each trip. Together they tile the area."""
    require_legal(plan, "its zones are not written")
    problem, features = plan.problem, []
    for index, area in tile(problem.stop_points, plan.labelling.labels, problem.projection).items():
        trip = plan.trips[index]
        about = {"vehicle": trip.vehicle, "trip": trip.number, "name": trip_title(plan, trip)}
        if problem.fleet.vehicle(trip.vehicle - 1).name:
            about["vehicle_name"] = problem.fleet.name(trip.vehicle - 1)
        about |= {"stops": len(trip.stops), "load": trip.load}
        features.append(_feature(area.geom_type, mapping(area)["coordinates"], about))
    return _collection(plan, features)


def _collection(plan: Plan, features: list[Json], **members: object) -> bytes:
    """One feature to a line, after the members that are set. Planar stops keep their x and y."""
    members = {"type": "FeatureCollection", PLANAR: not plan.problem.stops.geographic, **members}
    head = json.dumps({name: value for name, value in members.items() if value})[1:-1]
    body = ",\n".join(json.dumps(feature, ensure_ascii=False) for feature in features)
    return f'{{{head}, "features": [\n{body}\n]}}\n'.encode()


def _feature(kind: str, coordinates: Any, properties: Json) -> Json:
    geometry = None if coordinates is None else {"type": kind, "coordinates": coordinates}
    return {"type": "Feature", "properties": properties, "geometry": geometry}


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


def gpx_bytes(plan: Plan) -> bytes:
    """The whole plan, with every depot and the stops that are left out."""
    problem = plan.problem
    others = dict.fromkeys(range(len(problem.stops), len(problem.places)), "")
    others |= {stop: f"Left out: {why}" for stop, why in plan.reasons.items()}
    about = _tag("name", problem.stops.name) + _tag("desc", _remarks(plan))
    return _gpx(plan, plan.trips, details(problem), about, others)


def driver_gpx_bytes(plan: Plan, vehicle: int, extra: Details) -> bytes:
    """The day of one ``vehicle``, and no place that it does not go to. ``extra`` is `details`."""
    problem, day = plan.problem, plan.days[vehicle]
    depots = {place: "" for trip in day for place in trip.places if place >= len(problem.stops)}
    about = _tag("name", problem.fleet.name(vehicle - 1)) + _tag("desc", " ".join(plan.caveats))
    return _gpx(plan, day, extra, about, depots)


def _gpx(
    plan: Plan, trips: Sequence[Trip], extra: Details, about: str, others: Mapping[int, str]
) -> bytes:
    """A route for each trip and, on roads, a track. ``others`` are more places, with comments.

    Each stop is also a waypoint, because some devices show nothing else.
    """
    problem = plan.problem

    def point(tag: str, place: int, comment: str = "") -> str:
        lat, lon = problem.places[place]
        cells = extra[place] if place < len(problem.stops) else {}
        text = "; ".join(f"{name}: {cell}" for name, cell in cells.items())
        inner = _tag("name", problem.place_name(place)) + _tag("cmt", comment) + _tag("desc", text)
        lon = -180 if round(lon, 8) == 180 else lon  # the schema stops just short of 180
        return f'<{tag} lat="{lat:.8f}" lon="{lon:.8f}">{inner}</{tag}>'

    routes = [(trip_title(plan, trip), trip) for trip in trips]
    lines = [
        '<?xml version="1.0" encoding="UTF-8"?>',
        '<gpx version="1.1" creator="Roundsman" xmlns="http://www.topografix.com/GPX/1/1">',
        f"<metadata>{about}</metadata>",
        *(point("wpt", place, comment) for place, comment in others.items()),
    ]
    for title, trip in routes:
        for rank, stop in enumerate(trip.stops):
            time = [] if trip.starts is None else [clock(trip.starts[rank])]
            comment = [title, f"stop {rank + 1}", *time, *windows_of(problem, stop)]
            lines.append(point("wpt", stop, ", ".join(comment)))
    for number, (title, trip) in enumerate(routes, start=1):
        lines.append(f"<rte>{_tag('name', title)}<number>{number}</number>")
        lines += [*(point("rtept", stop) for stop in trip.places), "</rte>"]
    for title, trip in routes if problem.roads else ():
        lines.append(f"<trk>{_tag('name', title)}{_tag('src', CREDIT)}<trkseg>")
        lines += [f'<trkpt lat="{a:.6f}" lon="{b:.6f}"/>' for a, b in problem.course(trip.places)]
        lines.append("</trkseg></trk>")
    return "\n".join([*lines, "</gpx>", ""]).encode()


def _tag(name: str, text: str) -> str:
    return f"<{name}>{escape(printable(text))}</{name}>" if text else ""


def _remarks(plan: Plan) -> str:
    skipped, remarks = plan.problem.stops.skipped, list(plan.caveats)
    if skipped:
        lines = listing((row.line for row in skipped), most=50)
        remarks.append(f"Not planned: {count(len(skipped), 'row')}, on line {lines}.")
    if len(plan.left_out):
        remarks.append(f"Left out: {listing(plan.problem.stops.ids[plan.left_out], most=50)}.")
    return " ".join(remarks)
