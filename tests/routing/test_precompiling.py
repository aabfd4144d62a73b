"""The search is compiled by a second process only when the disk lacks it."""

import atexit
import subprocess
from unittest.mock import Mock

from roundsman.routing import precompiling


def test_no_process_is_started_for_a_search_that_is_on_disk(monkeypatch):
    precompiling.compile_search(False)
    monkeypatch.setattr(subprocess, "Popen", started := Mock())
    precompiling.compile_in_background.__wrapped__(False)
    started.assert_not_called()


def test_the_second_process_ends_with_the_search_on_disk(monkeypatch):
    at_exit = []
    monkeypatch.setattr(precompiling, "awaits_compiling", lambda *_: True)
    monkeypatch.setattr(atexit, "register", at_exit.append)
    precompiling.compile_in_background.__wrapped__(False)
    wait, _ = at_exit
    assert wait() == 0
    monkeypatch.undo()
    assert not precompiling.awaits_compiling(precompiling.advance, precompiling.Search)
