"""Compiled vectors against the same function run by NumPy."""

import numpy as np
import pytest
from numba import config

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


def test_a_width_that_the_strips_do_not_divide_is_refused_before_anything_is_written():
    memory = np.full(16, 3.0)
    with pytest.raises(ValueError, match="not whole"):
        every_operation(np.ones((2, 10)), memory[:10])
    assert (memory == 3).all()


def test_a_strip_past_the_end_of_a_shorter_array_is_caught_by_bounds_checks(monkeypatch):
    """The ordinary code is on disk by then, and must not be taken for the checked."""
    every_operation(np.ones((2, 16)), np.ones(16))
    monkeypatch.setattr(config, "BOUNDSCHECK", 1)
    with pytest.raises(IndexError):
        kernel(every_operation.py_func)(np.ones((2, 16)), np.ones(16)[:10])
