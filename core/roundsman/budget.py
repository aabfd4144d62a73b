"""How long a job may take."""

import math

from roundsman.problem import Problem

FITTING_SHARE = 0.3  # EM stops here if it has not converged; routing gets whatever is left


def budget_seconds(problem: Problem) -> float | None:
    """Seconds for fitting and routing together; None when steps are counted instead."""
    settings = problem.settings
    if settings.seconds is not None or settings.iterations is not None:
        return settings.seconds
    return max(2.0, 0.1 * math.sqrt(len(problem.stops)))
