"""The steps of fitting a problem's territories. `planning.attempts` says which to take."""

from concurrent.futures import Executor
from dataclasses import replace
from typing import NamedTuple

from roundsman._support import clock
from roundsman._support.arrays import BoolArray, IntArray
from roundsman._support.progress import Progress
from roundsman.errors import NoPlanError
from roundsman.mixture.clustering import cluster, resume
from roundsman.mixture.options import FitOptions
from roundsman.model.constraints import TOLERANCE
from roundsman.model.problem import Problem
from roundsman.preparation.refusals import no_packing
from roundsman.territories import keeping, reach, serving, starts
from roundsman.territories.contiguity import in_one_piece
from roundsman.territories.options import (
    TerritoryOptions,
    feature_points,
    fit_options_for,
    stop_weights,
)
from roundsman.territories.result import Fit, Territories
from roundsman.territories.sizing import Sizing
from roundsman.territories.zoned import ZoneSizing, fit_zones

_LEAST_SHARE = 0.25  # of the seconds, for a step that starts late
_FILL = 0.98  # of the room, when optional stops are more than fit
_MENDABLE = 1.1  # of a limit: the route search mends such a tour better than a new territory does


class Toured(NamedTuple):
    """A fit, and how its real tours use the limits on distance and time."""

    fit: Fit
    tours: reach.Survey

    def __str__(self) -> str:
        strain = self.tours.limits.strain
        return f"the fullest tour takes {strain:.0%} of its limit." if strain else "all stops fit."


class Fitter:
    """Fits of one problem under one deadline. If ``firm``, no kept stop changes vehicle."""

    def __init__(
        self,
        problem: Problem,
        wanted: TerritoryOptions,
        firm: bool,
        progress: Progress,
        executor: Executor | None,
    ) -> None:
        self.problem, self.wanted, self.firm = problem, wanted, firm
        self.progress, self.executor, self.began = progress, executor, clock.now()
        self.points, self.feature_names = feature_points(problem, wanted.features)
        progress.report("Fitting territories", 0.0)
        self.worth = serving.worth_serving(problem)
        self.sizing = (
            Sizing(problem, self.points, self.worth, wanted, executor)
            if problem.zoning is None
            else ZoneSizing(problem, self.worth, wanted.count)
        )

    @property
    def is_late(self) -> bool:
        seconds = self.wanted.seconds
        return self.progress.stopping or (
            seconds is not None and clock.now() > self.began + seconds
        )

    def fit(self, size: int, squeeze: int, patient: bool) -> Toured:
        """So many legal territories, or `NoPlanError`.

        Each unit of ``squeeze`` leaves the optional stops a little less room, and a ``patient``
        rounding may run past the deadline.
        """
        problem, vehicles = self.problem, self.sizing.vehicles(size)
        fill = _FILL ** (squeeze + (problem.zoning is None))
        served = serving.within_room(problem, vehicles, self.worth, fill)
        if isinstance(self.sizing, ZoneSizing):
            options = self._options(vehicles)
            fit = fit_zones(self.sizing, self.points, served, options, self.firm, self.progress)
            return Toured(fit, reach.Survey([]))
        return self._toured(self._clustered(vehicles, served, self.wanted.patience * patient))

    def refresh(self, toured: Toured) -> Toured:
        """Go on with EM, under prices on what each stop adds to its real tour."""
        fit, tours = toured
        history = resume(
            *(fit.history, self._options(fit.vehicles), fit.constraints, "refresh", tours.note),
            aims=tours.aims,
            progress=self.progress,
        )
        return self._toured(fit._replace(history=history))

    def join(self, toured: Toured) -> Toured:
        """With each territory in one piece, or `NoPlanError`."""
        deadline = self._deadline(self.wanted.joining_seconds)
        return Toured(*in_one_piece(self.problem, *toured, deadline, self.progress))

    def wants_more(self, toured: Toured) -> bool:
        """Whether more territories are the way to bring these tours within their limits."""
        strain = toured.tours.limits.strain
        if self.problem.contiguous:
            return strain > 1 + TOLERANCE
        return strain > _MENDABLE and not self.is_late

    def territories(self, toured: Toured, seconds: float) -> Territories:
        fit, notices = toured.fit, toured.fit.history.notices
        if self.problem.zoning is None:
            notices += starts.means_notices(self.wanted.means, len(fit.vehicles))
        return Territories(
            fit.labels, fit.vehicles, fit.history, self.feature_names, notices, seconds
        )

    def explained(self, error: NoPlanError, size: int) -> NoPlanError:
        """Failing on these territories and stops proves nothing if a plan could use others."""
        problem, sizing = self.problem, self.sizing
        if problem.optional.any() or problem.kept is not None or isinstance(sizing, ZoneSizing):
            return NoPlanError(error.reason, proved=False)
        if not sizing.is_exhaustive(sizing.vehicles(size)):
            return NoPlanError(error.reason, proved=False)
        only_capacity = problem.capacity and not (problem.rules.hard or problem.contiguous)
        if only_capacity and problem.pickup is None and size >= sizing.enough:
            return no_packing(problem, error.proved)
        return error

    def _clustered(self, vehicles: IntArray, served: BoolArray, patience: float) -> Fit:
        problem, points, options = self.problem, self.points, self._options(vehicles)
        constraints = serving.trip_constraints(problem).for_territories(vehicles)
        means = starts.given_means(problem, points, self.wanted.means or (), len(vehicles))
        if means is None:
            means = starts.steered_means(problem, points, served, vehicles, options)
        kept = problem.kept
        if not self.firm:
            assert means is not None  # the kept stops steer them
            own = serving.only_over(served, constraints)
            kept = keeping.with_few_moves(problem, vehicles, means[:, :2], own, options.deadline)
        constraints = serving.only_over(served, constraints + keeping.hold(kept, vehicles))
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

    def _toured(self, fit: Fit) -> Toured:
        return Toured(fit, reach.survey(self.problem, fit.labels, fit.vehicles))

    def _options(self, vehicles: IntArray) -> FitOptions:
        options = replace(self.wanted.fit, deadline=self._deadline(self.wanted.seconds))
        return fit_options_for(self.problem, options, vehicles)

    def _deadline(self, seconds: float | None) -> float | None:
        if seconds is None or self.wanted.seconds is None:
            return None
        return max(self.began + seconds, clock.now() + _LEAST_SHARE * self.wanted.seconds)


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
