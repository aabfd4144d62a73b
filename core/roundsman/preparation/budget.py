"""How long a job may take."""

import math

from roundsman.model.problem import Problem

FITTING_SHARE = 0.3  # EM stops here if it has not converged; routing gets whatever is left
_FEWEST_ITERATIONS, _MOST_ITERATIONS = 10, 300
_COUNTED_WORK = 1_200_000


def budget_seconds(problem: Problem) -> float | None:
    """Seconds for fitting and routing together; None when steps are counted instead."""
    settings = problem.settings
    if settings.seconds is not None or settings.iterations is not None:
        return settings.seconds
    return max(2.0, 0.1 * math.sqrt(len(problem.stops)))


def rounding_patience(problem: Problem) -> float:
    """Python rules are slow to ask, and a legal plan matters more than a budget that nobody set."""
    return 5.0 if problem.constraints.trip_rules and problem.settings.seconds is None else 0.0


def fitting_iterations(problem: Problem) -> int:
    """The most EM iterations. With no clock to stop it, a fit of many stops gets fewer."""
    if budget_seconds(problem) is not None:
        return _MOST_ITERATIONS
    return min(max(_COUNTED_WORK // len(problem.stops), _FEWEST_ITERATIONS), _MOST_ITERATIONS)
