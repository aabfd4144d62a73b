"""Stops and settings to a `Problem`: defaults filled in, rules compiled, nonsense refused."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from roundsman._support.arrays import FloatArray, IntArray, Point
from roundsman._support.phrases import count, listing, number
from roundsman.errors import InputError
from roundsman.model.constraints import BALANCE, Constraints, Limit
from roundsman.model.fleet import Fleet, Vehicle
from roundsman.model.geometry import centre, distances
from roundsman.model.problem import Depot, Job, Problem
from roundsman.model.stops import Stops
from roundsman.model.travel import StraightTravel, TableTravel, Travel
from roundsman.preparation.refusals import refuse_impossible
from roundsman.preparation.trip_counts import comfortable_trips
from roundsman.rules import read_rulebook
from roundsman.rules.conflicts import refuse_conflicts
from roundsman.settings import Settings

# Balanced trips lie within this share of an even split, or within one stop if that is more.
BALANCE_BAND = 0.05
# A depot is far off beyond this many times the distance that holds nine in ten stops.
_FAR_OFF = 20


def prepare(stops: Stops, settings: Settings) -> Job:
    """The problem to solve. Raises `NoPlanError` if it is plainly impossible."""
    problem = describe(stops, settings)
    refuse(problem)
    return problem


def refuse(problem: Problem) -> None:
    """Raise a proved `NoPlanError` if the limits or the rules plainly cannot all hold."""
    refuse_impossible(problem)
    refuse_conflicts(
        problem.constraints, problem.stops.ids, problem.fleet.size, problem.fleet.trips
    )


def describe(stops: Stops, settings: Settings) -> Job:
    """The problem, possible or not: enough to judge a plan by."""
    depot, notices = _depot(stops, settings)
    fleet = _fleet(stops, settings)
    rulebook = read_rulebook(settings.rules, stops, fleet.size)
    from_file = settings.max_distance is None and stops.limits.route_limit is not None
    problem = Job(
        stops=stops,
        depots=(Depot("depot", depot),),
        fleet=fleet,
        travel=_travel(stops, depot, settings),
        service=np.full(len(stops), float(settings.service_minutes)),
        rules=rulebook.constraints,
        objective=settings.objective,
        stop_allowance=stops.limits.service_time if from_file else 0.0,
        notices=(*notices, *rulebook.notices),
        settings=settings,
    )
    if settings.territories is not None and settings.territories > problem.fleet.total_trips:
        raise InputError(
            f"{settings.territories} territories are {settings.territories} trips, but the fleet "
            f"drives at most {problem.fleet.total_trips:.0f}. Add vehicles or allow more trips."
        )
    if settings.keep is not None:
        problem = _keeping(problem, settings.keep)
    return problem if settings.balance is None else _balanced(problem)


def _depot(stops: Stops, settings: Settings) -> tuple[Point, tuple[str, ...]]:
    middle = centre(stops.coordinates, stops.geographic)
    depot = settings.depot or stops.depot
    if depot is None:
        where = f"{middle[0]:.7g},{middle[1]:.7g}"
        return middle, (f"No depot was given, so trips start at the stops' centre, {where}.",)
    typed, swapped = f"{depot[0]:.9g},{depot[1]:.9g}", f"{depot[1]:.9g},{depot[0]:.9g}"
    if stops.geographic and (abs(depot[0]) > 90 or abs(depot[1]) > 180):
        raise InputError(
            f"The depot {typed} is off the globe. Give latitude (±90), then longitude (±180)"
            + (f": {swapped}?" if abs(depot[1]) <= 90 and abs(depot[0]) <= 180 else ".")
        )
    spread = np.quantile(distances(stops.coordinates, np.array(middle), stops.geographic), 0.9)
    away, if_swapped = distances(np.array([depot, depot[::-1]]), np.array(middle), stops.geographic)
    if away <= max(_FAR_OFF * spread, 200 if stops.geographic else 0) or len(stops) == 1:
        return depot, ()
    unit = " km" if stops.geographic else ""
    advice = f"Are its numbers swapped? Try {swapped}." if if_swapped < away / 4 else "Check it."
    return depot, (f"The depot {typed} is {number(away)}{unit} from the stops. {advice}",)


def _fleet(stops: Stops, settings: Settings) -> Fleet:
    capacity = settings.capacity or stops.limits.capacity or math.inf
    sizes = np.atleast_1d(np.array(capacity, dtype=np.float64)).tolist()
    if len(sizes) > 1 and settings.vehicles not in (None, len(sizes)):
        raise InputError(
            f"There are {len(sizes)} capacities for {count(settings.vehicles or 0, 'vehicle')}. "
            "Give one capacity for all, or one for each."
        )
    vehicle = Vehicle(
        capacity=sizes[0],
        trips=None if settings.trips == "any" else settings.trips,
        max_trip_distance=settings.max_distance or stops.limits.route_limit or math.inf,
        max_minutes=settings.max_shift_minutes or math.inf,
        weight=settings.vehicle_weight,
    )
    if len(sizes) == 1:
        return Fleet.of(vehicle, settings.vehicles)
    return Fleet(tuple(replace(vehicle, capacity=size) for size in sizes), (1,) * len(sizes))


def _travel(stops: Stops, depot: Point, settings: Settings) -> Travel:
    speed, rounded = settings.speed, settings.round
    if settings.matrix is not None:
        return TableTravel(_aligned(settings.matrix, stops), speed=speed, rounded=rounded)
    places = np.vstack([stops.coordinates, depot])
    return StraightTravel(places, stops.geographic, speed=speed, rounded=rounded)


def _refuse_repeated(ids: Iterable[str], user: str) -> None:
    repeated = [name for name, times in Counter(ids).items() if times > 1]
    if repeated:
        raise InputError(
            f"{user} goes by id, but the id {listing(map(repr, repeated))} stands on several "
            "rows. Give each row an id of its own."
        )


def _aligned(matrix: pd.DataFrame, stops: Stops) -> FloatArray:
    """The user's distances in the stops' order, the depot last."""
    _refuse_repeated(stops.ids, "A distance matrix")
    wanted = [*(name.strip() for name in stops.ids), "depot"]
    positions = []
    for side, axis in (("row", matrix.index), ("column", matrix.columns)):
        labels = [str(label).strip() for label in axis]
        labels = ["depot" if label.lower() == "depot" else label for label in labels]
        _refuse_repeated(labels, "A distance matrix")
        position = {label: index for index, label in enumerate(labels)}
        if missing := [name for name in wanted if name not in position]:
            raise InputError(
                f"The matrix has no {side} for {listing(missing)}. It needs a row and a column "
                "for each stop's id, and for 'depot'. Add those, or remove the road distances."
            )
        positions.append([position[name] for name in wanted])
    cells = matrix.apply(pd.to_numeric, errors="coerce").to_numpy(np.float64)
    lengths = np.ascontiguousarray(cells[np.ix_(*positions)])
    np.fill_diagonal(lengths, 0.0)
    if len(bad := np.argwhere(~(np.isfinite(lengths) & (lengths >= 0)))):
        raise InputError(
            f"The matrix gives no usable distance from {wanted[bad[0, 0]]} to {wanted[bad[0, 1]]}. "
            "Fill every cell with a number, zero or more."
        )
    return lengths


def _keeping(problem: Job, keep: Mapping[str, int]) -> Job:
    ids = problem.stops.ids
    _refuse_repeated((name for name in ids if name in keep), "Keeping a plan")
    kept: IntArray = np.array([keep.get(name, 0) - 1 for name in ids], dtype=np.int64)
    notices = problem.notices
    if (kept < 0).all():
        notices += ("No id of the plan to keep is among these stops, so all are planned afresh.",)
    elif (gone := kept >= (problem.fleet.size or math.inf)).any():
        kept[gone] = -1
        notices += (f"The earlier vehicle of {count(gone.sum(), 'stop')} has left the fleet.",)
    return replace(problem, kept=kept if (kept >= 0).any() else None, notices=notices)


def _balanced(problem: Job) -> Job:
    """The problem with a lower and an upper limit around an even share of the work."""
    settings, stops = problem.settings, problem.stops
    needed = comfortable_trips(problem)
    if problem.fleet.size is None and settings.territories is None and needed == 1:
        raise InputError("Balancing shares the work among the vehicles. Say how many there are.")
    trips = settings.territories or min(
        max(needed, problem.fleet.size or 1), problem.fleet.total_trips
    )
    work = stops.demand if settings.balance == "load" else np.ones(len(stops))
    share = np.full(1, work.sum() / min(trips, len(stops)))
    band = max(BALANCE_BAND * share[0], work.max())
    # A small vehicle is not asked for more than it can carry.
    lower = share[0] - band
    if problem.capacity is not None and len(set(problem.capacity.upper)) > 1:
        sizes = problem.capacity.upper
        share = share * sizes / sizes.mean()
        lower = share.min() - band
    limit = Limit(BALANCE, work, share + band, lower)
    return replace(problem, rules=problem.rules + Constraints(limits=(limit,)))
