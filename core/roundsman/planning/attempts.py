"""What to try, and in which order: territories, then routes, then the checker.

Most jobs take two attempts, one fit and one search. The others follow from what those showed, such
as too few territories, tours that are too long, or shares of the work that were guessed wrong.
"""

from collections.abc import Callable, Generator
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Generic, TypeVar

import numpy as np
from scipy.spatial import KDTree

from roundsman._support import clock
from roundsman._support.arrays import BoolArray
from roundsman._support.phrases import count, number
from roundsman._support.progress import Progress
from roundsman.errors import NoPlanError
from roundsman.model import shapes
from roundsman.model.constraints import BALANCE, Constraints, Labelling, Together
from roundsman.model.problem import Job
from roundsman.model.trips import Route
from roundsman.planning.checker import judge
from roundsman.planning.options import Budget, search_options, territory_options
from roundsman.planning.plan import Plan
from roundsman.preparation import balance
from roundsman.preparation.trip_counts import share_out
from roundsman.routing import Start, find_routes, territories_help
from roundsman.territories import keeping, search_start, with_route_step
from roundsman.territories.fitting import Fitter, Toured
from roundsman.territories.result import Territories

Result = TypeVar("Result")

_MOST_SIZES = 8  # numbers of territories
_MOST_REFRESHES = 6
_QUICK_TO_REFRESH = 5000  # stops: up to so many, one refresh is made even after the deadline
_HEADWAY = 0.002  # of a limit: two refreshes in a row that gain less are the last
_MOST_FOLLOW_UPS = 4  # searches that go on from routes that the checker has refused
_FURTHER_TRIPS = (0, 1, 2, 4, 8, -1)  # to share the work among, over a plan without balance
# Shares of the time that is left.
_CHOOSING_SHARE = 0.25  # for choosing the stops that a balanced plan is to serve
_UNSURE_SHARE = 0.5  # for a search that other attempts may have to follow
_WITHOUT_EM = "EM found no territories that gave a plan, so the routes were searched without them."


@dataclass(eq=False)
class Attempt(Generic[Result]):
    """One call of a solver. Whoever makes it fills in the result or the error."""

    title: str
    make: Callable[[], Result]
    result: Result | None = None
    error: NoPlanError | None = None

    def __str__(self) -> str:
        return f"{self.title}: {self.result if self.error is None else self.error.reason}"


Attempts = Generator[Attempt[Any], None, Result]  # yields attempts, and returns what they came to


class Planner:
    """The attempts at one job, and the best that they have found so far."""

    def __init__(
        self,
        job: Job,
        budget: Budget,
        progress: Progress,
        executor: Executor | None,
        routed: bool = True,
    ) -> None:
        self.job, self.budget, self.progress, self.executor = job, budget, progress, executor
        self.routed = routed  # or else the attempts end at the first territories
        self.territories: Territories | None = None
        self.plan: Plan | None = None
        self.error = NoPlanError("No attempt was made.", proved=False)  # why the last one failed
        self._unbalanced: Plan | None = None
        self._held_back = False  # whether a search that succeeded left time for others

    def attempts(
        self, territories: Territories | None = None, start: Plan | None = None
    ) -> Attempts[None]:
        """Each attempt in turn. It must have been made before the next is asked for."""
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
            aim = balance.serving_only(_aim_of(self.plan), _served(self.plan))
            yield from self._search(aim, self.plan.territories, self.plan.routes, share=1.0)
        if self.plan is not None and self.plan.territories is None and _needs_territories(job):
            told = replace(self.plan.problem, notices=(*job.notices, _WITHOUT_EM))
            self.plan = replace(self.plan, problem=told)

    def _over_numbers_of_trips(self) -> Attempts[None]:
        """Share the work among ever more trips: as many as counting, or else a trial, suggests."""
        job, tried = self.job, list[int]()
        if not _is_blind(job):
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
        self._unbalanced, served, allowed = trial.plan, _served(trial.plan), balance.trip_range(job)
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
        aims, guessed = balance.aims(job, n_trips), balance.is_guessed(job)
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
        for firm in (False,) if keeping.overfull(job) else holds:
            options = territory_options(job, self.budget)
            fitter = Fitter(job, options, firm, self.progress, self.executor)
            if toured := (yield from self._over_sizes(fitter)):
                return fitter.territories(toured, clock.now() - started)
        return None

    def _over_sizes(self, fitter: Fitter) -> Attempts[Toured | None]:
        """Fit ever more territories, until the stops go into them and their tours are in reach."""
        size, squeeze, legal = fitter.sizing.first, 0, None
        contiguous = fitter.problem.contiguous
        for step in range(_MOST_SIZES):
            spent = step == _MOST_SIZES - 1 or self.budget.is_overdrawn
            last = spent or size >= fitter.sizing.most
            settle = last or fitter.is_late
            title = f"Fitting {count(size, 'territory', 'territories')}"
            toured = yield from self._attempt(title, partial(fitter.fit, size, squeeze, settle))
            if toured and not settle and toured.tours.trips_needed > size:
                legal = legal if contiguous else toured
                size = min(toured.tours.trips_needed, fitter.sizing.most)
                continue
            if toured:
                toured = yield from self._refreshed(fitter, toured)
            if toured and contiguous:
                toured = yield from self._attempt(
                    "Joining the pieces", partial(fitter.join, toured)
                )
            if toured:
                if settle or not fitter.wants_more(toured):
                    return toured
                legal, more = toured, max(1, size // 10)
            elif spent or self.progress.stopping or (last and not fitter.problem.optional.any()):
                self.error = fitter.explained(self.error, size)
                break
            else:
                squeeze += 2**step if last else 0
                more = max(1, size // 30) * 2 ** max(step - 1, 0)
            size = min(size + more, fitter.sizing.most)
        return legal

    def _refreshed(self, fitter: Fitter, toured: Toured) -> Attempts[Toured]:
        """Let territories give way until their tours are within reach. Returns the nearest."""
        best, stale = toured, 0
        for done in range(_MOST_REFRESHES):
            excused = done == 0 and len(self.job.stops) <= _QUICK_TO_REFRESH
            late = self.progress.stopping or (fitter.is_late and not excused)
            if toured.tours.within_reach or late or stale == 2:
                break
            following = yield from self._attempt(
                "Pricing the tours", partial(fitter.refresh, toured)
            )
            if following is None:
                break
            toured = following
            stale = 0 if toured.tours.strain < best.tours.strain - _HEADWAY else stale + 1
            best = min(best, toured, key=lambda each: each.tours.strain)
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
        starts_legal = territories is not None and not _is_blind(job)
        sure = starts_legal or (final and not (job.contiguous or balance.is_guessed(job)))
        plan = yield from self._search(aim, territories, routes, 1.0 if sure else _UNSURE_SHARE)
        for _ in range(_MOST_FOLLOW_UPS):
            if plan is None or self.budget.is_overdrawn:
                return
            broken = {fault.rule for fault in plan.faults}
            if broken == {"contiguous"}:
                aims = [aim := _with_strays_tied(aim, plan)]
            elif BALANCE in broken and not job.even_minutes:
                aim = balance.aims(plan.problem, len(plan.trips))[0]
                aims = list(dict.fromkeys([balance.serving_only(aim, _served(plan)), aim]))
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
        """One route search, judged by the user's job. The best legal plan is kept."""

        def search() -> Plan:
            options = search_options(aim, self.budget, share)
            found = find_routes(
                _with_a_fleet(aim, territories),
                _start(aim, territories, routes or aim.kept_routes),
                replace(options, tidiness=0.0) if territories is None else options,
                progress=self.progress,
                executor=self.executor,
            )
            return judge(self.job, found, territories and with_route_step(aim, territories, found))

        plan = yield from self._attempt(_search_title(aim, territories), search)
        if plan is not None and not plan.legal:
            reason = f"The checker refused the best routes: {plan.faults[0].message}"
            self.error = NoPlanError(reason, proved=False)
        elif plan is not None:
            self.plan = min(self.plan or plan, plan, key=lambda p: (p.unserved, p.objective))
            self._held_back |= share < 1 and self.budget.seconds is not None
        return plan

    def _attempt(self, title: str, make: Callable[[], Result]) -> Attempts[Result | None]:
        attempt = Attempt(title, make)
        yield attempt
        self.error = attempt.error or self.error
        return attempt.result

    def _is_done(self) -> bool:
        """With a plan, unless balance has cost it stops and there is time to do better."""
        if not self.routed:
            return self.territories is not None
        plan, free = self.plan, self._unbalanced
        if plan is None or free is None or not self._has_time(0.1):
            return plan is not None
        served, most = (np.count_nonzero(_served(each)) for each in (plan, free))
        return plan.unserved <= free.unserved and bool(served >= 0.9 * most)

    def _has_time(self, share: float) -> bool:
        return self.budget.has_left(share) and not self.progress.stopping


def _needs_territories(job: Job) -> bool:
    return job.settings.tidiness > 0 or job.contiguous or territories_help(job)


def _is_blind(job: Job) -> bool:
    """Whether it takes routes, and not just counting, to see how many trips the job needs."""
    return job.fleet.limits_driving or job.may_wait or bool(job.optional.any())


def _served(plan: Plan) -> BoolArray:
    served = np.ones(len(plan.problem.stops), dtype=bool)
    served[plan.left_out] = False
    return served


def _aim_of(plan: Plan) -> Job:
    stops, vehicles = [t.stops for t in plan.trips], [t.vehicle - 1 for t in plan.trips]
    trips = Labelling.of(stops, vehicles, len(plan.problem.stops))
    return balance.aim_that_holds(plan.problem, trips)


def _with_strays_tied(aim: Job, plan: Plan) -> Job:
    """The aim, with a cut-off stop of each split trip tied to the nearest stop of another trip."""
    points = aim.stop_points
    labels = shapes.trip_labels(len(points), plan.trips)
    strays, ties = shapes.cut_off(points, labels), []
    for trip in np.unique(labels[strays]):
        own = np.flatnonzero(strays & (labels == trip))
        others = np.flatnonzero(~strays & (labels >= 0) & (labels != trip))
        gaps, nearest = map(np.asarray, KDTree(points[own]).query(points[others]))
        pair = own[nearest[gaps.argmin()]], others[gaps.argmin()]
        ties.append(Together("contiguous", np.array(pair)))
    return replace(aim, rules=aim.rules + Constraints.of(*ties))


def _with_a_fleet(job: Job, territories: Territories | None) -> Job:
    """With no end to the vehicles, the shortest longest route is one vehicle for each stop."""
    if territories is None or job.objective != "longest" or job.fleet.size is not None:
        return job
    return replace(job, fleet=replace(job.fleet, counts=(int(territories.vehicles.max()) + 1,)))


def _start(job: Job, territories: Territories | None, routes: tuple[Route, ...]) -> Start | None:
    if territories is not None:
        return replace(search_start(job, territories), routes=routes)
    if not routes:
        return None
    homeless, none = np.full(len(job.stops), -1), np.zeros((len(job.stops), 0))
    return Start(homeless, homeless[:0], none.astype(np.int64), none, routes=routes)


def _search_title(aim: Job, territories: Territories | None) -> str:
    title = f"Searching for routes {'without' if territories is None else 'from the'} territories"
    for limit in aim.rules.limits:
        if limit.name == BALANCE and not limit.negated:
            bounds = f"{number(max(limit.lower, 0))} to {number(limit.upper.max())}"
            title += f", with {aim.settings.balance} from {bounds} on a trip"
    return title
