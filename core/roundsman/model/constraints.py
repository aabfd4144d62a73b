"""Rules as the solvers and the checker see them: arrays over the stops.

A fleet may have no end, so a rule's array over vehicles stops after the last that it tells apart,
with one entry for all the rest. Read it through `Limit.upper_for` and `Ban.allows`. EM and rounding
work on territories: `Constraints.for_territories` gives them arrays with exactly K entries.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from roundsman._support.arrays import BoolArray, FloatArray, IntArray

# A sum may pass its bound by this share of the bound, so that 0.1 + 0.1 + 0.1 fits in 0.3.
TOLERANCE = 1e-10
CAPACITY, BALANCE = "capacity", "balance"  # the names of the built-in limits


@dataclass(frozen=True, eq=False)
class Limit:
    """``lower ≤ Σ values ≤ upper`` over the stops of each trip that is driven. EM prices it."""

    name: str
    values: FloatArray  # (N,) of either sign
    upper: FloatArray  # over vehicles; inf for none
    lower: float = -np.inf
    negated: bool = False  # a floor for each vehicle, held as a ceiling on minus the values

    def upper_for(self, vehicles: IntArray) -> FloatArray:
        return self.upper.take(vehicles, mode="clip")


@dataclass(frozen=True, eq=False)
class Ban:
    """These stops may ride only on the vehicles marked in ``allowed``: a pin, or an ``only``."""

    name: str
    stops: IntArray
    allowed: BoolArray  # over vehicles

    def allows(self, vehicles: IntArray) -> BoolArray:
        return self.allowed.take(vehicles, mode="clip")


@dataclass(frozen=True, eq=False)
class Link:
    """Stops that all share one trip (together), or of which no two do (apart)."""

    name: str
    stops: IntArray


@dataclass(frozen=True, eq=False)
class Distinct:
    """Bounds on the number of different codes on each trip that is driven."""

    name: str
    codes: IntArray  # (N,) from 0; −1 for a stop that does not count
    upper: float = np.inf
    lower: float = 0.0


@dataclass(frozen=True, eq=False)
class TripRule:
    """A user's function of one trip's stops, in any order: zero or less is legal."""

    name: str
    excess: Callable[[IntArray], float]


@dataclass(frozen=True, eq=False)
class Penalty:
    """A preference: given K, an (N, K) array that is taken off the log-probabilities."""

    name: str
    values: Callable[[int], FloatArray]


@dataclass(frozen=True, eq=False)
class Required:
    """Stops that may not be left out."""

    name: str
    stops: IntArray


@dataclass(frozen=True, eq=False)
class Hold:
    """A territory's mean stays at this place."""

    name: str
    territory: int  # from 0
    position: tuple[float, ...]  # in the stops' coordinates


@dataclass(frozen=True, eq=False)
class UserUpdate:
    """A user's function from the mixture after an M-step to the one to use."""

    name: str
    function: Callable[[Any], Any]


@dataclass(frozen=True, eq=False)
class Constraints:
    """Which stops may share a trip, and on which vehicle; and what only steers EM."""

    limits: tuple[Limit, ...] = ()
    bans: tuple[Ban, ...] = ()
    together: tuple[Link, ...] = ()
    apart: tuple[Link, ...] = ()
    distinct: tuple[Distinct, ...] = ()
    trip_rules: tuple[TripRule, ...] = ()
    must_serve: tuple[Required, ...] = ()
    penalties: tuple[Penalty, ...] = ()
    holds: tuple[Hold, ...] = ()
    updates: tuple[UserUpdate, ...] = ()

    def __bool__(self) -> bool:
        return any(vars(self).values())

    def __add__(self, other: "Constraints") -> "Constraints":
        return Constraints(**{kind: own + vars(other)[kind] for kind, own in vars(self).items()})

    @property
    def hard(self) -> "Constraints":
        """Those that a plan can break."""
        return replace(self, penalties=(), holds=(), updates=())

    @property
    def names_vehicles(self) -> bool:
        """Whether it matters which vehicle drives a trip."""
        return bool(self.bans) or any(len(set(limit.upper)) > 1 for limit in self.limits)

    def for_territories(self, vehicles: IntArray) -> "Constraints":
        """The same rules over K territories, where territory ``k`` goes to ``vehicles[k]``."""
        limits = tuple(replace(limit, upper=limit.upper_for(vehicles)) for limit in self.limits)
        bans = tuple(replace(b, allowed=b.allows(vehicles)) for b in self.bans)
        return replace(self, limits=limits, bans=bans)

    def access(self, n_stops: int, n_vehicles: int) -> tuple[IntArray, BoolArray]:
        """All bans in one table: stop ``i`` may ride on ``v`` if ``allowed[kinds[i], v]``.

        Returns ``kinds`` (N,) and ``allowed`` (kinds, vehicles). Kind 0 may ride on any.
        """
        kinds = np.zeros(n_stops, dtype=np.int64)
        allowed = [np.ones(n_vehicles, dtype=bool)]
        for ban in self.bans:
            before, which = np.unique(kinds[ban.stops], return_inverse=True)
            kinds[ban.stops] = len(allowed) + which
            permitted = ban.allows(np.arange(n_vehicles))
            allowed += [allowed[kind] & permitted for kind in before]
        return kinds, np.array(allowed)

    def pinned(self, n_stops: int, n_vehicles: int) -> IntArray:
        """(N,) the one vehicle that the bans leave each stop, or −1."""
        kinds, allowed = self.access(n_stops, n_vehicles)
        only = np.where(allowed.sum(axis=1) == 1, allowed.argmax(axis=1), -1)
        only[0] = -1
        return only[kinds]

    def bundles(self, n_stops: int) -> IntArray:
        """(N,) numbers from 0, shared by stops that a chain of ``together`` rules joins."""
        if not self.together:
            return np.arange(n_stops)
        stops = np.concatenate([link.stops for link in self.together])
        firsts = np.concatenate([link.stops[:1].repeat(len(link.stops)) for link in self.together])
        joins = coo_array((np.ones(len(stops)), (firsts, stops)), shape=(n_stops, n_stops))
        return connected_components(joins, directed=False)[1].astype(np.int64)
