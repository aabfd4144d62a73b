"""What surrounds every page. Colours and sizes are in ``.streamlit/config.toml``."""

from pathlib import Path

import streamlit as st

from roundsman.dashboard import widgets
from roundsman.dashboard.runtime import state
from roundsman.errors import NoPlanError, RoundsmanError

_ASSETS = Path(__file__).parent / "assets"
_WAYS_OUT = {
    "vehicles": "Use as many vehicles as it takes",
    "territories": "Use as many territories as it takes",
    "capacity": "Drop the capacity",
    "max_distance": "Drop the longest trip",
    "max_shift_minutes": "Drop the longest shift",
}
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
    """Show why the page stops here. A job with no plan gets the usual ways out as buttons."""
    widgets.error(error)
    if not isinstance(error, NoPlanError):
        return
    values = state.session().values
    with st.container(horizontal=True):
        for name, label in _WAYS_OUT.items():
            if values[name] is not None:
                st.button(label, on_click=state.update_settings, kwargs={name: None})


def show_error(error: Exception) -> bool:
    """Show an unforeseen error as a sentence. Streamlit logs its traceback to the terminal."""
    st.error(
        f"Roundsman hit a fault of its own ({widgets.plain(repr(error))}). Your file and settings "
        "are kept. The terminal that started the dashboard has the details.",
        icon=":material/bug_report:",
    )
    return True
