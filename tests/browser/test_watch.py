"""The player, in the dashboard and in the page that stands alone."""

import re
from dataclasses import replace

import numpy as np
import pytest

from roundsman.planning.flow import make_territories
from roundsman.player.assets import run_page_bytes
from roundsman.preparation.preparing import prepare
from roundsman.samples import SAMPLES
from roundsman.settings import Settings
from tests.browser.driving import App

HOSTILE = "</script><img src=x onerror=alert(1)>"
# Where the map draws a territory's mean, or a stop, in the window's pixels.
_PLACE = """(root, [kind, index]) => {
    const map = root.player.panels[0].map, box = map.canvas.getBoundingClientRect();
    const [x, y] = kind === "stop" ? map.pixels.subarray(2 * index, 2 * index + 2)
        : [map.lens.x(map.gaussians[index].x), map.lens.y(map.gaussians[index].y)];
    return [box.x + x, box.y + y];
}"""


def at_step(app, step):
    app.page.locator(f'.rm-player[data-step="{step}"]').wait_for()
    return app.pixels()


@pytest.fixture
def offline(blank_page, tmp_path):
    """The town, clustered on the hour too, as a file. Its northmost stop has a hostile id."""
    stops = SAMPLES["town"].read()
    ids = stops.ids.copy()
    ids[northmost := int(np.argmax(stops.coordinates[:, 0]))] = HOSTILE
    settings = Settings(**SAMPLES["town"].settings, features=("hour",), iterations=100)
    problem = prepare(replace(stops, ids=ids, name=HOSTILE), settings)
    (tmp_path / "run.html").write_bytes(run_page_bytes(problem, make_territories(problem)))
    blank_page.goto((tmp_path / "run.html").as_uri())
    app = App(blank_page, tmp_path)
    at_step(app, 1)
    return app, northmost


def test_keys_slider_and_play_move_one_timeline(offline):
    app, _ = offline
    first = app.pixels()
    app.page.keyboard.press("ArrowRight")
    assert at_step(app, 2) != first
    assert app.player.locator(".rm-badge").inner_text() == "M-step 1"
    app.page.keyboard.press("ArrowLeft")
    assert at_step(app, 1) == first

    objective = app.player.locator(".rm-curves b").first
    before = objective.inner_text()
    app.player.locator(".rm-scrub").fill("9")
    at_step(app, 9)
    assert objective.inner_text() != before

    app.page.get_by_label("Speed").select_option("20")
    app.page.get_by_label("Play", exact=True).click()
    at_step(app, int(app.player.get_attribute("data-steps")) - 1)
    assert app.player.locator(".rm-badge").inner_text() == "Round"
    assert app.page.get_by_label("Play", exact=True).is_visible()


def test_zoom_pan_and_another_pair_of_features(offline):
    app, _ = offline
    whole = app.pixels()
    app.page.get_by_label("Zoom in").click()
    zoomed = app.pixels()
    app.page.mouse.move(300, 300)
    app.page.mouse.down()
    app.page.mouse.move(380, 340)
    app.page.mouse.up()
    assert len({whole, zoomed, app.pixels()}) == 3
    app.page.get_by_label("Show all stops").click()
    assert app.pixels() == whole
    app.page.get_by_label("Feature up").select_option("hour")
    assert app.pixels() != whole


def test_hovering_shows_an_id_as_text(offline):
    app, northmost = offline
    app.page.mouse.move(*app.player.evaluate(_PLACE, ["stop", northmost]))
    tip = app.player.locator(".rm-tip")
    tip.wait_for()
    assert re.search(r"demand [\d.]+\s+Territory \d\s+\d+%", tip.inner_text())
    assert HOSTILE in tip.inner_text()
    assert HOSTILE in app.page.title()
    assert app.page.locator("img").count() == 0


def test_a_dragged_mean_starts_another_run_and_the_capacity_can_be_lifted(app):
    assert app.page.get_by_label("Play", exact=True).bounding_box()["y"] < 300
    at_step(app, 1)
    x, y = app.player.evaluate(_PLACE, ["mean", 0])
    app.page.mouse.move(x, y)
    app.page.mouse.down()
    app.page.mouse.move(x + 60, y + 120, steps=3)
    app.page.mouse.up()
    app.page.get_by_text("local maximum").wait_for()
    app.page.get_by_label("First step").click()
    at_step(app, 0)
    assert app.player.evaluate(_PLACE, ["mean", 0]) == pytest.approx([x + 60, y + 120], abs=1.5)

    app.click("Without the capacity")
    app.page.get_by_label("Last step").click()
    app.player.locator(".rm-gauge header").get_by_text(re.compile(r"\d over")).wait_for()


def test_sessions_keep_their_own_settings_and_results(app, server, tmp_path):
    other = App(app.page.context.new_page(), tmp_path)
    other.page.goto(f"{server}/learn")  # a link straight to a page gets the sidebar too
    other.set("Vehicles (K)", 9, settle=False)
    app.set("Vehicles (K)", 7, settle=False)
    other.settle()
    other.goto("Watch")
    app.settle()
    for tab, vehicles in ((app, 7), (other, 9)):
        tab.page.bring_to_front()
        tab.page.get_by_label("First step").click()
        tab.player.get_by_text(f"{vehicles} starting means").wait_for()
        assert tab.sidebar.locator('input[aria-label="Vehicles (K)"]').input_value() == str(
            vehicles
        )


def test_merge_and_split_plays_the_move(app):
    app.click("Merge and split")
    app.player.locator('button[data-kind="split"]').click()
    app.player.locator(".rm-badge", has_text="Split").wait_for()
    app.page.get_by_text(re.compile("merge and split led to")).wait_for()
