"""Forwarding."""

from roundsman.plots.plans import route_figure as route_figure
from roundsman.plots.plans import search_figure as search_figure
from roundsman.plots.plans import trip_colours as trip_colours
