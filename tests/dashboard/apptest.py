"""The dashboard under Streamlit's own test runner, with no browser."""

from streamlit.components.v2.component_manager import BidiComponentManager
from streamlit.testing.v1 import AppTest, local_script_runner

from roundsman._support.locations import APP_FOLDER
from roundsman.dashboard.state import Tab

# The runner would search every installed package for components, of which the dashboard uses none,
# and would ask a thousand times a second whether a run has ended.
BidiComponentManager.discover_and_register_components = lambda *_, **__: None
local_script_runner.require_widgets_deltas = lambda runner, timeout: runner.join()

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


def open_app(page="watch", session=None, widgets=(), **query):
    """The app after its first run.

    ``session`` is a `Session` to start from, not the sample. ``widgets`` are values by their keys,
    and ``query`` those of the widgets that are bound to the address.
    """
    assert (APP_FOLDER / "pages" / f"{page}.py").is_file()
    app = AppTest.from_string(_SCRIPT)
    if session is not None:
        app.session_state["roundsman.tab"] = Tab(session)
    for key, value in dict(widgets, **query).items():
        app.session_state[key] = value
    app.query_params.update(query)
    return switch_page(app, page)


def switch_page(app, page):
    app.session_state["test-page"] = page
    return app.run()


def session_of(app):
    return app.session_state["roundsman.tab"].session


def find(elements, label):
    return next(element for element in elements if element.label.replace("\\", "") == label)


def press(app, label):
    find(app.main.button, label).click().run()
    assert not app.exception


def upload(app, label, name, data):
    find(app.file_uploader, label).set_value((name, data, "text/plain")).run()
    assert not app.exception


def said(app):
    """All the text of the page, without Markdown's escapes."""
    main = app.main
    elements = [*main.markdown, *main.caption, *app.error, *main.warning, *main.info]
    return " ".join(element.value for element in elements).replace("\\", "")


def chips(app):
    """What the bar above the page says is in force."""
    keyed = [button for button in app.main.button if (button.key or "").startswith("clear-")]
    return [button.label.replace("\\", "") for button in keyed]
