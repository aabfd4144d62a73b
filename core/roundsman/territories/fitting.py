"""Choose K, run EM under the rules, and add territories if they turn out too few."""

import time
from concurrent.futures import Executor
from dataclasses import replace
from functools import cache

import numpy as np

from roundsman import routing
from roundsman._support.arrays import FloatArray
from roundsman._support.phrases import count, listing
from roundsman._support.progress import Progress
from roundsman.errors import NoPlanError
from roundsman.mixture.clustering import cluster
from roundsman.mixture.history import History
from roundsman.mixture.options import FitOptions
from roundsman.model.constraints import TOLERANCE, Constraints, Limit
from roundsman.model.problem import Problem
from roundsman.preparation import trip_counts
from roundsman.preparation.refusals import no_packing
from roundsman.settings import CovarianceType, ModelName
from roundsman.territories import keeping, reach, sizing
from roundsman.territories.features import feature_points
from roundsman.territories.options import TerritoryOptions
from roundsman.territories.result import Territories
from roundsman.territories.starts import chosen_means

_MOST_ATTEMPTS = 8


def fit_territories(
    problem: Problem,
    options: TerritoryOptions,
    progress: Progress | None = None,
    executor: Executor | None = None,
) -> Territories:
    """Territories that are legal under every rule on who shares a trip, or `NoPlanError`."""
    progress = progress or Progress()
    points, names = feature_points(problem, options.features)
    _warm_up(problem, points, options.fit, progress)
    started = time.monotonic()
    history = _Attempts(problem, points, options, progress, executor).fit()
    return _territories(problem, history, names, time.monotonic() - started)


def fit_unconstrained(
    problem: Problem,
    territories: Territories,
    options: TerritoryOptions,
    progress: Progress | None = None,
) -> Territories:
    """The same run from the same start, with no limit or rule."""
    started, history = time.monotonic(), territories.history
    means = history[0].mixture.means
    fit = replace(options.starting_now(), n_components=len(means), means_init=means, n_init=1)
    free = cluster(history.points, fit, progress=progress)
    return _territories(problem, free, territories.feature_names, time.monotonic() - started)


class _Attempts:
    """Fits with growing K, under one deadline."""

    def __init__(
        self,
        problem: Problem,
        points: FloatArray,
        wanted: TerritoryOptions,
        progress: Progress,
        executor: Executor | None,
    ) -> None:
        self.problem, self.points, self.wanted = problem, points, wanted
        self.progress, self.executor = progress, executor
        self.options = wanted.starting_now()
        self.first = sizing.first_count(problem, points, wanted, executor)
        self.enough = sizing.most_count(problem)
        self.most = self.enough if wanted.count is None else self.first

    def fit(self) -> History:
        if self.problem.kept is not None and keeping.overfull(self.problem):
            return self._grow(firm=False)
        try:
            return self._grow(firm=True)
        except NoPlanError:
            if self.problem.kept is None:
                raise
        return self._grow(firm=False)

    def _grow(self, firm: bool) -> History:
        size = self.first
        for attempt in range(_MOST_ATTEMPTS):
            last = size == self.most or attempt == _MOST_ATTEMPTS - 1
            try:
                history, needed = self._attempt(size, firm, last or self._late())
            except NoPlanError as error:
                if last or self.progress.stopping:
                    raise self._explained(error, size) from None
                needed = size + max(1, size // 30) * 2 ** max(attempt - 1, 0)
            else:
                if needed <= size:
                    break
            size = min(needed, self.most)
        return history

    def _attempt(self, size: int, firm: bool, last: bool) -> tuple[History, int]:
        """A fit with this many territories, and how many its tours turn out to need."""
        problem = self.problem
        vehicles = trip_counts.share_out(problem, size)
        hold = keeping.firm_hold if firm else keeping.loose_hold
        constraints = problem.constraints.for_territories(vehicles) + hold(problem, vehicles)
        options = replace(self.options, n_components=size)
        means = chosen_means(problem, self.points, vehicles, options, self.wanted.means)
        if means is not None:
            options = replace(options, means_init=means, n_init=1)
        history = cluster(
            self.points,
            options,
            constraints,
            progress=self.progress,
            executor=self.executor,
            patience=self.wanted.patience if last else 0.0,
        )
        if not problem.fleet.limits_driving:
            return history, size
        tours = reach.survey(problem, history, vehicles)
        if not last and tours.trips_needed > size and tours.strain > 1 + TOLERANCE:
            return history, tours.trips_needed
        history, tours = reach.shorten(problem, history, tours, options, constraints, self.progress)
        # The route search mends a small excess better than another territory does.
        short = not (last or self._late()) and tours.strain > 1.1
        return history, size + max(1, size // 10) if short else size

    def _late(self) -> bool:
        deadline = self.options.deadline
        return self.progress.stopping or (deadline is not None and time.monotonic() > deadline)

    def _explained(self, error: NoPlanError, size: int) -> NoPlanError:
        """Failing with these territories proves nothing if the fleet could drive more."""
        problem = self.problem
        if size < self.enough and self.wanted.count is None:
            return NoPlanError(error.reason, proved=False)
        if size < self.enough:
            advice = "Or ask for more territories: the fleet could drive them."
            return NoPlanError(f"{error.reason} {advice}", error.proved)
        rules = replace(problem.rules, penalties=())
        return no_packing(problem, error.proved) if problem.capacity and not rules else error


def _territories(
    problem: Problem, history: History, names: tuple[str, ...], seconds: float
) -> Territories:
    last = history[-1]
    assert last.labels is not None
    vehicles = trip_counts.share_out(problem, len(last.counts))
    idle = np.setdiff1d(np.arange(problem.fleet.size or 0), vehicles[last.counts > 0]) + 1
    notices = []
    if len(idle):
        places = count(len(np.unique(problem.stops.coordinates, axis=0)), "address", "addresses")
        who = f"Vehicle {idle[0]} is" if len(idle) == 1 else f"Vehicles {listing(idle)} are"
        notices.append(f"{who} idle: under these settings the {places} give no more territories.")
    return Territories(last.labels, vehicles, history, names, tuple(notices), seconds)


def _warm_up(problem: Problem, points: FloatArray, options: FitOptions, progress: Progress) -> None:
    """Compile before the clock starts, so that a first run is as good as any other."""
    progress.report("Starting the solver (the first start compiles it)", 0.0)
    limited = bool(problem.constraints.limits or problem.fleet.limits_driving)
    _fit_a_toy(options.model, options.covariance_type, points.shape[1], limited)
    if problem.fleet.limits_driving:
        routing.tour(problem, np.arange(min(len(points), 8)))


@cache
def _fit_a_toy(
    model: ModelName, covariance_type: CovarianceType, n_features: int, limited: bool
) -> None:
    points = np.random.default_rng(0).normal(size=(24, n_features))
    limits = (Limit("toy", np.ones(24), np.array([4.0, 21.0])),) if limited else ()
    options = FitOptions(n_components=2, model=model, covariance_type=covariance_type, max_iter=2)
    cluster(points, options, Constraints(limits=limits))
