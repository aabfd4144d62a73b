"""Every page on a phone."""

from playwright.sync_api import expect

from tests.browser import driving

_MAIN = "document.querySelector('[data-testid=stMain]')"


def swipe_up(page, target):
    """One finger, from the middle of ``target``. Returns how far the page scrolled."""
    target.evaluate("element => element.scrollIntoView({block: 'center'})")
    page.evaluate(f"{_MAIN}.scrollTop -= 100")
    before, area = page.evaluate(f"{_MAIN}.scrollTop"), target.bounding_box()
    x, y = area["x"] + area["width"] / 2, min(area["y"] + area["height"] / 2, 620)
    touch = page.context.new_cdp_session(page)
    for kind, rise in (("Start", 0), *(("Move", 15 * step) for step in range(1, 7))):
        points = [{"x": x, "y": y - rise}]
        touch.send("Input.dispatchTouchEvent", {"type": f"touch{kind}", "touchPoints": points})
    page.wait_for_timeout(200)
    touch.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
    return page.evaluate(f"{_MAIN}.scrollTop") - before


def test_pages_fit_a_phone_maps_let_it_scroll_and_a_tap_picks_its_own_stop(
    browser, server, tmp_path
):
    size = {"width": 390, "height": 700}
    with browser.new_context(viewport=size, has_touch=True, is_mobile=True) as context:
        page = context.new_page()
        app = driving.App(page, tmp_path)
        for name in ("stops", "fleet", "routes", "rules"):
            page.goto(f"{server}/{name}")
            app.settle()
            assert page.evaluate(f"{_MAIN}.scrollWidth") <= size["width"], name
            assert swipe_up(page, page.locator(".js-plotly-plot").first) > 30, name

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
