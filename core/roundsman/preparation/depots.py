"""Moved to `roundsman.preparation.fleets`."""

from roundsman.preparation.fleets import make_depots

__all__ = ["make_depots"]
