"""The command ``locate``."""

from pathlib import Path
from typing import Any

from roundsman._support.files import write_atomically
from roundsman.cli import console
from roundsman.errors import InputError
from roundsman.reading import locate
from roundsman.writing.table import table_as_csv


def write_located(file: Path, out: Path, choices: dict[str, Any]) -> None:
    """Write every row of ``file`` to ``out``, and list those that are not placed."""
    if out.suffix.lower() not in (".csv", ".txt", ""):
        raise InputError(f"The located rows are written as CSV. Name the file {out.stem}.csv.")
    console.check_destinations([out], [file, choices["addresses"]])
    with console.watching() as progress:
        table = locate(file, progress=progress, **choices)
    write_atomically(out, table_as_csv(table, table.attrs["separator"]))
    placed = f"{table['lat'].count():,} of {len(table):,} rows have a position."
    console.say(*table.attrs["notices"], f"{placed} Wrote {out}.")
