"""Work outlasts a reload, a second tab and the server itself."""

from urllib.parse import urlsplit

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


def test_work_is_undone_reloaded_and_found_again_after_a_crash(blank_page, tmp_path):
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

    with driving.serving(tmp_path / "log.txt", environment, urlsplit(server).port):
        page.reload()
        is_whole()
        page.goto("about:blank")
