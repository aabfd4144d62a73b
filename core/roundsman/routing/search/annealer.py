"""One chain of the search, driven from Python: the clock, the cooling, and the Python rules."""

import math
from dataclasses import dataclass

import numpy as np

from roundsman._support.arrays import FloatArray, IntArray
from roundsman.errors import NoPlanError
from roundsman.routing.budget import Budget
from roundsman.routing.instance import Instance
from roundsman.routing.kernels.records import NarrowArray
from roundsman.routing.kernels.segments import UNLIMITED
from roundsman.routing.search.annealing import advance, follow_links
from roundsman.routing.search.arrays import NOWHERE
from roundsman.routing.search.building import empty_search, schedule
from roundsman.routing.search.legality import LEAST_BREACH
from roundsman.routing.solution import Solution

_NO_STOPS = np.zeros(0, dtype=np.int64)
# Penalties change by these shares every 32 iterations. Only a small plan gains from spending much
# of its time over the limits, so in a larger one they fall far more slowly.
_RISE = 0.02
_FALL = 0.002
_SMALL_PLAN = 300
_SHAKE_EFFORT = 40  # iterations per stop after the first stall of a repair, and more after each
_SLOW_TO_SHAKE = 2000  # stops, beyond which a repair first tries a descent
_DESCENT_PATIENCE = 200  # iterations without a gain, for each broken limit
_TARGET_MARGIN = 0.1  # below the shortest longest distance so far, in units of the spacing
_EVENING = 1.15  # the factor by which the penalty of uneven work changes between batches


@dataclass(frozen=True, eq=False)
class Scored:
    """A solution that visits every stop that it must, and how good it is."""

    solution: Solution
    score: float  # what the search minimises; infinite if the solution is not legal
    objective: float
    penalties: tuple[float, ...] = ()  # of broken limits, for a later chain to start from
    broken: tuple[int, ...] = (0, 0, 0, 0)  # how many trips break each kind of limit

    @property
    def legal(self) -> bool:
        return self.score < math.inf


class Annealer:
    def __init__(
        self,
        instance: Instance,
        solution: Solution,
        neighbours: NarrowArray,
        seed: tuple[int, ...],
        judged: bool = False,
    ) -> None:
        """Load the solution, and put the stops that it lacks in their cheapest places.

        One that is ``judged`` is known to keep the Python rules, so they are not asked again.
        """
        self.instance = instance
        self.search = empty_search(instance, solution, neighbours, seed)
        self.state = self.search.state
        direct = instance.demand * instance.distances.outward  # what the search's haul leaves out
        self._direct_haul = float(direct.sum()) if self.state.minimise_load_distance else 0.0
        self.cap(instance.ceiling)
        anchors = np.roll(solution.stops, 1)
        anchors[solution.starts] = len(instance) + np.arange(len(solution))
        if not solution.ordered:
            anchors = -2 - solution.trip_of_entry
        if instance.day and not (solution.ordered and len(solution)):
            # No stop's prize pays for a trip of its own, let alone for one that is still too small.
            self.state.bonus = UNLIMITED if instance.rules.has_floors else instance.big_m
        missing = _missing_stops(instance, solution)
        stops = np.concatenate([solution.stops, missing])
        if not advance(self.search, stops, np.append(anchors, np.full(len(missing), NOWHERE))):
            raise NoPlanError("Some stop may ride on none of the vehicles. Relax a rule.", False)
        while self.state.awaiting:
            if judged:
                self.search.trips["judged"] = self.search.trips["signature"]
            self._judge(None)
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

    def cap(self, objective: float) -> None:
        """From now on, let no plan with a higher objective count as the best."""
        self.state.ceiling = min(objective, UNLIMITED) - self._direct_haul

    def fullness(self) -> FloatArray:
        """(slots,) the share of its tightest limit that each trip, or its vehicle's day, uses."""
        search, trips = self.search, self.search.trips
        vehicles = search.vehicles[trips["vehicle"]]
        day = vehicles["length"] + vehicles["service"] * vehicles["stops"]
        uses = [
            (trips["load"], trips["capacity"]),
            (trips["length"], vehicles["max_length"]),
            (day, vehicles["max_shift"]),
            *zip(search.sums.T, search.upper[vehicles["column"]].T, strict=True),
        ]
        if self.instance.day:
            hours = np.minimum(vehicles["max_minutes"], vehicles["end_closes"] - vehicles["opens"])
            uses.append((vehicles["duration"], hours))
        return np.asarray(
            np.max([used / np.where(most > 0, most, np.inf) for used, most in uses], 0)
        )

    def set_penalties(self, penalties: tuple[float, ...] = ()) -> None:
        """Go on from these penalties of broken limits, or else from moderate ones."""
        table = self.search.penalties
        if self.instance.day and not penalties:
            visits = self.search.visits
            if (visits["left_out"] & (visits["prize"] > self.state.forfeit / 2)).any():
                table["value"] = table["most"] / 30  # else breaking a limit would be the cheaper
                return
        table["value"] = penalties or table["least"] * 100

    def cool(self, budget: Budget, hot: float, cold: float) -> None:
        """Spend the budget, while the temperature falls geometrically."""
        state = self.state
        state.rise = 1 + _RISE
        fall = _FALL * min(1, _SMALL_PLAN / len(self.instance)) ** 2
        state.fall = 1 - max(fall, schedule(self.instance).least_fall)
        began = state.iteration
        while (spent := budget.spent(state.iteration - began)) < 1:
            state.temperature = hot * (cold / hot) ** spent
            if state.minimise_longest:
                state.target = self._longest() - _TARGET_MARGIN * self.instance.spacing
            if self.instance.day and self.instance.day.even:
                self._adjust_uneven_penalty()
            self._run(budget, state.iteration - began)
            budget.report(spent, self._objective(state.best_objective))

    def even_out(self, budget: Budget) -> None:
        """A cold search that ends as soon as the vehicles work about as long as each other."""
        state, began = self.state, self.state.iteration
        self._hold_cold()
        state.uneven_penalty = state.big_m / state.typical_minutes
        while not self.is_even and budget.spent(state.iteration - began) < 1:
            self._adjust_uneven_penalty()
            self._run(budget, state.iteration - began)

    def _adjust_uneven_penalty(self) -> None:
        state, work = self.state, self.search.vehicles["work"]
        state.mean_work = work.sum() / max(np.count_nonzero(work), 1)
        least, most = (
            np.array([0.1 * self.instance.unit, 100 * state.big_m]) / state.typical_minutes
        )
        first = most / 100 if self.instance.homes.fixed else 10 * least
        penalty = (state.uneven_penalty or first) * (_EVENING**-0.3 if self.is_even else _EVENING)
        state.uneven_penalty = np.clip(penalty, least, most)

    def repair(self, budget: Budget) -> None:
        """Raise the penalties of broken limits until a plan is legal, or the budget is spent."""
        state, penalties = self.state, self.search.penalties
        state.repairing, state.fall = True, 1.0
        if state.minimise_longest:
            state.target = self._longest()
        began, stalls = state.iteration, 0
        if len(self.instance) > _SLOW_TO_SHAKE:
            self._descend(budget)
        while not self.legal and budget.spent(state.iteration - began) < 1:
            if ((penalties["value"] >= penalties["most"]) & (penalties["broken"] > 0)).any():
                stalls += 1
                self._shake(budget, began, _SHAKE_EFFORT * stalls * len(self.instance))
                continue
            state.rise, state.temperature = 1 + 0.1 / (1 + stalls), 0.1 * self.instance.unit
            self._run(budget, state.iteration - began)
            budget.report(0.0)
        state.repairing = False

    def fill(self, budget: Budget) -> None:
        """A cold search that dwells on the trips with too few stops, while there are any."""
        state, trips, began = self.state, self.search.trips, self.state.iteration
        self._hold_cold()
        while budget.spent(state.iteration - began) < 1:
            state.repairing = ((trips["stops"] > 0) & (trips["stops"] < trips["least_stops"])).any()
            self._run(budget, state.iteration - began)
        state.repairing = False

    def _hold_cold(self) -> None:
        """Keep the penalties where they are, and accept few moves that cost more."""
        self.state.rise = self.state.fall = 1.0
        self.state.temperature = 0.03 * self.instance.unit

    def _descend(self, budget: Budget) -> None:
        """A cold search at the highest penalties, for as long as ever fewer limits are broken."""
        state, fewest = self.state, math.inf
        self._hold_cold()
        began = gained = state.iteration
        while not self.legal and budget.spent(state.iteration - began) < 1:
            if (broken := self.search.penalties["broken"].sum()) < fewest:
                fewest, gained = broken, state.iteration
            elif state.iteration - gained > _DESCENT_PATIENCE * (broken + 10):
                break
            self._run(budget, state.iteration - began)
            budget.report(0.0)

    def _shake(self, budget: Budget, began: int, iterations: int) -> None:
        """Anneal at low penalties, because shorter trips make room under a limit."""
        state, penalties = self.state, self.search.penalties
        penalties["value"], state.rise = 30 * penalties["least"], 1.0
        first = state.iteration
        while not self.legal and budget.spent(state.iteration - began) < 1:
            done = (state.iteration - first) / iterations
            if done >= 1:
                break
            state.temperature = 0.5 * self.instance.unit * 0.04**done
            self._run(budget, state.iteration - began)
            budget.report(0.0)

    def forget_best(self) -> None:
        """Count only plans from now on, so that a hot search returns a recent plan."""
        self.state.best_score = math.inf

    def current(self) -> Solution:
        return self._solution("")

    def best(self) -> Scored:
        """The best legal plan met; the current one if there was none."""
        state = self.state
        if state.best_score == math.inf:
            broken = tuple(self.search.penalties["broken"])
            return Scored(self.current(), math.inf, math.inf, broken=broken)
        solution = self._solution("best_")
        penalties = tuple(self.search.penalties["value"])
        return Scored(solution, state.best_score, self._objective(state.best_objective), penalties)

    def _longest(self) -> float:
        return float(min(self.state.best_objective or np.inf, self.search.vehicles["length"].max()))

    def _objective(self, value: float) -> float:
        return value + self._direct_haul if self.state.best_score < math.inf else math.inf

    def _run(self, budget: Budget, done: int) -> None:
        """One batch of iterations, cut short if Python rules make it slow."""
        state = self.state
        state.until = state.iteration + budget.batch(done)
        advance(self.search, _NO_STOPS, _NO_STOPS)
        while state.awaiting and self._judge(budget):
            if budget.iterations is None:
                state.until = state.iteration
            advance(self.search, _NO_STOPS, _NO_STOPS)

    def _judge(self, budget: Budget | None) -> bool:
        """Ask the Python rules about the changed trips. False if the time ran out first."""
        search = self.search
        slots = search.noted_trips[: self.state.noted_trips]
        trips = search.trips[slots]
        slots = slots[(trips["signature"] != trips["judged"]) & (trips["stops"] > 0)]
        for slot, stops in zip(slots, self._follow("next", slots), strict=True):
            if budget is not None and budget.is_over():
                return False
            excesses = [rule.excess(stops) for rule in self.instance.rules.trip_rules]
            verdict = sum(LEAST_BREACH + math.log1p(min(e, 1e300)) for e in excesses if e > 0)
            signature = search.trips["signature"][slot]
            search.trips["judged"][slot], search.trips["verdict"][slot] = signature, verdict
            search.verdicts[signature & (len(search.verdicts) - 1)] = signature, verdict
        return True

    def _follow(self, links: str, slots: IntArray) -> list[IntArray]:
        order, sizes = np.empty(len(self.instance), dtype=np.int64), np.zeros_like(slots)
        follow_links(self.search.nodes[links], len(self.instance), slots, order, sizes)
        return np.split(order, sizes.cumsum())[:-1]

    def _solution(self, which: str) -> Solution:
        """From the fields whose names begin with ``which``."""
        trips = self.search.trips
        slots = np.arange(len(trips))
        if self.instance.day and self.instance.pool.trips > 1:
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
    if day := instance.day:
        if not len(solution):  # so that each finds its neighbours placed, and room beside them
            sweep = instance.distances.bearings()[missing]
            return missing[np.lexsort((sweep, choices, -day.prizes.clip(min=day.forfeit / 2)))]
        choices = choices + day.optional[missing] * rules.allowed.size
    bundle_demand = np.bincount(rules.bundles, instance.demand)[rules.bundles[missing]]
    return missing[np.lexsort((rules.bundles[missing], -bundle_demand, choices))]
