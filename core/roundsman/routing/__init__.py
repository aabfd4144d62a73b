"""From territories to routes. ``docs/routes.md`` describes the method."""

from roundsman.routing.budget import SearchOptions
from roundsman.routing.day import needs_day
from roundsman.routing.finding import find_routes, territories_help
from roundsman.routing.precompiling import compile_in_background
from roundsman.routing.solution import Start
from roundsman.routing.touring import tour, tours

__all__ = [
    "SearchOptions",
    "Start",
    "compile_in_background",
    "find_routes",
    "needs_day",
    "territories_help",
    "tour",
    "tours",
]
