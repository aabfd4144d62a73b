"""The Rules page's lines, forms that write one, how each rule fares, and how to repeat the run."""

from functools import partial

import streamlit as st

from roundsman import advice
from roundsman._support.phrases import count, number
from roundsman.advice.effects import Status, counted
from roundsman.dashboard import state, widgets, work
from roundsman.errors import InputError
from roundsman.model.fleet import Fleet
from roundsman.model.stops import Stops
from roundsman.planning.plan import Plan
from roundsman.preparation.fleets import make_fleet
from roundsman.preparation.preparing import rulebook_of
from roundsman.project.repeating import recipe
from roundsman.rules import Rulebook, RuleError, rewriting
from roundsman.rules.parser import Line
from roundsman.rules.rulebook import decode
from roundsman.rules.table import StopTable

_SYNTAX = """\
pin A17, A18 to 2
only 1, 2 may take kind == "frozen"
together A4, A9, A12
apart A4, A5
apart kind == "food" from kind == "paint"
sum(volume) <= 12        # a second capacity
sum(demand) >= 200       # a fair share
10 <= count() <= 40
count(kind in ("frozen", "chilled")) <= 5
sum(demand where floor > 3) <= 80
distinct(postcode) <= 3
hold 2 at 52.37, 4.89    # a territory's mean
must serve priority == 1
effort distance + 8 * rise(elevation) + 2 * change(district)
pin A17 to "Reefer 1"    # with a fleet table
only vehicle.chilled == "yes" may take kind == "frozen"
sum(volume) <= vehicle.volume"""
_ADDED = "rule-form-added"
_MOST_CHOICES, _MOST_IDS = 500, 5_000
_FLEET_WHEN_UNKNOWN = 20
_SIGNS = {"==": "is", "!=": "is not", "<=": "is at most", ">=": "is at least"}
_KINDS = {
    "sum": "Limit a total, such as volume",
    "count": "Limit the number of stops",
    "distinct": "Limit the variety, such as postcodes",
    "access": "Tie stops to vehicles",
    "together": "Keep stops together",
    "apart": "Keep stops apart",
    "effort": "Count climbing or crossing as effort",
}
_TERMS = {"rise": "rises", "fall": "falls", "change": "changes"}
_MOST_SHOWN = 60
_BADGES = {
    "slack": ":green-badge[slack]",
    "binding": ":orange-badge[binding]",
    "broken": ":red-badge[broken]",
    "preference": ":blue-badge[soft]",
    "effort": ":violet-badge[effort]",
}


def editor(stops: Stops) -> Rulebook | None:
    """Draw the editor. Returns the compiled rules, or None if they hold a mistake."""
    text = state.document().rule_text
    st.text_area(
        "Rule lines",
        height=min(max(48 + 23 * len(text.splitlines()), 140), 320),
        placeholder=f"One rule a line, such as\n{_examples(stops)}",
        label_visibility="collapsed",
        **widgets.bound("rules-text", text, partial(state.set_rules, "edit the rules")),
    )
    with st.container(horizontal=True):
        st.button("Apply", type="primary")  # leaving the box is what sends its text
        with st.popover("Add a rule", icon=":material/add:"):
            _form(stops)
        with st.popover("Syntax"):
            _syntax(stops)
        with st.popover("File"):
            widgets.uploader("Add the lines of a file", "rules-file", _load, type="txt")
            empty = not text.strip()
            widgets.download("Download rules.txt", text + "\n", "rules.txt", disabled=empty)
    try:
        rulebook = rulebook_of(stops, state.document().settings())
    except RuleError as error:
        place = widgets.plain(error.place.removeprefix("Rules, ").replace("line", "Line", 1))
        st.error(f"**{place}.** {widgets.plain(error.problem)}", icon=":material/error:")
        st.code(error.excerpt, language=None)
        return None
    except InputError as error:
        widgets.error(error)
        return None
    for notice in rulebook.notices[:5]:
        widgets.warning(widgets.plain(notice))
    return rulebook


def _syntax(stops: Stops) -> None:
    st.code(_SYNTAX, language="python")
    st.caption(
        "Limits hold for every trip. Conditions take `and`, `or`, `not` and brackets. Put quotes "
        "around ids and columns with spaces."
    )
    st.caption(f"Your columns: {widgets.plain(', '.join(map(str, stops.table.columns[:40])))}")
    st.caption("For rules in Python, start the dashboard with `roundsman app --rules FILE.py`.")


def _load(name: str, data: bytes) -> None:
    add_line("\n".join(decode(data, name).splitlines()))


def add_line(line: str) -> None:
    state.set_rules("add a rule", rewriting.append_line(state.document().rule_text, line))


def _examples(stops: Stops) -> str:
    """A few lines that work on these very stops."""
    first = rewriting.vehicle_word(current_fleet(), 1)
    lines = [f"pin {rewriting.id_list(stops.ids[:1])} to {first}"]
    if len(stops) > 2:
        lines.append(f"together {rewriting.id_list(stops.ids[1:3])}")
    fleet = state.values()["vehicles"]
    return "\n".join([*lines, f"count() <= {int(1.2 * len(stops) / (fleet or 4)) + 1}"])


def current_fleet() -> Fleet:
    """The job's fleet, even while its rules hold a mistake or leave no plan."""
    if (plan := state.ready_plan()) is not None:
        return plan.problem.fleet
    try:
        return make_fleet(*state.day())
    except InputError:
        return Fleet()


def vehicle_names() -> dict[int, str]:
    """By number: the fleet or, when it has no set size, the vehicles in use and one more."""
    plan, fleet = state.ready_plan(), current_fleet()
    in_use = max(plan.days, default=0) + 1 if plan else _FLEET_WHEN_UNKNOWN
    return {number + 1: fleet.name(number) for number in range(fleet.size or in_use)}


@st.fragment
def _form(stops: Stops) -> None:
    table = work.run("rules-table", stops, lambda _: StopTable.of_stops(stops), "Reading", kept=1)
    kind = st.selectbox("Rule", **widgets.named(_KINDS), width=420)
    if kind == "effort":
        line = _effort_line(table)
    else:
        line = (_stops_line if kind in ("access", "together", "apart") else _bound)(kind, table)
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


def _effort_line(table: StopTable) -> str | None:
    first, second = st.columns(2)
    column = first.selectbox("When the column", table.columns, index=None, key=_key("effort"))
    terms = list(_TERMS) if column is None or table.holds_numbers(column) else ["change"]
    term = second.selectbox("On a leg", terms, format_func=_TERMS.__getitem__)
    label = f"Each {'change' if term == 'change' else 'unit'} counts as this much distance"
    weight = st.number_input(label, 0.0, value=None, format="%g", key=_key("weight"))
    return rewriting.effort_line(weight, term, column) if column and weight else None


def _stops_line(kind: str, table: StopTable) -> str | None:
    if st.radio("Choose the stops", ["By id", "By a column"], horizontal=True) == "By id":
        known, more = list(table.stops_by_id)[:_MOST_IDS], len(table) > _MOST_IDS
        ids = st.multiselect("Ids", known, accept_new_options=more, key=_key("ids"))
        chosen = rewriting.id_list(ids) if len(ids) >= (1 if kind == "access" else 2) else None
    else:
        chosen = _condition(table)
    if kind != "access":
        return chosen and f"{kind} {chosen}"
    fleet = widgets.named(vehicle_names())
    vehicles = st.multiselect("Only on the vehicles", **fleet, key=_key("vehicles"))
    return rewriting.access_line(chosen, vehicles, current_fleet()) if chosen and vehicles else None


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


def rule_statuses(plan: Plan, rulebook: Rulebook) -> None:
    found = work.run("rule status", plan, lambda _: advice.rule_status(plan), "Checking the rules")
    idle = [entry.name for entry in rulebook.entries if not (entry.constraints or entry.effort)]
    statuses = found + [Status(name, "slack", "Applies to no stops.") for name in idle]
    if (effort := rulebook.effort) is not None:
        driven = f"{number(round(plan.distance, 1))} {plan.problem.travel.unit}".strip()
        facts = (
            f"The plan's effort is {number(round(plan.effort, 1))}, over a distance of {driven}."
        )
        statuses.append(Status(effort.name, "effort", facts))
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
    st.caption("A *binding* rule shapes this plan; a *slack* one has room to spare.")
    if rulebook.entries:
        st.page_link("pages/watch.py", label="Watch EM obey them", icon=":material/play_circle:")


def _costs(plan: Plan, names: list[str]) -> dict[str, float | None]:
    """What each rule costs. That takes a search for each, so it waits for a click."""
    key, place = state.job_key(), st.empty()
    hint = "Plans the job again without each rule in turn."
    if ("rule costs", key) not in work.tasks() and not place.button(
        "What does each rule cost?", icon=":material/straighten:", type="tertiary", help=hint
    ):
        return {}
    if work.tasks().result("rule costs", key) is None:
        place.button("Stop", on_click=work.tasks().cancel, type="tertiary")
    measure = partial(advice.rule_costs, plan, names, executor=work.executor())
    costs = work.run("rule costs", key, measure, "Planning without each rule in turn")
    place.caption("Costs are estimates: each compares two searches, with the rule and without it.")
    return costs


def _cost_text(plan: Plan, costs: dict[str, float | None], name: str) -> str:
    if name not in costs:
        return ""
    if (cost := costs[name]) is None:
        return " Its cost is unknown."
    whole, unit = counted(plan)
    if cost <= 1e-9 * whole:
        return " **No cost found.**"
    amount = f"{number(float(f'{cost:.3g}'))} {unit}".strip()
    return f" **Costs about {amount}** ({cost / (whole or cost):.1%})."


def _row(index: int, status: Status, cost: str, line: Line | None) -> None:
    """One rule's status. A rule that was typed here has a ``line``, and can be removed."""

    def remove(text: str) -> None:
        state.set_rules("remove a rule", rewriting.remove_line(state.document().rule_text, text))

    with widgets.row("top", wrap=False, gap="xsmall"):
        st.markdown(_BADGES[status.state], width=64)
        with st.container(gap=None):
            st.text(status.rule)
            st.caption(widgets.plain(status.detail) + cost)
        if line is not None:
            key, hint = f"rules-remove-{index}", "Remove this rule"
            st.button(":material/delete:", key, hint, partial(remove, line.text), type="tertiary")


def show_recipe() -> None:
    """The command, and the Python, that repeat this run outside the dashboard."""
    try:
        settings = state.document().settings()
    except InputError:
        st.caption("The command appears once the settings are in order.")
        return
    table = state.document().table
    as_uploaded = table.draft is not None and not table.draft.mended
    reading = {"sheet": table.sheet, "encoding": table.encoding, **table.options}
    reading = {name: value for name, value in reading.items() if value is not None}
    steps = recipe(table.stops(), settings, table.source.data if as_uploaded else None, reading)
    st.code(steps.command, language="bash", wrap_lines=True)
    st.code(steps.python, language="python", wrap_lines=True)
    looks = {"mime": "application/zip", "icon": ":material/folder_zip:"}
    widgets.download("Download with its files", steps.archive, "roundsman-run.zip", **looks)
    if settings.iterations is None:
        st.caption("A run against the clock differs a little each time. Set iterations to fix it.")
    if state.document().moves:
        st.caption("Moves made by hand are not repeated. A saved project keeps them.")
