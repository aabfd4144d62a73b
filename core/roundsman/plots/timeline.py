"""A plan against the clock: what each vehicle does when, and each stop within its windows."""

from collections.abc import Iterator, Sequence
from typing import Any, Literal, NamedTuple

import numpy as np
import plotly.graph_objects as go

from roundsman._support.phrases import clock
from roundsman.drawing import style
from roundsman.errors import InputError
from roundsman.model.problem import Problem
from roundsman.model.trips import Trip
from roundsman.planning.plan import Plan
from roundsman.plots.chart import Chart, Trace

Activity = Literal["Driving", "Waiting", "Service", "Reloading", "Break"]

# These stay apart without red or green cones.
_COLOURS: dict[Activity, str] = {
    "Driving": "#8fb8e6",
    "Waiting": "#e6b422",
    "Service": "#1f6fc5",
    "Reloading": style.MUTED,
    "Break": "#b5508f",
}
_TICK_MINUTES = (5, 10, 15, 30, 60, 120, 180, 360, 720, 1440)
_MOST_TICKS = 7
_MOST_NAMED_STOPS = 80
_INSTANT = 1e-6  # minutes


class Span(NamedTuple):
    activity: Activity
    start: float  # minutes from midnight
    end: float
    place: int  # where it happens, or where the driving leads
    by_the_road: bool = False  # a break part of the way to ``place``

    def where(self, problem: Problem) -> str:
        """``at A17``, ``to A17`` or ``by the road to A17``."""
        word = "to" if self.activity == "Driving" else "at"
        return f"{'by the road to' if self.by_the_road else word} {problem.place_name(self.place)}"


def rest_of(problem: Problem, trip: Trip) -> Span | None:
    """The day's break, if it falls on this trip."""
    schedule, minutes = trip.schedule, problem.fleet.vehicle(trip.vehicle - 1).break_minutes
    if (start := schedule.break_start) is None or schedule.arrivals is None:
        return None
    by_the_road = schedule.break_leg is not None
    reached = max(int(np.searchsorted(schedule.arrivals, start + _INSTANT)) - 1, 0)
    place = int(schedule.places[reached + by_the_road])
    return Span("Break", start, start + minutes, place, by_the_road)


def day_spans(plan: Plan, vehicle: int) -> list[Span]:
    """A vehicle's (from 1) day, in order and without a gap."""
    busy = [span for trip in plan.days[vehicle] for span in _busy(plan.problem, trip)]
    spans: list[Span] = []
    for span in sorted(busy, key=lambda span: (span.start, span.end)):
        if spans and span.start > spans[-1].end + _INSTANT:
            spans.append(Span("Waiting", spans[-1].end, span.start, spans[-1].place))
        spans.append(span)
    return [span for span in spans if span.end > span.start + _INSTANT]


def _busy(problem: Problem, trip: Trip) -> Iterator[Span]:
    """All but the waiting. Its first and its last take no time, and mark the trip's ends."""
    schedule, vehicle = trip.schedule, problem.fleet.vehicle(trip.vehicle - 1)
    if schedule.arrivals is None or schedule.starts is None or schedule.departures is None:
        raise InputError("A timeline needs a clock. Set a speed, or give a table of driving times.")
    places, arrivals, starts = schedule.places.tolist(), schedule.arrivals, schedule.starts
    legs = problem.travel.minutes(schedule.places[:-1], schedule.places[1:])
    driving = np.nan_to_num(legs, posinf=0)  # as the checker counts a closed leg
    rest = rest_of(problem, trip)
    yield Span("Waiting", arrivals[0], arrivals[0], places[0])
    if trip.number > 1:
        yield Span("Reloading", starts[0], starts[0] + vehicle.reload_minutes, places[0])
    for visit, place in enumerate(places[1:], start=1):
        left, minutes = schedule.departures[visit - 1], driving[visit - 1]
        if rest is not None and schedule.break_leg == visit - 1:
            yield Span("Driving", left, rest.start, place)
            left, minutes = rest.end, minutes - (rest.start - left)
        yield Span("Driving", left, left + minutes, place)
        if visit < len(places) - 1:
            yield Span("Service", starts[visit], starts[visit] + problem.service[place], place)
    if rest is not None:
        yield rest
    yield Span("Waiting", arrivals[-1], arrivals[-1], places[-1])


def timeline_figure(plan: Plan, vehicles: Sequence[int] | None = None) -> go.Figure:
    """A row for each of these vehicles (from 1), or for all that are driven."""
    vehicles = list(plan.days if vehicles is None else vehicles)
    rows = [(row, span) for row, each in enumerate(vehicles) for span in day_spans(plan, each)]
    names = [plan.problem.fleet.name(each - 1) for each in vehicles]
    return _chart(plan.problem, rows, names, pixels=28).figure()


def windows_figure(plan: Plan, vehicle: int) -> go.Figure:
    """One vehicle's day with a row for each visit, over the times at which service may start."""
    problem, day = plan.problem, plan.days[vehicle]
    places = np.concatenate([day[0].places, *(trip.places[1:] for trip in day[1:])]).tolist()
    rows, row = [], 0
    for span in day_spans(plan, vehicle):
        row = places.index(span.place, row)
        rows.append((row, span))
    names = [problem.place_name(place) for place in places]
    chart = _chart(problem, rows, names, pixels=min(18, 18 * _MOST_NAMED_STOPS / len(places)))
    chart.y["showticklabels"] = len(places) <= _MOST_NAMED_STOPS
    if problem.windows is not None:
        windows = [
            (row, *np.clip(window, *chart.x["range"]), f"Service may start {hours(*window)}")
            for row, place in enumerate(places)
            if place < len(problem.stops)
            for window in np.unique(problem.windows[place], axis=0)
            if np.isfinite(window).any()
        ]
        chart.traces.insert(0, _bars("Window", style.translucent("#2e9e6b", 0.22), 0.9, windows))
    return chart.figure()


def hours(opens: float, closes: float) -> str:
    """``from 08:00 until 12:00``, without a side that is open."""
    sides = (("from", opens), ("until", closes))
    return " ".join(f"{word} {clock(time)}" for word, time in sides if np.isfinite(time))


def _bars(name: str, colour: str, width: float, bars: list[tuple[Any, ...]]) -> Trace:
    """Each bar is its row, its start, its end and its hover label."""
    return {
        "type": "bar",
        "name": name,
        "orientation": "h",
        "y": [row for row, *_ in bars],
        "base": [start for _, start, _, _ in bars],
        "x": [end - start for _, start, end, _ in bars],
        "width": width,
        "marker": {"color": colour, "line": {"width": 0}},
        "hovertext": [text for *_, text in bars],
        "hoverinfo": "text",
    }


def _chart(
    problem: Problem, rows: list[tuple[int, Span]], names: list[str], pixels: float
) -> Chart:
    """The spans on their rows, each of which has one of the ``names`` and is ``pixels`` high."""
    chart = Chart(round(90 + pixels * len(names)))
    for activity, colour in _COLOURS.items():
        if own := [(row, span) for row, span in rows if span.activity == activity]:
            bars = [(row, span.start, span.end, _described(problem, span)) for row, span in own]
            chart.traces.append(_bars(activity, colour, 0.6, bars))
    first = min((span.start for _, span in rows), default=0.0)
    last = max((span.end for _, span in rows), default=0.0)
    margin = max(0.03 * (last - first), 5.0)
    least = (last - first) / _MOST_TICKS
    step = next((step for step in _TICK_MINUTES if step >= least), np.ceil(least / 1440) * 1440)
    ticks = np.arange(np.ceil((first - margin) / step), (last + margin) / step) * step
    chart.layout |= {"barmode": "overlay", "showlegend": True, "hovermode": "closest"}
    chart.frame(np.array([[first - margin, len(names) - 0.5], [last + margin, -0.5]]))
    chart.x.update(tickvals=ticks, ticktext=list(map(clock, ticks)), side="top")
    labels = [f"{style.text(name[:24])} " for name in names]
    chart.y.update(tickvals=np.arange(len(names)), ticktext=labels, showgrid=False, fixedrange=True)
    return chart


def _described(problem: Problem, span: Span) -> str:
    where = style.text(span.where(problem))
    return f"{span.activity} {where}<br>{clock(span.start)} to {clock(span.end)}"
