"""Random numbers for kernels (SplitMix64), drawn from the ``seed`` field of a record."""

import numpy as np

from roundsman._support.compiled import kernel_inline
from roundsman.routing.kernels.records import Record


@kernel_inline
def uniform(state: Record) -> float:
    """A number from 0 up to, but not, 1."""
    state.seed += np.uint64(0x9E3779B97F4A7C15)
    bits = (state.seed ^ (state.seed >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return float(np.int64(bits >> np.uint64(11))) * 2.0**-53


@kernel_inline
def below(state: Record, count: int) -> int:
    """A whole number from 0 to ``count − 1``."""
    return int(uniform(state) * count)
