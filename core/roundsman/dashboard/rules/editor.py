"""The box of rule lines, with its mistakes and its ways to add more."""

import streamlit as st

from roundsman.dashboard import widgets
from roundsman.dashboard.rules import forms
from roundsman.dashboard.runtime import state
from roundsman.errors import InputError
from roundsman.model.stops import Stops
from roundsman.preparation.preparing import rulebook_of
from roundsman.rules import Rulebook, RuleError, files

_TEXT = "rules-text"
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
pin A17 to "Reefer 1"    # with a fleet table
only vehicle.chilled == "yes" may take kind == "frozen"
sum(volume) <= vehicle.volume"""


def show(stops: Stops) -> Rulebook | None:
    """Draw the editor. Returns the compiled rules, or None if they hold a mistake."""
    text = state.rule_text()
    if st.session_state.get(_TEXT) != text:  # setting it needlessly would wipe what is being typed
        st.session_state[_TEXT] = text
    st.text_area(
        "Rule lines",
        key=_TEXT,
        on_change=lambda: state.set_rule_text(st.session_state[_TEXT]),
        height=min(max(48 + 23 * len(text.splitlines()), 140), 320),
        placeholder=f"One rule a line, such as\n{forms.examples(stops)}",
        label_visibility="collapsed",
    )
    with st.container(horizontal=True):
        st.button("Apply", type="primary")  # leaving the box is what sends its text
        with st.popover("Add a rule", icon=":material/add:"):
            forms.show(stops)
        with st.popover("Syntax"):
            _syntax(stops)
        with st.popover("File"):
            _file(text)
    try:
        rulebook = rulebook_of(stops, state.settings())
    except InputError as error:
        show_mistake(error)
        return None
    for notice in rulebook.notices[:5]:
        st.warning(widgets.plain(notice), icon=":material/warning:")
    return rulebook


def show_mistake(error: InputError) -> None:
    if isinstance(error, RuleError):
        place = widgets.plain(error.place.removeprefix("Rules, ").replace("line", "Line", 1))
        st.error(f"**{place}.** {widgets.plain(error.problem)}", icon=":material/error:")
        st.code(error.excerpt, language=None)
    else:
        widgets.error(error)


def _syntax(stops: Stops) -> None:
    st.code(_SYNTAX, language="python")
    st.caption(
        "Limits hold for every trip. Conditions take `and`, `or`, `not` and brackets. Put quotes "
        "around ids and columns with spaces."
    )
    st.caption(f"Your columns: {widgets.plain(', '.join(map(str, stops.table.columns[:40])))}")
    st.caption("For rules in Python, start the dashboard with `roundsman app --rules FILE.py`.")


def _file(text: str) -> None:
    widgets.uploader("Add the lines of a file", "rules-file", _load, type="txt")
    st.download_button(
        "Download rules.txt", text + "\n", "rules.txt", on_click="ignore", disabled=not text.strip()
    )


def _load(name: str, data: bytes) -> None:
    forms.add_line("\n".join(files.decode(data, name).splitlines()))
