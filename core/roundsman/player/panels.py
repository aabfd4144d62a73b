"""The cards beside the player's map: bars for each limit, and curves over the steps."""

from collections.abc import Callable
from typing import Literal, NamedTuple, TypedDict

import numpy as np
from numpy.typing import NDArray

from roundsman._support.arrays import FloatArray
from roundsman.mixture.history import History, Step
from roundsman.mixture.models.tours import Tours
from roundsman.model.constraints import CAPACITY, Limit
from roundsman.model.problem import Problem
from roundsman.player.steps import Run, tours_at

_TOP_FOR_LOADS = 8  # a stop's further memberships are too small to show in a bar
LOAD, PRICE, UPPER, LOWER = range(4)
Variant = Literal["textbook", "compact", "kmeans", "tours"]
_BLUE, _ORANGE = "#3b8fe0", "#f0932b"


class Gauge(TypedDict):
    name: str
    enforced: bool  # otherwise the bounds are only there to compare with
    figures: NDArray[np.float32]  # (steps, 4, K) by LOAD, PRICE, UPPER and LOWER; NaN for none


def gauges(run: Run, steps: list[int], problem: Problem | None) -> list[Gauge]:
    """One per limit of the run, one per limit of the problem that it ignores, and the counts.

    Without a capacity, loads get bars all the same. So do the lengths of rings.
    """
    found: dict[str, Gauge] = {}
    shape = (len(steps), 4, run.n_territories)

    def figures(name: str, enforced: bool) -> NDArray[np.float32]:
        if name not in found:
            found[name] = Gauge(name=name, enforced=enforced, figures=np.full(shape, np.nan, "f4"))
        return found[name]["figures"]

    for place, index in enumerate(steps):
        step = run.history[index]
        for row, limit in enumerate(step.constraints.limits):
            shown = figures(_title(limit), True)[place]
            _show_bounds(shown, limit, limit.upper)
            if step.kind != "start":
                shown[LOAD] = sign(limit) * step.loads[row]
                shown[PRICE] = np.nan_to_num(shown[PRICE]) + sign(limit) * step.prices[row]
            if step.kind == "route":
                shown[PRICE] = np.nan  # the route search knows nothing of prices
                shown[LOAD] = sign(limit) * _fullest_trips(run, limit, step.loads[row])
    limits = (*problem.constraints.limits, *_unlimited_load(problem)) if problem else ()
    ignored = [limit for limit in limits if _title(limit) not in found]
    vehicles = np.arange(run.n_territories) if run.vehicles is None else run.vehicles
    for place, index in enumerate(steps):
        started = run.history[index].kind != "start"
        loads = _loads(run.history, index, ignored) if ignored and started else None
        for row, limit in enumerate(ignored):
            shown = figures(_title(limit), False)[place]
            _show_bounds(shown, limit, limit.upper_for(vehicles))
            shown[LOAD] = np.nan if loads is None else sign(limit) * loads[row]
        if (tours := tours_at(run.history, index)) is not None:
            figures("Length of the ring", False)[place, LOAD] = tours.lengths
        figures("Stops", False)[place, LOAD] = run.history[index].counts if started else np.nan
    return list(found.values())


def sign(limit: Limit) -> int:
    """A floor for each vehicle is kept as a negated limit. It is shown the right way up."""
    return -1 if limit.negated else 1


def _show_bounds(shown: NDArray[np.float32], limit: Limit, upper: FloatArray) -> None:
    """Limits of one name share their bars."""
    low, high = (-upper, -limit.lower) if limit.negated else (limit.lower, upper)
    shown[UPPER], shown[LOWER] = np.fmin(shown[UPPER], high), np.fmax(shown[LOWER], low)


def _unlimited_load(problem: Problem) -> list[Limit]:
    """Nothing if there is a capacity, or if loads would only repeat the counts."""
    demand = problem.stops.demand
    if problem.capacity is not None or not demand.any() or (demand == 1).all():
        return []
    return [Limit("Load", demand, np.array([np.inf]))]


def _title(limit: Limit) -> str:
    return "Load against capacity" if limit.name == CAPACITY else limit.name


def _fullest_trips(run: Run, limit: Limit, totals: FloatArray) -> FloatArray:
    """The search may serve a territory with several trips, and a limit holds for each by itself."""
    labels = run.history[-1].labels
    if run.plan is None or labels is None:
        return totals
    fullest = np.where(run.history[-1].counts > 0, -np.inf, 0.0)
    for trip in run.plan.trips:
        territory = labels[trip.stops[0]]
        fullest[territory] = max(fullest[territory], limit.values[trip.stops].sum())
    return fullest


def _loads(history: History, index: int, limits: list[Limit]) -> FloatArray:
    territories, shares = history.memberships(index, _TOP_FOR_LOADS)
    shares = shares / shares.sum(axis=1, keepdims=True)
    n_territories = len(history[index].counts)
    loads = [
        np.bincount(territories.ravel(), (shares * limit.values[:, None]).ravel(), n_territories)
        for limit in limits
    ]
    return np.array(loads, dtype=np.float64)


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


def curves(history: History, shown: list[int]) -> dict[str, list[float | None]]:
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
