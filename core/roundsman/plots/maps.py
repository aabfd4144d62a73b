"""The plain map under every figure of stops: equal axes, the depot, and land when it is wide."""

from collections.abc import Collection
from typing import Any

import numpy as np
import plotly.graph_objects as go

from roundsman._support.arrays import BoolArray, FloatArray, IntArray
from roundsman._support.phrases import number
from roundsman.model.geometry import Projection
from roundsman.model.problem import Problem
from roundsman.model.travel import CREDIT, CREDIT_LINK
from roundsman.model.trips import Trip
from roundsman.plots import outline, style

MOST_STOPS_DRAWN = 30_000
_MOST_POINTS_AS_SVG = 6_000
_STILL_IN_VIEW = 0.25  # beyond the served places, as a share of their extent
DEPOT_MARKER = {
    "symbol": "square",
    "size": 13,
    "color": "#1c2430",
    "line": {"color": "#ffffff", "width": 2},
}


def base_map(
    projection: Projection, points: FloatArray, depots: FloatArray | None, height: int = 520
) -> go.Figure:
    """A figure framed on ``points`` and the depots, all in the projection's plane."""
    in_view = points if depots is None else np.vstack([points, depots])
    figure = style.figure(height=height, equal=True)
    figure.update_layout(showlegend=False, dragmode="pan", hovermode="closest")
    figure.update_layout(margin=dict.fromkeys("lrtb", 1) | {"pad": 0})
    low, high = in_view.min(axis=0), in_view.max(axis=0)
    margin = 0.06 * float((high - low).max()) or 1.0
    land = outline.land(projection, in_view)
    for axis, name in enumerate(("xaxis", "yaxis")):
        figure.layout[name].update(
            range=[low[axis] - margin, high[axis] + margin],
            showgrid=not len(land),
            showticklabels=not len(land),
            ticklabelposition="inside",
            automargin=False,
            nticks=7,
            gridcolor=style.translucent(style.MUTED, 0.13),
            showline=True,
            mirror=True,
            linecolor=style.translucent(style.MUTED, 0.3),
            ticksuffix=" km" if projection.geographic else "",
            tickfont={"size": 11, "color": style.MUTED},
        )
    if len(land):
        shade = style.translucent(style.MUTED, 0.16)
        figure.add_scatter(
            **line(land.round(), shade, 0.7), fill="toself", fillcolor=shade, name="Land"
        )
    if depots is not None:
        depot = markers(depots, DEPOT_MARKER, name="Depot", hovertemplate="Depot<extra></extra>")
        figure.add_trace(depot.update(zorder=10))
    return figure


def places_in_view(problem: Problem, left_out: Collection[int] = ()) -> BoolArray:
    """Which places a map is framed on: all but stops that are left out far from the served ones."""
    served = np.ones(len(problem.plane), dtype=bool)
    served[list(left_out)] = len(left_out) == len(problem.stops)
    low, high = problem.plane[served].min(axis=0), problem.plane[served].max(axis=0)
    reach = _STILL_IN_VIEW * (high - low).max()
    return np.asarray(
        ((problem.plane >= low - reach) & (problem.plane <= high + reach)).all(axis=1)
    )


def problem_map(problem: Problem, height: int = 520, left_out: Collection[int] = ()) -> go.Figure:
    """The `base_map` of a problem, with every depot under its name, and any streets."""
    in_view = problem.plane[places_in_view(problem, left_out)]
    figure = base_map(problem.projection, in_view, problem.depot_points, height)
    hover = {"text": depot_names(problem), "hovertemplate": "%{text}<extra></extra>"}
    figure.update_traces(hover, selector={"name": "Depot"})
    if problem.roads is not None:
        if len(streets := problem.roads.streets(problem.places)):
            faint = line(on_plane(problem, streets), style.translucent(style.MUTED, 0.35), 0.7)
            figure.add_scatter(**faint, name="Streets", showlegend=False)
        credit = f'<a href="{CREDIT_LINK}">{CREDIT}</a>'
        corner = {"xref": "paper", "yref": "paper", "x": 1, "y": 0, "yshift": 18}
        figure.add_annotation(text=credit, showarrow=False, font={"size": 10}, **corner)
    return figure


def depot_names(problem: Problem) -> list[str]:
    """Safe for a hover label."""
    names = [style.text(depot.name) for depot in problem.depots]
    return ["Depot" if name.lower() == "depot" else f"Depot {name}" for name in names]


def line(path: FloatArray, colour: str, width: float) -> dict[str, Any]:
    """The properties of a trace that only draws an (n, 2) path."""
    return {
        "x": path[:, 0],
        "y": path[:, 1],
        "mode": "lines",
        "line": {"color": colour, "width": width},
        "hoverinfo": "skip",
    }


def scatter_type(n_points: int) -> Any:
    """SVG while it is quick, since it needs no graphics card; WebGL beyond."""
    return go.Scatter if n_points <= _MOST_POINTS_AS_SVG else go.Scattergl


def markers(points: FloatArray, marker: dict[str, Any], **options: Any) -> Any:
    """A trace of markers at (n, 2) points."""
    scatter = scatter_type(len(points))
    return scatter(x=points[:, 0], y=points[:, 1], mode="markers", marker=marker, **options)


def marker_size(n_stops: int) -> float:
    return float(np.clip(170 / np.sqrt(n_stops), 3, 9))


def drawn_rows(n_stops: int, most: int = MOST_STOPS_DRAWN) -> IntArray:
    """All the stops, or above ``most`` a sample that is the same every time."""
    if n_stops <= most:
        return np.arange(n_stops)
    return np.sort(np.random.default_rng(0).choice(n_stops, most, replace=False))


def say_if_sampled(figure: go.Figure, drawn: int, n_stops: int) -> None:
    if drawn < n_stops:
        text = f"Showing {drawn:,} of {n_stops:,} stops"
        figure.add_annotation(text=text, xref="paper", yref="paper", x=1, y=1, showarrow=False)


def stop_names(problem: Problem, rows: IntArray) -> list[str]:
    """Each stop's id and demand, safe for a hover label."""
    pairs = zip(problem.stops.ids[rows], problem.stops.demand[rows], strict=True)
    return [f"<b>{style.text(name)}</b><br>Demand {number(demand)}" for name, demand in pairs]


def trip_legs(problem: Problem, trips: list[Trip]) -> tuple[FloatArray, FloatArray]:
    """The legs between stops, and those of the depot: two paths with gaps, in coordinates."""
    inner = [problem.course(trip.stops) for trip in trips]
    outer = [problem.course(t.schedule.places[leg]) for t in trips for leg in ([0, 1], [-2, -1])]
    bend = outline.great_circles if problem.stops.geographic else np.asarray
    return joined(list(map(bend, inner))), joined(list(map(bend, outer)))


def on_plane(problem: Problem, path: FloatArray) -> FloatArray:
    """A path with gaps, on the flat map."""
    flat, drawn = path.copy(), ~np.isnan(path[:, 0])
    flat[drawn] = problem.projection.to_plane(path[drawn])
    return flat


def joined(paths: list[FloatArray]) -> FloatArray:
    """Several paths as one, with gaps between."""
    return np.vstack([piece for path in paths for piece in (path, outline.GAP)])


def tag(figure: go.Figure, place: FloatArray, text: str, colour: str) -> None:
    """A small label that reads on any background."""
    figure.add_annotation(
        x=place[0],
        y=place[1],
        text=f"<b>{text}</b>",
        showarrow=False,
        font={"size": 11, "color": "#1c2430"},
        bgcolor="#ffffff",
        bordercolor=colour,
        borderwidth=2,
        borderpad=2,
    )
