"""The Stops page's row of choices: which column is which, and how to read it."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import streamlit as st

from roundsman.dashboard.document.draft import Draft
from roundsman.dashboard.document.table import Table
from roundsman.dashboard.runtime import state
from roundsman.dashboard.stops import editing
from roundsman.reading.formats.workbooks import sheet_names

_AXES = {"lat": "Latitude", "lon": "Longitude", "x": "x", "y": "y"}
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
