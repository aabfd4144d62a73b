"""The plan as the user's own table, with four columns added."""

import numpy as np
import pandas as pd

from roundsman.plan import Plan
from roundsman.stops import Stops

PLAN_COLUMNS = ("vehicle", "trip", "sequence", "note")


def own_columns(stops: Stops, reserved: tuple[str, ...] = PLAN_COLUMNS) -> pd.DataFrame:
    """The user's table, where a column with a ``reserved`` name gains the suffix ``_original``."""
    taken = {*stops.table.columns, *reserved}
    names = {}
    for name in reserved:
        names[name] = name
        while names[name] in taken:
            names[name] += "_original"
    return stops.table.rename(columns=names)


def plan_table(plan: Plan) -> pd.DataFrame:
    """Every source row as text, then ``vehicle``, ``trip``, ``sequence`` and ``note``.

    The three numbers count from 1, and are missing for the depot and for skipped rows.
    """
    stops = plan.problem.stops
    visits = np.zeros((len(stops.table), 3), dtype=np.int64)
    visits[stops.rows] = plan.visits().to_numpy()
    notes = np.full(len(visits), "", dtype=object)
    if stops.depot_row is not None:
        notes[stops.depot_row] = "depot"
    for skipped in stops.skipped:
        notes[skipped.row] = f"not planned: {skipped.reason}"
    table = own_columns(stops)
    for name, values in zip(PLAN_COLUMNS, visits.T, strict=False):
        table[name] = pd.arrays.IntegerArray(values, values == 0)
    table["note"] = pd.array(notes, dtype="str")
    return table
