"""Work spread over a real Dask cluster of worker processes, on loopback."""

import importlib.metadata
import socket
from concurrent.futures import Executor, ThreadPoolExecutor

import numpy as np
import pytest

import roundsman
from roundsman._support.executors import cluster_threads, connect, run_jobs
from roundsman.comparison import sweep_table
from tests.learning.history import JOB, orders

dask = pytest.importorskip("dask")
distributed = pytest.importorskip("distributed")
pytestmark = pytest.mark.xdist_group("cluster")
# Dask would otherwise wake a hundred times a second in every process, to watch itself.
QUIET = {
    "distributed.worker.profile.enabled": False,
    "distributed.admin.tick.interval": "1s",
    "distributed.admin.system-monitor.interval": "10s",
    "distributed.admin.system-monitor.gil.enabled": False,
}


@pytest.fixture(scope="module")
def cluster():
    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with (
        dask.config.set(QUIET),
        distributed.LocalCluster(n_workers=2, processes=True, **options) as cluster,
    ):
        yield cluster


class LosesAWorker(Executor):
    """Kills one worker's process just after the chosen job has been handed out."""

    def __init__(self, executor, cluster, at_job):
        self.executor, self.cluster, self.at_job, self.names = executor, cluster, at_job, []

    def submit(self, function, *arguments):
        future = self.executor.submit(function, *arguments)
        self.names.append(function.__module__)
        if len(self.names) == self.at_job:
            self.cluster.workers[0].process.process.kill()
        return future


def test_a_cluster_says_how_many_jobs_it_runs_at_once(cluster):
    with connect(cluster.scheduler_address) as executor, ThreadPoolExecutor(1) as local:
        assert cluster_threads(executor) == 2
        assert cluster_threads(local) is None


def test_a_cluster_gives_the_local_plan_also_when_a_worker_is_lost(cluster):
    """The job is just large enough for the route search to be cut into two regions."""
    rng = np.random.default_rng(0)
    stops = roundsman.Stops.from_arrays(rng.random((1600, 2)), rng.integers(1, 9, 1600))
    settings = {"capacity": 500, "restarts": 2, "iterations": 4000, "model": "kmeans"}
    local = roundsman.solve(stops, **settings).visits()
    assert (
        roundsman.solve(stops, scheduler=cluster.scheduler_address, **settings)
        .visits()
        .equals(local)
    )

    with connect(cluster.scheduler_address) as executor:
        unlucky = LosesAWorker(executor, cluster, at_job=4)
        assert roundsman.solve(stops, executor=unlucky, **settings).visits().equals(local)
    packages = [name.split(".")[1] for name in unlucky.names]
    assert set(packages) == {"mixture", "routing", "_support"}
    assert packages.count("routing") >= 4  # each worker compiles, and then searches a region


def test_days_are_learnt_from_and_planned_on_a_cluster_as_they_are_here(cluster):
    past, there = orders(5), {"scheduler": cluster.scheduler_address}
    learnt = roundsman.learn(past, **JOB, **there)
    assert learnt == roundsman.learn(past, **JOB)
    for job in JOB, {"learnt": learnt}:
        local, remote = (
            roundsman.solve_days(past, iterations=300, **job, **w) for w in ({}, there)
        )
        assert remote.table().equals(local.table())


def test_a_sweep_over_k_on_a_cluster_is_the_local_one(cluster):
    points = np.random.default_rng(0).random((200, 2))
    with connect(cluster.scheduler_address) as executor:
        counting = LosesAWorker(executor, cluster, at_job=None)
        spread = sweep_table(points, range(1, 4), ["full"], executor=counting)
    assert counting.names
    assert spread.table.equals(sweep_table(points, range(1, 4), ["full"]).table)


def test_results_keep_their_order_and_errors_come_back(cluster):
    with connect(cluster.scheduler_address) as executor:
        assert run_jobs(pow, [(n, 2) for n in range(5)], executor) == [0, 1, 4, 9, 16]
        with pytest.raises(ZeroDivisionError):
            run_jobs(divmod, [(1, 1), (1, 0)], executor)


def test_a_scheduler_that_does_not_answer_gets_a_clear_error():
    with socket.socket() as ours:  # bound, so that no one else has the port, but not listening
        ours.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{ours.getsockname()[1]}"
        with (
            pytest.raises(roundsman.InputError, match="No Dask scheduler answers"),
            connect(address),
        ):
            pass


def test_a_worker_with_another_version_is_refused(cluster):
    def pretend(build):
        from roundsman._support import executors as module

        module.version = (lambda _: build) if build else importlib.metadata.version
        module._build.cache_clear()

    with distributed.Client(cluster, set_as_default=False) as client:
        client.wait_for_workers(2)
        client.run(pretend, "0.0.1")
        with (
            pytest.raises(roundsman.InputError, match=r"worker at .* has 0\.0\.1"),
            connect(cluster.scheduler_address),
        ):
            pass
        client.run(pretend, None)
