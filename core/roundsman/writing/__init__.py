"""Plans as files for spreadsheets, maps, navigators and drivers, written whole or not at all."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from roundsman._support.files import write_atomically
from roundsman._support.phrases import listing
from roundsman.errors import InputError
from roundsman.model.stops import Stops
from roundsman.planning.days import Days
from roundsman.planning.plan import Plan
from roundsman.writing.driver_sheets import driver_sheets_bytes
from roundsman.writing.handouts import handouts_bytes
from roundsman.writing.itinerary import require_legal
from roundsman.writing.itinerary import stop_names as stop_names
from roundsman.writing.maps import geojson_bytes, gpx_bytes, zones_bytes
from roundsman.writing.table import check_fits_workbook, csv_bytes, workbook_bytes
from roundsman.writing.table import plan_table as plan_table


class Format(NamedTuple):
    label: str
    mime: str
    encode: Callable[[Plan | Days], bytes]
    geographic_only: bool = False


_XLSX = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"
FORMATS = {
    ".csv": Format("CSV", "text/csv", csv_bytes),
    ".xlsx": Format("Excel", _XLSX, workbook_bytes),
    ".geojson": Format("GeoJSON", "application/geo+json", geojson_bytes),
    ".gpx": Format("GPX", "application/gpx+xml", gpx_bytes, geographic_only=True),
    ".html": Format("Driver sheets", "text/html", driver_sheets_bytes),
    ".zip": Format("Drivers' pages", "application/zip", handouts_bytes),
}


def check_format(suffix: str, stops: Stops) -> None:
    """Refuse a format that is unknown or cannot hold these stops, before any time is spent."""
    if suffix.lower() not in FORMATS:
        given = f"'{suffix}'" if suffix else "a name without a suffix"
        raise InputError(f"A plan is written as {listing(FORMATS, last='or')}, not as {given}.")
    if FORMATS[suffix.lower()].geographic_only and not stops.geographic:
        raise InputError(
            "GPX holds latitudes and longitudes, and these stops are planar. "
            "Write the plan as .csv, .xlsx, .geojson, .html or .zip."
        )
    if suffix.lower() == ".xlsx":
        check_fits_workbook(stops)


def plan_bytes(plan: Plan | Days, suffix: str) -> bytes:
    """A legal plan as the file that ``suffix`` names."""
    days = Days.of(plan)
    check_format(suffix, days.stops)
    for own in days.values():
        require_legal(own, "it is not written")
    return FORMATS[suffix.lower()].encode(plan)


def write_plan(plan: Plan | Days, path: str | os.PathLike[str]) -> None:
    """Write a plan to a file, whole or not at all.

    Args:
        plan: A legal plan, or what `solve_days` gives.
        path: Its suffix picks the format: .csv, .xlsx, .geojson, .gpx, .html for the
            drivers' sheets, or .zip for a page and a GPX file for each driver.
    """
    write_atomically(path, plan_bytes(plan, Path(path).suffix))


def check_zones_name(path: str | os.PathLike[str]) -> None:
    if Path(path).suffix.lower() not in (".geojson", ".json"):
        raise InputError(f"Zones are written as GeoJSON, so end {Path(path).name} in .geojson.")


def write_zones(plan: Plan | Days, path: str | os.PathLike[str]) -> None:
    """Write a polygon for each trip. The file is written whole or not at all.

    Args:
        plan: A legal plan, or what `solve_days` gives.
        path: Ends in ``.geojson`` or ``.json``.
    """
    check_zones_name(path)
    write_atomically(path, zones_bytes(plan))
