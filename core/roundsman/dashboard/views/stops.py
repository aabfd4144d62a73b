"""The parts of the Stops page: which column is which, the table to mend, and the map."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import streamlit as st

from roundsman._support.arrays import IntArray, Point
from roundsman._support.phrases import clock, count, number
from roundsman.dashboard import state, widgets
from roundsman.dashboard.document.session import Session
from roundsman.dashboard.document.table import Draft, Table, new_token
from roundsman.errors import InputError
from roundsman.model.geometry import centre
from roundsman.model.stops import DAY_ROLES, Stops
from roundsman.plots.stops import located_figure
from roundsman.plots.timeline import hours
from roundsman.preparation.fleets import fleet_table, position_of
from roundsman.reading.address_columns import address_columns
from roundsman.reading.formats.workbooks import sheet_names
from roundsman.reading.locating import OF_ADDRESS

_AXES = {"lat": "Latitude", "lon": "Longitude", "x": "x", "y": "y"}
_DAY = {
    "opens": ("Opens", "Service starts no sooner. On a depot, its hours."),
    "closes": ("Closes", "Service starts by then."),
    "window": ("Window", "Both in one cell, once or more: 08:00-12:00, 14:00-18:00."),
    "service": ("Service", "The time at the stop. A blank takes the sidebar's."),
    "pickup": ("Pick-up", "What is collected there, and carried to the end of the trip."),
    "prize": ("Prize", "What leaving the stop out costs. A blank must be served."),
    "date": ("Date", "The day of delivery, or a run's number. Each day is planned by itself."),
    "customer": ("Customer", "Rows with one value are one customer. With none, one place is."),
}
_KINDS = {True: "Degrees", False: "Planar"}
_MARKS = {"": "Automatic", ".": "Point: 1.5", ",": "Comma: 1,5"}
_ENCODINGS = {
    "": "Automatic",
    "utf-8": "UTF-8",
    "utf-16-le": "UTF-16",
    "cp1252": "Western",
    "mac-roman": "Western, Mac",
    "cp850": "Western, DOS",
    "cp1250": "Central European",
    "cp1257": "Baltic",
    "cp1251": "Cyrillic",
    "cp1253": "Greek",
    "cp1254": "Turkish",
    "cp1255": "Hebrew",
    "cp1256": "Arabic",
    "cp874": "Thai",
    "cp932": "Japanese",
    "cp949": "Korean",
    "gb18030": "Chinese, simplified",
    "cp950": "Chinese, traditional",
}
_MOST_ROWS = 5_000
_MOST_REASONS = 5
_VIEW = "stops-view"
TEMPLATE = (
    b"id,name,address,latitude,longitude,demand\r\n"
    b"depot,Warehouse,1 Dock Road,52.3960,4.8380,\r\n"
    b"A1,Bakery,12 Market Street,52.3731,4.8922,40\r\n"
    b"A2,Pharmacy,3 Church Lane,52.3584,4.8811,12.5\r\n"
    b"A3,Bookshop,78 Canal Side,52.3667,4.9265,25\r\n"
)


def mend(label: str, **mends: Any) -> None:
    """Make all of these mends (see `Table.mended`) or, if one is refused, none."""
    document, note = state.document(), ""
    with widgets.refusable("stops"):
        for kind, details in mends.items():
            document = document.mended(kind, details)
        if "depots" in mends:
            document = document.with_settings({"depot": None})
        if "remove" in mends:  # rows that a wrong choice of column hides take no rule with them
            document, note = document.without_rules_on(state.document())
        state.change(label, document, note)


def _read_again(label: str, encoding: str | None = None) -> None:
    """Read the file as it came, or in another encoding."""
    document = state.document()
    table = Table(document.table.source, document.table.sheet, encoding or None)
    state.change(label, document.with_table(table))


def column_choices(table: Table) -> None:
    """How the file is read. The encoding is offered only where it may be at fault."""
    draft = table.draft
    tabs = draft.sheet.tabs if draft else sheet_names(table.source.data)
    with widgets.row("bottom", key="column-choices"):
        if len(tabs) > 1:
            sheets = {name: name for name in tabs}
            _choice("Sheet", sheets, table.tab, partial(state.apply, Session.open, table.source))
        if draft is not None:
            _columns(draft)
        unreadable_text = not tabs and (draft is None or draft.stops is None)
        in_doubt = table.encoding or unreadable_text or (draft and draft.sheet.encoding_guessed)
        if in_doubt and not table.source.project:
            hint = "Reads the file again, so choose it before you change the table."
            take = partial(_read_again, "choose the encoding")
            locked = any(
                kind in ("cells", "depots", "remove", "add", "cancel") for kind, _ in table.mends
            )
            _choice("Encoding", _ENCODINGS, table.encoding or "", take, disabled=locked, help=hint)
    if draft is not None:
        if draft.stops is None or draft.rows is not None or draft.sheet.address == ():
            _address(draft)
        _switches(table, draft)
        _day(draft)


def _set_option(label: str, name: str, value: Any) -> None:
    """Set one option of `stops_from_sheet`."""
    mend(label, options={name: value})


def _set_axis(axis: str, name: str) -> None:
    mend("choose a column", axis=[axis, name])


def _choice(
    label: str, options: Mapping[Any, str], value: Any, take: Callable[[Any], None], **more: Any
) -> None:
    """A list that shows ``value`` or, if that is not among the options, asks for one."""

    def choose(chosen: Any) -> None:
        if chosen is not None:
            take(chosen)

    index, value = (0, value) if value in options else (None, None)
    more |= {"placeholder": "Choose", **widgets.bound(f"stops-{label}", value, choose)}
    st.selectbox(label, list(options), index, lambda each: options.get(each, ""), **more)


def _column(draft: Draft, label: str, role: str, blank: str, **more: Any) -> None:
    """The choice of a column that may be left out. ``blank`` says what that means."""
    names = {"": blank} | {name: name for name in draft.sheet.table.columns}
    take = partial(_set_option, "choose a column", role)
    _choice(label, names, getattr(draft.columns, role) or "", take, **more)


def _columns(draft: Draft) -> None:
    _column(draft, "Id", "id", "Row number")
    names = {name: name for name in draft.sheet.table.columns}
    for axis, name in draft.axes.items():
        _choice(_AXES[axis], names, name, partial(_set_axis, axis))
    _column(draft, "Demand", "demand", "1 per stop")
    take = partial(_set_option, "choose the decimal mark", "decimal")
    _choice("Decimal mark", _MARKS, draft.options.get("decimal") or "", lambda m: take(m or None))


def _address(draft: Draft) -> None:
    def take(names: list[str]) -> None:
        mend("choose the address", address=names)

    binding = widgets.bound("stops-address", list(address_columns(draft.sheet)), take)
    hint = "A row without coordinates is looked up by these columns: street, number, town."
    st.multiselect("Address", list(draft.sheet.table), placeholder="None", help=hint, **binding)


def _day(draft: Draft) -> None:
    """The columns of a working day: out of the way, unless the file has some."""
    stops, chosen = draft.stops, {role: getattr(draft.columns, role) for role in _DAY}
    label, icon = "Hours, service, pick-ups, prizes and days", ":material/schedule:"
    in_use = any(chosen[role] for role in DAY_ROLES) or bool(stops and stops.days[1:])
    folded = st.expander(label, expanded=in_use, icon=icon, type="compact")
    with folded.container(horizontal=True, key="day-choices"):
        for role, (title, meaning) in _DAY.items():
            with st.container(gap=None):
                _column(draft, title, role, "None", help=meaning)
                if stops is not None and chosen[role]:
                    st.caption(widgets.plain(_example(stops, role, chosen[role])))


def _example(stops: Stops, role: str, column: str) -> str:
    """The column's unit, and how its first filled cell was read."""
    if role == "date":
        return f"{count(len(stops.days), 'day')}, from {stops.days[0]:.30}."
    if role == "customer":
        return f"{count(int(stops.customers.max()) + 1, 'customer')}."
    cells = stops.table[column].iloc[stops.rows]
    filled = np.flatnonzero(cells.str.strip() != "")
    values = stops.windows if role in ("opens", "closes", "window") else getattr(stops, role)
    if values is None or not len(filled):
        return "Every cell is blank."
    value = values[filled[0]]
    if role == "window":
        read = ", ".join(hours(*window) for window in np.unique(value, axis=0)) or "any time"
    elif role in ("opens", "closes"):
        time = value[0, 0] if role == "opens" else value[-1, 1]
        read = clock(time) if np.isfinite(time) else "any time"
    else:
        read = number(value) + " minutes" * (role == "service")
    cell, notation = cells.iloc[filled[0]], stops.notations.get(column)
    unit = f"In {notation.unit}: " if notation and notation.unit and ":" not in cell else ""
    return f"{unit}“{cell:.30}” is {read}."


def _switches(table: Table, draft: Draft) -> None:
    switch = partial(_set_option, "switch the coordinates", "geographic")
    go_back = partial(_read_again, "go back to the file")
    swap = partial(_set_option, "swap the coordinates", "swap", not draft.options.get("swap"))
    with widgets.row():
        kinds = widgets.named(_KINDS) | widgets.bound("stops-kind", draft.geographic, switch)
        st.segmented_control("Coordinates", required=True, **kinds, **widgets.NO_LABEL)
        label = "Swap latitude and longitude" if draft.geographic else "Swap x and y"
        kind = "primary" if "look swapped:" in str(draft.outcome) else "secondary"
        widgets.button(label, "swap_horiz", None, swap, key="stops-swap", type=kind)
        st.space("stretch")
        hint, changed = "Forget every change and choice made here.", table.mends or table.encoding
        looks = {"key": "stops-again", "type": "secondary", "disabled": not changed}
        widgets.button("Back to the file", "restart_alt", hint, go_back, **looks)


def report(draft: Draft) -> None:
    """Why the table cannot be read, or else its skipped rows and what was guessed."""
    widgets.show_refusal("stops")
    if isinstance(draft.outcome, InputError):
        widgets.error(draft.outcome)
        return
    if skipped := [
        each for each in draft.outcome.skipped if not each.reason.startswith(OF_ADDRESS)
    ]:
        lines = [f"Line {row.line}: {row.reason}." for row in skipped[:_MOST_REASONS]]
        more = len(skipped) - len(lines)
        lead = f"**{count(len(skipped), 'row')} will not be planned.** Mend or remove them below."
        listed = "".join(f"  \n{widgets.plain(line)}" for line in lines)
        widgets.warning(lead + listed + f"  \nAnd {more:,} more." * (more > 0))
    widgets.notices(draft.outcome.notices, fold=True)


@dataclass
class _View:
    """The rows on show. While only the editor changes them, their order and its key stay the same.

    The editor then stays where it was scrolled to. A new key also clears the edits it remembers.
    """

    draft: Draft
    search: str
    rows: IntArray
    found: int
    key: str = field(default_factory=lambda: f"stops-table-{new_token()}")


def grid(draft: Draft, height: int) -> None:
    box = {"placeholder": f"Find among {count(len(draft.sheet.table), 'row')}", **widgets.NO_LABEL}
    search = st.text_input("Find", key="stops-search", icon=":material/search:", **box).strip()
    view: _View | None = st.session_state.get(_VIEW)
    if view is None or view.draft is not draft or view.search != search:
        view = _View(draft, search, *draft.rows_to_show(search, _MOST_ROWS))
        st.session_state[_VIEW] = view
    names, frame = draft.sheet.table.columns, _frame(draft, view.rows)
    st.data_editor(
        frame,
        key=view.key,
        height=min(height - 56, 35 * max(len(frame), 1) + 38),
        hide_index=True,
        disabled=["line", "problem"],
        column_order=[name for name in frame.columns if name != "problem" or draft.faults],
        column_config={
            "line": st.column_config.TextColumn("Line", alignment="right", width=52, pinned=True),
            "depot": st.column_config.CheckboxColumn("Depot", width=74),
            "remove": st.column_config.CheckboxColumn("Remove", width=86),
            "problem": st.column_config.TextColumn("Problem", width=130),
            **{str(i): st.column_config.TextColumn(name) for i, name in enumerate(names)},
        },
        on_change=lambda: _apply(view),
    )
    more = view.found > len(frame)
    shown = f"Showing {len(frame):,} of {view.found:,} rows; search for others. " * more
    st.caption(f"{shown}Double-click a cell to mend it.")


def _frame(draft: Draft, rows: IntArray) -> pd.DataFrame:
    """Our columns, then the user's. Theirs go by position, so that no names can clash."""
    marks = np.where(np.isin(rows, list(draft.faults)), "⚠ ", "")
    ours = {
        "line": np.char.add(marks, draft.sheet.lines[rows].astype(str)),
        "depot": np.isin(rows, draft.depot_rows),
        "remove": False,
        "problem": pd.array([draft.faults.get(row, "") for row in rows.tolist()], dtype="str"),
    }
    theirs = draft.sheet.table.iloc[rows].reset_index(drop=True)
    return pd.DataFrame(ours).join(theirs.set_axis(list(map(str, range(theirs.shape[1]))), axis=1))


def _new_edits(view: _View) -> dict[int, dict[str, Any]]:
    """By the table's row: what the editor remembers, and the draft does not have."""
    frame, edits = _frame(view.draft, view.rows), st.session_state[view.key]["edited_rows"]
    new: dict[int, dict[str, Any]] = {}
    for shown, cells in edits.items():
        for column, value in cells.items():
            if (value or "") != (frame[column].iloc[int(shown)] or ""):
                new.setdefault(int(view.rows[int(shown)]), {})[column] = value or ""
    return new


def _apply(view: _View) -> None:
    draft, edits = view.draft, _new_edits(view)
    names = draft.sheet.table.columns
    typed = {
        row: {names[int(column)]: text for column, text in cells.items() if column.isdecimal()}
        for row, cells in edits.items()
    }
    mends: dict[str, Any] = {}
    if any(typed.values()):
        mends["cells"] = [pair for pair in typed.items() if pair[1]]
    if ticks := {row: cells["depot"] for row, cells in edits.items() if "depot" in cells}:
        mends["depots"] = _ticked(draft, ticks)
    if removed := [row for row, cells in edits.items() if cells.get("remove")]:
        mends["remove"] = removed
    if mends:
        mend("remove rows" if removed else "mend the table", **mends)
    view.draft = state.document().table.draft or draft
    if removed or _new_edits(view):
        del st.session_state[_VIEW]


def _ticked(draft: Draft, ticks: dict[int, bool]) -> list[int]:
    """A tick moves the depot. With a fleet table, which can name several, it adds one."""
    depots, stops = draft.depot_rows, draft.stops
    fleet = fleet_table(stops, state.values()["fleet"]) if stops else None
    several = len(depots) > 1 or fleet is not None
    kept = [row for row in depots if ticks.get(row, several)]
    return kept + [row for row, ticked in ticks.items() if ticked]


def picture(stops: Stops, height: int) -> None:
    depot, origin = _depot(stops)
    figure = located_figure(stops, depot, height)
    key = f"stops-map-{stops.fingerprint[:16]}-{depot}"
    widgets.chart(figure, key, on_select="rerun")
    picked = np.unique(widgets.clicked(key))
    if len(picked):
        _actions(stops, picked.astype(np.int64))
    else:
        several = len(stops.depots) > 1
        which = "squares are the depots. The first is" if several else "square is the depot:"
        where = f"{depot[0]:.7g}, {depot[1]:.7g}"
        st.caption(f"The {which} {origin}, at {where}. Click a stop to pick another.")


def _depot(stops: Stops) -> tuple[Point, str]:
    chosen: Point | str | None = state.values()["depot"]
    chosen = position_of(stops, chosen) if isinstance(chosen, str) else chosen
    if chosen is not None and not (stops.geographic and (np.abs(chosen) > (90, 180)).any()):
        return chosen, "as set in the sidebar"
    if stops.depot is not None:
        return stops.depot, "from the table"
    return centre(stops.coordinates, stops.geographic), "the stops' centre"


def _actions(stops: Stops, picked: IntArray) -> None:
    rows = stops.rows[picked].tolist()
    others = [depot.row for depot in stops.depots] if stops.depots[1:] else []

    def start_here() -> None:
        place = tuple(stops.coordinates[picked[0]].tolist())
        state.change("move the depot", state.document().with_settings({"depot": place}, "stops"))

    with widgets.row():
        name = stops.ids[picked[0]] if len(picked) == 1 else count(len(picked), "stop")
        st.markdown(f"**{widgets.plain(name)}**", width="content")
        if len(picked) == 1:
            label = "Make it a depot" if others else "Make it the depot"
            make_depot = partial(mend, "pick the depot", depots=[*others, *rows])
            st.button(label, help="It is no longer a stop.", on_click=make_depot)
            hint = "The depot moves here, and this stop is still delivered to."
            st.button("Start trips here", help=hint, on_click=start_here)
        st.button("Remove", on_click=partial(mend, "remove stops", remove=rows))
