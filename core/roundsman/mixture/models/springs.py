"""Kernels that move beads. A path is a ring with its depot at each end."""

import math

from roundsman._support.arrays import FloatArray
from roundsman._support.compiled import SIMD, kernel, kernel_part


@kernel_part
def _gap(path: FloatArray, one: int, other: int, slack: float) -> float:
    x, y = path[one, 0] - path[other, 0], path[one, 1] - path[other, 1]
    return math.sqrt(x * x + y * y + slack * slack)


@kernel(fastmath=SIMD)
def relax(
    paths: FloatArray,
    grips: FloatArray,
    targets: FloatArray,
    tension: float,
    slack: float,
    carried: FloatArray,
) -> None:
    """Lower Σ grip |bead − target|² / 2 + tension × length, in place. ``carried`` is (M + 1,).

    A leg of length g becomes a spring of stiffness tension / g, whose energy touches the leg's
    cost there and is above it elsewhere. The springs' rest is a tridiagonal system, solved by
    Thomas's algorithm. ``slack`` rounds off the length of a leg near zero.
    """
    for ring in range(len(paths)):
        path, n_beads = paths[ring], grips.shape[1]
        before, carried[0] = tension / _gap(path, 0, 1, slack), 0.0
        for bead in range(1, n_beads + 1):
            after, grip = tension / _gap(path, bead, bead + 1, slack), grips[ring, bead - 1]
            pivot = grip + after + before * (1 - carried[bead - 1])
            for axis in range(2):
                pull = grip * targets[ring, bead - 1, axis] + before * path[bead - 1, axis]
                path[bead, axis] = pull / pivot
            before, carried[bead] = after, after / pivot
        for bead in range(n_beads, 0, -1):
            for axis in range(2):
                path[bead, axis] += carried[bead] * path[bead + 1, axis]
