"""The two models as scikit-learn estimators that also take a capacity and rules."""

from roundsman.estimators.models import GaussianMixture, KMeans

__all__ = ["GaussianMixture", "KMeans"]
