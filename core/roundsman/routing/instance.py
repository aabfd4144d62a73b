"""A problem, or a region of one, reduced to what the search needs. It pickles."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial import KDTree

from roundsman._support.arrays import FloatArray, IntArray
from roundsman.model.problem import Problem
from roundsman.routing.distances import DEPOT, Distances, nearest
from roundsman.routing.kernels.legs import MATRIX
from roundsman.routing.kernels.records import NarrowArray, Records
from roundsman.routing.options import Start
from roundsman.routing.rule_tables import UNLIMITED, RuleTables, loosened
from roundsman.settings import Objective

_BEARING_STRETCH = 10.0
_NEIGHBOURS = 64
_SPACING_RANK = 10
_SPACING_SAMPLE = 2000
# A stop pays this share of the full price even to join a territory where its membership is higher.
_LEAST_STRAY = 0.05
# With the objective "longest", distance below the target and straying count for this much.
_LONGEST_LENGTH_COST = 0.05
_LONGEST_STRAY_COST = 0.2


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
        timed = problem.objective == "longest" or fleet.max_minutes < np.inf
        named = [len(limit.upper) for limit in constraints.limits]
        named += [len(ban.allowed) for ban in constraints.bans]
        named.append(0 if start is None else int(start.vehicles.max(initial=0)) + 1)
        enough = stops + max(named)
        vehicles = min(fleet.size or enough, enough)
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
    fixed: bool = False  # no stop may leave unless the limits force it to

    @classmethod
    def of(
        cls, start: Start | None, count: int, tidiness: float, unit: float, big_m: float
    ) -> "Homes":
        nowhere, none = np.full(count, -1), np.zeros(0, dtype=np.int64)
        locks = nowhere
        if start is not None and start.locked is not None:
            locks = np.where(start.locked, np.append(start.vehicles, -1)[start.labels], -1)
        if start is None or tidiness == 0:
            return cls(nowhere, locks, np.zeros((count, 0), np.int64), np.zeros((count, 1)), none)
        if tidiness == 1:
            costs = np.full((count, 1), big_m)
            return cls(
                start.labels, locks, np.zeros((count, 0), np.int64), costs, start.vehicles, True
            )
        shares = np.pad(start.memberships, ((0, 0), (0, 1)))
        own = (start.memberships * (start.candidates == start.labels[:, None])).sum(axis=1)
        certainty = np.maximum(own[:, None] - shares, _LEAST_STRAY)
        costs = np.minimum(unit * tidiness / (1 - tidiness) * certainty, big_m)
        return cls(start.labels, locks, start.candidates, costs, start.vehicles)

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

    @classmethod
    def of(cls, problem: Problem, start: Start | None, tidiness: float = 0.0) -> "Instance":
        """The search tells vehicles apart only by capacity and rules, and has one service time."""
        fleet, demand = problem.fleet, problem.stops.demand
        distances = Distances.of(problem, np.arange(len(demand)))
        rules = RuleTables.of(problem.constraints, demand)
        length_cost = aboard = stray_cost = 1.0
        if problem.objective == "load-distance":
            trip_load = min(rules.capacity.max(), demand.sum())
            length_cost = fleet.vehicle(0).weight
            aboard = stray_cost = length_cost + trip_load / 2 or 1.0
        elif problem.objective == "longest":
            length_cost, stray_cost = _LONGEST_LENGTH_COST, _LONGEST_STRAY_COST
        reach = float((distances.outward + distances.legs(np.arange(len(demand)), DEPOT)).max())
        reach = reach or 1.0
        spacing = max(_spacing(distances), 1e-6 * reach)
        big_m = 8 * reach * aboard
        per_minute = (problem.travel.speed or 0.0) / 60
        return cls(
            distances=distances,
            demand=demand,
            rules=rules,
            pool=VehiclePool.of(problem, start),
            homes=Homes.of(start, len(demand), tidiness, spacing * stray_cost, big_m),
            objective=problem.objective,
            length_cost=length_cost,
            max_length=float(loosened(fleet.max_trip_distance)),
            allowance=problem.stop_allowance,
            max_shift=float(loosened(fleet.max_minutes * per_minute if per_minute else np.inf)),
            service=float(problem.service.max()) * per_minute,
            spacing=spacing,
            unit=spacing * aboard,
            big_m=big_m,
        )

    def __len__(self) -> int:
        return len(self.demand)

    @property
    def only_length_counts(self) -> bool:
        """Whether the shortest round through a trip's stops, in either direction, is the best."""
        return self.objective != "load-distance" and self.distances.is_symmetric

    @property
    def limits_length(self) -> bool:
        return min(self.max_length, self.max_shift) < UNLIMITED

    def write_limits(self, vehicles: Records, columns: IntArray) -> None:
        """Fill in the `LIMITS` of vehicles that have these columns in the rule tables."""
        vehicles.capacity = self.rules.capacity[columns]
        vehicles.max_length, vehicles.allowance = self.max_length, self.allowance
        vehicles.max_shift, vehicles.service = self.max_shift, self.service

    def neighbours(self, count: int | None = None) -> NarrowArray:
        """(n, count) the stops that each is most likely to share a trip with, likeliest first."""
        if count == 0:
            return np.zeros((len(self), 0), dtype=np.uint32)
        count = count or _NEIGHBOURS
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
        )


def _spacing(distances: Distances) -> float:
    """The mean distance from a stop to the tenth nearest other place."""
    count = len(distances)
    sample = np.arange(0, count, count // _SPACING_SAMPLE + 1)
    if distances.metric == MATRIX:
        apart = np.sort(distances.matrix[sample], axis=1)
        return float(apart[:, min(_SPACING_RANK, count)].mean())
    tree = KDTree(distances.points, balanced_tree=False, compact_nodes=False)
    tenth = np.asarray(tree.query(distances.points[sample], [min(_SPACING_RANK, count) + 1])[1])
    return float(distances.legs(sample, tenth[:, 0]).mean())
