"""The plan as an Excel workbook: a summary, the whole table, and a sheet for each vehicle."""

import datetime
import io
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import xlsxwriter

from roundsman.errors import InputError
from roundsman.model.stops import Stops
from roundsman.model.trips import Trip
from roundsman.planning.plan import Plan
from roundsman.reading.plan_layout import DAY_COLUMNS
from roundsman.writing.itinerary import (
    break_before,
    break_note,
    driven_places,
    printable,
    stop_titles,
)
from roundsman.writing.table import Value, time_cell, typed_columns

_MAX_ROWS = 1_048_575  # under the header
_MAX_TEXT = 32_767
_MAX_SHEET_NAME = 31
_FORMATS = {
    datetime.datetime: "yyyy-mm-dd hh:mm",
    datetime.date: "yyyy-mm-dd",
    datetime.time: "hh:mm",
    datetime.timedelta: "[hh]:mm",
}


def check_fits(stops: Stops) -> None:
    if len(stops.table) > _MAX_ROWS:
        raise InputError(
            f"A workbook holds {_MAX_ROWS:,} rows, and the plan has {len(stops.table):,}. "
            "Write it as .csv."
        )
    for name, cells in stops.table.items():
        if cells.str.len().max() > _MAX_TEXT:
            raise InputError(
                f"A workbook's cell holds {_MAX_TEXT:,} characters, and one in '{name}' has more. "
                "Write the plan as .csv."
            )


def workbook_bytes(plan: Plan) -> bytes:
    buffer = io.BytesIO()
    columns = typed_columns(plan, moments=True)
    with xlsxwriter.Workbook(buffer, {"in_memory": True}) as book:
        _summary(_Tab(book, "Summary"), plan)
        _Tab(book, "Plan").whole_table(list(columns), zip(*columns.values(), strict=True))
        for name, day in zip(_sheet_names(plan), plan.days.values(), strict=True):
            _vehicle(_Tab(book, name), plan, day, columns)
    return buffer.getvalue()


def _sheet_names(plan: Plan) -> Iterator[str]:
    """The vehicles' names as far as Excel allows. A number tells apart those that then collide."""
    taken = {"", "summary", "plan", "history"}
    for vehicle in plan.days:
        name = re.sub(r"[][:*?/\\]", " ", printable(plan.problem.fleet.name(vehicle - 1)))
        name = name[:_MAX_SHEET_NAME].strip(" '")
        while name.casefold() in taken:
            name = f"{vehicle} {name}"[:_MAX_SHEET_NAME].strip(" '")
        taken.add(name.casefold())
        yield name


class _Tab:
    """A worksheet that is filled from the top, and never takes text for a formula or a link."""

    def __init__(self, book: Any, name: str) -> None:
        self._sheet = book.add_worksheet(name)
        self._bold = book.add_format({"bold": True, "bottom": 1, "bg_color": "#E8EEF2"})
        self._plain = book.add_format()
        self._moments = {k: book.add_format({"num_format": f}) for k, f in _FORMATS.items()}
        self._row = 0
        self._widths: dict[int, int] = {}
        self._sheet.set_landscape()
        self._sheet.fit_to_pages(1, 0)
        self._sheet.set_footer("&C&A, page &P of &N")

    def line(self, values: Iterable[Value] = (), heading: bool = False) -> None:
        for column, value in enumerate(values):
            if value is None or value == "":
                continue
            self._put(column, value, self._bold if heading else None)
            width = min(len(str(value)) + 3, 45)
            if self._row < 200 and width > self._widths.get(column, 9):
                self._widths[column] = width
                self._sheet.set_column(column, column, width)
        self._row += 1

    def whole_table(self, names: Sequence[str], rows: Iterable[Iterable[Value]]) -> None:
        self.line(names, heading=True)
        for row in rows:
            self.line(row)
        self._sheet.freeze_panes(1, 0)
        self._sheet.repeat_rows(0)
        self._sheet.autofilter(0, 0, self._row - 1, len(names) - 1)

    def _put(self, column: int, value: Value, style: Any) -> None:
        if type(value) in _FORMATS:
            self._sheet.write_datetime(self._row, column, value, self._moments[type(value)])
        elif not isinstance(value, str):
            self._sheet.write_number(self._row, column, value, style)
        elif value.startswith("<r>"):  # XlsxWriter would pass this on as its own markup
            self._sheet.write_rich_string(self._row, column, value[:1], self._plain, value[1:])
        else:
            self._sheet.write_string(self._row, column, value, style)


def _measure(name: str, plan: Plan) -> str:
    unit = plan.problem.travel.unit
    return f"{name} ({unit})" if unit else name


def _rounded(value: float | None) -> float | None:
    return None if value is None else round(float(value), 2 if abs(value) >= 1 else 6)


def _summary(tab: _Tab, plan: Plan) -> None:
    stops, timed = plan.problem.stops, plan.problem.travel.has_clock
    tab.line(["Plan for", stops.name], heading=True)
    for caveat in plan.caveats:
        tab.line(["Note", caveat])
    tab.line(["Stops", len(stops)])
    if plan.problem.optional.any():
        tab.line(["Stops left out", len(plan.left_out)])
    tab.line(["Rows not planned", len(stops.skipped)])
    tab.line(["Vehicles", plan.vehicles])
    tab.line(["Trips", len(plan.trips)])
    tab.line([_measure("Total distance", plan), _rounded(plan.distance)])
    tab.line([_measure("Busiest vehicle", plan), _rounded(plan.longest)])
    if plan.problem.objective == "cost":
        tab.line(["Cost", _rounded(plan.cost)])
    for depot in plan.problem.depots:
        tab.line(["Depot", *(round(value, 7) for value in depot.position), depot.name])
    tab.line()
    names = ["Vehicle", "Trip", "Stops", "Load", _measure("Distance", plan), "Minutes" * timed]
    tab.line([*names, "Name", *["Leaves", "Ends"] * timed], heading=True)
    for trip in plan.trips:
        name, times = plan.problem.fleet.name(trip.vehicle - 1), trip.schedule.departures
        amounts = map(_rounded, (trip.load, trip.distance, trip.minutes))
        hours = [] if times is None else [time_cell(times[0]), time_cell(times[-1])]
        tab.line([trip.vehicle, trip.number, len(trip.stops), *amounts, name, *hours])
    if len(plan.left_out):
        tab.line()
        tab.line(["Stop left out", "Reason"], heading=True)
        for row in zip(stop_titles(stops, plan.left_out), plan.reasons.values(), strict=True):
            tab.line(row)
    if stops.skipped:
        tab.line()
        tab.line(["Line not planned", "Reason"], heading=True)
        for skipped in stops.skipped[: _MAX_ROWS - len(plan.trips) - 20]:
            tab.line([skipped.line, skipped.reason])


def _vehicle(tab: _Tab, plan: Plan, day: list[Trip], columns: dict[str, list[Value]]) -> None:
    """The day in driving order, from each departure to each drive back, so that legs add up."""
    problem, stops = plan.problem, plan.problem.stops
    own = dict(list(columns.items())[: stops.table.shape[1]])
    timed = problem.travel.has_clock
    rows: list[list[Value]] = []
    for trip in day:
        schedule, resting = trip.schedule, break_before(trip)
        if schedule.departures is not None:
            leaving = f"leave {problem.place_name(schedule.places[0])}"
            blanks = [None] * (len(own) + 5)  # up to the column "departure"
            rows.append([trip.number, *blanks, time_cell(schedule.departures[0]), leaving])
        for rank, place in enumerate(driven_places(trip)[1:], start=1):
            is_stop = place < len(stops)
            row = stops.rows[place] if is_stop else problem.depots[place - len(stops)].row
            cells = [None if row is None else values[row] for values in own.values()]
            remarks = [f"drive to {problem.place_name(place)}"] * (not is_stop)
            remarks += [break_note(plan, trip)] * (rank == resting)
            times = (schedule.arrivals, schedule.starts, schedule.departures)
            minutes = [each[rank] for each in times if each is not None]
            clocks = [*(round(first) for first in minutes[:1]), *map(time_cell, minutes)]
            leg = _rounded(schedule.legs[rank - 1])
            rows.append(
                [trip.number, rank if is_stop else None, *cells, leg, *clocks, "; ".join(remarks)]
            )
    clock_names = ["arrival (minutes)", *DAY_COLUMNS[1:]] * timed
    tab.whole_table(["trip", "sequence", *own, _measure("leg", plan), *clock_names, "note"], rows)
