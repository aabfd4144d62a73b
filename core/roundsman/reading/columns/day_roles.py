"""Moved to `roundsman.reading.roles`."""

from roundsman.reading.roles import numbered_like

__all__ = ["numbered_like"]
