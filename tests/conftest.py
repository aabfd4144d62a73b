import gc
import os
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

from roundsman.model.stops import Stops
from roundsman.planning.flow import make_plan, make_territories
from roundsman.preparation.preparing import prepare
from roundsman.samples import SAMPLES
from roundsman.settings import Settings
from tests.roads.town import osm_text

os.environ["ROUNDSMAN_AUTOSAVE"] = "off"  # no test may touch the user's own saved work
# Nor the user's cache of road graphs. This one is shared by the processes of a run.
os.environ["ROUNDSMAN_CACHE"] = str(Path(__file__).parents[1] / ".pytest_cache" / "roundsman")
MAIN = sys.modules["__main__"]


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Give the browser tests to one process, so that they share one server and one Chromium."""
    for item in items:
        if item.path.parent.name == "browser":
            item.add_marker(pytest.mark.xdist_group("browser"))


def pytest_collection_finish():
    """Spare every later collection of garbage its walk over the imported libraries."""
    gc.freeze()


def pytest_runtest_setup():
    """Streamlit's AppTest leaves its script as ``__main__``, which a spawned process would run."""
    sys.modules["__main__"] = MAIN


@pytest.fixture(scope="session")
def fit():
    """The problem and territories of some stops: the town sample, or given coordinates."""

    def fit(coordinates=None, geographic=False, **settings):
        if coordinates is None:
            stops, settings = SAMPLES["town"].read(), {**SAMPLES["town"].settings, **settings}
        else:
            stops = Stops.from_arrays(coordinates, geographic=geographic)
        problem = prepare(stops, Settings(iterations=2000, **settings))
        return problem, make_territories(problem)

    return fit


@pytest.fixture(scope="session")
def town(fit):
    return fit()


@pytest.fixture(scope="session")
def town_plan(town):
    return make_plan(*town)


@pytest.fixture(scope="session")
def extract(tmp_path_factory):
    """The streets of a made-up town."""
    if find_spec("osrm") is None:
        assert not os.environ.get("CI"), "CI must run the real OSRM, on Python 3.12 or later"
        pytest.skip("OSRM needs Python 3.12 or later")
    path = tmp_path_factory.mktemp("roads") / "town.osm"
    path.write_text(osm_text())
    return path
