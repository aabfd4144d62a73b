"""Plotly figures, for the dashboard and for notebooks. Each is imported on first use."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from roundsman.plots.history import history_figure
    from roundsman.plots.routes import route_figure
    from roundsman.plots.territories import territory_figure

__all__ = [
    "history_figure",
    "route_figure",
    "territory_figure",
]

_MODULE_OF = {
    "history_figure": "history",
    "route_figure": "routes",
    "territory_figure": "territories",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULE_OF:
        raise AttributeError(f"module 'roundsman.plots' has no attribute {name!r}")
    return getattr(import_module(f"roundsman.plots.{_MODULE_OF[name]}"), name)


def __dir__() -> list[str]:
    return list(__all__)
