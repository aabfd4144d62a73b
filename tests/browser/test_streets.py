"""From straight lines to an uploaded extract, and back."""

from playwright.sync_api import expect

from tests.roads.town import position

PLACES = {"depot": (2.5, 2), "A": (2.5, 12)}


def test_an_uploaded_extract_changes_the_distance_and_the_words(app, extract, tmp_path):
    rows = ["{},{:.7f},{:.7f}".format(name, *position(*place)) for name, place in PLACES.items()]
    (tmp_path / "one.csv").write_text("\n".join(["id,lat,lon", *rows]))
    app.upload(tmp_path / "one.csv")
    app.goto("Routes")

    def expect_plan(kilometres, words):
        expect(app.page.get_by_text(words)).to_be_visible(timeout=60_000)
        stated = app.page.get_by_test_id("stMetricValue").first.inner_text()
        assert round(float(stated.split()[0]), 1) == kilometres

    expect_plan(2.0, "Distances are straight lines.")
    app.expand("Roads and zones")
    app.upload(extract, "roads")
    expect_plan(3.0, "Distances are along the streets.")  # by the avenue 250 m to the west
    app.click("Undo")
    expect_plan(2.0, "Distances are straight lines.")
