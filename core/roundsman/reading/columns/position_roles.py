"""Moved to `roundsman.reading.roles`."""

from roundsman.reading.roles import holds_pairs

__all__ = ["holds_pairs"]
