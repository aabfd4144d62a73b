"""What the EM loop asks of a model.

A user's ``@update`` functions come after the model's own M-step, and what they return is checked.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from roundsman._support.arrays import BoolArray, FloatArray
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
_AT_A_SADDLE = 5  # times the horizon: how far ahead a quickening climb is foreseen
_FAR = 20  # with D added: half the squared Mahalanobis distance from which a row is an outlier
_FLAT = 2.0  # times the floor: a variance that is no larger is held up by it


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

    @cached_property
    def total_weight(self) -> float:
        return float(self.sample.weights.sum())

    @cached_property
    def row_weight(self) -> float:
        """What counts as one row. Weights are taken for numbers of rows, unless they are small."""
        return min(1.0, self.total_weight / np.count_nonzero(self.sample.sample_weight))

    @cached_property
    def whole_covariance(self) -> FloatArray:
        """(D, D) that of all the rows, within the floor."""
        shares = self.sample.weights / self.total_weight
        offsets = self.sample.points - np.einsum("n,nd->d", shares, self.sample.points)
        own = np.einsum("nd,ne->de", offsets * shares[:, None], offsets)
        return np.array(Spread(self.floor).clip_matrices(own[None])[0])

    @cached_property
    def plain(self) -> bool:
        """Whether it is Gaussians under no rule, so that its scout can judge for it."""
        return False

    def under(self, **options: Any) -> Self:
        """The same model with these options changed. They must not bear on the floor."""
        changed = copy(self)
        changed.options = replace(self.options, **options)
        return changed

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

    def adopted(self, mixture: Mixture) -> Mixture:
        """Parameters to start from that are like these Gaussians. By default, in their means."""
        return self.initial_mixture(mixture.means)

    def scouted_weights(self) -> FloatArray:
        """(N,) the weights of the rows for the scout, which looks for starts and moves."""
        return self.sample.sample_weight

    def scouted_options(self) -> FitOptions:
        """For the plain Gaussian mixture that is most like this model. By default, circles."""
        shared = (
            "n_components",
            "seed",
            "threads",
            "tol",
            "horizon",
            "max_iter",
            "variance_floor",
            "search",
        )
        options = {name: getattr(self.options, name) for name in shared}
        return FitOptions(**options, covariance_type="spherical", keep_history=False)

    def flaws(self, covariances: FloatArray, counts: FloatArray) -> tuple[BoolArray, FloatArray]:
        """(K,) whether each component has collapsed, and what F owes to its having few rows.

        It has collapsed if the floor holds it up in more directions than it does all the rows. One
        on a far-off row or two has not, or a single outlier would spoil every fit: it is charged
        what the floor gives it. Each is also charged AICc's correction for a small sample.
        """
        if self.options.model != "gmm" or self.options.shape == "compact":  # which cannot collapse
            return np.zeros(len(counts), dtype=bool), np.zeros(len(counts))
        shape, n_features, rows = self.options.covariance, len(self.floor), counts / self.row_weight
        matrices = np.vstack([self.whole_covariance[None], covariances])
        variances = matrices.diagonal(axis1=1, axis2=2)  # as units, so that rounding hides nothing
        floors = _FLAT * self.floor / variances
        correlations = matrices / np.sqrt(variances[:, :, None] * variances[:, None])
        flat = (np.linalg.eigvalsh(correlations - floors[:, None] * np.eye(n_features)) <= 0).sum(1)
        flatter = np.maximum(flat[1:] - flat[0], 0)
        needed = n_features + 2 if shape.own_ellipse else 3
        own_parameters = shape.count(2, n_features) - shape.count(1, n_features)
        charges = self.row_weight * own_parameters * needed / np.maximum(rows - needed, 1.0)
        sizeable = rows > n_features + 0.5
        charges -= ~sizeable * flatter * counts * np.log(self.options.variance_floor) / 2
        return sizeable & (flatter > 0), charges

    def has_collapsed(self, mixture: Mixture, counts: FloatArray) -> bool:
        """As `flaws` says; or because a component sits on a row or two that are no outliers."""
        gaussians, n_features = mixture.without_noise(), len(self.floor)
        counts = counts[: len(gaussians.weights)]
        held = self.flaws(gaussians.covariances, np.full(len(counts), self.total_weight))[0]
        sizeable = counts / self.row_weight > n_features + 0.5
        if (held & sizeable).any() or not held.any():
            return bool(held.any())
        components = gaussians.components()
        halved_squares = components.peaks - components.scores(gaussians.means[held])
        return bool((halved_squares[:, sizeable] < n_features + _FAR).any())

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

    def outlook(self, rise: float, earlier: float) -> float:
        """What `converged` judges: the last rise in F, were it to go on until the horizon.

        A rise that is greater than the ``earlier`` one means that EM is leaving a saddle.
        """
        horizon = self.options.horizon
        quickening = horizon > 1 and rise > earlier
        return rise * horizon * (_AT_A_SADDLE if quickening else 1)

    def converged(self, rise: float, before: Mixture, after: Mixture) -> bool:
        """Whether to stop, given F's last rise between E-steps and the M-step since."""
        return bool(abs(rise) < self.options.tol * self.total_weight)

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

    def updated(self, mixture: Mixture, name: str, function: Callable[[Any], object]) -> Mixture:
        """After one of the user's updates."""
        shape = self.options.covariance if "covariances" in self.adjustable else Covariance()
        given = call_user_update(name, function, mixture.without_noise())
        _check_covariances(f"The covariances from the update {name}", given.covariances, shape)
        for territory, place in self.options.held_means.items():
            given.means[territory, : len(place)] = place
        return self.amended(mixture, {part: getattr(given, part) for part in self.adjustable})

    def _after_user_updates(self, old: Mixture, new: Mixture, memberships: Memberships) -> Mixture:
        """Each update in turn. If F ends below that of ``old``, note those that lowered it."""

        def falls(before: Mixture, after: Mixture) -> bool:
            last = self.objective(before, memberships)
            return self.objective(after, memberships) < last - 1e-9 * abs(last)

        lowering: dict[str, None] = {}
        for name, function in self.options.updates:
            before, new = new, self.updated(new, name, function)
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
            components = self._unpriced(mixture)
            self._log_likelihoods[mixture] = self.free_sample.sweep(components, no_prices).value
        return self._log_likelihoods[mixture]

    def _unpriced(self, mixture: Mixture) -> Components:
        """Components whose scores are log φ_k p(x_i | θ_k)."""
        return mixture.components(self.hard)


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
    symmetric, unbounded = (matrices + matrices.mT) / 2, Spread(np.full(matrices.shape[1], 1e-300))
    in_form = shape.estimate(symmetric, np.ones(len(matrices)), unbounded)
    widths = np.sqrt(np.einsum("kdd->kd", matrices))
    if (np.abs(matrices - in_form) > 1e-6 * widths[:, :, None] * widths[:, None, :]).any():
        raise InputError(f"{name} must be {shape.form}, as the covariance type requires.")
