"""Late and cancelled orders, and tomorrow's stops on today's territories."""

from dataclasses import replace
from functools import partial

import streamlit as st

from roundsman import advice
from roundsman._support.arrays import IntArray
from roundsman._support.phrases import count, listing
from roundsman.advice import orders
from roundsman.dashboard import widgets
from roundsman.dashboard.document.document import Document
from roundsman.dashboard.document.table import Source, Table
from roundsman.dashboard.runtime import state
from roundsman.dashboard.shell import frame
from roundsman.dashboard.views import grids, tables
from roundsman.errors import InputError
from roundsman.model.stops import Stops
from roundsman.planning.plan import Plan
from roundsman.project.saved_stops import stops_to_dict
from roundsman.reading import read_kept

_MISTAKE, _TYPED = "orders-mistake", "orders-typed"
_FILES = {
    "late": "Late orders, to add to these stops",
    "tomorrow": "Tomorrow's stops, to replace these",
    "plan": "An earlier plan, to keep to",
}


def cancel(cancelled: IntArray) -> None:
    stops = state.stops()
    if 0 < len(cancelled) < len(stops):
        label = f"cancel {listing(stops.ids[cancelled])}"
        _replan(label, state.document().mended("cancel", cancelled.tolist()))


def show(stops: Stops, plan: Plan | None, rules_hold: bool) -> None:
    with st.container(key="above-orders"):
        if not rules_hold:
            widgets.error("The rules do not fit these orders. The Rules tab says where.")
        if plan is not None:
            frame.notices(plan.problem, ())
            _keeping(plan)
    st.text_area(
        "**Paste or type late orders**",
        key=_TYPED,
        placeholder=f"One to a line: {', '.join(stops.table.columns[:20])}",
        help="Copy rows from your spreadsheet, or type them with commas between the cells. The "
        "columns are those of your file, unless the first line names others of them.",
    )
    st.button("Add these orders", on_click=_add_typed)
    if mistake := st.session_state.pop(_MISTAKE, None):
        widgets.error(mistake)
    use = st.radio("**Or upload a file of**", list(_FILES), format_func=_FILES.__getitem__)
    widgets.uploader(
        "Orders file", "orders-file", partial(_take_file, use), label_visibility="collapsed"
    )


def _keeping(plan: Plan) -> None:
    kept = plan.problem.kept
    if kept is None:
        st.caption(
            "When orders change, the other stops stay on their vehicles wherever the limits "
            "allow. To cancel an order, pick it on the map."
        )
        return
    moved, held = advice.moved_stops(plan), int((kept >= 0).sum())
    with st.container(horizontal=True, vertical_alignment="center"):
        verdict = "none moved" if moved.empty else f"{len(moved):,} moved"
        st.markdown(f"Of {count(held, 'kept stop')}, **{verdict}**.", width="stretch")
        st.button("Plan afresh", on_click=state.let_go)
    if not moved.empty:
        table = tables.with_names(plan.problem, moved, ["was", "now"])
        st.dataframe(table, hide_index=True, column_config={"was": "Was on", "now": "Now on"})


def _add_typed() -> None:
    """What cannot be read stays in the box."""
    draft = state.document().table.draft
    try:
        _add(
            grids.read_pasted(
                st.session_state[_TYPED], state.stops(), draft.options if draft else {}
            )
        )
    except InputError as error:
        st.session_state[_MISTAKE] = error
    else:
        st.session_state[_TYPED] = ""


def _take_file(use: str, name: str, data: bytes) -> None:
    document = state.document()
    if use == "plan":
        kept = {"keep": read_kept(data, state.stops())}
        state.change(f"keep to {name}", document.with_settings(kept, file=name))
        return
    table = _read_like(document.table, Source(name, data))
    if use == "late":
        _add(table.stops())
    else:
        _replan(f"take the stops of {name}", replace(document, table=table), another_day=True)


def _read_like(today: Table, source: Source) -> Table:
    """Most likely it is laid out like today's file. If not, it is read as it comes."""
    try:
        table = Table(source, today.sheet, today.encoding)
        table = table.mended("options", dict(today.draft.options if today.draft else {}))
        table.stops()
    except InputError:
        return Table(source)
    return table


def _add(late: Stops) -> None:
    document = state.document().mended("add", stops_to_dict(late))
    _replan(f"add {listing(document.table.stops().ids[-len(late) :])}", document)


def _replan(label: str, document: Document, another_day: bool = False) -> None:
    """Plan other stops, holding to the last plan, with no rule left naming a stop that went."""
    new, plan = document.table.stops(), state.ready_plan() or state.session().last_plan
    if another_day and "depot" not in document.set_by("user"):
        document = document.with_settings({"depot": None})
    if plan is not None and plan.problem.stops.fingerprint == state.stops().fingerprint:
        held = orders.carrying_over(plan, new) if another_day else advice.keeping(plan)
        document = document.holding(held)
    state.change(label, *document.without_rules_on(state.document()))
