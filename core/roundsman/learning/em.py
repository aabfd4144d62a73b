"""EM whose E-step is the driving of each past day. ``docs/method.md`` derives it.

The E-step plans each day, with each stop paying for a vehicle that seldom comes its way on the
other days. The M-step counts which vehicles served the orders around each place.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.sparse import csr_array

from roundsman._support.arrays import FloatArray, IntArray
from roundsman.errors import NoPlanError
from roundsman.learning.past import Day, Past, Workers
from roundsman.model.learnt import customer_weights
from roundsman.model.problem import Job
from roundsman.model.zones import Usual
from roundsman.planning.checker import judge
from roundsman.planning.plan import Plan
from roundsman.preparation.usual import usual_vehicles
from roundsman.routing import SearchOptions, find_routes
from roundsman.settings import Settings
from roundsman.territories.handover import on_usual_vehicles

# Each stage has so many starts go on, through a round at each of its strengths.
STAGES = ((4, (0.3, 0.45, 0.45)), (2, (0.45, 0.45)), (1, (0.45, 0.6)))
_NEIGHBOURS, _NEIGHBOURS_TO_MATCH = 12, 30
_EFFORT = 12  # iterations of the route search for each stop
_MATCHING_ROUNDS = 3
_OWN_DAY = 0.01  # what is left of a day's own say, for a place that no other day comes near
_SETTLED, _FIRMER = 0.82, 1.4  # below this agreement, the later rounds grow stronger by this factor
_EXCHANGE = 0.3  # when starts are compared: the extra cost that a unit of agreement is worth


class Round(NamedTuple):
    """One iteration. The first of a run is its start, whose plans were made freely."""

    strength: float
    served_by: list[IntArray]  # for each day, (N,) the territory whose vehicle took each stop
    mass: FloatArray  # (P, K) the orders around each place that each vehicle drove
    extra_cost: float = 0.0  # of the days' plans, as a share of that of the free ones
    agreement: float = 0.0  # the mean membership that a stop had in the vehicle that took it

    @property
    def memberships(self) -> FloatArray:
        return normalised(self.mass)


Run = tuple[Round, ...]


@dataclass(frozen=True, eq=False)
class Learner:
    """EM over some of the past days.

    Attributes:
        size: K, the number of territories.
        bound: Moves places until no territory passes the stated risk; None if it cannot.
    """

    past: Past
    days: list[Day]
    size: int
    workers: Workers
    bound: Callable[[FloatArray], FloatArray | None] = lambda mass: mass

    def best_of(self, starts: list[Round]) -> Run:
        """Go on from each start, giving up the worse ones stage by stage."""
        runs: list[Run] = [(start,) for start in starts]
        rounds = [(most, strength) for most, strengths in STAGES for strength in strengths]
        firmer = 1.0
        for done, (most, strength) in enumerate(rounds):
            if self.workers.progress.stopping:
                break
            runs = sorted(runs, key=_badness)[:most]
            if done >= len(STAGES[0][1]) and runs[0][-1].agreement < _SETTLED:
                firmer *= _FIRMER
            stage = f"Driving the days, round {done + 1} of {len(rounds)}"
            following = self.iterate([run[-1] for run in runs], firmer * strength, stage)
            runs = [(*run, last) for run, last in zip(runs, following, strict=True)]
        return min(runs, key=_badness)

    def iterate(self, rounds: list[Round], strength: float, stage: str) -> list[Round]:
        """An E-step and an M-step after each of these rounds, with all their days in parallel."""
        held = [self._memberships_by_day(each) for each in rounds]
        tasks = [
            (day.job, self._usual(day, own, strength), self.workers.iterations(day.job, _EFFORT))
            for memberships in held
            for day, own in zip(self.days, memberships, strict=True)
        ]
        plans = iter(self.workers.run(stage, _drive, tasks))
        return [
            self._m_step(before, memberships, [next(plans) for _ in self.days], strength)
            for before, memberships in zip(rounds, held, strict=True)
        ]

    def _memberships_by_day(self, last: Round) -> list[FloatArray]:
        """For each day, (N, K) its stops' memberships as the other days have them."""
        found = [last.mass[day.places] for day in self.days]
        for mass, day, served_by in zip(found, self.days, last.served_by, strict=False):
            own = (self.kernel[day.places] @ self.counts([day], [served_by])).toarray()
            np.maximum(mass - own, _OWN_DAY * mass, out=mass)
        return list(map(normalised, found))

    def _usual(self, day: Day, memberships: FloatArray, strength: float) -> Usual:
        drivers = self.past.drivers(day, self.size)
        return usual_vehicles(memberships, strength * self.weights[day.places], drivers)

    def _m_step(
        self, before: Round, held: list[FloatArray], plans: list[Plan | None], strength: float
    ) -> Round:
        served_by = list(map(self.served_by, self.days, plans))
        mass = self.bound((self.kernel @ self.counts(self.days, served_by)).toarray())
        pairs = [(plan, day.free) for plan, day in zip(plans, self.days, strict=True) if plan]
        cost, free = np.sum([(0, 0), *((p.objective, f.objective) for p, f in pairs if f)], axis=0)
        labels, shares = np.concatenate(served_by), np.vstack(held)
        agreed = np.where(labels >= 0, shares[np.arange(len(labels)), labels], 0.0)
        weights = self.weights[np.concatenate([day.places for day in self.days])]
        agreement = float(np.average(agreed, weights=weights))
        if mass is None or not mass.any():
            served_by, mass = before.served_by, before.mass
        return Round(strength, served_by, mass, float(cost / free) - 1 if free else 0.0, agreement)

    def consensus(self, first: int, rng: np.random.Generator) -> Round:
        """A start: the free plans, with each day's vehicles renumbered to match the others'.

        ``first`` is the day whose numbers the others follow.
        """
        kernel = self.past.kernel(_NEIGHBOURS_TO_MATCH)
        served_by = [self.served_by(day, day.free) for day in self.days]
        masses = {first: kernel @ self.counts([self.days[first]], [served_by[first]])}
        total = masses[first].toarray()
        for turn in range(_MATCHING_ROUNDS):
            for index in rng.permutation(len(self.days)).tolist():
                if turn or index != first:
                    day, own = self.days[index], served_by[index]
                    total -= masses[index].toarray() if turn else 0.0
                    shared = self.counts([day], [own]).T @ normalised(total.clip(0))
                    numbers = linear_sum_assignment(shared, maximize=True)[1]
                    served_by[index] = np.append(numbers, -1)[own]
                    masses[index] = kernel @ self.counts([day], [served_by[index]])
                    total += masses[index].toarray()
        return Round(0.0, served_by, (self.kernel @ self.counts(self.days, served_by)).toarray())

    def served_by(self, day: Day, plan: Plan | None) -> IntArray:
        """(N,) the territory of each stop's vehicle; −1 if it has none."""
        drivers, territories = self.past.drivers(day, self.size), np.full(len(day.places), -1)
        own = dict(zip(drivers.tolist(), range(self.size), strict=True))
        for route in plan.routes if plan else ():
            territories[route.stops] = own.get(route.vehicle, -1)
        return territories

    def counts(self, days: list[Day], served_by: list[IntArray]) -> csr_array:
        """(P, K) the orders from each place that each territory's vehicle drove."""
        places, labels = np.concatenate([day.places for day in days]), np.concatenate(served_by)
        entries = np.ones((labels >= 0).sum()), (places[labels >= 0], labels[labels >= 0])
        return csr_array(entries, shape=(len(self.past.places), self.size))

    @cached_property
    def kernel(self) -> csr_array:
        return self.past.kernel(_NEIGHBOURS)

    @cached_property
    def weights(self) -> FloatArray:
        """(P,) how much it matters that each place keeps its driver."""
        visits = self.past.visits(self.days)
        return customer_weights(visits, visits)


def normalised(mass: FloatArray) -> FloatArray:
    """Rows that sum to 1. One of zeros stays so."""
    return np.asarray(mass / np.maximum(mass.sum(axis=1, keepdims=True), 1e-300))


def _badness(run: Run) -> float:
    return run[-1].extra_cost - _EXCHANGE * run[-1].agreement


def _drive(job: Job, usual: Usual, iterations: int) -> Plan | None:
    """A short search that starts with each stop on its usual vehicle; None if it finds no plan."""
    if not usual.vehicles.size:
        return None
    options = SearchOptions(Settings.tidiness, None, iterations, 1, job.settings.seed)
    try:
        return judge(job, find_routes(job, on_usual_vehicles(usual), options))
    except NoPlanError:
        return None
