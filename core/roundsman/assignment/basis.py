"""The state of the simplex method on K-means' programme, and the linear algebra that updates it.

There is one equation for each load that has a bound, and as many unknowns. Each is either a load
that is free to vary at a fixed price, or the share of a stop that lies away from its home. A stop's
home takes whatever its other shares leave, so stops need no equations of their own.
"""

from typing import NamedTuple

import numpy as np

from roundsman._support.arrays import FloatArray, IntArray
from roundsman._support.compiled import kernel
from roundsman.assignment.blocks import INNER
from roundsman.assignment.programme import Programme
from roundsman.assignment.scores import BANNED

LOAD = -1  # in place of a stop, for an unknown that is a load
NOISE = 1e-13  # an entry of the inverse this small is rounding


class Basis(NamedTuple):
    """Loads are listed territory by territory, and counted in the programme's ``load_unit``."""

    territories: IntArray  # (N, T)
    scores: FloatArray  # (N, T) times the stop's weight
    amounts: FloatArray  # (N, L) what the whole stop adds to each load
    homes: IntArray  # (N,) a place among the stop's candidates
    n_away: IntArray  # (N,) how many of its shares are unknowns

    first_loads: IntArray  # (K + 1,)
    limits: IntArray  # by load
    prices: FloatArray
    fines: FloatArray
    lower: FloatArray
    upper: FloatArray
    sides: IntArray  # +1 held on its upper bound, −1 on its lower, 0 an unknown

    stops: IntArray  # by unknown: the stop, or `LOAD`
    places: IntArray  # the stop's candidate, or the load
    values: FloatArray
    least: FloatArray  # the range in which a value agrees with the prices
    most: FloatArray
    inverse: FloatArray  # (loads, unknowns)
    column: FloatArray  # how fast each unknown falls as the one that is coming in rises


def make_basis(programme: Programme, prices: FloatArray) -> Basis:
    """Every stop whole in its best territory at these prices, and every load an unknown."""
    bounds, unit = programme.bounds, programme.load_unit
    prices = np.clip(prices, -programme.fines, programme.fines)
    homes = programme.priced_scores(prices).argmax(axis=1)
    loads = programme.loads(np.eye(programme.scores.shape[1])[homes])
    territories, limits = np.nonzero((np.isfinite(bounds.lower) | np.isfinite(bounds.upper)).T)

    def by_load(array: FloatArray) -> FloatArray:
        return np.asarray(np.broadcast_to(array, prices.shape)[limits, territories])

    weighted = programme.scores * programme.weights[:, None]
    inverse = np.zeros((len(limits), len(limits)))
    np.fill_diagonal(inverse, -1.0)
    return Basis(
        territories=programme.territories,
        scores=np.where(programme.scores > BANNED / 2, weighted, BANNED),
        amounts=np.ascontiguousarray(programme.weights[:, None] * programme.rates / unit.T),
        homes=homes,
        n_away=np.zeros(len(homes), dtype=np.int64),
        first_loads=np.searchsorted(territories, np.arange(prices.shape[1] + 1)),
        limits=limits.copy(),
        prices=by_load(prices * unit),
        fines=by_load(programme.fines * unit),
        lower=by_load(bounds.lower / unit),
        upper=by_load(bounds.upper / unit),
        sides=np.zeros(len(limits), dtype=np.int64),
        stops=np.full(len(limits), LOAD),
        places=np.arange(len(limits)),
        values=by_load(loads / unit),
        least=by_load(np.where(prices > 0, bounds.upper, bounds.lower) / unit),
        most=by_load(np.where(prices < 0, bounds.lower, bounds.upper) / unit),
        inverse=inverse,
        column=np.empty(len(limits)),
    )


def prices_of(basis: Basis) -> FloatArray:
    """(L, K) for each ``load_unit``."""
    counts = np.diff(basis.first_loads)
    prices = np.zeros((basis.amounts.shape[1], len(counts)))
    prices[basis.limits, np.repeat(np.arange(len(counts)), counts)] = basis.prices
    return prices


def shares_of(basis: Basis, programme: Programme) -> FloatArray:
    """(N, T)"""
    away = basis.stops != LOAD
    return programme.shares(basis.homes, basis.stops[away], basis.places[away], basis.values[away])


@kernel(**INNER)
def fill_column(basis: Basis, stop: int, place: int) -> None:
    """For the share of this stop in this candidate or, if the stop is `LOAD`, for that load."""
    column, inverse = basis.column, basis.inverse
    if stop == LOAD:
        for unknown in range(len(column)):
            column[unknown] = -inverse[place, unknown]
        return
    for unknown in range(len(column)):
        column[unknown] = 0.0
    for candidate, sign in ((place, 1.0), (basis.homes[stop], -1.0)):
        territory = basis.territories[stop, candidate]
        for load in range(basis.first_loads[territory], basis.first_loads[territory + 1]):
            amount = sign * basis.amounts[stop, basis.limits[load]]
            for unknown in range(len(column) if amount else 0):
                column[unknown] += amount * inverse[load, unknown]


@kernel(**INNER)
def advance(basis: Basis, amount: float) -> None:
    """Raise what `fill_column` was last called for."""
    for unknown in range(len(basis.values)):
        basis.values[unknown] -= amount * basis.column[unknown]


@kernel(**INNER)
def exchange(basis: Basis, leaving: int) -> None:
    """Update the inverse: what `fill_column` was last called for takes this unknown's place."""
    column, inverse = basis.column, basis.inverse
    for load in range(len(column)):
        entry = inverse[load, leaving]
        if abs(entry) > NOISE:
            entry /= column[leaving]
            for unknown in range(len(column)):
                inverse[load, unknown] -= entry * column[unknown]
            inverse[load, leaving] = entry
        elif entry:
            inverse[load, leaving] = 0.0


@kernel(**INNER)
def rehome(basis: Basis, share: int) -> None:
    """Make this share's territory the stop's home. The unknown becomes the old home's share."""
    stop, inverse = basis.stops[share], basis.inverse
    basis.homes[stop], basis.places[share] = basis.places[share], basis.homes[stop]
    basis.values[share] = 1 - basis.values[share]
    for load in range(len(inverse)):
        inverse[load, share] = -inverse[load, share]
    for other in range(len(inverse)):
        if basis.stops[other] == stop and other != share:
            basis.values[share] -= basis.values[other]
            for load in range(len(inverse)):
                inverse[load, share] -= inverse[load, other]
