"""Changing a plan on the Rules page: picking stops on the map, and late or cancelled orders."""

import csv
import io
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import plotly.graph_objects as go
import shapely
import streamlit as st

from roundsman import advice, plots
from roundsman._support.arrays import FloatArray, IntArray
from roundsman._support.phrases import count, listing, number
from roundsman.advice.editing import carrying_over, fitted_means
from roundsman.comparison.scorecard import upper_first
from roundsman.dashboard import frame, state, widgets, work
from roundsman.dashboard.document import Document
from roundsman.dashboard.document.session import Session
from roundsman.dashboard.document.table import Source, Table
from roundsman.dashboard.views import addresses, rules, tables
from roundsman.drawing import geography
from roundsman.errors import InputError
from roundsman.model.stops import AXES, Stops
from roundsman.planning.plan import Plan
from roundsman.plots import maps
from roundsman.plots.stops import stops_figure
from roundsman.project.parts import stops_to_dict
from roundsman.reading import Sheet, read_kept, stops_from_sheet
from roundsman.reading.sheet import distinct_names
from roundsman.rules import RuleError, rewriting
from roundsman.rules.rulebook import select_stops

_HEIGHT = 420
_VEHICLE, _TRIP, _BORDERLINE = "editing-vehicle", "editing-trip", "editing-borderline"
_PERCENT = st.column_config.NumberColumn(format="percent", step=0.01)
_PICKED, _PASTED = "editing-picked", "orders-typed"
_FILES = {
    "late": "Late orders, to add to these stops",
    "tomorrow": "Tomorrow's stops, to replace these",
    "plan": "An earlier plan, to keep to",
}


class Picked(NamedTuple):
    """The stops in hand, how a rule line would name them, and why that cannot be read."""

    stops: IntArray = np.zeros(0, dtype=np.int64)
    text: str = ""
    mistake: str = ""


def picked() -> Picked:
    """Nothing is picked once the stops have changed."""
    fingerprint, known = st.session_state.get(_PICKED, (None, None))
    return known if fingerprint == state.stops().fingerprint else Picked()


def pick(stops: Iterable[int] = (), text: str = "", mistake: str = "") -> None:
    """Take these stops in hand, or none. Without a ``text``, they are named by their ids."""
    chosen = np.fromiter(stops, np.int64)
    text = text or rewriting.id_list(state.stops().ids[chosen])
    st.session_state[_PICKED] = state.stops().fingerprint, Picked(chosen, text, mistake)


def picking_map(stops: Stops, plan: Plan | None) -> None:
    with widgets.row(key="editing-verdict"):
        st.markdown(_verdict(plan) if plan else ":gray-badge[No plan]", width="stretch")
        # Streamlit reports no clicks while the lasso is out, so one of the two is chosen.
        looks = {"key": "editing-tool", **widgets.NO_LABEL}
        tool = widgets.segments("Pick stops by", ["Click", "Lasso"], **looks)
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


def _verdict(plan: Plan) -> str:
    badge = ":green-badge[:material/check: Legal]"
    if not plan.legal:
        badge = ":red-badge[:material/error: Not legal]"
    distance = f"{number(round(plan.distance, 1))} {plan.problem.travel.unit}".strip()
    return f"{badge} **{distance}**, {count(plan.vehicles, 'vehicle')}"


def _ring(figure: go.Figure, points: FloatArray, size: float) -> None:
    points = points[geography.drawn_rows(len(points))]
    ink = "#ffffff" if st.context.theme.type == "dark" else "#1c2430"
    marker = {"symbol": "circle-open", "size": size + 6, "color": ink, "line": {"width": 1.5}}
    rings = {"x": points[:, 0], "y": points[:, 1], "mode": "markers", "marker": marker}
    figure.add_trace({"type": maps.scatter_type(len(points)), "hoverinfo": "skip", **rings})


def _on_select(key: str, points: FloatArray) -> None:
    selection = st.session_state[key]["selection"]
    # A lasso picks by its outline, since a sampled figure does not show every stop.
    lassos = [shapely.polygons(np.c_[s["x"], s["y"]]) for s in selection["lasso"] if s["x"][2:]]
    found = [np.flatnonzero(shapely.contains_xy(lasso, points)) for lasso in lassos]
    found += [np.ravel(stop) for stop in widgets.clicked(key)]
    if found:
        pick(np.unique(np.concatenate(found)))


def panel(stops: Stops, plan: Plan | None) -> None:
    chosen = picked()
    with widgets.row(wrap=False):
        st.text_input(
            "Picked stops",
            placeholder="Click or lasso stops, or type ids or a condition",
            label_visibility="collapsed",
            icon=":material/lasso_select:",
            **widgets.bound("editing-typed", chosen.text, _pick_typed),
        )
        if chosen.text:
            st.button(f"Clear {count(len(chosen.stops), 'stop')}", type="tertiary", on_click=pick)
    if chosen.mistake:
        widgets.error(chosen.mistake)
    if len(chosen.stops):
        _actions(chosen, plan)
    if len(chosen.stops) == 1 and plan is not None:
        st.markdown(widgets.plain(advice.explain_stop(plan, int(chosen.stops[0])).sentence))


def _pick_typed(typed: str) -> None:
    text = typed.strip()
    try:
        pick(select_stops(text, state.stops()) if text else (), text)
    except RuleError as error:
        pick((), text, error.problem)


def _actions(chosen: Picked, plan: Plan | None) -> None:
    alone = len(chosen.stops) == 1
    with widgets.row(gap="xsmall"):
        vehicle = _select("Vehicle", rules.vehicle_names(), _VEHICLE)
        if plan is not None and plan.problem.fleet.trips != 1:
            driven = len(plan.days.get(vehicle, ()))
            trips = {trip: f"Trip {trip}" for trip in range(1, driven + 1)}
            _select("Trip", {None: "Nearest trip", **trips, driven + 1: "A new trip"}, _TRIP)
        st.button("Move", type="primary", disabled=plan is None, on_click=_move)
        st.button("Pin", on_click=_pin)
        for word in () if alone else ("together", "apart"):
            st.button(word.title(), on_click=_link, args=(word,))
        everyone = len(chosen.stops) == len(state.stops())
        st.button("Cancel order" if alone else "Cancel orders", on_click=_cancel, disabled=everyone)


def _select(label: str, names: Mapping[Any, str], key: str) -> Any:
    return st.selectbox(label, key=key, width=140, **widgets.named(names), **widgets.NO_LABEL)


def _link(word: str) -> None:
    rules.add_line(f"{word} {picked().text}")
    pick()


def _pin() -> None:
    """Write a pin. EM starts again from the present means, so that no vehicle is renumbered."""
    document = state.document()
    if (plan := state.ready_plan()) is not None:
        document = document.holding({"means": fitted_means(plan)})
    line = rewriting.access_line(picked().text, [st.session_state[_VEHICLE]], rules.current_fleet())
    state.change("pin", document.with_rules(rewriting.append_line(document.rule_text, line)))
    pick()


def _move() -> None:
    if (plan := state.ready_plan()) is None:  # a setting changed as the button was pressed
        return
    stops, trip = picked().stops.tolist(), st.session_state.get(_TRIP)
    try:
        moved = advice.move_stops(plan, stops, st.session_state[_VEHICLE], trip)
    except InputError as error:
        pick(stops, picked().text, str(error))
    else:
        document, fitted = state.document(), state.ready_territories()
        state.change("move by hand", document.with_plan(moved, fitted, document.moves + 1))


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
    travel = plan.problem.travel
    distance = f"Extra {'effort' if travel.effort else travel.unit or 'distance'}"
    rows = [
        {
            "On": upper_first(plan.title(option.trip)),
            "Membership": option.membership,
            distance: option.extra_effort,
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
        pick(stops.index[st.session_state[_BORDERLINE]["selection"]["rows"]])

    st.markdown("**Borderline stops**, and the two vehicles that EM is torn between")
    table = tables.with_names(plan.problem, stops, ["vehicle", "likeliest", "second"])
    headings = {"vehicle": "On", "likeliest": "First", "second": "Second"}
    share = _PERCENT | {"label": "Share"}
    st.dataframe(
        table,
        key=_BORDERLINE,
        on_select=pick_rows,
        selection_mode="single-row",
        hide_index=True,
        height=min(38 + 35 * len(table), 353),
        column_config={**headings, "share": share, "second_share": share},
    )


def _cancel() -> None:
    stops, cancelled = state.stops(), picked().stops
    if 0 < len(cancelled) < len(stops):
        label = f"cancel {listing(stops.ids[cancelled])}"
        whole = state.document().table.stops()
        among_all = whole.on(stops.days[0])[cancelled] if stops.days else cancelled
        _replan(label, state.document().mended("cancel", among_all.tolist()))


def show_orders(stops: Stops, plan: Plan | None, rules_hold: bool) -> None:
    """Late orders, tomorrow's stops on today's territories, and an earlier plan to keep to."""
    with st.container(key="above-orders"):
        if not rules_hold:
            widgets.error("The rules do not fit these orders. The Rules tab says where.")
        if plan is not None:
            frame.notices(plan.problem)
            _keeping(plan)
    st.text_area(
        "**Paste or type late orders**",
        key=_PASTED,
        placeholder=f"One to a line: {', '.join(stops.table.columns[:20])}",
        help="Copy rows from your spreadsheet, or type them with commas between the cells. The "
        "columns are those of your file, unless the first line names others of them.",
    )
    st.button("Add these orders", on_click=_add_typed)
    widgets.show_refusal("orders")
    use = st.radio("**Or upload a file of**", **widgets.named(_FILES))
    widgets.uploader("Orders file", "orders-file", partial(_take_file, use), **widgets.NO_LABEL)


def _keeping(plan: Plan) -> None:
    kept = plan.problem.kept
    if kept is None:
        st.caption(
            "When orders change, the other stops stay on their vehicles wherever the limits "
            "allow. To cancel an order, pick it on the map."
        )
        return
    moved, held = advice.moved_stops(plan), int((kept >= 0).sum())
    with widgets.row():
        verdict = "none moved" if moved.empty else f"{len(moved):,} moved"
        st.markdown(f"Of {count(held, 'kept stop')}, **{verdict}**.", width="stretch")
        st.button("Plan afresh", on_click=partial(state.apply, Session.let_go))
    if not moved.empty:
        table = tables.with_names(plan.problem, moved, ["was", "now"])
        st.dataframe(table, hide_index=True, column_config={"was": "Was on", "now": "Now on"})


def _add_typed() -> None:
    """Add the pasted orders. If they cannot be read, they stay in the box."""
    with widgets.refusable("orders"):
        _add(read_pasted(st.session_state[_PASTED], state.stops(), state.document().table.options))
        st.session_state[_PASTED] = ""


def read_pasted(text: str, stops: Stops, options: Mapping[str, Any]) -> Stops:
    """Rows that were pasted or typed, read as if they stood in the file of ``stops``.

    Args:
        text: Rows with tabs between the cells, as a spreadsheet copies them, or with the file's
            own separator. A first row of column names says which columns they have.
        stops: The stops that they are for.
        options: Those of `stops_from_sheet` that the user has chosen for the file.
    """
    separator = "\t" if "\t" in text else ";" if stops.dialect.separator == ";" else ","
    found = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)
    rows = {line: row for line, row in enumerate(found, 1) if "".join(row).strip()}
    names = list(stops.table.columns)
    if rows and set(rows[min(rows)]) <= set(names):
        names = rows.pop(min(rows))
    if not rows:
        raise InputError("Paste or type at least one order.")
    for line, row in rows.items():
        if "".join(row[len(names) :]).strip():
            raise InputError(
                f"Line {line} has {len(row)} cells, but there are {len(names)} columns: "
                f"{', '.join(names)}. Take out what is too much."
            )
    cells = [(row + [""] * len(names))[: len(names)] for row in rows.values()]
    table = pd.DataFrame(cells, columns=distinct_names(names), dtype="str")
    roles = {role: name for role, name in vars(stops.columns).items() if name in table}
    if "id" not in roles or not "".join(table[roles["id"]]).strip():
        roles["id"] = ""  # they get the next free numbers
    sheet = Sheet(table, np.array(list(rows)), "late orders", depot_rows=())
    swap = options.get("swap", False) and len({*map(roles.get, AXES)} - {None}) == 1
    how = {"geographic": stops.geographic, "swap": swap, "decimal": options.get("decimal"), **roles}
    if stops.address:
        return addresses.late_orders(sheet, how)
    return stops_from_sheet(sheet, **how)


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
    """A file read with the choices made for today's or, if those fail, with none."""
    try:
        table = Table(source, today.sheet, today.encoding).mended("options", dict(today.options))
        (table := addresses.located(table)).stops()
    except InputError:
        return addresses.located(Table(source))
    return table


def _add(late: Stops) -> None:
    if not late.days and (days := state.stops().days):
        late = replace(late, dates=np.array(days * len(late), dtype=object), days=days)
    document = state.document().mended("add", stops_to_dict(late))
    _replan(f"add {listing(document.table.stops().ids[-len(late) :])}", document)


def _replan(label: str, document: Document, another_day: bool = False) -> None:
    """Plan other stops, holding to the last plan, with no rule left naming a stop that went."""
    new, plan = document.day, state.ready_plan() or state.session().last_plan
    if another_day and "depot" not in document.set_by("user"):
        document = document.with_settings({"depot": None})
    if plan is not None and plan.problem.stops.fingerprint == state.stops().fingerprint:
        held = carrying_over(plan, new) if another_day else advice.keeping(plan)
        document = document.holding(held)
    state.change(label, *document.without_rules_on(state.document()))
