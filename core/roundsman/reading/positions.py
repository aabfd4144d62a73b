"""Each row's position: in degrees or on a plane, which way round, and which lie far off."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pyarrow.compute as pc

from roundsman._support.arrays import BoolArray, FloatArray, IntArray, TextArray
from roundsman._support.phrases import listing, number
from roundsman.errors import InputError
from roundsman.model.geometry import distances
from roundsman.model.stops import AXES, Columns
from roundsman.reading import limits
from roundsman.reading import vocabulary as words
from roundsman.reading.address_columns import looked_up_rows
from roundsman.reading.numbers import Angles, decimal_places, read_angles, split_pairs
from roundsman.reading.sheet import AmountReader, Sheet
from roundsman.reading.text import TEXT, Cells, cells_of, filled, matching, quoted, sample_of

_SWAP = "Swap them on the Stops page. (--swap)"
_HEMISPHERE = r"[nsew]{1,2}|hem\w*|dir\w*|column"  # in the name of a column of N and S

_GAP = 8  # times as far from the middle as the stop before it
_MIRRORED_GAP = 2  # is enough where a changed sign would bring all beyond it back
_NEAR_KM = 50.0
_OVERSEAS_KM = 1000.0
_SIGNS = ((1, -1), (-1, 1), (-1, -1))


class Axis(NamedTuple):
    name: str  # of its column
    cells: Cells


class Positions(NamedTuple):
    values: FloatArray  # (R, 2) latitude and longitude, or x and y; NaN where a cell is no number
    geographic: bool
    columns: Columns  # with the two axes as they were read
    placed: BoolArray  # (R,) the rows that have a usable position
    faults: dict[int, str]  # why the others have none


def read_positions(
    amounts: AmountReader, columns: Columns, geographic: bool | None, swap: bool
) -> Positions:
    """The positions in the sheet of ``amounts``, which gains the notices and the decimal mark."""
    sheet, notices = amounts.sheet, amounts.notices
    stated = all(getattr(columns, axis) == getattr(sheet.columns, axis) for axis in AXES)
    if geographic is None and stated:  # the format itself says what these columns hold
        geographic = sheet.geographic
    names = (columns.lon or columns.x, columns.lat or columns.y)
    east, north = (Axis(str(name), cells_of(sheet.table[name])) for name in names)
    guessed = geographic is None
    if east.name == north.name:
        east, north, geographic = _from_pairs(east, geographic, notices)
    elif columns.x and guessed:
        east, north, geographic = _from_x_and_y(east, north, notices)
    if guessed and geographic is False:
        notices.append(
            f"The values in {listing(map(quoted, dict.fromkeys(names)))} were read as plain "
            "distances. If they are degrees, switch to degrees. (--geographic)"
        )
    if swap:
        east, north = north, east
    if geographic is False:
        for name in filter(None, (east.name, north.name, columns.demand)):
            amounts.preview(name)
        axes, values = (east, north), np.column_stack([amounts.read(*east), amounts.read(*north)])
        placed = (np.abs(values) <= limits.MAX_NUMBER).all(axis=1)
        columns = replace(columns, lat=None, lon=None, x=east.name, y=north.name)
    else:
        own = ~looked_up_rows(sheet.table)  # only those show the user's decimal mark
        amounts.observe(north.cells.filter(own))
        amounts.observe(east.cells.filter(own))
        axes, values = (north, east), _degrees(sheet, north, east, notices)
        placed = _on_globe(values) & values.any(axis=1)
        columns, geographic = replace(columns, lat=north.name, lon=east.name, x=None, y=None), True
    unplaced = np.flatnonzero(~placed).tolist()
    faults = {row: _fault(axes, row, values[row], geographic) for row in unplaced}
    return Positions(values, geographic, columns, placed, faults)


def _fault(axes: tuple[Axis, Axis], row: int, values: FloatArray, geographic: bool) -> str:
    """Why a row has no usable position."""
    roles = ("latitude", "longitude") if geographic else ("x", "y")
    cells = [axis.cells[row].as_py() for axis in axes]
    if not any(cells):
        return "it has no coordinates"
    if axes[0].name == axes[1].name and not all(cells):
        return f"{quoted(max(cells))} is not a pair of coordinates"
    for role, cell, value, bound in zip(roles, cells, values, (90, 180), strict=True):
        if not cell:
            return f"its {role} is blank"
        if np.isnan(value):
            return f"its {role} {quoted(cell)} is not a number"
        if abs(value) > (bound if geographic else limits.MAX_NUMBER):
            limit = f"outside ±{bound}" if geographic else "too large"
            return f"its {role} {quoted(cell)} is {limit}"
    return "its latitude and longitude are both 0, which usually means that none was found"


def _on_globe(values: FloatArray) -> BoolArray:
    return np.asarray((np.abs(values[:, 0]) <= 90) & (np.abs(values[:, 1]) <= 180))


def _typical(axis: Axis) -> FloatArray:
    """A sample of the axis's numbers. Zeros mostly stand for failed look-ups."""
    cells = axis.cells.take(np.arange(0, len(axis.cells), max(1, len(axis.cells) // 2000)))
    values = read_angles(cells).values
    values = values[(np.abs(values) <= limits.MAX_NUMBER) & (values != 0)]
    return values if len(values) else np.zeros(1)


def _size(axis: Axis) -> float:
    return float(np.median(np.abs(_typical(axis))))


def _from_pairs(both: Axis, geographic: bool | None, notices: list[str]) -> tuple[Axis, Axis, bool]:
    """East, north and whether they are degrees, from one column of whole positions."""
    name, pairs = both.name, split_pairs(both.cells)
    first = Axis(name, pairs.first)
    # A lone number is no position, though it would read as both halves of one.
    second = Axis(name, pc.if_else(pairs.found, pairs.second, "").cast(TEXT))
    if geographic is None:
        whole = matching(first.cells.filter(pairs.found)[:1000], r"[+-]?\d+").all()
        named_x = words.says(name, "x|y|xy") and not _plainly_degrees(first, second)
        geographic = not (whole or named_x or max(_size(first), _size(second)) > 180)
    lead = read_angles(first.cells[:1000])
    named = words.axes_of(name)[:1] in (["lon"], ["x"]) or words.says(name, "lo?ng?lat|xy")
    if pairs.x_first or named or lead.longitude.any() or not geographic or _size(first) > 90:
        return first, second, geographic
    if not lead.latitude.any() and len(words.axes_of(name)) < 2:
        notices.append(
            f"In {quoted(name)}, the latitude was taken to come first. If not, swap them. (--swap)"
        )
    return second, first, geographic


def _from_x_and_y(x: Axis, y: Axis, notices: list[str]) -> tuple[Axis, Axis, bool]:
    """East, north and whether they are degrees, from two columns whose names do not say."""
    if not _plainly_degrees(x, y):
        return x, y, False
    east, north = (y, x) if _size(y) > 90 else (x, y)
    notices.append(
        f"The values look like degrees, so {quoted(east.name)} was read as longitude and "
        f"{quoted(north.name)} as latitude. If they are distances, switch to planar. (--planar)"
    )
    return east, north, True


def _plainly_degrees(x: Axis, y: Axis) -> bool:
    """Many decimals, a small span and far from the origin; or marked as angles."""
    samples = [axis.cells.filter(filled(axis.cells))[:1000] for axis in (x, y)]
    if all(len(cells) and matching(cells, r".*\d.*[°º].*").mean() > 0.5 for cells in samples):
        return True
    small, large = sorted((_size(x), _size(y)))
    span = max(np.ptp(np.quantile(_typical(a), [0.1, 0.9], method="nearest")) for a in (x, y))
    precise = max(map(decimal_places, samples)) >= 4
    return bool(precise and small <= 90 and large <= 180 and span < 15 and large > 3 * max(span, 1))


def _degrees(sheet: Sheet, north: Axis, east: Axis, notices: list[str]) -> FloatArray:
    lat, lon = read_angles(north.cells), read_angles(east.cells)
    if 2 * (lat.longitude & lon.latitude).sum() > filled(north.cells).sum():
        raise InputError(
            f"Latitude and longitude look swapped: {quoted(north.name)} is marked east or west, "
            f"and {quoted(east.name)} north or south. {_SWAP}"
        )
    values = np.column_stack([lat.values, lon.values])
    values[lat.longitude, 0] = values[lon.latitude, 1] = np.nan
    if lon.marked_o.any():
        values[lon.marked_o, 1] *= _side_of_o(east, values, lon, notices)
    notices += _apply_sides(sheet, north, values[:, 0], "(?i)n|north", "s|south")
    notices += _apply_sides(sheet, east, values[:, 1], "(?i)e|east", "w|west")
    _refuse_misplaced(sheet, north, east, values)
    longitudes = values[np.isfinite(values[:, 1]), 1]
    if len(longitudes) and longitudes.min() >= 0 and (longitudes > 180).mean() > 0.2:
        values[(values[:, 1] > 180) & (values[:, 1] <= 360), 1] -= 360
        notices.append("Longitudes from 180 to 360 were read as west of Greenwich.")
    inside = values[_on_globe(values)]
    if len(inside) and not -60 < np.median(inside[:, 0]) < 72:
        notices.append(f"The stops lie near a pole, so the coordinates may be swapped. {_SWAP}")
    return values


def _side_of_o(east: Axis, values: FloatArray, lon: Angles, notices: list[str]) -> int:
    """O is Ost or Oost, east, in German and Dutch, and west in the Romance languages."""
    others = east.cells.filter(lon.longitude & ~lon.marked_o)
    if len(others):
        return 1 if matching(others, "(?i).*W.*").any() else -1
    north, size = np.nan_to_num(np.median(values[lon.marked_o], axis=0))
    germanic = 45.5 < north < 56 and size < 18 and (size > 5.5 or north > 50)
    is_east = germanic or words.says(east.name, r"(geo)?lae?nge\w*|lengte\w*")
    notices.append(
        f"O after a longitude was read as {'east' if is_east else 'west'}. "
        f"If that is wrong, write {'W' if is_east else 'E'} in its place."
    )
    return 1 if is_east else -1


def _apply_sides(sheet: Sheet, axis: Axis, values: FloatArray, plus: str, minus: str) -> list[str]:
    """Give signs from a column of hemispheres beside the axis, or from a name like ``Lon (°W)``."""
    if (values < 0).any():
        return []
    if words.axis_of(axis.name) and words.says(axis.name, minus):
        values *= -1
        return [f"By its name, {quoted(axis.name)} was read as {minus.split('|')[1]}."]
    names = list(sheet.table.columns)
    after = names[names.index(axis.name) + 1 :][:1]
    after = [name for name in after if words.axis_of(name) or words.says(name, _HEMISPHERE)]
    for name in after + [name for name in names if words.axis_of(name) and name != axis.name]:
        sample = sample_of(sheet.table[name])
        if len(sample) and matching(sample, f"{plus}|{minus}").all():
            values[matching(cells_of(sheet.table[name]), f"(?i){minus}")] *= -1
            return [f"The signs of {quoted(axis.name)} come from {quoted(name)}."]
    return []


def _refuse_misplaced(sheet: Sheet, north: Axis, east: Axis, values: FloatArray) -> None:
    """Refuse faults of whole columns, under which even the rows that look right are wrong."""
    present = filled(north.cells) & filled(east.cells) & values.any(axis=1)
    eastward = (np.abs(values[:, 0]) <= 90) & (values[:, 1] > 0) & (values[:, 1] <= 360)
    outside = present & ~_on_globe(values) & ~eastward  # some count longitude from 0 to 360
    if not outside.any():
        return
    numeric = np.isfinite(values).all(axis=1) & present
    grouped = r"[+-]?\d{1,3}(?:(?:\.\d{3})+|(?:,\d{3})+)"
    thousands = outside & (matching(north.cells, grouped) & matching(east.cells, grouped))
    reversible = outside & _on_globe(values[:, ::-1])

    def example(rows: BoolArray) -> str:
        at = int(rows.argmax())
        return f"line {sheet.lines[at]} has {quoted(north.cells[at])} and {quoted(east.cells[at])}"

    fitting = values[numeric & ~outside, 0]
    polar = len(fitting) > 0 and np.median(np.abs(fitting)) > 72
    if 2 * reversible.sum() > numeric.sum() or (reversible.any() and polar):
        raise InputError(
            f"Latitude and longitude look swapped: {example(reversible)}, but a latitude lies "
            f"within ±90. {_SWAP}"
        )
    if 3 * thousands.sum() > present.sum():
        raise InputError(
            f"A spreadsheet has turned the coordinates into thousands: {example(thousands)}. "
            "The decimal point is lost. Import the original file with these columns as text, or "
            "with a point as the decimal mark, and save it again."
        )
    if 2 * (outside & numeric).sum() > numeric.sum():
        raise InputError(
            f"{quoted(north.name)} and {quoted(east.name)} do not hold degrees: "
            f"{example(outside & numeric)}. If they are distances, switch to planar. "
            "If they have lost their decimal mark, export them again as decimal degrees. (--planar)"
        )


class Outliers(NamedTuple):
    stops: IntArray  # the farthest first
    distances: FloatArray  # from the middle of all stops
    swapped: BoolArray  # which would lie among the others with their coordinates exchanged
    mirrored: BoolArray  # and which with a sign changed


def far_warning(
    coordinates: FloatArray, geographic: bool, ids: TextArray, lines: IntArray
) -> tuple[str, ...]:
    """A notice that names the stops which lie far off, if there are any."""
    far = find_outliers(coordinates, geographic)
    if not len(far.stops):
        return ()

    def named(stops: IntArray) -> str:
        return listing(f"{ids[stop]} (line {lines[stop]})" for stop in np.sort(stops))

    swapped, mirrored = far.stops[far.swapped], far.stops[far.mirrored & ~far.swapped]
    farthest = number(float(f"{far.distances[0]:.3g}")) + " km" * geographic
    subject = "A stop lies" if len(far.stops) == 1 else f"{len(far.stops):,} stops lie"
    return (
        f"{subject} far from the others, {farthest} at most: {named(far.stops)}. "
        "Check the coordinates."
        + (f" They look swapped for {named(swapped)}." if len(swapped) else "")
        + (f" A sign looks wrong for {named(mirrored)}." if len(mirrored) else ""),
    )


def find_outliers(coordinates: FloatArray, geographic: bool) -> Outliers:
    """Those beyond a wide gap in the distances from the middle.

    They are at most a quarter of the stops or, as far off as another continent, under a half.
    """
    sample = coordinates[:: max(1, len(coordinates) // 5000)]
    middle = np.quantile(sample, 0.5, axis=0, method="nearest")
    parts = np.array_split(coordinates, 1 + len(coordinates) // 50_000)  # to save memory
    away = np.concatenate([distances(part, middle, geographic) for part in parts])
    order = np.argsort(away)[len(away) // 2 :]  # the outer half
    inner, far = away[order[:-1]], away[order[1:]]
    apart = far > _NEAR_KM if geographic else inner > 0
    few = np.arange(len(far), 0, -1) <= len(away) // 4
    apart &= few | ((far > _OVERSEAS_KM) & geographic)
    for gap in np.flatnonzero(apart & (far > _MIRRORED_GAP * inner)):
        stops = order[gap + 1 :][::-1]
        flips = [distances(coordinates[stops] * signs, middle, geographic) for signs in _SIGNS]
        mirrored = (np.min(flips, axis=0) <= inner[gap]) & geographic
        if far[gap] > _GAP * inner[gap] or mirrored.all():
            turned = distances(coordinates[stops, ::-1], middle, geographic)
            swapped = turned <= np.where(mirrored, np.min(flips, axis=0), 3 * inner[gap])
            return Outliers(stops, away[stops], swapped, mirrored)
    nothing = np.zeros(0, dtype=bool)
    return Outliers(order[:0], away[:0], nothing, nothing)
