"""Looking up the addresses of the stops that are showing, on whatever page.

What is found becomes a mend of the table, so undoing and saved work need no extract. Only an upload
or what the dashboard was started with is ever read or asked: nothing that the browser names.
"""

import os
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import streamlit as st

from roundsman._support.phrases import count
from roundsman._support.progress import Progress
from roundsman.dashboard import state, widgets, work
from roundsman.dashboard.document import GIVEN_ROADS, Document, given_roads, trusted_roads
from roundsman.dashboard.document.table import Table
from roundsman.dashboard.serving import ADDRESSES_VARIABLE
from roundsman.errors import CancelledError, InputError
from roundsman.model.stops import Location, Stops, address_key
from roundsman.preparation.fleets import typed_places
from roundsman.project.container import encode
from roundsman.reading import Sheet, stops_from_sheet
from roundsman.reading.locating import Rows, extract_in, looked_up, position_in
from roundsman.roads.graphs import keep_upload

Book = Mapping[str, Location]
MATCHES = {
    "ambiguous": "In doubt",
    "none": "Not found",
    "street": "Only the street",
    "interpolated": "Between its neighbours",
    "given": "Placed by hand",
}


def source() -> str | None:
    """What to look up in: this file's own extract before any that the session has seen."""
    document, given = state.document(), os.environ.get(ADDRESSES_VARIABLE)
    roads = document.values["roads"]
    streets = extract_in(given_roads() if roads == GIVEN_ROADS else roads)
    uploads = [trusted_roads(each.table.extract) for each in state.session().documents()[::-1]]
    own = [uploads[0], document.table.source.sample and streets, given, streets, *uploads]
    return next((each for each in own if each and isinstance(each, str)), None)


def corrections() -> dict[str, Location]:
    """Those of all the session's files. A later file's count."""
    tables = (document.table for document in state.session().documents())
    return {key: each for table in tables for key, each in table.corrections.items()}


def find(texts: list[str], run: Callable[..., Book] | None = None) -> dict[str, Location]:
    """The locations that can be had. No address is looked up twice in one source.

    ``run`` is `work.run`, to show progress. A widget's callback cannot.
    """
    keys, where, own = {address_key(text): text for text in texts}, source(), corrections()
    known: dict[str, Location] = st.session_state.setdefault(f"looked-up-{where}", {})
    wanted = tuple(text for key, text in keys.items() if key not in known and key not in own)
    if wanted and where:
        look = partial(looked_up, {}, wanted, where)
        known |= run("addresses", (where, wanted), look, "Looking up") if run else look(Progress())
    return {key: own.get(key) or known[key] for key in keys if key in own or key in known}


def located(table: Table, run: Callable[..., Book] | None = None) -> Table:
    """The table with its rows placed, as far as their addresses are found."""
    rows = table.draft.rows if table.draft else None
    if rows is None or not (rows.wanted or rows.sheet.located):
        return table
    news = _news(rows.sheet.located, find(rows.wanted, run))
    if not (news or (rows.sheet.located and rows.is_stale)):
        return table
    if others := corrections().items() - table.corrections.items():
        table = table.mended("remember", encode(dict(others)))
    return table.mended("locate", encode(news))


def _news(book: Book, found: Book) -> dict[str, Location]:
    """What the book lacks, or has without a place where there now is one."""
    new = (key for key, each in found.items() if each.place or key not in book)
    return {key: found[key] for key in new if not book.get(key, Location()).place}


def late_orders(sheet: Sheet, options: Mapping[str, Any]) -> Stops:
    """`stops_from_sheet`, for rows that may have only an address."""
    rows = Rows(sheet, options)
    sheet, options = rows.placed({**state.stops().located, **find(rows.wanted)})
    return stops_from_sheet(sheet, **options)


def typed_addresses(document: Document) -> list[str]:
    """Those of the depot and of the vehicles."""
    stops = document.table.draft.stops if document.table.draft else None
    if stops is None or not stops.geographic:
        return []
    typed = typed_places(stops, document.values["depot"], document.values["fleet"])
    return [text for text in typed if not position_in(text)]


def in_doubt(document: Document) -> dict[str, Location]:
    """The addresses that may need a look, as typed, in the order of `MATCHES`."""
    if (draft := document.table.draft) is None:
        return {}
    texts = typed_addresses(document) + (draft.rows.doubtful if draft.rows else [])
    once, book = {address_key(text): text for text in texts}, draft.sheet.located
    found = [(text, book[key]) for key, text in once.items() if key in book]
    return {text: each for match in MATCHES for text, each in found if each.match == match}


def _unplaced(document: Document) -> list[Location | None]:
    """For each address without a place, what it came to; None if it has not been looked up."""
    if (draft := document.table.draft) is None:
        return []
    texts = typed_addresses(document) + (draft.rows.wanted if draft.rows else [])
    found = map(draft.sheet.located.get, set(map(address_key, texts)))
    return [each for each in found if not (each and each.place)]


def look_up(on_stops_page: bool) -> None:
    """Place what can be placed. The user changed nothing, so it is no step to undo."""
    with st.container(key="above-addresses"):
        with st.spinner("Reading the file"):
            readable = (draft := state.document().table.draft) and (draft.rows or draft.stops)
        try:
            if readable and not state.document().result_in_force:
                _record(located(state.document().table, work.run))
                _look_up_places(state.document())
        except CancelledError:
            st.rerun()
        except InputError as error:
            widgets.error(error)
            st.button("Try again", key="addresses-again", on_click=work.tasks().forget_failures)
        if not on_stops_page and (unplaced := _unplaced(state.document())):
            label = f":orange[**{count(len(unplaced), 'address', 'addresses')} to review**]"
            st.page_link("pages/stops.py", label=label, icon=":material/wrong_location:")


def _look_up_places(document: Document) -> None:
    if (texts := typed_addresses(document)) and (draft := document.table.draft):
        book = draft.sheet.located
        wanted = [text for text in texts if not book.get(address_key(text), Location()).place]
        if news := _news(book, find(wanted, work.run)):
            _record(document.table.mended("locate", encode(news)))


def _record(table: Table) -> None:
    if table is not state.document().table:
        state.session().record(replace(state.document(), table=table))
        state.tab().save()


def offer_extract() -> None:
    """The place to upload an extract, while some address has no place."""

    def take(name: str, data: bytes) -> None:
        path = str(keep_upload(name, data))
        state.change(f"use {name}", state.document().mended("extract", path))

    if not (unplaced := _unplaced(state.document())):
        return
    unasked = None in unplaced
    label = "Look up the addresses in an extract" if unasked else "Try another extract"
    with st.expander(label, expanded=unasked, icon=":material/map:"):
        st.caption(
            "Download your area from [Geofabrik](https://download.geofabrik.de/) or "
            "[BBBike](https://extract.bbbike.org/) as a .osm.pbf file. Nothing leaves this machine."
        )
        widgets.uploader("OpenStreetMap extract", "upload-addresses", take, **widgets.NO_LABEL)
