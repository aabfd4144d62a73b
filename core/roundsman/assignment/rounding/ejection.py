"""Repair under any rule at all, asking only how far a set of stops is from legal.

Bundles that break a rule are taken out and placed again. One that fits nowhere forces its way in
and ejects others. Each time that happens its *priority* rises, and ejection spares high
priorities, so the awkward bundles stay put (after Nagata and Bräysy's ejection search for routes).
"""

from collections.abc import Iterator

import numpy as np

from roundsman._support.arrays import IntArray
from roundsman.assignment.rounding.packing import Packing, seconds_left
from roundsman.assignment.rounding.search import Choices

_FORCED_CHOICES = 5  # a bundle forces its way into one of this many territories
# A rule may split the stops into kinds that cannot mix, and one kind may have too few territories.
# So after this many ejections that get nowhere, a bundle takes over a territory of another kind.
_STALL = 8
_SWAPS_TRIED = 300
_TRIES_PER_BUNDLE, _TRIES = 100, 20_000
_TRIES_PER_TRIP = 10  # a tiny job has few possible trips, and more tries would only repeat them


class _ExhaustedError(Exception):
    """The tries or the time ran out."""


def repair_by_ejection(
    packing: Packing, choices: Choices, labels: IntArray, deadline: float | None
) -> IntArray | None:
    """Legal labels near these, or None if none are found before the tries or the time run out."""
    try:
        return _Repair(packing, choices, labels, deadline).run()
    except _ExhaustedError:
        return None


class _Repair:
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

    def _spend(self) -> None:
        self.tries -= 1
        if self.tries < 0 or seconds_left(self.deadline) < 0:
            raise _ExhaustedError

    def _excess(self, territory: int, bundles: list[int], lower: bool = True) -> float:
        self._spend()
        return self.packing.excess(territory, bundles, lower)

    def _within(self, territory: int, bundles: list[int], ceiling: float) -> bool:
        """Whether the excess, lower limits aside, is at most ``ceiling``."""
        self._spend()
        return self.packing.excess(territory, bundles, lower=False, ceiling=ceiling) <= ceiling

    def _lead(self, bundle: int, territory: int) -> float:
        """How much more the bundle belongs here than anywhere else."""
        regrets = self.regrets[bundle]
        elsewhere = min((regrets[k] for k in regrets if k != territory), default=np.inf)
        return float(elsewhere - regrets.get(territory, 0.0))

    def _split(self, territory: int, newcomers: list[int]) -> tuple[list[int], list[int]]:
        """Who stays beside the newcomers, and who has to go."""
        queue = sorted(
            self.members[territory],
            key=lambda b: (
                len(self.regrets[b]) > 1,
                -self.priorities[b],
                -self._lead(b, territory),
            ),
        )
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
                if stalled > _STALL and (takeovers := self._takeovers(splits)):
                    home, fewest = takeovers[self.random.integers(len(takeovers))], len(self.labels)
                self.members[home] = splits[home][0]
                pool += splits[home][1]
            self.labels[bundle] = home

    def _takeovers(self, splits: dict[int, tuple[list[int], list[int]]]) -> list[int]:
        """The territories that would lose most of their bundles to a newcomer."""
        return [k for k, (stay, go) in splits.items() if len(go) > len(stay)]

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
