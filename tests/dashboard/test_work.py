import gc
import threading

import pytest

from roundsman.dashboard.work import Tasks
from roundsman.errors import CancelledError, InputError


def endless(progress):
    while True:
        progress.report("Working", 0.5)
        threading.Event().wait(0.005)


def test_a_known_key_is_not_computed_again():
    tasks = Tasks()
    assert tasks.start("fit", 1, lambda _: "first").result() == "first"
    assert tasks.start("fit", 2, lambda _: "second").result() == "second"
    assert tasks.start("fit", 1, lambda _: "again").result() == "first"


def test_only_the_last_few_results_are_kept():
    tasks = Tasks()
    for key in range(5):
        tasks.start("fit", key, lambda _: None, kept=2).result()
    assert [key for key in range(5) if ("fit", key) in tasks] == [3, 4]


def test_a_new_key_cancels_the_job_that_it_outdates_and_no_other():
    tasks = Tasks()
    outdated, other = tasks.start("fit", 1, endless), tasks.start("route", 1, endless)
    tasks.start("fit", 2, lambda _: None)
    with pytest.raises(CancelledError):
        outdated.result()
    assert not other.progress.stopping
    assert tasks.start("fit", 1, lambda _: "afresh").result() == "afresh"


def test_a_closed_session_leaves_no_work_running():
    tasks = Tasks()
    task = tasks.start("fit", 1, endless)
    del tasks
    gc.collect()
    assert isinstance(task.exception(timeout=30), CancelledError)


def test_an_error_reaches_whoever_waits():
    def refuse(_):
        raise InputError("No.")

    with pytest.raises(InputError, match="No"):
        Tasks().start("fit", 1, refuse).result()
