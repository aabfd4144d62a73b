"""The compact mixture: Gaussians under a prior for shapes that are short to drive, and cooled.

    F = Σ q log p − T Σ q log q + log prior(Σ),      q_ik ∝ p_ik^(1/T) exp(−λ_k w_i)

The temperature, the weights and the prior change only at labelled steps, so F never falls between
them. ``docs/method.md`` gives the reasons for each.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import softmax

from roundsman._support import clock
from roundsman._support.arrays import FloatArray
from roundsman.assignment.components import Components, Statistics
from roundsman.assignment.sample import Sample
from roundsman.mixture.m_step import CovariancePrior, Spread, update_covariances, update_means
from roundsman.mixture.models.base import Stage, tightest
from roundsman.mixture.models.gaussian import GaussianModel
from roundsman.mixture.options import FitOptions
from roundsman.mixture.parameters import Mixture

TEMPERATURES = (1.0, 0.8, 0.5, 0.3, 0.15, 0.06)  # by stage; shapes are round in the first
STAGE_ITERATIONS = 8
_HURRY = 0.6  # of the time allowed; after that, each stage has one iteration
STRENGTH = 3.0  # of the prior, in territories' worth of stops
OWN_SIZE = 0.55  # the prior's variance is a territory's own to this power, times the usual one's
# Far from the depot, the prior's elongation is this times the root of a territory's stops.
ELONGATION, MOST_ELONGATION = 0.6, 4.0
NEAR = 1.7  # near the depot it is 1 + distance² / (NEAR × variance)
FAR_FIRST = 0.8  # how strongly the weights favour far territories
MOST_FAVOUR = 5.0  # the log of the greatest ratio of two weights
_LOOSE, _TIGHT = 0.8, 0.9  # the fleet's fill at which that begins to act, and acts in full
_TOLERANCE = 100  # times the options': the last gains in F change no route


@dataclass(frozen=True, eq=False)
class CompactMixture(Mixture):
    modes: FloatArray  # (K, D, D) of the prior on the covariances
    temperature: float = TEMPERATURES[0]
    stage: int = 0
    since: int = 0  # the iteration at which the stage began

    @property
    def round(self) -> bool:
        """Whether the shapes are still held to circles."""
        return self.stage == 0

    def further(self) -> dict[str, FloatArray]:
        return {"temperature": np.array(self.temperature), "stage": np.array(float(self.stage))}


class CompactModel(GaussianModel):
    def __init__(self, sample: Sample, options: FitOptions) -> None:
        super().__init__(sample, options)
        self._stops_each = len(sample.points) / sample.n_territories
        now, deadline = clock.now(), options.deadline
        self._hurry_from = np.inf if deadline is None else now + _HURRY * (deadline - now)

    def initial_mixture(self, means: FloatArray) -> CompactMixture:
        circles = super().initial_mixture(means)
        return CompactMixture(**vars(circles), modes=circles.covariances)

    def restored(self, mixture: Mixture, further: Mapping[str, FloatArray]) -> CompactMixture:
        """The prior is not stored, since no membership depends on it."""
        temperature, stage = float(further["temperature"]), int(further["stage"])
        if not (0 < temperature <= 1 and 0 <= stage < len(TEMPERATURES)):
            raise ValueError("a step's temperature or stage is out of range")
        return CompactMixture(
            **vars(mixture), modes=mixture.covariances, temperature=temperature, stage=stage
        )

    def components(self, mixture: Mixture) -> Components:
        """A stop scores log φ_k N(x_i | μ_k, Σ_k) / T."""
        return super().components(mixture).tempered(mixture.temperature)

    def refit(self, mixture: Mixture, statistics: Statistics) -> Mixture:
        """The means and then the covariances. Each stage sets the weights."""
        shape, prior = self.options.covariance, self.prior(mixture)
        spread = Spread(self.floor, elongation=1.0) if _compact(mixture).round else self.spread
        mixture = update_means(mixture, statistics, self.options.held_means)
        return update_covariances(mixture, statistics, shape, spread, prior=prior)

    def prior(self, mixture: Mixture) -> CovariancePrior:
        each = float(self.sample.weights.sum()) / self.sample.n_territories
        return CovariancePrior(STRENGTH * each, _compact(mixture).modes)

    def converged(self, rise: float, before: Mixture, after: Mixture) -> bool:
        return super().converged(rise / _TOLERANCE, before, after)

    def annealing(self, mixture: Mixture) -> bool:
        return _compact(mixture).stage < len(TEMPERATURES) - 1

    def next_stage(self, mixture: Mixture, iteration: int, converged: bool) -> Stage | None:
        """Few iterations or little time make short stages, so that the last is still reached."""
        mixture = _compact(mixture)
        length = min(STAGE_ITERATIONS, self.options.max_iter // len(TEMPERATURES))
        over = converged or iteration - mixture.since >= length
        if not (self.annealing(mixture) and (over or clock.now() > self._hurry_from)):
            return None
        stage = mixture.stage + 1
        outward = np.zeros(mixture.means.shape)  # from each territory's depot to its mean
        if (depots := self.options.depots) is not None:
            known = np.shape(depots)[-1]
            outward[:, :known] = mixture.means[:, :known] - depots
        variances = _variances(mixture)
        following = replace(
            mixture,
            weights=self._weights(mixture, variances, outward),
            modes=self._modes(variances, outward),
            temperature=TEMPERATURES[stage],
            stage=stage,
            since=iteration,
        )
        return Stage(following, self._note(stage))

    def _modes(self, variances: FloatArray, outward: FloatArray) -> FloatArray:
        """(K, D, D) the leaning ellipses, as nearly as the covariance type allows, at their size.

        The circle that best fits an ellipse has the greater volume. As a mode it would widen its
        territory at every stage.
        """
        leaning = _leaning(variances, outward, self._stops_each)
        if self.options.covariance_type == "full":
            return leaning
        shares = np.full(len(variances), 1 / len(variances))
        modes = self.options.covariance.estimate(leaning, shares, Spread(self.floor))
        sizes = np.exp(np.linalg.slogdet(modes)[1] / outward.shape[1])
        return np.asarray(modes * (variances / sizes)[:, None, None])

    def _weights(self, mixture: Mixture, variances: FloatArray, outward: FloatArray) -> FloatArray:
        """Spare room costs least near the depot, so a tight fleet fills far territories first."""
        limit = tightest(self.sample.constraints.limits)
        if limit is None:
            return mixture.weights
        fill = limit.values.sum() / limit.upper_for(np.arange(len(variances))).sum()
        slope = FAR_FIRST * np.interp(fill, [_LOOSE, _TIGHT], [0.0, 1.0])
        widths = np.linalg.norm(outward, axis=1) / np.sqrt(variances).mean()
        logs = slope * widths / np.sqrt(self._stops_each)
        return np.asarray(softmax(logs * MOST_FAVOUR / max(np.ptp(logs), MOST_FAVOUR)))

    def _note(self, stage: int) -> str:
        if stage > 1:
            return (
                f"The temperature falls to {TEMPERATURES[stage]:g}, which sharpens the borders, "
                "and the prior is set anew from where the territories now lie."
            )
        if self.options.covariance_type == "spherical":
            return "The circles have found their places, and the prior is set from their sizes."
        note = "The shapes are freed. A prior keeps them compact"
        leans = self.options.depots is not None and self.options.covariance_type == "full"
        return f"{note}, and leans each towards its depot." if leans else f"{note}."


def _compact(mixture: Mixture) -> CompactMixture:
    assert isinstance(mixture, CompactMixture)
    return mixture


def _variances(mixture: CompactMixture) -> FloatArray:
    """(K,) of circles as large as the territories. On freeing, they are drawn towards one size."""
    logs = np.linalg.slogdet(mixture.covariances)[1] / mixture.means.shape[1]
    own = OWN_SIZE if mixture.round else 1.0
    return np.asarray(np.exp(own * logs + (1 - own) * logs.mean()))


def _leaning(variances: FloatArray, outward: FloatArray, stops_each: float) -> FloatArray:
    """(K, D, D) ellipses of those sizes that point at the depot, the longer the farther from it."""
    n_features, squares = outward.shape[1], np.square(outward).sum(axis=1)
    far = np.clip(ELONGATION * np.sqrt(stops_each), 1, MOST_ELONGATION) - 1
    elongations = 1 + far * squares / np.maximum(squares + far * NEAR * variances, 1e-300)
    stretch = (elongations**2 - 1) / np.where(squares > 0, squares, 1.0)
    shapes = np.eye(n_features) + np.einsum("k,kd,ke->kde", stretch, outward, outward)
    return np.asarray(shapes * (variances / elongations ** (2 / n_features))[:, None, None])
