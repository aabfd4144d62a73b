"""The models that EM can fit, one to a file. `Model` says what a new one must provide."""

from roundsman.assignment.sample import Sample
from roundsman.mixture.models.base import Model
from roundsman.mixture.models.gaussian import GaussianModel
from roundsman.mixture.models.kmeans import KMeansModel
from roundsman.mixture.models.tours import ToursModel
from roundsman.mixture.options import FitOptions

__all__ = ["Model", "make_model"]

_MODELS: dict[str, type[Model]] = {"gmm": GaussianModel, "kmeans": KMeansModel, "tours": ToursModel}


def make_model(sample: Sample, options: FitOptions) -> Model:
    return _MODELS[options.model](sample, options)
