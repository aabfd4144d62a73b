import os
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import pytest

import roundsman
from roundsman._support import compiled
from roundsman._support.compiled import fingerprints

SOURCES = {
    "caller.py": """
from roundsman._support.compiled import kernel
from toy.inner import (
    callee,
)

@kernel
def doubled():
    return 2 * callee.amount()
""",
    "inner/callee.py": """
from roundsman._support.compiled import kernel_part
from toy.constants import AMOUNT

@kernel_part
def amount():
    return AMOUNT
""",
    "constants.py": "AMOUNT = 1",
}


@pytest.fixture
def caller(tmp_path, monkeypatch):
    def read(sources):
        """Write these files, and read the package anew, as another process would."""
        for name, source in sources.items():
            (tmp_path / "toy" / name).write_text(source)
        for name in [name for name in sys.modules if name.partition(".")[0] == "toy"]:
            del sys.modules[name]
        fingerprints._source.cache_clear()
        return import_module("toy.caller")

    (tmp_path / "toy" / "inner").mkdir(parents=True)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    return read


def test_the_cache_is_used_until_a_constant_that_is_compiled_in_changes(caller):
    def result_and_cache_hits(sources):
        doubled = caller(sources).doubled
        return doubled(), sum(doubled.stats.cache_hits.values())

    assert result_and_cache_hits(SOURCES) == (2, 0)
    assert result_and_cache_hits({"unrelated.py": "AMOUNT = 3"}) == (2, 1)
    assert result_and_cache_hits({"constants.py": "AMOUNT = 4"}) == (8, 0)


def test_an_upgrade_may_rename_a_class_that_the_cache_names(caller):
    source = """
from collections import namedtuple
from roundsman._support.compiled import kernel
Old = namedtuple("Old", "amount")

@kernel
def doubled(given):
    return 2 * given.amount
"""
    before = caller({"caller.py": source})
    assert before.doubled(before.Old(1)) == 2
    after = caller({"caller.py": source.replace("Old", "New")})
    assert after.doubled(after.New(2)) == 4


def test_a_change_to_the_search_does_not_recompile_em_and_one_to_the_flags_does():
    package = Path(roundsman.__file__).parent
    modules = [path for path in package.rglob("*.py") if b"\n@kernel" in path.read_bytes()]
    modules = [path for path in modules if not path.is_relative_to(package / "routing")]
    assert modules
    for module in modules:
        watched = fingerprints._watched_files(module, package.parent)
        assert Path(compiled.__file__) in watched
        assert not any(path.is_relative_to(package / "routing") for path in watched)


def test_em_and_rounding_stay_within_their_arrays():
    """The sizes are odd, so that no strip of a vector is full by luck."""
    program = """
import numpy as np
from roundsman.assignment.rounding.contiguous import make_contiguous
from roundsman.mixture.fitting import cluster
from roundsman.mixture.options import FitOptions
from roundsman.model.constraints import Constraints, Limit
random = np.random.default_rng(0)
points, demand = random.random((701, 2)), random.uniform(1, 20, 701)
limit = Constraints.of(Limit("", demand, np.full(5, demand.sum() / 5 / 0.99)))
history = cluster(points, FitOptions(5, max_iter=3), limit)
scores = lambda top: history.log_memberships(len(history) - 1, top)
make_contiguous(scores, points, history[-1].labels, 5, limit, ids=np.arange(701))
"""
    environment = os.environ | {"NUMBA_BOUNDSCHECK": "1"}
    subprocess.run([sys.executable, "-c", program], env=environment, check=True)
