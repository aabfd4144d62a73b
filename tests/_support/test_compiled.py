import os
import subprocess
import sys

CALLER = """
from callee import amount
from roundsman._support.compiled import kernel

@kernel
def doubled():
    return 2 * amount()

print(doubled(), sum(doubled.stats.cache_hits.values()))
"""
CALLEE = """
from roundsman._support.compiled import kernel

@kernel
def amount():
    return {}
"""


def test_the_cache_is_used_until_a_kernel_in_another_file_changes(tmp_path):
    def result_and_cache_hits(amount):
        (tmp_path / "callee.py").write_text(CALLEE.format(amount))
        environment = os.environ | {"PYTHONDONTWRITEBYTECODE": "1"}
        command = [sys.executable, tmp_path / "caller.py"]
        return subprocess.check_output(command, text=True, env=environment).split()

    (tmp_path / "caller.py").write_text(CALLER)
    assert result_and_cache_hits(1) == ["2", "0"]
    assert result_and_cache_hits(1) == ["2", "1"]
    assert result_and_cache_hits(4) == ["8", "0"]
