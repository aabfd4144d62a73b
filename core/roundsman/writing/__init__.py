"""Plans as files for spreadsheets, maps, navigators and drivers, written whole or not at all."""

import os
import secrets
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from roundsman._support.phrases import listing
from roundsman.errors import InputError
from roundsman.model.stops import Stops
from roundsman.planning.plan import Plan
from roundsman.writing.driver_sheets import driver_sheets_bytes
from roundsman.writing.handouts import handouts, zip_bytes
from roundsman.writing.itinerary import require_legal
from roundsman.writing.itinerary import stop_names as stop_names
from roundsman.writing.maps import geojson_bytes, gpx_bytes, zones_bytes
from roundsman.writing.table import check_fits_workbook, csv_bytes, workbook_bytes
from roundsman.writing.table import plan_table as plan_table

_LONGEST_NAME = 200  # bytes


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
    ".zip": Format("Drivers' pages", "application/zip", lambda plan: zip_bytes(handouts(plan))),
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


def plan_bytes(plan: Plan, suffix: str) -> bytes:
    """A legal plan as the file that ``suffix`` names."""
    check_format(suffix, plan.problem.stops)
    require_legal(plan, "it is not written")
    return FORMATS[suffix.lower()].encode(plan)


def write_plan(plan: Plan, path: str | os.PathLike[str]) -> None:
    """Write a plan to a file, whole or not at all.

    Args:
        plan: A legal plan.
        path: Its suffix picks the format: .csv, .xlsx, .geojson, .gpx, .html for the
            drivers' sheets, or .zip for a page and a GPX file for each driver.
    """
    write_atomically(path, plan_bytes(plan, Path(path).suffix))


def check_zones_name(path: str | os.PathLike[str]) -> None:
    if Path(path).suffix.lower() not in (".geojson", ".json"):
        raise InputError(f"Zones are written as GeoJSON, so end {Path(path).name} in .geojson.")


def write_zones(plan: Plan, path: str | os.PathLike[str]) -> None:
    """Write a polygon for each trip. The file is written whole or not at all.

    Args:
        plan: A legal plan.
        path: Ends in ``.geojson`` or ``.json``.
    """
    check_zones_name(path)
    write_atomically(path, zones_bytes(plan))


def check_writable(path: Path) -> None:
    """Refuse a place that cannot be written to, or that its owner has made read-only."""
    if len(os.fsencode(path.name)) > _LONGEST_NAME:
        raise InputError(f"A file's name may have {_LONGEST_NAME} bytes. Shorten it.")
    if not os.path.isdir(path.parent):  # noqa: PTH112  (is_dir raises on an overlong name)
        raise InputError(f"There is no folder {path.parent} to write to. Create it first.")
    for place in filter(Path.exists, [path] if _is_stream(path) else [path, path.resolve().parent]):
        if not (os.access(place, os.W_OK) and place.stat().st_mode & 0o222):
            raise InputError(f"{place} is read-only. Make it writable, or choose another place.")


def write_atomically(path: str | os.PathLike[str], data: bytes) -> None:
    """Replace ``path`` with ``data``. If that fails, any earlier file stays as it was."""
    target = Path(path)
    try:
        check_writable(target)
        if _is_stream(target):
            target.write_bytes(data)
        else:
            _replace(target.resolve(), data)
    except OSError as error:
        raise InputError(
            f"Cannot write {path}: {error.strerror or error}. Check that no other program has "
            "the file open, or choose another place."
        ) from error


def _is_stream(path: Path) -> bool:
    """Whether it is a pipe or a device, which must not be replaced."""
    return path.exists() and not path.is_file()


def _replace(target: Path, data: bytes) -> None:
    temporary = target.with_name(f".roundsman-{secrets.token_hex(6)}.tmp")
    try:
        with temporary.open("xb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        if target.exists() and target.stat().st_mode != temporary.stat().st_mode:
            shutil.copymode(target, temporary)
        temporary.replace(target)
    finally:
        temporary.unlink(missing_ok=True)
