"""The dashboard under Streamlit's own test runner, with no browser."""

from streamlit.testing.v1 import AppTest

from roundsman._support.locations import APP_FOLDER

# `AppTest.from_file` would draw nothing: app.py only hands `main` to `st.App`.
_SCRIPT = """
import runpy
from unittest import mock

import streamlit as st
from roundsman._support.locations import APP_FOLDER

class Page:
    def run(self):
        page = APP_FOLDER / "pages" / (st.session_state["test-page"] + ".py")
        runpy.run_path(str(page), run_name="__main__")

with mock.patch.multiple(st, navigation=lambda *_, **__: Page(), page_link=mock.DEFAULT):
    runpy.run_path(str(APP_FOLDER / "app.py"))["main"]()
"""


def open_app(page="watch", session=None):
    """The app after its first run. ``session`` is a `Session` to start from, not the sample."""
    assert (APP_FOLDER / "pages" / f"{page}.py").is_file()
    app = AppTest.from_string(_SCRIPT, default_timeout=300)
    if session is not None:
        app.session_state["roundsman.session"] = session
    return switch_page(app, page)


def switch_page(app, page):
    app.session_state["test-page"] = page
    return app.run()


def session_of(app):
    return app.session_state["roundsman.session"]
