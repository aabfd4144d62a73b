import os
import subprocess
import sys
from pathlib import Path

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

print(doubled(), sum(doubled.stats.cache_hits.values()))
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


def test_the_cache_is_used_until_a_constant_that_is_compiled_in_changes(tmp_path):
    def result_and_cache_hits(sources):
        for name, source in sources.items():
            (tmp_path / "toy" / name).write_text(source)
        environment = os.environ | {"PYTHONDONTWRITEBYTECODE": "1"}
        command = [sys.executable, "-c", "import toy.caller"]
        return subprocess.check_output(command, text=True, env=environment, cwd=tmp_path).split()

    (tmp_path / "toy" / "inner").mkdir(parents=True)
    assert result_and_cache_hits(SOURCES) == ["2", "0"]
    assert result_and_cache_hits({"unrelated.py": "AMOUNT = 3"}) == ["2", "1"]
    assert result_and_cache_hits({"constants.py": "AMOUNT = 4"}) == ["8", "0"]


def test_a_change_to_the_search_does_not_recompile_em_and_one_to_the_flags_does():
    package = Path(roundsman.__file__).parent
    modules = [path for path in package.rglob("*.py") if b"\n@kernel" in path.read_bytes()]
    modules = [path for path in modules if not path.is_relative_to(package / "routing")]
    assert modules
    for module in modules:
        watched = fingerprints._watched_files(module, package.parent)
        assert Path(compiled.__file__) in watched
        assert not any(path.is_relative_to(package / "routing") for path in watched)
