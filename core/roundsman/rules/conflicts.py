"""Contradictions that counting can prove, without a search.

Each proof looks at *bundles*, the sets of stops that ``together`` rules make inseparable. A proof
may miss a contradiction, but never claims one where a legal plan exists.
"""

import math
from collections.abc import Callable, Collection, Iterator, Sequence
from itertools import chain, combinations, islice, product

import numpy as np

from roundsman._support.arrays import BoolArray, FloatArray, IntArray, TextArray
from roundsman._support.phrases import count, listing, number
from roundsman.errors import NoPlanError, Remedy
from roundsman.model.constraints import BALANCE, CAPACITY, Constraints, Distinct, Limit
from roundsman.rules.parser import OF_PLANS, Nouns

_MARGIN = 1e-9  # wider than the checker's tolerance, so that rounding never makes a proof
_MOST_CONFLICTS = 6  # that one error names
_MOST_FLEETS = 200  # different sets of allowed vehicles that are looked at
_BOUND = "Counting gives only a bound: the limit would have to be"
_BUILT_IN = (CAPACITY, BALANCE, "max distance", "day's distance", "closed legs", "shift")
_TITLES = {name: f"the {name}" for name in (*_BUILT_IN, "windows", "hours", "break")}


class ConflictError(NoPlanError):
    """Proof that some rules cannot all hold.

    Attributes:
        conflicts: The names in each separate contradiction. No name can be spared from its set.
        names: All of those names, each once.
    """

    def __init__(
        self,
        reason: str,
        names: Sequence[str],
        remedies: Sequence[Remedy] = (),
        conflicts: Sequence[Sequence[str]] = (),
    ) -> None:
        super().__init__(reason, True, remedies)
        self.args, self.names = (reason, names), tuple(names)  # it is unpickled from its args
        self.conflicts = tuple(map(tuple, conflicts or [names]))


def refuse_conflicts(
    constraints: Constraints,
    ids: TextArray,
    vehicles: int | None,
    trips: int | None,
    nouns: Nouns = OF_PLANS,
) -> None:
    """Raise `ConflictError`, with each contradiction, if counting shows that no plan is legal.

    ``vehicles`` and ``trips`` (per vehicle) are the most allowed; None is any number.
    """

    def reason(names: Sequence[str]) -> str | None:
        """Why these rules cannot all hold, or None if counting does not show it."""
        counting = _Counting(only(constraints, names), np.asarray(ids), vehicles, trips, nouns)
        return next(counting.contradictions(), None)

    everything = hard_names(constraints)
    if not (everything and reason(everything)):
        return
    tries = min(300, 1_000_000 // len(ids))
    each = _each_conflict(everything, lambda few: bool(few and reason(few)), tries)
    conflicts = list(islice(each, _MOST_CONFLICTS))
    sentences = " ".join(f"{name_conflict(names)} {reason(names)}" for names in conflicts)
    raise ConflictError(sentences, list(dict.fromkeys(chain(*conflicts))), conflicts=conflicts)


def _each_conflict(
    names: list[str], conflicts: Callable[[list[str]], bool], tries: int
) -> Iterator[list[str]]:
    """Smallest conflicts, each with at most one name from those before it, such as the capacity."""
    unblamed, shareable = names, list[str]()
    while True:
        candidates = (unblamed, *([name, *unblamed] for name in shareable))
        if (doubtful := next(filter(conflicts, candidates), None)) is None:
            return
        found = smallest_conflict(doubtful, conflicts, tries)
        yield found
        shareable += [name for name in found if len(found) > 1 and name in unblamed]
        unblamed = [name for name in unblamed if name not in found]


def name_conflict(names: Sequence[str]) -> str:
    if len(names) > 1:
        return f"These cannot all hold: {listing(map(title, names), most=20)}."
    subject = _TITLES.get(names[0], f"the rule {title(names[0])}")
    return f"The {subject.removeprefix('the ')} cannot hold."


def title(name: str) -> str:
    """A rule's name as a sentence has it."""
    return _TITLES.get(name, f"“{name}”")


class _Counting:
    def __init__(
        self,
        constraints: Constraints,
        ids: TextArray,
        vehicles: int | None,
        trips: int | None,
        nouns: Nouns,
    ) -> None:
        self.constraints, self.ids = constraints, ids
        self.stop, self.trip, self.vehicle, _ = nouns
        lengths = [len(b.allowed) for b in constraints.bans]
        lengths += [len(limit.upper) for limit in constraints.limits]
        columns = min(max(lengths, default=1), vehicles or math.inf)
        # The last column stands for all the later vehicles, and so has all their trips.
        self.trips = np.full(int(columns), float(trips or math.inf))
        self.trips[-1] *= (vehicles or math.inf) - columns + 1
        self.bundle = constraints.bundles(len(ids))
        self.fleets, self.fleet_of_bundle = self._fleets()

    def _fleets(self) -> tuple[BoolArray, IntArray]:
        """The different sets of vehicles that bundles may ride on, and each bundle's."""
        kinds, allowed = self.constraints.access_of_bundles(self.bundle, len(self.trips))
        used, which = np.unique(kinds, return_inverse=True)
        different, same = np.unique(allowed[used], axis=0, return_inverse=True)
        return different, same.ravel()[which]

    def contradictions(self) -> Iterator[str]:
        limits = [limit for limit in self.constraints.limits if not limit.negated]
        distinct = self.constraints.distinct
        return chain(
            self._joined_yet_apart(),
            self._no_vehicle(),
            self._floor_over_ceiling(),
            *map(self._bundle_too_big, limits),
            *map(self._bundle_too_mixed, distinct),
            self._too_few_trips(),
            self._floors_out_of_reach(),
        )

    def _names(self, stops: IntArray | BoolArray) -> str:
        return listing(self.ids[stops])

    def _joined_yet_apart(self) -> Iterator[str]:
        for link in self.constraints.apart:
            bundles, sizes = np.unique(self.bundle[link.stops], return_counts=True)
            if sizes.max(initial=0) > 1:
                pair = link.stops[self.bundle[link.stops] == bundles[sizes.argmax()]][:2]
                yield f"{self._names(pair)} must both share a {self.trip} and not."

    def _no_vehicle(self) -> Iterator[str]:
        for bundle in np.flatnonzero(self.fleets.sum(axis=1)[self.fleet_of_bundle] == 0):
            stops = self._names(self.bundle == bundle)
            yield f"No {self.vehicle} is left that may take {stops}."

    def _floor_over_ceiling(self) -> Iterator[str]:
        for limit, other in product(self.constraints.limits, repeat=2):
            floor, ceiling = limit.lower, other.upper.max()
            crossed = floor > ceiling and _exceeds(floor, ceiling)
            if crossed and (limit.values <= other.values).all():
                yield f"No {self.trip} can reach {number(floor)} and stay within {number(ceiling)}."

    def _bundle_too_big(self, limit: Limit) -> Iterator[str]:
        totals = np.bincount(self.bundle, limit.values)
        least = np.maximum(totals, 0) + np.minimum(totals, 0).sum()  # with every negative aboard
        uppers = limit.upper_for(np.arange(len(self.trips)))
        room = np.where(self.fleets, uppers, -np.inf).max(axis=1)[self.fleet_of_bundle]
        over = np.flatnonzero(_exceeds(least, room))
        if len(over):
            worst = over[least[over].argmax()]
            yield (
                f"A {self.trip} with {self._names(self.bundle == worst)} comes to "
                f"{number(least[worst])}, over the limit of {number(room[worst])}. "
                f"{_BOUND} at least {number(least[worst])}."
            )

    def _bundle_too_mixed(self, distinct: Distinct) -> Iterator[str]:
        coded, width = distinct.codes >= 0, distinct.codes.max() + 2
        pairs = np.unique(self.bundle[coded] * width + distinct.codes[coded])
        variety = np.bincount(pairs // width, minlength=1)
        if variety.max() > distinct.upper:
            yield (
                f"A {self.trip} with {self._names(self.bundle == variety.argmax())} has "
                f"{count(int(variety.max()), 'different value')}, over the limit of "
                f"{number(distinct.upper)}."
            )

    def _too_few_trips(self) -> Iterator[str]:
        """For each set of vehicles, whether it can serve the stops that no others may take."""
        everyone = np.ones(len(self.trips), dtype=bool)
        narrower = [fleet for fleet in self.fleets[:_MOST_FLEETS] if not fleet.all()]
        for fleet in [everyone, *narrower]:
            if math.isfinite(trips := self.trips[fleet].sum()):
                yield from self._overfull(fleet, int(trips))

    def _overfull(self, fleet: BoolArray, trips: int) -> Iterator[str]:
        tied = (self.fleets & ~fleet).sum(axis=1)[self.fleet_of_bundle][self.bundle] == 0
        stops, have = f"The {self.stop}s", f"there can be only {count(trips, self.trip)}"
        if not fleet.all():
            numbers = np.flatnonzero(fleet) + 1
            vehicles = f"{self.vehicle}{'s' * (len(numbers) > 1)} {listing(numbers)}"
            stops = f"The {self.stop}s tied to {vehicles}"
            have = f"they get only {count(trips, self.trip)}"
        for link in self.constraints.apart:
            if len(apart := link.stops[tied[link.stops]]) > trips:
                yield f"{self._names(apart)} need {len(apart)} separate {self.trip}s, but {have}."
        for limit in (each for each in self.constraints.limits if not each.negated):
            total = limit.values[tied].sum() + np.minimum(limit.values[~tied], 0).sum()
            uppers = np.maximum(limit.upper_for(np.flatnonzero(fleet)), 0)
            if _exceeds(total, room := float(uppers @ self.trips[fleet])):
                whole = bool((limit.values % 1 == 0).all())
                needed = math.ceil(total / trips) if whole else total / trips
                yield (
                    f"{stops} come to {number(total)}, but {have}, with room for {number(room)}. "
                    f"{_BOUND} at least {number(needed)}."
                )
        for distinct in self.constraints.distinct:
            variety = _variety(distinct.codes[tied])
            if variety > max(distinct.upper, 0) * trips:
                yield (
                    f"{stops} have {variety} different values, but {have}. "
                    f"{_BOUND} at least {math.ceil(variety / trips)}."
                )

    def _floors_out_of_reach(self) -> Iterator[str]:
        """Lower limits, which every trip that the other rules call for has to meet."""
        trips = self._fewest_trips()
        shared = f"The other limits need {trips} {self.trip}s, and the" if trips > 1 else "The"
        for limit in self.constraints.limits:
            total = float(limit.values.sum())
            if limit.lower > 0 and total >= 0 and _exceeds(limit.lower, total / trips):
                whole = bool((limit.values % 1 == 0).all())
                most = total // trips if whole else total / trips
                yield (
                    f"{shared} {self.stop}s come to only {number(total)} in all. "
                    f"{_BOUND} {number(most)} or less."
                )
        for distinct in self.constraints.distinct:
            most = min(_variety(distinct.codes), int((distinct.codes >= 0).sum()) // trips)
            if distinct.lower > most:
                yield (
                    f"There are not enough different values for {number(distinct.lower)} on every "
                    f"{self.trip}. {_BOUND} {most} or less."
                )

    def _fewest_trips(self) -> int:
        needs = [1.0, *(len(link.stops) for link in self.constraints.apart)]
        for limit in self.constraints.limits:
            if limit.upper.max() > 0:
                needs.append(limit.values.sum() / limit.upper.max() * (1 - _MARGIN))
        needs += [_variety(d.codes) / d.upper for d in self.constraints.distinct if d.upper > 0]
        return math.ceil(max(needs))


def _variety(codes: IntArray) -> int:
    return len(np.unique(codes[codes >= 0]))


def _exceeds(amount: FloatArray | float, bound: FloatArray | float) -> BoolArray:
    return np.asarray(amount - bound > _MARGIN * np.maximum(np.abs(amount), 1e-3))


def hard_names(constraints: Constraints) -> list[str]:
    """The names of all but the preferences."""
    kinds = vars(constraints.hard).values()
    return list(dict.fromkeys(item.name for kind in kinds for item in kind))


def only(constraints: Constraints, names: Collection[str]) -> Constraints:
    wanted, kinds = set(names), vars(constraints).items()
    return Constraints(
        **{kind: tuple(r for r in rules if r.name in wanted) for kind, rules in kinds}
    )


def smallest_conflict(
    names: Sequence[str], conflicts: Callable[[list[str]], bool], tries: int
) -> list[str]:
    """A few of ``names`` that conflict, given that all of them do.

    Halving (Junker's QuickXplain) finds a set with no rule to spare. Then up to ``tries`` smaller
    sets are tried, smallest first; if that is all of them, no smaller conflict exists.
    """

    def needed(given: list[str], doubtful: list[str], grew: bool) -> list[str]:
        if grew and conflicts(given):
            return []
        if len(doubtful) <= 1:
            return doubtful
        first, second = doubtful[: len(doubtful) // 2], doubtful[len(doubtful) // 2 :]
        from_second = needed(given + first, second, True)
        return needed(given + from_second, first, bool(from_second)) + from_second

    found = needed([], list(names), False)
    smaller = chain.from_iterable(combinations(names, size) for size in range(1, len(found)))
    return next((list(few) for few in islice(smaller, tries) if conflicts(list(few))), found)
