"""Doubtful addresses on the Stops page: pick a candidate, retype, or click the map."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import streamlit as st

from roundsman._support.arrays import FloatArray
from roundsman._support.phrases import count
from roundsman._support.progress import Progress
from roundsman.addresses.extracts import index_of
from roundsman.dashboard import state, widgets
from roundsman.dashboard.document import Document
from roundsman.dashboard.document.table import Draft
from roundsman.dashboard.views import addresses
from roundsman.errors import InputError
from roundsman.model.stops import Candidate, Location, address_key
from roundsman.plots.stops import candidates_figure
from roundsman.project.container import encode
from roundsman.reading.locating import extract_in, position_in

_MOST_LISTED = 500
_MARGIN_DEGREES = 0.0015
_SEARCH = "review-search"


@dataclass
class _Search:
    """What has been tried for the address that is showing."""

    address: str
    location: Location
    revision: int  # of the document
    typed: str
    pin: Candidate | None = None
    clicks: int = 0


def show(document: Document) -> None:
    doubts, draft = addresses.in_doubt(document), document.table.draft
    if not doubts or draft is None:
        return
    unplaced = sum(not each.place for each in doubts.values())
    rough = f"{count(len(doubts), 'is', 'are')} placed roughly or by hand"
    news = f"{count(unplaced, 'has', 'have')} no place yet" if unplaced else rough
    title = f"**Review the addresses.** {news}."
    with st.expander(title, expanded=bool(unplaced), icon=":material/wrong_location:"):
        left, right = st.columns([2, 3], gap="medium")
        with left:
            listed = list(doubts)[:_MOST_LISTED]
            titles = {f"{addresses.MATCHES[doubts[text].match]}: {text}": text for text in listed}
            text = titles[st.selectbox("Address to review", list(titles), **widgets.NO_LABEL)]
            search: _Search | None = st.session_state.get(_SEARCH)
            if not search or (search.address, search.revision) != (text, state.tab().revision):
                search = _Search(text, doubts[text], state.tab().revision, text)
                st.session_state[_SEARCH] = search
            _choices(draft, search, planned=bool(doubts[text].place))
        with right:
            _map(draft, search)


def _correct(text: str, place: Candidate) -> None:
    found = {address_key(text): Location("given", (place,))}
    state.change(f"place {text:.40}", state.document().mended("locate", encode(found)))


def _choices(draft: Draft, search: _Search, planned: bool) -> None:
    def retype(typed: str) -> None:
        search.typed, search.pin = typed, None
        with widgets.refusable("review"):
            if (position := position_in(typed.strip())) and (np.abs(position) <= (90, 180)).all():
                _correct(search.address, Candidate(typed.strip(), position))
            elif (found := addresses.find([typed]).get(address_key(typed))) is None:
                raise InputError("There is no extract to look it up in. Upload one below.")
            elif found.place and found.match in ("house", "given"):
                _correct(search.address, found.place)
            else:
                search.location = found

    rows = np.flatnonzero(draft.rows.texts == search.address) if draft.rows else ()
    where = f"On {draft.sheet.lines_of(rows)}" if len(rows) else "A depot, a start or an end"
    st.caption(f"{where}. " + ("It is planned there." if planned else "Not planned until placed."))
    offers = {f"{n}. {each.address}": each for n, each in enumerate(search.location.candidates, 1)}
    offers |= {f"Use the ringed place: {search.pin.address}": search.pin} if search.pin else {}
    for at, (label, place) in enumerate(offers.items()):
        take, kind = partial(_correct, search.address, place), place is search.pin
        looks = {"key": f"review-{at}", "type": "primary" if kind else "secondary"}
        widgets.button(widgets.plain(label), "check", None, take, **looks)
    label = "Or correct the address" if offers else "Nothing like it is on the map. Correct it"
    hint = "Type an address, or latitude,longitude, and press Enter."
    st.text_input(label, help=hint, **widgets.bound("review-text", search.typed, retype))
    widgets.show_refusal("review")
    st.caption("Or click the place on the map. Your next file will be placed in the same way.")


def _map(draft: Draft, search: _Search) -> None:
    def click() -> None:
        for lat, lon, label in widgets.clicked(key)[:1]:
            search.pin = Candidate(label or "picked on the map", (lat, lon))
            search.clicks += 1

    extract, candidates = extract_in(addresses.source()), search.location.candidates
    index = index_of(Path(extract), Progress()) if extract and Path(extract).is_file() else None
    others = (
        draft.stops.coordinates if draft.stops else index.degrees if index else np.empty((0, 2))
    )
    pin = search.pin and search.pin.position
    if not len(shown := [pin] if pin else [each.position for each in candidates] or others):
        return
    box, known = _box(np.array(shown)), pd.DataFrame(others[:_MOST_LISTED], columns=["lat", "lon"])
    known = index.within(_box(box, 1.0)) if index else known.assign(way=np.nan, label="")
    key = f"review-map-{hash((search.address, search.typed))}-{search.revision}-{search.clicks}"
    figure = candidates_figure(candidates, pin, known, box)
    widgets.chart(figure, key, on_select=click, selection_mode="points")


def _box(places: FloatArray, share: float = 0.1) -> FloatArray:
    """Around the places, with a margin, and at least half as wide again as it is high."""
    low, high = places.min(axis=0), places.max(axis=0)
    middle, half = (low + high) / 2, (0.5 + share) * (high - low) + _MARGIN_DEGREES
    shape = np.array([1, 1.5 / max(np.cos(np.radians(middle[0])), 0.1)])
    half = shape * (half / shape).max()
    return np.array([middle - half, middle + half]).clip((-90, -180), (90, 180))
