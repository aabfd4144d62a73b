"""What the player plots over a run's steps, and under which names."""

from collections.abc import Callable
from typing import Literal, NamedTuple

import numpy as np

from roundsman.mixture.history import History
from roundsman.mixture.models.tours import Tours
from roundsman.mixture.step import Step

Variant = Literal["textbook", "compact", "kmeans", "tours"]
_BLUE, _ORANGE = "#3b8fe0", "#f0932b"


class Series(NamedTuple):
    name: str
    label: str
    hint: str
    colour: str = ""  # without one it is dashed, in the text's colour
    digits: int = 6


def _objective(hint: str) -> Series:
    return Series("objective", "Objective F", hint, _BLUE)


def _likelihood(hint: str) -> Series:
    return Series("log_likelihood", "Log-likelihood", hint)


# Series share a card, and so an axis, only where one is a bound on the other.
CARDS: dict[Variant, list[list[Series]]] = {
    "textbook": [
        [
            _objective(
                "What EM climbs: the log-likelihood, less the cost of departing from the free "
                "memberships."
            ),
            _likelihood("How well the mixture explains the stops. Under limits it may fall."),
        ]
    ],
    "compact": [
        [_objective("What EM climbs, with the temperature and the prior. It may fall at a stage.")],
        [_likelihood("How well the mixture explains the stops. EM climbs F, so this may fall.")],
    ],
    "kmeans": [
        [
            Series(
                "inertia",
                "Inertia",
                "The summed squared distance from each stop to its mean, which K-means lowers.",
                _ORANGE,
            )
        ],
        [_likelihood("Of the mixture of equal circles that K-means stands for. It may fall.")],
    ],
    "tours": [
        [
            Series(
                "length",
                "Length of the rings",
                "On the flat map. It grows as the rings reach out to their stops.",
                _ORANGE,
                digits=4,
            )
        ],
        # F is left out: each σ has an F of its own, so a curve through them would mean nothing.
        [Series("sigma", "Width of the beads, σ", "It is lowered at each stage.", _BLUE, digits=2)],
    ],
}

_VALUES: dict[str, Callable[[Step], float | None]] = {
    "objective": lambda step: step.objective,
    "inertia": lambda step: step.inertia,
    "log_likelihood": lambda step: step.log_likelihood,
    "length": lambda step: step.mixture.lengths.sum() if isinstance(step.mixture, Tours) else None,
    "sigma": lambda step: step.mixture.sigma if isinstance(step.mixture, Tours) else None,
}


def variant(history: History) -> Variant:
    if history.model != "gmm":
        return history.model
    return "compact" if history[0].model.options.shape == "compact" else "textbook"


def values(history: History, shown: list[int]) -> dict[str, list[float | None]]:
    """A value per step of the history, or None. Likelihoods cost a pass, so only those shown."""
    fitted = {index for index, step in enumerate(history) if step.kind != "start"}
    found = {}
    for name in (series.name for card in CARDS[variant(history)] for series in card):
        wanted = fitted & set(shown) if name == "log_likelihood" else fitted
        found[name] = [
            _finite(_VALUES[name](step)) if index in wanted else None
            for index, step in enumerate(history)
        ]
    return found


def _finite(value: float | None) -> float | None:
    return float(value) if value is not None and np.isfinite(value) else None
