"""The Stops page's table: type over a cell, remove a row, or tick the depot."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import streamlit as st

from roundsman._support.arrays import IntArray
from roundsman._support.phrases import count
from roundsman.dashboard import widgets
from roundsman.dashboard.document.draft import Draft
from roundsman.dashboard.document.table import new_token
from roundsman.dashboard.runtime import state
from roundsman.dashboard.stops import editing
from roundsman.errors import InputError
from roundsman.preparation.fleets import fleet_table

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


def report(draft: Draft) -> None:
    """Why the table cannot be read, or else its skipped rows and what was guessed."""
    if isinstance(draft.outcome, InputError):
        widgets.error(_here(str(draft.outcome)))
        return
    if skipped := draft.outcome.skipped:
        lines = [f"Line {row.line}: {row.reason}." for row in skipped[:_MOST_REASONS]]
        more = len(skipped) - len(lines)
        lead = f"**{count(len(skipped), 'row')} will not be planned.** Mend or remove them below."
        listed = "".join(f"  \n{widgets.plain(line)}" for line in lines)
        st.warning(
            lead + listed + f"  \nAnd {more:,} more." * (more > 0), icon=":material/warning:"
        )
    widgets.notices(map(_here, draft.outcome.notices))


def _here(message: str) -> str:
    return message.replace(" on the Stops page", "")


@dataclass
class _View:
    """The rows on show. While only the editor changes them, they keep their order and its key.

    It then stays where it was scrolled to. Another key also clears the edits that it remembers.
    """

    draft: Draft
    search: str
    rows: IntArray
    found: int
    key: str = field(default_factory=lambda: f"stops-table-{new_token()}")


def show(draft: Draft, height: int) -> None:
    search = st.text_input(
        "Find",
        key="stops-search",
        placeholder=f"Find among {count(len(draft.sheet.table), 'row')}",
        icon=":material/search:",
        label_visibility="collapsed",
    ).strip()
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


def downloads(draft: Draft | None) -> None:
    if draft is not None and draft.mended:
        _download("Mended table", draft.as_csv, Path(draft.sheet.name).stem + "-mended")
    _download("Template", TEMPLATE, "stops-template")


def _download(label: str, data: Any, stem: str) -> None:
    st.download_button(
        label, data, f"{stem}.csv", "text/csv", icon=":material/download:", on_click="ignore"
    )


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
    names, mends = draft.sheet.table.columns, list[tuple[str, Any]]()
    typed = {
        row: {names[int(column)]: text for column, text in cells.items() if column.isdecimal()}
        for row, cells in edits.items()
    }
    if any(typed.values()):
        mends.append(("cells", [pair for pair in typed.items() if pair[1]]))
    if ticks := {row: cells["depot"] for row, cells in edits.items() if "depot" in cells}:
        mends.append(("depots", _ticked(draft, ticks)))
    if removed := [row for row, cells in edits.items() if cells.get("remove")]:
        mends.append(("remove", removed))
    if mends:
        editing.mend("remove rows" if removed else "mend the table", *mends)
    view.draft = state.document().table.draft or draft
    if removed or _new_edits(view):
        del st.session_state[_VIEW]


def _ticked(draft: Draft, ticks: dict[int, bool]) -> list[int]:
    """A tick moves the depot. With a fleet table, which can name several, it adds one."""
    depots, stops = draft.depot_rows, draft.stops
    fleet = fleet_table(stops, state.document().values["fleet"]) if stops else None
    several = len(depots) > 1 or fleet is not None
    kept = [row for row in depots if ticks.get(row, several)]
    return kept + [row for row, ticked in ticks.items() if ticked]
