"""From memberships to one territory for each stop, legal under every rule.

Each stop's likeliest territory alone overloads some vehicle. Chains of moves clear that cheaply
at any size. What they cannot clear, and rules that are not sums, go to an ejection search, or to
an integer programme when the job is small.
"""

from dataclasses import replace

import numpy as np

from roundsman._support.arrays import FloatArray, IntArray
from roundsman._support.phrases import count, listing
from roundsman.assignment.rounding.bulk import is_far_from_legal, shift_in_bulk
from roundsman.assignment.rounding.chains import clear_excess
from roundsman.assignment.rounding.deadline import seconds_left
from roundsman.assignment.rounding.ejection import repair_by_ejection
from roundsman.assignment.rounding.exact import round_exactly
from roundsman.assignment.rounding.packing import Choices, Packing, Scores
from roundsman.errors import NoPlanError
from roundsman.model.constraints import Constraints, Limit, Link

__all__ = ["round_memberships"]

_WIDTHS = (6, 16, 64)  # territories considered for each stop, widened when that fails
_MOST_CHOICES = 16_000_000  # bounds the memory of a wide search
# In bundles times territories: the integer programme goes first, or is a last resort.
_TINY, _SMALL = 200, 8_000
_LARGE_TERRITORY = 50  # bundles; from here on, most of the excess is moved in bulk
_KICKS = 24
_SEPARATIONS = 4  # mending one ``apart`` can break another


def round_memberships(
    scores: Scores,
    n_stops: int,
    n_territories: int,
    constraints: Constraints,
    *,
    aims: tuple[Limit, ...] = (),
    points: FloatArray | None = None,
    deadline: float | None = None,
) -> IntArray:
    """(N,) legal labels that give up little membership, or `NoPlanError`.

    ``constraints`` are over territories. ``aims`` are further limits, met where that is easy.
    Given the stops' ``points``, a territory that would stay empty takes the nearest address that
    another can spare. Without a ``deadline``, the result does not depend on the machine's speed.
    """
    packing = Packing(scores, constraints, constraints.bundles(n_stops), n_territories)
    try:
        labels = _legal_labels(packing, aims, deadline)
    except NoPlanError as error:
        raise NoPlanError(_reason(constraints, n_territories), error.proved) from None
    if points is not None:
        _fill_empty_territories(packing, labels, points[packing.first_stops])
    return labels[packing.bundle_of]


def _legal_labels(packing: Packing, aims: tuple[Limit, ...], deadline: float | None) -> IntArray:
    choices, labels = _clear_linear_limits(packing, aims)
    labels = _separate(packing, choices, labels)
    if packing.is_legal(labels):
        return labels

    size = len(labels) * packing.n_territories
    opaque = bool(packing.constraints.trip_rules or packing.constraints.others)
    repaired = None
    if size > _TINY or opaque:  # the integer programme cannot see into a Python rule
        until = deadline
        if deadline is not None and size <= _SMALL and not opaque:
            until = deadline - seconds_left(deadline) / 2
        wide = max(choices, packing.choices(_WIDTHS[1]), key=lambda c: c.territories.shape[1])
        repaired = repair_by_ejection(packing, wide, labels, until)
    if repaired is None and size <= _SMALL:
        repaired = round_exactly(packing, deadline)
    if repaired is None:
        raise NoPlanError("", proved=False)
    return repaired


def _clear_linear_limits(packing: Packing, aims: tuple[Limit, ...]) -> tuple[Choices, IntArray]:
    choices = packing.choices(_WIDTHS[0])
    if np.isinf(choices.regrets[:, 0]).any():
        raise NoPlanError("", proved=True)  # some bundle is banned from every territory
    labels = choices.territories[:, 0].copy()
    if aims:
        aimed = replace(packing, constraints=packing.constraints + Constraints(limits=aims))
        labels, _ = _clear(aimed, choices, labels)
    if not packing.constraints.limits:
        return choices, labels
    kicks = _KICKS if len(labels) * packing.n_territories > _TINY else 0
    labels, cleared = _clear(packing, choices, labels, kicks // 4)
    for width in _WIDTHS[1:]:
        if cleared or not _can_widen(packing, choices):
            break
        choices = packing.choices(width)
        labels, cleared = _clear(packing, choices, labels, kicks)
    return choices, labels


def _separate(packing: Packing, choices: Choices, labels: IntArray) -> IntArray:
    """Give each broken ``apart`` to the chains, as a limit of one on a count of its stops."""
    one_each, limits = np.ones(packing.n_territories), list[Limit]()
    for _ in range(_SEPARATIONS):
        broken = [link for link in packing.constraints.apart if _meet(packing, labels, link)]
        for link in broken:
            counted = np.zeros(len(packing.bundle_of))
            counted[link.stops] = 1.0
            limits.append(Limit(link.name, counted, one_each))
        if not broken or len(limits) * len(labels) > _MOST_CHOICES:
            break
        stricter = replace(packing, constraints=packing.constraints + Constraints(tuple(limits)))
        labels, cleared = clear_excess(stricter.limits, choices, labels)
        if not cleared:
            break
    return labels


def _meet(packing: Packing, labels: IntArray, link: Link) -> bool:
    return len(np.unique(labels[packing.bundle_of[link.stops]])) < len(np.unique(link.stops))


def _clear(
    packing: Packing, choices: Choices, labels: IntArray, kicks: int = 0
) -> tuple[IntArray, bool]:
    if len(labels) >= _LARGE_TERRITORY * packing.n_territories:
        labels = shift_in_bulk(packing.limits, choices, labels)
        if _can_widen(packing, choices) and is_far_from_legal(packing.limits, labels):
            return labels, False
    return clear_excess(packing.limits, choices, labels, kicks)


def _can_widen(packing: Packing, choices: Choices) -> bool:
    bundles, width = choices.territories.shape
    wider = next((each for each in _WIDTHS if each > width), None)
    return bool(wider and width < packing.n_territories and wider * bundles <= _MOST_CHOICES)


def _fill_empty_territories(packing: Packing, labels: IntArray, points: FloatArray) -> None:
    """Move one whole address into each empty territory, where the rules allow it."""
    empty = np.flatnonzero(np.bincount(labels, minlength=packing.n_territories) == 0)
    if not len(empty):
        return
    choices, members = packing.choices(_WIDTHS[1]), packing.members(labels)
    for territory in empty.tolist():
        bundles, ranks = np.nonzero(choices.territories == territory)
        willing = bundles[np.argsort(choices.regrets[bundles, ranks])[:50]].tolist()
        for bundle in willing + max(members, key=len)[:50]:
            source = labels[bundle]
            own = np.array(members[source])
            here = (points[own] == points[bundle]).all(axis=1)
            leave, stay = own[here].tolist(), own[~here].tolist()
            if not stay or not packing.may_enter(leave, territory):
                continue
            if not (packing.excess(territory, leave) or packing.excess(source, stay)):
                members[territory], members[source], labels[leave] = leave, stay, territory
                break


def _reason(constraints: Constraints, n_territories: int) -> str:
    kinds = vars(replace(constraints.hard, must_serve=())).values()
    names = dict.fromkeys(f"“{rule.name}”" for rules in kinds for rule in rules)
    return f"The stops do not go into {count(n_territories, 'trip')} under {listing(names)}."
