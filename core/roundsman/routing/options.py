"""What the route search is given besides the problem."""

from dataclasses import dataclass

from roundsman._support.arrays import BoolArray, FloatArray, IntArray
from roundsman.model.trips import Route


@dataclass(frozen=True)
class SearchOptions:
    tidiness: float = 0.0  # from 0 to 1: how firmly the stops keep to the start's territories
    seconds: float | None = None  # 2 if there are no iterations either
    iterations: int | None = None  # counted in place of seconds, so that the run is repeatable
    threads: int | None = None  # None for every core
    seed: int = 0


@dataclass(frozen=True, eq=False)
class Start:
    """K territories, each a trip to begin from. One may be empty, or break the distance limit."""

    labels: IntArray  # (N,) each stop's territory, or −1 for a stop that has none yet
    vehicles: IntArray  # (K,) each territory's vehicle
    candidates: IntArray  # (N, T) each stop's likeliest territories
    memberships: FloatArray  # (N, T) its soft share in each of them
    locked: BoolArray | None = None  # (N,) these stay on their vehicle wherever the limits allow
    routes: tuple[Route, ...] = ()  # a plan to go on from, which need not be whole or legal
