"""The plan as GPX 1.1 for navigators: a route for each trip and, on roads, a track."""

from xml.sax.saxutils import escape

from roundsman._support.phrases import clock, count, listing
from roundsman.errors import InputError
from roundsman.model.stops import Stops
from roundsman.model.travel import CREDIT
from roundsman.model.trips import Trip
from roundsman.planning.plan import Plan
from roundsman.writing.itinerary import course, details, driven_places, printable, windows_of


def check_geographic(stops: Stops) -> None:
    if not stops.geographic:
        raise InputError(
            "GPX holds latitudes and longitudes, and these stops are planar. "
            "Write the plan as .csv, .xlsx, .geojson or .html."
        )


def gpx_bytes(plan: Plan) -> bytes:
    """Each stop is also a waypoint, because some devices show nothing else."""
    problem, stops = plan.problem, plan.problem.stops
    names = [*stops.ids, *(depot.name for depot in problem.depots)]
    texts = ["; ".join(f"{name}: {cell}" for name, cell in row.items()) for row in details(problem)]
    texts += [""] * len(problem.depots)

    def point(tag: str, stop: int, comment: str = "") -> str:
        lat, lon = problem.places[stop]
        inner = _tag("name", names[stop]) + _tag("cmt", comment) + _tag("desc", texts[stop])
        lon = -180 if round(lon, 8) == 180 else lon  # the schema stops just short of 180
        return f'<{tag} lat="{lat:.8f}" lon="{lon:.8f}">{inner}</{tag}>'

    routes = [(_title(plan, trip), trip) for trip in plan.trips]
    lines = [
        '<?xml version="1.0" encoding="UTF-8"?>',
        '<gpx version="1.1" creator="Roundsman" xmlns="http://www.topografix.com/GPX/1/1">',
        f"<metadata>{_tag('name', stops.name)}{_tag('desc', _remarks(plan))}</metadata>",
        *(point("wpt", place) for place in range(len(stops), len(names))),
    ]
    for title, trip in routes:
        for rank, stop in enumerate(trip.stops):
            time = [] if trip.starts is None else [clock(trip.starts[rank])]
            comment = [title, f"stop {rank + 1}", *time, *windows_of(problem, stop)]
            lines.append(point("wpt", stop, ", ".join(comment)))
    lines += [point("wpt", stop, f"Left out: {why}") for stop, why in plan.reasons.items()]
    for number, (title, trip) in enumerate(routes, start=1):
        lines.append(f"<rte>{_tag('name', title)}<number>{number}</number>")
        lines += [*(point("rtept", stop) for stop in driven_places(trip)), "</rte>"]
    for title, trip in routes if problem.roads else ():
        way = (f'<trkpt lat="{lat:.6f}" lon="{lon:.6f}"/>' for lat, lon in course(problem, trip))
        lines += [
            f"<trk>{_tag('name', title)}{_tag('src', CREDIT)}<trkseg>",
            *way,
            "</trkseg></trk>",
        ]
    return "\n".join([*lines, "</gpx>", ""]).encode()


def _tag(name: str, text: str) -> str:
    return f"<{name}>{escape(printable(text))}</{name}>" if text else ""


def _title(plan: Plan, trip: Trip) -> str:
    several = len(plan.days[trip.vehicle]) > 1
    return plan.problem.fleet.name(trip.vehicle - 1) + f", trip {trip.number}" * several


def _remarks(plan: Plan) -> str:
    skipped, remarks = plan.problem.stops.skipped, list(plan.caveats)
    if skipped:
        lines = listing((row.line for row in skipped), most=50)
        remarks.append(f"Not planned: {count(len(skipped), 'row')}, on line {lines}.")
    if len(plan.left_out):
        remarks.append(f"Left out: {listing(plan.problem.stops.ids[plan.left_out], most=50)}.")
    return " ".join(remarks)
