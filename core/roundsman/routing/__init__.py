"""From territories to routes. ``docs/routes.md`` describes the method."""

from roundsman.routing.day import needs_day
from roundsman.routing.finding import find_routes
from roundsman.routing.options import SearchOptions, Start
from roundsman.routing.precompiling import compile_in_background
from roundsman.routing.touring import tour, tours

__all__ = [
    "SearchOptions",
    "Start",
    "compile_in_background",
    "find_routes",
    "needs_day",
    "tour",
    "tours",
]
