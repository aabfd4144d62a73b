"""How the route search is to run."""

from dataclasses import dataclass


@dataclass(frozen=True)
class SearchOptions:
    tidiness: float = 0.0  # from 0 to 1: how firmly the stops keep to the start's territories
    seconds: float | None = None  # 2 if there are no iterations either
    iterations: int | None = None  # counted in place of seconds, so that the run is repeatable
    threads: int | None = None  # None for every core
    seed: int = 0
