"""From an upload to a downloaded plan."""

import zipfile

import numpy as np
import pandas as pd
import pytest
from PIL import Image


def test_upload_step_and_download(app, tmp_path):
    random = np.random.default_rng(0)
    stops = pd.DataFrame(
        {
            "id": [f"{number:03}" for number in range(90)],
            "lat": random.normal(40.4, 0.03, 90).round(5),
            "lon": random.normal(-3.7, 0.04, 90).round(5),
            "kg": random.integers(1, 20, 90),
        }
    )
    capacity = int(stops["kg"].sum() / 4 * 1.05)
    stops.to_csv(tmp_path / "friday.csv", index=False)
    app.upload(tmp_path / "friday.csv")
    app.set("Vehicles (K)", 4)
    app.set("Capacity", capacity)
    app.set("Depot", "40.35, -3.69")

    app.page.get_by_label("First step").click()
    app.player.get_by_text("4 starting means").wait_for()
    before = app.pixels()
    app.page.get_by_label("Step forward").click()
    app.page.locator('.rm-player[data-step="1"]').wait_for()
    assert app.pixels() != before

    app.goto("Routes")
    plan = pd.read_csv(app.download("Download CSV"), dtype={"id": str})
    pd.testing.assert_frame_equal(plan[stops.columns], stops)
    assert set(plan["vehicle"]) == {1, 2, 3, 4}
    kilometres = 0.0
    for _, trip in plan.sort_values("sequence").groupby("vehicle"):
        assert trip["kg"].sum() <= capacity
        assert trip["sequence"].tolist() == list(range(1, len(trip) + 1))
        lat, lon = np.radians(np.vstack([(40.35, -3.69), trip[["lat", "lon"]], (40.35, -3.69)])).T
        kilometres += 6371 * np.hypot(np.diff(lat), np.cos(lat[1:]) * np.diff(lon)).sum()
    shown = app.page.get_by_test_id("stMetricValue").first.inner_text()
    assert float(shown.removesuffix(" km")) == pytest.approx(kilometres, rel=2e-3)

    with zipfile.ZipFile(app.download("Drivers' pages")) as pages:
        assert pages.namelist()[-2:] == ["Vehicle 4.html", "Vehicle 4.gpx"]
    app.click("Other formats")
    assert app.download("Excel").read_bytes().startswith(b"PK")
    run = app.download("EM run")
    app.page.keyboard.press("Escape")
    app.goto("Watch")
    app.page.get_by_label("Last step").click()
    app.player.get_by_text("The route search").wait_for()
    app.page.goto(run.as_uri())
    app.page.get_by_label("Last step").click()
    app.player.get_by_text("The route search").wait_for()


def test_stop_keeps_the_best_plan_and_tiles_are_opt_in(app, outside, tmp_path):
    app.expand("Advanced")
    app.set("Seconds", 3600)
    app.goto("Routes", settle=False)
    app.page.get_by_text("Distance so far").wait_for(timeout=240_000)
    app.click("Stop")
    assert pd.read_csv(app.download("Download CSV"))["vehicle"].count() == 600
    assert not outside

    Image.new("RGB", (256, 256), "beige").save(tmp_path / "tile.png")
    tiles = "https://tile.openstreetmap.org/**"
    app.page.route(tiles, lambda route: route.fulfill(path=tmp_path / "tile.png"))
    with app.page.expect_response(tiles) as answered:
        app.click("Street tiles")
    assert answered.value.request.all_headers()["referer"].startswith("http://127.0.0.1")
    credit = app.page.get_by_role("link", name="OpenStreetMap")
    assert credit.get_attribute("href") == "https://www.openstreetmap.org/copyright"
    assert credit.is_visible()
