"""Forms that write a rule line, for those who would rather not."""

import streamlit as st

from roundsman.dashboard.runtime import state, work
from roundsman.model.fleet import Fleet, Vehicle
from roundsman.model.stops import Stops
from roundsman.rules import rewriting
from roundsman.rules.table import StopTable

_ADDED = "rule-form-added"
_MOST_CHOICES = 500
_FLEET_WHEN_UNKNOWN = 20
_SIGNS = {"==": "is", "!=": "is not", "<=": "is at most", ">=": "is at least"}
_KINDS = {
    "sum": "Limit a total, such as volume",
    "count": "Limit the number of stops",
    "distinct": "Limit the variety, such as postcodes",
    "access": "Tie stops to vehicles",
    "together": "Keep stops together",
    "apart": "Keep stops apart",
}


def add_line(line: str) -> None:
    text = rewriting.append_line(state.rule_text(), line)
    state.change("add a rule", state.document().with_rules(text))


def examples(stops: Stops) -> str:
    """A few lines that work on these very stops."""
    lines = [f"pin {rewriting.id_list(stops.ids[:1])} to 1"]
    if len(stops) > 2:
        lines.append(f"together {rewriting.id_list(stops.ids[1:3])}")
    fleet = state.document().values["vehicles"]
    return "\n".join([*lines, f"count() <= {int(1.2 * len(stops) / (fleet or 4)) + 1}"])


def vehicle_names() -> dict[int, str]:
    """By number: the fleet or, when it has no set size, the vehicles in use and one more."""
    plan = state.ready_plan()
    fleet = plan.problem.fleet if plan else Fleet.of(Vehicle(), state.document().values["vehicles"])
    in_use = max(plan.days, default=0) + 1 if plan else _FLEET_WHEN_UNKNOWN
    return {number + 1: fleet.name(number) for number in range(fleet.size or in_use)}


@st.fragment
def show(stops: Stops) -> None:
    table = work.run("rules-table", stops, lambda _: StopTable.of_stops(stops), "Reading", kept=1)
    kind = st.selectbox("Rule", list(_KINDS), format_func=_KINDS.__getitem__, width=420)
    names_stops = kind in ("access", "together", "apart")
    line = _stops_line(kind, table) if names_stops else _bound(kind, table)
    if line:
        st.code(line, language=None, wrap_lines=True, width=420)
    if st.button("Add this rule", type="primary", disabled=not line) and line:
        add_line(line)
        st.session_state[_ADDED] = st.session_state.get(_ADDED, 0) + 1
        st.rerun()


def _key(name: str) -> str:
    """Another for each rule that is added, so that the form is empty again."""
    return f"rule-form-{name}-{st.session_state.get(_ADDED, 0)}"


def _bound(measure: str, table: StopTable) -> str | None:
    column = None
    if measure != "count":
        fit = [name for name in table.columns if measure != "sum" or table.holds_numbers(name)]
        column = st.selectbox("Of the column", fit, index=None, key=_key(measure))
    first, second = st.columns(2)
    step = None if measure == "sum" else 1.0
    least, most = (
        place.number_input(label, value=None, step=step, format="%g", key=_key(label))
        for place, label in ((first, "At least, per trip"), (second, "At most, per trip"))
    )
    some = st.checkbox("Count only some of the stops", key=_key("some"))
    where = _condition(table) if some else None
    incomplete = (measure != "count" and not column) or (some and not where)
    if incomplete or (least is None and most is None):
        return None
    return rewriting.bound_line(measure, column, where, least, most)


def _stops_line(kind: str, table: StopTable) -> str | None:
    if st.radio("Choose the stops", ["By id", "By a column"], horizontal=True) == "By id":
        ids = st.multiselect(
            "Ids",
            list(table.stops_by_id)[: 10 * _MOST_CHOICES],
            accept_new_options=len(table) > 10 * _MOST_CHOICES,
            key=_key("ids"),
        )
        chosen = rewriting.id_list(ids) if len(ids) >= (1 if kind == "access" else 2) else None
    else:
        chosen = _condition(table)
    if kind != "access":
        return chosen and f"{kind} {chosen}"
    names = vehicle_names()
    vehicles = st.multiselect(
        "Only on the vehicles", list(names), format_func=names.__getitem__, key=_key("vehicles")
    )
    return rewriting.access_line(chosen, vehicles) if chosen and vehicles else None


def _condition(table: StopTable) -> str | None:
    first, second = st.columns(2)
    column = first.selectbox("Where the column", table.columns, index=None, key=_key("where"))
    if column is None:
        return None
    numeric = table.holds_numbers(column)
    signs = list(_SIGNS)[: 4 if numeric else 2]
    sign = second.selectbox("Test", signs, format_func=_SIGNS.__getitem__)
    if numeric:
        amount = st.number_input("Value", value=None, format="%g", key=_key("value"))
        return None if amount is None else rewriting.condition(column, sign, [amount])
    choices = sorted(table.cells[column].astype(str).str.strip().unique()[:_MOST_CHOICES])
    values = st.multiselect("Any of", choices, accept_new_options=True, key=_key(f"any-{column}"))
    return rewriting.condition(column, sign, values) if values else None
