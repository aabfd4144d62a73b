"""Runs of EM: their starts, restarts and deadlines, and the record that is kept."""

import warnings
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Executor
from dataclasses import replace
from functools import reduce
from itertools import chain

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from roundsman._support import clock
from roundsman._support.arrays import FloatArray, IntArray
from roundsman._support.executors import run_jobs
from roundsman._support.progress import Progress
from roundsman.assignment.sample import Sample, make_sample
from roundsman.mixture.em import em_steps
from roundsman.mixture.history import History, Status, Step, within_bound
from roundsman.mixture.models import Model, make_model
from roundsman.mixture.models.noise import NoiseModel, open_to_noise
from roundsman.mixture.options import FitOptions, check_inputs
from roundsman.mixture.parameters import Mixture
from roundsman.mixture.seeding import seed_means
from roundsman.model.constraints import Constraints, Limit

_ACTIVITY = "Fitting territories"
NO_RULES = Constraints()


def fit_mixture(
    points: FloatArray,
    options: FitOptions,
    constraints: Constraints = NO_RULES,
    *,
    sample_weight: FloatArray | None = None,
    start: Step | None = None,
    progress: Progress | None = None,
    executor: Executor | None = None,
) -> History:
    """The history of the best of ``options.n_init`` runs. It ends on an E-step.

    ``constraints`` are over territories. Their limits, bans, ``together`` rules and penalties act
    here; the other kinds are left to rounding. With ``start``, one run goes on from that step's
    mixture and prices, and its history begins with an E-step.
    """
    points, sample_weight = check_inputs(points, sample_weight, options)
    if start is not None and _same_stops(start.model.sample, points, sample_weight):
        sample = start.model.sample
    else:
        n_territories = options.n_components + options.noise
        sample = make_sample(points, n_territories, sample_weight, options.threads)
    if options.noise:
        constraints = open_to_noise(constraints, options.n_components)
    model = make_model(replace(sample, constraints=constraints, noise=options.noise), options)
    if start is not None:
        steps = em_steps(model, start.mixture, _carried_prices(start, constraints), start.iteration)
        best = _record(steps, options, progress)
    elif options.n_init == 1 or options.means_init is not None:
        best = _run(model, 0, progress)
    else:
        best = reduce(_better, _restarts(model, progress, executor))
    for notice in best[-1].model.user_updates.notices:
        warnings.warn(notice, stacklevel=2)
    return History(points, best, options.model, sample_weight, best[-1].status is Status.CONVERGED)


def _run(model: Model, restart: int, progress: Progress | None) -> tuple[Step, ...]:
    """One run from its own seeds."""
    mixture = _starting_mixture(model, restart, progress)
    no_prices = np.zeros((len(model.sample.constraints.limits), len(mixture.weights)))
    steps = em_steps(model, mixture, no_prices)
    first = next(steps)
    return _record(chain([_start(first), first], steps), model.options, progress)


def _restarts(
    model: Model, progress: Progress | None, executor: Executor | None
) -> Iterator[tuple[Step, ...]]:
    """Without an executor, the runs take turns on all the threads, so few are held at once."""
    options = model.options
    if executor is not None:
        left = None
        if options.deadline is not None:
            _compile_on_workers(model, executor)
            left = options.deadline - clock.now()
        jobs = [(model, restart, left) for restart in range(options.n_init)]
        yield from run_jobs(_run_on_executor, jobs, executor, options.threads, progress, _ACTIVITY)
        return
    for restart in range(options.n_init):
        if restart == 0 or not _interruption(options, progress):
            yield _run(model, restart, progress)


def _compile_on_workers(model: Model, executor: Executor) -> None:
    """Off the clock: a toy fit that starts beyond as many limits as the job has."""
    options, sample = model.options, model.sample
    points = sample.points[:: max(len(sample.points) // 24, 1)]
    uneven = Limit("", np.ones(len(points)), len(points) * np.array([0.1, 1.0]))
    limits = Constraints((uneven,) * min(len(sample.constraints.limits), 2))
    toy = FitOptions(min(options.n_components, 2), options.model, max_iter=1, depots=points[0, :2])
    job = points, toy, limits if toy.n_components == 2 else NO_RULES
    with clock.paused():
        run_jobs(fit_mixture, [job] * options.n_init, executor, options.threads)


def _run_on_executor(model: Model, restart: int, seconds: float | None) -> tuple[Step, ...]:
    """Clocks differ between processes, so the deadline is given as seconds left."""
    deadline = None if seconds is None else clock.now() + seconds
    return _run(make_model(model.sample, replace(model.options, deadline=deadline)), restart, None)


def _better(first: tuple[Step, ...], second: tuple[Step, ...]) -> tuple[Step, ...]:
    """The run with fewer shortcomings, or else with the higher F. Ties go to the first."""
    leader, rival = first[-1], second[-1]
    if _shortcomings(leader) != _shortcomings(rival):
        return first if _shortcomings(leader) < _shortcomings(rival) else second
    size = leader.counts.sum() if leader.inertia is None else abs(leader.objective)
    return second if rival.objective > leader.objective + 1e-9 * size else first


def _shortcomings(last: Step) -> tuple[bool, bool]:
    return last.status is Status.BEYOND_LIMITS, last.model.annealing(last.mixture)


def _starting_mixture(model: Model, restart: int, progress: Progress | None) -> Mixture:
    if isinstance(model, NoiseModel):
        return model.with_noise(_starting_mixture(model.without_outliers(), restart, progress))
    return model.initial_mixture(_with_held(model, _starting_means(model, restart, progress)))


def _with_held(model: Model, means: FloatArray) -> FloatArray:
    """Each held mean takes the place of the nearest seed, unless the seeds' order has a meaning."""
    options, means = model.options, np.array(means)
    free = options.means_init is None and not model.sample.constraints.bans
    placed = np.zeros(len(means), dtype=bool)
    for territory, place in options.held_means.items():
        if free:
            gaps = np.square(means[:, : len(place)] - place).sum(axis=1)
            nearest = int(np.where(placed, np.inf, gaps).argmin())
            means[[territory, nearest]] = means[[nearest, territory]]
        means[territory, : len(place)], placed[territory] = place, True
    return means


def _starting_means(model: Model, restart: int, progress: Progress | None) -> FloatArray:
    options = model.options
    if options.means_init is not None:
        return np.array(options.means_init, dtype=np.float64)
    if options.init != "kmeans":
        return seed_means(model, restart)
    kmeans = make_model(model.sample, replace(options.for_start(options.n_components), tol=1e-4))
    return _run(kmeans, restart, progress)[-1].mixture.means


def _record(
    steps: Iterator[Step], options: FitOptions, progress: Progress | None
) -> tuple[Step, ...]:
    """Take steps until they end, or the iterations or the time run out."""

    def taken() -> Iterator[Step]:
        iterations = 0
        for step in steps:
            iterations += step.kind == "M"
            if step.kind == "E":
                if progress is not None:
                    progress.report(_ACTIVITY, iterations / max(options.max_iter, 1))
                spent = Status.OUT_OF_ITERATIONS if iterations >= options.max_iter else None
                status = spent or _interruption(options, progress)
                pacing = step.model.paced and step.model.annealing(step.mixture)
                if status and not (status is Status.OUT_OF_TIME and pacing):
                    yield step.ended_by(status)
                    return
            yield step

    if options.keep_history:
        return within_bound(taken())
    remaining = taken()
    return (next(remaining), *deque(remaining, maxlen=1))


def _interruption(options: FitOptions, progress: Progress | None) -> Status | None:
    if progress is not None and progress.stopping:
        return Status.STOPPED
    late = options.deadline is not None and clock.now() >= options.deadline
    return Status.OUT_OF_TIME if late else None


def _start(first: Step) -> Step:
    """The first E-step as it would be with no prices."""
    start = replace(first.labelled("start"), splits=None)
    if not first.prices.any() and first.splits is None:
        return start
    model, prices = first.model, np.zeros(first.prices.shape)
    totals = model.sample.sweep(model.components(first.mixture), prices, model.hard)
    return replace(start, prices=prices, loads=totals.loads, counts=totals.moments[:, 0].copy())


def _same_stops(sample: Sample, points: FloatArray, sample_weight: FloatArray | None) -> bool:
    weights = 1.0 if sample_weight is None else sample_weight
    return np.array_equal(sample.points, points) and bool(np.all(sample.sample_weight == weights))


def _carried_prices(start: Step, constraints: Constraints) -> FloatArray:
    """The step's prices for the limits that go on under the same name, and 0 for new ones."""
    names = [limit.name for limit in start.model.sample.constraints.limits]
    known = dict(zip(names, start.prices, strict=False))
    prices = np.zeros((len(constraints.limits), len(start.counts)))
    for row, limit in enumerate(constraints.limits):
        prices[row] = known.get(limit.name, 0.0)
    return prices


def anchored_means(
    points: FloatArray,
    tied: IntArray,
    owners: IntArray,
    options: FitOptions,
    limits: Constraints,
    typical: bool = True,
) -> FloatArray:
    """(K, D) means. A territory starts among the stops that are tied to its owner, if any are.

    ``tied`` (N,) is each stop's owner, or −1, and ``owners`` (K,) each territory's. Labelled stops
    are ``typical`` of their cluster. Pinned ones need not be, so they draw a territory from its
    free centre only by their share of its stops.
    """
    anchors: dict[int, FloatArray] = {}
    counts = np.zeros(len(owners))
    for owner in np.intersect1d(tied, owners):
        own, territories = points[tied == owner], np.flatnonzero(owners == owner)
        centres = _centres(own, options, min(len(territories), len(own)), Constraints())
        anchors.update(zip(territories.tolist(), centres, strict=False))
        counts[territories] = len(own) / len(centres)
    anchored = np.array(list(anchors), dtype=np.int64)
    places = np.reshape(list(anchors.values()), (len(anchors), points.shape[1]))
    others = 0.0 if typical else np.count_nonzero(tied < 0) / len(owners)
    shares = (counts[anchored] / (counts[anchored] + others))[:, None]
    means = np.empty((len(owners), points.shape[1]))
    if len(anchors) < len(owners) or others:
        # Each anchor takes the place of the free centre that is nearest to it.
        free = _centres(points, options, len(owners), limits)
        _, taken = linear_sum_assignment(shares * cdist(places, free, "sqeuclidean"))
        means[np.delete(np.arange(len(owners)), anchored)] = np.delete(free, taken, axis=0)
        places = shares * places + (1 - shares) * free[taken]
    means[anchored] = places
    return means


def _centres(
    points: FloatArray, options: FitOptions, n_centres: int, limits: Constraints
) -> FloatArray:
    if n_centres == 1:
        return np.array([points.mean(axis=0)])
    quick = replace(options.for_start(n_centres), max_iter=5)
    return np.array(fit_mixture(points, quick, limits)[-1].mixture.means)
