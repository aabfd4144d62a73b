"""The models as scikit-learn estimators that also take a capacity and rules."""

from roundsman.estimators.density import Mixture
from roundsman.estimators.models import GaussianMixture, KMeans
from roundsman.estimators.selecting import Selection, select

__all__ = ["GaussianMixture", "KMeans", "Mixture", "Selection", "select"]
