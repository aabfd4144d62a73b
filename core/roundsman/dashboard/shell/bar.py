"""What heads every page: Undo and Redo, and whatever governs the plan from out of sight."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import streamlit as st

from roundsman._support.phrases import count
from roundsman.dashboard import widgets
from roundsman.dashboard.document.document import Document, Setting, is_plain, rule_files
from roundsman.dashboard.runtime import state, tab
from roundsman.dashboard.shell import fields
from roundsman.settings import OPTIONS

_SCRIPT = (Path(__file__).parent / "assets" / "tab.js").read_text(encoding="utf-8")
_IN_PLAIN_SIGHT = ("vehicles", "territories", "capacity", "depot", "model", "shape")
_LONGEST_VALUE = 30


def show(paths: list[str], on_page: tuple[str, ...] = ()) -> None:
    """``paths`` are those of all pages. ``on_page`` are settings that the page itself shows."""
    with st.container(key="tab-script"):
        _script(paths)
    with st.container(key="history", horizontal=True, gap=None):
        _history()
    with st.container(key="above-page", gap="xsmall"):
        _news()
        with st.container(key="in-force", horizontal=True, gap="xsmall"):
            _in_force(state.document(), (*_IN_PLAIN_SIGHT, *on_page))


def _script(paths: list[str]) -> None:
    def retyped() -> None:
        name, document = st.session_state["tab"].get("retyped"), state.document()
        if name in document.chosen and name not in document.set_by("user"):
            state.update_settings(**{name: document.values[name]})

    address = {"parameter": tab.PARAMETER, "address": tab.current().autosave.address}
    data = address | {"paths": paths, "rules": state.rule_text()}
    component = st.components.v2.component("roundsman_tab", js=_SCRIPT)
    component(key="tab", data=data, on_retyped_change=retyped)


def _history() -> None:
    session = state.session()
    undone = session.steps[session.position + 1 :]
    last = session.steps[session.position].label if session.position else ""
    for word, label, act in (
        ("Undo", last, state.undo),
        ("Redo", undone[0].label if undone else "", state.redo),
    ):
        st.button(
            word,
            key=word.lower(),
            icon=f":material/{word.lower()}:",
            type="tertiary",
            help=widgets.plain(f"{word}: {label}") if label else None,
            disabled=not label,
            on_click=act,
        )


def _news() -> None:
    current = tab.current()
    widgets.warnings(filter(None, [*current.news, current.autosave.trouble]))
    step = current.session.steps[current.session.position]
    if step.note and step is current.session.steps[-1]:
        st.warning(f"{widgets.plain(step.note)} **Undo** goes back.", icon=":material/undo:")
    if current.resumed:
        current.resumed = False
        name = widgets.plain(state.source().name)
        st.toast(f"Your work on {name} is as you left it.", icon=":material/history:")


def _in_force(document: Document, in_sight: tuple[str, ...]) -> None:
    if held := document.set_by("plan"):
        kept = document.values["keep"] if "keep" in held else None
        what = f"{count(len(kept), 'stop')} as last planned" if kept else "the last territories"
        _chip("held", f"Holding {what}", "Let go, and plan afresh.", state.let_go)
    if moves := document.moves:
        label = f"{count(moves, 'move')} by hand"
        _chip("moves", label, "Go back to the plan as it was found.", state.drop_moves)
    for name in (waived := document.values["waive"]):
        others = tuple(each for each in waived if each != name)
        take_back = partial(state.update_settings, waive=others)
        _chip(f"waive-{name}", f"Waived: {name}", "Ask about it again.", take_back)
    for name, setting in document.chosen.items():
        if name not in (*held, *in_sight, "waive"):
            clear = partial(state.update_settings, **{name: None})
            _chip(name, _described(name, setting), "Go back to the default.", clear)
    rules = [count(len(document.rule_lines), "rule")] if document.rule_lines else []
    if rules := [*rules, *(path.name for path in rule_files())]:
        label = widgets.plain(", ".join(rules))
        st.page_link("pages/rules.py", label=label, icon=":material/rule:")


def _chip(name: str, label: str, hint: str, clear: Callable[[], None]) -> None:
    st.button(
        widgets.plain(label),
        key=f"clear-{name}",
        help=hint,
        icon=":material/close:",
        icon_position="right",
        on_click=clear,
    )


def _described(name: str, setting: Setting) -> str:
    text = setting.file or (fields.shown(name, setting.value) if is_plain(setting.value) else "")
    brief = text and setting.value is not True and (setting.file or len(text) <= _LONGEST_VALUE)
    return f"{OPTIONS[name].label}: {text}" if brief else OPTIONS[name].label
