"""A history says why EM ended."""

import pytest

from roundsman._support.progress import Progress
from roundsman.mixture.fitting import cluster
from roundsman.mixture.history import Status
from roundsman.mixture.options import FitOptions
from tests.mixture.cases import blobs


@pytest.mark.parametrize(
    ("options", "status"),
    [
        ({}, None),
        ({"deadline": 0.0}, Status.OUT_OF_TIME),
        ({"max_iter": 2}, Status.OUT_OF_ITERATIONS),
    ],
)
def test_the_last_e_step_says_what_cut_em_short(options, status):
    history = cluster(blobs(0)[0], FitOptions(3, **options))
    assert history.stopped_by is status
    assert history.converged == (status is None)
    assert Status.from_note(history[-2].note) is (status or Status.CONVERGED)


def test_a_request_to_stop_is_not_blamed_on_the_time():
    progress = Progress()
    progress.stop()
    assert cluster(blobs(0)[0], FitOptions(3), progress=progress).stopped_by is Status.STOPPED
