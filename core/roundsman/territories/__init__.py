"""From a problem to its territories."""

from roundsman.territories.features import feature_points
from roundsman.territories.fitting import fit_territories, fit_unconstrained
from roundsman.territories.options import TerritoryOptions
from roundsman.territories.starts import starting_means

__all__ = [
    "TerritoryOptions",
    "feature_points",
    "fit_territories",
    "fit_unconstrained",
    "starting_means",
]
