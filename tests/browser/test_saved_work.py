"""Work outlasts a reload, a second tab and the server itself, and stays with its browser."""

from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect

from tests.browser import driving
from tests.browser.test_rules import move_to, pick, type_rules
from tests.dashboard.days import FRIDAY, LATE

OWN_RULE = """import numpy as np
import roundsman

@roundsman.penalty
def no_preference(stops, k):
    return np.zeros((len(stops), k))
"""


def box(app, label):
    return app.sidebar.locator(f'input[aria-label="{label}"]')


@pytest.mark.timeout(900)  # two servers and four tabs
def test_work_is_undone_reloaded_and_found_again_after_a_crash(browser, blank_page, tmp_path):
    files = {"friday.csv": FRIDAY, "late.csv": LATE, "own.py": OWN_RULE.encode()}
    for name, data in files.items():
        (tmp_path / name).write_bytes(data)
    environment = {
        "ROUNDSMAN_AUTOSAVE": str(tmp_path / "saved"),
        "ROUNDSMAN_RULES": str(tmp_path / "own.py"),
    }
    page, app = blank_page, driving.App(blank_page, tmp_path)
    in_force, rules = page.locator(".st-key-in-force"), page.get_by_label("Rule lines")
    verdict = page.locator(".st-key-editing-verdict")

    def is_whole():
        app.settle()
        expect(rules).to_have_value("count() <= 20")
        for words in ("Holding 24 stops", "1 move by hand", "own.py"):
            expect(in_force).to_contain_text(words)
        expect(box(app, "Vehicles (K)")).to_have_value("6")
        expect(verdict.locator("strong")).to_have_text(distance)

    with driving.serving(tmp_path / "log.txt", environment) as server:
        page.goto(f"{server}/stops")
        app.settle()
        app.set("Vehicles (K)", 6)  # as the sample has it, but now the user's own
        app.upload(tmp_path / "friday.csv")
        expect(box(app, "Capacity")).to_have_value("")
        app.expand("Advanced")
        app.set("Iterations", 100)
        app.goto("Rules")
        app.click("Late orders")
        page.locator('[class*="st-key-orders-file"] input').set_input_files(tmp_path / "late.csv")
        expect(in_force).to_contain_text("Holding", timeout=60_000)
        app.settle()
        page.get_by_role("tab", name="Rules").click()
        type_rules(app, "count() <= 20")
        pick(app, "S1, S2, S3")
        move_to(app, 2)
        distance = verdict.locator("strong").inner_text()

        page.reload()
        is_whole()
        for gone in ("by hand", "1 rule", "Holding"):
            expect(in_force).to_contain_text(gone)
            app.click("Undo")
            expect(in_force).not_to_contain_text(gone)
        for _ in range(3):
            app.click("Redo")

        other = driving.App(page.context.new_page(), tmp_path)
        other.page.goto(f"{server}/stops")  # a new tab carries on from the latest work
        other.settle()
        expect(other.sidebar).to_contain_text("25 stops")
        other.set("Vehicles (K)", 9)
        other.page.close()

        with driving.new_profile(browser) as profile:
            stranger = driving.App(profile.new_page(), tmp_path)
            for address in (f"{server}/stops", f"{server}/stops?{urlsplit(page.url).query}"):
                stranger.page.goto(address)
                stranger.settle()
                expect(stranger.sidebar).to_contain_text("Made up")
                expect(stranger.page.locator(".st-key-earlier-work input")).to_be_disabled()
            expect(stranger.page.get_by_text("this address was not found")).to_be_visible()

        untouched = driving.App(page.context.new_page(), tmp_path)
        untouched.page.goto(f"{server}/stops?work=new")
        untouched.settle()
        asked = app.runs.asked, untouched.runs.asked

    with driving.serving(tmp_path / "log.txt", environment, urlsplit(server).port):
        # Neither tab is reloaded, and the latest work of all is the closed tab's.
        app.wait_for_run(after=asked[0])
        is_whole()
        app.goto("Stops")
        app.set("Capacity", 70)
        expect(box(app, "Capacity")).to_have_value("70")
        expect(box(app, "Vehicles (K)")).to_have_value("6")
        app.click("Undo")
        app.goto("Rules")
        is_whole()
        untouched.wait_for_run(after=asked[1])
        expect(untouched.sidebar).to_contain_text("Made up")
        expect(untouched.page.get_by_text("was not found")).to_have_count(0)
        untouched.page.close()

        page.reload()
        is_whole()
        page.goto("about:blank")


def test_a_reload_keeps_unapplied_rules_and_the_theme_and_names_what_it_loses(app):
    page, rules = app.page, app.page.get_by_label("Rule lines")
    page.get_by_test_id("stMainMenuButton").click()
    page.get_by_role("menuitemradio", name="Dark").click()
    page.keyboard.press("Escape")
    app.set("Vehicles (K)", 7)
    app.goto("Rules", settle=False)
    rules.fill("count() <= 99")
    page.wait_for_url("**/rules?work=*")

    page.reload()
    expect(rules).to_have_value("count() <= 99", timeout=driving.PATIENCE_MS)
    expect(page.get_by_test_id("stApp")).to_have_css("background-color", "rgb(16, 20, 27)")
    expect(page.get_by_text("turns saving off")).to_be_visible()
    page.get_by_role("button", name="Apply").click()
    expect(page.locator(".st-key-in-force")).to_contain_text("1 rule", timeout=driving.PATIENCE_MS)
