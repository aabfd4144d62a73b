"""From a problem to its territories."""

from roundsman.territories.fitting import fit_unconstrained
from roundsman.territories.handover import search_start, with_route_step
from roundsman.territories.options import (
    TerritoryOptions,
    feature_points,
    fit_options_for,
    stop_weights,
)

__all__ = [
    "TerritoryOptions",
    "feature_points",
    "fit_options_for",
    "fit_unconstrained",
    "search_start",
    "stop_weights",
    "with_route_step",
]
