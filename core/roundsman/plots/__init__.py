"""Plotly figures, for the dashboard and for notebooks. Each is imported on first use."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from roundsman.plots.comparison import density_figure, seeds_figure, sweep_figure
    from roundsman.plots.history import history_figure
    from roundsman.plots.lessons_em import (
        bound_figure,
        bound_road_figure,
        limit_curve_figure,
        limit_figure,
        membership_figure,
        membership_walk_figure,
    )
    from roundsman.plots.lessons_practice import (
        failure_figure,
        maxima_figure,
        price_curve_figure,
        price_figure,
        price_gap_figure,
    )
    from roundsman.plots.routes import route_figure
    from roundsman.plots.territories import territory_figure

__all__ = [
    "bound_figure",
    "bound_road_figure",
    "density_figure",
    "failure_figure",
    "history_figure",
    "limit_curve_figure",
    "limit_figure",
    "maxima_figure",
    "membership_figure",
    "membership_walk_figure",
    "price_curve_figure",
    "price_figure",
    "price_gap_figure",
    "route_figure",
    "seeds_figure",
    "sweep_figure",
    "territory_figure",
]

_MODULE_OF = {
    "bound_figure": "lessons_em",
    "bound_road_figure": "lessons_em",
    "density_figure": "comparison",
    "failure_figure": "lessons_practice",
    "history_figure": "history",
    "limit_curve_figure": "lessons_em",
    "limit_figure": "lessons_em",
    "maxima_figure": "lessons_practice",
    "membership_figure": "lessons_em",
    "membership_walk_figure": "lessons_em",
    "price_curve_figure": "lessons_practice",
    "price_figure": "lessons_practice",
    "price_gap_figure": "lessons_practice",
    "route_figure": "routes",
    "seeds_figure": "comparison",
    "sweep_figure": "comparison",
    "territory_figure": "territories",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULE_OF:
        raise AttributeError(f"module 'roundsman.plots' has no attribute {name!r}")
    return getattr(import_module(f"roundsman.plots.{_MODULE_OF[name]}"), name)


def __dir__() -> list[str]:
    return list(__all__)
