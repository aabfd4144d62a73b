"""The Stops page's row of choices: which column is which, and how to read it."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np
import streamlit as st

from roundsman._support.phrases import clock, number
from roundsman.dashboard import widgets
from roundsman.dashboard.document.draft import Draft
from roundsman.dashboard.document.table import Table
from roundsman.dashboard.runtime import state
from roundsman.dashboard.stops import editing
from roundsman.model.stops import Stops
from roundsman.plots.timeline import hours
from roundsman.reading.formats.workbooks import sheet_names

_AXES = {"lat": "Latitude", "lon": "Longitude", "x": "x", "y": "y"}
_DAY = {
    "opens": ("Opens", "Service starts no sooner. On a depot, its hours."),
    "closes": ("Closes", "Service starts by then."),
    "window": ("Window", "Both in one cell, once or more: 08:00-12:00, 14:00-18:00."),
    "service": ("Service", "The time at the stop. A blank takes the sidebar's."),
    "pickup": ("Pick-up", "What is collected there, and carried to the end of the trip."),
    "prize": ("Prize", "What leaving the stop out costs. A blank must be served."),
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


def show(table: Table) -> None:
    draft = table.draft
    tabs = draft.sheet.tabs if draft else sheet_names(table.source.data)
    with st.container(horizontal=True, vertical_alignment="bottom", key="column-choices"):
        if len(tabs) > 1:
            sheets = {name: name for name in tabs}
            _choice("Sheet", sheets, table.tab, partial(state.set_source, table.source))
        if draft is not None:
            _columns(draft)
        if not table.source.project:
            _encoding(table, is_text=not tabs)
    if draft is not None:
        _switches(table, draft)
        _day(draft)


def _set(label: str, **options: Any) -> None:
    editing.mend(label, ("options", options))


def _choice(
    label: str, options: Mapping[Any, str], value: Any, take: Callable[[Any], None], **more: Any
) -> None:
    key = f"stops-{label}"
    st.session_state[key] = value if value in options else None
    st.selectbox(
        label,
        list(options),
        index=0 if value in options else None,
        format_func=lambda option: options.get(option, ""),
        key=key,
        placeholder="Choose",
        on_change=lambda: None if st.session_state[key] is None else take(st.session_state[key]),
        **more,
    )


def _encoding(table: Table, is_text: bool) -> None:
    """Offered only where the encoding may be at fault."""
    draft = table.draft
    unreadable = is_text and (draft is None or draft.stops is None)
    if table.encoding or unreadable or (draft and draft.sheet.encoding_guessed):
        _choice(
            "Encoding",
            _ENCODINGS,
            table.encoding or "",
            partial(editing.read_again, "choose the encoding"),
            disabled=bool(draft and draft.mended),
            help="Reads the file again, so choose it before you change the table.",
        )


def _columns(draft: Draft) -> None:
    names = {name: name for name in draft.sheet.table.columns}
    _choice("Id", {"": "Row number", **names}, draft.columns.id or "", _setter("id"))
    for axis, name in draft.axes.items():
        _choice(_AXES[axis], names, name, _setter(axis))
    _choice("Demand", {"": "1 per stop", **names}, draft.columns.demand or "", _setter("demand"))
    _choice(
        "Decimal mark",
        _MARKS,
        draft.options.get("decimal") or "",
        lambda mark: _set("choose the decimal mark", decimal=mark or None),
    )


def _day(draft: Draft) -> None:
    """The columns of a working day: out of the way, unless the file has some."""
    stops, chosen = draft.stops, {role: getattr(draft.columns, role) for role in _DAY}
    names = {"": "None"} | {name: name for name in draft.sheet.table.columns}
    label = "Hours, service, pick-ups and prizes"
    with (
        st.expander(
            label, expanded=any(chosen.values()), icon=":material/schedule:", type="compact"
        ),
        st.container(horizontal=True, key="day-choices"),
    ):
        for role, (title, meaning) in _DAY.items():
            with st.container(gap=None):
                _choice(title, names, chosen[role] or "", _setter(role), help=meaning)
                if stops is not None and chosen[role]:
                    st.caption(widgets.plain(_example(stops, role, chosen[role])))


def _example(stops: Stops, role: str, column: str) -> str:
    """The column's unit, and how its first filled cell was read."""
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


def _setter(role: str) -> Callable[[str], None]:
    if role in _AXES:
        return lambda name: editing.mend("choose a column", ("axis", [role, name]))
    return lambda name: _set("choose a column", **{role: name})


def _switches(table: Table, draft: Draft) -> None:
    def switch() -> None:
        _set("switch the coordinates", geographic=st.session_state["stops-kind"])

    with st.container(horizontal=True, vertical_alignment="center"):
        st.session_state["stops-kind"] = draft.geographic
        st.segmented_control(
            "Coordinates",
            list(_KINDS),
            format_func=_KINDS.__getitem__,
            required=True,
            key="stops-kind",
            on_change=switch,
            label_visibility="collapsed",
        )
        st.button(
            "Swap latitude and longitude" if draft.geographic else "Swap x and y",
            icon=":material/swap_horiz:",
            type="primary" if "look swapped:" in str(draft.outcome) else "secondary",
            key="stops-swap",
            on_click=lambda: _set("swap the coordinates", swap=not draft.options.get("swap")),
        )
        st.space("stretch")
        st.button(
            "Back to the file",
            icon=":material/restart_alt:",
            key="stops-again",
            help="Forget every change and choice made here.",
            disabled=not (table.mends or table.encoding),
            on_click=lambda: editing.read_again("go back to the file"),
        )
