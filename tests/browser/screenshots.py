"""The manual's pictures: those of the tutorial, and one or two for each other page.

Run ``python -m tests.browser.screenshots FOLDER``. It needs Chromium, as the browser tests do.
"""

import argparse
import io
import tempfile
import zipfile
from pathlib import Path

from PIL import Image
from playwright.sync_api import sync_playwright

from roundsman.samples import SAMPLES
from tests.browser import driving
from tests.browser.test_rules import pick, type_rules

WIDTH = 960  # of each picture, in pixels
GIF_WIDTH = 720
GIF_STEPS = 36


def picture(part, width):
    """A page or a part of it, scaled down and in few colours."""
    image = Image.open(io.BytesIO(part.screenshot())).convert("RGB")
    image.thumbnail((width, 2 * width), Image.Resampling.LANCZOS)
    return image.quantize(128, Image.Quantize.FASTOCTREE, dither=Image.Dither.NONE)


def save_player(app, path):
    """The player's steps as an animation: the opening ones all, and ever fewer later."""
    last, frames = int(app.player.get_attribute("data-steps")) - 1, []
    shares = (frame / (GIF_STEPS - 1) for frame in range(GIF_STEPS))
    for step in sorted({round(last * share**2) for share in shares}):
        app.player.locator(".rm-scrub").fill(str(step))
        app.pixels()
        frames.append(picture(app.player, GIF_WIDTH))
    durations = [900, *[280] * (len(frames) - 2), 2000]
    frames[0].save(path, save_all=True, append_images=frames[1:], duration=durations, loop=0)


def save(app, path):
    app.page.mouse.move(0, 0)
    picture(app.page, WIDTH).save(path.with_suffix(".png"), optimize=True)


def tutorial(app, folder):
    town = SAMPLES["town"]
    app.upload(town.path)
    save(app, folder / "stops")
    app.set("Vehicles (K)", town.settings["vehicles"])
    app.set("Capacity", town.settings["capacity"])
    app.goto("Watch")
    save_player(app, folder / "player.gif")
    save(app, folder / "watch")
    app.goto("Routes")
    save(app, folder / "routes")
    app.click("Zones")
    save(app, folder / "zones")
    app.click("By vehicle")
    save(app, folder / "by-vehicle")
    app.click("Other formats")
    app.page.goto(app.download("Driver sheets").as_uri())
    save(app, folder / "driver-sheets")


def rules(app, folder):
    app.goto("Rules")
    type_rules(app, 'pin A17 to 2\ncount(kind == "frozen") <= 12')
    save(app, folder / "rules")
    app.expand("Project")
    app.page.get_by_role("button", name="Save project").scroll_into_view_if_needed()
    pick(app, "A17")
    save(app, folder / "project")


def no_plan(app, folder):
    app.set("Vehicles (K)", 4)
    app.goto("Routes")
    save(app, folder / "no-plan")


def models(app, folder):
    app.goto("Compare")
    app.page.get_by_label("Last step").click()
    app.pixels()
    save(app, folder / "compare")
    app.click("Choose K")
    save(app, folder / "choose-k")
    app.goto("Learn")
    app.click("2 The bound")
    save(app, folder / "bound")


def samples(app, folder):
    app.choose("Stops", SAMPLES["helsinki"].title)
    app.goto("Routes")
    save(app, folder / "streets")
    app.choose("Stops", SAMPLES["wholesaler"].title)
    app.click("Timeline")
    save(app, folder / "timeline")


def driver_page(app, folder):
    app.choose("Stops", SAMPLES["wholesaler"].title)
    app.goto("Routes")
    with zipfile.ZipFile(app.download("Drivers' pages")) as pages:
        app.page.goto(Path(pages.extract(pages.namelist()[0], app.downloads)).as_uri())
    desk = app.page.viewport_size
    app.page.set_viewport_size({"width": 390, "height": 780})
    app.page.get_by_label("Stop 1 is done").first.check()
    save(app, folder / "driver-page")
    app.page.set_viewport_size(desk)


def days(app, folder):
    app.choose("Stops", SAMPLES["weeks"].title)
    app.goto("Days")
    app.page.get_by_text("Away from its usual driver").wait_for()
    save(app, folder / "days")


def review(app, folder):
    app.choose("Stops", SAMPLES["food_bank"].title)
    save(app, folder / "review")


_WALKS = (tutorial, rules, no_plan, models, samples, driver_page, days, review)
WALKS = {walk.__name__: walk for walk in _WALKS}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--only", choices=WALKS, action="append")
    options = parser.parse_args()
    options.folder.mkdir(parents=True, exist_ok=True)
    with (
        tempfile.TemporaryDirectory() as scratch,
        driving.serving(Path(scratch) / "log.txt") as address,
        sync_playwright() as playwright,
        driving.launch(playwright) as browser,
    ):
        app = driving.App(browser.new_page(viewport={"width": 1280, "height": 800}), scratch)
        for name in options.only or WALKS:
            app.page.goto(f"{address}/stops")  # a new session
            app.settle()
            WALKS[name](app, options.folder)


if __name__ == "__main__":
    main()
