"""The Rules page's map, on which stops are picked, and what can be done with them."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd
import plotly.graph_objects as go
import shapely
import streamlit as st

from roundsman import advice, plots
from roundsman._support.arrays import FloatArray, IntArray
from roundsman._support.phrases import count, number
from roundsman.advice.orders import fitted_means
from roundsman.comparison.scorecard import upper_first
from roundsman.dashboard import widgets
from roundsman.dashboard.runtime import state, work
from roundsman.dashboard.shell import fields
from roundsman.dashboard.views import orders, rules, tables
from roundsman.errors import InputError
from roundsman.model.stops import Stops
from roundsman.planning.plan import Plan
from roundsman.plots import maps
from roundsman.plots.stops import stops_figure
from roundsman.rules import RuleError, rewriting
from roundsman.rules.rulebook import select_stops

_HEIGHT = 420
_TYPED, _BORDERLINE = "editing-typed", "editing-borderline"
_VEHICLE, _TRIP = "editing-vehicle", "editing-trip"
_PERCENT = st.column_config.NumberColumn(format="percent", step=0.01)


@dataclass
class Picked:
    """The stops in hand, and how a rule line would name them."""

    fingerprint: str
    stops: IntArray = field(default_factory=lambda: np.zeros(0, dtype=np.int64))
    text: str = ""
    mistake: str = ""


def picked() -> Picked:
    """Nothing is picked once the stops have changed."""
    fingerprint = state.stops().fingerprint
    known: Picked | None = st.session_state.get("editing-picked")
    if known is None or known.fingerprint != fingerprint:
        known = st.session_state["editing-picked"] = Picked(fingerprint)
    return known


def pick(stops: IntArray, text: str | None = None) -> None:
    current = picked()
    current.stops, current.mistake = stops, ""
    current.text = rewriting.id_list(state.stops().ids[stops]) if text is None else text


def drop() -> None:
    pick(np.zeros(0, dtype=np.int64))


def picking_map(stops: Stops, plan: Plan | None) -> None:
    with st.container(horizontal=True, vertical_alignment="center", key="editing-verdict"):
        _verdict(plan)
        # Streamlit reports no clicks while the lasso is out, so one of the two is chosen.
        tool = st.segmented_control(
            "Pick stops by",
            ["Click", "Lasso"],
            default="Click",
            required=True,
            key="editing-tool",
            label_visibility="collapsed",
        )
    with st.container(key="above-map", horizontal=True):
        if plan is not None:
            widgets.counted_lists(tables.unserved(plan.problem, plan.reasons))
    if plan is None:
        figure, projection = stops_figure(stops, [], _HEIGHT)
        points = projection.to_plane(stops.coordinates)
    else:
        figure, points = plots.route_figure(plan), plan.problem.stop_points
    _ring(figure, points[picked().stops], maps.marker_size(len(stops)))
    figure.update_traces(unselected={"marker": {"opacity": 1}}, selector={"mode": "markers"})
    figure.update_layout(
        height=None,
        title=None,
        showlegend=False,
        dragmode="lasso" if tool == "Lasso" else "pan",
        margin={"t": 8},
        uirevision=stops.fingerprint + tool,
    )
    key = f"editing-map-{tool}"
    with st.container(key="editing-frame", height=_HEIGHT, border=False):
        widgets.chart(
            figure,
            key,
            height="stretch",
            on_select=lambda: _on_select(key, points),
            selection_mode=("points", "lasso"),
            config={"modeBarButtonsToRemove": ["toImage", "autoScale2d"]},
        )


def _verdict(plan: Plan | None) -> None:
    if plan is None:
        st.markdown(":gray-badge[No plan]", width="stretch")
        return
    badge = ":green-badge[:material/check: Legal]"
    if not plan.legal:
        badge = ":red-badge[:material/error: Not legal]"
    distance = f"{number(round(plan.distance, 1))} {plan.problem.travel.unit}".strip()
    st.markdown(f"{badge} **{distance}**, {count(plan.vehicles, 'vehicle')}", width="stretch")


def _ring(figure: go.Figure, points: FloatArray, size: float) -> None:
    points = points[maps.drawn_rows(len(points))]
    ink = "#ffffff" if widgets.dark() else "#1c2430"
    marker = {"symbol": "circle-open", "size": size + 6, "color": ink, "line": {"width": 1.5}}
    figure.add_trace(maps.markers(points, marker, hoverinfo="skip"))


def _on_select(key: str, points: FloatArray) -> None:
    selection = st.session_state[key]["selection"]
    # By its outline, since a sampled figure does not show every stop.
    lassos = [shapely.polygons(np.c_[s["x"], s["y"]]) for s in selection["lasso"] if s["x"][2:]]
    found = [np.flatnonzero(shapely.contains_xy(lasso, points)) for lasso in lassos]
    found += [np.ravel(stop) for stop in widgets.clicked(key)]
    if found:
        pick(np.unique(np.concatenate(found)).astype(np.int64))


def panel(stops: Stops, plan: Plan | None) -> None:
    chosen = picked()
    fields.offer(_TYPED, chosen.text)
    with st.container(horizontal=True, vertical_alignment="center", wrap=False):
        st.text_input(
            "Picked stops",
            key=_TYPED,
            on_change=_pick_typed,
            placeholder="Click or lasso stops, or type ids or a condition",
            label_visibility="collapsed",
            icon=":material/lasso_select:",
        )
        if chosen.text:
            label = f"Clear {count(len(chosen.stops), 'stop')}"
            st.button(label, type="tertiary", on_click=drop)
    if chosen.mistake:
        widgets.error(chosen.mistake)
    if len(chosen.stops):
        _actions(chosen, plan)
    if len(chosen.stops) == 1 and plan is not None:
        st.markdown(widgets.plain(advice.explain_stop(plan, int(chosen.stops[0])).sentence))


def _pick_typed() -> None:
    text = st.session_state[_TYPED].strip()
    drop()
    try:
        if text:
            pick(select_stops(text, state.stops()), text)
    except RuleError as error:
        picked().text, picked().mistake = text, error.problem


def _actions(chosen: Picked, plan: Plan | None) -> None:
    alone = len(chosen.stops) == 1
    with st.container(horizontal=True, vertical_alignment="center", gap="xsmall"):
        names = rules.vehicle_names()
        vehicle = st.selectbox(
            "Vehicle",
            list(names),
            format_func=names.__getitem__,
            key=_VEHICLE,
            label_visibility="collapsed",
            width=140,
        )
        if plan is not None and plan.problem.fleet.trips != 1:
            _trip_choice(plan, vehicle)
        st.button("Move", type="primary", disabled=plan is None, on_click=_move)
        st.button("Pin", on_click=_pin)
        for word in () if alone else ("together", "apart"):
            st.button(word.title(), on_click=_link, args=(word,))
        st.button(
            "Cancel order" if alone else "Cancel orders",
            on_click=lambda: orders.cancel(picked().stops),
            disabled=len(chosen.stops) == len(state.stops()),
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
    rules.add_line(f"{word} {picked().text}")
    drop()


def _pin() -> None:
    """EM starts again from these territories, so that the vehicle picked is the one on the map."""
    document = state.document()
    if (plan := state.ready_plan()) is not None:
        document = document.holding({"means": fitted_means(plan)})
    line = rewriting.access_line(picked().text, [st.session_state[_VEHICLE]], rules.current_fleet())
    state.change("pin", document.with_rules(rewriting.append_line(document.rule_text, line)))
    drop()


def _move() -> None:
    if (plan := state.ready_plan()) is None:  # a setting changed as the button was pressed
        return
    stops, trip = picked().stops.tolist(), st.session_state.get(_TRIP)
    try:
        state.edit_plan(advice.move_stops(plan, stops, st.session_state[_VEHICLE], trip))
    except InputError as error:
        picked().mistake = str(error)


def show_reasons(plan: Plan | None) -> None:
    """The picked stop's choices, and the stops that could go either way."""
    if plan is None:
        st.caption("Once there is a plan, pick a stop to see why it is where it is.")
        return
    chosen = picked().stops
    with st.container():
        if len(chosen) == 1:
            _choices(plan, int(chosen[0]))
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
            "On": upper_first(plan.title(option.trip)),
            "Membership": option.membership,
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
        pick(stops.index.to_numpy(np.int64)[rows])

    st.markdown("**Borderline stops**, and the two vehicles that EM is torn between")
    table = tables.with_names(plan.problem, stops, ["vehicle", "likeliest", "second"])
    st.dataframe(
        table,
        key=_BORDERLINE,
        on_select=pick_rows,
        selection_mode="single-row",
        hide_index=True,
        height=min(38 + 35 * len(table), 353),
        column_config={
            "vehicle": "On",
            "likeliest": "First",
            "share": _PERCENT | {"label": "Share"},
            "second": "Second",
            "second_share": _PERCENT | {"label": "Share"},
        },
    )
