"""What surrounds every page. Colours and sizes are in ``.streamlit/config.toml``."""

from pathlib import Path

import streamlit as st

from roundsman.dashboard import widgets
from roundsman.dashboard.runtime import state, work
from roundsman.errors import ClusterError, NoPlanError, Remedy, RoundsmanError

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
    """Show why there is no result, with a button for each remedy that has been tried."""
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


def show_error(error: Exception) -> bool:
    """Show an unforeseen error as a sentence. Streamlit logs its traceback to the terminal."""
    st.error(
        f"Roundsman hit a fault of its own ({widgets.plain(repr(error))}). Your file and settings "
        "are kept. The terminal that started the dashboard has the details.",
        icon=":material/bug_report:",
    )
    return True
