"""One chain of the search, driven from Python: the clock, the cooling, and the Python rules."""

import math
from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise

import numpy as np

from roundsman._support.arrays import FloatArray, IntArray
from roundsman.errors import NoPlanError
from roundsman.routing.budget import Budget
from roundsman.routing.building import empty_search
from roundsman.routing.instance import Instance
from roundsman.routing.kernels.annealing import advance, follow_links
from roundsman.routing.kernels.arrays import NOWHERE
from roundsman.routing.kernels.costs import LEAST_BREACH
from roundsman.routing.kernels.primitives import NarrowArray
from roundsman.routing.kernels.segments import UNLIMITED
from roundsman.routing.solution import Scored, Solution

_NO_STOPS = np.zeros(0, dtype=np.int64)
_SHAKE_EFFORT = 40  # iterations per stop after the first stall of a repair, and more after each
# Beyond so many stops that takes long, so a repair first tries a descent at the highest penalties.
# A smaller plan is better off without: it is legal sooner, but ends up longer.
_SLOW_TO_SHAKE = 2000
_DESCENT_PATIENCE = 200  # iterations without a gain, for each broken limit
_TARGET_MARGIN = 0.1  # below the shortest longest distance so far, in units of the spacing
_MOST_TOLERATED = 5.5  # trips that break a limit
_LENIENT_SHARE = 0.6  # of a chain has gone when no trip is meant to break a limit any more
_EVENING = 1.15  # the factor by which the penalty of uneven work changes between batches


class Annealer:
    def __init__(
        self,
        instance: Instance,
        solution: Solution,
        neighbours: NarrowArray | None = None,
        chain: tuple[int, ...] = (),
        judged: bool = False,
    ) -> None:
        """Load the solution, and put the stops that it lacks in their cheapest places.

        Without ``neighbours`` it serves only to score the solution. Chains that differ in ``chain``
        draw different random numbers. A solution that is ``judged`` is known to keep the Python
        rules, so they are not asked again.
        """
        if neighbours is None:
            neighbours = np.zeros((len(instance), 0), dtype=np.uint32)
        self.search = empty_search(instance, solution, neighbours, (instance.seed, *chain))
        self.instance, self.state = instance, self.search.state
        direct = instance.demand * instance.distances.outward  # what the search's haul leaves out
        self._direct_haul = float(direct.sum()) if self.state.minimise_load_distance else 0.0
        self.cap(instance.ceiling)
        anchors = np.roll(solution.stops, 1)
        anchors[solution.starts] = len(instance) + np.arange(len(solution))
        if not solution.ordered:
            anchors = -2 - solution.trip_of_entry
        if not (solution.ordered and len(solution)):
            # No stop's prize pays for a trip of its own, let alone for one that is still too small.
            self.state.bonus = UNLIMITED if instance.rules.has_floors else instance.big_m
        missing = _missing_stops(instance, solution)
        stops = np.concatenate([solution.stops, missing])
        if not advance(self.search, stops, np.append(anchors, np.full(len(missing), NOWHERE))):
            raise NoPlanError("Some stop may ride on none of the vehicles. Relax a rule.", False)
        while self.state.awaiting:
            if judged:
                self.search.trips["judged"] = self.search.trips["signature"]
            self._judge(Budget(math.inf, None))
            advance(self.search, _NO_STOPS, _NO_STOPS)

    @property
    def legal(self) -> bool:
        """Whether the current plan keeps every limit."""
        return not self.search.penalties["broken"].any()

    @property
    def is_even(self) -> bool:
        """Whether each driven vehicle's work lies within the band around the mean."""
        work = self.search.vehicles["work"]
        work = work[work > 0]
        return not len(work) or bool(np.abs(work / work.mean() - 1).max() <= self.state.even_band)

    @property
    def _forfeits(self) -> bool:
        """Whether some stop is left out for want of room."""
        visits = self.search.visits
        return bool((visits["left_out"] & (visits["prize"] > self.state.forfeit / 2)).any())

    def cap(self, objective: float) -> None:
        """From now on, let no plan with a higher objective count as the best."""
        self.state.ceiling = min(objective, UNLIMITED) - self._direct_haul

    def fullness(self) -> FloatArray:
        """(slots,) the share of its tightest limit that each trip, or its vehicle's day, uses."""
        search, trips = self.search, self.search.trips
        vehicles = search.vehicles[trips["vehicle"]]
        distance, stretch = vehicles["distance"], vehicles["stretch"]
        metered, surplus = (trips["distance"], trips["surplus"]) if search.has_day else (0.0, 0.0)
        distance = distance + stretch * vehicles["length"] + vehicles["service"] * vehicles["stops"]
        uses = [
            (trips["load"] + surplus, trips["capacity"]),
            (metered + stretch * trips["length"], vehicles["max_length"]),
            (distance, vehicles["max_shift"]),
            (vehicles["duration"], vehicles["longest_day"]),
            *zip(search.sums.T, search.upper[vehicles["column"]].T, strict=True),
        ]
        shares = [used / np.where(most > 0, most, np.inf) for used, most in uses]
        return np.asarray(np.max(shares, axis=0))

    def set_penalties(self, penalties: tuple[float, ...] = ()) -> None:
        """Go on from these penalties of broken limits, or else from moderate ones."""
        table, forfeits = self.search.penalties, self._forfeits
        # While stops are left out for want of room, breaking a limit must not be the cheaper.
        table["value"] = penalties or (table["most"] / 30 if forfeits else table["least"] * 100)

    def cool(self, budget: Budget, hot: float, cold: float) -> None:
        """Spend the budget, while the temperature falls geometrically."""
        for _ in self.cooling(budget, hot, cold, 0.0):
            pass

    def cooling(self, budget: Budget, hot: float, cold: float, lenience: float) -> Iterator[float]:
        """The same, yielding the share that is spent before each batch.

        Penalties begin so low that the share ``lenience`` of the trips breaks each limit.
        """
        state, instance = self.state, self.instance
        # Penalties change by these factors every 32 iterations. Only a small plan, or one for
        # load-distance, gains from much time over the limits, so in others they fall slowly.
        fall = 0.004 if state.minimise_load_distance else 0.002 * min(1, 300 / len(instance)) ** 2
        tolerated = 0.0 if self._forfeits else min(lenience * state.driven, _MOST_TOLERATED)
        for spent in self._batches(budget):
            state.tolerated = tolerated * max(1 - spent / _LENIENT_SHARE, 0.0)
            state.rise, state.fall = 1.02, 0.98 if state.tolerated else 1 - fall
            state.temperature = hot * (cold / hot) ** spent
            if state.minimise_longest:
                state.target = self._longest() - _TARGET_MARGIN * instance.spacing
            if instance.even:
                self._adjust_uneven_penalty()
            yield spent

    def even_out(self, budget: Budget) -> None:
        """A cold search that ends as soon as the vehicles work about as long as each other."""
        self.state.uneven_penalty = self.state.big_m / self.state.typical_minutes
        for _ in self._cold_batches(budget):
            if self.is_even:
                break
            self._adjust_uneven_penalty()

    def _adjust_uneven_penalty(self) -> None:
        state, work = self.state, self.search.vehicles["work"]
        state.mean_work = work.sum() / max(np.count_nonzero(work), 1)
        least = 0.1 * self.instance.unit / state.typical_minutes
        most = 100 * state.big_m / state.typical_minutes
        first = most / 100 if self.instance.homes.fixed else 10 * least
        penalty = (state.uneven_penalty or first) * (_EVENING**-0.3 if self.is_even else _EVENING)
        state.uneven_penalty = np.clip(penalty, least, most)

    def fill(self, budget: Budget) -> None:
        """A cold search that dwells on the trips with too few stops, while there are any."""
        sizes, least = self.search.trips["stops"], self.search.trips["least_stops"]
        for _ in self._cold_batches(budget):
            self.state.repairing = ((sizes > 0) & (sizes < least)).any()

    def repair(self, budget: Budget) -> None:
        """Raise the penalties of broken limits until a plan is legal, or the budget is spent.

        Whenever one has risen as far as it may, a spell of annealing at low penalties follows,
        because shorter trips make room under a limit.
        """
        state, penalties, unit = self.state, self.search.penalties, self.instance.unit
        state.repairing = True
        if state.minimise_longest:
            state.target = self._longest()
        stalls = spell = spell_began = gained = 0
        fewest, descending = math.inf, len(self.instance) > _SLOW_TO_SHAKE
        for _ in self._cold_batches(replace(budget, reports_best=False)):
            if self.legal:
                break
            if descending:
                if (broken := penalties["broken"].sum()) < fewest:
                    fewest, gained = broken, state.iteration
                if state.iteration - gained <= _DESCENT_PATIENCE * (broken + 10):
                    continue
                descending = False
            stalled = ((penalties["value"] >= penalties["most"]) & (penalties["broken"] > 0)).any()
            if stalled:
                stalls, penalties["value"] = stalls + 1, 30 * penalties["least"]
                spell, spell_began = _SHAKE_EFFORT * stalls * len(self.instance), state.iteration
            if (done := state.iteration - spell_began) < spell:
                state.rise, state.temperature = 1.0, 0.5 * unit * 0.04 ** (done / spell)
            else:
                state.rise, state.temperature = 1 + 0.1 / (1 + stalls), 0.1 * unit

    def current(self) -> Solution:
        return self._solution("")

    def best(self) -> Scored:
        """The best legal plan met; the current one if there was none."""
        score, penalties = self.state.best_score, self.search.penalties
        if score == math.inf:
            return Scored(self.current(), score, score, broken=tuple(penalties["broken"]))
        return Scored(self._solution("best_"), score, self._objective(), tuple(penalties["value"]))

    def _longest(self) -> float:
        return float(min(self.state.best_objective or np.inf, self.search.vehicles["length"].max()))

    def _objective(self) -> float:
        """That of the best legal plan; infinite if there is none."""
        found = self.state.best_score < math.inf
        return self.state.best_objective + self._direct_haul if found else math.inf

    def _batches(self, budget: Budget) -> Iterator[float]:
        """Search until the budget is spent, yielding the share that is spent before each batch.

        A batch is cut short if Python rules make it slow.
        """
        state, began = self.state, self.state.iteration
        while (spent := budget.spent(state.iteration - began)) < 1:
            yield spent
            state.until = state.iteration + budget.batch(state.iteration - began)
            advance(self.search, _NO_STOPS, _NO_STOPS)
            while state["awaiting"] and self._judge(budget):
                if budget.iterations is None:
                    state.until = state.iteration
                advance(self.search, _NO_STOPS, _NO_STOPS)
            budget.report(spent, self._objective())

    def _cold_batches(self, budget: Budget) -> Iterator[float]:
        """`_batches` that hold the penalties steady, and accept few moves that cost more."""
        self.state.rise = self.state.fall = 1.0
        self.state.temperature = 0.03 * self.instance.unit
        return self._batches(budget)

    def _judge(self, budget: Budget) -> bool:
        """Ask the Python rules about the changed trips. False if the time ran out first."""
        search = self.search
        slots = search.noted_trips[: self.state["noted_trips"]]
        signatures, judged = search.trips["signature"], search.trips["judged"]
        slots = slots[(signatures[slots] != judged[slots]) & (search.trips["stops"][slots] > 0)]
        for slot, stops in zip(slots, self._follow("next", slots), strict=True):
            if budget.is_over():
                return False
            excesses = [rule.excess(stops) for rule in self.instance.rules.trip_rules]
            verdict = sum(LEAST_BREACH + math.log1p(min(e, 1e300)) for e in excesses if e > 0)
            judged[slot], search.trips["verdict"][slot] = signatures[slot], verdict
            search.verdicts[judged[slot] & (len(search.verdicts) - 1)] = judged[slot], verdict
        return True

    def _follow(self, links: str, slots: IntArray) -> list[IntArray]:
        """The stops of each of these slots, by the nodes' field ``links``."""
        order, sizes = np.empty(len(self.instance), dtype=np.int64), np.zeros_like(slots)
        follow_links(self.search.nodes[links], len(self.instance), slots, order, sizes)
        return [order[first:last] for first, last in pairwise([0, *sizes.cumsum().tolist()])]

    def _solution(self, which: str) -> Solution:
        """From the fields whose names begin with ``which``."""
        trips = self.search.trips
        slots = np.arange(len(trips))
        if self.instance.has_day and self.instance.most_trips > 1:
            slots = _in_driving_order(trips[which + "following"])
        numbers = self.search.vehicles["number"][trips[which + "vehicle"][slots]].astype(np.int64)
        stops = self._follow(which + "next", slots)
        return Solution.of(stops, numbers, trips["territory"][slots].astype(np.int64))


def _in_driving_order(following: IntArray) -> IntArray:
    """The slots, each before those that follow it."""
    layers = [np.setdiff1d(np.arange(len(following)), following)]
    while len(layers[-1]):
        later = following[layers[-1]]
        layers.append(later[later != NOWHERE])
    return np.concatenate(layers)


def _missing_stops(instance: Instance, solution: Solution) -> IntArray:
    """The stops that the solution lacks, those that are hardest to place first."""
    missing, rules = solution.missing(len(instance)), instance.rules
    choices = rules.allowed.sum(axis=1)[rules.access[missing]]
    if instance.has_day and not len(solution):
        sweep = instance.distances.bearings()  # so that each finds its neighbours placed, and room
        return np.lexsort((sweep, choices, -instance.prizes.clip(min=instance.forfeit / 2)))
    choices = choices + instance.optional[missing] * rules.allowed.size
    bundle_demand = np.bincount(rules.bundles, instance.demand)[rules.bundles[missing]]
    return missing[np.lexsort((rules.bundles[missing], -bundle_demand, choices))]
