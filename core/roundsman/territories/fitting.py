"""Choose K, run EM under the rules, and add territories if they turn out too few."""

from concurrent.futures import Executor
from dataclasses import replace

import numpy as np

from roundsman._support import clock
from roundsman._support.arrays import BoolArray, FloatArray, IntArray
from roundsman._support.phrases import count, listing
from roundsman._support.progress import Progress
from roundsman.errors import NoPlanError
from roundsman.mixture.clustering import cluster
from roundsman.mixture.options import FitOptions
from roundsman.model.constraints import TOLERANCE
from roundsman.model.problem import Problem
from roundsman.preparation.refusals import no_packing
from roundsman.territories import keeping, reach, serving, starts
from roundsman.territories.contiguity import in_one_piece
from roundsman.territories.features import feature_points
from roundsman.territories.fleet_choice import has_a_choice
from roundsman.territories.options import TerritoryOptions, fit_options_for, stop_weights
from roundsman.territories.result import Fit, Territories
from roundsman.territories.sizing import Sizing
from roundsman.territories.zoned import fit_zones

_MOST_ATTEMPTS = 8
_LEAST_SHARE = 0.25  # of the seconds, for an attempt that starts late
_FILL = 0.98  # of the room, when optional stops are more than fit; less at each attempt
# No route search can stand in for contiguous territories, so they may take the search's time too.
_CONTIGUOUS_SHARE = 2.0


def fit_territories(
    problem: Problem,
    options: TerritoryOptions,
    progress: Progress | None = None,
    executor: Executor | None = None,
) -> Territories:
    """Territories that are legal under every rule on who shares a trip, or `NoPlanError`."""
    progress = progress or Progress()
    points, names = feature_points(problem, options.features)
    progress.report("Fitting territories", 0.0)
    started = clock.now()
    attempts = _Attempts(problem, points, options, progress, executor)
    firm = problem.kept is None or not keeping.overfull(problem)
    try:
        fit = attempts.fit(firm)
    except NoPlanError:
        if problem.kept is None or not firm:
            raise
        fit = attempts.fit(firm=False)
    notices = (*_idle_notices(problem, fit), *fit.history.notices)
    if problem.zoning is None:
        notices += starts.means_notices(options.means, len(fit.vehicles))
    seconds = clock.now() - started
    return Territories(fit.labels, fit.vehicles, fit.history, names, notices, seconds)


def fit_unconstrained(
    problem: Problem,
    territories: Territories,
    options: TerritoryOptions,
    progress: Progress | None = None,
) -> Territories:
    """The same run from the same start, with no limit or rule."""
    started, history, vehicles = clock.now(), territories.history, territories.vehicles
    fit = fit_options_for(problem, options.starting_now(), vehicles)
    fit = replace(fit, means_init=history[0].mixture.means, n_init=1, held_means={}, updates=())
    free = cluster(history.points, fit, sample_weight=history.sample_weight, progress=progress)
    labels, seconds = free[-1].labels, clock.now() - started
    assert labels is not None
    return Territories(labels, vehicles, free, territories.feature_names, (), seconds)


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
        self.deadline = wanted.starting_now().deadline

    def fit(self, firm: bool) -> Fit:
        """If ``firm``, no stop of a kept plan changes vehicle."""
        problem = self.problem
        if problem.zoning is not None:
            zoned = fit_zones(problem, self.points, self._options(), firm, self.progress)
            return self._joined(zoned, reach.Survey([]))[0]
        worth = serving.worth_serving(problem)
        sizing = Sizing(problem, self.points, worth, self.wanted, self.executor)
        size, fill, legal = sizing.first, _FILL, None
        for attempt in range(_MOST_ATTEMPTS):
            vehicles = sizing.vehicles(size)
            served = serving.within_room(problem, vehicles, worth, fill)
            last = size == sizing.most or attempt == _MOST_ATTEMPTS - 1
            try:
                fit, needed = self._attempt(vehicles, served, firm, last or self._late())
            except NoPlanError as error:
                may_drop = problem.optional[served].any() and attempt < _MOST_ATTEMPTS - 1
                if (last and not may_drop) or self.progress.stopping:
                    if legal is not None:
                        break
                    raise self._explained(error, sizing, vehicles) from None
                fill *= _FILL ** (2**attempt) if last else 1.0
                needed = size + max(1, size // 30) * 2 ** max(attempt - 1, 0)
            else:
                legal = fit or legal
                if needed <= size:
                    break
            size = min(needed, sizing.most)
        assert legal is not None
        return legal

    def _attempt(
        self, vehicles: IntArray, served: BoolArray, firm: bool, last: bool
    ) -> tuple[Fit | None, int]:
        """A fit on these vehicles, and how many territories its tours turn out to need."""
        problem, size = self.problem, len(vehicles)
        options = fit_options_for(problem, self._options(), vehicles)
        fit = self._clustered(vehicles, served, firm, options, self.wanted.patience * last)
        tours = reach.survey(problem, fit.labels, vehicles)
        if not last and tours.trips_needed > size and tours.limits.strain > 1 + TOLERANCE:
            return None if problem.contiguous else fit, tours.trips_needed
        fit, tours = self._joined(*reach.shorten(problem, fit, tours, options, self.progress))
        # The route search mends a small excess better than another territory does, if it may.
        most = 1 + TOLERANCE if problem.contiguous else 1.1
        short = not last and tours.limits.strain > most and (problem.contiguous or not self._late())
        return fit, size + max(1, size // 10) if short else size

    def _clustered(
        self,
        vehicles: IntArray,
        served: BoolArray,
        firm: bool,
        options: FitOptions,
        patience: float,
    ) -> Fit:
        problem, points = self.problem, self.points
        hold = keeping.firm_hold if firm else keeping.loose_hold
        constraints = serving.trip_constraints(problem).for_territories(vehicles)
        constraints = serving.only_over(served, constraints + hold(problem, vehicles))
        means = starts.given_means(problem, points, self.wanted.means or (), len(vehicles))
        if means is None:
            means = starts.steered_means(problem, points, served, vehicles, options)
        history = cluster(
            points,
            options if means is None else replace(options, means_init=means, n_init=1),
            constraints,
            sample_weight=stop_weights(problem, vehicles, served),
            progress=self.progress,
            executor=self.executor,
            patience=patience,
        )
        return Fit(history, vehicles, served, constraints)

    def _joined(self, fit: Fit, tours: reach.Survey) -> tuple[Fit, reach.Survey]:
        if not self.problem.contiguous:
            return fit, tours
        deadline = self.wanted.starting_now(_CONTIGUOUS_SHARE).deadline
        return in_one_piece(self.problem, fit, tours, deadline, self.progress)

    def _options(self) -> FitOptions:
        options = self.wanted.starting_now(_LEAST_SHARE)
        if options.deadline is None or self.deadline is None:
            return options
        return replace(options, deadline=max(options.deadline, self.deadline))

    def _late(self) -> bool:
        late = self.deadline is not None and clock.now() > self.deadline
        return late or self.progress.stopping

    def _explained(self, error: NoPlanError, sizing: Sizing, vehicles: IntArray) -> NoPlanError:
        """Failing on these vehicles and stops proves nothing if a plan could use others."""
        problem = self.problem
        if problem.optional.any() or not sizing.is_exhaustive(vehicles):
            return NoPlanError(error.reason, proved=False)
        only_capacity = problem.capacity and not (problem.rules.hard or problem.contiguous)
        if only_capacity and problem.pickup is None and len(vehicles) >= sizing.enough:
            return no_packing(problem, error.proved)
        return error


def _idle_notices(problem: Problem, fit: Fit) -> tuple[str, ...]:
    if problem.zoning is not None or has_a_choice(problem) or not fit.served.all():
        return ()  # nothing that needs explaining; the plan lists them
    idle = np.setdiff1d(np.arange(problem.fleet.size or 0), fit.vehicles[fit.labels]) + 1
    if not len(idle):
        return ()
    places = count(len(np.unique(problem.stops.coordinates, axis=0)), "address", "addresses")
    who = f"Vehicle {idle[0]} is" if len(idle) == 1 else f"Vehicles {listing(idle)} are"
    return (f"{who} idle: under these settings the {places} give no more territories.",)
