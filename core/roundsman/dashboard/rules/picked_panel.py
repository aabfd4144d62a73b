"""What can be done with the picked stops, and why one of them is where it is."""

import numpy as np
import pandas as pd
import streamlit as st

from roundsman import advice
from roundsman._support.phrases import count
from roundsman.advice.orders import fitted_means
from roundsman.dashboard import widgets
from roundsman.dashboard.rules import forms, orders, picking_map
from roundsman.dashboard.runtime import state, work
from roundsman.dashboard.shell import fields
from roundsman.errors import InputError
from roundsman.model.stops import Stops
from roundsman.planning.plan import Plan
from roundsman.rules import RuleError, rewriting
from roundsman.rules.rulebook import select_stops

_TYPED, _BORDERLINE = "editing-typed", "editing-borderline"
_VEHICLE, _TRIP = "editing-vehicle", "editing-trip"
_PERCENT = st.column_config.NumberColumn(format="%.0f%%")


def show(stops: Stops, plan: Plan | None) -> None:
    picked = picking_map.picked()
    fields.offer(_TYPED, picked.text)
    with st.container(horizontal=True, vertical_alignment="center", wrap=False):
        st.text_input(
            "Picked stops",
            key=_TYPED,
            on_change=_pick_typed,
            placeholder="Click or lasso stops, or type ids or a condition",
            label_visibility="collapsed",
            icon=":material/lasso_select:",
        )
        if picked.text:
            label = f"Clear {count(len(picked.stops), 'stop')}"
            st.button(label, type="tertiary", on_click=picking_map.drop)
    if picked.mistake:
        widgets.error(picked.mistake)
    if len(picked.stops):
        _actions(picked, plan)
    if len(picked.stops) == 1 and plan is not None:
        st.markdown(widgets.plain(advice.explain_stop(plan, int(picked.stops[0])).sentence))


def _pick_typed() -> None:
    text = st.session_state[_TYPED].strip()
    picking_map.drop()
    try:
        if text:
            picking_map.pick(select_stops(text, state.stops()), text)
    except RuleError as error:
        picking_map.picked().text, picking_map.picked().mistake = text, error.problem


def _actions(picked: picking_map.Picked, plan: Plan | None) -> None:
    alone = len(picked.stops) == 1
    with st.container(horizontal=True, vertical_alignment="center", gap="xsmall"):
        names = forms.vehicle_names()
        vehicle = st.selectbox(
            "Vehicle",
            list(names),
            format_func=names.__getitem__,
            key=_VEHICLE,
            label_visibility="collapsed",
            width=125,
        )
        if plan is not None and plan.problem.fleet.trips != 1:
            _trip_choice(plan, vehicle)
        st.button("Move", type="primary", disabled=plan is None, on_click=_move)
        st.button("Pin", on_click=_pin)
        for word in () if alone else ("together", "apart"):
            st.button(word.title(), on_click=_link, args=(word,))
        st.button(
            "Cancel order" if alone else "Cancel orders",
            on_click=lambda: orders.cancel(picking_map.picked().stops),
            disabled=len(picked.stops) == len(state.stops()),
        )


def _trip_choice(plan: Plan, vehicle: int) -> None:
    driven = sum(trip.vehicle == vehicle for trip in plan.trips)
    names = {None: "Nearest trip", driven + 1: "A new trip"}
    st.selectbox(
        "Trip",
        [None, *range(1, driven + 2)],
        format_func=lambda trip: names.get(trip, f"Trip {trip}"),
        key=_TRIP,
        label_visibility="collapsed",
        width=140,
    )


def _link(word: str) -> None:
    forms.add_line(f"{word} {picking_map.picked().text}")
    picking_map.drop()


def _pin() -> None:
    """EM starts again from these territories, so that the vehicle picked is the one on the map."""
    document = state.document()
    if (plan := state.ready_plan()) is not None:
        document = document.holding({"means": fitted_means(plan)})
    line = rewriting.access_line(picking_map.picked().text, [st.session_state[_VEHICLE]])
    state.change("pin", document.with_rules(rewriting.append_line(document.rule_text, line)))
    picking_map.drop()


def _move() -> None:
    if (plan := state.ready_plan()) is None:  # a setting changed as the button was pressed
        return
    stops, trip = picking_map.picked().stops.tolist(), st.session_state.get(_TRIP)
    try:
        state.edit_plan(advice.move_stops(plan, stops, st.session_state[_VEHICLE], trip))
    except InputError as error:
        picking_map.picked().mistake = str(error)


def show_reasons(plan: Plan | None) -> None:
    """The picked stop's choices, and the stops that could go either way."""
    if plan is None:
        st.caption("Once there is a plan, pick a stop to see why it is where it is.")
        return
    picked = picking_map.picked().stops
    with st.container():
        if len(picked) == 1:
            _choices(plan, int(picked[0]))
        else:
            st.caption("Pick one stop, on the map or below, to see why it is where it is.")
    if plan.territories is not None:
        _borderline(plan)


def _choices(plan: Plan, stop: int) -> None:
    why = advice.explain_stop(plan, stop)
    st.markdown(f"**The choices of {widgets.plain(plan.problem.stops.ids[stop])}**")
    distance = f"Extra {plan.problem.travel.unit or 'distance'}"
    rows = [
        {
            "On": plan.title(option.trip).capitalize(),
            "Membership": 100 * option.membership,
            distance: option.extra_distance,
            "In the way": ", ".join(fault.rule for fault in option.obstacles),
        }
        for option in why.choices
    ]
    unfitted = [] if plan.territories else ["Membership"]
    table = pd.DataFrame(rows).drop(columns=unfitted, errors="ignore")
    formats = {"Membership": _PERCENT, distance: st.column_config.NumberColumn(format="%+.2f")}
    st.dataframe(table, hide_index=True, column_config=formats)


def _borderline(plan: Plan) -> None:
    stops = work.run("borderline", plan, lambda _: advice.borderline_stops(plan), "Listing stops")
    if stops.empty:
        st.caption("No stop is borderline: each is over 90% sure of its territory.")
        return

    def pick_rows() -> None:
        rows = st.session_state[_BORDERLINE]["selection"]["rows"]
        picking_map.pick(stops.index.to_numpy(np.int64)[rows])

    st.markdown("**Borderline stops**, and the two vehicles that EM is torn between")
    table = stops.assign(share=100 * stops["share"], second_share=100 * stops["second_share"])
    st.dataframe(
        table,
        key=_BORDERLINE,
        on_select=pick_rows,
        selection_mode="single-row",
        hide_index=True,
        height=min(38 + 35 * len(table), 353),
        column_config={
            "id": "Stop",
            "vehicle": "On",
            "likeliest": "First",
            "share": _PERCENT | {"label": "Share"},
            "second": "Second",
            "second_share": _PERCENT | {"label": "Share"},
        },
    )
