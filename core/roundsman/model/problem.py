"""A job with every default filled in and every rule compiled."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from roundsman._support.arrays import FloatArray, IntArray, Point
from roundsman.model.constraints import CAPACITY, Constraints, Limit
from roundsman.model.geometry import Projection, distances
from roundsman.model.stops import Stops
from roundsman.settings import Settings

DEPOT = -1  # the depot's index wherever stops are indexed: it comes after the last stop


@dataclass(frozen=True, eq=False)
class Problem:
    """Built by `roundsman.preparation.preparing.prepare`. Vehicles count from 0 here."""

    stops: Stops
    settings: Settings
    depot: Point
    constraints: Constraints
    vehicles: int | None = None  # at most; None for as many as it takes
    trips: int | None = 1  # per vehicle, at most; None for any number
    max_distance: float = np.inf  # on a trip's distance plus its stops' allowances
    stop_allowance: float = 0.0  # a benchmark file's service time, in units of distance
    matrix: FloatArray | None = None  # (N + 1, N + 1) from row to column, the depot last
    kept: IntArray | None = None  # (N,) each stop's vehicle in an earlier plan, or −1
    notices: tuple[str, ...] = ()

    @property
    def capacity(self) -> Limit | None:
        return next((limit for limit in self.constraints.limits if limit.name == CAPACITY), None)

    @property
    def distance_unit(self) -> str:
        """``km``, or nothing when the unit is the user's own."""
        return "km" if self.stops.geographic and self.matrix is None else ""

    @cached_property
    def places(self) -> FloatArray:
        """(N + 1, 2) coordinates of the stops, then the depot."""
        return np.vstack([self.stops.coordinates, self.depot])

    @cached_property
    def projection(self) -> Projection:
        return Projection.around(self.stops.coordinates, self.stops.geographic, self.depot)

    @cached_property
    def plane(self) -> FloatArray:
        """(N + 1, 2) `places` on the flat map."""
        return self.projection.to_plane(self.places)

    def legs(self, start: IntArray, end: IntArray) -> FloatArray:
        """The distance from each of ``start`` to each matching ``end``: stops, or `DEPOT`."""
        if self.matrix is not None:
            lengths = self.matrix[start, end]
        else:
            lengths = distances(self.places[start], self.places[end], self.stops.geographic)
        return np.floor(lengths + 0.5) if self.settings.round else lengths
