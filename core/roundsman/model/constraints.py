"""Constraints: which stops may share a trip, and on which vehicle.

Each is a `Constraint`, which gives its violation, its linear form and its description. EM, rounding
and advice go by those. The checker and the route search read only the arrays, and evaluate them in
code of their own, so that a mistake here cannot make a plan legal.

A fleet may have no end, so an array over vehicles stops after the last that it tells apart, with
one entry for all the rest. Read it through `Limit.upper_for` and `Ban.allows`. EM and rounding work
on territories: `Constraints.for_territories` gives them arrays with exactly K entries.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from roundsman._support.arrays import BoolArray, FloatArray, IntArray
from roundsman._support.phrases import count, listing, number

# A sum may pass its bound by this share of the bound, so that 0.1 + 0.1 + 0.1 fits in 0.3.
TOLERANCE = 1e-10
BALANCE_BAND = 0.05  # balanced work lies within this share of an even split, or within one stop
CAPACITY, BALANCE = "capacity", "balance"  # the names of the built-in limits
# The names of the limits that are not sums over a trip, as the checker's faults have them.
CLOSED_LEGS, MAX_DISTANCE, DAYS_DISTANCE = "closed legs", "max distance", "day's distance"
WINDOWS, HOURS, SHIFT, BREAK = "windows", "hours", "shift", "break"
_MOVES_TRIED = 40  # on a constraint that has to be asked about one trip at a time


@dataclass(frozen=True, eq=False)
class Labelling:
    """Stops shared among T trips. A trip without stops is not driven, and so breaks nothing."""

    labels: IntArray  # (N,) each stop's trip, or −1 if it is left out
    vehicles: IntArray  # (T,) who drives each trip, from 0
    name: Callable[[int], str] = lambda vehicle: str(vehicle + 1)  # of a vehicle, in descriptions

    @cached_property
    def sizes(self) -> IntArray:
        return np.bincount(self.labels[self.labels >= 0], minlength=len(self.vehicles))

    @cached_property
    def trips(self) -> list[IntArray]:
        """Each trip's stops, in rising order."""
        served = np.argsort(self.labels, kind="stable")[len(self.labels) - self.sizes.sum() :]
        return np.split(served, np.cumsum(self.sizes))[:-1]

    def totals(self, values: FloatArray) -> FloatArray:
        """(T,) the sums of the stops' (N,) values."""
        return np.bincount(self.labels + 1, values, len(self.vehicles) + 1)[1:].astype(np.float64)


class Description(NamedTuple):
    """How a plan stands under one constraint."""

    sentence: str
    tight: bool = False  # some trip is at the bound


class Subset(NamedTuple):
    """Some of the stops, numbered anew."""

    old: IntArray  # for each new number, the old one; −1 for a stop that counts for nothing
    new: IntArray  # for each old number, the new one, or −1


class Constraint(ABC):
    """A condition that every driven trip must meet.

    A new kind needs a ``name`` and `violation`; the other methods make it faster, or say more. Put
    it among the others with `Constraints.of`.
    """

    name: str
    kind: ClassVar[str] = "others"  # the field of `Constraints` that holds it

    @abstractmethod
    def violation(self, stops: IntArray, vehicle: int) -> float:
        """How far a trip of one stop or more, in any order, is from legal. Zero is legal."""

    def linear(self) -> "tuple[Limit | Ban | Together, ...]":
        """What EM can keep of it: conditions on the memberships that every legal plan meets.

        Those three kinds are linear themselves, so EM takes them as they are.
        """
        return ()

    def describe(self, plan: Labelling) -> Description:
        """For a plan that has at least one trip."""
        return Description(f"Broken on {count(int((self.violations(plan) > 0).sum()), 'trip')}.")

    def violations(self, plan: Labelling) -> FloatArray:
        """(T,) the `violation` of every trip."""
        trips = zip(plan.trips, plan.vehicles.tolist(), strict=True)
        return np.array([self.violation(own, v) if len(own) else 0.0 for own, v in trips])

    def forbids(self, plan: Labelling, stops: IntArray, targets: IntArray) -> BoolArray:
        """Whether each of ``stops``, moved alone to its trip in ``targets``, would break it.

        Put the moves that matter most first, since only the first few may be tried.
        """
        forbidden = np.zeros(len(stops), dtype=bool)
        for move, (stop, target) in enumerate(zip(stops[:_MOVES_TRIED], targets, strict=False)):
            source = plan.labels[stop]
            changed = {
                source: np.setdiff1d(plan.trips[source], stop),
                target: np.append(plan.trips[target], stop),
            }
            forbidden[move] = any(
                len(own) and self.violation(own, plan.vehicles[trip]) > 0
                for trip, own in changed.items()
            )
        return forbidden

    def among(self, subset: Subset) -> "Constraint":
        """The same constraint over these stops alone."""
        return _Renumbered(self.name, self, stops=subset.old)


@dataclass(frozen=True, eq=False)
class Limit(Constraint):
    """``lower ≤ Σ values ≤ upper`` over the stops of each trip that is driven. EM prices it."""

    kind = "limits"
    name: str
    values: FloatArray  # (N,) of either sign
    upper: FloatArray  # over vehicles; inf for none
    lower: float = -np.inf
    negated: bool = False  # a floor for each vehicle, held as a ceiling on minus the values

    def upper_for(self, vehicles: IntArray) -> FloatArray:
        return self.upper.take(vehicles, mode="clip")

    def violation(self, stops: IntArray, vehicle: int) -> float:
        return float(self._beyond(np.array(self.values[stops].sum()), np.array(vehicle)))

    def describe(self, plan: Labelling) -> Description:
        driven = plan.sizes > 0
        totals = plan.totals(self.values)[driven]
        room = np.minimum(self.upper_for(plan.vehicles[driven]) - totals, totals - self.lower)
        return Description(spread(totals), bool(room.min() <= 1e-9 * np.abs(totals).max()))

    def violations(self, plan: Labelling) -> FloatArray:
        return np.where(plan.sizes > 0, self._beyond(plan.totals(self.values), plan.vehicles), 0.0)

    def forbids(self, plan: Labelling, stops: IntArray, targets: IntArray) -> BoolArray:
        totals, moved, sources = plan.totals(self.values), self.values[stops], plan.labels[stops]
        at_source = self._beyond(totals[sources] - moved, plan.vehicles[sources])
        at_target = self._beyond(totals[targets] + moved, plan.vehicles[targets])
        return (at_target > 0) | ((at_source > 0) & (plan.sizes[sources] > 1))

    def among(self, subset: Subset) -> Self:
        return replace(self, values=np.where(subset.old >= 0, self.values[subset.old], 0.0))

    def _beyond(self, totals: FloatArray, vehicles: IntArray) -> FloatArray:
        beyond = np.maximum(totals - self.upper_for(vehicles), self.lower - totals)
        return np.where(beyond > TOLERANCE * np.abs(totals), beyond, 0.0)


@dataclass(frozen=True, eq=False)
class Link(Constraint):
    """A constraint on the stops that it lists, whose violation is a number of those stops."""

    name: str
    stops: IntArray

    @abstractmethod
    def _misplaced(self, aboard: Any, vehicles: Any) -> Any:
        """The violation of a trip with so many of its stops aboard. Both may be arrays."""

    def violation(self, stops: IntArray, vehicle: int) -> float:
        aboard = len(set(self.stops.tolist()).intersection(stops.tolist()))
        return float(self._misplaced(aboard, vehicle))

    def violations(self, plan: Labelling) -> FloatArray:
        aboard = np.bincount(self._trips(plan), minlength=len(plan.vehicles))
        return np.asarray(self._misplaced(aboard, plan.vehicles), dtype=np.float64)

    def describe(self, plan: Labelling) -> Description:
        trips = self._trips(plan)
        if not len(trips):
            return Description(f"{count(len(self.stops), 'stop')}, left out.")
        vehicles = list(map(plan.name, np.unique(plan.vehicles[trips]).tolist()))
        where = f"vehicle{'s' * (len(vehicles) > 1)} {listing(vehicles)}"
        return Description(f"{count(len(trips), 'stop')} on {where}.")

    def among(self, subset: Subset) -> Self:
        stops = subset.new[self.stops]
        return replace(self, stops=stops[stops >= 0])

    def _trips(self, plan: Labelling) -> IntArray:
        """The trip of each of its stops that is served."""
        trips = plan.labels[np.unique(self.stops)]
        return trips[trips >= 0]


@dataclass(frozen=True, eq=False)
class Ban(Link):
    """These stops may ride only on the vehicles marked in ``allowed``: a pin, or an ``only``."""

    kind = "bans"
    allowed: BoolArray  # over vehicles

    def allows(self, vehicles: IntArray) -> BoolArray:
        return self.allowed.take(vehicles, mode="clip")

    def _misplaced(self, aboard: Any, vehicles: Any) -> Any:
        return aboard * ~self.allows(vehicles)

    def forbids(self, plan: Labelling, stops: IntArray, targets: IntArray) -> BoolArray:
        return np.isin(stops, self.stops) & ~self.allows(plan.vehicles[targets])


class Together(Link):
    """Stops that all share one trip: a must-link. EM gives them the same memberships."""

    kind = "together"

    def _misplaced(self, aboard: Any, vehicles: Any) -> Any:
        return -aboard % max(len(np.unique(self.stops)), 1)

    def forbids(self, plan: Labelling, stops: IntArray, targets: IntArray) -> BoolArray:
        return np.isin(stops, self.stops)


class Apart(Link):
    """Stops of which no two share a trip: a cannot-link."""

    kind = "apart"

    def _misplaced(self, aboard: Any, vehicles: Any) -> Any:
        return aboard - (aboard > 0)

    def forbids(self, plan: Labelling, stops: IntArray, targets: IntArray) -> BoolArray:
        return np.isin(stops, self.stops) & np.isin(targets, self._trips(plan))


@dataclass(frozen=True, eq=False)
class Distinct(Constraint):
    """Bounds on the number of different codes on each trip that is driven."""

    kind = "distinct"
    name: str
    codes: IntArray  # (N,) from 0; −1 for a stop that does not count
    upper: float = np.inf
    lower: float = 0.0

    def violation(self, stops: IntArray, vehicle: int) -> float:
        variety = len(set(self.codes[stops].tolist()) - {-1})
        return max(variety - self.upper, self.lower - variety, 0)

    def describe(self, plan: Labelling) -> Description:
        variety = self._variety(plan)[plan.sizes > 0]
        tight = variety.max() >= self.upper or 0 < variety.min() <= self.lower
        return Description(spread(variety), bool(tight))

    def forbids(self, plan: Labelling, stops: IntArray, targets: IntArray) -> BoolArray:
        codes = self.codes[stops]
        new_there = (codes >= 0) & ~np.isin(codes * len(plan.vehicles) + targets, self._pairs(plan))
        return np.asarray(new_there & (self._variety(plan)[targets] >= self.upper))

    def among(self, subset: Subset) -> Self:
        return replace(self, codes=np.where(subset.old >= 0, self.codes[subset.old], -1))

    def _pairs(self, plan: Labelling) -> IntArray:
        """``code * T + trip``, once for each code on each trip."""
        counted = (self.codes >= 0) & (plan.labels >= 0)
        return np.unique(self.codes[counted] * len(plan.vehicles) + plan.labels[counted])

    def _variety(self, plan: Labelling) -> FloatArray:
        n_trips = len(plan.vehicles)
        return np.bincount(self._pairs(plan) % n_trips, minlength=n_trips).astype(np.float64)


@dataclass(frozen=True, eq=False)
class TripRule(Constraint):
    """A user's function of one trip's stops, in any order: zero or less is legal."""

    kind = "trip_rules"
    name: str
    excess: Callable[[IntArray], float]

    def violation(self, stops: IntArray, vehicle: int) -> float:
        return max(self.excess(stops), 0.0)

    def describe(self, plan: Labelling) -> Description:
        worst = max(self.excess(stops) for stops in plan.trips if len(stops))
        return Description(f"The worst trip scores {number(worst)}.")

    def among(self, subset: Subset) -> Self:
        return replace(self, excess=partial(_by_old_numbers, self.excess, subset.old))


@dataclass(frozen=True, eq=False)
class _Renumbered(Constraint):
    """Any constraint, for stops or vehicles that have been given other numbers."""

    name: str
    original: Constraint
    stops: IntArray | None = None  # the old number of each
    vehicles: IntArray | None = None

    def violation(self, stops: IntArray, vehicle: int) -> float:
        vehicle = vehicle if self.vehicles is None else self.vehicles[vehicle]
        violation = partial(self.original.violation, vehicle=vehicle)
        if self.stops is None:
            return violation(stops)
        return _by_old_numbers(violation, self.stops, stops)


def _by_old_numbers(measure: Callable[[IntArray], float], old: IntArray, stops: IntArray) -> float:
    counted = old[stops][old[stops] >= 0]
    return measure(counted) if len(counted) else 0.0


def spread(totals: FloatArray) -> str:
    """A sentence on the least and the most that any trip has."""
    least, most = number(totals.min()), number(totals.max())
    return f"Every trip has {most}." if least == most else f"Trips have {least} to {most}."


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
    together: tuple[Together, ...] = ()
    apart: tuple[Apart, ...] = ()
    distinct: tuple[Distinct, ...] = ()
    trip_rules: tuple[TripRule, ...] = ()
    must_serve: tuple[Required, ...] = ()
    penalties: tuple[Penalty, ...] = ()
    holds: tuple[Hold, ...] = ()
    updates: tuple[UserUpdate, ...] = ()
    others: tuple[Constraint, ...] = ()  # of kinds that the checker and the search do not know

    @classmethod
    def of(cls, *constraints: Constraint) -> "Constraints":
        """These constraints and their linear forms, each in the field for its kind."""
        fields: dict[str, list[Any]] = {}
        for constraint in constraints:
            for each in (*constraint.linear(), constraint):
                fields.setdefault(each.kind, []).append(each)
        return cls(**{kind: tuple(own) for kind, own in fields.items()})

    def __bool__(self) -> bool:
        return any(vars(self).values())

    def __add__(self, other: "Constraints") -> "Constraints":
        return Constraints(**{kind: own + vars(other)[kind] for kind, own in vars(self).items()})

    @property
    def hard(self) -> "Constraints":
        """Those that a plan can break."""
        return replace(self, penalties=(), holds=(), updates=())

    @property
    def on_trips(self) -> tuple[Constraint, ...]:
        """Every constraint that a trip can break."""
        return (*self.limits, *self.bans, *self.together, *self.nonlinear)

    @property
    def nonlinear(self) -> tuple[Constraint, ...]:
        """Those that EM cannot keep by itself, and leaves to rounding."""
        return (*self.apart, *self.distinct, *self.trip_rules, *self.others)

    @property
    def names_vehicles(self) -> bool:
        """Whether it matters which vehicle drives a trip."""
        return bool(self.bans) or any(len(set(limit.upper)) > 1 for limit in self.limits)

    def for_territories(self, vehicles: IntArray) -> "Constraints":
        """The same rules over K territories, where territory ``k`` goes to ``vehicles[k]``."""
        limits = tuple(replace(limit, upper=limit.upper_for(vehicles)) for limit in self.limits)
        bans = tuple(replace(b, allowed=b.allows(vehicles)) for b in self.bans)
        others = tuple(_Renumbered(each.name, each, vehicles=vehicles) for each in self.others)
        return replace(self, limits=limits, bans=bans, others=others)

    def among(self, rows: IntArray, n_stops: int) -> "Constraints":
        """Those `on_trips`, for a job whose stop ``i`` is stop ``rows[i]`` of these ``n_stops``.

        A row of −1 is a stop that counts for nothing.
        """
        new = np.full(n_stops, -1)
        new[rows[rows >= 0]] = np.flatnonzero(rows >= 0)
        found = (each.among(Subset(rows, new)) for each in self.on_trips)
        return Constraints.of(*(c for c in found if not isinstance(c, Link) or len(c.stops)))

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

    def access_of_bundles(self, bundles: IntArray, n_vehicles: int) -> tuple[IntArray, BoolArray]:
        """`access` for the bundles that these (N,) numbers make, under the bans of their stops."""
        bans = tuple(replace(ban, stops=bundles[ban.stops]) for ban in self.bans)
        return Constraints(bans=bans).access(int(bundles.max()) + 1, n_vehicles)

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
