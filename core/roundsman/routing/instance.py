"""A problem, or a region of one, reduced to what the search needs. It pickles."""

from dataclasses import dataclass, replace

import numpy as np

from roundsman._support.arrays import BoolArray, FloatArray, IntArray
from roundsman.model.fleet import Depot, Vehicle
from roundsman.model.problem import Problem
from roundsman.routing.distances import Distances, counts_effort, nearest, needs_metering
from roundsman.routing.kernels.arrays import NOWHERE, VEHICLE
from roundsman.routing.kernels.primitives import MATRIX, NarrowArray, Record, Records, records
from roundsman.routing.kernels.segments import NEVER, UNLIMITED
from roundsman.routing.rule_tables import RuleTables, loosened, with_rows
from roundsman.routing.solution import Start
from roundsman.settings import Objective

_BEARING_STRETCH = 20.0
_CANDIDATES = 3  # nearest stops for each neighbour that is chosen by its window
_WAITING_WEIGHT = 0.05  # of a minute's wait between two stops, against a minute's drive
_TIME_WARP_WEIGHT = 0.4
_BLOCK = 2000  # stops whose neighbours are weighed at once
_SLACK = 5e-8  # minutes: half of what the checker allows. The rest covers rounding in sums.
# A stop pays this share of the full charge even to join a territory where its membership is higher.
_LEAST_STRAY = 0.05
# With the objective "longest", distance below the target and straying count for this much.
_LONGEST_LENGTH_COST = 0.05
_LONGEST_STRAY_COST = 0.2
_WAITING_LENGTH_COST = 1e-5  # of a minute's waiting, per minute of driving: it only breaks ties
_FORFEIT = 32  # in units of big_m: serving a stop outranks keeping others tidy, or on their vehicle


def needs_day(problem: Problem) -> bool:
    """Whether the problem has more than one depot, capacities, rules and a plain shift."""
    kind, travel = problem.fleet.kinds[0], problem.travel
    plain_minutes = travel.speed is not None and travel.times is None and not counts_effort(problem)
    plain_minutes &= not (np.ptp(problem.service) or kind.reload_minutes)
    return bool(
        problem.may_wait
        or problem.even_minutes
        or problem.objective in ("cost", "waiting")
        or problem.optional.any()
        or (problem.pickup is not None and problem.pickup.any())
        or not problem.fleet.alike
        or kind.end != kind.start
        or kind.max_distance < np.inf
        or needs_metering(problem)
        or (min(kind.max_minutes, kind.latest) < np.inf and not plain_minutes)
    )


@dataclass(frozen=True, eq=False)
class Homes:
    """Where the stops belong, and what leaving costs them."""

    territories: IntArray  # (n,) or −1
    locks: IntArray  # (n,) vehicles, or −1
    candidates: IntArray  # (n, T)
    costs: FloatArray  # (n, T + 1) for joining each candidate, then any other territory
    owners: IntArray  # (K,) each territory's vehicle; empty at tidiness 0
    staffed: BoolArray  # (K,) those whose vehicles are to drive
    least_stops: IntArray | int = 0  # (K + 1,) for each one's trip, then for any other
    fixed: bool = False  # no stop may leave unless the limits force it to
    by_vehicle: bool = False  # the candidates are vehicles, and there are no territories

    @classmethod
    def none(cls, locks: IntArray) -> "Homes":
        """Without territories, so that only these locks hold any stop in its place."""
        count, empty = len(locks), np.zeros(0, dtype=np.int64)
        candidates, costs = np.zeros((count, 0), dtype=np.int64), np.zeros((count, 1))
        return cls(np.full(count, -1), locks, candidates, costs, empty, empty > 0)

    @property
    def bind(self) -> bool:
        """Whether any stop pays for moving."""
        return bool(len(self.owners) or self.by_vehicle or (self.locks >= 0).any())

    @property
    def wanted(self) -> IntArray:
        """The vehicles that some stop would rather ride on than on one that is just like it."""
        return np.union1d(self.locks, self.candidates if self.by_vehicle else -1)


@dataclass(frozen=True, eq=False)
class Instance:
    """A plain job has every field too, but its kernels read no times, pick-ups or prizes.

    Unless the vehicles are ``coupled``, it makes no difference which drives a trip. Each trip then
    counts as a vehicle of its own, and the real ones are dealt their trips afterwards.
    """

    objective: Objective
    distances: Distances
    rules: RuleTables
    homes: Homes
    demand: FloatArray  # (n,)
    pickup: FloatArray  # (n,)
    service: FloatArray  # (n,)
    windows: FloatArray  # (n, W, 2) finite
    prizes: FloatArray  # (n,) UNLIMITED if it must be served
    vehicles: IntArray  # their numbers, ascending
    kinds: Records  # of `VEHICLE`, with the terms filled in
    kind_of: IntArray  # by vehicle number; the last stands for all later vehicles
    coupled: bool
    has_day: bool
    timed: bool  # it has a day, in which times can make a plan illegal or dear
    may_wait: bool  # for a window, a depot or a break
    even: bool  # the vehicles should work equally long
    seed: int
    spacing: float  # the mean distance to a stop's tenth neighbour
    unit: float = 1.0  # what a detour of that length costs
    big_m: float = 1.0  # more than moving any one stop can save
    forfeit: float = np.inf  # the prize of a stop that may be left out only if it does not fit
    ceiling: float = np.inf  # the highest objective that a plan may have

    @classmethod
    def of(
        cls,
        problem: Problem,
        start: Start | None,
        tidiness: float = 0.0,
        seed: int = 0,
        only: IntArray | None = None,
    ) -> "Instance":
        """Of the whole problem, or else of ``only`` these stops, which needs no ``start``."""
        if problem.objective == "waiting" and not problem.travel.has_clock:
            problem = _with_distance_as_time(problem)
        fleet, has_day = problem.fleet, needs_day(problem)
        stops = np.arange(len(problem.stops)) if only is None else only
        depots = sorted({end for k in fleet.kinds for end in (k.start, k.end) if end is not None})
        timed = has_day and _times_matter(problem)
        distances = Distances.of(problem, stops, depots, timed)
        rules = RuleTables.of(problem.constraints, problem.stops.demand)
        vehicles, coupled = _vehicle_pool(problem, start, has_day)
        kinds = records(len(fleet.kinds), VEHICLE)
        for terms, kind in zip(kinds, fleet.kinds, strict=True):
            _write_limits(terms, problem, kind, has_day, coupled)
            _write_day(terms, problem, kind, depots)
        prizes = np.inf if problem.prizes is None else problem.prizes
        instance = cls(
            objective=problem.objective,
            distances=distances,
            rules=rules if only is None else rules.part(only),
            homes=Homes.none(np.full(len(stops), -1)),
            demand=problem.stops.demand[stops],
            pickup=np.zeros(len(stops)) if problem.pickup is None else problem.pickup[stops],
            service=problem.service[stops],
            windows=_windows(problem, stops),
            prizes=np.where(problem.optional, prizes, UNLIMITED)[stops],
            vehicles=np.arange(vehicles),
            kinds=kinds,
            kind_of=fleet.kind_of(np.arange(1 if fleet.alike else vehicles)),
            coupled=coupled,
            has_day=has_day,
            timed=timed,
            may_wait=problem.may_wait,
            even=problem.even_minutes,
            seed=seed,
            spacing=distances.spacing(),
        )._scaled()
        return replace(instance, homes=instance._homes(start, tidiness)) if start else instance

    def _scaled(self) -> "Instance":
        """With ``unit`` and ``big_m``, and with the ``forfeit`` in place of an infinite prize."""
        kinds, reach, pace = self.kinds, self.distances.reach, self.distances.pace
        rate, dearest = 1.0, 0.0  # of a unit of distance, and of serving or losing one stop
        if self.has_day:
            minutes = pace * reach + self.service.max() + np.ptp(self.windows[:, -1, 0])
            costs = kinds.fixed_cost + kinds.length_cost * reach
            costs += kinds.minute_cost * (minutes + kinds.break_minutes)
            dearest = max(costs.max(), self.prizes.max(initial=0.0, where=self.optional))
        if self.objective == "load-distance":
            rate = self.length_cost + min(self.rules.capacity.max(), self.demand.sum()) / 2 or 1.0
        elif self.objective == "cost":
            mean_rate = np.mean(kinds.length_cost + pace * kinds.minute_cost)
            rate = max(mean_rate, 0.01 * dearest / reach) or 1.0
        elif self.objective == "waiting":  # a detour holds up half of a vehicle's stops
            per_vehicle = len(self) / min(len(self.vehicles), len(self))
            rate, dearest = (pace or 1.0) * (1 + per_vehicle) / 2, max(dearest, minutes * len(self))
        big_m, bundles = 8 * max(reach * rate, dearest), self.rules.bundles
        forfeit = _FORFEIT * big_m
        prizes = np.where(np.isinf(self.prizes), forfeit, self.prizes)
        # A stop that rides with one that must be served, must be served too.
        prizes[np.isin(bundles, bundles[prizes == UNLIMITED])] = UNLIMITED
        return replace(self, unit=self.spacing * rate, big_m=big_m, forfeit=forfeit, prizes=prizes)

    def _homes(self, start: Start, tidiness: float) -> Homes:
        """The start's territories, with the charges that ``docs/routes.md`` gives for tidiness."""
        locks, fixed = self.homes.locks, tidiness == 1
        if start.locked is not None:
            locks = np.where(start.locked, np.append(start.vehicles, -1)[start.labels], -1)
        if tidiness == 0:
            return Homes.none(locks)
        if start.by_vehicle:
            shares = np.pad(start.memberships, ((0, 0), (0, 1)))
            rate = self.unit * tidiness / (1 - tidiness) if tidiness < 1 else 1e3 * self.big_m
            costs = np.minimum(rate * (shares[:, :1] - shares), self.big_m)
            alone = Homes.none(locks)
            return replace(alone, candidates=start.candidates, costs=costs, by_vehicle=True)
        candidates, costs = start.candidates[:, :0], np.full((len(self), 1), self.big_m)
        if not fixed:
            unit = self.unit * (_LONGEST_STRAY_COST if self.objective == "longest" else 1.0)
            shares, candidates = np.pad(start.memberships, ((0, 0), (0, 1))), start.candidates
            own = (start.memberships * (candidates == start.labels[:, None])).sum(axis=1)
            certainty = np.maximum(own[:, None] - shares, _LEAST_STRAY)
            costs = np.minimum(unit * tidiness / (1 - tidiness) * certainty, self.big_m)
        staffed = np.full(len(start.vehicles), start.staffed or fixed)
        return Homes(start.labels, locks, candidates, costs, start.vehicles, staffed, fixed=fixed)

    def part(self, stops: IntArray, vehicles: IntArray) -> "Instance":
        """Only these stops, numbered anew from 0, and these vehicles."""
        own: Instance = with_rows(self, stops, "demand", "pickup", "service", "windows", "prizes")
        return replace(
            own,
            distances=self.distances.part(stops),
            rules=self.rules.part(stops),
            homes=with_rows(self.homes, stops, "territories", "locks", "candidates", "costs"),
            vehicles=np.sort(vehicles),
            ceiling=np.inf,
        )

    def untidy(self) -> "Instance":
        """As at tidiness 0."""
        return replace(self, homes=Homes.none(self.homes.locks))

    def __len__(self) -> int:
        return len(self.demand)

    @property
    def length_cost(self) -> float:
        """The least that driving one unit of distance costs, whatever is aboard."""
        return float(self.kinds.length_cost.min())

    @property
    def optional(self) -> BoolArray:
        """(n,) the stops that may be left out."""
        return self.prizes < UNLIMITED

    @property
    def most_trips(self) -> int:
        return int(self.kinds.max_trips.max())

    @property
    def has_windows(self) -> bool:
        return self.timed and bool(np.ptp(self.windows, axis=0).any())

    @property
    def has_one_depot(self) -> bool:
        return not (self.kinds.start.any() or self.kinds.end.any())

    @property
    def only_length_counts(self) -> bool:
        """Whether the shortest round through a trip's stops is the best."""
        by_order = self.timed or self.pickup.any() or self.objective == "load-distance"
        return not by_order and self.has_one_depot

    @property
    def has_length_limit(self) -> bool:
        return bool(min(self.kinds.max_length.min(), self.kinds.max_shift.min()) < UNLIMITED)

    @property
    def limits_length(self) -> bool:
        """Whether it has a limit on length, or a closed leg, which counts as too long."""
        return self.has_length_limit or self.distances.closed < np.inf

    def terms(self, vehicles: IntArray) -> Records:
        """New `VEHICLE` records for the vehicles with these numbers."""
        terms = self.kinds[self.kind_of.take(vehicles, mode="clip")]
        terms.number, terms.column = vehicles, self.rules.column(vehicles)
        terms.capacity = self.rules.capacity[terms.column]
        terms.max_length = np.minimum(terms.max_length, self.distances.closed / 2)
        terms.stretch = self.distances.stretch
        return terms

    def twins(self, vehicles: IntArray) -> IntArray:
        """Numbers that are equal for those of these vehicles that no term or rule tells apart."""
        rules = self.rules
        columns = np.column_stack([rules.capacity, rules.upper, rules.allowed.T])
        by_rules = np.unique(columns, axis=0, return_inverse=True)[1][rules.column(vehicles)]
        by_terms = np.unique(self.kinds, return_inverse=True)[1][self.kind_of]
        return np.asarray(by_rules * len(self.kinds) + by_terms.take(vehicles, mode="clip"))

    def neighbours(self, count: int = 64) -> NarrowArray:
        """(n, count) the stops that each is most likely to share a trip with, likeliest first."""
        if self.has_windows:
            return self._neighbours_in_time(count)
        if self.objective != "load-distance" or self.distances.metric == MATRIX:
            return self.distances.neighbours(count)
        # A loaded vehicle should head straight out, so stops on one bearing are near each other.
        outward, bearings = self.distances.outward, self.distances.bearings()
        radius = outward.mean() * _BEARING_STRETCH
        polar = np.column_stack([radius * np.cos(bearings), radius * np.sin(bearings), outward])
        both = [nearest(polar, count // 2), self.distances.neighbours(count // 2)]
        return np.stack(both, axis=2).reshape(len(self), -1)

    def _neighbours_in_time(self, count: int) -> NarrowArray:
        """Those that are near, and whose windows let one follow the other (Vidal et al., 2013)."""
        distances, opens, closes = self.distances, self.windows[:, 0, 0], self.windows[:, -1, 1]
        near = distances.neighbours(_CANDIDATES * count)

        def gap(first: IntArray, second: IntArray, driving: FloatArray) -> FloatArray:
            elapsed = self.service[first] + driving
            waiting = np.maximum(opens[second] - elapsed - closes[first], 0.0)
            late = np.maximum(opens[first] + elapsed - closes[second], 0.0)
            return np.asarray(driving + _WAITING_WEIGHT * waiting + _TIME_WARP_WEIGHT * late)

        for rows in np.array_split(np.arange(len(near)), len(near) // _BLOCK + 1):
            own, others = rows[:, None], near[rows]
            there = distances.pace * distances.legs(own, others)
            back = there if distances.is_symmetric else distances.pace * distances.legs(others, own)
            gaps = np.minimum(gap(own, others, there), gap(others, own, back))
            near[rows] = np.take_along_axis(others, gaps.argsort(axis=1, kind="stable"), axis=1)
        return np.ascontiguousarray(near[:, :count])


def _with_distance_as_time(problem: Problem) -> Problem:
    """With a clock on which a unit of distance takes a minute, and nothing else takes any time."""
    travel, service = replace(problem.travel, speed=60.0), np.zeros(len(problem.stops))
    depots = tuple(Depot(depot.name, depot.position) for depot in problem.depots)
    problem = replace(problem, travel=travel, service=service, depots=depots, windows=None)
    free = {"latest": np.inf, "max_minutes": np.inf, "reload_minutes": 0.0, "break_minutes": 0.0}
    return problem.with_vehicles(**free)


def _times_matter(problem: Problem) -> bool:
    """Whether times can make a plan illegal or dear."""
    kinds, paid = problem.fleet.kinds, problem.objective == "cost"
    limited = any(min(k.max_minutes, k.latest) < np.inf or (paid and k.hour_cost) for k in kinds)
    counted = problem.even_minutes or problem.objective == "waiting"
    return problem.travel.has_clock and (problem.may_wait or counted or limited)


def _vehicle_pool(problem: Problem, start: Start | None, has_day: bool) -> tuple[int, bool]:
    """How many vehicles the search may choose from, and whether they are coupled."""
    fleet, stops, constraints = problem.fleet, len(problem.stops), problem.constraints
    named = [len(limit.upper) for limit in constraints.limits]
    named += [len(ban.allowed) for ban in constraints.bans]
    enough, locked = stops + max(named, default=0), False
    if start is not None:
        used = [*start.vehicles.tolist(), *(route.vehicle for route in start.routes)]
        enough = max(enough, max(used, default=0) + 1)
        locked = start.by_vehicle or (start.locked is not None and bool(start.locked.any()))
        enough = max(enough, start.by_vehicle * (int(start.candidates.max(initial=0)) + 1))
    if fleet.size and not fleet.alike:  # the last of many kinds may be the best
        return fleet.size, True
    vehicles = min(fleet.size or enough, enough)
    has_shift = min(fleet.max_minutes, fleet.kinds[0].latest) < np.inf
    spans_trips = has_day or has_shift or problem.objective == "longest"
    if spans_trips or locked or constraints.names_vehicles:
        return vehicles, True
    return min(vehicles * min(fleet.trips or stops, stops), enough), False


def _windows(problem: Problem, stops: IntArray) -> FloatArray:
    """(n, W, 2) finite windows, which open no sooner than the first vehicle may start."""
    dawn = min(kind.earliest for kind in problem.fleet.kinds)
    if problem.windows is None:
        return np.tile([dawn, NEVER], (len(stops), 1, 1))
    windows = problem.windows[stops] + [0.0, _SLACK]
    windows[..., 0] = np.minimum(np.maximum(windows[..., 0], dawn), windows[..., 1])
    return np.minimum(windows, NEVER)


def _write_limits(
    terms: Record, problem: Problem, kind: Vehicle, has_day: bool, coupled: bool
) -> None:
    """Fill in a kind's limits on trips and distance, and what its distance costs."""
    stops, speed = len(problem.stops), problem.travel.speed
    terms.max_trips = min(kind.trips or stops, stops) if coupled else 1
    terms.max_length = loosened(kind.max_trip_distance)
    terms.max_shift = loosened(kind.max_distance)
    terms.allowance = problem.stop_allowance if problem.fleet.max_trip_distance < np.inf else 0.0
    if speed and not has_day:  # a plain shift is held as the distance that could be driven in it
        shift = min(kind.max_minutes, kind.latest - kind.earliest)
        terms.max_shift = loosened(shift * (speed / 60))
        terms.service = problem.service.max() * (speed / 60)
    rates = {"longest": _LONGEST_LENGTH_COST, "load-distance": kind.weight}
    rates["waiting"] = _WAITING_LENGTH_COST * 60 / (speed or 60)
    terms.length_cost = rates.get(problem.objective, 1.0)
    if problem.objective == "cost":
        terms.fixed_cost, terms.length_cost = kind.fixed_cost, kind.distance_cost
        terms.minute_cost = kind.hour_cost / 60


def _write_day(terms: Record, problem: Problem, kind: Vehicle, depots: list[int]) -> None:
    """Fill in where a kind's day starts and ends, among these depots, and when."""
    start = problem.depots[kind.start]
    opens, closes = max(kind.earliest, start.opens), min(start.closes, kind.latest, NEVER)
    end_opens, end_closes = opens, min(kind.latest, NEVER)
    terms.start, terms.end = depots.index(kind.start), NOWHERE
    if kind.end is not None:
        terms.end, end = depots.index(kind.end), problem.depots[kind.end]
        end_opens, end_closes = max(opens, end.opens), min(end_closes, end.closes)
    if problem.travel.has_clock and (opens > closes or end_opens > end_closes):
        terms.max_trips = 0
    terms.opens, terms.closes = opens, closes + _SLACK
    terms.end_opens, terms.end_closes = end_opens, end_closes + _SLACK
    terms.max_minutes, terms.reload_minutes = loosened(kind.max_minutes), kind.reload_minutes
    terms.longest_day = min(terms.max_minutes, terms.end_closes - opens)
    terms.break_minutes, terms.break_from = kind.break_minutes, kind.break_from
    terms.break_until = min(kind.break_until, NEVER) + _SLACK
