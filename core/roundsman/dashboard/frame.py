"""What surrounds every page, and what any page may have to say: questions, refusals and notices.

Above each page are Undo and Redo, and whatever governs the plan from out of sight. Colours and
sizes are in ``.streamlit/config.toml``.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Literal

import streamlit as st

from roundsman import errors
from roundsman._support.phrases import count
from roundsman.dashboard import fields, state, widgets, work
from roundsman.dashboard.document import Document, Setting, is_plain, rule_files
from roundsman.dashboard.document.session import Session
from roundsman.errors import Answer, InputError, NoPlanError, Question, Remedy, RoundsmanError
from roundsman.model.problem import Job
from roundsman.rules import rewriting
from roundsman.settings import OPTIONS

_ASSETS = Path(__file__).parent / "assets"
_SCRIPT = (_ASSETS / "tab.js").read_text(encoding="utf-8")
_IN_PLAIN_SIGHT = ("vehicles", "territories", "capacity", "depot", "model", "shape", "on")
_LONGEST_VALUE = 30
_ABOUT = "**Roundsman** splits stops into territories with EM, and plans routes through them."


def configure_page() -> None:
    icon = str(_ASSETS / "icon.svg")
    st.set_page_config("Roundsman", icon, layout="wide", menu_items={"About": _ABOUT})
    st.logo(str(_ASSETS / "logo.svg"), icon_image=icon, size="large")
    st.html(_ASSETS / "frame.css")


def show_bar(paths: list[str], on_page: tuple[str, ...] = ()) -> None:
    """``paths`` are those of all pages. ``on_page`` are settings that the page itself shows."""
    with st.container(key="tab-script"):
        _script(paths)
    with st.container(key="history", horizontal=True, gap=None):
        steps, position = state.session().steps, state.session().position
        _history_button("Undo", steps[position].label if position else "", Session.undo)
        undone = steps[position + 1 :]
        _history_button("Redo", undone[0].label if undone else "", Session.redo)
    with st.container(key="above-page", gap="xsmall"):
        _news()
        with st.container(key="in-force", horizontal=True, gap="xsmall"):
            _in_force(state.document(), (*_IN_PLAIN_SIGHT, *on_page))


def _script(paths: list[str]) -> None:
    """Mount ``tab.js``. It reports a value that was typed over itself, which is then the user's."""

    def retyped() -> None:
        name, document = st.session_state["tab"].get("retyped"), state.document()
        if name in document.chosen and name not in document.set_by("user"):
            state.update_settings(**{name: document.values[name]})

    address = {"parameter": state.PARAMETER, "address": state.tab().autosave.address}
    data = address | {"paths": paths, "rules": state.document().rule_text}
    component = st.components.v2.component("roundsman_tab", js=_SCRIPT)
    component(key="tab", data=data, on_retyped_change=retyped)


def _history_button(word: str, step: str, method: Callable[[Session], None]) -> None:
    hint, name = widgets.plain(f"{word}: {step}") if step else None, word.lower()
    widgets.button(word, name, hint, partial(state.apply, method), key=name, disabled=not step)


def _news() -> None:
    current = state.tab()
    if news := dict.fromkeys(filter(None, [*current.news, current.autosave.trouble])):
        widgets.warning("  \n".join(map(widgets.message, news)))
    step = current.session.steps[current.session.position]
    if step.note and step is current.session.steps[-1]:
        st.warning(f"{widgets.plain(step.note)} **Undo** goes back.", icon=":material/undo:")


def _in_force(document: Document, in_sight: tuple[str, ...]) -> None:
    """A chip for each thing that governs the plan from out of sight. A click on it removes it."""

    def chip(name: str, label: str, hint: str, method: Callable[..., None], *args: object) -> None:
        looks = {"key": f"clear-{name}", "type": "secondary", "icon_position": "right"}
        clear = partial(state.apply, method, *args)
        widgets.button(widgets.plain(label), "close", hint, clear, **looks)

    if held := document.set_by("plan"):
        kept = document.values["keep"] if "keep" in held else None
        what = f"{count(len(kept), 'stop')} as last planned" if kept else "the last territories"
        chip("held", f"Holding {what}", "Let go, and plan afresh.", Session.let_go)
    if moves := document.moves:
        label = f"{count(moves, 'move')} by hand"
        chip("moves", label, "Go back to the plan as it was found.", Session.drop_moves)
    for name in (waived := document.values["waive"]):
        others = {"waive": tuple(each for each in waived if each != name)}
        chip(f"waive-{name}", f"Waived: {name}", "Ask about it again.", Session.update, others)
    for name, setting in document.chosen.items():
        if name not in (*held, *in_sight, "waive"):
            label = _described(name, setting)
            chip(name, label, "Go back to the default.", Session.update, {name: None})
    typed = [count(len(document.rule_lines), "rule")] if document.rule_lines else []
    if rules := ", ".join([*typed, *(path.name for path in rule_files())]):
        st.page_link("pages/rules.py", label=widgets.plain(rules), icon=":material/rule:")


def _described(name: str, setting: Setting) -> str:
    text = setting.file or (fields.shown(name, setting.value) if is_plain(setting.value) else "")
    brief = text and setting.value is not True and (setting.file or len(text) <= _LONGEST_VALUE)
    return f"{OPTIONS[name].label}: {text}" if brief else OPTIONS[name].label


def refuse(error: RoundsmanError) -> None:
    """Show why there is no result, with a button for each answer or remedy."""
    if isinstance(error, errors.QuestionError):
        ask(error.questions)
        return
    widgets.error(error)
    rules = state.document().rule_text
    with st.container(horizontal=True):
        if isinstance(error, errors.ClusterError):
            st.button("Try again", on_click=work.tasks().forget_failures)
        for remedy in error.remedies if isinstance(error, NoPlanError) else ():
            # A rule in a file that was given at the start cannot be rewritten from here.
            rewrites = remedy.rewritten(rules) != rules
            if rewrites or (remedy.settings and not remedy.lines):
                label = widgets.plain(f"Plan with {remedy.label}")
                st.button(label, type="primary", on_click=_apply, args=(remedy,))


def _apply(remedy: Remedy) -> None:
    document = state.document().with_settings(remedy.settings)
    document = document.with_rules(remedy.rewritten(document.rule_text))
    state.change(f"plan with {remedy.label}", document)


def open_questions() -> tuple[Question, ...]:
    """For a page that needs no plan. A job that is refused is explained where one is needed."""
    try:
        return state.problem().questions
    except (InputError, NoPlanError):
        return ()


def ask(questions: Sequence[Question], most: int | None = None) -> None:
    """Show the first ``most`` questions, or all, each with its answers and a way to waive it."""
    for place, question in enumerate(questions[:most]):
        rank = f" :gray[({place + 1} of {len(questions)})]" * (len(questions) > 1)
        key = f"question-{place}"
        with st.container(key=key, horizontal=True, vertical_alignment="center", gap="xsmall"):
            st.markdown(f":material/help: {widgets.message(question.text)}{rank}", width="content")
            for number, answer in enumerate(question.answers):
                _offer(answer, f"answer-{place}-{number}-{state.tab().revision}")
            waived = (*state.values()["waive"], *question.about)
            _offer(Answer("Plan without it", "", {"waive": waived}), f"waive-{place}", "secondary")


def _offer(answer: Answer, key: str, kind: Literal["primary", "secondary"] = "primary") -> None:
    def take_speed(speed: float | None) -> None:
        if speed:
            _take(replace(answer, settings={**answer.settings, "speed": speed}))

    label = widgets.plain(answer.label)
    if answer.needs == "speed":
        words = f"Speed in {fields.distance_unit(state.stops())} per hour"
        box = {"placeholder": words, **widgets.NO_LABEL, **widgets.bound(key, None, take_speed)}
        st.number_input(words, 0.0, value=None, step=5.0, format="%g", width=170, **box)
    elif answer.needs:
        st.page_link("pages/fleet.py", label=label, icon=":material/local_shipping:")
    else:
        st.button(label, key=key, type=kind, on_click=_take, args=(answer,))


def _take(answer: Answer) -> None:
    document, settings = state.document(), dict(answer.settings)
    if "rules" in settings:  # the answer's own lines come last
        text = rewriting.append_line(document.rule_text, settings.pop("rules")[-1].strip())
        document = document.with_rules(text)
    if answer.columns:
        document = document.mended("options", dict(answer.columns))
    state.change(f"answer “{answer.label}”", document.with_settings(settings))


def notices(problem: Job, more: Iterable[str] = (), fold: bool = False) -> None:
    """What the user should know of the job. How a sample was read is of no concern."""
    of_file = problem.stops.notices
    own = [text for text in (*problem.notices, *more) if text not in of_file]
    is_sample = state.document().table.source.sample is not None
    widgets.notices(own if is_sample else [*own, *of_file], fold)


def show_error(error: Exception) -> bool:
    """Show an unforeseen error as a sentence. Streamlit logs its traceback to the terminal."""
    st.error(
        f"Roundsman hit a fault of its own ({widgets.plain(repr(error))}). Your file and settings "
        "are kept. The terminal that started the dashboard has the details.",
        icon=":material/bug_report:",
    )
    return True
