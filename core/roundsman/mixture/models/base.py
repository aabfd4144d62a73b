"""What the EM loop asks of a model.

A user's ``@update`` functions come after the model's own M-step, and what they return is checked.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from roundsman._support.arrays import FloatArray
from roundsman.assignment.components import Components, Statistics
from roundsman.assignment.hard import HardAssignment
from roundsman.assignment.sample import Memberships, Sample
from roundsman.assignment.soft import SoftAssignment
from roundsman.errors import InputError
from roundsman.mixture.m_step import Covariance, Spread, data_variances
from roundsman.mixture.options import PARAMETERS, FitOptions, check_shares, checked_array
from roundsman.mixture.parameters import Mixture, round_mixture
from roundsman.model.constraints import Constraints, Limit

PriceSolver = Callable[[Components], Memberships]


class Stage(NamedTuple):
    """A change that is no M-step, so that F may fall. It becomes a labelled step."""

    mixture: Mixture
    note: str


class Model(ABC):
    """A kind of mixture, tied to its stops. A subclass must give `refit`.

    A model does not change during a run. Whatever does, such as a temperature, is a field of its
    subclass of `Mixture`. So any step gives its own memberships, and a run can resume from it.
    """

    hard = False  # whether a stop goes whole to its best territory
    paced = False  # whether `next_stage` keeps to the deadline, which then waits for the last stage
    adjustable: tuple[str, ...] = PARAMETERS  # what a user's update may change

    def __init__(self, sample: Sample, options: FitOptions) -> None:
        self.sample = sample
        self.options = options
        self.free_sample = replace(sample, constraints=Constraints())
        self.no_prices = np.zeros((len(sample.constraints.limits), sample.n_territories))
        least, self.variances = data_variances(sample.points, sample.sample_weight)  # (D,)
        self.floor = options.variance_floor * least  # (D,)
        self.spread = Spread(self.floor, options.max_elongation)
        self.harmful_updates: dict[str, None] = {}  # the names of the user's that made F fall
        self._log_likelihoods: dict[Mixture, float] = {}

    @abstractmethod
    def refit(self, mixture: Mixture, statistics: Statistics) -> Mixture:
        """The parameters that maximise F, given the sums over the memberships."""

    def components(self, mixture: Mixture) -> Components:
        """Each territory's score for a stop, before rules and prices. By default, its density."""
        return mixture.components(self.hard or self.options.covariance.diagonal)

    def initial_mixture(self, means: FloatArray) -> Mixture:
        """Equal weights, and circles as wide as stops are far from their nearest mean."""
        nearest = self.free_sample.sweep(self.distances(means), np.empty((0, len(means))), True)
        variance = -nearest.value / self.free_sample.weights.sum() / means.shape[1]
        if variance <= self.floor.min():  # every stop has a mean on it
            variance = self.variances.mean() / len(means)
        return round_mixture(means, variance)

    def restored(self, mixture: Mixture, further: Mapping[str, FloatArray]) -> Mixture:
        """A stored mixture, with what its `Mixture.further` gave."""
        return mixture

    def price_solver(self, prices: FloatArray) -> PriceSolver:
        """One for each run: it starts at these prices, and then at those that it last found."""
        if self.hard:
            return HardAssignment(self.sample, prices)
        return SoftAssignment(self.sample, prices, deadline=self.options.deadline)

    def e_step(self, mixture: Mixture, solver: PriceSolver) -> Memberships:
        """q_ik ∝ exp(score_ik − λ_k w_i), at prices λ that meet the limits. Hard: the argmax."""
        return solver(self.components(mixture))

    def m_step(self, mixture: Mixture, memberships: Memberships) -> Mixture:
        """`refit`, and then the user's updates."""
        fitted = self.refit(mixture, memberships.statistics)
        if not self.options.updates:
            return fitted
        return self._after_user_updates(mixture, fitted, memberships)

    def objective(self, mixture: Mixture, memberships: Memberships) -> float:
        """F for these memberships and any parameters. The statistics give it without a pass.

        The E-step works on scores divided by the temperature.
        """
        score = memberships.statistics.total_score(self.components(mixture))
        return mixture.temperature * (score + memberships.remainder) + self.log_prior(mixture)

    def log_prior(self, mixture: Mixture) -> float:
        return 0.0

    def converged(self, rise: float, before: Mixture, after: Mixture) -> bool:
        """Whether to stop, given F's last rise between E-steps and the M-step since."""
        return bool(abs(rise) < self.options.tol * self.sample.weights.sum())

    def next_stage(self, mixture: Mixture, iteration: int, converged: bool) -> Stage | None:
        """Asked after each M-step. Given a stage, EM goes on from it, even if it had converged."""
        return None

    def annealing(self, mixture: Mixture) -> bool:
        """Whether stages remain, so that F cannot be compared with that of a finished run."""
        return False

    def softened(self, mixture: Mixture, prices: FloatArray) -> tuple[Components, FloatArray]:
        """Components and prices whose scores are log-probabilities."""
        return self.components(mixture), prices

    def inertia(self, mixture: Mixture, statistics: Statistics) -> float | None:
        return None

    def amended(self, mixture: Mixture, changes: dict[str, Any]) -> Mixture:
        """With the parameters that a user's update has returned for `Mixture.without_noise`."""
        return replace(mixture, **changes)

    def _after_user_updates(self, old: Mixture, new: Mixture, memberships: Memberships) -> Mixture:
        """Each update in turn. If F ends below that of ``old``, note those that lowered it."""

        def falls(before: Mixture, after: Mixture) -> bool:
            last = self.objective(before, memberships)
            return self.objective(after, memberships) < last - 1e-9 * abs(last)

        shape = self.options.covariance if "covariances" in self.adjustable else Covariance()
        lowering: dict[str, None] = {}
        for name, function in self.options.updates:
            given = call_user_update(name, function, new.without_noise())
            _check_covariances(f"The covariances from the update {name}", given.covariances, shape)
            for territory, place in self.options.held_means.items():
                given.means[territory, : len(place)] = place
            changes = {part: getattr(given, part) for part in self.adjustable}
            before, new = new, self.amended(new, changes)
            if falls(before, new):
                lowering[name] = None
        if falls(old, new):
            self.harmful_updates |= lowering
        return new

    def distances(self, means: FloatArray) -> Components:
        """Components under which a stop scores −distance² from each mean."""
        n_territories, n_features = means.shape
        # A penalty is in log-probability. Its worth in distance² must not move during the fit, so
        # it is 2σ² for a territory that takes an even share of the data's extent.
        unit = 2 * float(self.variances.mean()) / n_territories ** (2 / n_features)
        # Without this stretch, rounding errors, and so the units, would decide exact ties.
        stretch = 1 + 1e-8 * np.arange(n_territories) / n_territories
        whitening = stretch[:, None, None] * np.eye(n_features)
        return Components(np.zeros(n_territories), means, whitening, diagonal=True, unit=unit)

    def log_likelihood(self, mixture: Mixture) -> float:
        """Σ_i log Σ_k φ_k N(x_i | μ_k, Σ_k). It takes a pass, so each answer is remembered."""
        if mixture not in self._log_likelihoods:
            no_prices = np.empty((0, len(mixture.weights)))
            components = mixture.components(self.hard)
            self._log_likelihoods[mixture] = self.free_sample.sweep(components, no_prices).value
        return self._log_likelihoods[mixture]


def tightest(limits: tuple[Limit, ...]) -> Limit | None:
    """Of the limits that act like a capacity, the one with the least room to spare."""
    capacities = [
        limit
        for limit in limits
        if limit.values.min() >= 0 and limit.upper.min() > 0 and limit.upper.max() < np.inf
    ]
    return max(capacities, key=lambda limit: limit.values.sum() / limit.upper.mean(), default=None)


@dataclass(eq=False, slots=True)
class Parameters:
    """The mixture as an ``@update`` gets it: a copy, which it may change in any way."""

    weights: FloatArray  # (K,)
    means: FloatArray  # (K, D)
    covariances: FloatArray  # (K, D, D) whatever the covariance type


def call_user_update(name: str, function: Callable[[Any], object], mixture: Mixture) -> Mixture:
    """The mixture that the update returns, or an `InputError` that names the update."""
    answer = function(Parameters(*(np.array(getattr(mixture, part)) for part in PARAMETERS)))
    if not all(hasattr(answer, part) for part in PARAMETERS):
        shown = "None" if answer is None else f"a {type(answer).__name__}"
        raise InputError(f"The update {name} returned {shown}. End it with `return mixture`.")
    arrays = {}
    for part in PARAMETERS:
        subject = f"The {part} from the update {name}"
        arrays[part] = checked_array(subject, getattr(answer, part), getattr(mixture, part).shape)
    check_shares(f"The weights from the update {name}", arrays["weights"])
    return Mixture(**arrays)


def _check_covariances(name: str, matrices: FloatArray, shape: Covariance) -> None:
    try:
        np.linalg.cholesky(matrices)
    except np.linalg.LinAlgError:
        message = f"{name} are not positive definite. Keep every eigenvalue above zero."
        raise InputError(message) from None
    in_form = shape.expand(shape.compact(matrices.mT), *matrices.shape[:2])
    widths = np.sqrt(np.einsum("kdd->kd", matrices))
    if (np.abs(matrices - in_form) > 1e-6 * widths[:, :, None] * widths[:, None, :]).any():
        raise InputError(f"{name} must be {shape.form}, as the covariance type requires.")
