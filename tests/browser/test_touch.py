"""Every page on a phone."""

import re
import time

import pytest
from playwright.sync_api import expect

from tests.browser.driving import App, new_profile

_MAIN = "document.querySelector('[data-testid=stMain]')"
_SCROLLED = f"{_MAIN}.scrollTop"
_MAP_TOPS = """async (root) => {
    const tops = [], { playback } = root.player;
    for (let at = 0; at < playback.length; at += 1 + (at > 5) * 9) {
        playback.seek(at, false);
        await new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
        tops.push([...root.querySelectorAll(".rm-map")].at(-1).getBoundingClientRect().top);
    }
    return tops;
}"""
_CUT_OFF = """(parts) => parts.filter((part) => part.scrollWidth > part.clientWidth + 1
    || part.getBoundingClientRect().right > innerWidth).map((part) => part.textContent)"""


@pytest.fixture
def phone(browser, server, tmp_path):
    """Opens a path of the dashboard on a narrow touch screen."""
    size = {"width": 360, "height": 720}
    context = new_profile(browser, viewport=size, has_touch=True, is_mobile=True)
    app = App(context.new_page(), tmp_path)

    def open_at(path):
        app.page.goto(server + path)
        app.settle()
        return app

    yield open_at
    context.close()


def touch(page, *fingers):
    """Move each finger from (x, y) by (right, down)."""
    session, began = page.context.new_cdp_session(page), time.time() - 1

    def send(kind, share, seconds):
        points = [{"x": x + share * right, "y": y + share * down} for x, y, right, down in fingers]
        event = {"type": kind, "touchPoints": [] if kind == "touchEnd" else points}
        session.send("Input.dispatchTouchEvent", event | {"timestamp": began + seconds})
        page.evaluate("new Promise(requestAnimationFrame)")

    for step in range(7):
        send("touchMove" if step else "touchStart", step / 6, step / 20)
    send("touchEnd", 1, 1)  # stamped long after the last move, so that nothing is flung


def corner(part):
    part.evaluate("part => part.scrollIntoView({block: 'center'})")
    box = part.bounding_box()
    return box["x"], box["y"]


def test_a_lesson_takes_the_dot_that_is_tapped_and_lets_a_finger_scroll(phone):
    app = phone("/learn?lesson=5+Local+maxima")
    page, chart = app.page, app.page.locator(".st-key-learn-maxima .js-plotly-plot")
    for dot in 0, 1:  # these two stand clear of the rest
        seed = chart.evaluate("(chart, dot) => chart.data[0].customdata[dot][1]", dot)
        x, y = corner(chart.locator(".scatterlayer .point").nth(dot))
        page.touchscreen.tap(x + 4, y + 4)
        listed = page.get_by_role("combobox", name="Replay")
        expect(listed).to_have_value(re.compile(f"start {seed + 1}:"), timeout=30_000)
        app.settle()

    for part in chart, app.player.locator(".rm-map"):
        (x, y), before = corner(part), page.evaluate(_SCROLLED)
        touch(page, (x + 150, y + 60, 0, 120))
        assert page.evaluate(_SCROLLED) < before - 50

    x, y = corner(app.player.locator(".rm-map"))
    touch(page, (x + 130, y + 150, -40, 0), (x + 170, y + 150, 40, 0))
    assert app.player.evaluate("root => root.player.view.zoom") > 2


def test_nothing_is_cut_off_and_the_maps_stay_where_they_are(phone):
    app = phone("/compare")
    expect(app.player.get_by_text("Log-likelihood")).to_have_count(2)
    parts = app.page.locator(".rm-label, .rm-curves header > div, .st-key-compare-scorecard td")
    assert parts.count() > 40
    assert parts.evaluate_all(_CUT_OFF) == []
    stage = app.player.locator(".rm-stage").first
    picture, zoom = (stage.locator(part).bounding_box() for part in (".rm-map", ".rm-zoom"))
    assert zoom["y"] >= picture["y"] + picture["height"]
    assert len(set(app.player.evaluate(_MAP_TOPS))) == 1


def test_pages_fit_a_phone_maps_let_it_scroll_and_a_tap_picks_its_own_stop(phone):
    for name in ("stops", "fleet", "routes", "rules"):
        app = phone(f"/{name}")
        page = app.page
        assert page.evaluate(f"{_MAIN}.scrollWidth") <= page.viewport_size["width"], name
        x, y = corner(page.locator(".js-plotly-plot").first)
        before = page.evaluate(_SCROLLED)
        touch(page, (x + 150, y + 60, 0, 120))
        assert page.evaluate(_SCROLLED) < before - 30, name

    points = page.locator(".st-key-editing-frame .point")
    stops = points.evaluate_all("all => all.map(point => point.__data__.data ?? null)")
    indices = [place for place, stop in enumerate(stops) if stop is not None]
    picked, seen = page.get_by_label("Picked stops"), ""
    for place in (indices[0], indices[-1]):
        points.nth(place).scroll_into_view_if_needed()
        area = points.nth(place).bounding_box()
        page.touchscreen.tap(area["x"] + area["width"] / 2, area["y"] + area["height"] / 2)
        expect(picked).not_to_have_value(seen, timeout=30_000)
        seen = picked.input_value()
        app.settle()
    page.get_by_role("button", name="Pin").tap()
    expect(page.locator(".st-key-in-force")).to_contain_text("1 rule", timeout=30_000)
    page.get_by_role("button", name="Undo").tap()
    expect(page.get_by_label("Rule lines")).to_have_value("", timeout=30_000)
