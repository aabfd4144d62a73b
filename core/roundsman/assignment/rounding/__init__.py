"""From memberships to one territory for each stop, legal under every rule.

Each stop's likeliest territory alone overloads some vehicle. A compiled local search clears that
at any size. What it cannot clear, and rules that are not sums, go to an ejection search in Python,
or to an integer programme when the job is small.
"""

import numpy as np

from roundsman._support.arrays import FloatArray, IntArray
from roundsman._support.phrases import count, listing
from roundsman._support.progress import Progress
from roundsman.assignment.rounding.packing import MOST_CELLS, WIDTHS, Packing, Scores, seconds_left
from roundsman.assignment.rounding.repair import repair_by_ejection, round_exactly
from roundsman.assignment.rounding.search import Choices
from roundsman.errors import NoPlanError
from roundsman.model.constraints import TOLERANCE, Apart, Constraints, Limit

# In bundles times territories: the integer programme goes first, or is a last resort.
_TINY, _SMALL = 200, 8_000
_HOPELESS = 30  # stops over the limits after the local search: choices or room are short
_SEPARATIONS = 20  # mending one ``apart`` can break another


def round_memberships(
    scores: Scores,
    n_stops: int,
    n_territories: int,
    constraints: Constraints,
    *,
    aims: tuple[Limit, ...] = (),
    points: FloatArray | None = None,
    deadline: float | None = None,
    progress: Progress | None = None,
) -> IntArray:
    """(N,) legal labels that give up little membership, or `NoPlanError`.

    ``constraints`` are over territories. ``aims`` are further limits, met where that is easy.
    Given the stops' ``points``, a territory that would stay empty takes the nearest address that
    another can spare. Without a ``deadline``, the result does not depend on the machine's speed.
    """
    packing = Packing(scores, constraints, constraints.bundles(n_stops), n_territories)
    try:
        labels = _legal_labels(packing, aims, deadline, progress or Progress())
    except NoPlanError as error:
        names = dict.fromkeys(f"“{rule.name}”" for rule in constraints.on_trips)
        reason = f"The stops do not go into {count(n_territories, 'trip')} under {listing(names)}."
        raise NoPlanError(reason, error.proved) from None
    if points is not None:
        _fill_empty_territories(packing, labels, points[packing.first_stops])
    return labels[packing.bundle_of]


def _legal_labels(
    packing: Packing, aims: tuple[Limit, ...], deadline: float | None, progress: Progress
) -> IntArray:
    """(B,) by the local search, with each broken ``apart`` as a further limit; or by repair."""
    choices = packing.choices(WIDTHS[0])
    if np.isinf(choices.regrets[:, 0]).any():
        raise NoPlanError("Some bundle is banned from every territory.", proved=True)
    values, lower, upper = packing.limits
    most = np.minimum(upper, np.maximum(values[:, :-1], 0).sum(axis=0) * (1 + TOLERANCE))
    if (lower > most).any(axis=1).all():
        raise NoPlanError("No territory can reach the lower bounds.", proved=True)

    def choose(width: int, _: IntArray) -> Choices:
        return choices if width <= choices.regrets.shape[1] else packing.choices(width)

    labels, stricter = choices.territories[:, 0], packing
    for _ in range(_SEPARATIONS):
        if stricter.constraints.limits or aims:
            choices, labels = stricter.cleared(labels, choose, aims, deadline, progress)
        if not (broken := packing.broken(labels)):
            return labels
        links = [rule for rule in broken if isinstance(rule, Apart)]
        cells = (len(stricter.constraints.limits) + len(links)) * len(labels)
        if not links or cells > MOST_CELLS or any(isinstance(rule, Limit) for rule in broken):
            break
        stricter, aims = stricter.with_limits([_one_each(packing, link) for link in links]), ()

    size = len(labels) * packing.n_territories
    opaque = bool(packing.constraints.trip_rules or packing.constraints.others)
    repaired = None
    loads = [np.bincount(labels, column, len(upper)) for column in values.T[:-1]]
    stuck = np.maximum(np.reshape(loads, upper.T.shape) - upper.T, 0).sum() > _HOPELESS
    # The integer programme cannot see into a Python rule.
    if (opaque or size > _TINY) and not stuck and seconds_left(deadline) > 0:
        until = deadline
        if deadline is not None and size <= _SMALL and not opaque:
            until = deadline - seconds_left(deadline) / 2
        repaired = repair_by_ejection(packing, choose(WIDTHS[1], labels), labels, until)
    if repaired is None and size <= _SMALL:
        repaired = round_exactly(packing, deadline)
    if repaired is None:
        raise NoPlanError("The repairs ran out of tries or of time.", proved=False)
    return repaired


def _one_each(packing: Packing, link: Apart) -> Limit:
    """An ``apart`` as a limit of one on a count of its stops."""
    counted = np.isin(np.arange(len(packing.bundle_of)), link.stops).astype(np.float64)
    return Limit(link.name, counted, np.ones(packing.n_territories))


def _fill_empty_territories(packing: Packing, labels: IntArray, points: FloatArray) -> None:
    """Move one whole address into each empty territory, where the rules allow it."""
    empty = np.flatnonzero(np.bincount(labels, minlength=packing.n_territories) == 0)
    if not len(empty):
        return
    choices, members = packing.choices(WIDTHS[1]), packing.members(labels)
    kinds, allowed = packing.access
    for territory in empty.tolist():
        bundles, ranks = np.nonzero(choices.territories == territory)
        willing = bundles[np.argsort(choices.regrets[bundles, ranks])[:50]].tolist()
        for bundle in willing + max(members, key=len)[:50]:
            source = labels[bundle]
            own = np.array(members[source])
            here = (points[own] == points[bundle]).all(axis=1)
            leave, stay = own[here].tolist(), own[~here].tolist()
            if not stay or not allowed[kinds[leave], territory].all():
                continue
            if not (packing.excess(territory, leave) or packing.excess(source, stay)):
                members[territory], members[source], labels[leave] = leave, stay, territory
                break
