"""A problem's constraints, rearranged so that the search can count them stop by stop."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from roundsman._support.arrays import BoolArray, FloatArray, IntArray
from roundsman.model.constraints import CAPACITY, TOLERANCE, Constraints, TripRule
from roundsman.routing.kernels.segments import UNLIMITED


def loosened(bound: FloatArray | float) -> FloatArray:
    """An upper bound with most of the checker's tolerance. The rest covers rounding in sums."""
    bound = np.clip(bound, -UNLIMITED, UNLIMITED)
    return np.asarray(bound + 0.8 * TOLERANCE * np.abs(bound))


def with_rows(holder: Any, rows: IntArray, *fields: str) -> Any:
    """A copy of a dataclass, with only these rows of these of its arrays."""
    return replace(holder, **{name: getattr(holder, name)[rows] for name in fields})


@dataclass(frozen=True, eq=False)
class RuleTables:
    """Arrays over vehicles have one column each, and the last stands for all later vehicles."""

    capacity: FloatArray  # (columns,)
    values: FloatArray  # (n, L) for the limits other than the capacity
    lower: FloatArray  # (L,)
    upper: FloatArray  # (columns, L)
    weights: FloatArray  # (L,) one over a typical value
    access: IntArray  # (n,) rows of `allowed`; the same throughout a bundle
    allowed: BoolArray  # (kinds, columns)
    bundles: IntArray  # (n,) shared by stops that ride together
    marks: csr_array  # (n, marks) one for each apart rule and each code of a distinct rule
    mark_groups: IntArray  # (marks,) the distinct rule; −1 for an apart rule
    variety_bounds: FloatArray  # (distinct rules, 2)
    trip_rules: tuple[TripRule, ...]

    @classmethod
    def of(cls, constraints: Constraints, demand: FloatArray) -> "RuleTables":
        count, limits = len(demand), list(constraints.limits)
        widths = [len(limit.upper) for limit in limits] + [len(b.allowed) for b in constraints.bans]
        columns = np.arange(max(widths, default=1))
        capacity = np.full(len(columns), np.inf)
        has_capacity = limits and limits[0].name == CAPACITY and limits[0].lower <= 0
        if has_capacity and np.array_equal(limits[0].values, demand):
            capacity = limits.pop(0).upper_for(columns)
        values, upper = np.zeros((count, len(limits))), np.zeros((len(columns), len(limits)))
        for index, limit in enumerate(limits):
            values[:, index] = _exactly_summable(limit.values)
            upper[:, index] = limit.upper_for(columns)
        bundles = constraints.bundles(count)
        kinds, allowed = constraints.access_of_bundles(bundles, len(columns))
        marks, mark_groups = _marks(constraints, count)
        bounds = [(np.ceil(r.lower), np.floor(min(r.upper, count))) for r in constraints.distinct]
        return cls(
            capacity=loosened(capacity),
            values=values,
            lower=-loosened(-np.array([limit.lower for limit in limits], dtype=np.float64)),
            upper=loosened(upper),
            weights=np.maximum(np.count_nonzero(values, axis=0), 1)
            / np.maximum(np.abs(values).sum(axis=0), ~values.any(axis=0)),
            access=kinds[bundles],
            allowed=allowed,
            bundles=bundles,
            marks=marks,
            mark_groups=mark_groups,
            variety_bounds=np.array(bounds, dtype=np.float64).reshape(-1, 2),
            trip_rules=constraints.trip_rules,
        )

    def part(self, stops: IntArray) -> "RuleTables":
        """For some of the stops. Python rules know stops by number, and do not carry over."""
        marks = self.marks[stops]
        used = np.unique(marks.indices)
        own: RuleTables = with_rows(self, stops, "values", "access", "bundles")
        return replace(own, marks=marks[:, used], mark_groups=self.mark_groups[used])

    @property
    def can_be_breached(self) -> bool:
        return any([len(self.lower), self.marks.nnz, self.variety_bounds.size, self.trip_rules])

    @property
    def has_floors(self) -> bool:
        """Whether a trip may be illegal for having too few stops."""
        on_sums = bool((self.lower > 0).any() or (self.upper < 0).any())
        return on_sums or bool((self.variety_bounds[:, 0] > 1).any())

    def without_floors(self) -> "RuleTables":
        """With every bound lifted that a trip can break by having too few stops."""
        lower, upper = np.minimum(self.lower, 0.0), np.maximum(self.upper, 0.0)
        return replace(self, lower=lower, upper=upper, variety_bounds=self.variety_bounds * [0, 1])

    def column(self, vehicles: IntArray) -> IntArray:
        return np.minimum(vehicles, len(self.capacity) - 1)


def _exactly_summable(values: FloatArray) -> FloatArray:
    """Values rounded to a grid on which adding and removing them makes no rounding error."""
    sizes = np.abs(values)
    grid = np.spacing(2.0 * min(sizes.sum(), 2048 * sizes.max()))
    return np.asarray(np.round(values / grid) * grid)


def _marks(constraints: Constraints, count: int) -> tuple[csr_array, IntArray]:
    nothing = np.zeros(0, dtype=np.int64)
    stops, marks = [nothing], [nothing]
    groups: list[int] = []
    for link in constraints.apart:
        stops.append(link.stops)
        marks.append(np.full(len(link.stops), len(groups)))
        groups.append(-1)
    for group, rule in enumerate(constraints.distinct):
        stops.append(np.flatnonzero(rule.codes >= 0))
        marks.append(len(groups) + rule.codes[stops[-1]])
        groups += [group] * (int(rule.codes.max()) + 1)
    entries = (np.concatenate(stops), np.concatenate(marks))
    table = csr_array((np.ones(len(entries[0]), dtype=bool), entries), shape=(count, len(groups)))
    return table, np.array(groups, dtype=np.int64)
