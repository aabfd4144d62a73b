"""Pictures for the tutorial, from a spreadsheet to drivers' sheets.

Run ``python -m tests.browser.screenshots FOLDER``. It needs Chromium, as the browser tests do.
"""

import argparse
import io
import tempfile
from pathlib import Path

from PIL import Image
from playwright.sync_api import sync_playwright

from roundsman.samples import SAMPLES
from tests.browser import driving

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


def walk_through(app, folder):
    def save(name):
        app.page.mouse.move(0, 0)
        picture(app.page, WIDTH).save(folder / f"{name}.png", optimize=True)

    town = SAMPLES["town"]
    app.upload(town.path)
    save("stops")
    app.set("Vehicles (K)", town.settings["vehicles"])
    app.set("Capacity", town.settings["capacity"])
    app.goto("Watch")
    save_player(app, folder / "player.gif")
    save("watch")
    app.goto("Routes")
    save("routes")
    app.click("By vehicle")
    save("by-vehicle")
    app.click("Other formats")
    app.page.goto(app.download("Driver sheets").as_uri())
    save("driver-sheets")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    folder.mkdir(parents=True, exist_ok=True)
    with (
        tempfile.TemporaryDirectory() as scratch,
        driving.serving(Path(scratch) / "log.txt") as address,
        sync_playwright() as playwright,
        driving.launch(playwright) as browser,
    ):
        app = driving.App(browser.new_page(viewport={"width": 1280, "height": 800}), scratch)
        app.page.goto(f"{address}/stops")
        app.settle()
        walk_through(app, folder)


if __name__ == "__main__":
    main()
