"""Rings in the page that stands alone, and the user's hand on a mean."""

import numpy as np
import pytest
from playwright.sync_api import expect

from roundsman.player.assets import run_page_bytes
from tests.browser.driving import App

_MEAN = """(root, territory) => {
    const { canvas, lens, gaussians } = root.player.panels[0].map;
    const { x, y } = canvas.getBoundingClientRect();
    return [x + lens.x(gaussians[territory].x), y + lens.y(gaussians[territory].y)];
}"""
# The rings as they are drawn, back on the plane.
_RINGS = """(root, bloom) => {
    root.player.draw(1, bloom);
    const { ringPixels: pixels, lens } = root.player.panels[0].map;
    const point = (_, at) => lens.back(pixels[2 * at], pixels[2 * at + 1]);
    return Array.from({ length: pixels.length / 2 }, point);
}"""


def test_rings_grow_from_the_depot_and_end_as_the_models_own(fit, blank_page, tmp_path):
    points = np.random.default_rng(0).random((60, 2))
    problem, territories = fit(points, vehicles=3, model="tours", depot=(0.1, 0.2))
    (tmp_path / "run.html").write_bytes(run_page_bytes(problem, territories))
    blank_page.goto((tmp_path / "run.html").as_uri())
    app = App(blank_page, tmp_path)
    app.pixels()
    expect(app.player.get_by_text("A ring of beads")).to_be_visible()
    expect(app.player.get_by_text("of a Gaussian")).to_be_hidden()

    def drawn(bloom):
        return np.array(app.player.evaluate(_RINGS, bloom)) + problem.stop_points.mean(axis=0)

    assert np.abs(drawn(0) - problem.depot_points).max() < 1e-4
    blank_page.clock.install()
    app.page.get_by_label("Play", exact=True).click()
    for _ in range(100):
        blank_page.clock.fast_forward(500)
    expect(app.player.locator(".rm-badge")).to_have_text("Round")
    rings = territories.history[-1].mixture.paths
    assert drawn(1) == pytest.approx(rings.reshape(-1, 2), abs=1e-4)


def test_a_mean_stays_on_the_map_and_can_be_locked_and_unlocked(app):
    app.pixels()
    mouse = app.page.mouse
    mouse.move(*app.player.evaluate(_MEAN, 0))
    mouse.down()
    mouse.move(2, 2, steps=3)
    mouse.up()
    app.page.get_by_text("local maximum").wait_for()
    app.page.get_by_label("First step").click()
    app.pixels()
    box, (x, y) = app.player.locator(".rm-map").bounding_box(), app.player.evaluate(_MEAN, 0)
    assert (x - box["x"], y - box["y"]) == pytest.approx((12, 12), abs=2)

    def last_place():
        app.settle()
        app.page.get_by_label("Last step").click()
        app.pixels()
        return app.player.evaluate(_MEAN, 2)

    def from_corner(place):
        box = app.player.locator(".rm-map").bounding_box()
        return place[0] - box["x"], place[1] - box["y"]

    mouse.click(*(place := app.player.evaluate(_MEAN, 2)))
    locked_at = from_corner(place)
    app.page.get_by_role("button", name="Lock mean 3 here").click()
    expect(app.player.get_by_text("Locked mean")).to_be_visible(timeout=60_000)
    place = last_place()
    assert from_corner(place) == pytest.approx(locked_at, abs=1)
    mouse.click(*place)
    app.page.get_by_role("button", name="Unlock mean 3").click()
    expect(app.player.get_by_text("Locked mean")).to_be_hidden(timeout=60_000)
    assert from_corner(last_place()) != pytest.approx(locked_at, abs=1)
