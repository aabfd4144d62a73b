"""Questions about the user's file, answered where they appear."""

from playwright.sync_api import expect

STOPS = """id,lat,lon,closes,skills
depot,40.40,-3.70,,
A,40.42,-3.71,09:00,crane
B,40.38,-3.66,11:00,
C,40.45,-3.69,12:00,ladder
"""


def test_watch_plays_while_questions_are_open_and_one_click_answers_each(app, tmp_path):
    page, question = app.page, app.page.locator(".st-key-question-0")
    (tmp_path / "day.csv").write_text(STOPS)
    app.upload(tmp_path / "day.csv")
    expect(question).to_contain_text("(1 of 2)")
    for size in (390, 700), (1280, 800):
        page.set_viewport_size(dict(zip(("width", "height"), size, strict=True)))
        expect(app.player.locator(".rm-play")).to_be_in_viewport(ratio=1)
    page.get_by_label("Last step").click()
    expect(app.player.locator(".rm-badge")).to_have_text("Round")

    app.goto("Routes")
    expect(page.get_by_text("Download CSV")).to_have_count(0)
    speed = page.get_by_test_id("stMain").get_by_label("Speed in km per hour")
    speed.fill("30")
    speed.press("Enter")
    expect(speed).to_have_count(0, timeout=60_000)
    expect(question).to_contain_text("skills")
    app.click("Plan without it")
    expect(page.get_by_test_id("stMetricValue").last).to_have_text("Legal")
    expect(page.get_by_role("tab", name="Timeline")).to_be_visible()
    app.click("Waived: skills")
    expect(question).to_contain_text("skills")
