"""Forwarding."""

from roundsman.plots.maps import tile_address as tile_address
