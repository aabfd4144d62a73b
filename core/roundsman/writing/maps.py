"""The plan for maps and navigators: its points, routes and zones as GeoJSON, and as GPX 1.1."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import pairwise
from typing import Any
from xml.sax.saxutils import escape

import numpy as np
import shapely
from shapely.affinity import translate
from shapely.geometry import mapping

from roundsman._support.arrays import FloatArray
from roundsman._support.phrases import clock, count, listing
from roundsman.model.learnt import Learnt
from roundsman.model.tiling import tile
from roundsman.model.travel import CREDIT
from roundsman.model.trips import Trip
from roundsman.planning.days import Days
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


def geojson_bytes(plan: Plan | Days) -> bytes:
    """A point for each row of the table, then each trip's route and outline."""
    days, columns = Days.of(plan), typed_columns(plan)
    stops, first = days.stops, next(iter(days.values()))
    as_xy = slice(None, None, -1 if stops.geographic else 1)  # longitude comes first
    place_of = dict(zip(stops.rows.tolist(), stops.coordinates[:, as_xy].tolist(), strict=True))
    place_of |= {depot.row: depot.position[as_xy] for depot in stops.depots}
    features = [
        _feature("Point", place_of.get(row), dict(zip(columns, values, strict=True)))
        for row, values in enumerate(zip(*columns.values(), strict=True))
    ]
    for depot in first.problem.depots:
        if depot.row is None:
            features.append(_feature("Point", depot.position[as_xy], {"note": DEPOT_NOTE}))
    for day, own in days.items():
        for trip in own.trips:
            figures = _about(day, trip) | {"distance": trip.distance}
            path = own.problem.course(trip.places)[:, as_xy]
            lines = _cut_line(path) if stops.geographic else [path.tolist()]
            features.append(_drawing("route", "LineString", lines, figures))
            if rings := _outline(own.problem.places[trip.stops, as_xy], stops.geographic):
                features.append(_drawing("territory", "Polygon", [[r] for r in rings], figures))
    credit = first.problem.roads and CREDIT
    return _collection(stops.geographic, features, caveats=first.caveats, attribution=credit)


def zones_bytes(plan: Plan | Days) -> bytes:
    """A polygon for each trip. Together, those of a day tile the area."""
    days, features = Days.of(plan), []
    for day, own in days.items():
        require_legal(own, "its zones are not written")
        problem = own.problem
        areas = tile(problem.stop_points, own.labelling.labels, problem.projection)
        for index, area in areas.items():
            trip = own.trips[index]
            about = _about(day, trip) | {"name": trip_title(own, trip)}
            if problem.fleet.vehicle(trip.vehicle - 1).name:
                about["vehicle_name"] = problem.fleet.name(trip.vehicle - 1)
            features.append(_feature(area.geom_type, mapping(area)["coordinates"], about))
    return _collection(days.stops.geographic, features)


def learnt_zones_bytes(learnt: Learnt, names: Sequence[str] = ()) -> bytes:
    """A polygon for each territory that is not a spare. ``names`` are those of the vehicles."""
    features = []
    for zone in learnt.zones.zones:
        number = int(zone.vehicle or 0)
        territory = learnt.territories[number - 1]
        about: Json = {"vehicle": number, "mean_load": territory.mean_load, "risk": territory.risk}
        about |= {"vehicle_name": names[number - 1]} if territory.key and names else {}
        features.append(_feature(zone.area.geom_type, mapping(zone.area)["coordinates"], about))
    return _collection(learnt["geographic"], features)


def _about(day: str, trip: Trip) -> Json:
    about = {"vehicle": trip.vehicle, "trip": trip.number, "stops": len(trip.stops)}
    return ({"date": day} if day else {}) | about | {"load": trip.load}


def _collection(geographic: bool, features: list[Json], **members: object) -> bytes:
    """One feature to a line, after the members that are set. Planar stops keep their x and y."""
    members = {"type": "FeatureCollection", PLANAR: not geographic, **members}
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


def gpx_bytes(plan: Plan | Days) -> bytes:
    """The whole plan, with every depot and the stops that are left out."""
    days, elements = Days.of(plan), list[str]()
    for day, own in days.items():
        problem = own.problem
        others = (
            {} if elements else dict.fromkeys(range(len(problem.stops), len(problem.places)), "")
        )
        others |= {stop: f"Left out: {why}" for stop, why in own.reasons.items()}
        elements += _elements(own, own.trips, details(problem), others, day)
    return _gpx(days.stops.name, _remarks(days), elements)


def driver_gpx_bytes(plan: Plan, vehicle: int, extra: Details) -> bytes:
    """The day of one ``vehicle``, and no place that it does not go to. ``extra`` is `details`."""
    problem, day = plan.problem, plan.days[vehicle]
    depots = {place: "" for trip in day for place in trip.places if place >= len(problem.stops)}
    elements = _elements(plan, day, extra, depots)
    return _gpx(problem.fleet.name(vehicle - 1), " ".join(plan.caveats), elements)


def _gpx(name: str, description: str, elements: Iterable[str]) -> bytes:
    """The schema asks for all the waypoints, then the routes, then the tracks."""
    lines = [
        '<?xml version="1.0" encoding="UTF-8"?>',
        '<gpx version="1.1" creator="Roundsman" xmlns="http://www.topografix.com/GPX/1/1">',
        f"<metadata>{_tag('name', name)}{_tag('desc', description)}</metadata>",
        *sorted(elements, key=lambda element: ("wpt", "rte", "trk").index(element[1:4])),
    ]
    return "\n".join([*lines, "</gpx>", ""]).encode()


def _elements(
    plan: Plan, trips: Sequence[Trip], extra: Details, others: Mapping[int, str], day: str = ""
) -> Iterator[str]:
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

    yield from (point("wpt", place, comment) for place, comment in others.items())
    for number, trip in enumerate(trips, start=1):
        title = f"{day}, " * bool(day) + trip_title(plan, trip)
        for rank, stop in enumerate(trip.stops):
            time = [] if trip.starts is None else [clock(trip.starts[rank])]
            comment = [title, f"stop {rank + 1}", *time, *windows_of(problem, stop)]
            yield point("wpt", stop, ", ".join(comment))
        points = "\n".join(point("rtept", stop) for stop in trip.places)
        yield f"<rte>{_tag('name', title)}<number>{number}</number>\n{points}\n</rte>"
        if problem.roads:
            way = (f'<trkpt lat="{a:.6f}" lon="{b:.6f}"/>' for a, b in problem.course(trip.places))
            head = f"<trk>{_tag('name', title)}{_tag('src', CREDIT)}<trkseg>"
            yield "\n".join([head, *way, "</trkseg></trk>"])


def _tag(name: str, text: str) -> str:
    return f"<{name}>{escape(printable(text))}</{name}>" if text else ""


def _remarks(days: Days) -> str:
    skipped, remarks = days.stops.skipped, list(next(iter(days.values())).caveats)
    if skipped:
        lines = listing((row.line for row in skipped), most=50)
        remarks.append(f"Not planned: {count(len(skipped), 'row')}, on line {lines}.")
    if left := [name for plan in days.values() for name in plan.problem.stops.ids[plan.left_out]]:
        remarks.append(f"Left out: {listing(left, most=50)}.")
    if days.failures:
        remarks.append(f"No plan for {listing(days.failures, most=50)}.")
    return " ".join(remarks)
