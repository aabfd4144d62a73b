"""Moved to `roundsman.reading.editing`."""

from roundsman.reading.editing import typed_over

__all__ = ["typed_over"]
