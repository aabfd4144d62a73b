"""What a user knows of the rows: their labels, and which belong together or apart."""

import numpy as np
from numpy.typing import ArrayLike

from roundsman._support.arrays import IntArray
from roundsman.errors import InputError
from roundsman.estimators.callers import caller
from roundsman.estimators.limits import as_numbers
from roundsman.model.constraints import Ban, Link


def label_bans(labels: ArrayLike | None, n_rows: int, n_clusters: int) -> tuple[Ban, ...]:
    if labels is None:
        return ()
    known = _whole_numbers("labels", labels)
    if known.shape != (n_rows,):
        raise InputError(f"Give one of labels for each of the {n_rows:,} rows, not {known.shape}.")
    if len(bad := np.flatnonzero((known < -1) | (known >= n_clusters))):
        raise InputError(
            f"Row {bad[0]} has the label {known[bad[0]]}. Give labels from 0 to {n_clusters - 1}, "
            "and -1 where none is known."
        )
    clusters = np.arange(n_clusters)
    return tuple(Ban("labels", rows, clusters == known[rows[0]]) for rows in _groups(known))


def links(name: str, given: ArrayLike | None, n_rows: int) -> tuple[Link, ...]:
    """From a group number for each row, or from pairs of positions."""
    if given is None or not (numbers := _whole_numbers(name, given)).size:
        return ()
    if numbers.shape == (n_rows,) and numbers.min() >= -1:
        return tuple(Link(name, rows) for rows in _groups(numbers) if len(rows) > 1)
    if numbers.ndim != 2 or numbers.shape[1] != 2:
        raise InputError(
            f"Give {name} as a group number from 0 for each of the {n_rows:,} rows (-1 for none), "
            "or as pairs of positions in the shape (n, 2)."
        )
    if caller() == "resampler":
        raise InputError(
            f"{name} gives pairs of positions, but a fold or a sample has other rows there. "
            "Give a group number for each row, which follows it."
        )
    if len(bad := np.flatnonzero(((numbers < 0) | (numbers >= n_rows)).any(axis=1))):
        raise InputError(
            f"{name} has the pair {numbers[bad[0]].tolist()}, but the positions of the rows run "
            f"from 0 to {n_rows - 1}."
        )
    alone = numbers[:, 0] == numbers[:, 1]
    if name == "apart" and alone.any():
        raise InputError(f"Row {numbers[alone][0, 0]} cannot be apart from itself. Drop that pair.")
    return tuple(Link(name, pair) for pair in np.unique(np.sort(numbers[~alone]), axis=0))


def _groups(numbers: IntArray) -> list[IntArray]:
    """The rows of each number from 0 up."""
    order = np.argsort(numbers, kind="stable")
    order = order[numbers[order] >= 0]
    return np.split(order, np.flatnonzero(np.diff(numbers[order])) + 1) if len(order) else []


def _whole_numbers(name: str, given: ArrayLike) -> IntArray:
    values = as_numbers(name, given)
    if not (np.abs(values) < 2**53).all() or (values % 1).any():
        raise InputError(f"Give {name} as whole numbers, with -1 and not NaN for none.")
    return values.astype(np.int64)
