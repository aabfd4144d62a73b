"""How to fit a mixture, and the checks on what a fit is given."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

from roundsman import settings
from roundsman._support.arrays import FloatArray
from roundsman._support.phrases import listing
from roundsman.errors import InputError
from roundsman.mixture.covariance import COVARIANCES
from roundsman.settings import CovarianceType, ModelName, Seeding

LARGEST = 1e75  # of a coordinate; its square stays far from the score that marks a ban
PARAMETERS = ("weights", "means", "covariances")
# A user's function, after its name. It takes the mixture and returns the one to use.
NamedUpdate = tuple[str, Callable[[Any], object]]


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
    seed: int = 0
    threads: int | None = None
    means_init: FloatArray | None = None  # (K, D)
    weights_init: FloatArray | None = None  # (K,)
    covariances_init: FloatArray | None = None  # (K, D, D)
    keep_history: bool = True  # otherwise only the start and the last step are kept
    deadline: float | None = None  # by `clock.now`; the iteration under way is finished
    reg_covar: float = 0.0  # added to each variance; above 0, F may fall and units matter
    variance_floor: float = 1e-6  # as a share of the data's: see `covariance.data_variances`

    shape: Literal["compact", "free"] = "free"  # of a Gaussian mixture; "free" is textbook EM
    depots: FloatArray | None = None  # (K, 2) or (2,) each territory's, in the first two features
    # By territory, the first coordinates of its mean. Any further ones are fitted.
    held_means: Mapping[int, FloatArray] = field(default_factory=dict)
    fixed: tuple[str, ...] = ()  # those of `PARAMETERS` that stay at their starting values
    equal_weights: bool = False
    max_elongation: float | None = None  # an ellipse's longest axis over its shortest
    prior_strength: float = 0.0  # of the prior on each covariance, in rows' worth
    noise: bool = False  # one more territory, the last, is uniform and under no limit
    updates: tuple[NamedUpdate, ...] = ()  # applied in order after each M-step

    def __post_init__(self) -> None:
        for name, least in (("n_components", 1), ("n_init", 1), ("max_iter", 0), ("seed", 0)):
            settings.check_whole(name, getattr(self, name), least)
        if self.threads is not None:
            settings.check_whole("threads", self.threads, least=1)
        settings.check_amount("tol", self.tol, zero=True)
        settings.check_amount("reg_covar", self.reg_covar, zero=True)
        settings.check_amount("variance_floor", self.variance_floor)
        for name in ("model", "covariance_type", "init"):
            settings.OPTIONS[name].check(name, getattr(self, name))
        settings.check_amount("prior_strength", self.prior_strength, zero=True)
        if self.max_elongation is not None:
            settings.check_amount("max_elongation", self.max_elongation)
            if self.max_elongation < 1:
                raise InputError(
                    f"Set max_elongation to 1 (a circle) or more, not {self.max_elongation!r}."
                )
        if unknown := [name for name in self.fixed if name not in PARAMETERS]:
            known = listing(map(repr, PARAMETERS), last="or")
            raise InputError(f"fixed takes any of {known}, not {unknown[0]!r}.")
        if self.noise and self.model != "kmeans" and (self.model, self.shape) != ("gmm", "free"):
            raise InputError(
                "This model has no noise component. Use K-means, or the mixture with shape 'free'."
            )

    def n_parameters(self, n_features: int) -> int:
        """How many parameters a Gaussian mixture is free to fit, as BIC and AIC count them."""
        n_components = self.n_components
        covariances = COVARIANCES[self.covariance_type].count(n_components, n_features)
        if self.max_elongation == 1:  # only circles are left
            covariances = 1 if self.covariance_type == "tied" else n_components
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


def check_inputs(
    points: FloatArray, sample_weight: FloatArray | None, options: FitOptions
) -> tuple[FloatArray, FloatArray | None]:
    """The points and weights as float64, or an `InputError`."""
    points = np.ascontiguousarray(points, dtype=np.float64)
    if points.ndim != 2 or not points.size:
        raise InputError(f"Give the points as N rows of D numbers, not in shape {points.shape}.")
    if not np.abs(points).max() < LARGEST:
        row = np.flatnonzero(~(np.abs(points) < LARGEST).all(axis=1))[0]
        raise InputError(f"Row {row} of the points is {points[row]}. Mend it or leave it out.")
    _check_start(options, points.shape[1])
    if sample_weight is None:
        return points, None
    weights = np.ascontiguousarray(sample_weight, dtype=np.float64)
    check_array("sample_weight", weights, (len(points),))
    if weights.min() < 0 or not weights.any():
        raise InputError("Each sample_weight must be zero or more, and they cannot all be zero.")
    return points, weights


def _check_start(options: FitOptions, n_features: int) -> None:
    n_territories = options.n_components
    if options.means_init is not None:
        check_array("means_init", options.means_init, (n_territories, n_features))
    if options.weights_init is not None:
        check_array("weights_init", options.weights_init, (n_territories,))
        if np.min(options.weights_init) < 0 or abs(np.sum(options.weights_init) - 1) > 1e-6:
            raise InputError("The values of weights_init must be zero or more, and sum to 1.")
        if options.equal_weights and np.ptp(options.weights_init) > 1e-6:
            raise InputError("weights_init is not equal. Leave out either it or equal_weights.")
    for territory, place in options.held_means.items():
        if not 0 <= territory < n_territories:
            raise InputError(
                f"The mean of number {territory + 1} is held, but there are only {n_territories}."
            )
        check_array("A held mean", place, (min(np.size(place), n_features),))
    if options.covariances_init is not None:
        shape = (n_territories, n_features, n_features)
        check_array("covariances_init", options.covariances_init, shape)


def check_array(name: str, values: FloatArray, shape: tuple[int, ...]) -> None:
    if np.shape(values) != shape:
        raise InputError(f"{name} must have shape {shape}, not {np.shape(values)}.")
    if not np.isfinite(values).all():
        raise InputError(f"{name} must be finite numbers.")
