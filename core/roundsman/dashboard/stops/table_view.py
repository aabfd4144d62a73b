"""The Stops page's table: type over a cell, remove a row, or tick the depot."""

import re
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import streamlit as st

from roundsman._support.arrays import IntArray
from roundsman._support.phrases import count
from roundsman.dashboard import widgets
from roundsman.dashboard.runtime import state
from roundsman.dashboard.stops import editing
from roundsman.dashboard.stops.draft import Draft
from roundsman.errors import InputError
from roundsman.writing.table import table_as_csv

_MOST_ROWS = 5_000
_MOST_REASONS = 5
_FLAGS = re.compile(r" on the Stops page(?:,? or with --[^.]*)?| \(--[a-z, -]+\)")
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
        widgets.error(InputError(_without_flags(str(draft.outcome))))
        if draft.mended and state.session().edited is not None:
            st.caption("Until this is mended, the other pages keep the stops as they last were.")
        return
    if skipped := draft.outcome.skipped:
        lines = [f"Line {row.line}: {row.reason}." for row in skipped[:_MOST_REASONS]]
        more = len(skipped) - len(lines)
        lead = f"**{count(len(skipped), 'row')} will not be planned.** Mend or remove them below."
        listed = "".join(f"  \n{widgets.plain(line)}" for line in lines)
        st.warning(
            lead + listed + f"  \nAnd {more:,} more." * (more > 0), icon=":material/warning:"
        )
    widgets.notices(map(_without_flags, draft.outcome.notices))


def _without_flags(message: str) -> str:
    """A message without its advice for the command line: the controls are right above it."""
    return _FLAGS.sub("", message)


def show(draft: Draft, height: int) -> None:
    search = st.text_input(
        "Find",
        key="stops-search",
        placeholder=f"Find among {count(len(draft.sheet.table), 'row')}",
        icon=":material/search:",
        label_visibility="collapsed",
    )
    rows, found = draft.rows_to_show(search.strip(), _MOST_ROWS)
    key = f"stops-table-{editing.turn()}-{search}"
    labels = {str(position): name for position, name in enumerate(draft.sheet.table.columns)}
    st.data_editor(
        _frame(draft, rows, list(labels)),
        key=key,
        height=min(height - 56, 35 * max(len(rows), 1) + 38),
        hide_index=True,
        num_rows="delete",
        disabled=["line", "problem"],
        column_config={
            "line": st.column_config.TextColumn("Line", alignment="right", pinned=True),
            "depot": st.column_config.CheckboxColumn("Depot", width=56),
            "problem": st.column_config.TextColumn("Problem"),
            **{column: st.column_config.TextColumn(name) for column, name in labels.items()},
        },
        on_change=lambda: _apply(draft, rows, labels, st.session_state[key]),
    )
    shown = f"Showing {len(rows):,} of {found:,} rows; search for others. " * (found > len(rows))
    st.caption(
        f"{shown}Double-click a cell to mend it. To remove rows, tick them at the left edge and "
        "press Delete."
    )


def downloads(draft: Draft | None) -> None:
    if draft is not None and draft.mended:
        table, separator = draft.sheet.table, draft.sheet.separator
        _download(
            "Mended table",
            lambda: table_as_csv(table, separator),
            Path(draft.sheet.name).stem + "-mended",
        )
    _download("Template", TEMPLATE, "stops-template")


def _download(label: str, data: Any, stem: str) -> None:
    st.download_button(
        label, data, f"{stem}.csv", "text/csv", icon=":material/download:", on_click="ignore"
    )


def _frame(draft: Draft, rows: IntArray, keys: list[str]) -> pd.DataFrame:
    """The user's columns go by position, so that their names cannot clash with ours."""
    frame = draft.sheet.table.iloc[rows].reset_index(drop=True).set_axis(keys, axis=1)
    if draft.faults:
        frame["problem"] = [draft.faults.get(row, "") for row in rows.tolist()]
    marks = np.where(np.isin(rows, list(draft.faults)), "⚠ ", "")
    frame.insert(0, "line", np.char.add(marks, draft.sheet.lines[rows].astype(str)))
    frame["depot"] = rows == (draft.stops or draft.sheet).depot_row
    return frame


def _apply(draft: Draft, rows: IntArray, labels: dict[str, str], changes: dict[str, Any]) -> None:
    for shown, cells in changes["edited_rows"].items():
        row = int(rows[int(shown)])
        if typed := {labels[key]: text or "" for key, text in cells.items() if key in labels}:
            draft = draft.with_cells({row: typed})
        if "depot" in cells:
            draft = draft.with_depot(row if cells["depot"] else None)
            state.update_settings(depot=None)
    if changes["deleted_rows"]:
        draft = draft.without_rows(rows[changes["deleted_rows"]])
    editing.change(draft)
