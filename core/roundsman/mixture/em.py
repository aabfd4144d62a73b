"""The EM loop, for both models, with or without rules.

EM climbs F(q, θ) = Σ_ik q_ik (log p_ik − log q_ik), where p_ik = φ_k N(x_i | μ_k, Σ_k). The E-step
maximises F over the memberships q that the rules allow, and the M-step over the parameters θ.
"""

import time
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Executor
from dataclasses import replace
from itertools import chain

import numpy as np

from roundsman._support.arrays import FloatArray
from roundsman._support.executors import run_jobs
from roundsman._support.progress import Progress
from roundsman.assignment.sample import Memberships, Sample, make_sample
from roundsman.mixture.history import History, Step, within_bound
from roundsman.mixture.inputs import check_inputs
from roundsman.mixture.models import Model, make_model
from roundsman.mixture.options import FitOptions
from roundsman.mixture.parameters import Mixture
from roundsman.mixture.seeding import seed_means, starting_mixture
from roundsman.model.constraints import Constraints

STAGE = "Fitting territories"
CONVERGED = "EM has converged."
BEYOND_LIMITS = "No prices were found that bring every load within its limits."
NO_RULES = Constraints()


def climb(model: Model, mixture: Mixture, prices: FloatArray, iteration: int = 0) -> Iterator[Step]:
    """Yield EM's half-steps, from an E-step to an E-step, until the model has settled."""
    assign = model.assignment(prices)
    objective, settled = -np.inf, False
    while True:
        memberships = assign(model.components(mixture))
        expectation = _expectation(model, iteration, mixture, memberships, settled)
        yield expectation
        if settled or memberships.hopeless:
            return
        rise, objective = expectation.objective - objective, expectation.objective
        refitted = model.refit(mixture, memberships.statistics)
        yield _maximisation(expectation, refitted, memberships)
        settled = model.settled(rise, mixture, refitted)
        mixture, iteration = refitted, iteration + 1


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
    if start is not None and _holds(start.model.sample, points, sample_weight):
        sample = start.model.sample
    else:
        sample = make_sample(points, options.n_components, sample_weight, options.threads)
    model = make_model(replace(sample, constraints=constraints), options)
    if start is not None:
        steps = climb(model, start.mixture, _carried_prices(start, constraints), start.iteration)
        runs = [_record(steps, options, progress)]
    elif options.n_init == 1 or options.means_init is not None:
        runs = [_run(model, 0, progress)]
    else:
        runs = _restart(model, progress, executor)
    best = _best(runs)
    return History(points, best, options.model, sample_weight, best[-1].note == CONVERGED)


def _run(model: Model, restart: int, progress: Progress | None) -> tuple[Step, ...]:
    """One run from its own seeds."""
    mixture = starting_mixture(model, _starting_means(model, restart, progress))
    no_prices = np.zeros((len(model.sample.constraints.limits), len(mixture.weights)))
    steps = climb(model, mixture, no_prices)
    first = next(steps)
    return _record(chain([_start(first), first], steps), model.options, progress)


def _restart(
    model: Model, progress: Progress | None, executor: Executor | None
) -> list[tuple[Step, ...]]:
    """Here each run has all the threads, and only the best so far is kept."""
    options = model.options
    if executor is not None:
        left = None if options.deadline is None else options.deadline - time.monotonic()
        jobs = [(model, restart, left) for restart in range(options.n_init)]
        return run_jobs(_run_elsewhere, jobs, executor, options.threads, progress, STAGE)
    best = _run(model, 0, progress)
    for restart in range(1, options.n_init):
        if _out_of_time(options, progress):
            break
        best = _best([best, _run(model, restart, progress)])
    return [best]


def _run_elsewhere(model: Model, restart: int, seconds: float | None) -> tuple[Step, ...]:
    """Another machine's clock has another zero, so the deadline travels as seconds left."""
    deadline = None if seconds is None else time.monotonic() + seconds
    return _run(make_model(model.sample, replace(model.options, deadline=deadline)), restart, None)


def _best(runs: list[tuple[Step, ...]]) -> tuple[Step, ...]:
    """The run with the highest F, among those within the limits. Of equals, the first."""
    best = runs[0]
    for run in runs[1:]:
        held, rival = best[-1], run[-1]
        size = held.counts.sum() if held.inertia is None else abs(held.objective)
        higher = rival.objective > held.objective + 1e-9 * size
        if (rival.note != BEYOND_LIMITS, higher) > (held.note != BEYOND_LIMITS, False):
            best = run
    return best


def _starting_means(model: Model, restart: int, progress: Progress | None) -> FloatArray:
    options = model.options
    if options.means_init is not None:
        return np.array(options.means_init, dtype=np.float64)
    if options.init != "kmeans":
        return seed_means(model, restart)
    brief = replace(options, model="kmeans", init="k-means++", tol=1e-4, max_iter=300)
    kmeans = make_model(model.sample, replace(brief, keep_history=False))
    return _run(kmeans, restart, progress)[-1].mixture.means


def _record(
    steps: Iterator[Step], options: FitOptions, progress: Progress | None
) -> tuple[Step, ...]:
    """Take steps until they end, or the iterations or the time run out."""

    def taken() -> Iterator[Step]:
        iterations = 0
        for step in steps:
            yield step
            iterations += step.kind == "M"
            if step.kind == "E":
                if progress is not None:
                    progress.report(STAGE, iterations / max(options.max_iter, 1))
                if iterations >= options.max_iter or _out_of_time(options, progress):
                    return

    if options.keep_history:
        return within_bound(taken())
    remaining = taken()
    return (next(remaining), *deque(remaining, maxlen=1))


def _out_of_time(options: FitOptions, progress: Progress | None) -> bool:
    late = options.deadline is not None and time.monotonic() >= options.deadline
    return late or (progress is not None and progress.stopping)


def _expectation(
    model: Model, iteration: int, mixture: Mixture, memberships: Memberships, settled: bool
) -> Step:
    note = BEYOND_LIMITS if not memberships.within_limits else CONVERGED if settled else ""
    return Step(
        kind="E",
        iteration=iteration,
        mixture=mixture,
        objective=model.objective(mixture, memberships),
        inertia=model.inertia(mixture, memberships.statistics),
        constraints=model.sample.constraints,
        prices=memberships.prices,
        loads=memberships.loads,
        counts=memberships.statistics.counts,
        model=model,
        assigned_by=mixture,
        splits=memberships.splits,
        note=note,
    )


def _maximisation(expectation: Step, mixture: Mixture, memberships: Memberships) -> Step:
    model = expectation.model
    return replace(
        expectation,
        kind="M",
        iteration=expectation.iteration + 1,
        mixture=mixture,
        objective=model.objective(mixture, memberships),
        inertia=model.inertia(mixture, memberships.statistics),
        note="",
    )


def _start(first: Step) -> Step:
    """The first E-step as it would be with no prices."""
    start = replace(first, kind="start", splits=None, note="")
    if not first.prices.any() and first.splits is None:
        return start
    model, prices = first.model, np.zeros(first.prices.shape)
    totals = model.sample.sweep(model.components(first.mixture), prices, model.hard)
    return replace(start, prices=prices, loads=totals.loads, counts=totals.moments[:, 0].copy())


def _holds(sample: Sample, points: FloatArray, sample_weight: FloatArray | None) -> bool:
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
