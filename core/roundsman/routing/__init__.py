"""From territories to routes. ``docs/routes.md`` describes the method."""

from roundsman.routing.finding import compile_kernels, find_routes
from roundsman.routing.options import SearchOptions, Start
from roundsman.routing.touring import tour, tours

__all__ = ["SearchOptions", "Start", "compile_kernels", "find_routes", "tour", "tours"]
