"""One HTML file to print: an overview for the dispatcher, then a sheet for each driver."""

import html
from collections.abc import Iterable, Sequence
from importlib.resources import files

import numpy as np

from roundsman._support.arrays import FloatArray
from roundsman._support.phrases import count, number
from roundsman.model.problem import Problem
from roundsman.model.travel import StraightTravel
from roundsman.model.trips import Trip
from roundsman.planning.plan import Plan
from roundsman.writing.itinerary import details, printable

_SKETCH = np.array([680.0, 250.0])
_MARGIN = 14.0
_MOST_LABELS = 40
_MOST_COLUMNS = 5  # of the user's own; with more, they share one cell
_SHORT = 12  # characters that are kept on one line
Details = list[list[tuple[str, str]]]


def driver_sheets_bytes(plan: Plan) -> bytes:
    days, extra = plan.days, details(plan.problem.stops)
    style = files(__package__).joinpath("driver_sheets.css").read_text(encoding="utf-8")
    sheets = "\n".join(_sheet(plan, vehicle, day, extra) for vehicle, day in days.items())
    return (
        '<!doctype html>\n<html lang="en"><head><meta charset="utf-8">'
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
        '<meta http-equiv="Content-Security-Policy"'
        " content=\"default-src 'none'; style-src 'unsafe-inline'\">"
        f"<title>Driver sheets: {_text(plan.problem.stops.name)}</title><style>{style}</style>"
        f"</head><body>\n{_overview(plan, days)}\n{sheets}\n</body></html>\n"
    ).encode()


def _text(value: object) -> str:
    return html.escape(printable(str(value)))


def _distance(problem: Problem, value: float) -> str:
    return f"{value:,.1f} km" if problem.travel.unit else number(value)


def _clock(minutes: float) -> str:
    return "{}:{:02}".format(*divmod(round(minutes), 60))


def _table(names: Sequence[str], rows: Iterable[Sequence[str]], kinds: Sequence[str]) -> str:
    """From cells that are markup already. ``kinds`` are the columns' classes."""

    def row(tag: str, cells: Sequence[str]) -> str:
        pairs = zip(kinds, cells, strict=False)
        return f"<tr>{''.join(f'<{tag} class={kind}>{cell}</{tag}>' for kind, cell in pairs)}</tr>"

    body = "\n".join(row("td", cells) for cells in rows)
    return f"<table><thead>{row('th', names)}</thead><tbody>\n{body}\n</tbody></table>"


def _overview(plan: Plan, days: dict[int, list[Trip]]) -> str:
    problem, stops = plan.problem, plan.problem.stops
    rows = [
        [
            f'<a href="#vehicle-{vehicle}">Vehicle {vehicle}</a>',
            str(len(day)),
            f"{sum(len(trip.stops) for trip in day):,}",
            number(sum(trip.load for trip in day)),
            _distance(problem, sum(trip.distance for trip in day)),
            "" if day[-1].schedule.arrivals is None else _clock(day[-1].schedule.arrivals[-1]),
        ]
        for vehicle, day in days.items()
    ]
    kinds = ["text"] + ["amount"] * (4 + (problem.travel.has_clock))
    names = ["Vehicle", "Trips", "Stops", "Load", "Distance", "Time"]
    parts = [
        f"<h1>Plan for {_text(stops.name)}</h1>",
        f"<p class=facts>{count(len(stops), 'stop')} · {count(plan.vehicles, 'vehicle')} · "
        f"{_distance(problem, plan.distance)}</p>",
        _table(names, rows, kinds),
    ]
    if stops.skipped:
        missed = [
            [
                str(row.line),
                _text(", ".join(filter(None, stops.table.iloc[row.row]))),
                _text(row.reason),
            ]
            for row in stops.skipped
        ]
        parts.append(f"<h2>Not planned: {count(len(missed), 'row')}</h2>")
        parts.append(_table(["Line", "Row", "Reason"], missed, ["amount", "text", "text"]))
    return f"<section>{''.join(parts)}</section>"


def _sheet(plan: Plan, vehicle: int, day: list[Trip], extra: Details) -> str:
    problem = plan.problem
    parts = [f"<p class=sign>Driver <span></span> Date <span></span></p><h1>Vehicle {vehicle}</h1>"]
    for trip in day:
        facts = [count(len(trip.stops), "stop"), _distance(problem, trip.distance)]
        if problem.stops.columns.demand:
            facts.insert(1, f"load {number(trip.load)}")
        if trip.minutes is not None:
            facts.append(f"{_clock(trip.minutes)} h")
        if isinstance(problem.travel, StraightTravel):
            facts.append("distances are straight lines")
        parts.append(f"<h2>Trip {trip.number}</h2>" if len(day) > 1 else "")
        parts.append(f"<p class=facts>{' · '.join(facts)}</p>")
        parts += [_sketch(problem.plane[trip.schedule.places]), _visits(problem, trip, extra)]
    return f'<section id="vehicle-{vehicle}">{"".join(parts)}</section>'


def _visits(problem: Problem, trip: Trip, extra: Details) -> str:
    stops, visited = problem.stops, trip.stops
    own = [dict(extra[stop]) for stop in visited]
    names = [name for name in stops.table.columns if any(name in cells for cells in own)]
    # Each column is its heading, its class, and its cells for the stops and the way back.
    columns = [
        ("", "tick", ["<i></i>"] * len(visited) + [""]),
        ("#", "amount", [*map(str, range(1, len(visited) + 1)), ""]),
        (f"Vehicle {trip.vehicle}", "stop", [*map(_text, stops.ids[visited]), "Depot"]),
    ]
    if len(names) <= _MOST_COLUMNS:
        for name in names:
            texts = [cells.get(name, "") for cells in own]
            kind = "word" if max(map(len, texts)) <= _SHORT else "text"
            columns.append((_text(name), kind, [*map(_text, texts), ""]))
    else:
        joined = [" ".join(f"<small>{_text(n)}</small> {_text(c[n])}" for n in c) for c in own]
        columns.append(("Details", "text", [*joined, ""]))
    if stops.columns.demand:
        loads = [*map(number, stops.demand[visited]), ""]
        columns.append((_text(stops.columns.demand), "amount", loads))
    columns.append(("Leg", "amount", [_distance(problem, leg) for leg in trip.schedule.legs]))
    if trip.schedule.arrivals is not None:
        columns.append(("Time", "amount", [*map(_clock, trip.schedule.arrivals[1:])]))
    columns.append(
        ("Position", "place", [_place(problem, stop) for stop in trip.schedule.places[1:]])
    )
    headings, kinds, cells = zip(*columns, strict=True)
    return _table(headings, zip(*cells, strict=True), kinds)


def _place(problem: Problem, stop: int) -> str:
    a, b = problem.places[stop]
    if problem.stops.geographic:
        return f'<a href="geo:{a:.6f},{b:.6f}">{a:.5f}, {b:.5f}</a>'
    return f"{a:.9g}, {b:.9g}"


def _sketch(path: FloatArray) -> str:
    """The trip's shape, north up. Stops are numbered wherever there is room."""
    low, high = path.min(axis=0), path.max(axis=0)
    scale = ((_SKETCH - 2 * _MARGIN) / np.maximum(high - low, 1e-12)).min()
    points = _SKETCH / 2 + (path - (low + high) / 2) * scale * (1, -1)
    dots, labels, taken = [], [], [points[0]]
    for place, point in enumerate(points[1:-1], start=1):
        x, y = point.round(1)
        if len(taken) <= _MOST_LABELS and np.hypot(*(taken - point).T).min() > 17:
            taken.append(point)
            labels.append(f'<circle cx="{x}" cy="{y}" r="8"/><text x="{x}" y="{y}">{place}</text>')
        else:
            dots.append(f'<circle class="dot" cx="{x}" cy="{y}" r="2"/>')
    line = " ".join(f"{x:.1f},{y:.1f}" for x, y in points)
    x, y = points[0].round(1)
    depot = f'<rect x="{x - 8:.1f}" y="{y - 8:.1f}" width="16" height="16"/>'
    return (
        f'<svg viewBox="0 0 {_SKETCH[0]:.0f} {_SKETCH[1]:.0f}" role="img" aria-label="The route">'
        f'<polyline points="{line}"/>{"".join(dots + labels)}{depot}'
        f'<text class="depot" x="{x}" y="{y}">D</text></svg>'
    )
