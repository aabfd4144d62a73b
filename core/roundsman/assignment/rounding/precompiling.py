"""Compiling the chains of moves in a second process, while EM's kernels compile in this one."""

import numpy as np

from roundsman._support.compiled.background import call_in_background
from roundsman._support.compiled.caching import awaits_compiling
from roundsman.assignment.rounding.chains import clear_excess, run_chains
from roundsman.assignment.rounding.packing import Choices, ScaledLimits


def compile_rounding_in_background() -> None:
    """Start on the chains, unless they are on disk already."""
    if awaits_compiling(run_chains, ScaledLimits):
        call_in_background(compile_rounding)


def compile_rounding() -> None:
    """Compile the chains here, or load them from disk."""
    limits = ScaledLimits(np.ones((2, 2)), np.zeros(1), np.ones((2, 1)))
    choices = Choices(np.tile([0, 1], (2, 1)), np.zeros((2, 2)))
    clear_excess(limits, choices, np.zeros(2, dtype=np.int64))
