"""This browser tab's session: where it comes from, and that each change to it is saved."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

import streamlit as st

from roundsman.dashboard.document import autosave
from roundsman.dashboard.document.autosave import Autosave
from roundsman.dashboard.document.session import Session
from roundsman.dashboard.runtime import work
from roundsman.planning.plan import Plan

PARAMETER = "work"  # in the tab's address, so that a reload finds the tab's own session


@dataclass
class Tab:
    session: Session
    autosave: Autosave | None = None
    news: list[str] = field(default_factory=list)  # of saved work that could not be opened
    resumed: bool = False  # and the user has yet to be told
    revision: int = 0  # counts the changes, undoing included
    improving: Plan | None = None  # the plan that a longer search goes on from

    def save(self) -> None:
        """The sample as it opens is nobody's work."""
        if self.autosave is not None and len(self.session.steps) > 1:
            self.autosave.save(self.session)


def current() -> Tab:
    if "roundsman.tab" not in st.session_state:
        st.session_state["roundsman.tab"] = _opened()
    tab: Tab = st.session_state["roundsman.tab"]
    return tab


@contextmanager
def changing() -> Iterator[Session]:
    """The session, to change. Work that the change outdates is called off."""
    tab = current()
    before = _key(tab.session)
    yield tab.session
    tab.news, tab.improving = [], None
    tab.revision += 1
    work.tasks().forget_failures()
    if _key(tab.session) != before:
        work.tasks().cancel()
    tab.save()


def _key(session: Session) -> object:
    """Changes with the job. Unlike the document's own key, it needs no file to be read."""
    return session.document.table, session.document.choices()


def _opened() -> Tab:
    if (folder := autosave.folder()) is None:
        return Tab(Session())
    saver, address = Autosave(folder), st.query_params.get(PARAMETER)
    session, news = saver.resume(address)
    return Tab(session or Session(), saver, news, resumed=session is not None and address is None)
