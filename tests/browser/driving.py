"""Starting the dashboard and working it as a user would. The benchmarks use this too."""

import os
import shutil
import socket
import subprocess
import sys
import time
import urllib.request
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from streamlit.proto.BackMsg_pb2 import BackMsg
from streamlit.proto.ForwardMsg_pb2 import ForwardMsg

from roundsman._support.locations import APP_FOLDER

if TYPE_CHECKING:
    from playwright.sync_api import Browser, BrowserContext, Page, Playwright, WebSocket

PATIENCE_MS = 240_000  # the first fit and the first search wait for the compiler
# The build without a window comes first, since it needs less of the processor.
_BROWSERS = (
    "chromium-headless-shell",
    "chromium",
    "chromium-browser",
    "google-chrome",
    "google-chrome-stable",
    "chrome",
)
_IDLE = """() => document.querySelector(
    '[data-testid="stApp"][data-test-script-state="notRunning"] [data-testid="stMain"] h1'
) && !document.querySelector('[data-stale="true"], [data-testid="stSkeleton"]')"""
_TWO_FRAMES = """() => new Promise((done) => requestAnimationFrame(
    () => requestAnimationFrame(() => setTimeout(done))
))"""

_NO_MOTION = """addEventListener("DOMContentLoaded", () => {
    const style = document.head.appendChild(document.createElement("style"));
    style.textContent = `*, ::before, ::after {
        animation-duration: 0s !important; animation-iteration-count: 1 !important;
        transition: none !important; caret-color: transparent !important;
    } [data-testid="stStatusWidgetRunningIcon"] { display: none }`;
})"""


def find_chromium() -> str | None:
    return next(filter(None, map(shutil.which, _BROWSERS)), None)


def launch(playwright: "Playwright") -> "Browser":
    """Chromium, unable to look up any name: nothing that it does can leave the machine."""
    arguments = [
        "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
        "--no-proxy-server",
        "--enable-unsafe-swiftshader",  # for WebGL alone: the rest is quicker without a mock GPU
        "--disable-gpu-compositing",
        "--disable-gpu-rasterization",
        "--disable-accelerated-2d-canvas",
    ]
    return playwright.chromium.launch(executable_path=find_chromium(), args=arguments)


def new_profile(browser: "Browser", **options: Any) -> "BrowserContext":
    """A profile that is cheap to draw: half the resolution, and no spinners or fades.

    Drawn in software, those would take the cores from the server for as long as it is awaited.
    """
    options.setdefault("viewport", {"width": 1280, "height": 800})
    profile = browser.new_context(device_scale_factor=0.5, **options)
    profile.add_init_script(_NO_MOTION)
    profile.set_default_timeout(60_000)
    return profile


@contextmanager
def serving(log: Path, environment: dict[str, str] | None = None, port: int = 0) -> Iterator[str]:
    """``streamlit run app.py``, by default on a free port, saving nothing. Yields its address."""
    with socket.create_server(("127.0.0.1", port)) as probe:
        port = probe.getsockname()[1]
    command = [sys.executable, "-m", "streamlit", "run", str(APP_FOLDER / "app.py")]
    command += ["--server.port", str(port), "--server.headless", "true"]
    variables = os.environ | {"ROUNDSMAN_AUTOSAVE": "off"} | (environment or {})
    with Path(log).open("w") as output:
        process = subprocess.Popen(command, stdout=output, stderr=subprocess.STDOUT, env=variables)
    try:
        address = f"http://127.0.0.1:{port}"
        _wait_until_up(address, process, Path(log))
        yield address
    finally:
        process.kill()
        process.wait()


def _wait_until_up(address: str, process: subprocess.Popen[bytes], log: Path) -> None:
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    deadline = time.monotonic() + 120
    while process.poll() is None and time.monotonic() < deadline:
        with suppress(OSError), direct.open(f"{address}/_stcore/health", timeout=2):
            return
        time.sleep(0.05)
    raise RuntimeError(f"The dashboard did not start:\n{log.read_text()}")


class Runs:
    """Follows the runs of the script in the messages between a tab and its server."""

    def __init__(self, page: "Page") -> None:
        self.asked = 0
        self.state = "finished"  # of the last one that was asked for; or "asked", or "started"
        page.on("websocket", self._follow)

    def _follow(self, connection: "WebSocket") -> None:
        connection.on("framesent", lambda frame: self._sent(BackMsg.FromString(frame)))
        connection.on("framereceived", lambda frame: self._received(ForwardMsg.FromString(frame)))

    def _sent(self, message: BackMsg) -> None:
        if message.HasField("rerun_script"):
            self.asked, self.state = self.asked + 1, "asked"

    def _received(self, message: ForwardMsg) -> None:
        if message.HasField("new_session"):
            self.state = "started"
        elif message.HasField("script_finished") and self.state == "started":
            early = message.script_finished == ForwardMsg.FINISHED_EARLY_FOR_RERUN
            self.state = "asked" if early else "finished"


runs_of = cache(Runs)  # call it before the page is loaded


class App:
    """One browser tab on the dashboard."""

    def __init__(self, page: "Page", downloads: Path) -> None:
        self.page, self.downloads = page, Path(downloads)
        self.runs = runs_of(page)
        self.sidebar = page.get_by_test_id("stSidebar")
        self.player = page.locator(".rm-player")

    def settle(self) -> None:
        """Wait until every run that the tab has asked for has finished, and is drawn."""
        self.page.evaluate(_TWO_FRAMES)
        asked = None
        while asked != self.runs.asked:
            self._until(lambda: self.runs.state == "finished")
            asked = self.runs.asked
            self.page.wait_for_function(_IDLE, polling=50, timeout=PATIENCE_MS)
            self.page.evaluate(_TWO_FRAMES)

    @contextmanager
    def running(self) -> Iterator[None]:
        """For an action that asks for its run only after a delay, as a table's edit does."""
        asked = self.runs.asked
        yield
        self.wait_for_run(after=asked)

    def wait_for_run(self, after: int) -> None:
        """Wait until the tab has asked for more runs than ``after``, and settle."""
        self._until(lambda: self.runs.asked > after)
        self.settle()

    def _until(self, holds: Callable[[], bool]) -> None:
        deadline = time.monotonic() + PATIENCE_MS / 1000
        while not holds():
            if time.monotonic() > deadline:
                raise TimeoutError(f"Run {self.runs.asked} of the script is {self.runs.state}.")
            self.page.wait_for_timeout(50)  # Playwright delivers messages only during a call

    def goto(self, title: str, settle: bool = True) -> None:
        self.page.get_by_test_id("stTopNavLink").filter(has_text=title).locator(
            "visible=true"
        ).click()
        self.page.get_by_role("heading", name=title, exact=True).wait_for(timeout=PATIENCE_MS)
        if settle:
            self.settle()

    def upload(self, path: Path, name: str = "stops") -> None:
        """Give a file to the sidebar's uploader for "stops", or for a setting such as "matrix"."""
        box = self.sidebar.locator(f'[class*="st-key-upload-{name}-"]')
        used = next(word for word in (box.get_attribute("class") or "").split() if "st-key" in word)
        box.locator("input[type=file]").set_input_files(path)
        self.sidebar.locator(f".{used}").wait_for(state="detached", timeout=PATIENCE_MS)
        self.settle()

    def expand(self, section: str) -> None:
        """Open one of the sidebar's sections."""
        details = self.sidebar.locator(
            "details", has=self.page.locator("summary", has_text=section)
        )
        if details.get_attribute("open") is None:
            details.locator("summary").click()

    def set(self, label: str, value: object, settle: bool = True) -> None:
        """Type into one of the sidebar's boxes."""
        box = self.sidebar.locator(f'input[aria-label="{label}"]')
        box.fill(str(value))
        box.press("Enter")
        if settle:
            self.settle()

    def choose(self, label: str, option: str) -> None:
        """Pick from a drop-down list."""
        self.page.get_by_role("combobox", name=label).first.click()
        self.page.get_by_role("option", name=option).click()
        self.settle()

    def click(self, text: str) -> None:
        """Click a button, tab or switch by its text."""
        self.page.get_by_text(text, exact=True).locator("visible=true").first.click()
        self.settle()

    def type_in_cell(self, x: int, y: int, text: str) -> None:
        """Type over the cell at this pixel of the page's first table."""
        self.page.locator(".dvn-scroller").first.click(position={"x": x, "y": y})
        self.page.locator('td[role="gridcell"][aria-selected="true"]').wait_for(state="attached")
        self.page.keyboard.press("Enter")
        with self.running():
            self.page.locator("#portal textarea").fill(text)
            self.page.keyboard.press("Enter")

    def download(self, label: str) -> Path:
        with self.page.expect_download(timeout=PATIENCE_MS) as started:
            self.page.get_by_role("button", name=label).locator("visible=true").first.click()
        path = self.downloads / started.value.suggested_filename
        started.value.save_as(path)
        return path

    def pixels(self, run: int = 0) -> str:
        """A run's map as an image's address, once the player has come to rest."""
        self.page.evaluate("new Promise((done) => requestAnimationFrame(() => setTimeout(done)))")
        self.page.locator('.rm-player[data-gliding="false"]').wait_for()
        return str(self.player.locator(".rm-map").nth(run).evaluate("map => map.toDataURL()"))
