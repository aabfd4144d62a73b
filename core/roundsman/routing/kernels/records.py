"""Arrays of records, whose fields kernels read and write as attributes.

Random numbers (SplitMix64) are drawn from the ``seed`` field of such a record.
"""

from typing import Any, TypeAlias

import numpy as np

from roundsman._support.compiled import kernel_inline

Record: TypeAlias = Any  # one element, by reference
Records: TypeAlias = Any  # an array of them
NarrowArray: TypeAlias = Any  # a plain array of a narrow type


def layout(base: np.dtype[np.void] | None = None, /, **fields: Any) -> np.dtype[np.void]:
    """These fields, after those of ``base``."""
    inherited = [(name, base[name]) for name in base.names or ()] if base is not None else []
    return np.dtype([*inherited, *fields.items()], align=True)


def records(count: int, fields: np.dtype[np.void]) -> Records:
    """``count`` records of zeros."""
    return np.zeros(count, dtype=fields).view(np.recarray)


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
