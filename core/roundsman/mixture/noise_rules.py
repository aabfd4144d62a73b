"""How rules treat the noise component: it is the last territory, and none of them binds it."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import TypeVar

import numpy as np

from roundsman._support.arrays import FloatArray, IntArray
from roundsman.model.constraints import Ban, Constraints, Link

OnStops = TypeVar("OnStops", Ban, Link)


def open_to_noise(constraints: Constraints, n_clusters: int) -> Constraints:
    """The same rules over one more territory. It takes any row but those that are pinned."""
    limits = (replace(each, upper=np.append(each.upper, np.inf)) for each in constraints.limits)
    bans = (
        replace(ban, allowed=np.append(ban.allowed, ban.allowed.sum() != 1)[: n_clusters + 1])
        for ban in constraints.bans
    )
    penalties = (
        replace(penalty, values=partial(_spare_the_last, penalty.values))
        for penalty in constraints.penalties
    )
    return replace(constraints, limits=tuple(limits), bans=tuple(bans), penalties=tuple(penalties))


def among(constraints: Constraints, rows: IntArray) -> Constraints:
    """What rounding must obey on these rising ``rows`` alone, which are numbered anew."""

    def renumbered(rules: tuple[OnStops, ...]) -> tuple[OnStops, ...]:
        found = (replace(rule, stops=np.flatnonzero(np.isin(rows, rule.stops))) for rule in rules)
        return tuple(rule for rule in found if len(rule.stops))

    return Constraints(
        limits=tuple(replace(limit, values=limit.values[rows]) for limit in constraints.limits),
        bans=renumbered(constraints.bans),
        together=renumbered(constraints.together),
        apart=renumbered(constraints.apart),
        distinct=tuple(replace(rule, codes=rule.codes[rows]) for rule in constraints.distinct),
        trip_rules=tuple(
            replace(rule, excess=partial(_on_rows, rule.excess, rows))
            for rule in constraints.trip_rules
        ),
    )


def _spare_the_last(values: Callable[[int], FloatArray], n_territories: int) -> FloatArray:
    return np.pad(values(n_territories - 1), ((0, 0), (0, 1)))


def _on_rows(excess: Callable[[IntArray], float], rows: IntArray, stops: IntArray) -> float:
    return excess(rows[stops])
