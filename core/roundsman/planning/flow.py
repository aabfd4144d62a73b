"""From a job to a plan that the checker has passed: territories, then routes, then the checker.

`Planner.attempts` says what to try, and one loop, `Planner.make`, makes the attempts on one budget.
Most jobs take two, one fit and one search. The others follow from what those showed, such as too
few territories, tours that are too long, or shares of the work that were guessed wrong.
"""

import itertools
import logging
import math
from collections.abc import Callable, Generator
from concurrent.futures import Executor
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, TypeVar

import numpy as np
from scipy.spatial import KDTree

from roundsman._support import clock
from roundsman._support.arrays import BoolArray
from roundsman._support.executors import thread_count
from roundsman._support.phrases import count, number
from roundsman._support.progress import Progress
from roundsman.errors import NoPlanError, QuestionError
from roundsman.model.constraints import BALANCE, Constraints, Labelling, Together
from roundsman.model.problem import Job
from roundsman.model.shapes import cut_off
from roundsman.model.trips import Route
from roundsman.planning.checker import judge
from roundsman.planning.plan import Plan
from roundsman.preparation import balance
from roundsman.preparation.trip_counts import share_out
from roundsman.routing import compile_in_background, needs_day, territories_help
from roundsman.territories import handover, homes
from roundsman.territories.fitting import Fit, Fitter, replayed
from roundsman.territories.result import Territories

Result = TypeVar("Result")
# Yields a title and a solver to call, and is sent the solver's result or its error.
Attempts = Generator[tuple[str, Callable[[], Any]], Any, Result]

_MOST_SIZES = 8  # numbers of territories
_MOST_REFRESHES = 6
_QUICK_TO_REFRESH = 5000  # stops: up to so many, one refresh is made even after the deadline
_HEADWAY = 0.002  # of a limit: two refreshes in a row that gain less are the last
_MOST_FOLLOW_UPS = 4  # searches that go on from routes that the checker has refused
_FURTHER_TRIPS = (0, 1, 2, 4, 8, -1)  # to share the work among, over a plan without balance
# Shares of the time that is left.
FITTING_SHARE = 0.3  # EM stops here if it has not converged; routing gets whatever is left
_CHOOSING_SHARE = 0.25  # for choosing the stops that a balanced plan is to serve
_UNSURE_SHARE = 0.5  # for a search that other attempts may have to follow
_JOINING_SHARE = 0.85  # for making each territory one piece, which no route search can do instead
_LEAST_SHARE = 0.1  # of the whole budget, for an attempt that starts late
_LEAST_OVERDRAFT = 3.0  # seconds
_WITHOUT_EM = "EM found no territories that gave a plan, so the routes were searched without them."

_log = logging.getLogger("roundsman")


def make_plan(
    problem: Job,
    territories: Territories | None = None,
    progress: Progress | None = None,
    executor: Executor | None = None,
    *,
    start: Plan | None = None,
) -> Plan:
    """A legal plan, or `NoPlanError`.

    Args:
        problem: The job, with no open question.
        territories: Those of this job, if they have been fitted already.
        progress: Hears how far the work is, and can stop it.
        executor: Where restarts and regions run; None for local threads.
        start: A plan of this job for the search to go on from. The result is no worse.
    """
    if problem.questions:
        raise QuestionError(problem.questions)
    if thread_count(problem.settings.threads) > 1:
        compile_in_background(needs_day(problem))
    budget = Budget.of(problem, spent=territories.seconds if territories and not start else 0.0)
    planner = Planner(problem, budget, progress or Progress(), executor)
    planner.make(planner.attempts(territories, start))
    if planner.plan is None:
        raise planner.error
    return replace(planner.plan, seconds=budget.spent + (start.seconds if start else 0.0))


def make_territories(
    problem: Job, progress: Progress | None = None, executor: Executor | None = None
) -> Territories:
    """Territories that are legal under every rule on who shares a trip, or `NoPlanError`."""
    planner = Planner(problem, Budget.of(problem), progress or Progress(), executor, routed=False)
    planner.make(planner.attempts())
    if planner.territories is None:
        raise planner.error
    return planner.territories


def make_unconstrained(
    problem: Job, territories: Territories, progress: Progress | None = None
) -> Territories:
    """The same run from the same start, with no limit or rule."""
    seconds = Budget.of(problem).part(FITTING_SHARE).seconds
    free = replace(problem, rules=Constraints())
    return replayed(free, territories, Constraints(), territories.axes, seconds, progress)


def make_on_the_map(
    problem: Job, territories: Territories, progress: Progress | None = None
) -> Territories:
    """The same run from the same start, as if every leg cost its straight length."""
    seconds = Budget.of(problem).part(FITTING_SHARE).seconds
    rules = territories.history[0].constraints
    return replayed(problem, territories, rules, None, seconds, progress)


def budget_seconds(job: Job) -> float | None:
    """Seconds for fitting and routing together; None when steps are counted instead."""
    settings = job.settings
    if settings.seconds is not None or settings.iterations is not None:
        return settings.seconds
    stops = len(job.stops)
    # With windows, even a first legal plan takes time in proportion to the stops.
    for_windows = 0.0 if job.windows is None else min(0.004 * stops, 0.6 * math.sqrt(stops))
    return max(2.0, 0.1 * math.sqrt(stops), for_windows)


@dataclass(frozen=True)
class Budget:
    """The time that all the attempts at a job share."""

    seconds: float | None  # None when steps are counted instead
    began: float  # by `clock.now`

    @classmethod
    def of(cls, job: Job, spent: float = 0.0) -> "Budget":
        return cls(budget_seconds(job), clock.now() - spent)

    @property
    def spent(self) -> float:
        return clock.now() - self.began

    @property
    def is_overdrawn(self) -> bool:
        """Whether to give up. A job that has no plan yet may take as long again as its budget."""
        seconds = math.inf if self.seconds is None else self.seconds
        return self.spent > seconds + max(seconds, _LEAST_OVERDRAFT)

    def part(self, share: float) -> "Budget":
        """From now on, this share of what is left."""
        if self.seconds is None:
            return self
        left = self.seconds - self.spent
        return Budget(max(share * left, _LEAST_SHARE * self.seconds), clock.now())


@dataclass(eq=False)
class Planner:
    """The attempts at one job, and the best that they have found so far."""

    job: Job
    budget: Budget
    progress: Progress
    executor: Executor | None
    routed: bool = True  # or else the attempts end at the first territories
    territories: Territories | None = None
    plan: Plan | None = None
    # Why the last attempt failed.
    error: NoPlanError = field(default_factory=lambda: NoPlanError("No attempt was made.", False))
    _unbalanced: Plan | None = None
    _held_back: bool = False  # whether a search that succeeded left time for others

    def make(self, attempts: Attempts[None]) -> None:
        """Make each attempt and log it. Its outcome decides which attempt comes next, if any."""
        outcome = None
        for ordinal in itertools.count(1):
            try:
                title, solver = attempts.send(outcome)
            except StopIteration:
                return
            try:
                outcome = said = solver()
            except NoPlanError as error:
                outcome, said = error, error.reason
            spent = self.budget.spent
            _log.info("Attempt %d, ended at %.1f s. %s: %s", ordinal, spent, title, said)

    def attempts(
        self, territories: Territories | None = None, start: Plan | None = None
    ) -> Attempts[None]:
        """Each attempt in turn. After one that fails, `error` says why."""
        job, guessed = self.job, balance.is_guessed(self.job)
        if start is not None:
            before = judge(job, start.routes, start.territories)
            self.plan = before if before.legal else None
            yield from self._routes(_aim_of(before), start.territories, start.routes)
            return
        if territories is not None:
            trips = Labelling(territories.labels, territories.vehicles)
            aim = balance.sharing(job, trips.vehicles, trips.labels >= 0) if guessed else job
            aim = balance.aim_that_holds(aim, trips)
            yield from self._from_territories(aim, territories, final=True)
        elif not guessed:
            yield from self._under(job, balance.trip_range(job)[0], ~job.optional)
        if guessed and not self._is_done():
            yield from self._over_numbers_of_trips()
        if self.plan is not None and self._held_back and self._has_time(0.2):
            aim = balance.serving_only(_aim_of(self.plan), self.plan.served)
            yield from self._search(aim, self.plan.territories, self.plan.routes, share=1.0)
        if self.plan is not None and self.plan.territories is None and _needs_territories(job):
            told = replace(self.plan.problem, notices=(*job.notices, _WITHOUT_EM))
            self.plan = replace(self.plan, problem=told)

    def _over_numbers_of_trips(self) -> Attempts[None]:
        """Share the work among ever more trips: as many as counting, or else a trial, suggests."""
        job, tried = self.job, list[int]()
        if not _trips_need_routes(job):
            tried.append(balance.likely_trips(job))
            yield from self._under(job, tried[0], ~job.optional)
            if self._is_done():
                return
        # Territories are fitted while questions are open, and so this trial must not wait either.
        free = replace(balance.unbalanced(job), questions=()).with_options(balance=None, restarts=1)
        if job.optional.any():
            budget = self.budget.part(_CHOOSING_SHARE)
            trial = Planner(free.with_options(tidiness=0.0), budget, self.progress, self.executor)
        else:
            hurried = self.progress.aside("Counting the trips to share the work among")
            trial = Planner(free, self.budget, hurried, None)
        yield from trial.attempts()
        if trial.plan is None:
            self.error = trial.error
            return
        self._unbalanced, served, allowed = trial.plan, trial.plan.served, balance.trip_range(job)
        least = max(len(trial.plan.trips), allowed[0])
        for more in _FURTHER_TRIPS:
            n_trips = min(max(least + more * max(1, least // 30), allowed[0]), allowed[-1])
            if n_trips not in tried:
                tried.append(n_trips)
                aim = balance.sharing(job, share_out(free, n_trips), served)
                yield from self._under(aim, n_trips, served)
                if self._is_done() or self.budget.is_overdrawn:
                    break
        reason = f"No even split that was tried had a plan. {self.error.reason}"
        self.error = NoPlanError(reason, proved=False)

    def _under(self, job: Job, n_trips: int, served: BoolArray) -> Attempts[None]:
        """Territories and then routes, for each aim of one way to share the ``served`` stops."""
        aims, guessed = balance.aims(job), balance.is_guessed(job)
        if guessed and job.optional.any():
            aims.append(balance.serving_only(job, served))
        for aim in aims:
            fitted = balance.serving_only(aim, served) if guessed else aim
            fitted = fitted.with_options(territories=n_trips) if guessed else fitted
            if self.routed and not _needs_territories(job):
                yield from self._routes(aim, None, final=aim is job)
            else:
                self.territories = yield from self._territories(fitted)
                if self.routed:
                    yield from self._from_territories(aim, self.territories, final=aim is job)
            if self._is_done():
                return

    def _from_territories(
        self, aim: Job, territories: Territories | None, final: bool
    ) -> Attempts[None]:
        """Routes from the territories. If there are none, and no proof, a search may do without.

        It may also where territories in one piece each cannot be driven.
        """
        if territories is not None:
            yield from self._routes(aim, territories, final=final)
        stuck = self.plan is None and (territories is None or aim.contiguous)
        failure = self.error
        if stuck and final and (territories is not None or not failure.proved):
            yield from self._routes(aim, None)
            self.error = failure if aim.contiguous else self.error

    def _territories(self, job: Job) -> Attempts[Territories | None]:
        """First with every stop of a kept plan on its vehicle; failing that, with most of them."""
        started, job = clock.now(), replace(job, travel=job.travel.passable())
        holds = (True,) if job.kept is None else (True, False)
        for firm in (False,) if homes.overfull(job) else holds:
            fitting = self.budget.part(FITTING_SHARE).seconds
            joining = self.budget.part(_JOINING_SHARE).seconds
            fitter = Fitter(job, firm, fitting, joining, self.progress, self.executor)
            if fit := (yield from self._over_sizes(fitter)):
                return fitter.territories(fit, clock.now() - started)
        return None

    def _over_sizes(self, fitter: Fitter) -> Attempts[Fit | None]:
        """Fit ever more territories, until the stops go into them and their tours are in reach."""
        job, size, squeeze, legal = fitter.job, fitter.sizing.first, 0, None
        for step in range(_MOST_SIZES):
            spent = step == _MOST_SIZES - 1 or self.budget.is_overdrawn
            last = spent or size >= fitter.sizing.most
            settle = last or fitter.is_late
            title = f"Fitting {count(size, 'territory', 'territories')}"
            fit = yield from self._attempt(title, fitter.fit, size, squeeze, settle)
            if fit and not settle and fit.tours.trips_needed > size:
                legal = legal if job.contiguous else fit
                size = min(fit.tours.trips_needed, fitter.sizing.most)
                continue
            if fit:
                fit = yield from self._refreshed(fitter, fit)
            if fit and job.contiguous:
                fit = yield from self._attempt("Joining the pieces", fitter.join, fit)
            if fit:
                if settle or not fitter.wants_more(fit):
                    return fit
                legal, more = fit, max(1, size // 10)
            elif spent or self.progress.stopping or (last and not job.optional.any()):
                self.error = fitter.explained(self.error, size)
                break
            else:
                squeeze += 2**step if last else 0
                more = max(1, size // 30) * 2 ** max(step - 1, 0)
            size = min(size + more, fitter.sizing.most)
        return legal

    def _refreshed(self, fitter: Fitter, fit: Fit) -> Attempts[Fit]:
        """Let territories give way until their tours are within reach. Returns the nearest."""
        best, stale = fit, 0
        for done in range(_MOST_REFRESHES):
            excused = done == 0 and len(self.job.stops) <= _QUICK_TO_REFRESH
            late = self.progress.stopping or (fitter.is_late and not excused)
            if fit.tours.within_reach or late or stale == 2:
                break
            following = yield from self._attempt("Pricing the tours", fitter.refresh, fit)
            if following is None:
                break
            fit = following
            stale = 0 if fit.tours.strain < best.tours.strain - _HEADWAY else stale + 1
            best = min(best, fit, key=lambda each: each.tours.strain)
        return best

    def _routes(
        self,
        aim: Job,
        territories: Territories | None,
        routes: tuple[Route, ...] = (),
        final: bool = True,
    ) -> Attempts[None]:
        """Search, and go on from routes that the checker refuses for what a search cannot see.

        That is shares of the work other than those aimed at, or a territory in several pieces.
        """
        job = self.job
        starts_legal = territories is not None and not _trips_need_routes(job)
        sure = starts_legal or (final and not (job.contiguous or balance.is_guessed(job)))
        plan = yield from self._search(aim, territories, routes, 1.0 if sure else _UNSURE_SHARE)
        for _ in range(_MOST_FOLLOW_UPS):
            if plan is None or self.budget.is_overdrawn:
                return
            broken = {fault.rule for fault in plan.faults}
            if broken == {"contiguous"}:
                aims = [aim := _with_strays_tied(aim, plan)]
            elif BALANCE in broken and not job.even_minutes:
                aim = balance.aims(plan.problem)[0]
                aims = list(dict.fromkeys([balance.serving_only(aim, plan.served), aim]))
            else:
                return
            routes, refusal = plan.routes, self.error
            for each in aims:
                if plan := (yield from self._search(each, territories, routes, _UNSURE_SHARE)):
                    break
                self.error = refusal  # failing under what was added here says nothing of the job

    def _search(
        self, aim: Job, territories: Territories | None, routes: tuple[Route, ...], share: float
    ) -> Attempts[Plan | None]:
        """One route search in this share of the time left, judged by the user's job.

        The best legal plan is kept.
        """

        def search() -> Plan:
            seconds = self.budget.part(share).seconds
            found = handover.search(aim, territories, routes, seconds, self.progress, self.executor)
            routed = territories and handover.with_route_step(aim, territories, found)
            return judge(self.job, found, routed)

        plan = yield from self._attempt(_search_title(aim, territories), search)
        if plan is not None and not plan.legal:
            reason = f"The checker refused the best routes: {plan.faults[0].message}"
            self.error = NoPlanError(reason, proved=False)
        elif plan is not None:
            self.plan = min(self.plan or plan, plan, key=lambda p: (p.unserved, p.objective))
            self._held_back |= share < 1 and self.budget.seconds is not None
        return plan

    def _attempt(
        self, title: str, solver: Callable[..., Result], *arguments: object
    ) -> Attempts[Result | None]:
        """Have the solver called. The result is None if it fails, and `error` then says why."""
        outcome: Result | NoPlanError = yield title, partial(solver, *arguments)
        if isinstance(outcome, NoPlanError):
            self.error = outcome
            return None
        return outcome

    def _is_done(self) -> bool:
        """With a plan, unless balance has cost it stops and there is time to do better."""
        if not self.routed:
            return self.territories is not None
        plan, free = self.plan, self._unbalanced
        if plan is None or free is None or not self._has_time(0.1):
            return plan is not None
        return plan.unserved <= free.unserved and bool(plan.served.sum() >= 0.9 * free.served.sum())

    def _has_time(self, share: float) -> bool:
        """Whether this share of the budget is left, and the user has not asked to stop."""
        seconds = self.budget.seconds
        in_time = seconds is None or self.budget.spent <= (1 - share) * seconds
        return in_time and not self.progress.stopping


def _needs_territories(job: Job) -> bool:
    if job.usual is not None and job.kept is None and job.settings.balance is None:
        return False  # they are learnt already
    return job.settings.tidiness > 0 or job.contiguous or territories_help(job)


def _trips_need_routes(job: Job) -> bool:
    """Whether it takes routes, and not just counting, to see how many trips the job needs."""
    return job.fleet.limits_driving or job.may_wait or bool(job.optional.any())


def _aim_of(plan: Plan) -> Job:
    return balance.aim_that_holds(plan.problem, plan.labelling)


def _with_strays_tied(aim: Job, plan: Plan) -> Job:
    """The aim, with a cut-off stop of each split trip tied to the nearest stop of another trip."""
    points, labels = aim.stop_points, plan.labelling.labels
    strays, ties = cut_off(points, labels), []
    for trip in np.unique(labels[strays]):
        own = np.flatnonzero(strays & (labels == trip))
        others = np.flatnonzero(~strays & (labels >= 0) & (labels != trip))
        gaps, nearest = map(np.asarray, KDTree(points[own]).query(points[others]))
        pair = own[nearest[gaps.argmin()]], others[gaps.argmin()]
        ties.append(Together("contiguous", np.array(pair)))
    return replace(aim, rules=aim.rules + Constraints.of(*ties))


def _search_title(aim: Job, territories: Territories | None) -> str:
    title = f"Searching for routes {'without' if territories is None else 'from the'} territories"
    for limit in aim.rules.limits:
        if limit.name == BALANCE and not limit.negated:
            bounds = f"{number(max(limit.lower, 0))} to {number(limit.upper.max())}"
            title += f", with {aim.settings.balance} from {bounds} on a trip"
    return title
