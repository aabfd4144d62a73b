"""A new start for a chain, made of the best vehicles' days that earlier chains came across.

Two chains seldom do best in the same part of the map. The linear relaxation of set covering says
which days fit together the most cheaply, and rounding it gives nearly a plan.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from roundsman._support.arrays import FloatArray, IntArray
from roundsman.assignment.highs import LinearProgramme, solve_linear
from roundsman.routing.annealer import Annealer
from roundsman.routing.instance import Instance
from roundsman.routing.solution import Solution

_MOST_DAYS = 2500  # that are kept after a relaxation: those with the least reduced cost


class _Day(NamedTuple):
    cost: float
    kind: int  # as `Instance.twins` gives it
    stops: IntArray
    sizes: IntArray  # of its trips


class Pool:
    """For each kind of vehicle and set of stops, the cheapest legal day that has been met."""

    def __init__(self, instance: Instance) -> None:
        self.instance, self._kinds = instance, instance.twins(instance.vehicles)
        self.days: dict[tuple[int, bytes], _Day] = {}

    def gather(self, annealer: Annealer) -> None:
        """Add the days of the current plan that are legal."""
        trips, vehicles = annealer.search.trips, annealer.search.vehicles
        broken = trips["vehicle"][(annealer.fullness() > 1) | (trips["breach"] > 0)]
        legal = (vehicles["stops"] > 0) & (vehicles["time_warp"] == 0)
        legal[broken] = False
        costs = vehicles["fixed_cost"] + vehicles["length_cost"] * vehicles["length"]
        costs += vehicles["minute_cost"] * vehicles["duration"] + vehicles["waiting"]
        plan = annealer.current()
        drivers = np.repeat(plan.vehicles, plan.sizes)
        for number, cost in zip(vehicles["number"][legal], costs[legal], strict=True):
            stops, kind = plan.stops[drivers == number], self._kinds[number]
            key = kind, np.sort(stops).tobytes()
            if key not in self.days or cost < self.days[key].cost:
                self.days[key] = _Day(cost, kind, stops, plan.sizes[plan.vehicles == number])

    def recombined(self, rng: np.random.Generator) -> Solution:
        """Days that the relaxation favours, each without the stops that an earlier one took."""
        days, shares = self._relaxed()
        shares *= rng.uniform(0.5, 1, len(days))
        unserved, idle = np.ones(len(self.instance), dtype=bool), self._kinds.copy()
        trips: list[IntArray] = []
        drivers: list[int] = []
        while days:
            fresh = np.array([unserved[day.stops].mean() * (day.kind in idle) for day in days])
            if fresh.max() <= 0.5:
                break
            day = days[np.where(fresh > 0.5, shares * fresh**4, 0.0).argmax()]
            trips += [own[unserved[own]] for own in np.split(day.stops, day.sizes.cumsum()[:-1])]
            drivers += [int((idle == day.kind).argmax())] * len(day.sizes)
            unserved[day.stops], idle[drivers[-1]] = False, -1
        return Solution.of(trips, np.array(drivers, dtype=np.int64))

    def _relaxed(self) -> tuple[list[_Day], FloatArray]:
        """The days in the relaxation's optimum, and their shares. The worst leave the pool.

        There is a row for each stop, which may also be left out, and one for each kind of vehicle.
        """
        instance, keys, days = self.instance, list(self.days), list(self.days.values())
        count, fleet = len(instance), np.bincount(self._kinds)
        columns = [*(np.append(day.stops, count + day.kind) for day in days), *np.c_[:count]]
        rows, starts = np.concatenate(columns), np.cumsum([0, *map(len, columns)])
        shape = count + len(fleet), len(columns)
        matrix = sparse.csc_array((np.ones(len(rows)), rows, starts), shape=shape)
        costs = np.append([day.cost for day in days], instance.prizes.clip(max=instance.big_m))
        costs /= instance.unit
        lower, upper = (
            np.append(np.ones(count), np.zeros(len(fleet))),
            np.append(np.full(count, np.inf), fleet),
        )
        most = np.full(len(columns), np.inf)
        shares, duals = solve_linear(LinearProgramme(costs, most, matrix, lower, upper))
        for worst in (costs - duals @ matrix)[: len(days)].argsort()[_MOST_DAYS:]:
            del self.days[keys[worst]]
        chosen = np.flatnonzero(shares[: len(days)] > 1e-6)
        return [days[index] for index in chosen], shares[chosen]
