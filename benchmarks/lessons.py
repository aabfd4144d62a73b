"""How long each lesson takes to answer a slider, from the key press to the redrawn picture.

    python -m benchmarks.lessons

It drives the dashboard in Chromium. Each move goes to a value that has not been shown yet, and must
change the lesson's first picture.
The target is one second.
"""

import statistics
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from playwright.sync_api import sync_playwright

from benchmarks.report import machine, table
from tests.browser import driving

TARGET_SECONDS = 1.0
_PICTURE = "document.querySelector('[role=tabpanel] .js-plotly-plot')"
_WATCH = f"() => {{ window.drawn = JSON.stringify({_PICTURE}.data); }}"
_REDRAWN = f"""() => JSON.stringify({_PICTURE}?.data) !== window.drawn
    && document.querySelector('[data-test-script-state="notRunning"]')"""
_PAINTED = "new Promise((done) => requestAnimationFrame(() => setTimeout(done)))"


class Move(NamedTuple):
    lesson: str
    slider: str
    keys: tuple[str, ...]
    choice: str = ""  # a button to click first


_ACROSS = ("End", "Home", "ArrowRight")
_DOWN = ("ArrowLeft", "ArrowLeft", "Home")
MOVES = (
    Move("1 Memberships", "Move the ringed stop", _ACROSS),
    Move("2 The bound", "Half-steps taken", ("ArrowRight", "ArrowRight", "End")),
    Move("3 K-means as a limit", "σ, shrinking to the right", _ACROSS),
    Move("4 Where K-means fails", "How strongly", _DOWN, "Unequal counts"),
    Move("5 Local maxima", "Starts of each kind", _DOWN),
    Move("6 Capacity as a price", "Capacity, tightening", ("End", "ArrowLeft", "ArrowLeft")),
    Move("6 Capacity as a price", "M-steps allowed", ("ArrowRight", "ArrowRight", "End")),
    Move("7 Likely is not short", "Day", ("ArrowRight", "ArrowRight", "End")),
)


def answer_times(app: driving.App, move: Move) -> Iterator[float]:
    app.click(move.lesson)
    if move.choice:
        app.click(move.choice)
    for key in move.keys:
        slider = app.page.get_by_role("slider", name=move.slider)
        slider.focus()
        app.page.evaluate(_WATCH)
        began = time.perf_counter()
        app.page.keyboard.press(key)
        app.page.wait_for_function(_REDRAWN)
        app.page.evaluate(_PAINTED)
        yield time.perf_counter() - began
        app.settle()


def rows(app: driving.App) -> Iterator[tuple[str, ...]]:
    for move in MOVES:
        seconds = list(answer_times(app, move))
        met = "yes" if max(seconds) < TARGET_SECONDS else "no"
        median, slowest = statistics.median(seconds), max(seconds)
        yield move.lesson, move.slider, f"{median:.2f}", f"{slowest:.2f}", met


def main() -> None:
    print(machine())
    with (
        tempfile.TemporaryDirectory() as folder,
        driving.serving(Path(folder) / "log.txt") as address,
        sync_playwright() as playwright,
    ):
        page = driving.launch(playwright).new_page(viewport={"width": 1280, "height": 900})
        page.goto(f"{address}/learn")
        app = driving.App(page, Path(folder))
        app.settle()
        table(("Lesson", "Slider", "Median, s", "Slowest, s", "Within 1 s"), rows(app))


if __name__ == "__main__":
    main()
