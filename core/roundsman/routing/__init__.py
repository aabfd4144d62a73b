"""From territories to routes. ``docs/routes.md`` describes the method."""

from roundsman.routing.finding import find_routes
from roundsman.routing.start import Start
from roundsman.routing.touring import tour, tours

__all__ = ["Start", "find_routes", "tour", "tours"]
