"""From a problem to its territories."""

from roundsman.territories.features import feature_points
from roundsman.territories.fitting import fit_territories, fit_unconstrained
from roundsman.territories.options import TerritoryOptions

__all__ = ["TerritoryOptions", "feature_points", "fit_territories", "fit_unconstrained"]
