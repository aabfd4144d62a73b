"""A problem, or a region of one, reduced to what the search needs. It pickles."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.spatial import KDTree

from roundsman._support.arrays import BoolArray, FloatArray, IntArray
from roundsman.model.constraints import CAPACITY, Constraints, Limit
from roundsman.model.fleet import Fleet
from roundsman.model.problem import Problem
from roundsman.routing.day import Day, depots_used, is_timed, needs_day
from roundsman.routing.distances import Distances, nearest
from roundsman.routing.kernels.legs import MATRIX
from roundsman.routing.kernels.records import NarrowArray, Records
from roundsman.routing.kernels.segments import UNLIMITED
from roundsman.routing.rule_tables import RuleTables, loosened
from roundsman.routing.solution import Start
from roundsman.settings import Objective

_BEARING_STRETCH = 20.0
_NEIGHBOURS = 64
_SPACING_RANK = 10
_SPACING_SAMPLE = 2000
# A stop pays this share of the full charge even to join a territory where its membership is higher.
_LEAST_STRAY = 0.05
# With the objective "longest", distance below the target and straying count for this much.
_LONGEST_LENGTH_COST = 0.05
_LONGEST_STRAY_COST = 0.2
_FORFEIT = 32  # in units of big_m: serving a stop outranks keeping others tidy, or on their vehicle


@dataclass(frozen=True, eq=False)
class VehiclePool:
    """The vehicles as the search sees them.

    Unless they are ``coupled``, it makes no difference which vehicle drives a trip. Each trip then
    counts as a vehicle of its own, and the real ones are dealt their trips afterwards.
    """

    numbers: IntArray  # ascending
    trips: int  # per vehicle, at most
    coupled: bool

    @classmethod
    def of(cls, problem: Problem, start: Start | None) -> "VehiclePool":
        fleet, stops = problem.fleet, len(problem.stops)
        constraints, trips = problem.constraints, min(fleet.trips or stops, stops)
        locked = start is not None and start.locked is not None and bool(start.locked.any())
        timed = (
            problem.objective == "longest" or min(fleet.max_minutes, fleet.kinds[0].latest) < np.inf
        )
        named = [len(limit.upper) for limit in constraints.limits]
        named += [len(ban.allowed) for ban in constraints.bans]
        enough = stops + max(named, default=0)
        if start is not None:
            used = [*start.vehicles.tolist(), *(route.vehicle for route in start.routes)]
            enough = max(enough, max(used, default=0) + 1)
        vehicles = min(fleet.size or enough, enough)
        if needs_day(problem):  # the last of many kinds may be the best
            return cls(np.arange(vehicles if fleet.alike else fleet.size or vehicles), trips, True)
        if constraints.names_vehicles or locked or timed:
            return cls(np.arange(vehicles), trips, True)
        return cls(np.arange(min(vehicles * trips, enough)), 1, False)


@dataclass(frozen=True, eq=False)
class Homes:
    """Where the stops belong, and what leaving costs them."""

    territories: IntArray  # (n,) or −1
    locks: IntArray  # (n,) vehicles, or −1
    candidates: IntArray  # (n, T)
    costs: FloatArray  # (n, T + 1) for joining each candidate, then any other territory
    owners: IntArray  # (K,) each territory's vehicle; empty at tidiness 0
    staffed: BoolArray  # (K,) those whose vehicles are to drive
    least_stops: IntArray  # (K + 1,) for each one's trip, then for any other; or (1,) for all
    fixed: bool = False  # no stop may leave unless the limits force it to

    @classmethod
    def of(
        cls, start: Start | None, count: int, tidiness: float, unit: float, big_m: float
    ) -> "Homes":
        locks = np.full(count, -1)
        if start is not None and start.locked is not None:
            locks = np.where(start.locked, np.append(start.vehicles, -1)[start.labels], -1)
        if start is None or tidiness == 0:
            return cls.none(locks)
        candidates, costs = start.candidates[:, :0], np.full((count, 1), big_m)
        if tidiness < 1:
            shares, candidates = np.pad(start.memberships, ((0, 0), (0, 1))), start.candidates
            own = (start.memberships * (candidates == start.labels[:, None])).sum(axis=1)
            certainty = np.maximum(own[:, None] - shares, _LEAST_STRAY)
            costs = np.minimum(unit * tidiness / (1 - tidiness) * certainty, big_m)
        fixed, least = tidiness == 1, np.zeros(1, dtype=np.int64)
        staffed = np.full(len(start.vehicles), start.staffed or fixed)
        return cls(start.labels, locks, candidates, costs, start.vehicles, staffed, least, fixed)

    @classmethod
    def none(cls, locks: IntArray) -> "Homes":
        """Without territories, so that only these locks hold any stop in its place."""
        count, empty = len(locks), np.zeros(0, dtype=np.int64)
        candidates, costs = np.zeros((count, 0), dtype=np.int64), np.zeros((count, 1))
        least = np.zeros(1, dtype=np.int64)
        return cls(np.full(count, -1), locks, candidates, costs, empty, empty > 0, least)

    @property
    def bind(self) -> bool:
        """Whether any stop pays for moving."""
        return bool(len(self.owners) or (self.locks >= 0).any())

    def part(self, stops: IntArray) -> "Homes":
        return replace(
            self,
            territories=self.territories[stops],
            locks=self.locks[stops],
            candidates=self.candidates[stops],
            costs=self.costs[stops],
        )


@dataclass(frozen=True, eq=False)
class Instance:
    distances: Distances
    demand: FloatArray
    rules: RuleTables
    pool: VehiclePool
    homes: Homes
    objective: Objective
    length_cost: float  # of driving one unit of distance, whatever is aboard
    max_length: float
    allowance: float  # per stop, towards max_length
    max_shift: float  # as a distance
    service: float  # per stop, towards max_shift
    spacing: float  # the mean distance to a stop's tenth neighbour
    unit: float  # what a detour of that length costs
    big_m: float  # more than moving any one stop can save
    day: Day | None = None  # if there is one, its terms replace max_length and max_shift
    ceiling: float = np.inf  # the highest objective that a plan may have

    @classmethod
    def of(cls, problem: Problem, start: Start | None, tidiness: float = 0.0) -> "Instance":
        rules = RuleTables.of(problem.constraints, problem.stops.demand)
        return cls._of(problem, np.arange(len(problem.stops)), rules, start, tidiness)

    @classmethod
    def of_trip(cls, problem: Problem, stops: IntArray, vehicle: int) -> "Instance":
        """These stops as one vehicle's only trip, with no limit that every order would break."""
        driver, demand = (
            replace(problem.fleet.vehicle(vehicle), trips=1),
            problem.stops.demand[stops],
        )
        collected = 0.0 if problem.pickup is None else problem.pickup[stops].sum()
        capacity = np.array([max(driver.capacity, demand.sum(), collected)])
        rules = RuleTables.of(Constraints(limits=(Limit(CAPACITY, demand, capacity),)), demand)
        alone = replace(problem, fleet=Fleet.of(driver, 1), even_minutes=False)
        return cls._of(replace(alone, prizes=None, leave_out=False), stops, rules, None, 0.0)

    @classmethod
    def _of(
        cls,
        problem: Problem,
        stops: IntArray,
        rules: RuleTables,
        start: Start | None,
        tidiness: float,
    ) -> "Instance":
        demand, kind = problem.stops.demand[stops], problem.fleet.kinds[0]
        pool, has_day = VehiclePool.of(problem, start), needs_day(problem)
        distances = Distances.of(
            problem, stops, depots_used(problem), has_day and is_timed(problem)
        )
        length_cost = aboard = stray_cost = 1.0
        if problem.objective == "load-distance":
            trip_load = min(rules.capacity.max(), demand.sum())
            length_cost = min(each.weight for each in problem.fleet.kinds)
            aboard = stray_cost = length_cost + trip_load / 2 or 1.0
        elif problem.objective == "longest":
            length_cost, stray_cost = _LONGEST_LENGTH_COST, _LONGEST_STRAY_COST
        reach, day = distances.reach, None
        spacing, big_m = max(_spacing(distances), 1e-6 * reach), 8 * reach * aboard
        if has_day:
            day = Day.of(problem, stops, len(pool.numbers), distances, length_cost)
            if problem.objective == "cost":
                length_cost = float(day.kinds.length_cost.min())
                aboard = stray_cost = max(day.rate, 0.01 * day.dearest_stop(reach) / reach) or 1.0
            big_m = 8 * max(reach * aboard, day.dearest_stop(reach))
            day = day.with_forfeit(_FORFEIT * big_m, rules.bundles)
        per_minute = 0.0 if has_day else (problem.travel.speed or 0.0) / 60
        shift = min(kind.max_minutes, kind.latest - kind.earliest)
        return cls(
            distances=distances,
            demand=demand,
            rules=rules,
            pool=pool,
            homes=Homes.of(start, len(demand), tidiness, spacing * stray_cost, big_m),
            objective=problem.objective,
            length_cost=length_cost,
            max_length=float(loosened(problem.fleet.max_trip_distance)),
            allowance=problem.stop_allowance if problem.fleet.max_trip_distance < np.inf else 0.0,
            max_shift=float(loosened(shift * per_minute if per_minute else np.inf)),
            service=float(problem.service.max()) * per_minute,
            spacing=spacing,
            unit=spacing * aboard,
            big_m=big_m,
            day=day,
        )

    def __len__(self) -> int:
        return len(self.demand)

    @property
    def only_length_counts(self) -> bool:
        """Whether the shortest round through a trip's stops, in either direction, is the best."""
        day = self.day
        if day and (day.timed or day.pickup.any() or not day.has_one_depot):
            return False
        return self.objective != "load-distance" and self.distances.is_symmetric

    @property
    def limits_length(self) -> bool:
        """A closed leg counts as one that is too long."""
        return self.has_length_limit or self.distances.closed < np.inf

    @property
    def has_length_limit(self) -> bool:
        if self.day:
            return bool(
                min(self.day.kinds.max_length.min(), self.day.kinds.max_shift.min()) < UNLIMITED
            )
        return min(self.max_length, self.max_shift) < UNLIMITED

    @property
    def optional(self) -> BoolArray:
        """(n,) the stops that may be left out."""
        return self.day.optional if self.day else np.zeros(len(self), dtype=bool)

    def max_trips(self, vehicles: IntArray) -> IntArray:
        if self.day:
            return np.asarray(self.day.kinds.max_trips[self.day.kind_of[vehicles]])
        return np.full(len(vehicles), self.pool.trips)

    def twins(self, vehicles: IntArray) -> IntArray:
        """Numbers that are equal for those of these vehicles that no term or rule tells apart."""
        rules = self.rules
        columns = np.column_stack([rules.capacity, rules.upper, rules.allowed.T])
        twins = np.unique(columns, axis=0, return_inverse=True)[1][rules.column(vehicles)]
        if self.day:
            kinds = np.unique(self.day.kinds, return_inverse=True)[1]
            twins = twins * len(kinds) + kinds[self.day.kind_of[vehicles]]
        return np.asarray(twins)

    def write_limits(self, vehicles: Records, columns: IntArray) -> None:
        """Fill in the `LIMITS` of vehicles that have these columns in the rule tables."""
        vehicles.capacity = self.rules.capacity[columns]
        vehicles.max_length, vehicles.allowance = self.max_length, self.allowance
        vehicles.max_shift, vehicles.service = self.max_shift, self.service
        vehicles.max_length = np.minimum(vehicles.max_length, self.distances.closed / 2)

    def untidy(self) -> "Instance":
        """As at tidiness 0."""
        return replace(self, homes=Homes.none(self.homes.locks))

    def with_homes(self, **fields: Any) -> "Instance":
        return replace(self, homes=replace(self.homes, **fields))

    def measured(self) -> "Instance":
        """With the real legs in place of estimates."""
        return replace(self, distances=self.distances.measured())

    def neighbours(self, count: int | None = None) -> NarrowArray:
        """(n, count) the stops that each is most likely to share a trip with, likeliest first."""
        if count == 0:
            return np.zeros((len(self), 0), dtype=np.uint32)
        count = count or _NEIGHBOURS
        if self.day and self.day.has_windows:
            return self.day.neighbours(self.distances, count)
        if self.objective != "load-distance" or self.distances.metric == MATRIX:
            return self.distances.neighbours(count)
        # A loaded vehicle should head straight out, so stops on one bearing are near each other.
        outward, bearings = self.distances.outward, self.distances.bearings()
        radius = outward.mean() * _BEARING_STRETCH
        polar = np.column_stack([radius * np.cos(bearings), radius * np.sin(bearings), outward])
        both = [nearest(polar, count // 2), self.distances.neighbours(count // 2)]
        return np.stack(both, axis=2).reshape(len(self), -1)

    def part(self, stops: IntArray, vehicles: IntArray) -> "Instance":
        """Only these stops, numbered anew from 0, and these vehicles."""
        return replace(
            self,
            distances=self.distances.part(stops),
            demand=self.demand[stops],
            rules=self.rules.part(stops),
            pool=replace(self.pool, numbers=np.sort(vehicles)),
            homes=self.homes.part(stops),
            day=self.day and self.day.part(stops),
            ceiling=np.inf,
        )


def _spacing(distances: Distances) -> float:
    """The mean distance from a stop to the tenth nearest other place."""
    count = len(distances)
    sample = np.arange(0, count, count // _SPACING_SAMPLE + 1)
    if distances.metric == MATRIX:
        apart = np.sort(distances.matrix[sample], axis=1)
        return float(apart[:, min(_SPACING_RANK, count)].clip(max=distances.reach / 2).mean())
    tree = KDTree(distances.points, balanced_tree=False, compact_nodes=False)
    tenth = np.asarray(tree.query(distances.points[sample], [min(_SPACING_RANK, count) + 1])[1])
    return float(distances.legs(sample, tenth[:, 0]).mean())
