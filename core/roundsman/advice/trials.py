"""Quick attempts at variations of a job, all within one time budget."""

import time
from dataclasses import replace

from roundsman.errors import NoPlanError
from roundsman.plan import Plan
from roundsman.planning import make_plan
from roundsman.problem import Problem
from roundsman.progress import Progress
from roundsman.refusals import refuse_impossible
from roundsman.rules.conflicts import refuse_conflicts


class Trials:
    def __init__(self, seconds: float) -> None:
        self._deadline = time.monotonic() + seconds

    @property
    def seconds_left(self) -> float:
        return self._deadline - time.monotonic()

    def attempt(self, problem: Problem) -> Plan | NoPlanError | None:
        """The first legal plan found, or why there was none; None if there is no time to try."""
        seconds = 0.25 + len(problem.stops) / 5000
        if self.seconds_left < seconds:
            return None
        settings = replace(problem.settings, seconds=seconds, iterations=None, restarts=1)
        hurry = Progress()
        hurry.stop()
        try:
            refuse_impossible(problem)
            ids = problem.stops.ids
            refuse_conflicts(problem.constraints, ids, problem.vehicles, problem.trips)
            return make_plan(replace(problem, settings=settings), progress=hurry)
        except NoPlanError as error:
            return error
