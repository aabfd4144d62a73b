"""Which trips of a fleet table get a territory: what the day needs, where it is, cheapest first."""

import math
from collections import Counter
from collections.abc import Iterator
from functools import cached_property

import numpy as np

from roundsman._support.arrays import BoolArray, IntArray
from roundsman.model.constraints import BALANCE
from roundsman.model.fleet import Vehicle
from roundsman.model.problem import Problem
from roundsman.model.stops import FileLimits
from roundsman.preparation.trip_counts import COMFORTABLE_FILL
from roundsman.territories import workload

# A fleet without costs that is at most this much larger than the day needs is all put to work.
_NEARLY_NEEDED = 2
LEAST_STOPS = 3  # for each vehicle, below which there is not the work for all of them
_ZIGZAG = 2.0  # how much longer windows make the legs between stops


def has_a_choice(problem: Problem) -> bool:
    """Whether the fleet lists what is at hand, and not how many are to share the work."""
    shared = problem.even_minutes or problem.objective == "longest"
    shared |= any(limit.name.startswith(BALANCE) for limit in problem.rules.limits)
    return problem.fleet.table is not None and not shared and problem.kept is None


class FleetChoice:
    """The fleet's trips in the order in which they are taken on. Room is counted in mean stops."""

    def __init__(self, problem: Problem, wanted: BoolArray) -> None:
        self.problem, fleet, travel = problem, problem.fleet, problem.travel
        self.loads = problem.stops.demand
        if problem.pickup is not None and problem.pickup[wanted].sum() > self.loads[wanted].sum():
            self.loads = problem.pickup
        self.mean_load = float(self.loads[wanted].mean())
        zigzag = _ZIGZAG if problem.windows is not None else 1.0
        depots, way_out = workload.ways_out(problem, travel.distances)
        self.hop = zigzag * float(workload.hops(problem, travel.distances)[wanted].mean())
        self.stem = 2 * float(way_out[wanted].mean())
        self.stop_minutes = self.stem_minutes = 0.0
        if travel.has_clock:
            minutes = problem.service + zigzag * workload.hops(problem, travel.minutes)
            self.stop_minutes = float(minutes[wanted].mean())
            self.stem_minutes = 2 * workload.ways_out(problem, travel.minutes)[1][wanted].mean()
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
        while self._all_work and self._take((self.trips == 0) & self._have_work_nearby()):
            pass
        self.needed = len(self.taken)

    @cached_property
    def _all_work(self) -> bool:
        """Whether each vehicle gets a territory, needed or not. A benchmark's are only a bound."""
        if self.problem.objective == "cost" or self.problem.stops.limits != FileLimits():
            return False
        return len(self.taken) == 1 or len(self.kinds) <= _NEARLY_NEEDED * len(self.taken)

    def _have_work_nearby(self) -> BoolArray:
        """The vehicles whose depots are the nearest for enough stops to send out one more."""
        driving = np.bincount(self.starts, self.trips > 0)
        near = np.array([self.near[depot] for depot in range(len(driving))])
        return np.asarray((near >= LEAST_STOPS * (driving + 1))[self.starts])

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
        minutes = workload.day_minutes(self.problem, vehicle) - served * self.stop_minutes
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
