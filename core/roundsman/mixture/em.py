"""The EM loop, for every model, with or without rules. `plain.py` does the same in plain NumPy.

With p_ik = φ_k N(x_i | μ_k, Σ_k), EM maximises F(q, θ) = Σ_ik q_ik (log p_ik − log q_ik) over the
memberships q and the parameters θ in turn, so F never falls:

    E-step   q_ik ∝ p_ik exp(−λ_k w_i), at prices λ that keep each load Σ_i w_i q_ik in its limits
    M-step   φ_k, μ_k, Σ_k = the share, mean and covariance of the stops, weighted by q_ik
"""

from collections.abc import Iterator

import numpy as np

from roundsman._support.arrays import FloatArray
from roundsman.mixture.history import Step
from roundsman.mixture.models import Model
from roundsman.mixture.parameters import Mixture


def em_steps(
    model: Model, mixture: Mixture, prices: FloatArray, iteration: int = 0
) -> Iterator[Step]:
    """Yield EM's half-steps, from an E-step to an E-step, until the objective stops rising."""
    solver = model.price_solver(prices)
    objective, rise, converged, stage = -np.inf, np.inf, False, None
    while True:
        memberships = model.e_step(mixture, solver)
        step = Step.after_e(model, iteration, mixture, memberships, converged)
        if stage is not None:
            yield step.labelled("stage", stage.note)
        yield step
        if converged or memberships.infeasible:
            return

        mixture = model.m_step(mixture, memberships)
        yield step.after_m(mixture, memberships)

        earlier, rise = rise, step.objective - objective
        converged = model.converged(model.outlook(rise, earlier), step.mixture, mixture)
        objective, iteration = step.objective, iteration + 1
        if stage := model.next_stage(mixture, iteration, converged):
            cooling = mixture.temperature / stage.mixture.temperature
            if cooling != 1:  # scores grow by this factor, and so do the prices that offset them
                solver = model.price_solver(step.prices * cooling)
            mixture, objective, converged = stage.mixture, -np.inf, False
