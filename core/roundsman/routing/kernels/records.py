"""Arrays of records, whose fields kernels read and write as attributes."""

from typing import Any, TypeAlias

import numpy as np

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
