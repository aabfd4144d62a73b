"""What rounding works on: bundles of stops, their loads, and the territories open to them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import pairwise

import numpy as np

from roundsman._support import clock
from roundsman._support.arrays import BoolArray, FloatArray, IntArray
from roundsman._support.progress import Progress
from roundsman.assignment.rounding.search import Choices, ScaledLimits, clear_excess
from roundsman.model.constraints import TOLERANCE, Constraint, Constraints, Labelling, Limit

# Given ``top``: each stop's likeliest territories and its log-memberships, both (N, top).
Scores = Callable[[int], tuple[IntArray, FloatArray]]

WIDTHS = (6, 16, 64)  # territories considered for each bundle, widened when that fails
MOST_CELLS = 16_000_000  # of an array over the bundles, which bounds the memory
# Rounds without headway, before the search gives up: in time, and after the deadline.
_PATIENCE, _PATIENCE_FOR_AIMS = (300, 20), (20, 3)


def seconds_left(deadline: float | None) -> float:
    """The one place where rounding reads the clock. Without a deadline, work is only counted."""
    return np.inf if deadline is None else deadline - clock.now()


@dataclass(frozen=True, eq=False)
class Packing:
    """B bundles to put into K territories. A bundle is one stop, or stops kept together."""

    scores: Scores
    constraints: Constraints  # over territories
    bundle_of: IntArray  # (N,)
    n_territories: int

    @cached_property
    def sizes(self) -> IntArray:
        return np.bincount(self.bundle_of)

    @cached_property
    def first_stops(self) -> IntArray:
        return np.unique(self.bundle_of, return_index=True)[1]

    @cached_property
    def _stops(self) -> list[IntArray]:
        """Those of each bundle."""
        return Labelling(self.bundle_of, np.arange(len(self.sizes))).trips

    @cached_property
    def limits(self) -> ScaledLimits:
        limits = self.constraints.limits
        values = np.ones((len(self.sizes), len(limits) + 1))
        lower, upper = np.empty(len(limits)), np.empty((self.n_territories, len(limits)))
        for column, limit in enumerate(limits):
            scale = np.abs(limit.values).sum() / max(np.count_nonzero(limit.values), 1) or 1.0
            values[:, column] = np.bincount(self.bundle_of, limit.values) / scale
            lower[column], upper[:, column] = limit.lower / scale, limit.upper / scale
        lower, upper = lower - _slack(lower), upper + _slack(upper)
        # No bound is left far outside the loads that are possible, where it would upset HiGHS.
        least, most = (part(values[:, :-1], 0).sum(axis=0) for part in (np.minimum, np.maximum))
        lower = np.where(lower < least - 1, -np.inf, np.minimum(lower, most + 1))
        upper = np.where(upper > most + 1, np.inf, np.maximum(upper, least - 1))
        return ScaledLimits(values, lower, upper)

    @cached_property
    def access(self) -> tuple[IntArray, BoolArray]:
        """Bundle b may enter territory k if ``allowed[kinds[b], k]``. Gives those two arrays."""
        return self.constraints.access_of_bundles(self.bundle_of, self.n_territories)

    @cached_property
    def _nonlinear(self) -> dict[bool, tuple[Constraint, ...]]:
        """The constraints without a price, with their lower bounds and without."""
        ceilings = tuple(replace(each, lower=0.0) for each in self.constraints.distinct)
        return {
            True: self.constraints.nonlinear,
            False: replace(self.constraints, distinct=ceilings).nonlinear,
        }

    def choices(self, top: int) -> Choices:
        """Each bundle's ``top`` likeliest territories, with the banned ones last."""
        territories, logs = self.scores(min(top, self.n_territories))
        territories, logs = territories[self.first_stops], logs[self.first_stops]
        with np.errstate(invalid="ignore"):
            regrets = (logs[:, :1] - logs) * self.sizes[:, None]
        regrets[~np.isfinite(regrets)] = np.inf
        if self.constraints.bans:
            kinds, allowed = self.access
            regrets[~allowed[kinds[:, None], territories]] = np.inf
            order = np.argsort(regrets, axis=1, kind="stable")
            territories = np.take_along_axis(territories, order, axis=1)
            regrets = np.take_along_axis(regrets, order, axis=1)
        return Choices(np.ascontiguousarray(territories, dtype=np.int64), regrets)

    def cleared(
        self,
        labels: IntArray,
        choose: Callable[[int, IntArray], Choices],
        aims: tuple[Limit, ...],
        deadline: float | None,
        progress: Progress,
        edges: IntArray | None = None,
    ) -> tuple[Choices, IntArray]:
        """Labels that the local search has brought near the aims, and then within the limits.

        ``choose`` gives so many choices for each bundle, among them its label. The last that were
        used are returned too.
        """

        def patience(rounds: tuple[int, int]) -> int:
            progress.report("Rounding to whole stops", 0.0)
            return rounds[seconds_left(deadline) <= 0]

        def for_aims() -> int:
            return 0 if progress.stopping else patience(_PATIENCE_FOR_AIMS)

        choices, for_limits = choose(WIDTHS[0], labels), partial(patience, _PATIENCE)
        if aims:
            limits = self.with_limits(aims).limits
            labels, met = clear_excess(limits, choices, labels, for_aims, edges)
            if met:
                return choices, labels
        for wider in (*WIDTHS[1:], None):
            labels, met = clear_excess(self.limits, choices, labels, for_limits, edges)
            late = bool(aims) and seconds_left(deadline) <= 0  # the caller has labels without them
            whole = choices.regrets.shape[1] == self.n_territories
            if met or late or whole or wider is None or wider * len(labels) > MOST_CELLS:
                break
            choices = choose(wider, labels)
        return choices, labels

    def with_limits(self, limits: Sequence[Limit]) -> "Packing":
        return replace(self, constraints=self.constraints + Constraints(limits=tuple(limits)))

    def stops_of(self, bundles: Sequence[int]) -> IntArray:
        if len(self.sizes) == len(self.bundle_of):
            return self.first_stops[list(bundles)]
        return np.concatenate([self._stops[bundle] for bundle in bundles])

    def members(self, labels: IntArray) -> list[list[int]]:
        """The bundles of each territory."""
        return [own.tolist() for own in Labelling(labels, np.arange(self.n_territories)).trips]

    def excess(
        self, territory: int, bundles: Sequence[int], lower: bool = True, ceiling: float = np.inf
    ) -> float:
        """How far these bundles are from a legal territory, in stops. Zero is legal.

        If the limits alone take it past ``ceiling``, the slower constraints are not asked.
        """
        if not len(bundles):
            return 0.0
        loads = self.limits.values[list(bundles), :-1].sum(axis=0)
        linear = float(np.maximum(loads - self.limits.upper[territory], 0).sum())
        if lower:
            linear += np.maximum(self.limits.lower - loads, 0).sum()
        return linear if linear > ceiling else linear + self.other_excess(territory, bundles, lower)

    def other_excess(self, territory: int, bundles: Sequence[int], lower: bool = True) -> float:
        """The part of `excess` that no price can express."""
        rules, n_links = self._nonlinear[lower], len(self.constraints.apart)
        if not rules or not len(bundles):
            return 0.0
        stops, asked = self.stops_of(bundles), list(rules[n_links:])
        if n_links:  # there may be thousands, so only those that the trip meets twice are asked
            linked, links = self._apart
            aboard = np.zeros(len(self.bundle_of), dtype=bool)
            aboard[stops] = True
            met = links[aboard[linked]].tolist()
            asked += {rules[link]: None for link, after in pairwise(met) if link == after}
        return sum(rule.violation(stops, territory) for rule in asked)

    def broken(self, labels: IntArray) -> list[Constraint]:
        """The constraints that these labels break. Bundles and choices see to links and bans."""
        plan = Labelling(labels[self.bundle_of], np.arange(self.n_territories))
        rules = self.constraints.limits + self._nonlinear[True]
        return [rule for rule in rules if rule.violations(plan).any()]

    @cached_property
    def _apart(self) -> tuple[IntArray, IntArray]:
        """Every stop of every ``apart`` rule, and the number of its rule."""
        stops = [np.unique(link.stops) for link in self.constraints.apart]
        return np.concatenate(stops), np.repeat(np.arange(len(stops)), list(map(len, stops)))


def _slack(bounds: FloatArray) -> FloatArray:
    """Half of the checker's tolerance for each bound, so that a sum in another order passes too."""
    return np.where(np.isfinite(bounds), TOLERANCE / 2 * np.maximum(np.abs(bounds), 1e-4), 0.0)
