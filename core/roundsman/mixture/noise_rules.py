"""How rules treat the noise component: it is the last territory, and none of them binds it."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import TypeVar

import numpy as np

from roundsman._support.arrays import IntArray
from roundsman.mixture.models.noise import open_to_noise
from roundsman.model.constraints import Ban, Constraints, Link

__all__ = ["among", "open_to_noise"]

OnStops = TypeVar("OnStops", Ban, Link)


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


def _on_rows(excess: Callable[[IntArray], float], rows: IntArray, stops: IntArray) -> float:
    return excess(rows[stops])
