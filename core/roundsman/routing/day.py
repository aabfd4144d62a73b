"""What a working day adds to an instance: times, pick-ups, prizes, and each vehicle's terms."""

from dataclasses import dataclass, replace

import numpy as np

from roundsman._support.arrays import BoolArray, FloatArray, IntArray
from roundsman.model.fleet import Vehicle
from roundsman.model.problem import Problem
from roundsman.routing.distances import Distances
from roundsman.routing.kernels.records import NarrowArray, Records, layout, records
from roundsman.routing.kernels.segments import NEVER, TERMS, UNLIMITED
from roundsman.routing.rule_tables import loosened

KIND = layout(**TERMS, max_length=np.float64, max_shift=np.float64)
_SLACK = 5e-8  # minutes: half of what the checker allows. The rest covers rounding in sums.
_CANDIDATES = 3  # nearest stops for each neighbour that is chosen by its window
_WAITING_WEIGHT = 0.05  # of a minute's wait between two stops, against a minute's drive
_TIME_WARP_WEIGHT = 0.4
_BLOCK = 2000  # stops whose neighbours are weighed at once


def needs_day(problem: Problem) -> bool:
    """Whether the problem has more than one depot, capacities, rules and a plain shift."""
    kind, travel = problem.fleet.kinds[0], problem.travel
    plain_minutes = travel.speed is not None and travel.times is None
    plain_minutes &= not (np.ptp(problem.service) or kind.reload_minutes)
    return bool(
        problem.may_wait
        or problem.even_minutes
        or problem.objective == "cost"
        or problem.optional.any()
        or (problem.pickup is not None and problem.pickup.any())
        or not problem.fleet.alike
        or kind.end != kind.start
        or kind.max_distance < np.inf
        or (min(kind.max_minutes, kind.latest) < np.inf and not plain_minutes)
    )


def depots_used(problem: Problem) -> list[int]:
    kinds = problem.fleet.kinds
    return sorted({end for kind in kinds for end in (kind.start, kind.end) if end is not None})


def is_timed(problem: Problem) -> bool:
    """Whether times can make a plan illegal or dear."""
    kinds, paid = problem.fleet.kinds, problem.objective == "cost"
    limited = any(min(k.max_minutes, k.latest) < np.inf or (paid and k.hour_cost) for k in kinds)
    return problem.travel.has_clock and (problem.may_wait or problem.even_minutes or limited)


@dataclass(frozen=True, eq=False)
class Day:
    service: FloatArray  # (n,)
    windows: FloatArray  # (n, W, 2) finite
    pickup: FloatArray  # (n,)
    prizes: FloatArray  # (n,) UNLIMITED if it must be served
    kinds: Records  # their depots count among `depots_used`
    kind_of: IntArray  # by vehicle number
    timed: bool
    even: bool
    pace: float  # minutes per unit of distance; on average if there is a table of times
    forfeit: float = UNLIMITED  # the prize of a stop that is left out only if it does not fit

    @classmethod
    def of(
        cls, problem: Problem, stops: IntArray, vehicles: int, distances: Distances, rate: float
    ) -> "Day":
        """``rate`` is what a unit of distance costs where the objective treats all vehicles alike.

        Stops that may be left out without a prize have an infinite one until `with_forfeit`.
        """
        count, travel = len(problem.stops), problem.travel
        dawn = min(kind.earliest for kind in problem.fleet.kinds)
        windows = (
            np.tile([dawn, NEVER], (count, 1, 1)) if problem.windows is None else problem.windows
        )
        windows = windows[stops] + [0.0, _SLACK]
        windows[..., 0] = np.minimum(np.maximum(windows[..., 0], dawn), windows[..., 1])
        prizes = np.full(count, np.inf) if problem.prizes is None else problem.prizes
        prizes = np.where(problem.optional, prizes, UNLIMITED)[stops]
        kinds = records(len(problem.fleet.kinds), KIND)
        for index, kind in enumerate(problem.fleet.kinds):
            terms = _terms(problem, kind, rate)
            kinds[index] = tuple(terms[name] for name in KIND.names or ())
        pace = distances.pace or (60 / travel.speed if travel.speed else 0.0)
        return cls(
            service=problem.service[stops],
            windows=np.minimum(windows, NEVER),
            pickup=np.zeros(len(stops)) if problem.pickup is None else problem.pickup[stops],
            prizes=prizes,
            kinds=kinds,
            kind_of=problem.fleet.kind_of(np.arange(vehicles)),
            timed=is_timed(problem),
            even=problem.even_minutes,
            pace=pace,
        )

    def with_forfeit(self, forfeit: float, bundles: IntArray) -> "Day":
        """A stop that rides with one that must be served, must be served too."""
        prizes = np.where(np.isinf(self.prizes), forfeit, self.prizes)
        prizes[np.isin(bundles, bundles[prizes == UNLIMITED])] = UNLIMITED
        return replace(self, prizes=prizes, forfeit=forfeit)

    def part(self, stops: IntArray) -> "Day":
        return replace(
            self,
            service=self.service[stops],
            windows=self.windows[stops],
            pickup=self.pickup[stops],
            prizes=self.prizes[stops],
        )

    @property
    def optional(self) -> BoolArray:
        return self.prizes < UNLIMITED

    @property
    def has_windows(self) -> bool:
        return self.timed and bool(np.ptp(self.windows, axis=0).any())

    @property
    def has_one_depot(self) -> bool:
        return not (self.kinds.start.any() or self.kinds.end.any())

    @property
    def rate(self) -> float:
        """What a unit of distance typically costs, with its time."""
        rate = np.mean(self.kinds.length_cost + self.pace * self.kinds.minute_cost)
        return float(rate)

    def dearest_stop(self, reach: float) -> float:
        """About the most that one stop can cost or lose, on a trip of this length."""
        kinds, opens = self.kinds, self.windows[:, -1, 0]
        minutes = self.pace * reach + self.service.max() + np.ptp(opens) + kinds.break_minutes
        costs = kinds.fixed_cost + kinds.length_cost * reach + kinds.minute_cost * minutes
        return float(max(costs.max(), self.prizes.max(initial=0.0, where=self.optional)))

    def lone_trip_bounds(self, distances: Distances) -> FloatArray:
        """(n,) the least that a trip to each stop alone can cost."""
        stops, kinds = np.arange(len(distances)), self.kinds
        fixed = np.where(kinds.max_trips == 1, kinds.fixed_cost, 0.0)
        least = np.full(len(stops), np.inf)
        for start, end, rate, fixed_cost in set(
            zip(kinds.start, kinds.end, kinds.length_cost, fixed, strict=True)
        ):
            ways_back = (distances.legs(stops, len(stops) + depot) for depot in (start, end))
            back = np.minimum(*ways_back) if end >= 0 else 0.0
            least = np.minimum(
                least, fixed_cost + rate * (distances.legs(len(stops) + start, stops) + back)
            )
        return least

    def neighbours(self, distances: Distances, count: int) -> NarrowArray:
        """Those that are near, and whose windows let one follow the other (Vidal et al., 2013)."""
        near = distances.neighbours(_CANDIDATES * count)
        opens, closes = self.windows[:, 0, 0], self.windows[:, -1, 1]

        def gap(first: IntArray, second: IntArray, length: FloatArray) -> FloatArray:
            elapsed = self.service[first] + self.pace * length
            waiting = np.maximum(opens[second] - elapsed - closes[first], 0.0)
            late = np.maximum(opens[first] + elapsed - closes[second], 0.0)
            return np.asarray(
                self.pace * length + _WAITING_WEIGHT * waiting + _TIME_WARP_WEIGHT * late
            )

        for rows in np.array_split(np.arange(len(near)), len(near) // _BLOCK + 1):
            own, others = rows[:, None], near[rows]
            there = distances.legs(own, others)
            back = there if distances.is_symmetric else distances.legs(others, own)
            gaps = np.minimum(gap(own, others, there), gap(others, own, back))
            near[rows] = np.take_along_axis(others, gaps.argsort(axis=1, kind="stable"), axis=1)
        return np.ascontiguousarray(near[:, :count])


def _terms(problem: Problem, kind: Vehicle, rate: float) -> dict[str, float]:
    used, start = depots_used(problem), problem.depots[kind.start]
    opens, closes = max(kind.earliest, start.opens), min(start.closes, kind.latest, NEVER)
    end_opens, end_closes = opens, min(kind.latest, NEVER)
    if kind.end is not None:
        end = problem.depots[kind.end]
        end_opens, end_closes = max(opens, end.opens), min(end_closes, end.closes)
    can_work = not problem.travel.has_clock or (opens <= closes and end_opens <= end_closes)
    paid = problem.objective == "cost"
    if problem.objective == "load-distance":
        rate = kind.weight
    return {
        "start": used.index(kind.start),
        "end": -1 if kind.end is None else used.index(kind.end),
        "max_trips": min(kind.trips or len(problem.stops), len(problem.stops)) * can_work,
        "max_length": float(loosened(kind.max_trip_distance)),
        "max_shift": float(loosened(kind.max_distance)),
        "opens": opens,
        "closes": closes + _SLACK,
        "end_opens": end_opens,
        "end_closes": end_closes + _SLACK,
        "max_minutes": float(loosened(kind.max_minutes)),
        "reload_minutes": kind.reload_minutes,
        "break_minutes": kind.break_minutes,
        "break_from": kind.break_from,
        "break_until": min(kind.break_until, NEVER) + _SLACK,
        "fixed_cost": kind.fixed_cost * paid,
        "length_cost": kind.distance_cost if paid else rate,
        "minute_cost": kind.hour_cost / 60 * paid,
    }
