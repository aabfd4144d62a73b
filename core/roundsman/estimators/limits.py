"""An estimator's capacity and rules as constraints, refused at once if they cannot hold."""

import math

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from roundsman._support.arrays import FloatArray
from roundsman._support.phrases import at_least, count, number
from roundsman.errors import InputError, NoPlanError
from roundsman.estimators.callers import caller
from roundsman.model.constraints import CAPACITY, TOLERANCE, Constraints, Limit
from roundsman.rules.table import StopTable


def capacity_limit(capacity: ArrayLike | None, demand: FloatArray, n_clusters: int) -> Constraints:
    if capacity is None:
        return Constraints()
    return Constraints(limits=(Limit(CAPACITY, demand, _capacities(capacity, n_clusters)),))


def rule_table(X: ArrayLike, table: pd.DataFrame | None, demand: FloatArray) -> StopTable:
    """What the rules read: ``table``, or else ``X`` if that has columns."""
    frame = X if table is None and isinstance(X, pd.DataFrame) else table
    found = StopTable.of_frame(_checked_table(frame, len(demand)), demand)
    unnamed = frame is None or ("id" not in frame and frame.index.equals(pd.RangeIndex(len(frame))))
    doubtful = {"user": False, "pipeline": frame is None, "resampler": unnamed and table is None}
    if doubtful[caller()]:
        found.doubt_of_ids = (
            "This names rows, but scikit-learn hands them over without their ids, and perhaps only "
            "some of them. Pass table= with the ids, or labels=, together= or apart= with a number "
            "for each row."
        )
    return found


def check_demand(demand: ArrayLike | None, n_rows: int) -> FloatArray:
    """(N,) numbers, zero or more. Without any, each row counts 1."""
    if demand is None:
        return np.ones(n_rows)
    values = as_numbers("demand", demand)
    if values.shape != (n_rows,):
        raise InputError(f"Give one demand for each of the {n_rows:,} rows, not {values.shape}.")
    if len(bad := np.flatnonzero(~np.isfinite(values) | (values < 0))):
        raise InputError(f"Row {bad[0]} has demand {values[bad[0]]}. Give a number, zero or more.")
    return values


def as_numbers(name: str, values: ArrayLike) -> FloatArray:
    try:
        return np.array(values, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"Give {name} as numbers ({error}).") from None


def _capacities(capacity: ArrayLike, n_territories: int) -> FloatArray:
    values = as_numbers("capacity", capacity)
    if values.shape not in ((), (1,), (n_territories,)):
        raise InputError(
            f"Give one capacity, or one for each of the {n_territories:,} clusters, "
            f"not {values.size:,}."
        )
    if not (values > 0).all():
        raise InputError(f"Set capacity to a number above zero, not {capacity!r}.")
    return np.array(np.broadcast_to(values, n_territories))


def _checked_table(table: pd.DataFrame | None, n_rows: int) -> pd.DataFrame:
    if table is None:
        return pd.DataFrame(index=range(n_rows))
    if not isinstance(table, pd.DataFrame) or len(table) != n_rows:
        raise InputError(f"Give the table as a DataFrame with the same {n_rows:,} rows as X.")
    return table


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
