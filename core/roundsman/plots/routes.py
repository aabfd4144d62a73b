"""A plan's trips on a map."""

from collections.abc import Collection
from typing import Any, NamedTuple

import numpy as np
import plotly.graph_objects as go
from scipy.spatial import KDTree

from roundsman._support.arrays import FloatArray, IntArray
from roundsman.errors import InputError
from roundsman.model.trips import Trip
from roundsman.planning.plan import Plan
from roundsman.plots import maps, streets, style
from roundsman.plots.colouring import colour_neighbours_apart

_DEPOT_LEG_OPACITY = 0.35  # many legs meet at the depot, and would hide the rest
_MOST_LABELLED = 16
_MOST_STOPS_ON_DRAWN_TRIPS = 120_000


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
    height: int = 520,
) -> go.Figure:
    """The trips in their territories' colours. Each stop's marker has its index as ``customdata``.

    ``highlight`` picks trips by their place in ``plan.trips`` and fades the rest. ``street_tiles``
    draws on OpenStreetMap, whose servers then learn which area is being looked at.
    """
    problem = plan.problem
    if street_tiles and not problem.stops.geographic:
        raise InputError("Street tiles need latitudes and longitudes. These stops are planar.")
    drawn = _drawn_trips(plan, highlight)
    n_drawn = sum(len(plan.trips[index].stops) for index in drawn)
    if street_tiles:
        figure = streets.street_map(problem, height)
    else:
        figure = maps.base_map(
            problem.projection, problem.stop_points, problem.depot_points, height
        )
    layers = _layers(plan, drawn, highlight)
    by_layer = [_traces(plan, layer, n_drawn, street_tiles) for layer in layers]
    # Kind by kind, so that no layer's lines cover another's stops.
    figure.add_traces([trace for kind in zip(*by_layer, strict=True) for trace in kind])
    if street_tiles:
        streets.add_depot(figure, problem)
    else:
        _label(figure, plan, [layer for layer in layers if not layer.faded])
    maps.say_if_sampled(figure, n_drawn, sum(len(trip.stops) for trip in plan.trips))
    return figure


def trip_colours(plan: Plan) -> list[str]:
    """Each trip's colour: its territory's, or else one that its neighbours do not have."""
    if plan.territories is None:
        return colour_neighbours_apart(_trips_nearby(plan), len(plan.trips))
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


def _layers(plan: Plan, drawn: list[int], highlight: Collection[int]) -> list[_Layer]:
    colours = trip_colours(plan)
    groups: dict[tuple[bool, str], list[Trip]] = {}
    for index in drawn:
        picked = not highlight or index in highlight
        groups.setdefault((picked, colours[index]), []).append(plan.trips[index])
    return [_Layer(colour, groups[picked, colour], not picked) for picked, colour in sorted(groups)]


def _traces(plan: Plan, layer: _Layer, n_drawn: int, street_tiles: bool) -> list[Any]:
    """A layer's legs at the depot, its other legs, and its stops."""
    problem = plan.problem
    scatter = go.Scattermap if street_tiles else maps.scatter_type(n_drawn)

    def placed(coordinates: FloatArray) -> dict[str, FloatArray]:
        if street_tiles:
            return streets.degrees(problem, coordinates)
        return dict(zip("xy", maps.on_plane(problem, coordinates).T, strict=True))

    stops: IntArray = np.concatenate([trip.stops for trip in layer.trips])
    visits = [
        f"<br>Vehicle {trip.vehicle}, trip {trip.number}, stop {order + 1} of {len(trip.stops)}"
        for trip in layer.trips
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
        scatter(lines | placed(outer), opacity=opacity * _DEPOT_LEG_OPACITY),
        scatter(lines | placed(inner), opacity=opacity),
        scatter(markers | placed(problem.places[stops]), opacity=opacity, mode="markers"),
    ]


def _label(figure: go.Figure, plan: Plan, layers: list[_Layer]) -> None:
    """Each trip's vehicle, where there is room for that."""
    if sum(len(layer.trips) for layer in layers) > _MOST_LABELLED:
        return
    several = len(plan.trips) > plan.vehicles
    for layer in layers:
        for trip in layer.trips:
            name = f"{trip.vehicle}.{trip.number}" if several else str(trip.vehicle)
            maps.tag(figure, np.median(plan.problem.plane[trip.stops], axis=0), name, layer.colour)
