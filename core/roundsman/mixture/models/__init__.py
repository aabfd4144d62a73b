"""The models that EM can fit. `Model` says what a new one must provide."""

from roundsman.assignment.sample import Sample
from roundsman.mixture.models.base import Model
from roundsman.mixture.models.compact import CompactModel
from roundsman.mixture.models.custom import CustomModel
from roundsman.mixture.models.gaussian import GaussianModel, KMeansModel
from roundsman.mixture.models.missing import MissingModel, MissingNoiseModel
from roundsman.mixture.models.noise import NoiseModel
from roundsman.mixture.models.tours import ToursModel
from roundsman.mixture.options import FitOptions

__all__ = ["Model", "make_model"]

_MODELS: dict[str, type[Model]] = {"gmm": GaussianModel, "kmeans": KMeansModel, "tours": ToursModel}


def make_model(sample: Sample, options: FitOptions) -> Model:
    """With ``options.noise``, the sample has one more territory than there are components."""
    if options.component is not None:
        return CustomModel(sample, options)
    if options.missing and options.noise:
        return MissingNoiseModel(sample, options, GaussianModel)
    if options.missing:
        return MissingModel(sample, options)
    if options.noise:
        return NoiseModel(sample, options, _MODELS[options.model])
    if options.model == "gmm" and options.shape == "compact":
        return CompactModel(sample, options)
    return _MODELS[options.model](sample, options)
