"""One run of EM from a given start, and which of two runs is the better."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain

import numpy as np

from roundsman._support.progress import Progress
from roundsman.mixture.em import em_steps
from roundsman.mixture.history import Status, Step, record
from roundsman.mixture.models import Model
from roundsman.mixture.parameters import Mixture

Run = tuple[Step, ...]
_HOPE = 40  # iterations: a run is given up if so many more like its last would not do


def run_from(
    model: Model,
    mixture: Mixture,
    progress: Progress,
    target: float = -np.inf,
    max_iter: int | None = None,
) -> Run:
    """The start, and EM's steps from it. They end early if F has no hope of the ``target``."""
    steps = em_steps(model, mixture, model.no_prices.copy())
    first = next(steps)
    options = model.options if max_iter is None else replace(model.options, max_iter=max_iter)
    return record(chain([_start(first), first], _hopeful(steps, first, target)), options, progress)


def _hopeful(steps: Iterator[Step], last: Step, target: float) -> Iterator[Step]:
    """The steps, until F rises too slowly to reach the target, or a component has collapsed."""
    for step in steps:
        yield step
        if step.kind == "E" and target > -np.inf:
            hope, late = (
                step.objective + _HOPE * (step.objective - last.objective),
                step.iteration % _HOPE == 0,
            )
            if hope < target or (late and step.model.has_collapsed(step.mixture, step.counts)):
                return
            last = step


def _start(first: Step) -> Step:
    """The first E-step as it would be with no prices."""
    start = replace(first.labelled("start"), splits=None)
    if not first.prices.any() and first.splits is None:
        return start
    model, prices = first.model, first.model.no_prices
    totals = model.sample.sweep(model.components(first.mixture), prices, model.hard)
    return replace(start, prices=prices, loads=totals.loads, counts=totals.moments[:, 0].copy())


def better(first: Run, second: Run, margin: float = 1e-9) -> Run:
    """The run with fewer shortcomings, or else with the higher F.

    The first wins unless F is higher by ``margin`` for each row, or by that share of an inertia.
    """
    (ours, leader), (theirs, rival) = standing(first[-1]), standing(second[-1])
    if ours != theirs:
        return first if ours < theirs else second
    size = first[-1].counts.sum() if first[-1].inertia is None else abs(leader)
    return second if rival > leader + margin * size else first


def standing(last: Step) -> tuple[tuple[bool, ...], float]:
    """A run's shortcomings, and its F. A search also counts what `Model.flaws` finds."""
    model = last.model
    shortcomings = last.status is Status.BEYOND_LIMITS, model.annealing(last.mixture)
    if not (model.options.search or model.options.escapes):
        return shortcomings, last.objective
    own = slice(model.options.n_components)  # without the noise
    charge = float(model.flaws(last.mixture.covariances[own], last.counts[own])[1].sum())
    return (*shortcomings, model.has_collapsed(last.mixture, last.counts)), last.objective - charge
