"""This browser tab's session: where it comes from, and that each change to it is saved."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

import streamlit as st

from roundsman.dashboard.document import autosave
from roundsman.dashboard.document.autosave import Autosave
from roundsman.dashboard.document.session import Session
from roundsman.dashboard.runtime import serving, work
from roundsman.errors import InputError
from roundsman.planning.plan import Plan

PARAMETER = "work"  # in the tab's address, so that a reload finds the tab's own session
_TAB, _ADDRESS = "roundsman.tab", "work-address"


@dataclass
class Tab:
    session: Session
    autosave: Autosave = field(default_factory=Autosave)
    news: list[str] = field(default_factory=list)  # of saved work, shown until the next change
    resumed: bool = False  # and the user has yet to be told
    revision: int = 0  # counts the changes, undoing included
    improving: Plan | None = None  # the plan that a longer search goes on from

    def save(self) -> None:
        """The sample as it opens is nobody's work."""
        if len(self.session.steps) > 1 or self.session.other_table:
            self.autosave.save(self.session)


def current() -> Tab:
    tab: Tab = st.session_state[_TAB]
    return tab


def connect() -> None:
    """Give the run its tab. It must be called before anything else is drawn.

    When the server has lost a tab's session, the tab comes back with the values of its widgets but
    with an outdated query string. So a hidden widget holds the address of its work as well.
    """
    st.html("<style>.st-key-connection { display: none; }</style>")
    with st.container(key="connection"):
        if _TAB in st.session_state:
            st.session_state[_ADDRESS] = current().autosave.address
            st.text_input("Address", key=_ADDRESS)
        else:
            st.session_state[_TAB] = _opened()
        _rerun_on_reconnecting()


@st.fragment(run_every=86_400)
def _rerun_on_reconnecting() -> None:
    """A tab with a timed fragment asks for a run as soon as it is connected again.

    Otherwise the user's next click would start the new session, which has no callbacks yet.
    """


def _opened() -> Tab:
    saver = Autosave(autosave.folder(), serving.browser_secret(st.context.cookies.to_dict()))
    autosave.flush()
    asked = st.query_params.get(PARAMETER)
    origin = asked or next((each.name for each in saver.earlier()), autosave.NEW)
    address = st.text_input("Address", f"{saver.name}.{origin}", key=_ADDRESS)
    try:
        session = saver.resume(address)
    except InputError as error:
        where = " This browser's earlier work is in the sidebar, under Project."
        news = f"{error} The sample is showing.{where if saver.earlier() else ''}"
        return Tab(Session(), saver, [news])
    return Tab(session, saver, resumed=not asked and saver.origin != autosave.NEW)


@contextmanager
def changing() -> Iterator[Session]:
    """The session, to change. Work that the change outdates is called off."""
    tab = current()
    before = tab.session.document.key()
    yield tab.session
    tab.news, tab.improving = [], None
    tab.revision += 1
    work.tasks().forget_failures()
    if tab.session.document.key() != before:
        work.tasks().cancel()
    tab.save()
