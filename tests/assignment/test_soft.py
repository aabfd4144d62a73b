from dataclasses import replace
from itertools import count

import numpy as np

from roundsman._support import clock
from roundsman.assignment.components import Components
from roundsman.assignment.sample import Sample, make_sample
from roundsman.assignment.soft import Hessian, SoftAssignment
from roundsman.model.constraints import Constraints, Limit


def test_after_the_deadline_hard_prices_get_few_passes(monkeypatch):
    points, passes, sweep = np.random.default_rng(0).random((600, 2)), [], Sample.sweep
    monkeypatch.setattr(Sample, "sweep", lambda *a, **k: passes.append(1) or sweep(*a, **k))
    limit = Constraints.of(Limit("", np.ones(600), np.full(20, 30.1)))
    sample = replace(make_sample(points, 20), constraints=limit)
    narrow = Components(np.zeros(20), points[:20], np.tile(200 * np.eye(2), (20, 1, 1)))

    late = SoftAssignment(sample, np.zeros((1, 20)), deadline=clock.now() - 1)(narrow)
    assert len(passes) <= 10
    assert not late.within_limits
    assert SoftAssignment(sample, np.zeros((1, 20)))(narrow).within_limits


def test_a_hessian_that_cannot_be_factored_costs_only_a_step(monkeypatch):
    points, steps, make = np.random.default_rng(0).random((600, 2)), count(), Hessian.of

    def spoilt_at_first(totals, damping):
        return make(totals, damping if next(steps) > 1 else -1e9 * damping)

    monkeypatch.setattr(Hessian, "of", spoilt_at_first)
    limit = Constraints.of(Limit("", np.ones(600), np.full(20, 31.0)))
    sample = replace(make_sample(points, 20), constraints=limit)
    components = Components(np.zeros(20), points[:20], np.tile(5 * np.eye(2), (20, 1, 1)))
    assert SoftAssignment(sample, np.zeros((1, 20)))(components).within_limits
