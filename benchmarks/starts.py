"""The first plan and the first dashboard after installing, beside an earlier commit.

    python -m benchmarks.starts [--beside COMMIT] [--only plan|dashboard]

A first start has no compiled kernels. The other commit comes from git, and runs on the packages
that are installed here. Needs Chromium on the PATH.
"""

import argparse
import compileall
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from playwright.sync_api import sync_playwright

from benchmarks.report import machine, table
from roundsman._support.locations import APP_FOLDER
from tests.browser.driving import PATIENCE_MS, launch, serving


def plan_seconds(folder: Path, environment: dict[str, str]) -> float:
    command = [sys.executable, "-m", "roundsman", "plan", "sample_data/town.csv"]
    command += ["--vehicles", "6", "--capacity", "1000"]
    variables, started = os.environ | environment, time.perf_counter()
    subprocess.run(command, cwd=folder, env=variables, check=True, capture_output=True)
    return time.perf_counter() - started


def dashboard_seconds(folder: Path, environment: dict[str, str]) -> float:
    """From the command until the sample can be played."""
    with sync_playwright() as playwright, tempfile.NamedTemporaryFile() as log:
        page, started = launch(playwright).new_page(), time.perf_counter()
        with serving(Path(log.name), environment, folder=folder) as address:
            page.goto(address)
            page.wait_for_selector(".rm-player[data-step]", timeout=PATIENCE_MS)
            return time.perf_counter() - started


WORK = {"plan": plan_seconds, "dashboard": dashboard_seconds}


def rows(names: list[str], folders: tuple[Path, Path], scratch: Path) -> Iterator[list[str]]:
    for name in names:
        for start in ("First", "Later"):
            seconds = []
            for number, folder in enumerate(folders):
                kernels = scratch / f"kernels of {name} {number}"
                environment = {"PYTHONPATH": str(folder / "core"), "NUMBA_CACHE_DIR": str(kernels)}
                seconds.append(WORK[name](folder, environment))
            times = [f"{each:.1f} s" for each in seconds]
            yield [f"{start} {name}", *times, f"{seconds[1] / seconds[0]:.2f}"]


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--beside", default="151a05f", metavar="COMMIT")
    parser.add_argument("--only", choices=WORK, action="append")
    options = parser.parse_args()
    print(machine())
    with tempfile.TemporaryDirectory() as scratch:
        other = Path(scratch) / "other"
        subprocess.run(["git", "clone", "-q", "--no-checkout", APP_FOLDER, other], check=True)
        subprocess.run(["git", "-C", other, "checkout", "-q", options.beside], check=True)
        for folder in (other, APP_FOLDER):
            compileall.compile_dir(folder / "core", quiet=1)  # as an install does
        measured = rows(options.only or list(WORK), (other, APP_FOLDER), Path(scratch))
        table(["Work", options.beside, "Now", "Ratio"], measured)


if __name__ == "__main__":
    main()
