"""The last steps of EM where the cost is not a straight line: an E-step that drives the tours.

Axes only approximate the legs, and no ellipse knows which stops lie on a tour's way. So a short
route search weighs each stop's membership against what it adds to each tour, on the real legs. The
model is refitted to those trips, and shares out the stops once more. A second search, which holds
them more firmly, then moves the few that their new territory serves badly.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from roundsman import routing
from roundsman._support.arrays import IntArray
from roundsman._support.phrases import count
from roundsman.assignment.components import Statistics
from roundsman.mixture import m_step
from roundsman.mixture.fitting import labelled_step, resume
from roundsman.mixture.history import History, Step
from roundsman.mixture.models.compact import CompactMixture
from roundsman.mixture.models.tours import Tours, strung_along
from roundsman.mixture.options import FitOptions
from roundsman.mixture.parameters import Mixture
from roundsman.model.constraints import Constraints, Labelling
from roundsman.model.problem import Job

MOST_STOPS = 4000  # a larger job has no whole table of legs
# The first search's iterations: so many a stop, up to what a default budget has the time for.
_PER_STOP = 200
_PER_ROOT, _AFFORDABLE = 2000, (40_000, 80_000)  # that grows as the root of the stops, within these
_PRIOR = 2.0  # stops' worth of a territory's former shape
_CANDIDATES = 4
_REFITTED = "The territories are driven on the real legs, and each is refitted to its trip."


class Drive(NamedTuple):
    tidiness: float
    work: float  # its iterations, as a share of the first search's
    share: float  # of the time that is left


LOOSE, FIRM = Drive(0.03, 1.0, 0.75), Drive(0.2, 0.3, 1.0)


def can_refine(job: Job) -> bool:
    """Whether the sum of the legs is all that the territories are for, and is quick to find.

    A search knows nothing of what else steers EM, and would undo it.
    """
    rules = job.rules
    steered = rules.holds or rules.updates or rules.penalties or job.settings.features
    drawn = job.kept is not None or job.contiguous
    slow = len(job.stops) > MOST_STOPS or job.travel.on_demand or rules.trip_rules
    timed = job.may_wait or job.even_minutes
    summed = job.objective in ("distance", "cost") and not job.optional.any()
    return summed and not (steered or drawn or slow or timed)


def refined(
    job: Job, history: History, vehicles: IntArray, options: FitOptions, constraints: Constraints
) -> History:
    """The history with the further steps, or `NoPlanError`. It ends on legal labels."""
    trips = _driven(job, history, vehicles, options, LOOSE)
    refitted = replace(history[-1], mixture=_refitted(history[-1], trips))
    # With no iterations EM makes one E-step, which the labelled step before it shows already.
    *_, shared, _, rounded = resume(
        *(history.extended([refitted]), replace(options, max_iter=0), constraints),
        *("refresh", _REFITTED),
    )
    history = history.extended([shared, rounded])
    assert rounded.labels is not None
    labels = rounded.labels.copy()
    for territory, stops in enumerate(_driven(job, history, vehicles, options, FIRM)):
        labels[stops] = territory
    moved, shares = int((labels != rounded.labels).sum()), Labelling(labels, np.arange(len(trips)))
    # The search may have handed a trip to another vehicle, or cut it in two.
    if not moved or any(each.violations(shares).any() for each in constraints.on_trips):
        return history
    note = f"Driven once more, {count(moved, 'stop')} changed to a tour that passes more cheaply."
    return history.extended([labelled_step(rounded, "round", labels, note)])


def _driven(
    job: Job, history: History, vehicles: IntArray, options: FitOptions, drive: Drive
) -> list[IntArray]:
    """Each territory's stops in driving order, after a route search."""
    labels, left = history[-1].labels, options.seconds_left
    assert labels is not None
    start = routing.Start(labels, vehicles, *history.soft_memberships(-1, _CANDIDATES))
    seconds = None if left is None else drive.share * left
    affordable = float(np.clip(_PER_ROOT * len(labels) ** 0.5, *_AFFORDABLE))
    iterations = round(drive.work * min(_PER_STOP * len(labels), affordable))
    search = routing.SearchOptions(drive.tidiness, seconds, iterations, 1, options.seed)
    trips = {route.territory: route.stops for route in routing.find_routes(job, start, search)}
    return [trips.get(k, np.flatnonzero(labels == k)) for k in range(len(vehicles))]


def _refitted(step: Step, trips: list[IntArray]) -> Mixture:
    """The M-step for whole trips, with next to no prior: the driving has taken its place."""
    model, mixture = step.model, step.mixture
    own = [model.sample.points[stops] for stops in trips]
    centres = np.array([each.mean(axis=0) for each in own])
    scatter = np.array([len(each) * np.cov(each.T, bias=True) for each in own])
    sums = Statistics(np.array([len(each) for each in own], dtype=np.float64), centres, scatter)
    mixture = m_step.update_means(mixture, sums, {})
    if isinstance(mixture, Tours):
        return strung_along(mixture, own)
    if "covariances" not in model.adjustable:
        return mixture
    prior = m_step.CovariancePrior(_PRIOR, mixture.covariances)
    shape = model.options.covariance
    fitted = m_step.update_covariances(mixture, sums, shape, model.spread, prior=prior)
    if isinstance(fitted, CompactMixture):
        return replace(fitted, modes=fitted.covariances)
    return fitted
