"""How to fit a mixture."""

import math
from dataclasses import dataclass
from numbers import Integral, Real
from typing import get_args

from roundsman._support.arrays import FloatArray
from roundsman._support.phrases import listing
from roundsman.errors import InputError
from roundsman.settings import CovarianceType, ModelName, Seeding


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
    deadline: float | None = None  # by time.monotonic; the iteration under way is finished
    reg_covar: float = 0.0  # added to each variance; above 0, F may fall and units matter
    variance_floor: float = 1e-6  # no variance falls below this share of the data's

    def __post_init__(self) -> None:
        for name, least in (("n_components", 1), ("n_init", 1), ("max_iter", 0), ("seed", 0)):
            value = getattr(self, name)
            if not (isinstance(value, Integral) and int(value) >= least):
                raise InputError(f"Set {name} to a whole number from {least} up, not {value!r}.")
        if self.threads is not None and not (
            isinstance(self.threads, Integral) and self.threads > 0
        ):
            raise InputError(f"Set threads to a whole number from 1 up, not {self.threads!r}.")
        for name in ("tol", "reg_covar"):
            value = getattr(self, name)
            if not (isinstance(value, Real) and 0 <= float(value) < math.inf):
                raise InputError(f"Set {name} to a number, zero or more, not {value!r}.")
        if not 0 < self.variance_floor < math.inf:
            raise InputError(f"Set variance_floor above zero, not to {self.variance_floor!r}.")
        for name, choices in (
            ("model", get_args(ModelName)),
            ("covariance_type", get_args(CovarianceType)),
            ("init", get_args(Seeding)),
        ):
            if getattr(self, name) not in choices:
                known = listing(map(repr, choices), last="or")
                raise InputError(f"Set {name} to {known}, not {getattr(self, name)!r}.")
