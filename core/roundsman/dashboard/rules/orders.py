"""Late and cancelled orders, and tomorrow's stops on today's territories."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import streamlit as st

from roundsman import advice
from roundsman._support.arrays import IntArray
from roundsman._support.phrases import count, listing
from roundsman.advice import orders
from roundsman.dashboard import widgets
from roundsman.dashboard.runtime import state
from roundsman.errors import InputError
from roundsman.model.stops import Stops
from roundsman.planning.plan import Plan
from roundsman.reading import read_kept, read_stops
from roundsman.rules import rewriting

_CHANGES, _MISTAKE, _ROUND = "orders-changes", "orders-mistake", "orders-round"
_MOST_UNDONE = 10
_FILES = {
    "late": "Late orders, to add to these stops",
    "tomorrow": "Tomorrow's stops, to replace these",
    "plan": "An earlier plan, to keep to",
}


@dataclass(frozen=True)
class _Change:
    """What was done, and all that it takes to go back."""

    story: str
    result: str  # the fingerprint of the stops after it
    stops: Stops | None  # None when they were the file's own
    settings: dict[str, Any]
    rule_text: str


def cancel(cancelled: IntArray) -> None:
    stops = state.stops()
    if not 0 < len(cancelled) < len(stops):
        return
    story = f"Cancelled {listing(stops.ids[cancelled])}."
    _replace_stops(advice.cancel_orders(stops, cancelled.tolist()), story)
    st.toast(f"{widgets.plain(story)} You can undo that under Late orders.")


def show(stops: Stops, plan: Plan | None) -> None:
    _last_change(stops)
    if plan is not None:
        _keeping(plan)
    if mistake := st.session_state.pop(_MISTAKE, None):
        widgets.error(mistake)
    # A new key empties the form and the upload once their orders are in.
    turn = st.session_state.get(_ROUND, 0)
    st.markdown("**Type or paste late orders**")
    form = st.data_editor(
        orders.order_form(stops), num_rows="dynamic", hide_index=True, key=f"orders-form-{turn}"
    )
    if st.button("Add these orders", disabled=form.empty):
        _attempt(lambda: _add(orders.read_order_form(form, stops)))
        st.rerun()
    use = st.radio("**Or upload a file of**", list(_FILES), format_func=_FILES.__getitem__)
    key = f"orders-file-{turn}"
    st.file_uploader(
        "Orders file",
        key=key,
        label_visibility="collapsed",
        on_change=_attempt,
        args=(partial(_take_file, use, key),),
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
        st.button("Plan afresh", on_click=partial(state.update_settings, keep=None))
    if not moved.empty:
        titles = {"id": "Stop", "was": "Was on", "now": "Now on"}
        st.dataframe(moved, hide_index=True, column_config=titles)


def _changes() -> list[_Change]:
    changes: list[_Change] = st.session_state.setdefault(_CHANGES, [])
    return changes


def _last_change(stops: Stops) -> None:
    if _changes() and _changes()[-1].result == stops.fingerprint:
        with st.container(horizontal=True, vertical_alignment="center", wrap=False):
            st.markdown(widgets.plain(_changes()[-1].story), width="stretch")
            st.button("Take it back", icon=":material/undo:", on_click=_undo)


def _undo() -> None:
    change = _changes().pop()
    state.set_stops(change.stops)
    state.update_settings(**change.settings)
    state.set_rule_text(change.rule_text)


def _attempt(action: Callable[[], None]) -> None:
    try:
        action()
    except InputError as error:
        st.session_state[_MISTAKE] = error
    else:
        st.session_state[_ROUND] = st.session_state.get(_ROUND, 0) + 1


def _take_file(use: str, key: str) -> None:
    if (upload := st.session_state[key]) is None:
        return
    if use == "plan":
        state.update_settings(keep=read_kept(upload.getvalue(), state.stops()))
        return
    try:  # most likely it is laid out like today's file
        new = read_stops(upload.getvalue(), name=upload.name, **state.reading())
    except InputError:
        new = read_stops(upload.getvalue(), name=upload.name)
    if use == "late":
        _add(new)
    else:
        story = f"Took the {count(len(new), 'stop')} of {upload.name}."
        _replace_stops(new, story, another_day=True)


def _add(late: Stops) -> None:
    stops = advice.add_orders(state.stops(), late)
    _replace_stops(stops, f"Added {listing(stops.ids[-len(late) :])}.")


def _replace_stops(new: Stops, story: str, another_day: bool = False) -> None:
    """Plan ``new`` instead, holding to the last plan, with no rule left naming a stop that went."""
    old, session = state.stops(), state.session()
    plan = state.ready_plan() or session.last_plan
    settings: dict[str, Any] = {}
    if plan is not None and plan.problem.stops.fingerprint == old.fingerprint:
        settings = orders.carrying_over(plan, new) if another_day else advice.keeping(plan)
    rules = rewriting.without_stops(state.rule_text(), set(old.ids) - set(new.ids))
    if rules.changed:
        some = "; ".join(rules.changed[:3])
        story += f" That changed {count(len(rules.changed), 'rule')}: {some}"
    before = {name: session.values[name] for name in settings}
    _changes().append(_Change(story, new.fingerprint, session.edited, before, state.rule_text()))
    del _changes()[:-_MOST_UNDONE]
    state.set_stops(new)
    state.update_settings(**settings)
    state.set_rule_text(rules.text)
