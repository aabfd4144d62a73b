"""Any table's numeric columns as points, so that it can be clustered without coordinates."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pandas as pd

from roundsman._support.arrays import FloatArray, IntArray
from roundsman._support.phrases import count, listing
from roundsman.errors import InputError
from roundsman.reading import parse_numbers
from roundsman.settings.kinds import check_whole


@dataclass(frozen=True, eq=False)
class Features:
    """N rows of a table as points in D dimensions."""

    points: FloatArray  # (N, D)
    names: tuple[str, ...]  # (D,)
    rows: IntArray  # (N,) positions in the table
    labels: IntArray  # (N,) the group that the fit is told, from 0, or −1
    groups: IntArray | None  # (N,) known groups, used only to score a fit
    notices: tuple[str, ...]


def iris() -> pd.DataFrame:
    """Fisher's 150 irises (1936, measured by Edgar Anderson), from scikit-learn's copy."""
    from sklearn.datasets import load_iris  # takes a second to import

    data = load_iris()
    names = [name.removesuffix(" (cm)") for name in data.feature_names]
    return pd.DataFrame(data.data, columns=names).assign(species=data.target_names[data.target])


def numeric_columns(table: pd.DataFrame) -> list[str]:
    """The columns that can be clustered on: mostly numbers, and not constant."""
    usable = []
    for column in table.columns:
        with suppress(InputError):
            _numbers(table, column)
            usable.append(column)
    return usable


def measurement_columns(table: pd.DataFrame) -> list[str]:
    """The columns worth clustering on: numeric, and not a row count."""
    return [c for c in numeric_columns(table) if not (np.diff(_numbers(table, c)) == 1).all()]


def choose_features(
    table: pd.DataFrame,
    columns: Sequence[str] | None = None,
    *,
    scale: bool = True,
    groups: str | None = None,
    labels: str | None = None,
    labels_each: int | None = None,
) -> Features:
    """The rows that have a number in each of some columns, as points.

    Args:
        table: Any table.
        columns: Two or more numeric ones. Default: every measurement.
        scale: Give each column a mean of 0 and a standard deviation of 1.
        groups: A column of known groups, by which the clusterings are judged.
        labels: A column that tells the models the group of the rows in which it is filled.
        labels_each: Use at most this many labels of each group.
    """
    if columns is None:
        columns = [name for name in measurement_columns(table) if name not in (groups, labels)]
    values = [_numbers(table, column) for column in columns]
    if len(values) < 2:
        raise InputError(
            f"Clustering a table takes two numeric columns or more, not {len(values)}."
        )
    points = np.column_stack(values)
    complete = np.isfinite(points).all(axis=1)
    if complete.sum() < 2:
        raise InputError(
            f"Fewer than two rows have a number in each of {listing(map(repr, columns))}. "
            "Leave out the column with the most gaps."
        )
    points = points[complete]
    for column, kept in zip(columns, points.T, strict=True):
        _refuse_constant(column, kept)
    if scale:
        points = (points - points.mean(axis=0)) / points.std(axis=0)
    rows, gaps = np.flatnonzero(complete), np.flatnonzero(~complete) + 1
    told, known = np.full(len(rows), -1), None
    if groups is not None:
        known = pd.factorize(_column(table, groups), use_na_sentinel=False)[0][rows]
    if labels is not None:
        told = _labels(_column(table, labels).iloc[rows], labels_each)
    names = tuple(f"{column} (scaled)" if scale else str(column) for column in columns)
    notice = f"Left out {count(len(gaps), 'row')} with a missing number: {listing(gaps)}."
    return Features(points, names, rows, told, known, (notice,) if len(gaps) else ())


def _labels(cells: "pd.Series[str]", most_each: int | None) -> IntArray:
    texts = cells.astype(str).str.strip()
    codes = np.array(pd.factorize(texts.mask(texts == ""))[0], dtype=np.int64)
    if codes.max() < 0:
        raise InputError(f"The column {cells.name!r} is empty, so it labels no row.")
    if most_each is not None:
        check_whole("labels_each", most_each, least=1)
        shuffled = pd.Series(codes).sample(frac=1, random_state=0)
        codes[shuffled.index[shuffled.groupby(shuffled).cumcount() >= most_each]] = -1
    return codes


def _column(table: pd.DataFrame, column: str) -> "pd.Series[str]":
    if column not in table.columns:
        choices = listing(map(repr, table.columns), last="or")
        raise InputError(f"There is no column {column!r}. Choose from {choices}.")
    return table[column]


def _numbers(table: pd.DataFrame, column: str) -> FloatArray:
    """The column's values, NaN in its gaps. It must be mostly numbers, and not all the same."""
    cells = _column(table, column)
    if pd.api.types.is_numeric_dtype(cells):
        values = cells.to_numpy(np.float64, na_value=np.nan)
    else:
        texts = cells.astype(str).fillna("").str.strip()
        values = parse_numbers(texts)
        words = texts[np.isnan(values) & (texts != "").to_numpy()]
        if len(words) > np.isfinite(values).sum():
            raise InputError(
                f"The column {column!r} holds text, such as {words.iloc[0][:40]!r}, and only "
                "numbers can be clustered. Leave it out."
            )
    _refuse_constant(column, values[np.isfinite(values)])
    return values


def _refuse_constant(column: str, values: FloatArray) -> None:
    if not len(values):
        raise InputError(f"The column {column!r} is empty. Leave it out.")
    if values.min() == values.max():
        raise InputError(
            f"The column {column!r} is {values[0]:g} in every row, so it cannot tell groups "
            "apart. Leave it out."
        )
