"""Typing in the Fleet page's grid."""

import pytest
from playwright.sync_api import expect

STOPS = "id,x,y,demand\ndepot,0,0,\nA,1,0,4\nB,0,1,4\nC,1,1,4\n"


@pytest.fixture
def app(open_app, tmp_path):
    """Three stops that need two vehicles, with K on Automatic, at the Fleet page."""
    opened = open_app("/stops")
    (tmp_path / "day.csv").write_text(STOPS)
    opened.upload(tmp_path / "day.csv")
    opened.set("Capacity", 8)
    opened.goto("Fleet")
    return opened


def type_along(app, *texts):
    """From the first row's first cell on, with Tab after each. None passes a cell over."""
    page, grid = app.page, app.page.locator(".dvn-scroller")
    grid.hover(position={"x": 60, "y": 52})  # the grid takes no click until it has seen the mouse
    app.settle()
    grid.click(position={"x": 60, "y": 52})
    for column, text in enumerate(texts, start=1):
        page.locator(f"#glide-cell-{column}-0[aria-selected=true]").wait_for(state="attached")
        if text is None:
            page.keyboard.press("Tab")
            continue
        page.keyboard.press("Enter")
        with app.running():
            page.locator("#portal textarea").fill(text)
            page.keyboard.press("Tab")


def expect_row(app, *texts):
    for column, text in enumerate(texts, start=1):
        expect(app.page.locator(f"#glide-cell-{column}-0")).to_have_text(text, timeout=30_000)


def test_typing_goes_on_across_tab_and_a_bad_cell_loses_nothing(app):
    page = app.page
    grid = page.locator(".dvn-scroller").element_handle()
    expect_row(app, "", "2", "8")
    type_along(app, "Reefer", "many", "9")
    assert grid.evaluate("grid => grid.isConnected"), "it would have jumped to the left"

    app.goto("Routes")
    expect(page.get_by_test_id("stMain")).to_contain_text("Row 1 of the fleet (Reefer): 'many'")
    app.goto("Fleet")
    expect_row(app, "Reefer", "many", "9")
    type_along(app, None, "1")
    app.goto("Routes")
    app.click("Plan with 2 vehicles")
    app.goto("Fleet")
    type_along(app, "Van")
    expect_row(app, "Van", "2", "9")
    app.goto("Routes")
    expect(page.locator(".st-key-route-map")).to_contain_text("Van 2")
