"""The first plan and the first dashboard after installing, beside later ones.

    python -m benchmarks.starts [--only plan|dashboard]

A first start has no compiled kernels. Needs Chromium on the PATH.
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


def plan_seconds(environment: dict[str, str]) -> float:
    command = [sys.executable, "-m", "roundsman", "plan", "sample_data/town.csv"]
    command += ["--vehicles", "6", "--capacity", "1000"]
    variables, started = os.environ | environment, time.perf_counter()
    subprocess.run(command, cwd=APP_FOLDER, env=variables, check=True, capture_output=True)
    return time.perf_counter() - started


def dashboard_seconds(environment: dict[str, str]) -> float:
    """From the command until the sample can be played."""
    with sync_playwright() as playwright, tempfile.NamedTemporaryFile() as log:
        page, started = launch(playwright).new_page(), time.perf_counter()
        with serving(Path(log.name), environment) as address:
            page.goto(address)
            page.wait_for_selector(".rm-player[data-step]", timeout=PATIENCE_MS)
            return time.perf_counter() - started


WORK = {"plan": plan_seconds, "dashboard": dashboard_seconds}


def rows(names: list[str]) -> Iterator[list[str]]:
    for name in names:
        with tempfile.TemporaryDirectory() as kernels:
            first, later = (WORK[name]({"NUMBA_CACHE_DIR": kernels}) for _ in range(2))
        yield [name, f"{first:.1f} s", f"{later:.1f} s", f"{first / later:.1f}"]


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--only", choices=WORK, action="append")
    options = parser.parse_args()
    print(machine())
    compileall.compile_dir(APP_FOLDER / "core", quiet=1)  # as an install does
    table(["Work", "With no compiled kernels", "Later", "Ratio"], rows(options.only or list(WORK)))


if __name__ == "__main__":
    main()
