"""The steps of fitting a job's territories. `planning.flow` says which to take."""

import logging
from concurrent.futures import Executor
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from roundsman import routing
from roundsman._support import clock
from roundsman._support.arrays import BoolArray, FloatArray, IntArray
from roundsman._support.phrases import count
from roundsman._support.progress import Progress
from roundsman.assignment.rounding import round_memberships
from roundsman.assignment.rounding.contiguous import make_contiguous
from roundsman.errors import NoPlanError
from roundsman.mixture.fitting import cluster, labelled_step, resume
from roundsman.mixture.history import History
from roundsman.mixture.options import FitOptions
from roundsman.mixture.selection import choose_by_bic
from roundsman.model.constraints import TOLERANCE, Ban, Constraints
from roundsman.model.problem import Job
from roundsman.model.shapes import cut_off
from roundsman.preparation.refusals import no_packing
from roundsman.routing.touring import members
from roundsman.territories import homes, inputs, refining, serving
from roundsman.territories.axes import cost_axes
from roundsman.territories.handover import start_from
from roundsman.territories.result import Territories
from roundsman.territories.sizing import Sizing
from roundsman.territories.tours import Survey, survey

_LEAST_SHARE = 0.25  # of the seconds, for a step that starts late
_FILL = 0.98  # of the room, when optional stops are more than fit
_MENDABLE = 1.1  # of a limit: the route search mends such a tour better than a new territory does
_PATIENCE = 5.0  # further seconds for the last rounding, to meet a Python rule
_LEAST_DRIVES, _MOST_DRIVES = 6, 16  # the least are made even after the deadline
_DRIVING = routing.SearchOptions(tidiness=1.0, iterations=1000, threads=1)

_log = logging.getLogger("roundsman")


class Fit(NamedTuple):
    """One attempt at territories, with what it takes to go on from it."""

    history: History
    vehicles: IntArray  # (K,)
    served: BoolArray  # (N,) the stops that get a territory
    constraints: Constraints  # over these territories and stops
    labels: IntArray  # (N,) −1 for the stops that are not served
    tours: Survey  # how the territories' real tours use the limits on distance and time

    def __str__(self) -> str:
        strain = self.tours.limits.strain
        return f"the fullest tour takes {strain:.0%} of its limit." if strain else "all stops fit."


class Fitter:
    """Fits of one job under one deadline.

    Args:
        firm: Whether every stop of a kept plan must stay on its vehicle.
        seconds: For all the fits; None when steps are counted.
        joining_seconds: Until contiguous territories must be one piece each.
    """

    def __init__(
        self,
        job: Job,
        firm: bool,
        seconds: float | None,
        joining_seconds: float | None,
        progress: Progress,
        executor: Executor | None,
    ) -> None:
        self.job, self.firm, self.progress, self.executor = job, firm, progress, executor
        progress.report("Fitting territories", 0.0)
        axes, features = cost_axes(job), job.settings.features
        self.axes = axes if axes.shape[1] > 2 else None
        self.began, self.seconds, self.joining_seconds = clock.now(), seconds, joining_seconds
        self.points, self.feature_names = inputs.feature_points(job, features, self.axes)
        self.options, self.worth = inputs.job_options(job, seconds), serving.worth_serving(job)
        on_the_map = inputs.feature_points(job, features)[0]
        by_bic = partial(choose_by_bic, on_the_map[self.worth], self.options, executor)
        zoned = job.zoning is not None
        self.sizing = homes.ZoneTrips(job, self.worth) if zoned else Sizing(job, self.worth, by_bic)

    @property
    def is_late(self) -> bool:
        return self.progress.stopping or _is_past(self.options.deadline)

    def fit(self, size: int, squeeze: int, patient: bool) -> Fit:
        """So many legal territories, or `NoPlanError`.

        Each unit of ``squeeze`` leaves the optional stops a little less room, and a ``patient``
        rounding may run past the deadline.
        """
        job, vehicles = self.job, self.sizing.vehicles(size)
        fill = _FILL ** (squeeze + (job.zoning is None))
        served = serving.within_room(job, vehicles, self.worth, fill)
        if isinstance(self.sizing, homes.ZoneTrips):
            return self._from_zones(self.sizing, vehicles, served)
        options = self._options(vehicles)
        means = inputs.given_means(job, self.points, len(vehicles))
        if means is None:
            means = inputs.steered_means(job, self.points, served, vehicles, options, self.axes)
        constraints = self._constraints(vehicles, served, means)
        # Python rules are slow to ask, and a legal plan matters more than a budget nobody set.
        patient = patient and bool(job.rules.trip_rules) and job.settings.seconds is None
        history = cluster(
            self.points,
            options if means is None else replace(options, means_init=means, n_init=1),
            constraints,
            sample_weight=inputs.stop_weights(job, vehicles, served),
            progress=self.progress,
            executor=self.executor,
            patience=_PATIENCE * patient,
        )
        labels = _last_labels(history, served)
        fit = Fit(history, vehicles, served, constraints, labels, survey(job, labels, vehicles))
        worth_driving = self.axes is not None and size > 1 and refining.can_refine(job)
        return self._refined(fit) if worth_driving and fit.tours.within_reach else fit

    def refresh(self, fit: Fit) -> Fit:
        """Go on with EM, under prices on what each stop adds to its real tour."""
        history = resume(
            *(fit.history, self._options(fit.vehicles), fit.constraints, "refresh", fit.tours.note),
            aims=fit.tours.aims,
            progress=self.progress,
        )
        return self._toured(fit._replace(history=history), _last_labels(history, fit.served))

    def join(self, fit: Fit) -> Fit:
        """The fit with a further step, after which no territory is split; or `NoPlanError`."""
        deadline = self._deadline(self.joining_seconds)
        joined = self._toured(fit, self._joined(fit, fit.labels, deadline))
        labels = joined.labels
        if self.job.may_wait or self.job.pickup is not None:
            labels = self._drivable(joined, deadline)
        moved = int((labels != fit.labels).sum())
        note = f"So that each territory is one piece, {count(moved, 'stop')} changed territory."
        note = note if moved else "Each territory is one piece."
        step = labelled_step(fit.history[-1], "round", labels[self._stand_ins(fit)], note)
        return joined._replace(history=fit.history.extended([step]), labels=labels)

    def wants_more(self, fit: Fit) -> bool:
        """Whether more territories are the way to bring these tours within their limits."""
        strain = fit.tours.limits.strain
        if self.job.contiguous:
            return strain > 1 + TOLERANCE
        return strain > _MENDABLE and not self.is_late

    def territories(self, fit: Fit, seconds: float) -> Territories:
        given, size, notices = self.job.settings.means, len(fit.vehicles), fit.history.notices
        if given and len(given) != size and self.job.zoning is None:
            outcome = "the others were placed for you" if len(given) < size else "none is used"
            there = f"There are {count(size, 'territory', 'territories')}"
            notices += (f"{there} for {count(len(given), 'starting mean')}, so {outcome}.",)
        names = self.feature_names
        return Territories(
            fit.labels, fit.vehicles, fit.history, names, notices, seconds, self.axes
        )

    def explained(self, error: NoPlanError, size: int) -> NoPlanError:
        """Failing on these territories and stops proves nothing if a plan could use others."""
        job, sizing = self.job, self.sizing
        if not (isinstance(sizing, Sizing) and sizing.is_exhaustive(size)):
            return NoPlanError(error.reason, proved=False)
        only_capacity = job.capacity and not (job.rules.hard or job.contiguous)
        if only_capacity and job.pickup is None and size >= sizing.enough:
            return no_packing(job, error.proved)
        return error

    def _refined(self, fit: Fit) -> Fit:
        """The fit once it has been driven on the real legs, if there is time and that works out."""
        if self.is_late or len(np.unique(fit.labels)) < len(fit.vehicles):
            return fit
        # The searches shorten the plan too, so they may have as long again as EM was allowed.
        deadline = None if self.seconds is None else clock.now() + self.seconds
        options = replace(self._options(fit.vehicles), deadline=deadline)
        try:
            history = refining.refined(
                self.job, fit.history, fit.vehicles, options, fit.constraints
            )
        except NoPlanError as error:
            _log.info("EM keeps its territories, since driving them failed. %s", error.reason)
            return fit
        driven = self._toured(fit._replace(history=history), _last_labels(history, fit.served))
        return driven if driven.tours.within_reach else fit

    def _from_zones(self, zones: homes.ZoneTrips, vehicles: IntArray, served: BoolArray) -> Fit:
        """Share the stops among the zones' trips. EM only fits its model to the outcome."""
        points, options, progress = self.points, self._options(vehicles), self.progress
        progress.report("Sharing the stops among the zones", 0.0)
        centres, size = zones.centres(options), len(vehicles)
        constraints = self._constraints(vehicles, served, centres)
        scores = partial(zones.scores, centres, constraints)
        labels = round_memberships(
            scores, len(points), size, constraints, deadline=options.deadline, progress=progress
        )
        own = members(labels, size)
        means = np.array([points[stops if len(stops) else ...].mean(axis=0) for stops in own])
        history = cluster(
            points,
            replace(options, means_init=means, n_init=1),
            constraints + homes.hold(homes.ZONES, labels, np.arange(size)),
            sample_weight=inputs.stop_weights(self.job, vehicles, served),
            progress=progress,
        )
        moved = int((served & ~zones.zoning.at_home(vehicles[labels])).sum())
        but = f", but for {count(moved, 'stop')} that the limits send elsewhere" if moved else ""
        last = replace(history[-1], note=f"Each stop goes to the vehicle of its zone{but}.")
        history = replace(history, steps=(*history.steps[:-1], last))
        return Fit(history, vehicles, served, constraints, np.where(served, labels, -1), Survey([]))

    def _constraints(
        self, vehicles: IntArray, served: BoolArray, centres: FloatArray | None
    ) -> Constraints:
        """Over these territories and stops, with bans that hold kept stops to their vehicles."""
        job, kept = self.job, self.job.kept
        constraints = serving.trip_constraints(job).for_territories(vehicles)
        if not self.firm:
            assert centres is not None  # the kept stops steer the means
            own, deadline = serving.only_over(served, constraints), self._deadline(self.seconds)
            found = homes.with_few_moves(job, vehicles, centres[:, :2], own, deadline)
            kept = found if job.zoning is None else np.where(found == kept, found, -1)
        if kept is not None:
            constraints += homes.hold(homes.KEEP, kept, vehicles)
        return serving.only_over(served, constraints)

    def _drivable(self, fit: Fit, deadline: float | None) -> IntArray:
        """Labels that a short route search keeps to, since no estimate sees a single window.

        A stop that the search moves may not go back. If that fails, the last labels stand.
        """
        job, labels, territories = self.job, fit.labels, np.arange(len(fit.vehicles))
        for drives in range(_MOST_DRIVES):
            if self.progress.stopping or (drives >= _LEAST_DRIVES and _is_past(deadline)):
                break
            try:
                driven = np.where(job.optional, labels, -1)
                for route in routing.find_routes(job, start_from(labels, fit.vehicles), _DRIVING):
                    driven[route.stops] = np.where(fit.served[route.stops], route.territory, -1)
                left = np.flatnonzero(driven != labels)
                if (driven[left] >= 0).all() and not cut_off(job.stop_points, driven).any():
                    return driven
                bans = tuple(
                    Ban("the day", left[labels[left] == territory], territories != territory)
                    for territory in np.unique(labels[left])
                )
                fit = fit._replace(constraints=fit.constraints + Constraints(bans=bans))
                driven = np.where(driven >= 0, driven, (labels + 1) % len(territories))
                labels = self._joined(fit, driven, None)
            except NoPlanError:
                break
        return labels

    def _joined(self, fit: Fit, labels: IntArray, deadline: float | None) -> IntArray:
        """These labels with each territory in one piece, under the fit's limits and estimates."""
        stand_ins = self._stand_ins(fit)
        joined = make_contiguous(
            partial(fit.history.log_memberships, len(fit.history) - 1),
            self.job.stop_points[stand_ins],
            labels[stand_ins],
            len(fit.vehicles),
            fit.constraints,
            ids=self.job.stops.ids,
            aims=fit.tours.aims,
            deadline=deadline,
            progress=self.progress,
        )
        return np.where(fit.served, joined, -1)

    def _stand_ins(self, fit: Fit) -> IntArray:
        """(N,) each stop itself or, if it has no territory, the nearest stop that has one."""
        points, served = self.job.stop_points, np.flatnonzero(fit.served)
        stand_ins = np.arange(len(points))
        if not fit.served.all():
            stand_ins[~fit.served] = served[KDTree(points[served]).query(points[~fit.served])[1]]
        return stand_ins

    def _toured(self, fit: Fit, labels: IntArray) -> Fit:
        return fit._replace(labels=labels, tours=survey(self.job, labels, fit.vehicles))

    def _options(self, vehicles: IntArray) -> FitOptions:
        options = replace(self.options, deadline=self._deadline(self.seconds))
        return inputs.fit_options_for(self.job, options, vehicles, self.axes)

    def _deadline(self, seconds: float | None) -> float | None:
        if seconds is None or self.seconds is None:
            return None
        return max(self.began + seconds, clock.now() + _LEAST_SHARE * self.seconds)


def replayed(
    job: Job,
    territories: Territories,
    constraints: Constraints,
    axes: FloatArray | None,
    seconds: float | None,
    progress: Progress | None,
) -> Territories:
    """EM from the same means under other constraints, on the territories' own axes or on none."""
    began, history = clock.now(), territories.history
    points, names = inputs.feature_points(job, job.settings.features, axes)
    kept = [name in names for name in territories.feature_names]
    options = inputs.fit_options_for(
        job, inputs.job_options(job, seconds), territories.vehicles, axes
    )
    options = replace(options, means_init=history[0].mixture.means[:, kept], n_init=1)
    again = cluster(points, options, constraints, progress, sample_weight=history.sample_weight)
    labels = again[-1].labels
    assert labels is not None
    return Territories(labels, territories.vehicles, again, names, (), clock.now() - began, axes)


def _is_past(deadline: float | None) -> bool:
    return deadline is not None and clock.now() > deadline


def _last_labels(history: History, served: BoolArray) -> IntArray:
    assert history[-1].labels is not None
    return np.where(served, history[-1].labels, -1)
