"""Plans as files for spreadsheets, maps, navigators and drivers."""

import os
from pathlib import Path

from roundsman.errors import InputError
from roundsman.plan import Plan
from roundsman.writing.atomic import write_atomically
from roundsman.writing.table import plan_table

FORMATS = {".csv": "CSV"}


def plan_bytes(plan: Plan, suffix: str) -> bytes:
    """The plan as a file of the kind that ``suffix`` names."""
    if suffix not in FORMATS or not plan.legal:
        raise InputError("Only a legal plan can be written, and only as .csv.")
    return plan_table(plan).to_csv(index=False).encode()


def write_plan(plan: Plan, path: str | os.PathLike[str]) -> None:
    """Write a legal plan."""
    write_atomically(path, plan_bytes(plan, Path(path).suffix))
