"""Compiled vectors against the same function run by NumPy."""

import numpy as np

from roundsman._support.compiled import kernel
from roundsman._support.compiled.vectors import choose, highest, lowest, strips, total


@kernel
def every_operation(table, out):
    running = 0.5
    for lanes in strips(table.shape[1], 8):
        a, b = table[0, lanes], table[1, lanes]
        running += choose(a > b, a * b, 2.0 - a / b)
        running = running - choose(a >= 1.0, 0.25, b)
        out[lanes] *= running
    return total(running), lowest(running), highest(running)


def test_compiled_vectors_give_what_numpy_gives():
    table = np.random.default_rng(0).integers(1, 4, (2, 40)) / 2
    ours, theirs = np.full((2, 40), 3.0)
    np.testing.assert_allclose(every_operation(table, ours), every_operation.py_func(table, theirs))
    np.testing.assert_allclose(ours, theirs)
