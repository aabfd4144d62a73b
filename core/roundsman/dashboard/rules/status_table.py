"""How each rule fares in the current plan, and what it costs."""

from functools import partial

import streamlit as st

from roundsman import advice
from roundsman._support.phrases import count, number
from roundsman.advice.costs import counts_money
from roundsman.advice.status import Status
from roundsman.dashboard import widgets
from roundsman.dashboard.runtime import state, work
from roundsman.errors import InputError, NoPlanError
from roundsman.planning.plan import Plan
from roundsman.rules import Rulebook, rewriting
from roundsman.rules.tokens import Line

_MOST_SHOWN = 60
_COSTS_ASKED = "rules-costs-asked"
_BADGES = {
    "slack": ":green-badge[slack]",
    "binding": ":orange-badge[binding]",
    "broken": ":red-badge[broken]",
    "preference": ":blue-badge[soft]",
}
_LEGEND = "A *binding* rule shapes this plan; a *slack* one has room to spare."


def plan_or_trouble() -> tuple[Plan | None, InputError | NoPlanError | None]:
    try:
        return state.plan(), None
    except (InputError, NoPlanError) as error:
        return None, error


def show(plan: Plan, rulebook: Rulebook) -> None:
    found = work.run("rule status", plan, lambda _: advice.rule_status(plan), "Checking the rules")
    idle = [entry.name for entry in rulebook.entries if not entry.constraints]
    statuses = found + [Status(name, "slack", "Applies to no stops.") for name in idle]
    if not statuses:
        st.caption("Nothing limits a trip yet. Set a capacity in the sidebar, or write a rule.")
        return
    written = {entry.name: place for place, entry in enumerate(rulebook.entries)}
    statuses.sort(key=lambda status: (status.state != "broken", written.get(status.rule, -1)))
    shown = statuses[:_MOST_SHOWN]
    with st.container():
        costs = _costs(plan, [status.rule for status in shown])
    lines = {
        entry.name: entry.source
        for entry in rulebook.entries
        if isinstance(entry.source, Line) and entry.source.source == "Rules"
    }
    with st.container(key="rule-statuses", gap="xsmall"):
        for index, status in enumerate(shown):
            _row(index, status, _cost_text(plan, costs, status.rule), lines.get(status.rule))
    if len(statuses) > len(shown):
        st.caption(f"{count(len(statuses) - len(shown), 'more rule')} not shown.")
    st.caption(_LEGEND)
    if rulebook.entries:
        st.page_link("pages/watch.py", label="Watch EM obey them", icon=":material/play_circle:")


def _costs(plan: Plan, names: list[str]) -> dict[str, float | None]:
    key, executor = state.job_key(), work.executor()
    if st.session_state.get(_COSTS_ASKED) != key:
        st.button(
            "What does each rule cost?",
            icon=":material/straighten:",
            type="tertiary",
            on_click=st.session_state.__setitem__,
            args=(_COSTS_ASKED, key),
            help="Plans the job again without each rule in turn.",
        )
        return {}
    stop = st.empty()
    if work.tasks().result("rule costs", key) is None:
        stop.button("Stop", on_click=_stop_costing, type="tertiary")
    measure = partial(advice.rule_costs, plan, names, executor=executor)
    costs = work.run("rule costs", key, measure, "Planning without each rule in turn")
    stop.caption("Costs are estimates: each compares two searches, with the rule and without it.")
    return costs


def _stop_costing() -> None:
    st.session_state[_COSTS_ASKED] = None
    work.tasks().cancel()


def _cost_text(plan: Plan, costs: dict[str, float | None], name: str) -> str:
    if name not in costs:
        return ""
    if (cost := costs[name]) is None:
        return " Its cost is unknown."
    money = counts_money(plan.problem)
    whole, unit = (plan.objective, "") if money else (plan.distance, plan.problem.travel.unit)
    if cost <= 1e-9 * whole:
        return " **No cost found.**"
    amount = f"{number(float(f'{cost:.3g}'))} {unit}".strip()
    return f" **Costs about {amount}** ({cost / (whole or cost):.1%})."


def _row(index: int, status: Status, cost: str, line: Line | None) -> None:
    with st.container(horizontal=True, vertical_alignment="top", wrap=False, gap="xsmall"):
        st.markdown(_BADGES[status.state], width=64)
        with st.container(gap=None):
            st.text(status.rule)
            st.caption(widgets.plain(status.detail) + cost)
        if line is not None:
            st.button(
                ":material/delete:",
                key=f"rules-remove-{index}",
                type="tertiary",
                help="Remove this rule",
                on_click=_remove,
                args=(line,),
            )


def _remove(line: Line) -> None:
    text = rewriting.remove_line(state.rule_text(), line.text)
    state.change("remove a rule", state.document().with_rules(text))
