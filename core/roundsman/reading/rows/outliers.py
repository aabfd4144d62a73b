"""Moved to `roundsman.reading.positions`."""

from roundsman.reading.positions import find_outliers

__all__ = ["find_outliers"]
