"""Compiling is never on the clock, and a budget that stops EM is named."""

import itertools
import time

import numpy as np

import roundsman
from roundsman._support import clock
from roundsman._support.compiled import caching


def test_the_clock_stands_still_through_pauses_that_overlap(monkeypatch):
    moment = [100.0]
    monkeypatch.setattr(time, "monotonic", lambda: moment[0])
    monkeypatch.setattr(clock, "_state", clock._State())
    with clock.paused():
        moment[0] += 5
        with clock.paused():
            moment[0] += 7
        moment[0] += 1
        assert clock.now() == 100
    moment[0] += 2
    assert clock.now() == 102


def test_a_kernel_is_compiled_off_the_clock_and_says_so():
    seen = []

    class Kernel:
        py_func = test_a_kernel_is_compiled_off_the_clock_and_says_so

        def compile(self, signature):
            seen.extend([clock.now(), caching.is_compiling(), clock.now()])

    caching.keep_on_disk(slow := Kernel())
    slow.compile(())
    assert seen[1:] == [True, seen[0]]


def test_a_plan_says_when_the_budget_stopped_em(monkeypatch):
    stops = roundsman.Stops.from_arrays(np.random.default_rng(0).random((300, 2)))
    job = {"vehicles": 6, "shape": "free"}
    assert "budget" not in " ".join(roundsman.solve(stops, iterations=10, **job).notices)
    ticks = itertools.count()
    monkeypatch.setattr(clock, "now", lambda: 0.05 * next(ticks))
    plan = roundsman.solve(stops, seconds=1, **job)
    iterations = plan.territories.history[-1].iteration
    assert any(f"budget stopped EM after {iterations} iteration" in n for n in plan.notices)
