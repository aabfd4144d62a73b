"""EM followed by rounding: every stop in one territory, legal under every rule."""

import logging
from concurrent.futures import Executor
from dataclasses import replace
from functools import partial

import numpy as np

from roundsman._support import clock
from roundsman._support.arrays import FloatArray, IntArray
from roundsman._support.phrases import count
from roundsman._support.progress import Progress
from roundsman.assignment.rounding import round_memberships
from roundsman.assignment.sample import NEGLIGIBLE_WEIGHT
from roundsman.errors import NoPlanError
from roundsman.mixture.fitting import NO_RULES, fit_mixture
from roundsman.mixture.history import History, Kind, Step
from roundsman.mixture.models.noise import open_to_noise
from roundsman.mixture.options import FitOptions
from roundsman.model.constraints import Ban, Constraints, Limit

_log = logging.getLogger("roundsman")

_BAN_ROUNDS = 2
_RESUMED_ITERATIONS = 15
# Rounding gets as long again as EM had, and at least this many seconds.
_LEAST_PATIENCE = 0.75


def cluster(
    points: FloatArray,
    options: FitOptions,
    constraints: Constraints = NO_RULES,
    *,
    sample_weight: FloatArray | None = None,
    progress: Progress | None = None,
    executor: Executor | None = None,
    patience: float = 0.0,
) -> History:
    """A history that ends on a "round" step with legal labels, or `NoPlanError`.

    ``apart``, ``distinct`` and Python rules are not linear in the memberships, so no price can
    express them. Rounding repairs what breaks them; the repairs become bans, and EM goes on.
    Under a deadline, the first rounding may still take ``patience`` seconds.
    """
    progress = progress or Progress()
    allowed = _time_left(options)
    history = fit_mixture(
        points,
        options,
        constraints,
        sample_weight=sample_weight,
        progress=progress,
        executor=executor,
    )
    progress.report("Rounding to whole stops", 0.0)
    seconds = None if allowed is None else max(allowed, patience)
    history = _rounded(history, constraints, (), seconds, progress)
    for _ in range(_BAN_ROUNDS):
        bans = _bans_from_repairs(history, constraints)
        if not bans or progress.stopping or _time_left(options) == 0:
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

    ``aims`` are priced in EM like any limit, but the labels need not meet them.
    """
    last = history[-1]
    more = fit_mixture(
        history.points,
        replace(options, n_init=1, max_iter=min(options.max_iter // 4, _RESUMED_ITERATIONS)),
        constraints + Constraints(limits=aims),
        sample_weight=history.sample_weight,
        start=replace(last, labels=None),
        progress=progress,
    )
    history = history.extended([more[0].labelled(kind, note), *more])
    return _rounded(history, constraints, aims, _time_left(options), progress)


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


def _time_left(options: FitOptions) -> float | None:
    return None if options.deadline is None else max(options.deadline - clock.now(), 0.0)


def _likeliest(history: History) -> IntArray:
    return history.log_memberships(len(history) - 1, 1)[0][:, 0]


def _rounded(
    history: History,
    constraints: Constraints,
    aims: tuple[Limit, ...],
    patience: float | None,
    progress: Progress | None,
) -> History:
    last = history[-1]
    deadline = None if patience is None else clock.now() + max(patience, _LEAST_PATIENCE)
    if last.model.options.noise:
        labels = _round_all_but_noise(history, constraints, deadline, progress)
    else:
        labels = round_memberships(
            partial(_scores, history),
            len(history.points),
            len(last.counts),
            constraints,
            aims=aims,
            points=history.points,
            deadline=deadline,
            progress=progress,
        )
    moved = int((labels != _likeliest(history)).sum())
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
    if (weights := history.sample_weight) is not None and (
        limits := history[-1].constraints.limits
    ):
        light = weights < NEGLIGIBLE_WEIGHT * weights.mean()
        light &= np.any([limit.values for limit in limits], axis=0)
        scores[(light if rows is None else light[rows])[:, None] & np.isfinite(scores)] = 0.0
    return territories, scores


def _round_all_but_noise(
    history: History, constraints: Constraints, deadline: float | None, progress: Progress | None
) -> IntArray:
    """Rows that are likeliest noise stay so. Others join them if the limits leave no room."""
    labels, noise = _likeliest(history).copy(), len(history[-1].counts) - 1
    if len(rows := np.flatnonzero(labels != noise)):
        scores = partial(_scores, history, rows=rows)
        rules = open_to_noise(constraints, noise).among(rows, len(labels))
        labels[rows] = round_memberships(
            scores, len(rows), noise + 1, rules, deadline=deadline, progress=progress
        )
    return labels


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
