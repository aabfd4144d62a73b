"""Delivery territories by constrained EM, and routes through them.

``docs/reference.md`` lists the public interface. The names here are imported on first use, so that
``roundsman --help`` does not wait for numba and scikit-learn.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from roundsman import components as components
    from roundsman.errors import InputError, NoPlanError, QuestionError, RoundsmanError
    from roundsman.estimators import GaussianMixture, KMeans, Mixture, select
    from roundsman.learning import learn
    from roundsman.model.learnt import Learnt
    from roundsman.model.stops import Stops
    from roundsman.planning.days import Days
    from roundsman.planning.plan import Plan
    from roundsman.reading import locate, read_fleet, read_stops
    from roundsman.rules import effort, limit, penalty, rule, update
    from roundsman.solving import solve, solve_days
    from roundsman.writing import write_plan, write_zones

__all__ = [
    "Days",
    "GaussianMixture",
    "InputError",
    "KMeans",
    "Learnt",
    "Mixture",
    "NoPlanError",
    "Plan",
    "QuestionError",
    "RoundsmanError",
    "Stops",
    "effort",
    "learn",
    "limit",
    "locate",
    "penalty",
    "read_fleet",
    "read_stops",
    "rule",
    "select",
    "solve",
    "solve_days",
    "update",
    "write_plan",
    "write_zones",
]

_NAMES_IN = {
    "errors": ("InputError", "NoPlanError", "QuestionError", "RoundsmanError"),
    "estimators": ("GaussianMixture", "KMeans", "Mixture", "select"),
    "learning": ("learn",),
    "model.learnt": ("Learnt",),
    "model.stops": ("Stops",),
    "planning.days": ("Days",),
    "planning.plan": ("Plan",),
    "reading": ("locate", "read_fleet", "read_stops"),
    "rules": ("effort", "limit", "penalty", "rule", "update"),
    "solving": ("solve", "solve_days"),
    "writing": ("write_plan", "write_zones"),
}


def __getattr__(name: str) -> Any:
    if name == "components":
        return import_module("roundsman.components")
    for module, names in _NAMES_IN.items():
        if name in names:
            return getattr(import_module(f"roundsman.{module}"), name)
    raise AttributeError(f"module 'roundsman' has no attribute {name!r}")


def __dir__() -> list[str]:
    return list(__all__)
