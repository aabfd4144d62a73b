"""How to fit a mixture."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from roundsman import settings
from roundsman._support.arrays import FloatArray
from roundsman._support.phrases import listing
from roundsman.errors import InputError
from roundsman.settings import CovarianceType, ModelName, Seeding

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
    variance_floor: float = 1e-6  # no variance falls below this share of the data's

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
        settings.check_model(self.model, self.covariance_type, self.init)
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
