"""The Stops page's row of choices: which column is which, and how to read it."""

from collections.abc import Callable, Mapping
from typing import Any

import streamlit as st

from roundsman.dashboard.runtime import state
from roundsman.dashboard.stops import editing
from roundsman.dashboard.stops.draft import Draft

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


def show(desk: editing.Desk) -> None:
    with st.container(horizontal=True, vertical_alignment="bottom"):
        if len(desk.tabs) > 1:
            tab = desk.drafts[-1].sheet.tab if desk.drafts else state.reading().get("sheet")
            tabs = {name: name for name in desk.tabs}
            _choice("Sheet", tabs, tab, lambda name: editing.start_again(sheet=name))
        if desk.drafts:
            _columns(desk.drafts[-1])
        _encoding(desk)
    if desk.drafts:
        _switches(desk.drafts[-1])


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


def _encoding(desk: editing.Desk) -> None:
    """Offered only where the encoding may be at fault."""
    chosen, draft = state.reading().get("encoding", ""), desk.drafts[-1] if desk.drafts else None
    unreadable = not desk.tabs and (draft is None or draft.stops is None)
    if chosen or unreadable or (draft and draft.sheet.encoding_guessed):
        _choice(
            "Encoding",
            _ENCODINGS,
            chosen,
            lambda name: editing.start_again(encoding=name),
            disabled=bool(draft and draft.mended),
            help="Reads the file again, so choose it before you change the table.",
        )


def _columns(draft: Draft) -> None:
    names = {name: name for name in draft.sheet.table.columns}

    def setting(role: str) -> Callable[[str], None]:
        if role in _AXES:
            return lambda name: editing.change(draft.with_axis(role, name))
        return lambda name: editing.change(draft.with_options(**{role: name}))

    _choice("Id", {"": "Row number", **names}, draft.columns.id or "", setting("id"))
    for axis, name in draft.axes.items():
        _choice(_AXES[axis], names, name, setting(axis))
    _choice("Demand", {"": "1 per stop", **names}, draft.columns.demand or "", setting("demand"))
    _choice(
        "Decimal mark",
        _MARKS,
        draft.options.get("decimal") or "",
        lambda mark: editing.change(draft.with_options(decimal=mark or None)),
    )


def _switches(draft: Draft) -> None:
    def switch() -> None:
        editing.change(draft.with_options(geographic=st.session_state["stops-kind"]))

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
            on_click=lambda: editing.change(draft.with_options(swap=not draft.options.get("swap"))),
        )
        st.space("stretch")
        history = editing.desk().drafts
        st.button(
            "Undo",
            icon=":material/undo:",
            key="stops-undo",
            disabled=len(history) < 2,
            on_click=editing.undo,
        )
        st.button(
            "Back to the file",
            icon=":material/restart_alt:",
            key="stops-again",
            help="Forget every change and choice made here.",
            disabled=state.source() is None or not (draft.mended or draft.options),
            on_click=editing.start_again,
        )
