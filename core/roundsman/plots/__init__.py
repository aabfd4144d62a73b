"""Plotly figures and the player, for the dashboard and for notebooks."""

from roundsman.player.notebook import player
from roundsman.plots.comparison import (
    density_figure,
    history_figure,
    seeds_figure,
    selection_figure,
    sweep_figure,
)
from roundsman.plots.lessons import (
    bound_figure,
    bound_road_figure,
    driving_figure,
    effort_figure,
    failure_figure,
    limit_curve_figure,
    limit_figure,
    maxima_figure,
    membership_figure,
    membership_walk_figure,
    overfit_curve_figure,
    overfit_figure,
    price_curve_figure,
    price_figure,
    price_gap_figure,
)
from roundsman.plots.plans import route_figure, territory_figure

__all__ = [
    "bound_figure",
    "bound_road_figure",
    "density_figure",
    "driving_figure",
    "effort_figure",
    "failure_figure",
    "history_figure",
    "limit_curve_figure",
    "limit_figure",
    "maxima_figure",
    "membership_figure",
    "membership_walk_figure",
    "overfit_curve_figure",
    "overfit_figure",
    "player",
    "price_curve_figure",
    "price_figure",
    "price_gap_figure",
    "route_figure",
    "seeds_figure",
    "selection_figure",
    "sweep_figure",
    "territory_figure",
]
