"""What `fit` is given beside ``X``, checked and turned into arrays, a capacity and a table."""

import math
from itertools import combinations

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from roundsman._support.arrays import FloatArray
from roundsman._support.phrases import at_least, count, listing, number
from roundsman.errors import InputError, NoPlanError
from roundsman.mixture.options import LARGEST, as_numbers
from roundsman.model.constraints import TOLERANCE
from roundsman.rules.table import StopTable, fold
from roundsman.rules.tokens import Nouns

OF_CLUSTERS = Nouns(stop="row", trip="cluster", vehicle="cluster", territory="cluster")
_WITHOUT_COLUMNS = (
    "Columns are read from table=, since X may have been scaled on its way here. "
    "Pass table=, which may be X itself if that is in its own units."
)
_WITHOUT_IDS = (
    "This names rows, but an array has no ids, and in a fold its positions are other rows. "
    "Pass table= or a DataFrame as X, or give labels=, together= or apart=."
)


def refuse_misaligned(**by_row: object) -> None:
    """Values go with rows by position, so the indexes of pandas objects must not say otherwise."""
    pandas = [(n, v.index) for n, v in by_row.items() if isinstance(v, pd.Series | pd.DataFrame)]
    for (first, ours), (second, theirs) in combinations(pandas, 2):
        if len(ours) != len(theirs) or ours.equals(theirs):
            continue
        # A default index beside ids of another kind says nothing about the order.
        default = any(index.equals(pd.RangeIndex(len(index))) for index in (ours, theirs))
        if not default or set(ours) & set(theirs):
            raise InputError(
                f"The indexes of {first} and {second} disagree. Put them in one order, as with "
                f"{second}.loc[{first}.index], or reset both if they already go row for row."
            )


def row_demands(
    demand: ArrayLike | None, n_rows: int, table: pd.DataFrame | None = None
) -> FloatArray:
    """(N,) numbers, zero or more. Text names a column of the table, and None counts each row 1."""
    if demand is None:
        return np.ones(n_rows)
    if isinstance(demand, str):
        if table is None:
            raise InputError(f"demand names the column {demand!r}. {_WITHOUT_COLUMNS}")
        if demand not in table:
            columns = listing(map(repr, table.columns), most=12)
            raise InputError(f"The table has no column {demand!r} for demand. It has {columns}.")
        demand = table[demand]
    values = as_numbers("demand", demand)
    if values.shape != (n_rows,):
        raise InputError(f"Give one demand for each of the {n_rows:,} rows, not {values.shape}.")
    if len(bad := np.flatnonzero(~np.isfinite(values) | (values < 0))):
        raise InputError(f"Row {bad[0]} has demand {values[bad[0]]}. Give a number, zero or more.")
    return values


def capacities(
    capacity: ArrayLike | None, share: ArrayLike | None, demand: FloatArray, n_clusters: int
) -> FloatArray | None:
    """(K,) from an amount or from a share of the whole demand. None if neither is given."""
    if capacity is not None and share is not None:
        raise InputError("Give either capacity or capacity_share, not both.")
    name, given = ("capacity", capacity) if share is None else ("capacity_share", share)
    if given is None:
        return None
    values = as_numbers(name, given)
    if values.shape not in ((), (1,), (n_clusters,)):
        raise InputError(
            f"Give one {name}, or one for each of the {n_clusters:,} clusters, not {values.size:,}."
        )
    if not (values > 0).all():
        raise InputError(f"Set {name} to a number above zero, not {given!r}.")
    if share is not None and values.max() > 1:
        raise InputError(f"Set capacity_share to at most 1, as in 0.3 for 30%, not {given!r}.")
    return np.broadcast_to(values, n_clusters) * (1.0 if share is None else demand.sum())


def refuse_too_little_room(demand: FloatArray, capacities: FloatArray) -> None:
    largest, heaviest = capacities.max(), demand.argmax()
    if demand[heaviest] > largest * (1 + TOLERANCE):
        raise NoPlanError(
            f"Row {heaviest} has demand {number(demand[heaviest])}, but no capacity is above "
            f"{number(largest)}. Raise the capacity, or split that row.",
            proved=True,
        )
    total, room = demand.sum(), capacities.sum()
    if total > room * (1 + TOLERANCE):
        n_now, shortfall = len(capacities), total - room
        needed = n_now + math.ceil(shortfall / largest * (1 - TOLERANCE))
        if (capacities == largest).all():
            fleet = f"{count(n_now, 'cluster')} of {number(largest)}"
            raising = f"to at least {at_least(total / n_now)}"
        else:
            fleet, raising = count(n_now, "cluster"), f"by at least {at_least(shortfall)} in all"
        raise NoPlanError(
            f"The demand sums to {number(total)}, but {fleet} can hold {number(room)}. "
            f"Use at least {needed:,} clusters, or raise the capacity {raising}.",
            proved=True,
        )


def rule_table(
    X: ArrayLike, table: pd.DataFrame | None, demand: FloatArray, n_features: int
) -> StopTable:
    """What the rules read. Ids are the column ``id`` of the table, or else its index or that of X.

    The values of X are never read, since nothing tells whether a scaler has changed them.
    ``demand`` answers to its name unless a column has it.
    """
    indexed = table if table is not None else X if isinstance(X, pd.DataFrame) else None
    index = pd.RangeIndex(len(demand)) if indexed is None else indexed.index.to_flat_index()
    cells = pd.DataFrame(index=index) if table is None else table
    taken = indexed is not None and "demand" in map(fold, map(str, indexed.columns))
    ids = cells.get("id", index).astype(str).to_numpy(object)
    found = StopTable(cells, ids, {} if taken else {"demand": demand})
    found.nouns, found.position_bounds = OF_CLUSTERS, (LARGEST,) * n_features
    found.without_columns = _WITHOUT_COLUMNS if table is None else ""
    found.without_ids = _WITHOUT_IDS if indexed is None else ""
    if table is None and indexed is not None and "id" in indexed:
        found.without_ids = f"X has a column of ids. {_WITHOUT_COLUMNS}"
    return found
