"""From territories to routes. ``docs/routes.md`` describes the method."""

from roundsman.routing.budget import SearchOptions
from roundsman.routing.distances import counts_effort
from roundsman.routing.finding import compile_in_background, find_routes, territories_help
from roundsman.routing.instance import needs_day
from roundsman.routing.solution import Start
from roundsman.routing.touring import tour

__all__ = [
    "SearchOptions",
    "Start",
    "compile_in_background",
    "counts_effort",
    "find_routes",
    "needs_day",
    "territories_help",
    "tour",
]
