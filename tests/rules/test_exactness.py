"""On small jobs the whole flow finds a plan exactly when trying every plan does."""

import pytest

import roundsman
from tests.rules.exact import random_job

SEEDS = range(36)


def disagreement(seed, model):
    job = random_job(seed)
    try:
        tidiness = (0, 0.3, 1)[seed % 3]
        options = {"model": model, "tidiness": tidiness, "iterations": 300, "threads": 1}
        plan = roundsman.solve(job.stops, **job.settings, **options)
    except roundsman.NoPlanError as error:
        return f"a plan exists, but: {error}" if job.has_plan else None
    return None if job.is_legal(plan) else "an illegal plan was returned"


@pytest.fixture(autouse=True)
def no_advice(monkeypatch):
    """Advice on a failure plans the job many times more, and is tested elsewhere."""
    monkeypatch.setattr("roundsman.solving.explain_failure", lambda _, error, *rest: error)


def test_the_jobs_are_of_both_kinds():
    assert 0.3 < sum(random_job(seed).has_plan for seed in SEEDS) / len(SEEDS) < 0.7


@pytest.mark.parametrize("model", ["gmm", "kmeans"])
def test_solve_agrees_with_the_exact_solver(model):
    assert {seed: fault for seed in SEEDS if (fault := disagreement(seed, model))} == {}
