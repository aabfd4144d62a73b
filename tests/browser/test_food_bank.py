"""From the food bank's addresses to the drivers' pages, as someone without the manual would."""

import zipfile

from playwright.sync_api import expect

from roundsman.samples import SAMPLES


def test_addresses_are_reviewed_and_handed_out(open_app, extract):
    app = open_app("/fleet")
    page = app.page
    app.choose("Stops", SAMPLES["food_bank"].title)
    app.click("2 addresses to review")
    page.get_by_role("button", name="1. Postikatu 1").click()
    expect(page.get_by_text("1 has no place yet")).to_be_visible()
    app.settle()
    chart, spot = page.locator(".js-plotly-plot").first, {"x": 250, "y": 190}
    chart.hover(position=spot)
    page.locator(".hovertext").wait_for()
    chart.click(position=spot)
    page.get_by_role("button", name="Use the ringed place").click()
    expect(app.sidebar).to_contain_text("48 stops")

    app.goto("Routes")
    with zipfile.ZipFile(app.download("Drivers' pages")) as pages:
        texts = [pages.read(name).decode() for name in pages.namelist() if name.endswith(".html")]
    clients = SAMPLES["food_bank"].read().table["name"][1:]
    assert [sum(name in text for text in texts) for name in clients] == [1] * 48
    assert sum("Eteläranta 12, Helsinki" in text for text in texts) == 1  # a volunteer's home
