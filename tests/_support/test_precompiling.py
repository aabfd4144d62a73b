"""Kernels are compiled by a second process only when the disk lacks them."""

import atexit
import subprocess
from functools import partial
from unittest.mock import Mock

import pytest

from roundsman.assignment import precompiling as passes
from roundsman.routing import finding as search

pytestmark = pytest.mark.parametrize(
    ("module", "here", "in_background"),
    [
        (search, search.compile_search, partial(search.compile_in_background.__wrapped__, False)),
        (passes, passes.compile_passes, passes.compile_passes_in_background.__wrapped__),
    ],
    ids=["search", "passes"],
)


def test_no_process_is_started_for_what_is_on_disk(monkeypatch, module, here, in_background):
    here()
    monkeypatch.setattr(subprocess, "Popen", started := Mock())
    in_background()
    started.assert_not_called()


def test_the_second_process_ends_with_its_kernels_on_disk(monkeypatch, module, here, in_background):
    at_exit = []
    monkeypatch.setattr(atexit, "register", at_exit.append)
    with monkeypatch.context() as lacking:
        lacking.setattr(module, "awaits_compiling", lambda *_: True)
        in_background()
    wait, _ = at_exit
    assert wait() == 0
    in_background()
    assert len(at_exit) == 2
