"""Typing in the Fleet page's grid."""

import pandas as pd
import pytest
from playwright.sync_api import expect

from tests.browser import driving

STOPS = "id,x,y,demand\ndepot,0,0,\nA,1,0,4\nB,0,1,4\nC,1,1,4\n"


@pytest.fixture
def app(blank_page, server, tmp_path):
    """Three stops that need two vehicles, with K on Automatic, at the Fleet page."""
    blank_page.goto(f"{server}/stops")
    opened = driving.App(blank_page, tmp_path)
    opened.settle()
    (tmp_path / "day.csv").write_text(STOPS)
    opened.upload(tmp_path / "day.csv")
    opened.set("Capacity", 8)
    opened.goto("Fleet")
    return opened


def type_along(app, *texts, row=0):
    """From a row's first cell on, with Tab after each. None passes a cell over."""
    page, editor = app.page, app.page.locator("#portal textarea")
    page.locator(".dvn-scroller").click(position={"x": 60, "y": 52 + 35 * row})
    for column, text in enumerate(texts, start=1):
        page.locator(f"#glide-cell-{column}-{row}[aria-selected=true]").wait_for(state="attached")
        if text is not None:
            page.keyboard.press("Enter")
            editor.fill(text)
        page.keyboard.press("Tab")
        editor.wait_for(state="detached")
        app.settle()


def table(app, *columns):
    cells = pd.read_csv(app.download("This table"), dtype=str, keep_default_na=False)
    return cells[list(columns)].to_numpy().tolist()


def test_typing_goes_on_across_tab_and_a_bad_cell_loses_nothing(app):
    page = app.page
    grid = page.locator(".dvn-scroller").element_handle()
    assert table(app, "count", "capacity") == [["2", "8"]]
    type_along(app, "Reefer", "many", "9")
    assert grid.evaluate("grid => grid.isConnected"), "it would have jumped to the left"

    app.goto("Routes")
    expect(page.get_by_text("Row 1 of the fleet (Reefer)")).to_contain_text("many")
    app.goto("Fleet")
    assert table(app, "name", "count", "capacity") == [["Reefer", "many", "9"]]
    type_along(app, None, "1")
    app.goto("Routes")
    app.click("Plan with 2 vehicles")
    app.goto("Fleet")
    type_along(app, "Van")
    assert table(app, "name", "count", "capacity") == [["Van", "2", "9"]]
    app.goto("Routes")
    expect(page.locator(".st-key-route-map")).to_contain_text("Van 2")
