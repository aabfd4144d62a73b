"""Fits: runs of EM with their restarts, and then rounding, to make every stop whole and legal."""

import logging
import warnings
from collections.abc import Iterator
from concurrent.futures import Executor
from dataclasses import replace
from functools import partial, reduce

import numpy as np
from numpy.typing import ArrayLike

from roundsman._support import clock
from roundsman._support.arrays import FloatArray, IntArray
from roundsman._support.executors import run_jobs
from roundsman._support.phrases import count
from roundsman._support.progress import Progress
from roundsman.assignment.rounding import round_memberships
from roundsman.assignment.sample import NEGLIGIBLE_WEIGHT, Sample, make_sample
from roundsman.errors import NoPlanError
from roundsman.mixture.em import em_steps
from roundsman.mixture.history import FITTING, History, Kind, Status, Step, interruption, record
from roundsman.mixture.models import Model, make_model
from roundsman.mixture.models.missing import roughly_filled
from roundsman.mixture.models.noise import open_to_noise
from roundsman.mixture.options import FitOptions, checked_points, checked_weights
from roundsman.mixture.runs import Run, better, run_from
from roundsman.mixture.search import escaped, searched
from roundsman.mixture.seeding import n_starts, starting_mixture
from roundsman.model.constraints import Ban, Constraints, Limit

_log = logging.getLogger("roundsman")

NO_RULES = Constraints()
_BAN_ROUNDS = 2
_RESUMED_ITERATIONS = 15
# Rounding gets as long again as EM had, and at least this many seconds.
_LEAST_PATIENCE = 0.75


def fit_mixture(
    points: FloatArray,
    options: FitOptions,
    constraints: Constraints = NO_RULES,
    progress: Progress | None = None,
    executor: Executor | None = None,
    sample_weight: ArrayLike | None = None,
) -> History:
    """The history of the best of ``options.n_init`` runs. It ends on an E-step.

    ``constraints`` are over territories. Their limits, bans, ``together`` rules and penalties act
    here; the other kinds are left to `cluster`.
    """
    points, weights = checked_points(points, options), checked_weights(sample_weight, len(points))
    raw = points if options.missing or options.component is not None else None
    points, progress = roughly_filled(points) if options.missing else points, progress or Progress()
    sample = make_sample(points, options.n_components + options.noise, weights, options.threads)
    model = _model(replace(sample, raw=raw), options, constraints)
    best = reduce(better, _restarts(model, progress, executor))
    if options.escapes:
        best = escaped(model, best, progress)
    converged = best[-1].status is Status.CONVERGED
    return _with_warnings(History(points, best, options.model, weights, converged))


def _model(sample: Sample, options: FitOptions, constraints: Constraints) -> Model:
    if options.noise:
        constraints = open_to_noise(constraints, options.n_components)
    return make_model(replace(sample, constraints=constraints, noise=options.noise), options)


def _with_warnings(history: History) -> History:
    for notice in history.notices:
        warnings.warn(notice, stacklevel=3)
    return history


def _restarts(model: Model, progress: Progress, executor: Executor | None) -> Iterator[Run]:
    """Without an executor, the runs take turns on all the threads, so few are held at once."""
    options, restarts = model.options, range(n_starts(model))
    if executor is not None and len(restarts) > 1:
        if options.deadline is not None:
            _compile_on_workers(model, executor)
        jobs = [(model, restart, options.seconds_left) for restart in restarts]
        yield from run_jobs(_run_on_executor, jobs, executor, options.threads, progress, FITTING)
        return
    for restart in restarts:
        if restart == 0 or not interruption(options, progress):
            yield _run(model, restart, progress)


def _run(model: Model, restart: int, progress: Progress) -> Run:
    """One run from its own seeds, or one search."""
    if model.options.search:
        return searched(model, restart, progress)
    return run_from(model, starting_mixture(model, restart, progress), progress)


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


def _run_on_executor(model: Model, restart: int, seconds: float | None) -> Run:
    """Clocks differ between processes, so the deadline is given as seconds left."""
    options = replace(model.options, deadline=None if seconds is None else clock.now() + seconds)
    return _run(make_model(model.sample, options), restart, Progress())


def cluster(
    points: FloatArray,
    options: FitOptions,
    constraints: Constraints = NO_RULES,
    progress: Progress | None = None,
    executor: Executor | None = None,
    sample_weight: ArrayLike | None = None,
    patience: float = 0.0,
) -> History:
    """A history that ends on a "round" step with legal labels, or `NoPlanError`.

    ``apart``, ``distinct`` and Python rules are not linear in the memberships, so no price can
    express them. Rounding repairs what breaks them; the repairs become bans, and EM goes on.
    Under a deadline, the first rounding may still take ``patience`` seconds.
    """
    progress, allowed = progress or Progress(), options.seconds_left
    history = fit_mixture(points, options, constraints, progress, executor, sample_weight)
    progress.report("Rounding to whole stops", 0.0)
    seconds = None if allowed is None else max(allowed, patience)
    history = _rounded(history, constraints, (), seconds, progress)
    for _ in range(_BAN_ROUNDS):
        bans = _bans_from_repairs(history, constraints)
        if not bans or interruption(options, progress):
            break
        constraints += Constraints(bans=bans)
        banned = count(sum(len(ban.stops) for ban in bans), "stop")
        note = f"Rounding moved {banned} for a rule that has no price; they may not go back."
        try:
            history = resume(history, options, constraints, "ban", note, progress=progress)
        except NoPlanError as error:
            _log.info("EM keeps its last labels, since the bans left none. %s", error.reason)
            break
    return history


def resume(
    history: History,
    options: FitOptions,
    constraints: Constraints,
    kind: Kind,
    note: str,
    *,
    aims: tuple[Limit, ...] = (),
    progress: Progress | None = None,
) -> History:
    """Go on under changed constraints, from a step of this ``kind``, and round again.

    Limits that go on under the same name start at their last prices, and new ones at 0. ``aims``
    are priced in EM like any limit, but the labels need not meet them.
    """
    last, priced = history[-1], constraints + Constraints(limits=aims)
    brief = replace(options, max_iter=min(options.max_iter // 4, _RESUMED_ITERATIONS))
    model = _model(last.model.sample, brief, priced)
    known = dict(zip((limit.name for limit in last.constraints.limits), last.prices, strict=True))
    prices = model.no_prices.copy()
    for row, limit in enumerate(priced.limits):
        prices[row] = known.get(limit.name, 0.0)
    steps = em_steps(model, last.mixture, prices, last.iteration)
    more = record(steps, brief, progress or Progress())
    history = _with_warnings(history.extended([more[0].labelled(kind, note), *more]))
    return _rounded(history, constraints, aims, options.seconds_left, progress)


def labelled_step(step: Step, kind: Kind, labels: IntArray, note: str) -> Step:
    """``step`` with whole stops in place of memberships, and the loads that they make."""
    n_territories = len(step.counts)
    loads = [np.bincount(labels, limit.values, n_territories) for limit in step.constraints.limits]
    return replace(
        step.labelled(kind, note),
        labels=labels,
        loads=np.reshape(loads, (len(loads), n_territories)),
        counts=np.bincount(labels, minlength=n_territories).astype(np.float64),
    )


def _likeliest(history: History) -> IntArray:
    return history.log_memberships(len(history) - 1, 1)[0][:, 0]


def _rounded(
    history: History,
    constraints: Constraints,
    aims: tuple[Limit, ...],
    patience: float | None,
    progress: Progress | None,
) -> History:
    """The history with a "round" step. ``patience`` is in seconds."""
    last, likeliest = history[-1], _likeliest(history)
    deadline = None if patience is None else clock.now() + max(patience, _LEAST_PATIENCE)
    rounding = partial(round_memberships, aims=aims, deadline=deadline, progress=progress)
    labels, size = likeliest.copy(), len(last.counts)
    if not last.model.options.noise:
        scores = partial(_scores, history)
        labels = rounding(scores, len(labels), size, constraints, points=history.points)
    elif len(rows := np.flatnonzero(likeliest != size - 1)):
        # Rows that are likeliest noise stay so. Others join them if the limits leave no room.
        rules = open_to_noise(constraints, size - 1).among(rows, len(labels))
        labels[rows] = rounding(partial(_scores, history, rows=rows), len(rows), size, rules)
    moved = int((labels != likeliest).sum())
    note = "Each stop goes whole to its likeliest territory"
    why = "that the limits send elsewhere"
    if not (constraints.on_trips or aims):
        why = "moved so that no territory is empty"
    note += f", but for {count(moved, 'stop')} {why}." if moved else "."
    return history.extended([labelled_step(last, "round", labels, note)])


def _scores(
    history: History, top: int, rows: IntArray | None = None
) -> tuple[IntArray, FloatArray]:
    """The last log-memberships. A row that takes room but has no weight fits anywhere as well."""
    territories, scores = history.log_memberships(len(history) - 1, top, rows)
    weights, limits = history.sample_weight, history[-1].constraints.limits
    if weights is not None and limits:
        light = weights < NEGLIGIBLE_WEIGHT * weights.mean()
        light &= np.any([limit.values for limit in limits], axis=0)
        scores[(light if rows is None else light[rows])[:, None] & np.isfinite(scores)] = 0.0
    return territories, scores


def _bans_from_repairs(history: History, constraints: Constraints) -> tuple[Ban, ...]:
    """Ban each moved stop from its likeliest territory, if a rule with no price keeps it out."""
    if not (unpriced := constraints.nonlinear):
        return ()
    labels, likeliest = history[-1].labels, _likeliest(history)
    assert labels is not None
    territories = np.arange(len(history[-1].counts))
    bans = []
    for territory in np.unique(likeliest[likeliest != labels]):
        members = np.flatnonzero(labels == territory)
        moved = np.flatnonzero((likeliest == territory) & (labels != territory))
        refused = [
            stop
            for stop in moved
            if any(rule.violation(np.append(members, stop), territory) > 0 for rule in unpriced)
        ]
        if refused:
            bans.append(Ban("repair", np.array(refused), territories != territory))
    return tuple(bans)
