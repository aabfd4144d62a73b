"""From a fleet and tables of distances and times to a timeline."""

import pandas as pd
from playwright.sync_api import expect

STOPS = """id,x,y,demand,opens,closes
depot,0,0,,,
A,1,0,4,08:00,09:00
B,0,1,4,10:00,11:00
C,1,1,40,,
"""


def test_a_day_is_planned_on_uploaded_tables_with_an_edited_fleet(open_app, tmp_path):
    names = ["depot", "A", "B", "C"]
    tens = pd.DataFrame([[10 * (a != b) for b in names] for a in names], names, names)
    tens.to_csv(tmp_path / "tens.csv")
    (tmp_path / "day.csv").write_text(STOPS)
    (tmp_path / "fleet.csv").write_text("name,count,capacity\nVan,1,10\n")
    page = (app := open_app("/stops")).page
    app.upload(tmp_path / "day.csv")
    expect(page.locator(".st-key-day-choices")).to_contain_text("“08:00” is 08:00")
    app.expand("Roads and zones")
    for name in ("matrix", "times"):
        app.upload(tmp_path / "tens.csv", name)

    app.goto("Fleet")
    page.locator('[class*="st-key-upload-fleet"] input').set_input_files(tmp_path / "fleet.csv")
    expect(page.locator(".st-key-in-force")).to_contain_text("fleet.csv", timeout=30_000)
    app.settle()
    app.type_in_cell(x=70, y=52, text="Reefer")
    expect(page.locator(".st-key-in-force")).not_to_contain_text("fleet.csv", timeout=30_000)
    app.expand("Limits and hours")
    app.click("Leave out what does not fit")

    app.goto("Routes")
    expect(page.get_by_text("1 stop left out")).to_be_visible()
    assert page.get_by_test_id("stMetricValue").first.inner_text() == "30"
    app.click("Timeline")
    for words in ("Reefer", "Waiting", "10:00"):
        expect(page.locator(".st-key-timeline")).to_contain_text(words)
    expect(page.locator(".st-key-windows")).to_contain_text("Window")
