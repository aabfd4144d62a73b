"""A real Dask cluster on loopback that loses its parts."""

import os
import signal
import threading
import time
from contextlib import ExitStack

import pytest

from roundsman._support import executors
from roundsman._support.executors import Cluster, connect, run_jobs
from roundsman.cli.console import watching
from roundsman.errors import ClusterError
from tests.dashboard.apptest import open_app, press, said

distributed = pytest.importorskip("distributed")
pytestmark = pytest.mark.xdist_group("cluster")


def start(port=0):
    options = {"host": "127.0.0.1", "dashboard_address": None, "protocol": "tcp://"}
    return distributed.LocalCluster(
        n_workers=1, threads_per_worker=1, processes=False, scheduler_port=port, **options
    )


@pytest.fixture
def local(monkeypatch):
    monkeypatch.setattr(executors, "GRACE_SECONDS", 0.5)
    monkeypatch.setattr(executors, "_ANSWER_SECONDS", 2)
    with start() as local:
        yield local


def lose_workers(local):
    local.scale(0)
    while local.scheduler.workers:
        time.sleep(0.02)


def test_losing_the_last_worker_ends_the_run(local):
    with connect(local.scheduler_address) as executor:
        lose_workers(local)
        with pytest.raises(ClusterError, match="has no workers"):
            run_jobs(pow, [(2, 2)], executor)
        local.scale(1)
        assert run_jobs(pow, [(2, 2)], executor.connected()) == [4]


def test_a_scheduler_that_is_lost_in_a_run_is_named_and_a_new_one_is_found(local, monkeypatch):
    monkeypatch.setattr(executors, "GRACE_SECONDS", 30)
    address = local.scheduler_address
    with Cluster(address) as cluster:
        cluster.connected()
        lose_workers(local)
        closing = threading.Timer(0.3, local.close)
        closing.start()
        with pytest.raises(ClusterError, match=r"scheduler.* was lost"):
            run_jobs(pow, [(2, 2)], cluster)
        closing.join()
        with start(int(address.rpartition(":")[2])):
            assert run_jobs(pow, [(3, 2)], cluster.connected()) == [9]


def test_ctrl_c_ends_a_run_that_waits_for_a_worker(local, monkeypatch):
    monkeypatch.setattr(executors, "GRACE_SECONDS", 60)
    with ExitStack() as stack:
        executor = stack.enter_context(connect(local.scheduler_address))
        lose_workers(local)
        progress = stack.enter_context(watching())
        progress.stop()  # as the first Ctrl-C does
        monkeypatch.setattr(executor, "check", lambda: os.kill(os.getpid(), signal.SIGINT))
        with pytest.raises(KeyboardInterrupt):
            run_jobs(pow, [(2, 2)], executor, progress=progress)


def test_the_dashboard_outlives_its_workers_and_its_scheduler(local, monkeypatch):
    address = local.scheduler_address
    monkeypatch.setenv("ROUNDSMAN_SCHEDULER", address)
    lose_workers(local)
    app = open_app("watch")
    assert "has no workers" in said(app)
    local.close()
    press(app, "Try again")
    assert "scheduler" in said(app)
    assert "has no workers" not in said(app)
    with start(int(address.rpartition(":")[2])):
        press(app, "Try again")
        assert not app.error
