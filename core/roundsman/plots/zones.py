"""Zones under a map, and marks on the stops that a plan leaves out or takes from their zone."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import shapely

from roundsman._support.arrays import FloatArray, IntArray
from roundsman.model.problem import Problem
from roundsman.model.shapes import trip_labels
from roundsman.model.tiling import tile
from roundsman.model.zones import Area
from roundsman.planning.plan import Plan
from roundsman.plots import maps, style
from roundsman.plots.streets import Canvas

_SHADE = 0.13
_DETAIL = 2e-4  # of the map's extent: finer bends of a border are not drawn


def plan_zones(plan: Plan, colours: Sequence[str]) -> list[tuple[Area, str]]:
    """The zones that were given, or else the plan's own, on the flat map, each with a colour."""
    problem = plan.problem
    if problem.zoning is not None:
        return given_zones(problem, [trip.vehicle - 1 for trip in plan.trips], colours)
    labels = trip_labels(len(problem.stops), plan.trips)
    rows = maps.drawn_rows(len(labels))
    areas = tile(problem.stop_points[rows], labels[rows])
    return [(area, colours[trip]) for trip, area in areas.items()]


def given_zones(
    problem: Problem, vehicles: Sequence[int], colours: Sequence[str]
) -> list[tuple[Area, str]]:
    """Each in the first of the ``colours`` that its vehicle has, or grey if that is idle."""
    if (zoning := problem.zoning) is None:
        return []
    own = dict(zip(reversed(vehicles), reversed(colours), strict=True))
    areas = zip(zoning.zones.on_plane(problem.projection), zoning.vehicles.tolist(), strict=True)
    return [(area, own.get(vehicle, style.MUTED)) for area, vehicle in areas]


def zone_traces(canvas: Canvas, zones: list[tuple[Area, str]]) -> list[Any]:
    """A shade for each colour, then one line for all the borders."""
    if not zones:
        return []
    detail = _DETAIL * np.ptp(canvas.problem.stop_points, axis=0).max()
    shades: dict[str, list[FloatArray]] = {}
    borders = []
    for area, colour in zones:
        for part in shapely.get_parts(shapely.orient_polygons(shapely.simplify(area, detail))):
            rings = [shapely.get_coordinates(ring) for ring in shapely.get_rings(part)]
            # A hole is reached from the outline's first corner and back, so that it stays clear.
            path = np.vstack([piece for ring in rings for piece in (ring, rings[0][:1])])
            shades.setdefault(colour, []).append(path)
            borders += rings
    lines = {"mode": "lines", "hoverinfo": "skip", "showlegend": False}
    traces = [
        canvas.flat_trace(
            maps.joined(paths),
            **lines,
            line={"width": 0},
            fill="toself",
            fillcolor=style.translucent(colour, _SHADE),
            name="Zones",
        )
        for colour, paths in shades.items()
    ]
    edge = {"color": style.translucent(style.MUTED, 0.8), "width": 0.8}
    return [*traces, canvas.flat_trace(maps.joined(borders), **lines, line=edge, name="Borders")]


def exception_traces(canvas: Canvas, plan: Plan) -> list[Any]:
    """A cross on each stop that is left out, and a ring round each that left its zone."""
    problem, traces = plan.problem, []
    if len(stops := plan.left_out[maps.drawn_rows(len(plan.left_out))]):
        notes = [f"Left out: {plan.reasons[stop]}" for stop in stops.tolist()]
        traces.append(_marks(canvas, stops, notes, "Left out", "x-thin", style.ALERT))
    if leavers := plan.left_zone:
        notes = [f"Left {each.zone} for {problem.fleet.name(each.now - 1)}" for each in leavers]
        stops = out_of_zone(plan)
        traces.append(_marks(canvas, stops, notes, "Left its zone", "circle-open", style.MUTED))
    return traces


def out_of_zone(plan: Plan) -> IntArray:
    """The index of each stop of ``plan.left_zone``, for a job that has zones."""
    assert plan.problem.zoning is not None
    vehicles = plan.visits()["vehicle"].to_numpy()
    return np.flatnonzero(~plan.problem.zoning.at_home(vehicles - 1) & (vehicles > 0))


def _marks(
    canvas: Canvas, stops: IntArray, notes: list[str], name: str, symbol: str, colour: str
) -> Any:
    size = maps.marker_size(len(canvas.problem.stops)) + 3
    marker = {
        "color": colour,
        "size": size,
        "symbol": symbol,
        "line": {"color": colour, "width": 1.6},
    }
    names = zip(maps.stop_names(canvas.problem, stops), map(style.text, notes), strict=True)
    return canvas.trace(
        canvas.problem.places[stops],
        mode="markers",
        # A street map has only discs.
        marker={"color": colour, "size": size, "opacity": 0.6} if canvas.street_tiles else marker,
        text=list(map("<br>".join, names)),
        customdata=stops,
        hovertemplate="%{text}<extra></extra>",
        name=name,
        showlegend=True,
    )
