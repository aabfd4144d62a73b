"""The order of the attempts, as the log tells it, and their one budget."""

import logging
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import roundsman
from roundsman import NoPlanError, Stops
from roundsman._support import clock
from roundsman.errors import Question
from roundsman.planning.flow import make_plan, make_territories
from roundsman.preparation.preparing import describe
from roundsman.settings import Settings
from roundsman.territories import handover

STOPS = Stops.from_arrays(np.random.default_rng(0).random((60, 2)) * 20)


def job(**settings):
    return describe(
        STOPS, Settings(**{"depot": (10, 10), "iterations": 200, "threads": 1} | settings)
    )


@pytest.fixture
def titles(caplog):
    caplog.set_level(logging.INFO, "roundsman")
    return lambda: re.findall(r"Attempt \d+, ended at \S+ s\. ([^:,]+)", caplog.text)


def test_an_ordinary_job_takes_one_fit_and_one_search(titles):
    make_plan(job(vehicles=3, capacity=25))
    assert titles() == ["Fitting 3 territories", "Searching for routes from the territories"]


def test_territories_that_are_given_are_not_fitted_again(titles):
    problem = job(vehicles=3, capacity=25)
    make_plan(problem, make_territories(problem))
    assert titles() == ["Fitting 3 territories", "Searching for routes from the territories"]


def test_tours_that_are_too_long_bring_more_territories(titles):
    territories = make_territories(job(capacity=40, max_distance=40))
    sizes = [int(title.split()[1]) for title in titles() if title.startswith("Fitting")]
    assert sizes[0] == 2 < sizes[-1] == len(territories)
    assert sizes == sorted(sizes)


def test_failed_searches_share_one_budget(monkeypatch):
    now, given = [0.0], []

    def find_nothing(problem, start, options, **_):
        if problem.settings.balance is None:
            return find_routes(problem, start, options, **_)
        given.append(options.seconds)
        now[0] += options.seconds
        raise NoPlanError("Nothing.", proved=False)

    find_routes = handover.find_routes
    monkeypatch.setattr(handover, "find_routes", find_nothing)
    monkeypatch.setattr(clock, "now", lambda: now[0])
    problem = job(vehicles=2, trips="any", max_distance=90, balance="stops", seconds=100)
    with pytest.raises(NoPlanError, match="No even split"):
        make_plan(problem)
    assert given[:3] == [50, 25, 12.5]
    assert sum(given) <= 200


def test_one_piece_each_is_found_under_windows_that_em_cannot_see():
    folder = Path(__file__).parent / "inputs" / "planted_97"
    day = {"fleet": folder / "fleet.csv", "speed": 60, "iterations": 2000, "threads": 1}
    plan = roundsman.solve(folder / "stops.csv", contiguous=True, model="kmeans", **day)
    assert plan.split_territories == 0
    assert plan.distance < 1.03 * 310.22  # that of the plan that the job was built around


def test_trips_are_counted_for_balance_while_a_question_is_open():
    problem = job(vehicles=2, trips=2, max_distance=200, balance="stops")
    asking = replace(problem, questions=(Question(("Until",), "Is it when they close?"),))
    assert len(make_territories(asking)) == 2
