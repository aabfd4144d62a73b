"""Regions, threads and executors; progress and stopping."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from roundsman._support.progress import Progress
from roundsman.errors import CancelledError
from roundsman.routing.improving import split
from roundsman.routing.instance import Instance
from roundsman.routing.solution import Solution
from roundsman.routing.touring import members
from tests.routing.jobs import MEASURES, scattered, sectors, solved, with_rule


class PicklingExecutor(ThreadPoolExecutor):
    submitted = 0

    def submit(self, function, *arguments):
        self.submitted += 1
        function, arguments = pickle.loads(pickle.dumps((function, arguments)))
        return super().submit(function, *arguments)


@pytest.mark.parametrize("objective", MEASURES)
def test_a_counted_run_is_the_same_wherever_it_runs(objective):
    problem = scattered(1600, capacity=330, vehicles=15, trips=2, objective=objective, tidiness=0.2)
    for kind in ("ban", "apart", "together"):
        problem = with_rule(problem, kind, np.random.default_rng(len(kind)))
    start = sectors(problem, 30)
    plan = solved(problem, start, 26_000)
    assert plan.visits().equals(solved(problem.with_options(threads=3), start, 26_000).visits())
    with PicklingExecutor(1) as executor:
        assert plan.visits().equals(solved(problem, start, 26_000, executor=executor).visits())
    assert executor.submitted > 2
    measure = MEASURES[objective]
    assert getattr(plan, measure) < getattr(solved(problem, start, 0), measure)


@pytest.mark.parametrize("count", [2, 3, 7])
def test_regions_share_out_every_stop_and_whole_vehicles(count):
    problem = scattered(900, vehicles=25, trips=2, objective="longest")
    start = sectors(problem, 40)
    solution = Solution.of(members(start.labels, 40), start.vehicles % 20)
    for seed in range(6):
        regions = split(Instance.of(problem, None), solution, count, np.random.default_rng(seed))
        assert sorted(np.concatenate([region.stops for region in regions])) == list(range(900))
        assert sorted(np.concatenate([region.vehicles for region in regions])) == list(range(25))
        assert max(len(region.stops) for region in regions) < 1.5 * 900 / count


@pytest.mark.parametrize("objective", MEASURES)
@pytest.mark.parametrize("count", [80, 1600])
def test_the_reported_best_falls_to_the_plan_s_own(objective, count):
    reports = []
    problem = scattered(count, capacity=300, vehicles=count // 40, objective=objective)
    plan = solved(problem, progress=Progress(reports.append))
    bests = [report.best for report in reports if report.best is not None]
    assert bests == sorted(bests, reverse=True)
    assert bests[-1] == pytest.approx(getattr(plan, MEASURES[objective]), rel=1e-4)
    assert reports[-1].fraction == 1


@pytest.mark.parametrize("count", [80, 1600])
@pytest.mark.parametrize("threads", [1, 2])
def test_stopping_keeps_a_legal_plan_and_cancelling_raises(count, threads):
    def interrupted(action):
        progress = Progress(lambda report: action(progress) if report.fraction > 0 else None)
        problem = scattered(count, capacity=100, threads=threads)
        return solved(problem, iterations=None, seconds=3600, progress=progress)

    assert sum(len(trip.stops) for trip in interrupted(Progress.stop).trips) == count
    with pytest.raises(CancelledError):
        interrupted(Progress.cancel)
