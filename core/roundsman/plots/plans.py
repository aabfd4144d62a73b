"""Maps of a fit at a step of EM, of a plan's trips, and of the zones under them."""

import math
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import partial
from itertools import cycle
from typing import Any

import numpy as np
import plotly.graph_objects as go
import shapely
from scipy.spatial import KDTree

from roundsman._support.arrays import FloatArray, IntArray
from roundsman._support.phrases import number
from roundsman.drawing import fits, geography, style
from roundsman.errors import InputError
from roundsman.mixture.history import History, Step
from roundsman.mixture.models.tours import Tours
from roundsman.mixture.parameters import Mixture
from roundsman.model.problem import Problem
from roundsman.model.tiling import tile
from roundsman.model.trips import Trip
from roundsman.model.zones import Area
from roundsman.planning.plan import Plan
from roundsman.plots import maps
from roundsman.plots.chart import Chart, Trace, hover
from roundsman.territories.result import Territories

# Trips by opacity and colour. They share traces, since one for each of a thousand would be slow.
Layers = dict[tuple[float, str], list[Trip]]
_MOST_NUMBERED = 40  # territories
_MOST_LABELLED = 16  # trips
_LONGEST_LABEL = 16
_MOST_STOPS_ON_DRAWN_TRIPS = 120_000
_DEPOT_LEG_OPACITY = 0.35  # many legs meet at the depot, and would hide the rest
_LEGEND = {"orientation": "h", "yref": "paper", "x": 0, "y": 1, "yanchor": "top"}
_ZONE_SHADE = 0.13
_ZONE_DETAIL = 2e-4  # of the map's extent: finer bends of a border are not drawn


def territory_figure(
    problem: Problem | Plan | fits.Fitted,
    territories: Territories | None = None,
    step: int = -1,
    *,
    features: fits.Features = None,
) -> go.Figure:
    """Stops or rows in their blended membership colours, under ellipses at 1σ and 2σ, or rings.

    Each marker has its stop's or its row's index as ``customdata``.

    Args:
        problem: A plan, a fitted estimator, or a job such as ``plan.problem``.
        territories: With a job, what EM made of it, such as ``plan.territories``.
        step: An index into the history. The default is the last step.
        features: One or two columns of an estimator's ``X``, by name or by position from 0. The
            default is the two that best separate the components.
    """
    if isinstance(problem, Plan) and territories is None:
        return _job_figure(problem.problem, fits.territories_of(problem, features), step)
    if isinstance(problem, Problem) and territories is not None:
        return _job_figure(problem, territories, step)
    if isinstance(problem, Problem | Plan) or territories is not None:
        raise InputError("Give a job and its territories, or a plan or an estimator and step=.")
    return _table_figure(fits.history_of(problem), fits.chosen_columns(problem, features, 2), step)


def _job_figure(problem: Problem, territories: Territories, step: int) -> go.Figure:
    history, chart = territories.history, maps.problem_map(problem)
    rows, blended, notes = _memberships(history, step, "Territory")
    colours = style.territory_colours(history)
    _shade(chart, problem, _given_zones(problem, territories.vehicles.tolist(), colours))
    chart.scatter = maps.scatter_type(len(rows))
    for place in np.flatnonzero(territories.labels[rows] < 0):
        blended[place], notes[place] = style.MUTED, "<br>In no territory"
    _stops(chart, problem, rows, notes, blended, size=maps.marker_size(len(rows)))["name"] = "Stops"
    _components(chart, history[step], history[step].mixture, colours)
    maps.say_if_sampled(chart, len(rows), len(problem.stops))
    return chart.figure(showlegend=True)


def _table_figure(history: History, columns: dict[int, str], step: int) -> go.Figure:
    rows, blended, notes = _memberships(history, step, "Component")
    across, up, *_ = map(style.text, [*columns.values(), "Density"])
    chart, points = Chart(520, x=across, y=up), fits.points_on(history, rows, list(columns))
    chart.scatter = maps.scatter_type(len(rows))
    texts = np.array([f"<b>Row {row}</b>{note}" for row, note in zip(rows, notes, strict=True)])
    dots = chart.dots(points, blended, size=maps.marker_size(len(rows)))
    dots |= hover(text=texts, customdata=rows, name="Rows")
    mixture = fits.marginal(history[step].mixture, list(columns))
    _components(chart, history[step], mixture, style.territory_colours(history))
    maps.say_if_sampled(chart, len(rows), len(history.points), "rows")
    return chart.figure(showlegend=True)


def _memberships(history: History, step: int, noun: str) -> tuple[IntArray, list[str], list[str]]:
    """The rows that are drawn, each one's blended colour, and its shares in words."""
    if not -len(history) <= step < len(history):
        raise InputError(f"The history has the steps 0 to {len(history) - 1}, not {step}.")
    rows, size = geography.drawn_rows(len(history.points)), history[0].model.options.n_components
    names = [*(f"{noun} {k + 1}" for k in range(size)), "Noise"]
    colours = [*style.territory_colours(history)[:size], style.MUTED]
    best, shares = history.memberships(step, 3, rows)
    notes = [
        "".join(f"<br>{names[k]}: {share:.0%}" for k, share in pairs if share >= 0.005)
        for pairs in map(zip, best, shares)
    ]
    return rows, style.blend(best, shares, colours), notes


def _components(chart: Chart, step: Step, mixture: Mixture, colours: list[str]) -> None:
    """The outlines of those that are in use, and their numbers if they are few. Noise has none."""
    used = np.flatnonzero(step.counts[: step.model.options.n_components] > 0.01).tolist()
    for name, dash, paths in _outlines(mixture):
        for order, colour in enumerate(dict.fromkeys(colours[k] for k in used)):
            path = geography.joined(paths[k] for k in used if colours[k] == colour)
            outline = chart.line(path, colour, name, width=1.4, dash=dash)
            outline.update(legendgroup=name, showlegend=order == 0)
    if len(used) <= _MOST_NUMBERED:
        for k in used:
            maps.tag(chart, mixture.means[k, :2], str(k + 1), colours[k])


def _stops(
    chart: Chart, problem: Problem, rows: IntArray, notes: Iterable[str], colour: Any, **look: Any
) -> Trace:
    """Markers that show each stop's id, its demand and its note under the pointer."""
    about = zip(problem.stops.ids[rows], problem.stops.demand[rows], notes, strict=True)
    texts = [
        f"<b>{style.text(name)}</b><br>Demand {number(load)}{note}" for name, load, note in about
    ]
    trace = chart.dots(problem.plane[rows], colour, **look)
    trace |= hover(text=np.array(texts, object), customdata=rows)  # Plotly is slow over a list
    return trace


def _outlines(mixture: Mixture) -> Iterator[tuple[str, str, Any]]:
    """For each kind of line: what it is called, how it is dashed, and every territory's path."""
    if isinstance(mixture, Tours):
        yield "Ring", "solid", mixture.paths[:, :, :2]
        return
    means, covariances = mixture.means[:, :2], mixture.covariances[:, :2, :2]
    if not covariances[:, 1, 1].any():  # over a lone column
        widths, z = np.sqrt(covariances[:, :1, 0]), np.linspace(-4, 4, 81)
        heights = mixture.weights[:, None] * np.exp(-(z**2) / 2) / (widths * np.sqrt(2 * np.pi))
        yield "Density × weight", "solid", np.dstack([means[:, :1] + widths * z, heights])
        return
    for sigmas, dash in (1, "solid"), (2, "dot"):
        paths = list(map(partial(style.ellipse, sigmas=sigmas), means, covariances))
        yield f"{sigmas}σ holds {1 - np.exp(-(sigmas**2) / 2):.0%}", dash, paths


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
    if not isinstance(plan, Plan):
        raise InputError("Only a plan has routes. Draw an estimator with plots.territory_figure.")
    problem = plan.problem
    if street_tiles and not problem.stops.geographic:
        raise InputError("Street tiles need latitudes and longitudes. These stops are planar.")
    chart = (maps.TiledMap if street_tiles else maps.problem_map)(problem, height, plan.reasons)
    colours = trip_colours(plan)
    if zones or (zones is None and (problem.zoning is not None or problem.contiguous)):
        _shade(chart, problem, _plan_zones(plan, colours))
    # All trips are drawn, or of a very large plan every n-th and the highlighted.
    stride = math.ceil(len(problem.stops) / _MOST_STOPS_ON_DRAWN_TRIPS)
    drawn = sorted({*range(0, len(plan.trips), stride), *highlight})
    n_drawn = sum(len(plan.trips[index].stops) for index in drawn)
    chart.scatter = maps.scatter_type(n_drawn)
    layers: Layers = {}
    opacities = {index: 1.0 if not highlight or index in highlight else 0.15 for index in drawn}
    for index in sorted(drawn, key=lambda index: (opacities[index], colours[index])):
        layers.setdefault((opacities[index], colours[index]), []).append(plan.trips[index])
    _trips(chart, plan, layers, n_drawn)
    _open_ends(chart, plan, drawn, colours)
    _exceptions(chart, plan)
    if street_tiles:
        depots = chart.dots(problem.depot_points, style.INK, size=14)
        depots |= hover(text=maps.depot_names(problem))
    elif len(set(highlight) or drawn) <= _MOST_LABELLED:
        for (opacity, colour), trips in layers.items():
            for trip in trips if opacity == 1 else ():
                _label(chart, plan, trip, colour)
    maps.say_if_sampled(chart, n_drawn, sum(len(trip.stops) for trip in plan.trips))
    return chart.figure(showlegend=any(each["showlegend"] for each in chart.traces), legend=_LEGEND)


def trip_colours(plan: Plan) -> list[str]:
    """Each trip's colour: its territory's, or else one that its neighbours do not have."""
    if plan.problem.usual is not None and max(plan.days, default=0) <= len(style.PALETTE):
        return [style.PALETTE[trip.vehicle - 1] for trip in plan.trips]  # the same on every day
    if plan.territories is not None:
        known = dict(enumerate(style.territory_colours(plan.territories.history)))
        trips = zip(plan.trips, cycle(style.PALETTE))
        return [known.get(trip.territory, spare) for trip, spare in trips]
    # For a sample of the stops: their own trip, and then those of a few stops around them.
    rows = geography.drawn_rows(len(plan.problem.stops))
    points, trip_of = plan.problem.plane[rows], plan.labelling.labels[rows].clip(0)
    _, nearby = KDTree(points).query(points, [rank for rank in (1, 2, 6, 16) if rank <= len(rows)])
    return style.colour_neighbours_apart(trip_of[nearby], len(plan.trips))


def _trips(chart: Chart, plan: Plan, layers: Layers, n_drawn: int) -> None:
    """The depot's legs, the other legs, then the stops, so that no line covers a stop."""
    problem = plan.problem
    width = float(np.clip(7 / np.sqrt(len(plan.trips) or 1), 0.9, 1.5))
    size = max(maps.marker_size(n_drawn or 1) * 0.7, 2.8)
    legs = {look: geography.trip_legs(problem, trips) for look, trips in layers.items()}
    for kind, share in (1, _DEPOT_LEG_OPACITY), (0, 1.0):
        for (opacity, colour), paths in legs.items():
            path = problem.projection.to_plane(paths[kind])
            chart.line(path, colour, width=width)["opacity"] = opacity * share
    for (opacity, colour), trips in layers.items():
        visits = [
            f"<br>{name}, trip {trip.number}, stop {order + 1} of {len(trip.stops)}"
            for trip in trips
            for name in [style.text(problem.fleet.name(trip.vehicle - 1))]
            for order in range(len(trip.stops))
        ]
        stops = np.concatenate([trip.stops for trip in trips])
        _stops(chart, problem, stops, visits, colour, size=size)["opacity"] = opacity


def _open_ends(chart: Chart, plan: Plan, drawn: list[int], colours: list[str]) -> None:
    """A larger mark on each stop at which a day ends."""
    if ending := [index for index in drawn if not plan.trips[index].schedule.returns]:
        places = plan.problem.plane[[plan.trips[index].stops[-1] for index in ending]]
        look = {} if isinstance(chart, maps.TiledMap) else {"symbol": "diamond"}
        chart.dots(places, [colours[i] for i in ending], "The day ends here", size=11, **look)


def _exceptions(chart: Chart, plan: Plan) -> None:
    """A cross on each stop that is left out, and a ring round each that left its zone."""
    problem, vehicle = plan.problem, plan.problem.fleet.name
    shown = plan.left_out[geography.drawn_rows(len(plan.left_out))].tolist()
    left_out = {stop: f"Left out: {plan.reasons[stop]}" for stop in shown}
    moved = {each.stop: f"Left {each.zone} for {vehicle(each.now - 1)}" for each in plan.left_zone}
    size = maps.marker_size(len(problem.stops)) + 3
    for reasons, name, symbol, colour in (
        (left_out, "Left out", "x-thin", style.ALERT),
        (moved, "Left its zone", "circle-open", style.MUTED),
    ):
        look: dict[str, Any] = {"symbol": symbol, "line": {"color": colour, "width": 1.6}}
        look = {"opacity": 0.6} if isinstance(chart, maps.TiledMap) else look  # it has only discs
        notes = [f"<br>{style.text(reason)}" for reason in reasons.values()]
        if len(stops := np.array(list(reasons))):
            _stops(chart, problem, stops, notes, colour, size=size, name=name, **look)


def _label(chart: Chart, plan: Plan, trip: Trip, colour: str) -> None:
    """The trip's vehicle, among its farther stops, so that it does not cover the depot."""
    fleet, several = plan.problem.fleet, len(plan.trips) > plan.vehicles
    name = f"{trip.vehicle}" + f".{trip.number}" * several
    if fleet.vehicle(trip.vehicle - 1).name:
        name = fleet.name(trip.vehicle - 1)[:_LONGEST_LABEL] + f" ({trip.number})" * several
    start, *stops = plan.problem.plane[trip.schedule.places[:-1]]
    outer = sorted(stops, key=partial(math.dist, start))[len(stops) // 2 :]
    maps.tag(chart, np.median(outer, axis=0), style.text(name), colour)


def _plan_zones(plan: Plan, colours: Sequence[str]) -> list[tuple[Area, str]]:
    """The zones that were given, or else the plan's own, on the flat map, each with a colour."""
    problem = plan.problem
    if problem.zoning is not None:
        return _given_zones(problem, [trip.vehicle - 1 for trip in plan.trips], colours)
    rows = geography.drawn_rows(len(problem.stops))
    areas = tile(problem.stop_points[rows], plan.labelling.labels[rows])
    return [(area, colours[trip]) for trip, area in areas.items()]


def _given_zones(
    problem: Problem, vehicles: Sequence[int], colours: Sequence[str]
) -> list[tuple[Area, str]]:
    """Each in the first of the ``colours`` that its vehicle has, or grey if that is idle."""
    if (zoning := problem.zoning) is None:
        return []
    own = dict(zip(reversed(vehicles), reversed(colours), strict=True))
    areas = zip(zoning.zones.on_plane(problem.projection), zoning.vehicles.tolist(), strict=True)
    return [(area, own.get(vehicle, style.MUTED)) for area, vehicle in areas]


def _shade(chart: Chart, problem: Problem, zones: list[tuple[Area, str]]) -> None:
    """An area for each colour, then one line for all the borders. WebGL could fill none of them."""
    detail = _ZONE_DETAIL * np.ptp(problem.stop_points, axis=0).max()
    shades, borders = defaultdict[str, list[FloatArray]](list), []
    for area, colour in zones:
        for part in shapely.get_parts(shapely.orient_polygons(shapely.simplify(area, detail))):
            rings = [shapely.get_coordinates(ring) for ring in shapely.get_rings(part)]
            # A hole is reached from the outline's first corner and back, so that it stays clear.
            path = np.vstack([piece for ring in rings for piece in (ring, rings[0][:1])])
            shades[colour].append(path)
            borders += rings
    for colour, paths in shades.items():
        chart.area(geography.joined(paths), style.translucent(colour, _ZONE_SHADE), 0)
    if borders:
        chart.line(geography.joined(borders), style.translucent(style.MUTED, 0.8), width=0.8)


def search_figure(bests: list[tuple[float, float]], measure: str) -> go.Figure:
    """The best plan's objective against the seconds that the route search has run."""
    chart = Chart(280, x="Seconds", y=measure)
    chart.line(bests, style.ACCENT, shape="hv")
    return chart.figure()
