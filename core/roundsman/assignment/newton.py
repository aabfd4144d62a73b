"""One Newton step on the prices: the Hessian of the dual, and the prices that it points to.

Most bounds of most limits are far from their loads, and their prices stay at zero. The Hessian
covers only the others, which are called watched.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu

from roundsman._support.arrays import BoolArray, FloatArray
from roundsman._support.compiled import SIMD, kernel
from roundsman.assignment.bounds import Bounds
from roundsman.assignment.sample import Couplings

DENSE_UP_TO = 250  # watched prices
MOST_GUESSES = 12


@dataclass(frozen=True, eq=False)
class Hessian:
    """How fast each watched load falls as each watched price rises."""

    watched: BoolArray  # (L, K)
    matrix: FloatArray | sparse.csr_array  # (watched, watched) damping included
    damping: FloatArray  # (watched,)

    @classmethod
    def of(cls, couplings: Couplings, damping: FloatArray) -> "Hessian":
        damping = damping[couplings.watched]
        size, values = len(damping), couplings.strengths
        cells = couplings.pairs[:, 0] * size + couplings.pairs[:, 1]
        if size <= DENSE_UP_TO:
            half = np.bincount(cells, values, size * size).reshape(size, size).astype(np.float64)
            dense = half + half.T
            np.fill_diagonal(dense, half.diagonal() + damping)
            return cls(couplings.watched, dense, damping)
        if size**2 < 40 * len(cells):  # a table then finds the repeats faster than a sort does
            values = np.bincount(cells, values).astype(np.float64)
            cells = np.flatnonzero(values)
            values = values[cells]
        else:
            cells, which = np.unique(cells, return_inverse=True)
            values = np.bincount(which, values, len(cells)).astype(np.float64)
        rows, columns = np.divmod(cells, size)
        mirrored, diagonal = rows != columns, np.arange(size)
        values = np.concatenate([values, values[mirrored], damping])
        places = (
            np.concatenate([rows, columns[mirrored], diagonal]),
            np.concatenate([columns, rows[mirrored], diagonal]),
        )
        return cls(couplings.watched, sparse.csr_array((values, places), (size, size)), damping)

    def times(self, prices: FloatArray) -> FloatArray:
        """For (watched,) prices. BLAS is left out, because its threads would change the result."""
        if isinstance(self.matrix, np.ndarray):
            return np.asarray(np.einsum("ij,j->i", self.matrix, prices))
        return np.asarray(self.matrix @ prices)

    def solve(self, binding: BoolArray, excess: FloatArray) -> FloatArray:
        """The prices on the ``binding`` bounds that take this much off their loads."""
        if not len(excess):
            return excess
        if isinstance(self.matrix, np.ndarray):
            prices, part = excess.copy(), self.matrix[binding].compress(binding, axis=1)
            _solve_by_cholesky(part, self.damping[binding], prices)
            return prices
        block = self.matrix[binding][:, binding].T
        return splu(block, "MMD_AT_PLUS_A", 0.0, options={"SymmetricMode": True}).solve(excess)


def newton_prices(
    hessian: Hessian, prices: FloatArray, loads: FloatArray, bounds: Bounds
) -> FloatArray:
    """The prices that would be right if loads were linear in them.

    Guess which bounds bind, solve for the prices that put those loads on their bounds, and guess
    again: a price that changed sign is freed, and a load that broke its bound is priced.
    """
    watched, found = hessian.watched, np.zeros(prices.shape)
    lower, upper = bounds.lower[watched], bounds.upper[watched]
    prices, loads = prices[watched], loads[watched]
    free_loads = loads + hessian.times(prices)
    sides = np.where(prices != 0, np.sign(prices), 1.0 * (loads > upper) - (loads < lower))
    for _ in range(MOST_GUESSES):
        binding = sides != 0
        excess = free_loads - np.where(sides > 0, upper, lower)
        prices = np.zeros(len(prices))
        prices[binding] = hessian.solve(binding, excess[binding])
        loads = free_loads - hessian.times(prices)
        broken = 1.0 * (loads > upper) - (loads < lower)
        guess = np.where(binding, sides * (prices * sides > 0), broken)
        if np.array_equal(guess, sides):
            break
        sides = guess
    found[watched] = prices
    return bounds.admissible(found)


@kernel(fastmath=SIMD)
def _solve_by_cholesky(matrix: FloatArray, least_pivots: FloatArray, values: FloatArray) -> None:
    """Overwrite ``values`` with the solution, and the matrix with its factor.

    Only rounding could take a pivot below its damping, so it is held there.
    """
    for row in range(len(values)):
        for column in range(row + 1):
            known = 0.0
            for inner in range(column):
                known += matrix[row, inner] * matrix[column, inner]
            rest = matrix[row, column] - known
            if column < row:
                matrix[row, column] = rest / matrix[column, column]
                values[row] -= matrix[row, column] * values[column]
            else:
                matrix[row, row] = np.sqrt(max(rest, least_pivots[row]))
                values[row] /= matrix[row, row]
    for row in range(len(values) - 1, -1, -1):
        values[row] /= matrix[row, row]
        for column in range(row):
            values[column] -= matrix[row, column] * values[row]
