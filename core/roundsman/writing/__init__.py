"""Plans as files for spreadsheets, maps, navigators and drivers."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from roundsman._support.phrases import listing
from roundsman.errors import InputError
from roundsman.model.stops import Stops
from roundsman.planning.plan import Plan
from roundsman.writing.atomic import write_atomically
from roundsman.writing.driver_sheets import driver_sheets_bytes
from roundsman.writing.geojson import geojson_bytes
from roundsman.writing.gpx import check_geographic, gpx_bytes
from roundsman.writing.itinerary import stop_names
from roundsman.writing.table import csv_bytes, plan_table
from roundsman.writing.workbook import check_fits, workbook_bytes

__all__ = [
    "FORMATS",
    "Format",
    "check_format",
    "plan_bytes",
    "plan_table",
    "stop_names",
    "write_plan",
]


class Format(NamedTuple):
    label: str
    mime: str
    encode: Callable[[Plan], bytes]
    geographic_only: bool = False


_XLSX = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"
FORMATS = {
    ".csv": Format("CSV", "text/csv", csv_bytes),
    ".xlsx": Format("Excel", _XLSX, workbook_bytes),
    ".geojson": Format("GeoJSON", "application/geo+json", geojson_bytes),
    ".gpx": Format("GPX", "application/gpx+xml", gpx_bytes, geographic_only=True),
    ".html": Format("Driver sheets", "text/html", driver_sheets_bytes),
}


def check_format(suffix: str, stops: Stops) -> None:
    """Refuse a format that is unknown or cannot hold these stops, before any time is spent."""
    if suffix.lower() not in FORMATS:
        given = f"'{suffix}'" if suffix else "a name without a suffix"
        raise InputError(f"A plan is written as {listing(FORMATS, last='or')}, not as {given}.")
    if FORMATS[suffix.lower()].geographic_only:
        check_geographic(stops)
    if suffix.lower() == ".xlsx":
        check_fits(stops)


def plan_bytes(plan: Plan, suffix: str) -> bytes:
    """A legal plan as the file that ``suffix`` names."""
    check_format(suffix, plan.problem.stops)
    if not plan.legal:
        raise InputError(
            f"The plan is not legal, so it is not written. {plan.faults[0].message} "
            "Mend it, or plan again."
        )
    return FORMATS[suffix.lower()].encode(plan)


def write_plan(plan: Plan, path: str | os.PathLike[str]) -> None:
    """Write a plan to a file, whole or not at all.

    Args:
        plan: A legal plan.
        path: Its suffix picks the format: .csv, .xlsx, .geojson, .gpx, or .html for the
            drivers' sheets.
    """
    write_atomically(path, plan_bytes(plan, Path(path).suffix))
