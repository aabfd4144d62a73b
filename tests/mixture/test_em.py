"""The loop equals its plain version, and takes models other than the built-in ones."""

from dataclasses import dataclass, replace
from itertools import combinations, islice, pairwise

import numpy as np
import pytest

from roundsman.assignment.sample import make_sample
from roundsman.mixture import plain
from roundsman.mixture.em import em_steps
from roundsman.mixture.fitting import fit_mixture
from roundsman.mixture.history import History, Status
from roundsman.mixture.models.base import Stage
from roundsman.mixture.models.gaussian import GaussianModel
from roundsman.mixture.options import PARAMETERS, FitOptions
from roundsman.mixture.parameters import Mixture
from tests.mixture.cases import COVARIANCE_TYPES, blobs, capacity, dense, worst_fall


@pytest.mark.parametrize("fill", [0.2, 0.95])
@pytest.mark.parametrize("n_features", [1, 2, 3])
def test_the_fast_code_equals_the_plain_version_step_by_step(n_features, fill):
    points, demand = blobs(n_features, 200, n_features)
    rules = capacity(demand, 4, fill)
    history = fit_mixture(points, FitOptions(4, max_iter=8, tol=0), rules)
    e_steps = [index for index, step in enumerate(history) if step.kind == "E"]
    slow = plain.iterations(points, demand, rules.limits[0].upper, history[0].mixture)
    for index, (mixture, prices, objective) in zip(e_steps, islice(slow, 9), strict=True):
        step = history[index]
        for name, values in vars(mixture).items():
            np.testing.assert_allclose(getattr(step.mixture, name), values, rtol=1e-5, atol=1e-5)
        np.testing.assert_allclose(step.prices[0], prices, atol=1e-5)
        memberships = plain.e_step(plain.log_joint(points, mixture), demand, prices)
        np.testing.assert_allclose(dense(history, index), memberships, atol=1e-5)
        assert step.objective == pytest.approx(objective, rel=1e-6)
        assert prices.any() == (fill == 0.95)


def under_a_capacity(model_type, **options):
    """A model of this type, its first mixture, and prices of zero."""
    points, demand = blobs(0)
    sample = replace(make_sample(points, 4), constraints=capacity(demand, 4))
    model = model_type(sample, FitOptions(4, **options))
    return model, model.initial_mixture(points[:4]), np.zeros((1, 4))


@pytest.mark.parametrize("kept", [*combinations(range(3), 1), *combinations(range(3), 2)], ids=str)
@pytest.mark.parametrize("covariance_type", COVARIANCE_TYPES)
def test_any_parts_of_the_m_step_raise_the_objective(covariance_type, kept):
    fixed = tuple(name for part, name in enumerate(PARAMETERS) if part not in kept)
    run = under_a_capacity(GaussianModel, covariance_type=covariance_type, fixed=fixed)
    steps = list(islice(em_steps(*run), 15))
    assert worst_fall(steps) < 1e-9
    for part, (name, values) in enumerate(vars(steps[0].mixture).items()):
        assert np.array_equal(getattr(steps[-1].mixture, name), values) == (part not in kept)


@dataclass(frozen=True, eq=False)
class Tempered(Mixture):
    temperature: float


class Annealed(GaussianModel):
    """Halves its temperature after two iterations, and then whenever it converges, down to 1."""

    def initial_mixture(self, means):
        return Tempered(**vars(super().initial_mixture(means)), temperature=4.0)

    def components(self, mixture):
        return super().components(mixture).tempered(mixture.temperature)

    def next_stage(self, mixture, iteration, converged):
        if (iteration == 2 or converged) and mixture.temperature > 1:
            return Stage(replace(mixture, temperature=mixture.temperature / 2), "Cooler.")
        return None


def test_a_model_may_have_stages_and_parameters_of_its_own():
    model, mixture, prices = under_a_capacity(Annealed, tol=1e-3)
    steps = tuple(em_steps(model, mixture, prices))
    stages = [index for index, step in enumerate(steps) if step.kind == "stage"]
    assert [steps[index].mixture.temperature for index in stages] == [2, 1]
    assert (steps[stages[0]].iteration, steps[stages[0]].note) == (2, "Cooler.")
    assert [step.status for step in steps] == [None] * (len(steps) - 1) + [Status.CONVERGED]
    for first, end in pairwise([0, *stages, len(steps)]):
        assert worst_fall(steps[first:end]) < 1e-9
    history = History(model.sample.points, steps, "gmm", None, True)
    demand = model.sample.constraints.limits[0].values
    for index in (0, *stages, -1):
        np.testing.assert_allclose(demand @ dense(history, index), steps[index].loads[0])


def test_the_sentences_in_stored_projects_give_their_status():
    beyond = "No prices were found that bring every load within its limits."
    assert Status.from_note("EM has converged.") is Status.CONVERGED
    assert Status.from_note(beyond) is Status.BEYOND_LIMITS
    assert Status.from_note("") is None
