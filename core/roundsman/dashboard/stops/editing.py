"""Keeps the Stops page's drafts, and hands each one that can be read to the other pages."""

from dataclasses import dataclass, field

import streamlit as st

from roundsman.dashboard.runtime import state
from roundsman.dashboard.runtime.session import Source
from roundsman.dashboard.stops.draft import Draft
from roundsman.errors import InputError
from roundsman.model.stops import Stops
from roundsman.reading import read_sheet
from roundsman.reading.formats.workbooks import sheet_names

_KEY = "roundsman.model.stops-page"
_MOST_UNDOS = 20
_FILE_OPTIONS = ("sheet", "encoding")  # those of `read_sheet`; a draft holds the others


@dataclass
class Desk:
    """What the page has made of one file."""

    source: Source | None
    given: Stops | None  # the edited stops that the session had when this page last looked
    drafts: list[Draft] = field(default_factory=list)  # the last is shown; none without a table
    tabs: tuple[str, ...] = ()
    refusal: InputError | None = None  # why there is no table


def desk() -> Desk:
    """The page's own state; made afresh when the stops were changed anywhere else."""
    found: Desk | None = st.session_state.get(_KEY)
    source, edited = state.source(), state.session().edited
    if found is None or found.source is not source or found.given is not edited:
        found = st.session_state[_KEY] = _opened(source, edited)
        _next_turn()
    return found


def turn() -> int:
    """Counts changes. A widget keyed by it starts afresh after each."""
    return int(st.session_state.get(f"{_KEY}.turn", 0))


def change(draft: Draft) -> None:
    drafts = desk().drafts
    drafts[:] = [*drafts[-_MOST_UNDOS:], draft]
    _publish()


def undo() -> None:
    if len(desk().drafts) > 1:
        desk().drafts.pop()
        _publish()


def start_again(**file_options: str | None) -> None:
    """Read the file as it came, or with another sheet or encoding."""
    state.set_reading(**{key: value for key, value in file_options.items() if value})
    st.session_state.pop(_KEY, None)


def _next_turn() -> None:
    st.session_state[f"{_KEY}.turn"] = turn() + 1


def _opened(source: Source | None, edited: Stops | None) -> Desk:
    if edited is not None or source is None:
        return Desk(source, edited, [Draft.of_stops(state.stops())])
    options = state.reading()
    file_options = {key: options.pop(key, None) for key in _FILE_OPTIONS}
    try:
        sheet = read_sheet(source.data, name=source.name, **file_options)
    except InputError as error:
        return Desk(source, None, tabs=sheet_names(source.data), refusal=error)
    read = state.session().read
    known = read if isinstance(read, Stops) else None
    return Desk(source, None, [Draft(sheet, options, known=known)], sheet.tabs)


def _publish() -> None:
    """A mended table that cannot be read leaves the other pages with the last that could."""
    current = desk()
    draft = current.drafts[-1]
    if draft.stops is not None or not draft.mended:
        kept = {key: value for key, value in state.reading().items() if key in _FILE_OPTIONS}
        state.set_reading(**draft.options, **kept)
        state.set_stops(draft.stops if draft.mended else None)
        current.given = state.session().edited
    _next_turn()
