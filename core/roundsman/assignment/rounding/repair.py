"""Two ways to legal labels where the local search finds none, or cannot see a constraint.

The ejection search works under any rule at all, asking only how far a set of stops is from legal.
Bundles that break a rule are taken out and placed again. One that fits nowhere forces its way in
and ejects others. Each time that happens its *priority* rises, and ejection spares high
priorities, so the awkward bundles stay put (after Nagata and Bräysy's ejection search for routes).

The integer programme solves small, tight jobs, and proves impossible ones.
"""

from collections.abc import Iterator
from functools import partial
from itertools import combinations

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from roundsman._support.arrays import FloatArray, IntArray
from roundsman.assignment.highs import LinearProgramme, solve_integer
from roundsman.assignment.rounding.packing import Packing, seconds_left
from roundsman.assignment.rounding.search import Choices

_FORCED_CHOICES = 5  # a bundle forces its way into one of this many territories
# A rule may split the stops into kinds that cannot mix, and one kind may have too few territories.
# So after this many ejections that get nowhere, a bundle takes over a territory of another kind.
_STALL = 8
_SWAPS_TRIED = 300
_TRIES_PER_BUNDLE, _TRIES = 100, 20_000
_TRIES_PER_TRIP = 10  # a tiny job has few possible trips, and more tries would only repeat them

# Up to this many bundles, a Python rule is asked about every possible trip beforehand.
_ENUMERATED = 8
# Ruling out trips one by one gets nowhere with many more bundles than that.
_MOST_SOLVES = 100
_WORK = 5e8  # steps times variables squared, which is about what a step costs: seconds in all
_LEAST_STEPS = 5
_GAP = 0.2  # any legal labels will do, and the route search improves them


class _ExhaustedError(Exception):
    """The tries or the time ran out."""


def repair_by_ejection(
    packing: Packing, choices: Choices, labels: IntArray, deadline: float | None
) -> IntArray | None:
    """Legal labels near these, or None if none are found before the tries or the time run out."""
    try:
        return _Ejection(packing, choices, labels, deadline).run()
    except _ExhaustedError:
        return None


class _Ejection:
    """The state of one ejection search. Each question about a trip uses up one try."""

    def __init__(
        self, packing: Packing, choices: Choices, labels: IntArray, deadline: float | None
    ):
        self.packing, self.deadline = packing, deadline
        self.labels, self.members = labels.copy(), packing.members(labels)
        self.regrets = [
            {int(k): regret for k, regret in zip(*row, strict=True) if regret < np.inf}
            for row in zip(choices.territories.tolist(), choices.regrets.tolist(), strict=True)
        ]
        self.priorities = np.ones(len(labels))
        n_trips = packing.n_territories * 2 ** len(labels)
        self.tries = min(_TRIES + _TRIES_PER_BUNDLE * len(labels), _TRIES_PER_TRIP * n_trips)
        self.random = np.random.default_rng(0)

    def run(self) -> IntArray:
        """Meet the upper bounds by ejection, and then the lower ones by moves and swaps."""
        territories = range(len(self.members))
        pool = []
        for territory in territories:
            self.members[territory], ejected = self._split(territory, [])
            pool += ejected
        self._place(pool)
        while broken := [k for k in territories if self._excess(k, self.members[k])]:
            for territory in broken:
                while self._excess(territory, self.members[territory]):
                    if not self._mend(territory):
                        self._dissolve(territory)
                        break
        return self.labels

    def _excess(
        self, territory: int, bundles: list[int], lower: bool = True, ceiling: float = np.inf
    ) -> float:
        self.tries -= 1
        if self.tries < 0 or seconds_left(self.deadline) < 0:
            raise _ExhaustedError
        return self.packing.excess(territory, bundles, lower, ceiling)

    def _within(self, territory: int, bundles: list[int], ceiling: float) -> bool:
        """Whether the excess, lower limits aside, is at most ``ceiling``."""
        return self._excess(territory, bundles, lower=False, ceiling=ceiling) <= ceiling

    def _dispensability(self, territory: int, bundle: int) -> tuple[bool, float, float]:
        """Least for a bundle with no other choice, a high priority, or much to lose elsewhere."""
        regrets = self.regrets[bundle]
        elsewhere = min((regrets[k] for k in regrets if k != territory), default=np.inf)
        return len(regrets) > 1, -self.priorities[bundle], regrets.get(territory, 0.0) - elsewhere

    def _split(self, territory: int, newcomers: list[int]) -> tuple[list[int], list[int]]:
        """Who stays beside the newcomers, and who has to go."""
        queue = sorted(self.members[territory], key=partial(self._dispensability, territory))
        stay, go = list(newcomers), []
        ceiling = self._excess(territory, stay, lower=False)
        batches = [queue] if queue else []
        while batches:  # by halves, so that a rule is asked a few times for each one ejected
            batch = batches.pop()
            if self._within(territory, stay + batch, ceiling):
                stay += batch
                ceiling = ceiling and self._excess(territory, stay, lower=False)
            elif len(batch) == 1:
                go += batch
            else:
                batches += [batch[len(batch) // 2 :], batch[: len(batch) // 2]]
        return stay, go

    def _place(self, pool: list[int], closed: int = -1) -> None:
        """Give each bundle of the pool a territory: the ``closed`` one only as a last resort."""
        fewest, stalled = len(pool), 0
        while pool:
            if len(pool) < fewest:
                fewest, stalled = len(pool), 0
            bundle = pool.pop()
            options = [k for k in self.regrets[bundle] if k != closed or stalled > _STALL]
            options = options or [closed]
            home = next(
                (k for k in options if self._within(k, [*self.members[k], bundle], 0)), None
            )
            if home is not None:
                self.members[home].append(bundle)
            else:
                self.priorities[bundle] += 1
                splits = {k: self._split(k, [bundle]) for k in options[:_FORCED_CHOICES]}
                home = min(splits, key=lambda k: self._ejection_cost(k, *splits[k]))
                stalled += 1
                # In a takeover, the territory loses most of its bundles to the newcomer.
                takeovers = [k for k, (stay, go) in splits.items() if len(go) > len(stay)]
                if stalled > _STALL and takeovers:
                    home, fewest = takeovers[self.random.integers(len(takeovers))], len(self.labels)
                self.members[home] = splits[home][0]
                pool += splits[home][1]
            self.labels[bundle] = home

    def _ejection_cost(self, territory: int, stay: list[int], go: list[int]) -> tuple[bool, float]:
        noise = self.random.uniform(1.0, 1.3)
        return not self._within(territory, stay, 0), float(self.priorities[go].sum() * noise)

    def _mend(self, territory: int) -> bool:
        """Make the cheapest move or swap that lowers the excess, if there is one.

        It may not break another rule to reach a lower limit, which would only lead to a dead end.
        """
        own, own_excess = self.members[territory], self._excess(territory, self.members[territory])
        ceiling = self._excess(territory, own, lower=False)
        for other, given, taken in self._exchanges(territory):
            here = [b for b in own if b not in given] + taken
            gain = own_excess - self._excess(territory, here)
            if gain <= 0 or not self._within(territory, here, ceiling):
                continue
            there = [b for b in self.members[other] if b not in taken] + given
            if self._excess(other, there) - self._excess(other, self.members[other]) < gain - 1e-12:
                self.members[territory], self.members[other] = here, there
                self.labels[taken], self.labels[given] = territory, other
                return True
        return False

    def _exchanges(self, territory: int) -> Iterator[tuple[int, list[int], list[int]]]:
        """Another territory, what it is given and what is taken from it: cheapest first."""
        inward = sorted(
            (regrets[territory] - regrets.get(int(self.labels[b]), 0.0), int(self.labels[b]), b)
            for b, regrets in enumerate(self.regrets)
            if territory in regrets and self.labels[b] != territory
        )
        outward = sorted(
            (regret, k, b)
            for b in self.members[territory]
            for k, regret in self.regrets[b].items()
            if k != territory
        )
        yield from ((k, [], [b]) for _, k, b in inward)
        yield from ((k, [b], []) for _, k, b in outward)
        near = inward[:_SWAPS_TRIED]
        swaps = [
            (x + y, k, a, b) for x, k, a in outward[:_SWAPS_TRIED] for y, j, b in near if j == k
        ]
        yield from ((k, [a], [b]) for _, k, a, b in sorted(swaps)[:_SWAPS_TRIED])

    def _dissolve(self, territory: int) -> None:
        """Hand all of a territory's bundles to the others: limits bind only a driven trip."""
        pool, self.members[territory] = self.members[territory], []
        self.random.shuffle(pool)
        self._place(pool, closed=territory if self.random.random() < 0.5 else -1)


def round_exactly(packing: Packing, deadline: float | None) -> IntArray | None:
    """Legal labels, or None if steps or time run out. A proved `NoPlanError` if there are none.

    A Python rule is a black box, so each trip that it refuses is ruled out and the programme is
    solved again.
    """
    programme = _Programme()
    placed = programme.variables(len(packing.sizes), packing.n_territories)
    _state_rules(programme, packing, placed)
    alike = not packing.constraints.others  # the other kinds of constraint may tell vehicles apart
    if packing.constraints.trip_rules and alike and len(placed) <= _ENUMERATED:
        for size in range(1, len(placed) + 1):
            for trip in combinations(range(len(placed)), size):
                if seconds_left(deadline) > 0 and packing.other_excess(0, trip):
                    _rule_out(programme, placed, list(trip))
    choices = packing.choices(packing.n_territories)
    costs = np.empty(placed.shape)
    # Regrets span many powers of ten; their logarithm keeps the order and the solver's precision.
    np.put_along_axis(costs, choices.territories, np.log1p(np.abs(choices.regrets)), axis=1)
    for _ in range(_MOST_SOLVES if len(placed) <= 2 * _ENUMERATED else 2):
        seconds = seconds_left(deadline)
        if seconds <= 0 or (found := programme.solve(costs.ravel(), seconds)) is None:
            break
        labels: IntArray = found[placed].argmax(axis=1)
        illegal = [trip for trip in enumerate(packing.members(labels)) if packing.excess(*trip)]
        if not illegal:
            return labels
        for territory, own in illegal:
            anywhere = alike and packing.other_excess(territory, own)
            _rule_out(programme, placed if anywhere else placed[:, [territory]], own)
    return None


class _Programme:
    """Binary variables, and rows that bound sums of them."""

    def __init__(self) -> None:
        self.size = 0
        self.rows: list[tuple[IntArray, FloatArray, float, float]] = []

    def variables(self, *shape: int) -> IntArray:
        first, self.size = self.size, self.size + int(np.prod(shape))
        return np.arange(first, self.size).reshape(shape)

    def bound(self, variables: IntArray, weights: ArrayLike, lower: float, upper: float) -> None:
        """Hold the weighted sum of the variables between two bounds."""
        self.rows.append((variables, np.full(len(variables), weights, np.float64), lower, upper))

    def bound_if(
        self, switch: int, variables: IntArray, weights: ArrayLike, lower: float, upper: float
    ) -> None:
        """The same where the variable ``switch`` is 1. Where it is 0, so is each finite bound."""
        terms, own = np.append(variables, switch), np.full(len(variables), weights, np.float64)
        if np.isfinite(upper):
            self.bound(terms, np.append(own, -upper), -np.inf, 0)
        if np.isfinite(lower):
            self.bound(terms, np.append(own, -lower), 0, np.inf)

    def solve(self, costs: FloatArray, seconds: float) -> FloatArray | None:
        """``costs`` are those of the first variables; one that costs inf is held at zero."""
        columns, weights, lower, upper = zip(*self.rows, strict=True)
        starts = np.cumsum([0, *map(len, columns)])
        cells = (np.concatenate(weights), np.concatenate(columns), starts)
        matrix = sparse.csr_array(cells, shape=(len(self.rows), self.size))
        costs = np.pad(costs, (0, self.size - len(costs)))
        allowed = np.isfinite(costs)
        rows = matrix.tocsc(), np.array(lower), np.array(upper)
        programme = LinearProgramme(np.where(allowed, costs, 0.0), 1.0 * allowed, *rows)
        steps = _LEAST_STEPS + int(_WORK / self.size**2)
        return solve_integer(programme, gap=_GAP, steps=steps, seconds=seconds)


def _state_rules(programme: _Programme, packing: Packing, placed: IntArray) -> None:
    """State every constraint that has a linear form. ``placed`` holds the (B, K) variables."""
    values, lower, upper = packing.limits
    for row in placed:
        programme.bound(row, 1, 1, 1)
    for territory, own in enumerate(placed.T):
        (driven,) = programme.variables(1)  # limits bind only a territory that has stops
        programme.bound_if(driven, own, 1, -np.inf, len(own))
        for limit in range(len(lower)):
            programme.bound_if(driven, own, values[:, limit], lower[limit], upper[territory, limit])
        for link in packing.constraints.apart:
            bundles, times = np.unique(packing.bundle_of[np.unique(link.stops)], return_counts=True)
            programme.bound(own[bundles], times, -np.inf, 1)
        for distinct in packing.constraints.distinct:
            codes = np.unique(distinct.codes[distinct.codes >= 0])
            present = programme.variables(len(codes))
            for code, flag in zip(codes, present, strict=True):
                holders = own[np.unique(packing.bundle_of[distinct.codes == code])]
                programme.bound_if(flag, holders, 1, 1, len(holders))
            fewest, most = np.clip([distinct.lower, distinct.upper], -1, len(codes) + 1)
            programme.bound_if(driven, present, 1, fewest, most)


def _rule_out(programme: _Programme, placed: IntArray, trip: list[int]) -> None:
    """No territory among the columns of ``placed`` may hold exactly these bundles."""
    signs = np.where(np.isin(np.arange(len(placed)), trip), 1.0, -1.0)
    for own in placed.T:
        programme.bound(own, signs, -np.inf, len(trip) - 1)
