"""The dashboard: ``streamlit run app.py``."""

# ruff: noqa: E402
from roundsman.assignment.precompiling import compile_passes_in_background

compile_passes_in_background()  # on a first start, this runs beside the slow imports below

from pathlib import Path

import streamlit as st

from roundsman.dashboard import frame, serving, sidebar, state
from roundsman.dashboard.views import addresses
from roundsman.errors import CancelledError, RoundsmanError

PAGES = {
    "watch": ":material/play_circle:",
    "stops": ":material/location_on:",
    "fleet": ":material/local_shipping:",
    "compare": ":material/compare:",
    "routes": ":material/route:",
    "days": ":material/calendar_month:",
    "rules": ":material/rule:",
    "learn": ":material/school:",
}


def has_several_days() -> bool:
    draft = state.document().table.draft
    return bool(draft and draft.stops and draft.stops.days[1:])


def main() -> None:
    frame.configure_page()
    state.connect()
    folder, several_days = Path(__file__).parent / "pages", has_several_days()
    pages = [
        st.Page(
            folder / f"{name}.py",
            title=name.title(),
            icon=icon,
            default=name == "watch",
            visibility="visible" if name != "days" or several_days else "hidden",
        )
        for name, icon in PAGES.items()
    ]
    page = st.navigation(pages, position="top")
    addresses.look_up(on_stops_page=page is pages[1])
    if has_several_days() != several_days:  # rows that had only an address are stops now
        st.rerun()
    sidebar.show()
    frame.show_bar([each.url_path for each in pages], ("means",) if page is pages[0] else ())
    try:
        page.run()
    except CancelledError:
        st.rerun()
    except RoundsmanError as error:
        frame.refuse(error)
        addresses.offer_extract()
    serving.first_page_drawn.set()


# Given a function, Streamlit does not serve pages/ by itself, which would skip the sidebar.
app = st.App(
    main, lifespan=serving.lifespan, middleware=serving.MIDDLEWARE, on_script_error=frame.show_error
)
