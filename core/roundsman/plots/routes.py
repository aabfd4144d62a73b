"""A plan's trips on a map."""

import math
from collections.abc import Collection
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import plotly.graph_objects as go
from scipy.spatial import KDTree

from roundsman._support.arrays import IntArray
from roundsman.errors import InputError
from roundsman.model.trips import Trip
from roundsman.planning.plan import Plan
from roundsman.plots import maps, streets, style
from roundsman.plots.streets import Canvas
from roundsman.plots.zones import exception_traces, plan_zones, zone_traces

_DEPOT_LEG_OPACITY = 0.35  # many legs meet at the depot, and would hide the rest
_MOST_LABELLED = 16
_LONGEST_LABEL = 16
_MOST_STOPS_ON_DRAWN_TRIPS = 120_000
_LEGEND = {"orientation": "h", "yref": "paper", "x": 0, "y": 1, "yanchor": "top"}


class _Layer(NamedTuple):
    """Trips that are drawn alike. A trace for each of a thousand trips would be slow."""

    colour: str
    trips: list[Trip]
    faded: bool


def route_figure(
    plan: Plan,
    *,
    highlight: Collection[int] = (),
    street_tiles: bool = False,
    zones: bool | None = None,
    height: int = 520,
) -> go.Figure:
    """The trips in their territories' colours. Each stop's marker has its index as ``customdata``.

    Args:
        plan: What `roundsman.solve` gives.
        highlight: Trips to pick out, by their place in ``plan.trips``. The rest are faded.
        street_tiles: Draw on OpenStreetMap, whose servers then learn which area is being looked at.
        zones: Shade the zones that were given, or else the plan's own. None does so if the job has
            zones or is contiguous.
        height: In pixels.
    """
    problem = plan.problem
    if street_tiles and not problem.stops.geographic:
        raise InputError("Street tiles need latitudes and longitudes. These stops are planar.")
    drawn = _drawn_trips(plan, highlight)
    n_drawn = sum(len(plan.trips[index].stops) for index in drawn)
    if street_tiles:
        figure = streets.street_map(problem, height, plan.reasons)
    else:
        figure = maps.problem_map(problem, height, plan.reasons)
    canvas, colours = Canvas(problem, n_drawn, street_tiles), trip_colours(plan)
    if zones or (zones is None and (problem.zoning is not None or problem.contiguous)):
        figure.add_traces(zone_traces(canvas, plan_zones(plan, colours)))
    layers = _layers(plan, colours, drawn, highlight)
    by_layer = [_traces(canvas, plan, layer) for layer in layers]
    # Kind by kind, so that no layer's lines cover another's stops.
    figure.add_traces([trace for kind in zip(*by_layer, strict=True) for trace in kind])
    figure.update_traces(showlegend=False)
    if marks := [*_open_ends(canvas, plan, drawn, colours), *exception_traces(canvas, plan)]:
        figure.add_traces(marks).update_layout(showlegend=True, legend=_LEGEND)
    if street_tiles:
        streets.add_depots(figure, problem)
    else:
        _label(figure, plan, [layer for layer in layers if not layer.faded])
    maps.say_if_sampled(figure, n_drawn, sum(len(trip.stops) for trip in plan.trips))
    return figure


def trip_colours(plan: Plan) -> list[str]:
    """Each trip's colour: its territory's, or else one that its neighbours do not have."""
    if not plan.trips:
        return []
    if plan.territories is None:
        return style.colour_neighbours_apart(_trips_nearby(plan), len(plan.trips))
    known = style.territory_colours(plan.territories.history)
    return [
        known[trip.territory]
        if 0 <= trip.territory < len(known)
        else style.PALETTE[index % len(style.PALETTE)]
        for index, trip in enumerate(plan.trips)
    ]


def _trips_nearby(plan: Plan) -> IntArray:
    """For a sample of the stops, their own trip and then those of a few stops around them."""
    trip_of = np.zeros(len(plan.problem.stops), dtype=np.int64)
    for index, trip in enumerate(plan.trips):
        trip_of[trip.stops] = index
    rows = maps.drawn_rows(len(trip_of))
    points = plan.problem.plane[rows]
    _, nearby = KDTree(points).query(points, [rank for rank in (1, 2, 6, 16) if rank <= len(rows)])
    return np.asarray(trip_of[rows[nearby]])


def _drawn_trips(plan: Plan, highlight: Collection[int]) -> list[int]:
    """All trips, or of a very large plan every n-th and the highlighted."""
    stride = -(-len(plan.problem.stops) // _MOST_STOPS_ON_DRAWN_TRIPS)
    return sorted({*range(0, len(plan.trips), stride), *highlight})


def _layers(
    plan: Plan, colours: list[str], drawn: list[int], highlight: Collection[int]
) -> list[_Layer]:
    groups: dict[tuple[bool, str], list[Trip]] = {}
    for index in drawn:
        picked = not highlight or index in highlight
        groups.setdefault((picked, colours[index]), []).append(plan.trips[index])
    return [_Layer(colour, groups[picked, colour], not picked) for picked, colour in sorted(groups)]


def _traces(canvas: Canvas, plan: Plan, layer: _Layer) -> list[Any]:
    """A layer's legs at the depot, its other legs, and its stops."""
    problem, n_drawn = plan.problem, canvas.n_drawn
    stops: IntArray = np.concatenate([trip.stops for trip in layer.trips])
    visits = [
        f"<br>{name}, trip {trip.number}, stop {order + 1} of {len(trip.stops)}"
        for trip in layer.trips
        for name in [style.text(problem.fleet.name(trip.vehicle - 1))]
        for order in range(len(trip.stops))
    ]
    opacity = 0.15 if layer.faded else 1.0
    width = float(np.clip(7 / np.sqrt(len(plan.trips)), 0.9, 1.5))
    lines = {"mode": "lines", "line": {"color": layer.colour, "width": width}, "hoverinfo": "skip"}
    markers = {
        "marker": {"color": layer.colour, "size": max(maps.marker_size(n_drawn) * 0.7, 2.8)},
        "text": list(map(str.__add__, maps.stop_names(problem, stops), visits)),
        "customdata": stops,
        "hovertemplate": "%{text}<extra></extra>",
    }
    inner, outer = maps.trip_legs(problem, layer.trips)
    return [
        canvas.trace(outer, **lines, opacity=opacity * _DEPOT_LEG_OPACITY),
        canvas.trace(inner, **lines, opacity=opacity),
        canvas.trace(problem.places[stops], **markers, opacity=opacity, mode="markers"),
    ]


def _open_ends(canvas: Canvas, plan: Plan, drawn: list[int], colours: list[str]) -> list[Any]:
    """A larger mark on each stop at which a day ends."""
    ends = {i: plan.trips[i].stops[-1] for i in drawn if not plan.trips[i].schedule.returns}
    if not ends:
        return []
    marker = {"color": [colours[index] for index in ends], "size": 11}
    marker |= {} if canvas.street_tiles else {"symbol": "diamond"}
    places = plan.problem.places[list(ends.values())]
    looks = {"mode": "markers", "hoverinfo": "skip", "showlegend": True}
    return [canvas.trace(places, marker=marker, name="The day ends here", **looks)]


def _label(figure: go.Figure, plan: Plan, layers: list[_Layer]) -> None:
    """Each trip's vehicle, where there is room for that."""
    if sum(len(layer.trips) for layer in layers) > _MOST_LABELLED:
        return
    fleet, several = plan.problem.fleet, len(plan.trips) > plan.vehicles
    for layer in layers:
        for trip in layer.trips:
            named = bool(fleet.vehicle(trip.vehicle - 1).name)
            name = style.text(
                fleet.name(trip.vehicle - 1)[:_LONGEST_LABEL] if named else trip.vehicle
            )
            if several:
                name += f" ({trip.number})" if named else f".{trip.number}"
            # Among the stops that are farther from the depot, which a label must not cover.
            start, *stops = plan.problem.plane[trip.schedule.places[:-1]]
            outer = sorted(stops, key=partial(math.dist, start))[len(stops) // 2 :]
            maps.tag(figure, np.median(outer, axis=0), name, layer.colour)


def search_figure(bests: list[tuple[float, float]], measure: str) -> go.Figure:
    """The best plan's objective against the seconds that the route search has run."""
    figure = style.figure(x="Seconds", y=measure, height=280)
    figure.add_scatter(
        x=[seconds for seconds, _ in bests],
        y=[best for _, best in bests],
        mode="lines",
        line={"color": style.ACCENT, "width": 2.5, "shape": "hv"},
        hoverinfo="skip",
    )
    return figure
