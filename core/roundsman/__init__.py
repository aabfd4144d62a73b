"""Delivery territories by constrained EM, and routes through them.

``docs/reference.md`` lists the public interface. The names here are imported on first use, so that
``roundsman --help`` does not wait for numba and scikit-learn.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from roundsman.errors import InputError, NoPlanError, RoundsmanError
    from roundsman.estimators import GaussianMixture, KMeans
    from roundsman.model.stops import Stops
    from roundsman.planning.plan import Plan
    from roundsman.reading import read_stops
    from roundsman.rules import limit, penalty, rule
    from roundsman.solving import solve
    from roundsman.writing import write_plan

__all__ = [
    "GaussianMixture",
    "InputError",
    "KMeans",
    "NoPlanError",
    "Plan",
    "RoundsmanError",
    "Stops",
    "limit",
    "penalty",
    "read_stops",
    "rule",
    "solve",
    "write_plan",
]

_MODULE_OF = {
    "GaussianMixture": "estimators",
    "InputError": "errors",
    "KMeans": "estimators",
    "NoPlanError": "errors",
    "Plan": "planning.plan",
    "RoundsmanError": "errors",
    "Stops": "model.stops",
    "limit": "rules",
    "penalty": "rules",
    "read_stops": "reading",
    "rule": "rules",
    "solve": "solving",
    "write_plan": "writing",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULE_OF:
        raise AttributeError(f"module 'roundsman' has no attribute {name!r}")
    return getattr(import_module(f"roundsman.{_MODULE_OF[name]}"), name)


def __dir__() -> list[str]:
    return list(__all__)
