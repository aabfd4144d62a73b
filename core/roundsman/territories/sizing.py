"""How many territories to fit, and on which vehicles."""

import math
from collections import Counter
from collections.abc import Callable, Iterator

import numpy as np

from roundsman._support.arrays import BoolArray, IntArray
from roundsman._support.phrases import count
from roundsman.errors import InputError
from roundsman.model.constraints import BALANCE
from roundsman.model.fleet import Vehicle
from roundsman.model.problem import Job, Problem
from roundsman.model.stops import FileLimits
from roundsman.preparation import trip_counts
from roundsman.preparation.trip_counts import COMFORTABLE_FILL
from roundsman.territories import serving

# A fleet without costs that is at most this much larger than the day needs is all put to work.
_NEARLY_NEEDED = 2
_LEAST_STOPS = 3  # for each vehicle, below which there is not the work for all of them
_ZIGZAG = 2.0  # how much longer windows make the legs between stops
_FULL_ROUND = 12  # stops: enough to send out a vehicle that neither the user nor a limit calls for
_BUSY_DAY = 100  # stops; fewer are not the work for several such vehicles at any cost


class Sizing:
    """K to begin with, the most that it may grow to, and the vehicles for any K.

    Args:
        wanted: (N,) the stops that are worth serving.
        by_bic: Gives BIC's choice of K, which is asked for only when nothing limits a trip.
    """

    def __init__(self, job: Job, wanted: BoolArray, by_bic: Callable[[], int]) -> None:
        self.job, fleet, asked = job, job.fleet, job.settings.territories
        self.choice = FleetChoice(job, wanted) if _has_a_choice(job) else None
        # A K that is enough for any legal plan: if none exists with these, none exists.
        self.enough = worth = trip_counts.most_trips_worth_driving(job)
        if job.constraints.names_vehicles or job.kept is not None:
            # Any vehicle may be the one that drives a trip, so each needs its own territories.
            self.enough = min(fleet.trips or worth, worth) * _n_vehicles(job, worth)
        self.enough = int(min(self.enough, fleet.total_trips))
        held = max((hold.territory + 1 for hold in job.rules.holds), default=0)
        size = asked or max(self._suggested(wanted, by_bic), held)
        self.first = int(min(size, max(self.enough, held), fleet.total_trips))
        self.most = self.first if asked else max(self.enough, self.first)
        if held > self.first:
            last = max(job.rules.holds, key=lambda hold: hold.territory)
            raise InputError(
                f"“{last.name}” holds territory {held}, but the job has "
                f"{count(self.first, 'territory', 'territories')}. Hold another, or ask for more."
            )

    def vehicles(self, size: int) -> IntArray:
        if self.choice is None or size > len(self.job.stops):
            return trip_counts.share_out(self.job, size)
        return self.choice.vehicles(size)

    def is_exhaustive(self, size: int) -> bool:
        """Whether any legal plan of the user's job would fit into so many territories."""
        job, fleet, vehicles = self.job, self.job.fleet, self.vehicles(size)
        if job.optional.any() or job.kept is not None:
            return False
        most = trip_counts.most_trips_worth_driving(job)
        most = min(most, job.settings.territories or most)
        if not job.constraints.names_vehicles:
            return len(vehicles) >= min(most, fleet.total_trips)
        given = np.bincount(vehicles, minlength=_n_vehicles(job, most))
        trips = np.array([kind.trips or most for kind in fleet.kinds])
        return bool((given >= np.minimum(trips[fleet.kind_of(np.arange(len(given)))], most)).all())

    def _suggested(self, wanted: BoolArray, by_bic: Callable[[], int]) -> int:
        """What the fleet or the limits suggest; BIC's choice when nothing limits a trip."""
        job, fleet, means = self.job, self.job.fleet, self.job.settings.means
        if self.choice is not None:
            return len(means) if means else self.choice.needed
        if fleet.size is not None and fleet.trips == 1:
            size = fleet.size
        elif means:
            size = len(means)
        elif job.kept is not None:
            size = max(trip_counts.fewest_trips(job), _kept_trips(job, job.kept), fleet.size or 1)
        elif fleet.size is not None or _limits_trips(job):
            constraints = serving.only_over(wanted, serving.trip_constraints(job))
            size = max(trip_counts.comfortable_trips(job, constraints), fleet.size or 1)
        else:
            most = int(wanted.sum()) // _FULL_ROUND
            size = max(min(by_bic(), most), trip_counts.fewest_trips(job))
        return max(size, trip_counts.named_vehicles(job))


class FleetChoice:
    """The fleet's trips in the order in which they are taken on. Room is counted in mean stops."""

    def __init__(self, problem: Problem, wanted: BoolArray) -> None:
        self.problem, fleet, travel = problem, problem.fleet, problem.travel
        self.loads = problem.stops.demand
        if problem.pickup is not None and problem.pickup[wanted].sum() > self.loads[wanted].sum():
            self.loads = problem.pickup
        self.mean_load = float(self.loads[wanted].mean())
        zigzag = _ZIGZAG if problem.windows is not None else 1.0
        depots, way_out = serving.ways_out(problem, travel.distances)
        self.hop = zigzag * float(serving.hops(problem, travel.distances)[wanted].mean())
        self.stem = 2 * float(way_out[wanted].mean())
        self.stop_minutes = self.stem_minutes = 0.0
        if travel.has_clock:
            minutes = problem.service + zigzag * serving.hops(problem, travel.minutes)
            self.stop_minutes = float(minutes[wanted].mean())
            self.stem_minutes = 2 * serving.ways_out(problem, travel.minutes)[1][wanted].mean()
        self.n_stops, self.near = int(wanted.sum()), Counter(depots[wanted].tolist())
        self.kinds = fleet.kind_of(np.arange(fleet.size or 1))
        self.starts = np.array([kind.start for kind in fleet.kinds])[self.kinds]
        self.taken: list[int] = []
        self.trips, self.room = np.zeros(len(self.kinds), np.int64), np.zeros(len(self.kinds))
        firsts = np.array([self._next_trip(kind, 0) for kind in fleet.kinds])
        self.next_room, self.next_price = firsts[self.kinds].T.copy()
        for allowed, need in self._needs(wanted):
            while self.room[allowed].sum() * COMFORTABLE_FILL < need and self._take(allowed):
                pass
        # Without costs, each vehicle gets a territory, needed or not. A benchmark's are a bound.
        free = problem.objective != "cost" and problem.stops.limits == FileLimits()
        if free and (len(self.taken) == 1 or len(self.kinds) <= _NEARLY_NEEDED * len(self.taken)):
            while self._take((self.trips == 0) & self._have_work_nearby()):
                pass
        self.needed = len(self.taken)

    def _have_work_nearby(self) -> BoolArray:
        """The vehicles whose depots are the nearest for enough stops to send out one more."""
        driving = np.bincount(self.starts, self.trips > 0)
        near = np.array([self.near[depot] for depot in range(len(driving))])
        return np.asarray((near >= _LEAST_STOPS * (driving + 1))[self.starts])

    def vehicles(self, n_trips: int) -> IntArray:
        """(K,) the vehicles of the first ``n_trips``, in ascending order."""
        while len(self.taken) < n_trips and self._take(self.trips >= 0):
            pass
        return np.sort(np.array(self.taken[:n_trips], dtype=np.int64))

    def _needs(self, wanted: BoolArray) -> Iterator[tuple[BoolArray, float]]:
        """Sets of vehicles, the smallest first, and the room for stops that only they can take."""
        problem, numbers = self.problem, np.arange(len(self.kinds))
        sizes = problem.fleet.capacities.take(numbers, mode="clip")
        kinds, allowed = problem.constraints.access(len(wanted), len(numbers))
        classes = np.unique(sizes)
        smallest = np.minimum(np.searchsorted(classes, self.loads), len(classes) - 1)
        keys, group_of = np.unique((kinds * len(classes) + smallest)[wanted], return_inverse=True)
        able = allowed[keys // len(classes)] & (sizes >= classes[keys % len(classes), None])
        weights = self.loads[wanted] / self.mean_load if self.mean_load else np.ones(len(group_of))
        needs = np.maximum(np.bincount(group_of, weights), 1e-9)
        for vehicles in able[np.argsort(able.sum(axis=1), kind="stable")]:
            yield vehicles, float(needs[~able[:, ~vehicles].any(axis=1)].sum())
        yield numbers >= 0, float(self.n_stops)

    def _take(self, allowed: BoolArray) -> bool:
        """One more trip among these vehicles: the cheapest, at the depot that lacks most."""
        able = np.flatnonzero(allowed & np.isfinite(self.next_price))
        if not len(able) or len(self.taken) >= self.n_stops:
            return False
        useful = able[self.next_room[able] > 0]
        able = useful if len(useful) else able
        has = np.bincount(self.starts, self.room)
        depots = np.unique(self.starts[able])
        depot = max(depots, key=lambda d: (self.near[d] > 0, self.near[d] - has[d]))
        able = able[self.starts[able] == depot]
        vehicle = int(able[np.lexsort((self.trips[able], self.next_price[able]))[0]])
        self.taken.append(vehicle)
        self.trips[vehicle] += 1
        self.room[vehicle] += self.next_room[vehicle]
        self.next_room[vehicle], self.next_price[vehicle] = self._next_trip(
            self.problem.fleet.vehicle(vehicle), self.trips[vehicle], self.room[vehicle]
        )
        return True

    def _next_trip(self, vehicle: Vehicle, made: int, served: float = 0.0) -> tuple[float, float]:
        """The room on a vehicle's next trip, and its price per stop; inf if it has none left."""
        if made >= (vehicle.trips or math.inf):
            return 0.0, math.inf
        minutes = serving.day_minutes(self.problem, vehicle) - served * self.stop_minutes
        minutes -= (made + 1) * self.stem_minutes + made * vehicle.reload_minutes
        farthest = vehicle.max_distance - served * self.hop - made * self.stem
        length = min(vehicle.max_trip_distance, farthest) - self.stem
        rooms = (vehicle.capacity, self.mean_load), (minutes, self.stop_minutes), (length, self.hop)
        all_stops = (self.n_stops + 1) / COMFORTABLE_FILL
        room = max(min([all_stops, *(most / each for most, each in rooms if each)]), 0.0)
        room = room if made else max(room, 1.0)
        price = self.stem + room * self.hop
        if self.problem.objective == "cost":
            price = price * vehicle.distance_cost + (not made) * vehicle.fixed_cost
            price += vehicle.hour_cost * (self.stem_minutes + room * self.stop_minutes) / 60
        return room, price / max(room, 1e-9)


def has_work_for(job: Job, vehicles: IntArray) -> bool:
    """Whether all these vehicles of territories should drive, even if fewer would drive less.

    They should if the user asked for so many and each can have a few stops. A fleet table that was
    all put to work, or a K chosen by BIC, needs a busy day, and a full round for each vehicle
    near its own depot.
    """
    fleet, settings, drivers = job.fleet, job.settings, np.unique(vehicles)
    listed = fleet.size is not None and fleet.table is None
    if settings.vehicles or settings.territories or settings.means or job.rules.holds or listed:
        return len(job.stops) >= _LEAST_STOPS * len(drivers)
    if len(job.stops) < _BUSY_DAY:
        return False
    if fleet.size is None:
        return not _limits_trips(job)
    starts = np.array([kind.start for kind in fleet.kinds])[fleet.kind_of(np.arange(fleet.size))]
    nearest = serving.ways_out(job, job.travel.distances)[0]
    near, driving = (
        np.bincount(each, minlength=len(job.depots)) for each in (nearest, starts[drivers])
    )
    all_work = np.isin(starts, starts[drivers]).sum() == len(drivers)
    return bool(all_work and (near >= _FULL_ROUND * driving).all())


def _has_a_choice(problem: Problem) -> bool:
    """Whether the fleet lists what is at hand, and not how many are to share the work."""
    shared = problem.even_minutes or problem.objective in ("longest", "waiting")
    shared |= any(limit.name.startswith(BALANCE) for limit in problem.rules.limits)
    return problem.fleet.table is not None and not shared and problem.kept is None


def _n_vehicles(problem: Problem, most_trips: int) -> int:
    """Of an open fleet, those that the rules tell apart and one more for each trip."""
    widths = [len(ban.allowed) for ban in problem.constraints.bans]
    return problem.fleet.size or max([trip_counts.named_vehicles(problem), *widths]) + most_trips


def _limits_trips(problem: Problem) -> bool:
    bounded = (np.isfinite(limit.upper).any() for limit in problem.constraints.limits)
    return any(bounded) or problem.fleet.limits_driving or problem.may_wait


def _kept_trips(problem: Problem, kept: IntArray) -> int:
    """How many trips the vehicles need for the loads of their kept stops."""
    loads = np.bincount(kept[kept >= 0], problem.stops.demand[kept >= 0])
    sizes = problem.fleet.capacities.take(np.arange(len(loads)), mode="clip")
    return int(np.clip(np.ceil(loads / sizes), 1, problem.fleet.trips or math.inf).sum())
