"""How many territories to fit, and on which vehicles."""

import math
from concurrent.futures import Executor

import numpy as np

from roundsman._support.arrays import BoolArray, FloatArray, IntArray
from roundsman._support.phrases import count
from roundsman.errors import InputError
from roundsman.mixture.selection import choose_by_bic
from roundsman.model.problem import Job, Problem
from roundsman.preparation import trip_counts
from roundsman.territories import workload
from roundsman.territories.fleet_choice import LEAST_STOPS, FleetChoice, has_a_choice
from roundsman.territories.options import TerritoryOptions
from roundsman.territories.serving import PICKUPS, trip_constraints

_FULL_ROUND = 12  # stops: enough to send out a vehicle that neither the user nor a limit calls for
_BUSY_DAY = 100  # stops; fewer are not the work for several such vehicles at any cost


class Sizing:
    """K to begin with, the most that it may grow to, and the vehicles for any K."""

    def __init__(
        self,
        problem: Problem,
        points: FloatArray,
        wanted: BoolArray,
        options: TerritoryOptions,
        executor: Executor | None,
    ) -> None:
        self.problem, self.options = problem, options
        self.choice = FleetChoice(problem, wanted) if has_a_choice(problem) else None
        self.enough = _most_count(problem)
        held = max((hold.territory + 1 for hold in problem.rules.holds), default=0)
        size = options.count or max(self._suggested(points, wanted, executor), held)
        self.first = int(
            min(max(min(size, self.enough), min(held, size)), problem.fleet.total_trips)
        )
        self.most = max(self.enough, self.first) if options.count is None else self.first
        if held > self.first:
            last = max(problem.rules.holds, key=lambda hold: hold.territory)
            raise InputError(
                f"“{last.name}” holds territory {held}, but the job has "
                f"{count(self.first, 'territory', 'territories')}. Hold another, or ask for more."
            )

    def vehicles(self, size: int) -> IntArray:
        if self.choice is None or size > len(self.problem.stops):
            return trip_counts.share_out(self.problem, size)
        return self.choice.vehicles(size)

    def is_exhaustive(self, vehicles: IntArray) -> bool:
        """Whether any legal plan of the user's job would fit into territories on these vehicles."""
        problem, fleet = self.problem, self.problem.fleet
        most = trip_counts.most_trips_worth_driving(problem)
        most = min(most, self.options.count or most)
        if not _names_vehicles(problem):
            return len(vehicles) >= min(most, fleet.total_trips)
        given = np.bincount(vehicles, minlength=_n_vehicles(problem, most))
        trips = np.array([kind.trips or most for kind in fleet.kinds])
        return bool((given >= np.minimum(trips[fleet.kind_of(np.arange(len(given)))], most)).all())

    def _suggested(self, points: FloatArray, wanted: BoolArray, executor: Executor | None) -> int:
        """What the fleet or the limits suggest; BIC's choice when nothing limits a trip."""
        problem, fleet, means = self.problem, self.problem.fleet, self.options.means
        if self.choice is not None:
            return len(means) if means else self.choice.needed
        if fleet.size is not None and fleet.trips == 1:
            size = fleet.size
        elif means:
            size = len(means)
        elif problem.kept is not None:
            size = max(trip_counts.fewest_trips(problem), _kept_trips(problem))
        elif fleet.size is not None or _limits_trips(problem):
            size = max(_comfortable_trips(problem, wanted), fleet.size or 1)
        else:
            size = choose_by_bic(points[wanted], self.options.starting_now(), executor)
            size = max(
                min(size, int(wanted.sum()) // _FULL_ROUND), trip_counts.fewest_trips(problem)
            )
        return max(size, trip_counts.named_vehicles(problem))


def has_work_for(job: Job, vehicles: IntArray) -> bool:
    """Whether all these vehicles of territories should drive, even if fewer would drive less.

    They should if the user asked for so many and each can have a few stops. A fleet table that was
    all put to work, or a K chosen by BIC, needs a busy day, and a full round for each vehicle
    near its own depot.
    """
    fleet, settings, drivers = job.fleet, job.settings, np.unique(vehicles)
    listed = fleet.size is not None and fleet.table is None
    if settings.vehicles or settings.territories or settings.means or job.rules.holds or listed:
        return len(job.stops) >= LEAST_STOPS * len(drivers)
    if len(job.stops) < _BUSY_DAY:
        return False
    if fleet.size is None:
        return not _limits_trips(job)
    starts = np.array([kind.start for kind in fleet.kinds])[fleet.kind_of(np.arange(fleet.size))]
    nearest = workload.ways_out(job, job.travel.distances)[0]
    near, driving = (
        np.bincount(each, minlength=len(job.depots)) for each in (nearest, starts[drivers])
    )
    all_work = np.isin(starts, starts[drivers]).sum() == len(drivers)
    return bool(all_work and (near >= _FULL_ROUND * driving).all())


def _most_count(problem: Problem) -> int:
    """A K that is enough for any legal plan: if none exists with these, none exists."""
    most = trip_counts.most_trips_worth_driving(problem)
    if _names_vehicles(problem):
        # Any of the vehicles may be the one that drives a trip, so each needs its own territories.
        most = min(problem.fleet.trips or most, most) * _n_vehicles(problem, most)
    return int(min(most, problem.fleet.total_trips))


def _names_vehicles(problem: Problem) -> bool:
    return problem.constraints.names_vehicles or problem.kept is not None


def _n_vehicles(problem: Problem, most_trips: int) -> int:
    """Of an open fleet, those that the rules tell apart and one more for each trip."""
    widths = [len(ban.allowed) for ban in problem.constraints.bans]
    return problem.fleet.size or max([trip_counts.named_vehicles(problem), *widths]) + most_trips


def _limits_trips(problem: Problem) -> bool:
    bounded = (np.isfinite(limit.upper).any() for limit in problem.constraints.limits)
    return any(bounded) or problem.fleet.limits_driving or problem.may_wait


def _comfortable_trips(problem: Problem, wanted: BoolArray) -> int:
    """For the ``wanted`` stops, their pick-ups included."""
    fills = [
        limit.values[wanted].sum() / limit.upper.mean() / trip_counts.COMFORTABLE_FILL
        for limit in trip_constraints(problem).limits
        if limit.upper.min() > 0 and (limit.name == PICKUPS or not wanted.all())
    ]
    return max([trip_counts.comfortable_trips(problem) * bool(wanted.all()), *map(round, fills)])


def _kept_trips(problem: Problem) -> int:
    kept, capacity = problem.kept, problem.capacity
    assert kept is not None
    loads = np.bincount(kept[kept >= 0], problem.stops.demand[kept >= 0])
    sizes = np.inf if capacity is None else capacity.upper_for(np.arange(len(loads)))
    trips = np.clip(np.ceil(loads / sizes), 1, problem.fleet.trips or math.inf)
    return max(int(trips.sum()), problem.fleet.size or 1)
