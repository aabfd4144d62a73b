"""What surrounds every page, and what any page may have to say: questions, refusals and notices.

Colours and sizes are in ``.streamlit/config.toml``.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

import streamlit as st

from roundsman.dashboard import widgets
from roundsman.dashboard.runtime import state, work
from roundsman.errors import (
    Answer,
    ClusterError,
    InputError,
    NoPlanError,
    Question,
    QuestionError,
    Remedy,
    RoundsmanError,
)
from roundsman.model.problem import Job
from roundsman.rules import rewriting

_ASSETS = Path(__file__).parent / "assets"
_ABOUT = "**Roundsman** splits stops into territories with EM, and plans routes through them."


def configure_page() -> None:
    st.set_page_config(
        page_title="Roundsman",
        page_icon=str(_ASSETS / "icon.svg"),
        layout="wide",
        menu_items={"About": _ABOUT},
    )
    st.logo(str(_ASSETS / "logo.svg"), icon_image=str(_ASSETS / "icon.svg"), size="large")
    st.html(_ASSETS / "frame.css")


def refuse(error: RoundsmanError) -> None:
    """Show why there is no result, with a button for each answer or remedy."""
    if isinstance(error, QuestionError):
        ask(error.questions)
        return
    widgets.error(error)
    with st.container(horizontal=True):
        if isinstance(error, ClusterError):
            st.button("Try again", on_click=work.tasks().forget_failures)
        for remedy in error.remedies if isinstance(error, NoPlanError) else ():
            # A rule in a file that was given at the start cannot be rewritten from here.
            rewrites = remedy.rewritten(state.rule_text()) != state.rule_text()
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
                _offer(answer, f"answer-{place}-{number}-{state.revision()}")
            waived = (*state.document().values["waive"], *question.about)
            _offer(Answer("Plan without it", "", {"waive": waived}), f"waive-{place}", "secondary")


def _offer(answer: Answer, key: str, kind: Literal["primary", "secondary"] = "primary") -> None:
    def take_speed() -> None:
        if speed := st.session_state[key]:
            _take(replace(answer, settings={**answer.settings, "speed": speed}))

    label = widgets.plain(answer.label)
    if answer.needs == "speed":
        in_km = state.stops().geographic and state.document().values["matrix"] is None
        words = f"Speed in {'km' if in_km else 'units'} per hour"
        looks: dict[str, Any] = {"format": "%g", "label_visibility": "collapsed", "width": 170}
        st.number_input(
            words,
            0.0,
            value=None,
            step=5.0,
            key=key,
            on_change=take_speed,
            placeholder=words,
            **looks,
        )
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


def notices(problem: Job, more: Iterable[str]) -> None:
    """What the user should know of the job. How a sample was read is of no concern."""
    of_file = problem.stops.notices
    own = [text for text in (*problem.notices, *more) if text not in of_file]
    widgets.notices([*own, *(() if state.source().sample else of_file)])


def show_error(error: Exception) -> bool:
    """Show an unforeseen error as a sentence. Streamlit logs its traceback to the terminal."""
    st.error(
        f"Roundsman hit a fault of its own ({widgets.plain(repr(error))}). Your file and settings "
        "are kept. The terminal that started the dashboard has the details.",
        icon=":material/bug_report:",
    )
    return True
