"""The built wheel holds all that an install needs, and runs from anywhere."""

import os
import subprocess
import sys
import zipfile
from pathlib import Path

from hatchling.builders.wheel import WheelBuilder

ROOT = Path(__file__).parents[1]
SCRIPT = """
import roundsman
from roundsman._support.locations import APP_FOLDER
from roundsman.dashboard import frame
from roundsman.samples import SAMPLES

print(roundsman.__file__, APP_FOLDER / "app.py", len(SAMPLES["town"].read()), sep="\\n")
assert all(sample.path.is_file() for sample in SAMPLES.values())
"""


def test_the_wheel_carries_the_dashboard_and_its_files(tmp_path):
    (wheel,) = WheelBuilder(str(ROOT)).build(directory=str(tmp_path), versions=["standard"])
    site = tmp_path / "site"
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(site)
    assert {path.name.split("-")[0] for path in site.iterdir()} == {"roundsman"}
    for source, packed in (("core/roundsman", ""), ("pages", "_app/pages")):
        for path in (ROOT / source).rglob("*.*"):
            if "__pycache__" not in path.parts:
                assert (site / "roundsman" / packed / path.relative_to(ROOT / source)).exists()
    assert (site / "roundsman/_app/.streamlit/config.toml").is_file()

    run = subprocess.run(
        [sys.executable, "-c", SCRIPT],
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": str(site), "NUMBA_DISABLE_JIT": "1"},
        capture_output=True,
        text=True,
    )
    expected = [str(site / "roundsman/__init__.py"), str(site / "roundsman/_app/app.py"), "600"]
    assert (run.stdout.splitlines(), run.returncode) == (expected, 0), run.stderr
