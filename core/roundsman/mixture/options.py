"""How to fit a mixture, and the checks on what a fit is given."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, Protocol

import numpy as np
from numpy.typing import ArrayLike

from roundsman._support import clock
from roundsman._support.arrays import FloatArray
from roundsman._support.phrases import listing
from roundsman.errors import InputError
from roundsman.mixture.covariances import COVARIANCES
from roundsman.mixture.m_step import Covariance
from roundsman.mixture.parameters import Mixture
from roundsman.settings import OPTIONS, CovarianceType, ModelName, Seeding
from roundsman.settings.kinds import check_amount, check_whole

LARGEST = 1e75  # of a coordinate; its square stays far from the score that marks a ban
PARAMETERS = ("weights", "means", "covariances")


class Component(Protocol):
    """A distribution that EM can mix. ``fit`` may also take ``previous``, its last parameters."""

    def fit(self, X: FloatArray, weights: FloatArray, /) -> Any:
        """Parameters, of any type, that maximise Σ_i weights_i log p(X_i)."""

    def log_density(self, X: FloatArray, parameters: Any, /) -> ArrayLike:
        """(N,) log p(X_i)."""


@dataclass(frozen=True, eq=False)
class FitOptions:
    """Names that scikit-learn has mean the same here.

    A Gaussian mixture has converged when an iteration raises F by less than ``tol`` per stop, and
    K-means when the means' squared moves sum to at most ``tol`` times the data's variance.
    """

    n_components: int
    model: ModelName = "gmm"
    covariance_type: CovarianceType = "full"
    init: Seeding = "k-means++"  # "kmeans" runs K-means from k-means++ first
    n_init: int = 1
    max_iter: int = 300
    tol: float = 1e-6
    horizon: float = 1.0  # iterations: above 1, ``tol`` bounds the rise that is foreseen in so many
    seed: int = 0
    threads: int | None = None
    means_init: ArrayLike | None = None  # (K, D)
    weights_init: ArrayLike | None = None  # (K,)
    covariances_init: FloatArray | None = None  # (K, D, D)
    restart_means: tuple[FloatArray, ...] = ()  # (K, D) for each restart, in place of ``init``
    start: Mixture | None = None  # whole parameters, in place of all the above
    search: bool = False  # whether to try many starts, and then merges and splits
    escapes: int = 0  # attempts to leave the maximum, each of which the history shows
    start_at_pins: bool = False  # whether a territory starts among the stops that are pinned to it
    keep_history: bool = True  # otherwise only the start and the last step are kept
    deadline: float | None = None  # by `clock.now`; the iteration under way is finished
    reg_covar: float = 0.0  # added to each variance; above 0, F may fall and units matter
    variance_floor: float = 1e-6  # as a share of the data's: see `m_step.data_variances`

    shape: Literal["compact", "free"] = "free"  # of a Gaussian mixture; "free" is textbook EM
    depots: FloatArray | None = None  # (K, A) or (A,) each territory's, in the first A ≥ 2 features
    # By territory, the first coordinates of its mean. Any further ones are fitted.
    held_means: Mapping[int, FloatArray] = field(default_factory=dict)
    # The user's functions, each after its name. They are applied in order after each M-step.
    updates: tuple[tuple[str, Callable[[Any], object]], ...] = ()

    # The estimators' own options. The compact mixture and tours do not take them.
    fixed: tuple[str, ...] = ()  # those of `PARAMETERS` that stay at their starting values
    equal_weights: bool = False
    max_elongation: float | None = None  # an ellipse's longest axis over its shortest
    prior_strength: float = 0.0  # of the prior on each covariance, in rows' worth
    noise: bool = False  # one more territory, the last, is uniform and under no limit
    missing: bool = False  # whether NaN in the points stands for a missing value
    component: Component | None = None  # a distribution to take the Gaussian's place

    def __post_init__(self) -> None:
        for name, least in (("n_components", 1), ("n_init", 1), ("max_iter", 0), ("seed", 0)):
            check_whole(name, getattr(self, name), least)
        if self.threads is not None:
            check_whole("threads", self.threads, least=1)
        for name in ("tol", "reg_covar", "prior_strength"):
            check_amount(name, getattr(self, name), zero=True)
        check_amount("variance_floor", self.variance_floor)
        for name in ("model", "covariance_type", "init"):
            OPTIONS[name].check(name, getattr(self, name))
        if (elongation := self.max_elongation) is not None:
            check_amount("max_elongation", elongation)
            if elongation < 1:
                raise InputError(f"Set max_elongation to 1 (a circle) or more, not {elongation!r}.")
        if unknown := [name for name in self.fixed if name not in PARAMETERS]:
            known = listing(map(repr, PARAMETERS), last="or")
            raise InputError(f"fixed takes any of {known}, not {unknown[0]!r}.")

    @property
    def covariance(self) -> Covariance:
        return COVARIANCES[self.covariance_type]

    @property
    def outward(self) -> Covariance:
        """The model whose `Covariance.compact` users see: whole matrices under mclust's names."""
        return COVARIANCES["full"] if self.covariance_type.isupper() else self.covariance

    @property
    def seconds_left(self) -> float | None:
        """Until the deadline, and zero after it. None if there is none."""
        return None if self.deadline is None else max(self.deadline - clock.now(), 0.0)

    def n_parameters(self, n_features: int, n_components: int | None = None) -> int:
        """How many parameters a Gaussian mixture is free to fit, as BIC and AIC count them."""
        n_components = n_components or self.n_components
        covariances = self.covariance.count(n_components, n_features)
        if self.max_elongation == 1:  # only circles are left
            covariances = self.covariance.count(n_components, 1)
        free = {
            "weights": (0 if self.equal_weights else n_components - 1) + self.noise,
            "means": n_components * n_features - sum(map(len, self.held_means.values())),
            "covariances": covariances,
        }
        return sum(size for name, size in free.items() if name not in self.fixed)

    def for_start(self, n_components: int) -> "FitOptions":
        """For a plain K-means whose only purpose is to place starting means."""
        return FitOptions(
            n_components,
            model="kmeans",
            init="k-means++" if self.init == "kmeans" else self.init,
            tol=self.tol,
            seed=self.seed,
            threads=self.threads,
            keep_history=False,
            deadline=self.deadline,
        )


def checked_points(points: FloatArray, options: FitOptions) -> FloatArray:
    """The points as float64, or an `InputError` if they or the options' start cannot be used."""
    points = np.ascontiguousarray(points, dtype=np.float64)
    if points.ndim != 2 or not points.size:
        raise InputError(f"Give the points as N rows of D numbers, not in shape {points.shape}.")
    known = np.where(np.isnan(points), 0.0, points) if options.missing else points
    if options.missing and len(empty := np.flatnonzero(np.isnan(points).all(axis=0))):
        raise InputError(f"Feature {empty[0]} is missing in every row. Leave it out.")
    if not np.abs(known).max() < LARGEST:
        row = np.flatnonzero(~(np.abs(known) < LARGEST).all(axis=1))[0]
        raise InputError(f"Row {row} of the points is {points[row]}. Mend it or leave it out.")
    n_territories = options.n_components
    if options.means_init is not None:
        checked_array("means_init", options.means_init, (n_territories, points.shape[1]))
    if options.weights_init is not None:
        weights = checked_array("weights_init", options.weights_init, (n_territories,))
        check_shares("weights_init", weights)
        if options.equal_weights and np.ptp(weights) > 1e-6:
            raise InputError("weights_init is not equal. Leave out either it or equal_weights.")
    return points


def checked_weights(sample_weight: ArrayLike | None, n_rows: int) -> FloatArray | None:
    """(N,) sample weights, if any are given. As in scikit-learn, one number stands for all rows."""
    if sample_weight is None:
        return None
    weights = as_numbers("sample_weight", sample_weight)
    weights = np.full(n_rows, weights) if weights.ndim == 0 else weights
    if checked_array("sample_weight", weights, (n_rows,)).min() < 0 or not weights.any():
        raise InputError("Each sample_weight must be zero or more, and they cannot all be zero.")
    return weights


def check_shares(name: str, values: FloatArray) -> None:
    if values.min() < 0 or abs(values.sum() - 1) > 1e-6:
        raise InputError(
            f"{name} must be zero or more, and sum to 1. "
            f"They run from {values.min():g} up, and sum to {values.sum():g}."
        )


def checked_array(name: str, given: ArrayLike, shape: tuple[int, ...]) -> FloatArray:
    """A copy as float64, or an `InputError` unless it is finite numbers in this shape."""
    values = as_numbers(name, given)
    if values.shape != shape:
        raise InputError(f"{name} must have shape {shape}, not {values.shape}.")
    if not np.isfinite(values).all():
        raise InputError(f"{name} must be finite numbers, not NaN or infinity.")
    return values


def as_numbers(name: str, given: ArrayLike) -> FloatArray:
    try:
        return np.array(given, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must be given as numbers ({error}).") from None
