"""The kernels of a first fit, in two halves that two processes can compile side by side."""

from functools import cache

import numpy as np

from roundsman._support.compiled.caching import awaits_compiling, call_in_background
from roundsman.assignment.blocks import Blocks
from roundsman.assignment.components import Components
from roundsman.assignment.passes import sweep_chunks
from roundsman.assignment.sample import make_sample


@cache
def compile_passes_in_background() -> None:
    """Start on the E-step's passes, unless they are on disk already."""
    if awaits_compiling(sweep_chunks, Blocks):
        call_in_background(compile_passes)


def compile_passes() -> None:
    """Ranking and the sweep share most of their parts, so one process compiles both."""
    points, prices = np.eye(2), np.zeros((0, 2))
    sample = make_sample(points, 2)
    components = Components(np.zeros(2), points, np.tile(np.eye(2), (2, 1, 1)))
    sample.rank(components, prices, 1)
    sample.sweep(components, prices)


def compile_limits() -> None:
    """The other half: rounding's local search."""
    # The passes need not wait for this import.
    from roundsman.assignment.rounding.search import Choices, ScaledLimits, clear_excess

    limits = ScaledLimits(np.ones((2, 2)), np.zeros(1), np.ones((2, 1)))
    choices = Choices(np.tile([0, 1], (2, 1)), np.zeros((2, 2)))
    clear_excess(limits, choices, np.zeros(2, dtype=np.int64), lambda: 1)
