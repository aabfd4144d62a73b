"""Checked readers of JSON values. Compiled code trusts its indices, so none gets in unchecked."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from roundsman._support.arrays import FloatArray, IntArray
from roundsman.errors import InputError


@contextmanager
def damage_reported() -> Iterator[None]:
    try:
        yield
    except (LookupError, TypeError, ValueError, AttributeError, ArithmeticError) as error:
        detail = f"{error} is missing" if isinstance(error, KeyError) else str(error)[:200]
        detail = detail.removesuffix(" Open another copy.").rstrip(".")
        raise InputError(f"The project is damaged: {detail}. Open another copy.") from error


def whole(value: Any, least: int = 0, most: float = math.inf) -> int:
    if type(value) is not int or not least <= value <= most:
        raise ValueError(f"{value!r:.40} is not a whole number in its range")
    return value


def text(value: Any) -> str:
    if not isinstance(value, str):
        raise ValueError(f"{value!r:.40} is not text")
    return value


def texts(values: Any) -> tuple[str, ...]:
    if not isinstance(values, list):
        raise ValueError(f"{values!r:.40} is not a list")
    return tuple(map(text, values))


def indices(values: Any, below: int, length: int | None = None) -> IntArray:
    found = np.array([whole(value, most=below - 1) for value in values], dtype=np.int64)
    if length not in (None, len(found)):
        raise ValueError(f"a list has {len(found)} entries in place of {length}")
    return found


def floats(values: Any, shape: tuple[int, ...], null: float | None = None) -> FloatArray:
    """Finite numbers of this shape. A JSON null is read as ``null``, if that is given."""
    found = np.array(values, dtype=np.float64)
    if found.shape != shape:
        raise ValueError(f"an array has the shape {found.shape} in place of {shape}")
    if np.isinf(found).any() or (null is None and np.isnan(found).any()):
        raise ValueError("a number is missing")
    return found if null is None else np.where(np.isnan(found), null, found)


def with_nulls(values: FloatArray | float) -> Any:
    """Nested lists with null in place of infinity and NaN, which JSON does not have."""
    array = np.asarray(values, dtype=np.float64)
    finite = np.isfinite(array)
    return array.tolist() if finite.all() else np.where(finite, array, np.array(None)).tolist()
