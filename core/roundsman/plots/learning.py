"""Learnt territories: their cores and borders under the days, their loads, and their curve."""

from typing import Any

import numpy as np
import plotly.graph_objects as go

from roundsman._support.arrays import FloatArray
from roundsman.drawing import geography, style
from roundsman.learning import Learning
from roundsman.model.learnt import CORE, Learnt, vehicles_of
from roundsman.model.problem import Problem
from roundsman.planning.days import Days
from roundsman.planning.plan import Plan
from roundsman.plots import maps
from roundsman.plots.chart import Chart, Trace, hover

_MILLISECONDS = 900  # for each day
_MOST_LABELLED = 30


def cores_figure(learnt: Learnt, problem: Problem, colours: list[str], days: Days) -> go.Figure:
    """Cores as dots and borders as rings, with each day's trips as a frame that plays over them.

    Args:
        learnt: The territories.
        problem: What `learning.steps.map_of` gives.
        colours: One for each territory.
        days: Plans that were made on them.
    """
    chart, rows = maps.problem_map(problem, 560), geography.drawn_rows(len(learnt.places))
    points, shares = problem.projection.to_plane(learnt.places[rows]), learnt.memberships[rows]
    best = np.argsort(-shares, axis=1, kind="stable")[:, :3]
    top = np.take_along_axis(shares, best, axis=1)
    names = [style.text(problem.fleet.name(k)) for k in range(shares.shape[1])]
    texts = np.array(
        [
            "<br>".join(f"{names[k]}: {share:.0%}" for k, share in pairs if share >= 0.005)
            for pairs in map(zip, best, top)
        ]
    )
    blended, size = np.array(style.blend(best, top, colours)), maps.marker_size(len(rows))
    chart.scatter = maps.scatter_type(len(rows))
    core = top[:, 0] >= CORE
    for name, own, symbol in ("Core", core, "circle"), ("Border", ~core, "circle-open"):
        dots = chart.dots(points[own], blended[own], name, symbol=symbol, size=size)
        dots |= hover(text=texts[own])
    for k in np.unique(best[:, 0])[:_MOST_LABELLED].tolist():
        maps.tag(chart, np.median(points[best[:, 0] == k], axis=0), names[k][:14], colours[k])
    chart.scatter, first = "scatter", len(chart.traces)
    frames = [_day(plan, learnt, problem, colours) for plan in days.values()]
    chart.traces += frames[0]
    figure = chart.figure(showlegend=True, **_controls(list(days)))
    places = list(range(first, len(chart.traces)))
    figure.frames = [go.Frame(data=own, name=n, traces=places) for n, own in enumerate(frames)]
    return figure


def _day(plan: Plan, learnt: Learnt, problem: Problem, colours: list[str]) -> list[Trace]:
    """A line for each colour, and a cross on each stop that is away from its usual vehicle."""
    chart, job = Chart(0), plan.problem
    vehicles = vehicles_of([territory.key for territory in learnt.territories], job.fleet)
    colour_of = dict(zip(vehicles.tolist(), colours, strict=True))
    for colour in dict.fromkeys([*colours, style.MUTED]):
        trips = [t for t in plan.trips if colour_of.get(t.vehicle - 1, style.MUTED) == colour]
        paths = geography.joined(job.places[trip.stops] for trip in trips)
        chart.line(problem.projection.to_plane(paths), colour, width=1.4)
    away = problem.projection.to_plane(job.places[[each.stop for each in plan.left_zone]])
    look: dict[str, Any] = {"symbol": "x-thin", "line": {"color": style.ALERT, "width": 1.6}}
    crosses = chart.dots(away, style.ALERT, "Away from its usual driver", **look)
    crosses |= hover(text=[style.text(f"{each.id}: {each.reason}") for each in plan.left_zone])
    return chart.traces


def _controls(days: list[str]) -> dict[str, Any]:
    """Buttons to play and to pause, and a slider over the days."""

    def showing(label: str, frames: object, milliseconds: int = 0) -> dict[str, Any]:
        pace = {"frame": {"duration": milliseconds}, "transition": {"duration": 0}}
        return {"label": label, "method": "animate", "args": [frames, pace | {"mode": "immediate"}]}

    buttons = [showing("▶ Play", None, _MILLISECONDS), showing("Pause", [None])]
    below = {"y": 0, "yanchor": "top", "xanchor": "left", "pad": {"t": 12}}
    looks = {"bgcolor": "#ffffff", "font": {"color": style.INK}, "showactive": False}
    steps = [showing(style.text(day), [str(n)]) for n, day in enumerate(days)]
    return {
        "updatemenus": [
            {"type": "buttons", "direction": "left", "buttons": buttons, "x": 0} | below | looks
        ],
        "sliders": [{"steps": steps, "x": 0.2, "len": 0.8, "font": {"size": 11}} | below],
        "legend": {"orientation": "h", "x": 0, "y": 1, "yanchor": "bottom"},
        "margin": {"l": 1, "r": 1, "t": 28, "b": 1},
    }


def loads_figure(found: Learning, problem: Problem, colours: list[str]) -> go.Figure:
    """Each territory's demand on each day before any stop is moved, against its capacity.

    Args:
        found: What `learning.learning` gives.
        problem, colours: As for `cores_figure`.
    """
    chart, loads = Chart(420, y="Demand in the territory"), found.loads
    days = [style.text(day.label) for day in found.past.surveyed]
    along, names = np.linspace(-0.33, 0.33, len(days)), list[str]()
    for k, own in enumerate(loads.T):
        vehicle = problem.fleet.vehicle(k)
        room = vehicle.capacity * (vehicle.trips or np.inf)
        shades = np.where(own > room, style.ALERT, colours[k])
        marks = np.where(own > room, "triangle-up", "circle")
        dots = chart.dots(np.column_stack([k + along, own]), shades, symbol=marks, size=6)
        dots |= hover("%{text}: %{y:,.6g}<extra></extra>", text=days)
        if np.isfinite(room):
            ends: FloatArray = np.array([(k - 0.42, room), (k + 0.42, room)])
            chart.line(ends, style.MUTED, "" if names else "Capacity", width=2)
        risk = found.learnt.territories[k].risk
        names.append(f"{style.text(problem.fleet.name(k))}<br>{risk:.0%} over")
    chart.x |= {"tickvals": list(range(len(names))), "ticktext": names, "showgrid": False}
    return chart.figure()


def curve_figure(learnt: Learnt) -> go.Figure:
    """Extra distance against same driver on the held-out days. A point's data is its strength.

    Args:
        learnt: The territories. The point that they are planned at is ringed.
    """
    chart = Chart(420, x="Pairs of visits by the same driver", y="Distance over a free plan")
    strengths, extra, same = np.array(learnt.curve, dtype=np.float64).T
    chart.line(np.column_stack([same, extra]), style.ACCENT)
    dots = chart.dots(np.column_stack([same, extra]), style.ACCENT, size=12)
    dots |= hover("%{y:.1%} longer, %{x:.0%} same driver<extra></extra>", customdata=strengths)
    chart.ring([learnt.same_driver or np.nan, learnt.extra_distance])
    chart.axes(tickformat=".0%")
    return chart.figure()
