"""Drivers' sheets in HTML: all in one file behind an overview, or each as a page for a phone."""

import base64
import hashlib
import html
import secrets
from collections.abc import Iterator, Mapping, Sequence
from importlib.resources import files

import numpy as np

from roundsman._support.arrays import FloatArray
from roundsman._support.phrases import clock, count, number
from roundsman.model.problem import Problem
from roundsman.model.travel import CREDIT, StraightTravel
from roundsman.model.trips import Trip
from roundsman.planning.plan import Plan
from roundsman.reading.vocabulary import says
from roundsman.roads.vehicles import GOODS_VEHICLES
from roundsman.writing import itinerary, links
from roundsman.writing.itinerary import Details

Row = dict[str, str]  # markup by column
# Each column's class, which is also its key in a `Row`, and its heading.
_VISIT_COLUMNS = {"tick": "", "rank": "#", "time": "Time", "stop": "Stop", "notes": "Notes"}
_VISIT_COLUMNS |= {"deliver": "Deliver", "collect": "Collect", "leg": "Leg", "links": ""}
# The field that has a line of its own in a column, with its heading. More columns would not fit.
_SECOND_LINES = {
    "time": ("window", "Window"),
    "stop": ("address", "Address"),
    "notes": ("phone", "Phone"),
}
_SKETCH = np.array([680.0, 220.0])
_MARGIN = 14.0
_MOST_LABELS = 40
_STRETCHES_IN_VIEW = 8
_CONTACT = r"[ck]onta[ck]?t\w*"  # a column that may hold a name, a phone number, or both
_BOX = '<label><input type=checkbox aria-label="Stop {} is done"></label>'
# The page is whole without this. Where it cannot run or cannot store, the notice stays.
_KEEP_TICKS = """
const page = document.currentScript.dataset.page;
document.querySelectorAll("input").forEach((box, index) => {
  const key = `roundsman-${page}-${index}`;
  box.checked = localStorage.getItem(key) === "true";
  box.autocomplete = "off";
  box.onchange = () => localStorage.setItem(key, box.checked);
});
document.querySelector(".forgetful").remove();
"""
_FORGETFUL = "<p class=forgetful>This viewer forgets your ticks when you close the page.</p>"


def driver_sheets_bytes(plan: Plan) -> bytes:
    """The dispatcher's file to print: an overview of ``plan``, then every driver's sheet."""
    extra = itinerary.details(plan.problem)
    sheets = "\n".join(_sheet(plan, vehicle, extra) for vehicle in plan.days)
    return _document(f"Driver sheets: {plan.problem.stops.name}", f"{_overview(plan)}\n{sheets}")


def driver_page_bytes(plan: Plan, vehicle: int, extra: Details) -> bytes:
    """The sheet of one ``vehicle``, which keeps its ticks. ``extra`` is `itinerary.details`.

    Ticks are kept under a random key, because next week's round may be just the same as today's.
    """
    source = plan.problem.stops.name
    script = f'<script data-page="{secrets.token_hex(8)}">{_KEEP_TICKS}</script>'
    body = f"<header>Plan for {_text(source)}</header>{_FORGETFUL}{_sheet(plan, vehicle, extra)}"
    return _document(f"{plan.problem.fleet.name(vehicle - 1)}: {source}", body + script)


def _document(title: str, body: str) -> bytes:
    """A page that may load nothing, and may run no script but the one that keeps ticks."""
    style = files(__package__).joinpath("driver_sheets.css").read_text(encoding="utf-8")
    script = base64.b64encode(hashlib.sha256(_KEEP_TICKS.encode()).digest()).decode()
    policy = f"default-src 'none'; style-src 'unsafe-inline'; script-src 'sha256-{script}'"
    return (
        '<!doctype html>\n<html lang="en"><head><meta charset="utf-8">'
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
        f'<meta http-equiv="Content-Security-Policy" content="{policy}">'
        f"<title>{_text(title)}</title><style>{style}</style>"
        f"</head><body>\n{body}\n</body></html>\n"
    ).encode()


def _text(value: object) -> str:
    return html.escape(itinerary.printable(str(value)))


def _distance(problem: Problem, value: float) -> str:
    if problem.travel.unit:
        return f"{value:,.1f} km"
    return number(float(f"{value:.3g}") if value < 100 else value)


def _small(markup: str) -> str:
    return f"<small>{markup}</small>"


def _link(label: str, address: str) -> str:
    """Plain text if there is no address."""
    return f'<a href="{html.escape(address)}">{_text(label)}</a>' if address else _text(label)


def _table(columns: Mapping[str, str], rows: Sequence[Row]) -> str:
    """Without the columns that are empty. ``columns`` gives each class its heading."""
    filled = {kind for row in rows for kind, cell in row.items() if cell}
    below = {kind: pair for kind, pair in _SECOND_LINES.items() if pair[0] in filled}
    used = [kind for kind in columns if kind in filled or kind in below]
    columns = {**columns, **dict(below.values())}

    def cell(tag: str, kind: str, row: Mapping[str, str]) -> str:
        fields = filter(row.get, [kind, *below.get(kind, ())[:1]])
        lines = "".join(f"<div class={field}>{row[field]}</div>" for field in fields)
        return f"<{tag} class={kind}>{lines}</{tag}>"

    def line(tag: str, row: Mapping[str, str]) -> str:
        cells = "".join(cell(tag, kind, row) for kind in used)
        return f"<tr{' class=aside' * ('aside' in row)}>{cells}</tr>"

    body = "\n".join(line("td", row) for row in rows)
    return f"<table><thead>{line('th', columns)}</thead><tbody>\n{body}\n</tbody></table>"


def _caveats(plan: Plan) -> str:
    return "".join(f"<p class=caveat>{_text(caveat)}</p>" for caveat in plan.caveats)


def _hours(day: list[Trip]) -> str:
    starts, ends = day[0].schedule.starts, day[-1].schedule.departures
    return "" if starts is None or ends is None else f"{clock(starts[0])}–{clock(ends[-1])}"


def _overview(plan: Plan) -> str:
    problem, stops = plan.problem, plan.problem.stops
    rows = [
        {
            "stop": f'<a href="#vehicle-{vehicle}">{_text(problem.fleet.name(vehicle - 1))}</a>',
            "notes": _text(problem.place_name(day[0].schedule.places[0]))
            * (len(problem.depots) > 1),
            "time": _hours(day),
            "rank": str(len(day)),
            "collect": f"{sum(len(trip.stops) for trip in day):,}",
            "deliver": number(sum(trip.load for trip in day)),
            "leg": _distance(problem, sum(trip.distance for trip in day)),
        }
        for vehicle, day in plan.days.items()
    ]
    headings = ["Vehicle", "From", "Hours", "Trips", "Stops", "Load", "Distance"]
    served = count(len(stops) - len(plan.left_out), "stop")
    parts = [
        f"<h1>Plan for {_text(stops.name)}</h1>",
        f"<p class=facts>{served} · {count(plan.vehicles, 'vehicle')} · "
        f"{_distance(problem, plan.distance)}</p>{_caveats(plan)}",
        _table(dict(zip(rows[0], headings, strict=True)), rows) if rows else "",
    ]
    left = [{"stop": _text(stop), "notes": _text(why)} for stop, why in itinerary.left_out(plan)]
    if left:
        parts.append(f"<h2>Left out: {count(len(left), 'stop')}</h2>")
        parts.append(_table({"stop": "Stop", "notes": "Reason"}, left))
    missed = []
    for row, line, reason in stops.skipped:
        cells = ", ".join(filter(None, stops.table.iloc[row]))
        missed.append({"rank": str(line), "stop": _text(cells), "notes": _text(reason)})
    if missed:
        parts.append(f"<h2>Not planned: {count(len(missed), 'row')}</h2>")
        parts.append(_table({"rank": "Line", "stop": "Row", "notes": "Reason"}, missed))
    return f"<section>{''.join(parts)}</section>"


def _sheet(plan: Plan, vehicle: int, extra: Details) -> str:
    """The lists come before the sketches, so that the first stop is at the top of the page."""
    problem, day = plan.problem, plan.days[vehicle]
    name = _text(problem.fleet.name(vehicle - 1))
    parts = [f"<p class=sign>Driver <span></span> Date <span></span></p><h1>{name}</h1>"]
    parts.append(_caveats(plan))
    if problem.roads is not None and (profile := problem.settings.profile) in GOODS_VEHICLES:
        warning = f"Map apps choose a way for a car, not for a {profile}, so mind the signs."
        parts.append(f"<p class=caveat>{warning}</p>")
    for trip in day:
        parts.append(f"<h2>Trip {trip.number}</h2>" if len(day) > 1 else "")
        parts.append(f"<p class=facts>{' · '.join(_facts(problem, trip))}</p>")
        parts.append(_stretches(plan, trip) if problem.stops.geographic else "")
        # The heading repeats on every page, and says whose it is.
        headings = _VISIT_COLUMNS | {"stop": f"Stop {_small(name)}"}
        parts.append(_table(headings, _visits(plan, trip, extra)))
    for trip in day:
        credit = "" if problem.roads is None else f" · streets {CREDIT}"
        caption = _text(itinerary.trip_title(plan, trip)) + credit
        parts.append(f"<figure><figcaption>{caption}</figcaption>{_sketch(problem, trip)}</figure>")
    return f'<section id="vehicle-{vehicle}">{"".join(parts)}</section>'


def _facts(problem: Problem, trip: Trip) -> Iterator[str]:
    yield count(len(trip.stops), "stop")
    if problem.stops.columns.demand:
        yield f"load {number(trip.load)} ({_text(problem.stops.columns.demand)})"
    yield _distance(problem, trip.distance)
    if trip.minutes is not None:
        yield "{}:{:02} h".format(*divmod(round(trip.minutes), 60))
        if not (problem.may_wait or problem.fleet.vehicle(trip.vehicle - 1).earliest):
            yield "times count from the start of the shift"
    if isinstance(problem.travel, StraightTravel):
        yield "distances are straight lines"


def _stretches(plan: Plan, trip: Trip) -> str:
    """The whole trip as links to follow one after the other, each named by the stops in it."""
    problem, n_stops, buttons = plan.problem, len(trip.stops), []
    for first in range(1, len(trip.places), links.PLACES_IN_A_LINK):
        places = trip.places[first : first + links.PLACES_IN_A_LINK]
        ranks = (first, first + len(places) - 1)
        label = "–".join(dict.fromkeys(str(rank) if rank <= n_stops else "end" for rank in ranks))
        address = links.through(problem.places[places], problem.settings.profile)
        buttons.append(_link(label, address))
    return (
        f"<details{' open' * (len(buttons) <= _STRETCHES_IN_VIEW)}><summary>The whole route in "
        f"Google Maps</summary><nav>{''.join(buttons)}</nav></details>"
    )


def _visits(plan: Plan, trip: Trip, extra: Details) -> list[Row]:
    problem, schedule, rows = plan.problem, trip.schedule, []
    for rank, place in enumerate(trip.places):
        if place < len(problem.stops):
            row = {"tick": _BOX.format(rank), "rank": str(rank)}
            row |= _stop(problem, place, extra[place])
        else:
            what = f"{'Arrive at' if rank else 'Leave'} {_text(problem.place_name(place))}"
            row = {"aside": "", "stop": what, "address": _position(problem, place)}
        if problem.stops.geographic:
            apps = links.to_place(problem.places[place], problem.settings.profile)
            row["links"] = "".join(_link(*app) for app in apps.items())
        if rank:
            row["leg"] = _distance(problem, schedule.legs[rank - 1])
        if schedule.starts is not None and schedule.departures is not None:
            row["time"] = clock((schedule.starts if rank else schedule.departures)[rank])
            if "tick" in row and (takes := problem.service[place]):
                row["time"] += " " + _small(f"to {clock(schedule.starts[rank] + takes)}")
        rows.append(row)
    if rest := itinerary.break_on(plan, trip):
        what = f"Break{' by the road' * rest.by_the_road} until {rest.ends}"
        rows.insert(rest.rank, {"aside": "", "time": rest.begins, "stop": what})
    return rows


def _stop(problem: Problem, stop: int, cells: Mapping[str, str]) -> Row:
    stops = problem.stops
    fields: dict[str, list[str]] = {field: [] for field in itinerary.FIELDS}
    for name, cell in cells.items():
        field = itinerary.field_of(name)
        label = f"{_text(name)}: " if field == "other" else ""
        if not (field == "other" and cell.strip().casefold() in ("stop", "customer", "delivery")):
            dials = field == "phone" or says(name, _CONTACT)
            pieces = links.phone_numbers(cell) if dials else [(cell, "")]
            fields[field].append(label + "".join(_link(*piece) for piece in pieces))
    title, known_as = " ".join(fields["name"]), _text(stops.ids[stop])
    others = _small(" · ".join(fields["other"])) if fields["other"] else ""
    pickup = 0.0 if problem.pickup is None else problem.pickup[stop]
    return {
        "window": "<br>".join(itinerary.windows_of(problem, stop)),
        "stop": f"{title} {_small(known_as)}" if title else known_as,
        "address": ", ".join(fields["address"]) or _position(problem, stop),
        "phone": ", ".join(fields["phone"]),
        "notes": " · ".join(filter(None, [*fields["notes"], others])),
        "deliver": number(stops.demand[stop]) if stops.columns.demand else "",
        "collect": number(pickup) if pickup else "",
    }


def _position(problem: Problem, place: int) -> str:
    a, b = problem.places[place]
    return f"{a:.5f}, {b:.5f}" if problem.stops.geographic else f"{a:.9g}, {b:.9g}"


def _sketch(problem: Problem, trip: Trip) -> str:
    """North up. Stops are numbered wherever there is room."""
    places, n_stops = trip.places, len(trip.stops)
    way = problem.projection.to_plane(problem.course(places))
    extent = np.vstack([way, problem.plane[places]])
    low, high = extent.min(axis=0), extent.max(axis=0)
    scale = ((_SKETCH - 2 * _MARGIN) / np.maximum(high - low, 1e-12)).min()

    def drawn(plane: FloatArray) -> FloatArray:
        return np.asarray(_SKETCH / 2 + (plane - (low + high) / 2) * scale * (1, -1))

    lines = f'<path class="way" d="{_path(drawn(way))}"/>'
    if problem.roads is not None:
        streets = problem.projection.to_plane(problem.roads.streets(problem.places[places]))
        lines = f'<path class="streets" d="{_path(drawn(streets))}"/>{lines}'
    points = drawn(problem.plane[places])
    dots, labels, taken = [], [], [points[0]]
    for place, point in enumerate(points[1 : n_stops + 1], start=1):
        x, y = point.round(1)
        if len(taken) <= _MOST_LABELS and np.hypot(*(taken - point).T).min() > 17:
            taken.append(point)
            labels.append(f'<circle cx="{x}" cy="{y}" r="8"/><text x="{x}" y="{y}">{place}</text>')
        else:
            dots.append(f'<circle class="dot" cx="{x}" cy="{y}" r="2"/>')
    depots = [
        f'<rect x="{x - 8:.1f}" y="{y - 8:.1f}" width="16" height="16"/>'
        f'<text class="depot" x="{x:.1f}" y="{y:.1f}">D</text>'
        for x, y in (points[0], *points[n_stops + 1 :])
    ]
    # A narrow screen cuts the sketch down to the width that the route takes.
    shape = max(((high - low)[0] * scale + 2 * _MARGIN) / _SKETCH[1], 1.2)
    return (
        f'<svg viewBox="0 0 {_SKETCH[0]:.0f} {_SKETCH[1]:.0f}" role="img" aria-label="The route"'
        f' preserveAspectRatio="xMidYMid slice" style="--shape: {shape:.3f}">'
        f"{lines}{''.join(dots + labels + depots)}</svg>"
    )


def _path(points: FloatArray) -> str:
    """SVG for the lines between NaNs, without what lies far outside the drawing."""
    shown = (np.abs(points - _SKETCH / 2) < _SKETCH * 0.7).all(axis=1)
    pens = np.where(np.append(False, shown[:-1]), "L", "M")[shown]
    return "".join(f"{pen}{x:.0f} {y:.0f}" for pen, (x, y) in zip(pens, points[shown], strict=True))
