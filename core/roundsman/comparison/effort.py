"""How much work each of a comparison's many plans gets."""

from roundsman.model.problem import Job
from roundsman.preparation.trip_counts import fewest_trips

# Stops times territories, up to which EM converges in about a second.
SMALL_JOB = 40_000
_TOUR_STEPS = 1000


def with_counted_steps(problem: Job, steps: int = _TOUR_STEPS) -> Job:
    """Count search steps instead of seconds, if the job is small and has no budget of its own.

    Then no deadline cuts the slower model short, and a busy machine gives the same verdict.
    """
    settings = problem.settings
    if settings.seconds is not None or settings.iterations is not None or settings.tidiness < 1:
        return problem
    if problem.constraints.trip_rules:  # a step may take any time, so the deadline stays
        return problem
    k = max(settings.territories or settings.vehicles or 1, fewest_trips(problem))
    return problem if len(problem.stops) * k > SMALL_JOB else problem.with_options(iterations=steps)
