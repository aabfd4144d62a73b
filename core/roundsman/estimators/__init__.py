"""The two models as scikit-learn estimators that also take a capacity and rules."""

from roundsman.estimators.gaussian import GaussianMixture
from roundsman.estimators.kmeans import KMeans

__all__ = ["GaussianMixture", "KMeans"]
