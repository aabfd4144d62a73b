"""Moved to `roundsman.reading.roles`."""

from roundsman.reading.roles import guess_columns, guess_id

__all__ = ["guess_columns", "guess_id"]
