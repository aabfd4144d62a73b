"""What surrounds every page. Colours and sizes are in ``.streamlit/config.toml``."""

from pathlib import Path

import streamlit as st

from roundsman.dashboard import widgets

_ASSETS = Path(__file__).parent / "assets"
_ABOUT = "**Roundsman** splits stops into territories with EM, and plans routes through them."


def dress() -> None:
    st.set_page_config(
        page_title="Roundsman",
        page_icon=str(_ASSETS / "icon.svg"),
        layout="wide",
        menu_items={"About": _ABOUT},
    )
    st.logo(str(_ASSETS / "logo.svg"), icon_image=str(_ASSETS / "icon.svg"), size="large")
    st.html(_ASSETS / "frame.css")


def apologise(error: Exception) -> bool:
    """Show an unforeseen error as a sentence. Streamlit logs its traceback to the terminal."""
    st.error(
        f"Roundsman hit a fault of its own ({widgets.plain(repr(error))}). Your file and settings "
        "are kept. The terminal that started the dashboard has the details.",
        icon=":material/bug_report:",
    )
    return True
