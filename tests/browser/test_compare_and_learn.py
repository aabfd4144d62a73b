from playwright.sync_api import expect

from roundsman.comparison import iris


def test_compare_and_learn(open_app, tmp_path):
    """One tab for all three, since loading the page takes longer than any of them."""
    app = open_app("/compare")
    one_slider_drives_both_players(app)
    a_table_is_explored_and_a_click_on_a_curve_adopts_its_k(app, tmp_path)
    a_lesson_answers_its_slider_and_a_click_picks_a_replay(app)


def one_slider_drives_both_players(app):
    expect(app.player.locator("canvas.rm-map")).to_have_count(2)
    expect(app.player).to_contain_text("They disagree on")
    expect(app.page.locator(".st-key-compare-verdict")).to_contain_text("against")
    pictures = []
    for step in "0", "4":
        app.player.locator("input.rm-scrub").fill(step)
        expect(app.player).to_have_attribute("data-step", step)
        pictures.append((app.pixels(0), app.pixels(1)))
    assert all(before != after for before, after in zip(*pictures, strict=True))
    expect(app.player.get_by_text("M-step 2", exact=True)).to_have_count(2)


def a_table_is_explored_and_a_click_on_a_curve_adopts_its_k(app, tmp_path):
    iris().to_csv(path := tmp_path / "flowers.csv", index=False)
    app.click("Another table")
    app.page.locator('[class*="st-key-compare-upload"] input').set_input_files(path)
    expect(app.player).to_contain_text("petal width", timeout=60_000)
    app.click("Choose K")
    curves = app.page.locator(".st-key-compare-sweep-bic .scatterlayer .trace")
    curves.first.locator(".point").nth(3).click(force=True)
    expect(app.page.get_by_label("K", exact=True)).to_have_value("4", timeout=60_000)


def a_lesson_answers_its_slider_and_a_click_picks_a_replay(app):
    app.goto("Learn")
    app.click("2 The bound")
    expect(app.page.get_by_role("slider", name="Half-steps taken")).to_be_focused()
    app.page.keyboard.press("ArrowRight")
    gap = app.page.get_by_role("row").filter(has_text="KL gap")
    expect(gap.get_by_text("0.00", exact=True)).to_be_visible(timeout=60_000)
    app.click("5 Local maxima")
    before = app.pixels()
    with app.running():
        app.page.locator(".st-key-learn-maxima .scatterlayer .point").first.click(force=True)
    assert app.pixels() != before
    expect(app.page.get_by_role("button", name="Pause")).to_be_visible()
