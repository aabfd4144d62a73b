"""Forwarding."""

from roundsman.model.shapes import tile as tile
