"""The dashboard in a real browser: the player's step, a new K, and eight sessions.

    python -m benchmarks.dashboard --data DIR [--only steps|new-k|sessions]

``DIR/city`` holds rio_26833.csv and rio_3728.csv, from LoggiBUD (github.com/loggi/loggibud).
Needs Chromium on the PATH. It runs headless, so all drawing is done in software.
"""

import statistics
import tempfile
from collections.abc import Iterator
from pathlib import Path

import pandas as pd
from playwright.sync_api import Browser, Page, sync_playwright

from benchmarks.report import chosen_parts, machine, table
from roundsman import plots, read_stops
from roundsman.drawing import geography, style
from roundsman.planning.flow import make_territories
from roundsman.player.assets import run_page_bytes
from roundsman.preparation.preparing import prepare
from roundsman.routing.finding import compile_search
from roundsman.samples import SAMPLES
from roundsman.settings import Settings
from tests.browser.driving import PATIENCE_MS, App, launch, serving

Rows = Iterator[list[object]]
_SESSIONS = 8
_PLAYABLE = ".rm-player[data-step]"

# Each step waits for a frame of its own, so its time includes painting and is at least 16.7 ms.
_TIME_PLAYER = """async () => {
    const scrub = document.querySelector(".rm-scrub"), times = [];
    for (let step = 0; step < 40; step++) {
        const started = performance.now();
        scrub.value = 1 + (step % scrub.max);
        scrub.dispatchEvent(new Event("input"));
        await new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
        times.push(performance.now() - started);
    }
    return times;
}"""
_TIME_PLOTLY = """async (colours) => {
    const plot = document.querySelector(".js-plotly-plot"), times = [];
    const stops = plot.data.findIndex((trace) => trace.name === "Stops");
    for (const colour of colours) {
        const started = performance.now();
        await Plotly.restyle(plot, { "marker.color": [colour] }, [stops]);
        await new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
        times.push(performance.now() - started);
    }
    return times;
}"""
# From the Enter key to the first frame of a run with K territories.
_WATCH_FOR_K = """(root, territories) => {
    let started;
    const start = () => (started = performance.now());
    document.addEventListener("keydown", start, { once: true, capture: true });
    window.waited = new Promise((done) => {
        const look = () => root.player?.panels[0].map.gaussians.length === territories
            ? done(performance.now() - started) : setTimeout(look, 10);
        look();
    });
}"""
_LAST_OBJECTIVE = "(root) => root.player.content.runs[0].curves.objective.at(-1)"


def new_page(browser: Browser) -> Page:
    page = browser.new_page(viewport={"width": 1280, "height": 800})
    page.set_default_timeout(PATIENCE_MS)
    return page


def steps(browser: Browser, data: Path, scratch: Path) -> Rows:
    """The peer is this project's own Plotly figure, which only has to recolour its stops."""
    stops = read_stops(data / "city" / "rio_26833.csv")
    for vehicles in (20, 850):
        capacity = 1.1 * float(stops.demand.sum()) / vehicles
        problem = prepare(stops, Settings(vehicles=vehicles, capacity=capacity, seconds=3))
        territories = make_territories(problem)
        history, page = territories.history, new_page(browser)
        (scratch / "run.html").write_bytes(run_page_bytes(problem, territories))
        page.goto((scratch / "run.html").as_uri())
        page.wait_for_selector(_PLAYABLE)
        ours = page.evaluate(_TIME_PLAYER)

        plots.territory_figure(problem, territories).write_html(scratch / "peer.html")
        page.goto((scratch / "peer.html").as_uri())
        page.wait_for_selector(".js-plotly-plot canvas")
        rows, palette = geography.drawn_rows(len(stops)), style.territory_colours(history)
        colours = [style.blend(*history.memberships(step, 3, rows), palette) for step in (1, -1, 1)]
        peer = statistics.median(page.evaluate(_TIME_PLOTLY, colours))
        page.close()
        typical = statistics.median(ours)
        times = [f"{value:,.0f} ms" for value in (typical, max(ours), peer)]
        yield [f"{len(stops):,}", vehicles, *times, f"{peer / typical:.0f}×"]


def new_k(browser: Browser, data: Path, scratch: Path) -> Rows:
    stops = pd.read_csv(data / "city" / "rio_3728.csv").sample(2000, random_state=0)
    stops.to_csv(scratch / "stops.csv", index=False)
    compile_search()  # or the server would do so in the background
    with serving(scratch / "log") as address:
        app = App(new_page(browser), scratch)
        app.page.goto(address)
        app.settle()
        app.set("Vehicles (K)", 8)
        app.set("Capacity", "")
        app.upload(scratch / "stops.csv")
        for model, sizes in (("Gaussian", (8, 20, 64)), ("K-means", (64,))):
            app.click(model)
            for least in sizes:
                app.set("Vehicles (K)", least, settle=False)
                app.set("Capacity", round(stops["size"].sum() / least / 0.95))
                waits = [_wait_for_k(app, least + more) for more in (1, 2, 3)]
                times = [f"{wait / 1000:.2f} s" for wait in (statistics.median(waits), max(waits))]
                yield [model, f"{least + 1} to {least + 3}", *times]
        app.page.close()


def _wait_for_k(app: App, vehicles: int) -> float:
    app.sidebar.locator('input[aria-label="Vehicles (K)"]').fill(str(vehicles))
    app.player.evaluate(_WATCH_FOR_K, vehicles)
    app.page.keyboard.press("Enter")
    waited = float(app.page.evaluate("window.waited"))
    app.settle()
    return waited


def sessions(browser: Browser, data: Path, scratch: Path) -> Rows:
    """Each session asks for another K at once. It is right if it ends as a fit on its own does."""
    sample, sizes = SAMPLES["town"], range(7, 7 + _SESSIONS)
    compile_search()
    with serving(scratch / "log") as address:
        apps = [App(new_page(browser), scratch) for _ in sizes]
        for app, vehicles in zip(apps, sizes, strict=True):
            app.page.goto(address)
            app.page.wait_for_selector(_PLAYABLE)
            app.sidebar.locator('input[aria-label="Vehicles (K)"]').fill(str(vehicles))
            app.player.evaluate(_WATCH_FOR_K, vehicles)
        for app in apps:
            app.page.keyboard.press("Enter")
        waits = [app.page.evaluate("window.waited") for app in apps]
        shown = [app.player.evaluate(_LAST_OBJECTIVE) for app in apps]
        for app in apps:
            app.page.close()
    right = 0
    for vehicles, objective in zip(sizes, shown, strict=True):
        settings = Settings(**{**sample.settings, "vehicles": vehicles}, iterations=0)
        right += (
            make_territories(prepare(sample.read(), settings)).history[-1].objective == objective
        )
    yield [
        _SESSIONS,
        right,
        f"{statistics.median(waits) / 1000:.1f} s",
        f"{max(waits) / 1000:.1f} s",
    ]


PARTS = {
    "steps": (steps, ["Stops", "K", "Player's step", "Slowest", "Plotly's step", "Ratio"]),
    "new-k": (new_k, ["2,000 stops with a capacity", "New K", "Playing after", "Slowest"]),
    "sessions": (sessions, ["Sessions at once", "Right", "Playing after", "Slowest"]),
}


def main() -> None:
    data, names = chosen_parts(__doc__, PARTS)
    print(machine())
    with sync_playwright() as playwright, tempfile.TemporaryDirectory() as scratch:
        browser = launch(playwright)
        for name in names:
            measure, headers = PARTS[name]
            table(headers, measure(browser, data, Path(scratch)))


if __name__ == "__main__":
    main()
