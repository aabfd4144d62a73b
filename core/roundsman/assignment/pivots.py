"""K-means' linear programme by the dual simplex method, starting from the last prices.

Every stop lies only where it is best at the prices of the moment. Each pivot takes the load or
share that is farthest out of its range, and slides the prices in the one direction that keeps the
split stops split. Stops cross borders whole on the way, until one has to be split to mend the rest,
or a price reaches zero or the fine. Once nothing is out of range, the memberships are optimal.
"""

from typing import NamedTuple

import numpy as np

from roundsman._support.arrays import FloatArray, IntArray
from roundsman._support.compiled import kernel
from roundsman.assignment.basis import (
    LOAD,
    NOISE,
    Basis,
    advance,
    exchange,
    fill_column,
    make_basis,
    prices_of,
    rehome,
    shares_of,
)
from roundsman.assignment.blocks import INNER, LEAN, as_int
from roundsman.assignment.programme import Programme
from roundsman.assignment.scores import BANNED

NEGLIGIBLE = 1e-10  # of a stop
LEAST_PIVOT = 1e-9
PIVOTS_PER_LOAD = 50


class Slide(NamedTuple):
    """Working space for one pivot."""

    direction: FloatArray  # by load: how fast its price rises, at most 1
    moving: IntArray  # by territory: how many of its prices do
    lengths: FloatArray  # a heap of how far the prices can slide before a stop crosses a border
    queued: IntArray  # those stops
    rivals: IntArray  # by stop: the candidate that it would cross to
    staying: FloatArray  # by stop: the share that is left at home


def solve_by_pivots(
    programme: Programme, prices: FloatArray
) -> tuple[FloatArray, FloatArray] | None:
    """The (N, T) shares and the prices; None if rounding errors or ties got the better of it."""
    basis = make_basis(programme, prices)
    lengths, staying = np.empty((2, len(basis.homes)))
    queued, rivals = np.empty((2, len(basis.homes)), dtype=np.int64)
    moving = np.empty(prices.shape[1], dtype=np.int64)
    slide = Slide(np.empty(len(basis.prices)), moving, lengths, queued, rivals, staying)
    if not _optimise(basis, slide, PIVOTS_PER_LOAD * (len(basis.prices) + 1)):
        return None
    shares, unit = shares_of(basis, programme), programme.load_unit
    prices = prices_of(basis) / unit
    loads = programme.loads(shares)
    misses = (loads - programme.bounds.targets(prices, loads)) / unit
    fined = (np.abs(prices) >= programme.fines * (1 - 1e-12)) & (misses * prices > 0)
    return (shares, prices) if (fined | (np.abs(misses) < 100 * NEGLIGIBLE)).all() else None


@kernel(**LEAN)
def _optimise(basis: Basis, slide: Slide, most_pivots: int) -> bool:
    for _ in range(most_pivots):
        leaving = _farthest_out(basis, slide.staying)
        if leaving < 0:
            return True
        too_low = basis.values[leaving] < basis.least[leaving]
        target = basis.least[leaving] if too_low else basis.most[leaving]
        _release(basis, slide, leaving, 1.0 if too_low else -1.0)
        length, load = _first_price_to_stop(basis, slide)
        length, stop = _cross_borders(basis, slide, leaving, target, length)
        if length == np.inf:
            return False
        for each in range(len(basis.prices)):
            price = basis.prices[each] + length * slide.direction[each]
            basis.prices[each] = price if price * basis.sides[each] >= 0 else 0.0
        place = load if stop == LOAD else slide.rivals[stop]
        fill_column(basis, stop, place)
        amount = (basis.values[leaving] - target) / basis.column[leaving]
        advance(basis, amount)
        exchange(basis, leaving)
        basis.stops[leaving], basis.places[leaving], basis.values[leaving] = stop, place, amount
        if stop == LOAD:
            _free_load(basis, leaving, slide.direction[load])
        else:
            basis.n_away[stop] += 1
            basis.least[leaving], basis.most[leaving] = 0.0, np.inf
    return False


@kernel(**INNER)
def _farthest_out(basis: Basis, staying: FloatArray) -> int:
    """The unknown to mend, or −1. A home's share below zero is made an unknown first."""
    stops, values = basis.stops, basis.values
    for stop in stops:
        if stop != LOAD:
            staying[stop] = 1.0
    for unknown in range(len(stops)):
        if stops[unknown] != LOAD:
            staying[stops[unknown]] -= values[unknown]
    farthest, distance, at_home = -1, NEGLIGIBLE, False
    for unknown in range(len(stops)):
        out = max(basis.least[unknown] - values[unknown], values[unknown] - basis.most[unknown])
        if out > distance:
            farthest, distance, at_home = unknown, out, False
        if stops[unknown] != LOAD and -staying[stops[unknown]] > distance:
            farthest, distance, at_home = unknown, -staying[stops[unknown]], True
    if at_home:
        rehome(basis, farthest)
    return farthest


@kernel(**INNER)
def _release(basis: Basis, slide: Slide, leaving: int, sign: float) -> None:
    """Fix this unknown at the end of its range, and find the direction that this opens."""
    stop, place = basis.stops[leaving], basis.places[leaving]
    if stop == LOAD:
        price = basis.prices[place]
        basis.sides[place] = 1 if price > 0 or (price == 0 and sign < 0) else -1
    else:
        basis.n_away[stop] -= 1
    fastest = 1.0
    for territory in range(len(slide.moving)):
        slide.moving[territory] = 0
        for load in range(basis.first_loads[territory], basis.first_loads[territory + 1]):
            slide.direction[load] = 0.0
            if basis.sides[load] and abs(basis.inverse[load, leaving]) > NOISE:
                slide.direction[load] = sign * basis.inverse[load, leaving]
                slide.moving[territory] += 1
                fastest = max(fastest, abs(slide.direction[load]))
    for load in range(len(slide.direction)):
        slide.direction[load] /= fastest


@kernel(**INNER)
def _first_price_to_stop(basis: Basis, slide: Slide) -> tuple[float, int]:
    """How far the prices can slide before one reaches zero or its fine, and whose it is."""
    shortest, first = np.inf, as_int(0)
    for load in range(len(basis.prices)):
        outwards, size = basis.sides[load] * slide.direction[load], abs(basis.prices[load])
        if abs(outwards) > LEAST_PIVOT:
            length = (basis.fines[load] - size if outwards > 0 else size) / abs(outwards)
            if length < shortest:
                shortest, first = max(length, 0.0), load
    return shortest, first


@kernel(**INNER)
def _cross_borders(
    basis: Basis, slide: Slide, leaving: int, target: float, longest: float
) -> tuple[float, int]:
    """Move whole stops while that does not overshoot the target.

    Returns how far the prices slide, and the stop to split there: `LOAD` if that is ``longest``.
    """
    size = as_int(0)
    for stop in range(len(basis.homes)):
        length = _next_border(basis, slide, stop)
        if length < longest:
            slide.lengths[size], slide.queued[size] = length, stop
            size += 1
    for top in range(size // 2 - 1, -1, -1):
        _sift(slide, top, size)
    for _ in range(size * basis.territories.shape[1]):  # rounding could send a stop to and fro
        if slide.lengths[0] >= longest:
            break
        stop = slide.queued[0]
        if basis.n_away[stop]:
            return slide.lengths[0], stop
        fill_column(basis, stop, slide.rivals[stop])
        if abs(basis.column[leaving]) > abs(basis.values[leaving] - target) - NEGLIGIBLE:
            return slide.lengths[0], stop
        advance(basis, 1.0)
        basis.homes[stop] = slide.rivals[stop]
        slide.lengths[0] = max(_next_border(basis, slide, stop), slide.lengths[0])
        _sift(slide, as_int(0), size)
    return longest, as_int(LOAD)


@kernel(inline="always")
def _next_border(basis: Basis, slide: Slide, stop: int) -> float:
    """How far the prices slide before a rival overtakes the stop's home. Notes the rival."""
    first, home = basis.first_loads, basis.homes[stop]
    own, shortest = basis.territories[stop, home], np.inf
    for place in range(basis.territories.shape[1]):
        rival = basis.territories[stop, place]
        lead = basis.scores[stop, home] - basis.scores[stop, place]
        if lead < -BANNED / 2 and place != home and slide.moving[own] + slide.moving[rival]:
            gain = 0.0
            for territory, sign in ((own, 1.0), (rival, -1.0)):
                for load in range(first[territory], first[territory + 1]):
                    amount = sign * basis.amounts[stop, basis.limits[load]]
                    lead -= amount * basis.prices[load]
                    gain += amount * slide.direction[load]
            if gain > LEAST_PIVOT and lead < shortest * gain:
                shortest, slide.rivals[stop] = max(lead, 0.0) / gain, place
    return shortest


@kernel(**INNER)
def _sift(slide: Slide, top: int, size: int) -> None:
    lengths, queued = slide.lengths, slide.queued
    while 2 * top + 1 < size:
        child = 2 * top + 1
        if child + 1 < size and lengths[child + 1] < lengths[child]:
            child += 1
        if lengths[top] <= lengths[child]:
            return
        lengths[top], lengths[child] = lengths[child], lengths[top]
        queued[top], queued[child] = queued[child], queued[top]
        top = child


@kernel(**INNER)
def _free_load(basis: Basis, unknown: int, direction: float) -> None:
    """Let a load leave its bound: inwards at a price of zero, or outwards at the fine."""
    load = basis.places[unknown]
    side, least, most = basis.sides[load], basis.lower[load], basis.upper[load]
    basis.values[unknown] += most if side > 0 else least
    basis.prices[load], basis.sides[load] = 0.0, 0
    if side * direction > 0:
        basis.prices[load] = side * basis.fines[load]
        least, most = (most, np.inf) if side > 0 else (-np.inf, least)
    basis.least[unknown], basis.most[unknown] = least, most
