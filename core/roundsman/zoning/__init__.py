"""From a problem to its territories."""

from roundsman.zoning.features import feature_points
from roundsman.zoning.fitting import fit_territories, fit_unconstrained
from roundsman.zoning.starts import starting_means

__all__ = ["feature_points", "fit_territories", "fit_unconstrained", "starting_means"]
