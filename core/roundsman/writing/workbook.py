"""The plan as an Excel workbook: a summary, the whole table, and a sheet for each vehicle."""

import io
from collections.abc import Iterable, Sequence
from typing import Any

import xlsxwriter

from roundsman.errors import InputError
from roundsman.model.stops import Stops
from roundsman.model.trips import Trip
from roundsman.planning.plan import Plan
from roundsman.reading.plan_layout import PLAN_COLUMNS
from roundsman.writing.table import Value, typed_columns

_MAX_ROWS = 1_048_575  # under the header
_MAX_TEXT = 32_767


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
    columns = typed_columns(plan)
    with xlsxwriter.Workbook(buffer, {"in_memory": True}) as book:
        _summary(_Tab(book, "Summary"), plan)
        _Tab(book, "Plan").whole_table(list(columns), zip(*columns.values(), strict=True))
        for vehicle, day in plan.days.items():
            _vehicle(_Tab(book, f"Vehicle {vehicle}"), plan, day, columns)
    return buffer.getvalue()


class _Tab:
    """A worksheet that is filled from the top, and never takes text for a formula or a link."""

    def __init__(self, book: Any, name: str) -> None:
        self._sheet = book.add_worksheet(name)
        self._bold = book.add_format({"bold": True, "bottom": 1, "bg_color": "#E8EEF2"})
        self._plain = book.add_format()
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

    def _put(self, column: int, value: str | float, style: Any) -> None:
        if not isinstance(value, str):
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
    tab.line(["Stops", len(stops)])
    tab.line(["Rows not planned", len(stops.skipped)])
    tab.line(["Vehicles", plan.vehicles])
    tab.line(["Trips", len(plan.trips)])
    tab.line([_measure("Total distance", plan), _rounded(plan.distance)])
    tab.line([_measure("Busiest vehicle", plan), _rounded(plan.longest)])
    for depot in plan.problem.depots:
        tab.line(["Depot", *(round(value, 7) for value in depot.position)])
    tab.line()
    names = ["Vehicle", "Trip", "Stops", "Load", _measure("Distance", plan), "Minutes" * timed]
    tab.line(names, heading=True)
    for trip in plan.trips:
        amounts = map(_rounded, (trip.load, trip.distance, trip.minutes))
        tab.line([trip.vehicle, trip.number, len(trip.stops), *amounts])
    if stops.skipped:
        tab.line()
        tab.line(["Line not planned", "Reason"], heading=True)
        for skipped in stops.skipped[: _MAX_ROWS - len(plan.trips) - 20]:
            tab.line([skipped.line, skipped.reason])


def _vehicle(tab: _Tab, plan: Plan, day: list[Trip], columns: dict[str, list[Value]]) -> None:
    own = {name: values for name, values in columns.items() if name not in PLAN_COLUMNS}
    timed = day[0].schedule.arrivals is not None
    rows = [
        [
            trip.number,
            place + 1,
            *(values[row] for values in own.values()),
            _rounded(trip.schedule.legs[place]),
            None if trip.schedule.arrivals is None else round(trip.schedule.arrivals[place + 1]),
        ]
        for trip in day
        for place, row in enumerate(plan.problem.stops.rows[trip.stops])
    ]
    names = ["trip", "sequence", *own, _measure("leg", plan), *["arrival (minutes)"] * timed]
    tab.whole_table(names, rows)
