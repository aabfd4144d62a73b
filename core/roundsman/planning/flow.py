"""The whole flow: a problem to territories, to routes, to a plan that the checker has passed."""

import math
from collections.abc import Callable, Iterator
from concurrent.futures import Executor
from contextlib import suppress
from dataclasses import replace
from typing import TypeVar

import numpy as np

from roundsman._support import clock
from roundsman._support.executors import thread_count
from roundsman._support.progress import Progress
from roundsman.errors import NoPlanError, QuestionError
from roundsman.model import shares
from roundsman.model.problem import Job, Problem
from roundsman.model.trips import Route
from roundsman.planning.checker import judge
from roundsman.planning.options import search_options, territory_options
from roundsman.planning.plan import Plan
from roundsman.preparation import balance
from roundsman.preparation.trip_counts import share_out
from roundsman.routing import Start, compile_in_background, find_routes, needs_day
from roundsman.territories import fit_territories, fit_unconstrained, search_start, with_route_step
from roundsman.territories.result import Territories

Result = TypeVar("Result")

_FURTHER_TRIPS = (0, 1, 2, 4, 8)  # to share the work among, over those of a plan without balance


def make_plan(
    problem: Job,
    territories: Territories | None = None,
    progress: Progress | None = None,
    executor: Executor | None = None,
    *,
    start: Plan | None = None,
) -> Plan:
    """A legal plan, or `NoPlanError`. Territories that are given are not fitted again.

    Given a plan of this job to ``start`` from, the search goes on from it, and the result is no
    worse than it.
    """
    if problem.questions:
        raise QuestionError(problem.questions)
    if thread_count(problem.settings.threads) > 1:
        compile_in_background(needs_day(problem))
    run = _Run(problem, progress or Progress(), executor)
    if start is not None:
        return run.going_on(start)
    if territories is not None:
        try:
            return run.routed(_shared_among(problem, territories), territories, territories.seconds)
        except NoPlanError:
            if not shares.is_guessed(problem) or run.progress.stopping:
                raise
    return _over_guesses(problem, run.progress, run.from_scratch)


def make_territories(
    problem: Job, progress: Progress | None = None, executor: Executor | None = None
) -> Territories:
    def fit(job: Job) -> Territories:
        return _fit(job, progress, executor)

    return _over_guesses(problem, progress or Progress(), fit)


def make_unconstrained(
    problem: Job, territories: Territories, progress: Progress | None = None
) -> Territories:
    """The same run from the same start, with no limit or rule."""
    return fit_unconstrained(problem, territories, territory_options(problem), progress)


class _Run:
    """Attempts at one job, which share its budget and are all judged by it."""

    def __init__(self, problem: Job, progress: Progress, executor: Executor | None) -> None:
        self.problem, self.progress, self.executor = problem, progress, executor
        self.spent = 0.0  # seconds, without those of compiling

    def from_scratch(self, job: Job) -> Plan:
        if not _needs_territories(job):
            return self.routed(job, None)
        started = clock.now()
        try:
            territories = _fit(job, self.progress, self.executor)
        except NoPlanError as error:
            self.spent += clock.now() - started
            if error.proved or job.contiguous:
                raise
        else:
            return self.routed(job, territories, territories.seconds)
        # Where rounding fails but proves nothing, the route search may still succeed.
        notice = "EM found no legal territories, so the routes were searched without them."
        plan = self.routed(job, None)
        return replace(plan, problem=replace(plan.problem, notices=(*job.notices, notice)))

    def going_on(self, start: Plan) -> Plan:
        before = judge(self.problem, start.routes, start.territories)
        plan = self.routed(before.problem, start.territories, routes=start.routes)
        best = min(before, plan, key=lambda p: (not p.legal, unserved(p), p.objective))
        return replace(best, seconds=start.seconds + plan.seconds)

    def routed(
        self,
        job: Job,
        territories: Territories | None,
        fitting: float = 0.0,
        routes: tuple[Route, ...] = (),
    ) -> Plan:
        started = clock.now()
        self.spent += fitting
        options = search_options(job, self.spent)
        try:
            routes = find_routes(
                _as_searched(job, territories),
                _start(job, territories, routes or job.kept_routes),
                replace(options, tidiness=0.0) if territories is None else options,
                progress=self.progress,
                executor=self.executor,
            )
        finally:
            self.spent += clock.now() - started
        if territories is not None:
            territories = with_route_step(job, territories, routes)
        plan = judge(self.problem, routes, territories, self.spent)
        if not plan.legal:
            fault = plan.faults[0].message
            raise NoPlanError(f"The checker refused the best routes: {fault}", proved=False)
        return plan


def unserved(plan: Plan) -> int:
    """How many stops without a prize are left out. Fewer is better, whatever the objective."""
    prizes = plan.problem.prizes
    return len(plan.left_out) if prizes is None else int(np.isinf(prizes[plan.left_out]).sum())


def _fit(job: Job, progress: Progress | None, executor: Executor | None) -> Territories:
    job, options = replace(job, travel=job.travel.passable()), territory_options(job)
    if (tighter := balance.tightened(job)) is not None:
        with suppress(NoPlanError):
            return fit_territories(tighter, options, progress, executor)
    return fit_territories(job, options, progress, executor)


def _needs_territories(job: Job) -> bool:
    """At tidiness 0, EM is only worth its time as a legal start for a tight or ruled job."""
    shaped = job.settings.tidiness > 0 or job.contiguous or job.zoning is not None
    if shaped or job.even_minutes or job.kept is not None:
        return True
    tight = job.capacity and job.fleet.total_trips < math.inf
    # With windows, or stops to choose among, a packing of the loads is no head start.
    packing_helps = not (job.may_wait or job.optional.any())
    return bool(job.objective == "longest" or job.rules or (tight and packing_helps))


def _over_guesses(problem: Job, progress: Progress, attempt: Callable[[Job], Result]) -> Result:
    """The first ``attempt`` that succeeds, over the ways in which the work may be shared."""
    if not shares.is_guessed(problem):
        return attempt(problem)
    reason = ""
    for guess in _guesses(problem, progress):
        try:
            return attempt(guess)
        except NoPlanError as error:
            reason = error.reason
    raise NoPlanError(f"No even split that was tried had a plan. {reason}", proved=False)


def _guesses(problem: Job, progress: Progress) -> Iterator[Job]:
    """The job with the work shared among ever more trips. Counting goes first where it can see."""
    counted = balance.likely_trips(problem)
    blind = problem.fleet.limits_driving or problem.may_wait or problem.optional.any()
    if not blind:
        yield problem.with_options(territories=counted)
    free = shares.unbalanced(problem).with_options(balance=None, restarts=1)
    plan = make_plan(free, progress=progress.aside("Counting the trips to share the work among"))
    served, allowed = np.flatnonzero(plan.visits()["vehicle"]), shares.trip_range(problem)
    least = max(len(plan.trips), allowed[0])
    further = {min(least + more, allowed[-1]) for more in _FURTHER_TRIPS}
    for trips in sorted(further if blind else further - {counted}):
        job = shares.sharing(problem, share_out(free, trips), served)
        yield job.with_options(territories=trips)


def _shared_among(problem: Job, territories: Territories) -> Job:
    if not shares.is_guessed(problem):
        return problem
    return shares.sharing(problem, territories.vehicles, np.flatnonzero(territories.labels >= 0))


def _as_searched(job: Job, territories: Territories | None) -> Problem:
    if territories is None:
        return job
    if (tighter := balance.tightened(job)) and shares.holds(tighter, as_routes(territories)):
        job = tighter
    if job.objective != "longest" or job.fleet.size is not None:
        return job
    # With no end to the vehicles, the shortest longest route is one vehicle for each stop.
    size = int(territories.vehicles.max()) + 1
    return replace(job, fleet=replace(job.fleet, counts=(size,)))


def _start(job: Job, territories: Territories | None, routes: tuple[Route, ...]) -> Start | None:
    if territories is not None:
        return replace(search_start(job, territories), routes=routes)
    if not routes:
        return None
    homeless, none = np.full(len(job.stops), -1), np.zeros((len(job.stops), 0))
    return Start(homeless, homeless[:0], none.astype(np.int64), none, routes=routes)


def as_routes(territories: Territories) -> list[Route]:
    """Each territory that has stops as a trip, in no particular driving order."""
    members = (np.flatnonzero(territories.labels == k) for k in range(len(territories)))
    pairs = enumerate(zip(territories.vehicles.tolist(), members, strict=True))
    return [Route(vehicle, stops, k) for k, (vehicle, stops) in pairs if len(stops)]
