import gc
import threading

import pytest

from roundsman.dashboard.runtime.work import Jobs
from roundsman.errors import CancelledError, InputError


def endless(progress):
    while True:
        progress.report("Working", 0.5)
        threading.Event().wait(0.005)


def test_a_known_key_is_not_computed_again():
    jobs = Jobs()
    assert jobs.start("fit", 1, lambda _: "first").outcome() == "first"
    assert jobs.start("fit", 2, lambda _: "second").outcome() == "second"
    assert jobs.start("fit", 1, lambda _: "again").outcome() == "first"


def test_only_the_last_few_results_are_kept():
    jobs = Jobs()
    for key in range(5):
        jobs.start("fit", key, lambda _: None, kept=2).outcome()
    assert [key for key in range(5) if jobs.find("fit", key)] == [3, 4]


def test_a_new_key_cancels_the_job_that_it_outdates_and_no_other():
    jobs = Jobs()
    outdated, other = jobs.start("fit", 1, endless), jobs.start("route", 1, endless)
    jobs.start("fit", 2, lambda _: None)
    with pytest.raises(CancelledError):
        outdated.outcome()
    assert not other.progress.stopping
    assert jobs.start("fit", 1, lambda _: "afresh").outcome() == "afresh"


def test_a_closed_session_leaves_no_work_running():
    jobs = Jobs()
    job = jobs.start("fit", 1, endless)
    del jobs
    gc.collect()
    assert job.finished.wait(30)
    assert isinstance(job.error, CancelledError)


def test_an_error_reaches_whoever_waits():
    def refuse(_):
        raise InputError("No.")

    with pytest.raises(InputError, match="No"):
        Jobs().start("fit", 1, refuse).outcome()
