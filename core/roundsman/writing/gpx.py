"""The plan as GPX 1.1 for navigators: a route for each trip."""

from xml.sax.saxutils import escape

from roundsman._support.phrases import count, listing
from roundsman.errors import InputError
from roundsman.model.stops import Stops
from roundsman.planning.plan import Plan
from roundsman.writing.itinerary import details, printable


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
    texts = ["; ".join(f"{name}: {cell}" for name, cell in row) for row in details(stops)]
    texts += [""] * len(problem.depots)

    def point(tag: str, stop: int, comment: str = "") -> str:
        lat, lon = problem.places[stop]
        inner = _tag("name", names[stop]) + _tag("cmt", comment) + _tag("desc", texts[stop])
        lon = -180 if round(lon, 8) == 180 else lon  # the schema stops just short of 180
        return f'<{tag} lat="{lat:.8f}" lon="{lon:.8f}">{inner}</{tag}>'

    routes = [(plan.title(trip).capitalize(), trip) for trip in plan.trips]
    lines = [
        '<?xml version="1.0" encoding="UTF-8"?>',
        '<gpx version="1.1" creator="Roundsman" xmlns="http://www.topografix.com/GPX/1/1">',
        f"<metadata>{_tag('name', stops.name)}{_tag('desc', _unplanned(stops))}</metadata>",
        *(point("wpt", place) for place in range(len(stops), len(names))),
    ]
    for title, trip in routes:
        visits = enumerate(trip.stops, start=1)
        lines += [point("wpt", stop, f"{title}, stop {place}") for place, stop in visits]
    for number, (title, trip) in enumerate(routes, start=1):
        lines.append(f"<rte>{_tag('name', title)}<number>{number}</number>")
        lines += [*(point("rtept", stop) for stop in trip.schedule.places), "</rte>"]
    return "\n".join([*lines, "</gpx>", ""]).encode()


def _tag(name: str, text: str) -> str:
    return f"<{name}>{escape(printable(text))}</{name}>" if text else ""


def _unplanned(stops: Stops) -> str:
    lines = listing((row.line for row in stops.skipped), most=50)
    return f"Not planned: {count(len(stops.skipped), 'row')}, on line {lines}." if lines else ""
