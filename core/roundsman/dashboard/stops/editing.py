"""Changes to the stops' table, each a step in the undo history."""

from typing import Any

import streamlit as st

from roundsman.dashboard import widgets
from roundsman.dashboard.document.table import Table
from roundsman.dashboard.runtime import state
from roundsman.errors import InputError

_REFUSAL = "stops-refusal"


def mend(label: str, *mends: tuple[str, Any]) -> None:
    """Make all of these mends (see `Table.mended`) or, if one is refused, none."""
    before = document = state.document()
    try:
        for kind, details in mends:
            document = document.mended(kind, details)
    except InputError as refusal:
        st.session_state[_REFUSAL] = refusal
        return
    kinds = {kind for kind, _ in mends}
    if "depots" in kinds:
        document = document.with_settings({"depot": None})
    note = ""
    if "remove" in kinds:  # rows that a wrong choice of column hides take no rule with them
        document, note = document.without_rules_on(before)
    state.change(label, document, note)


def read_again(label: str, encoding: str | None = None) -> None:
    """Read the file as it came, or in another encoding."""
    document = state.document()
    table = Table(document.table.source, document.table.sheet, encoding or None)
    state.change(label, document.with_table(table))


def show_refusal() -> None:
    if refusal := st.session_state.pop(_REFUSAL, None):
        widgets.error(refusal)
