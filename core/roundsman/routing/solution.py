"""What the search starts from, and a solution as it passes between the stages."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from roundsman._support.arrays import BoolArray, FloatArray, IntArray
from roundsman.model.trips import Route
from roundsman.routing.distances import DEPOT, Distances


@dataclass(frozen=True, eq=False)
class Start:
    """K territories, each a trip to begin from. One may be empty, or break the distance limit."""

    labels: IntArray  # (N,) each stop's territory, or −1 for a stop that has none yet
    vehicles: IntArray  # (K,) each territory's vehicle
    candidates: IntArray  # (N, T) each stop's likeliest territories
    memberships: FloatArray  # (N, T) its soft share in each of them
    locked: BoolArray | None = None  # (N,) these stay on their vehicle wherever the limits allow
    routes: tuple[Route, ...] = ()  # a plan to go on from, which need not be whole or legal
    staffed: bool = True  # above tidiness 0, each territory's vehicle is to drive
    drawn: bool = False  # the user chose the territories, by zones or by an earlier plan
    by_vehicle: bool = False  # the candidates are vehicles, and the labels only a plan to begin at
    # The share by which tidiness t may raise the objective, in units of t / (1 − t)
    leeway: float = math.inf


@dataclass(frozen=True, eq=False)
class Solution:
    """Trips, none of them empty. They may break limits, and need not visit every stop.

    In a working day, a vehicle drives its trips in the order that they have here.
    """

    stops: IntArray  # trip after trip, each in driving order
    sizes: IntArray  # (trips,)
    vehicles: IntArray  # (trips,) among `Instance.vehicles`
    territories: IntArray  # (trips,) or −1
    ordered: bool = True  # if not, each trip's stops are still to be put in order

    @classmethod
    def of(
        cls,
        trips: Sequence[IntArray],
        vehicles: IntArray | None = None,
        territories: IntArray | None = None,
    ) -> "Solution":
        """By default each trip has a vehicle of its own and no territory."""
        sizes = np.array([len(trip) for trip in trips], dtype=np.int64)
        vehicles = np.arange(len(trips)) if vehicles is None else vehicles
        territories = np.full(len(trips), -1) if territories is None else territories
        stops = np.concatenate([np.zeros(0, dtype=np.int64), *trips])
        return cls(stops, sizes, vehicles, territories).select(sizes > 0)

    def __len__(self) -> int:
        return len(self.sizes)

    @cached_property
    def starts(self) -> IntArray:
        """(trips,) where each trip begins in ``stops``."""
        return np.asarray(self.sizes.cumsum() - self.sizes)

    @property
    def trips(self) -> list[IntArray]:
        return np.split(self.stops, self.starts)[1:]

    @property
    def trip_of_entry(self) -> IntArray:
        """The trip of each entry of ``stops``."""
        return np.repeat(np.arange(len(self)), self.sizes)

    def missing(self, count: int) -> IntArray:
        """Those of so many stops that it does not visit."""
        return np.flatnonzero(np.bincount(self.stops, minlength=count) == 0)

    def lengths(self, distances: Distances) -> FloatArray:
        """(trips,) from the depot and back."""
        previous = np.roll(self.stops, 1)
        previous[self.starts] = DEPOT
        arriving = np.bincount(self.trip_of_entry, distances.legs(previous, self.stops))
        return arriving + distances.legs(self.stops[self.starts + self.sizes - 1], DEPOT)

    def select(self, chosen: BoolArray) -> "Solution":
        """Only the chosen trips."""
        stops = self.stops[np.repeat(chosen, self.sizes)]
        return Solution(stops, self.sizes[chosen], self.vehicles[chosen], self.territories[chosen])

    def without(self, dropped: BoolArray) -> "Solution":
        """Without the marked entries of ``stops``."""
        sizes = np.bincount(self.trip_of_entry[~dropped], minlength=len(self))
        return replace(self, stops=self.stops[~dropped], sizes=sizes).select(sizes > 0)

    def nearest_territories(self, labels: IntArray, count: int) -> IntArray:
        """Pair trips with territories, those that share the most stops first; −1 for the rest."""
        labels = labels[self.stops]
        pairs = (self.trip_of_entry * count + labels)[labels >= 0]
        pairs, shared = np.unique(pairs, return_counts=True)
        territories, taken = np.full(len(self), -1), set()
        for pair in pairs[np.argsort(-shared, kind="stable")].tolist():
            trip, territory = divmod(pair, count)
            if territories[trip] < 0 and territory not in taken:
                territories[trip] = territory
                taken.add(territory)
        return territories


@dataclass(frozen=True, eq=False)
class Scored:
    """A solution that visits every stop that it must, and how good it is. Less is better."""

    solution: Solution
    score: float  # what the search minimises; infinite if the solution is not legal
    objective: float
    penalties: tuple[float, ...] = ()  # of broken limits, for a later chain to start from
    broken: tuple[int, ...] = (0, 0, 0, 0)  # how many trips break each kind of limit

    @property
    def legal(self) -> bool:
        return self.score < math.inf

    def __lt__(self, other: "Scored") -> bool:
        return (self.score, sum(self.broken)) < (other.score, sum(other.broken))
