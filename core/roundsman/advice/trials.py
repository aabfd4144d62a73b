"""Quick attempts at variations of a job, all within one time budget."""

import math
import time

import numpy as np

from roundsman._support.progress import Progress
from roundsman.errors import InputError, NoPlanError
from roundsman.model.problem import Job
from roundsman.model.trips import Route
from roundsman.planning.checker import judge
from roundsman.planning.flow import make_plan, make_territories
from roundsman.planning.plan import Plan
from roundsman.preparation.preparing import refuse


class Trials:
    def __init__(self, seconds: float) -> None:
        self._seconds_left = seconds
        self._warm = False

    def attempt(self, problem: Job) -> Plan | NoPlanError | None:
        """Any legal plan, or why there was none; None if it could not be tried."""
        seconds = 0.25 + len(problem.stops) / 5000
        if self._seconds_left < seconds:
            return None
        started, most = time.monotonic(), math.inf
        try:
            refuse(problem)
            if not self._warm:  # the first solve may wait for the compiler, which is not counted
                self._warm, most = True, 4 * seconds
            return _any_plan(problem.with_options(seconds=seconds, iterations=None, restarts=1))
        except NoPlanError as error:
            return error
        except InputError:  # say, a Python rule that was written for one K only
            return None
        finally:
            self._seconds_left -= min(time.monotonic() - started, most)


def _any_plan(problem: Job) -> Plan:
    hurry = Progress()
    hurry.stop()
    if problem.fleet.limits_driving:
        return make_plan(problem, progress=hurry)
    # With no limit on length, legal territories are a legal plan in any driving order.
    territories = make_territories(problem, hurry)
    routes = [
        Route(int(vehicle), np.flatnonzero(territories.labels == territory), territory)
        for territory, vehicle in enumerate(territories.vehicles)
    ]
    plan = judge(problem, routes, territories)
    if not plan.legal:
        raise NoPlanError(plan.faults[0].message, proved=False)
    return plan
