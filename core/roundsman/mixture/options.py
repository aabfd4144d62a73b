"""How to fit a mixture."""

from dataclasses import dataclass

from roundsman import settings
from roundsman._support.arrays import FloatArray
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
            settings.check_whole(name, getattr(self, name), least)
        if self.threads is not None:
            settings.check_whole("threads", self.threads, least=1)
        settings.check_amount("tol", self.tol, zero=True)
        settings.check_amount("reg_covar", self.reg_covar, zero=True)
        settings.check_amount("variance_floor", self.variance_floor)
        settings.check_model(self.model, self.covariance_type, self.init)
