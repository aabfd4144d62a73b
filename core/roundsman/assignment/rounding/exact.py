"""Rounding as an integer programme: it solves small, tight jobs, and proves impossible ones."""

from itertools import combinations

import numpy as np
from scipy import sparse

from roundsman._support.arrays import FloatArray, IntArray
from roundsman.assignment.highs import LinearProgramme, solve_integer
from roundsman.assignment.rounding.packing import Packing, seconds_left

# Up to this many bundles, a Python rule is asked about every possible trip beforehand.
_ENUMERATED = 8
# Ruling out trips one by one gets nowhere with many more bundles than that.
_MOST_SOLVES = 100
_WORK = 5e8  # steps times variables squared, which is about what a step costs: seconds in all
_LEAST_STEPS = 5
_GAP = 0.2  # any legal labels will do, and the route search improves them


class _Programme:
    """Binary variables, and rows that bound sums of them."""

    def __init__(self) -> None:
        self.size = 0
        self.rows: list[tuple[IntArray, FloatArray, float, float]] = []

    def variables(self, *shape: int) -> IntArray:
        first, self.size = self.size, self.size + int(np.prod(shape))
        return np.arange(first, self.size).reshape(shape)

    def bound(
        self,
        *terms: tuple[IntArray, FloatArray | float],
        lower: float = -np.inf,
        upper: float = np.inf,
    ) -> None:
        """Bound the sum of the terms, each of which is some variables and their coefficients."""
        columns = [np.ravel(variables) for variables, _ in terms]
        weights = [np.broadcast_to(w, c.shape) for c, (_, w) in zip(columns, terms, strict=True)]
        self.rows.append((np.concatenate(columns), np.concatenate(weights), lower, upper))

    def solve(self, costs: FloatArray, seconds: float) -> FloatArray | None:
        """``costs`` are those of the first variables; one that costs inf is held at zero."""
        columns, weights, lower, upper = zip(*self.rows, strict=True)
        starts = np.cumsum([0, *map(len, columns)])
        cells = (np.concatenate(weights).astype(float), np.concatenate(columns), starts)
        matrix = sparse.csr_array(cells, shape=(len(self.rows), self.size))
        costs = np.pad(costs, (0, self.size - len(costs)))
        allowed = np.isfinite(costs)
        rows = matrix.tocsc(), np.array(lower), np.array(upper)
        programme = LinearProgramme(np.where(allowed, costs, 0.0), 1.0 * allowed, *rows)
        steps = _LEAST_STEPS + int(_WORK / self.size**2)
        return solve_integer(programme, gap=_GAP, steps=steps, seconds=seconds)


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


def _state_rules(programme: _Programme, packing: Packing, placed: IntArray) -> None:
    """State every constraint that has a linear form. ``placed`` holds the (B, K) variables."""
    values, lower, upper = packing.limits
    for row in placed:
        programme.bound((row, 1.0), lower=1, upper=1)
    for territory, own in enumerate(placed.T):
        driven = programme.variables(1)  # limits bind only a territory that has stops
        programme.bound((own, 1.0), (driven, -len(own)), upper=0)
        for limit in range(len(lower)):
            load = (own, values[:, limit])
            if np.isfinite(upper[territory, limit]):
                programme.bound(load, (driven, -upper[territory, limit]), upper=0)
            if np.isfinite(lower[limit]):
                programme.bound(load, (driven, -lower[limit]), lower=0)
        for link in packing.constraints.apart:
            bundles, times = np.unique(packing.bundle_of[np.unique(link.stops)], return_counts=True)
            programme.bound((own[bundles], times.astype(float)), upper=1)
        for distinct in packing.constraints.distinct:
            codes = np.unique(distinct.codes[distinct.codes >= 0])
            present = programme.variables(len(codes))
            for code, flag in zip(codes, present, strict=True):
                holders = own[np.unique(packing.bundle_of[distinct.codes == code])]
                programme.bound((holders, 1.0), (flag, -len(holders)), upper=0)
                programme.bound((holders, 1.0), (flag, -1.0), lower=0)
            fewest, kinds = np.clip([distinct.lower, distinct.upper], -1, len(codes) + 1)
            programme.bound((present, 1.0), (driven, -kinds), upper=0)
            programme.bound((present, 1.0), (driven, -fewest), lower=0)


def _rule_out(programme: _Programme, placed: IntArray, trip: list[int]) -> None:
    """No territory among the columns of ``placed`` may hold exactly these bundles."""
    signs = np.where(np.isin(np.arange(len(placed)), trip), 1.0, -1.0)
    for own in placed.T:
        programme.bound((own, signs), upper=len(trip) - 1)
