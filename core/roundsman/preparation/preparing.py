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
from roundsman.model.constraints import BALANCE, CAPACITY, Constraints, Limit
from roundsman.model.geometry import centre, distances
from roundsman.model.problem import Problem
from roundsman.model.stops import Stops
from roundsman.preparation.refusals import refuse_impossible
from roundsman.preparation.trip_counts import comfortable_trips, fewest_trips, most_trips
from roundsman.rules import read_rulebook
from roundsman.rules.conflicts import refuse_conflicts
from roundsman.settings import Settings

__all__ = ["describe", "fewest_trips", "prepare", "refuse"]

# Balanced trips lie within this share of an even split, or within one stop if that is more.
BALANCE_BAND = 0.05
# A depot is far off beyond this many times the distance that holds nine in ten stops.
_FAR_OFF = 20


def prepare(stops: Stops, settings: Settings) -> Problem:
    """The problem to solve. Raises `NoPlanError` if it is plainly impossible."""
    problem = describe(stops, settings)
    refuse(problem)
    return problem


def refuse(problem: Problem) -> None:
    """Raise a proved `NoPlanError` if the limits or the rules plainly cannot all hold."""
    refuse_impossible(problem)
    refuse_conflicts(problem.constraints, problem.stops.ids, problem.vehicles, problem.trips)


def describe(stops: Stops, settings: Settings) -> Problem:
    """The problem, possible or not: enough to judge a plan by."""
    depot, notices = _depot(stops, settings)
    capacity, vehicles = _capacity_and_fleet(stops, settings)
    rulebook = read_rulebook(settings.rules, stops, vehicles)
    from_file = settings.max_distance is None and stops.limits.route_limit is not None
    problem = Problem(
        stops,
        settings,
        depot,
        capacity + rulebook.constraints,
        vehicles,
        trips=None if settings.trips == "any" else settings.trips,
        max_distance=settings.max_distance or stops.limits.route_limit or np.inf,
        stop_allowance=stops.limits.service_time if from_file else 0.0,
        matrix=None if settings.matrix is None else _aligned(settings.matrix, stops),
        notices=(*notices, *rulebook.notices),
    )
    if settings.territories is not None and settings.territories > most_trips(problem):
        raise InputError(
            f"{settings.territories} territories are {settings.territories} trips, but the fleet "
            f"drives at most {most_trips(problem):.0f}. Add vehicles or allow more trips."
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


def _capacity_and_fleet(stops: Stops, settings: Settings) -> tuple[Constraints, int | None]:
    capacity = stops.limits.capacity if settings.capacity is None else settings.capacity
    if capacity is None:
        return Constraints(), settings.vehicles
    sizes = np.atleast_1d(np.array(capacity, dtype=np.float64))
    if len(sizes) > 1 and settings.vehicles not in (None, len(sizes)):
        raise InputError(
            f"There are {len(sizes)} capacities for {count(settings.vehicles or 0, 'vehicle')}. "
            "Give one capacity for all, or one for each."
        )
    limit = Limit(CAPACITY, stops.demand, sizes)
    return Constraints(limits=(limit,)), len(sizes) if len(sizes) > 1 else settings.vehicles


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


def _keeping(problem: Problem, keep: Mapping[str, int]) -> Problem:
    ids = problem.stops.ids
    _refuse_repeated((name for name in ids if name in keep), "Keeping a plan")
    kept: IntArray = np.array([keep.get(name, 0) - 1 for name in ids], dtype=np.int64)
    notices = problem.notices
    if (kept < 0).all():
        notices += ("No id of the plan to keep is among these stops, so all are planned afresh.",)
    elif (gone := kept >= (problem.vehicles or math.inf)).any():
        kept[gone] = -1
        notices += (f"The earlier vehicle of {count(gone.sum(), 'stop')} has left the fleet.",)
    return replace(problem, kept=kept if (kept >= 0).any() else None, notices=notices)


def _balanced(problem: Problem) -> Problem:
    """The problem with a lower and an upper limit around an even share of the work."""
    settings, stops = problem.settings, problem.stops
    needed = comfortable_trips(problem)
    if problem.vehicles is None and settings.territories is None and needed == 1:
        raise InputError("Balancing shares the work among the vehicles. Say how many there are.")
    trips = settings.territories or min(max(needed, problem.vehicles or 1), most_trips(problem))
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
    return replace(problem, constraints=problem.constraints + Constraints(limits=(limit,)))
