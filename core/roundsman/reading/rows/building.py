"""Moved to `roundsman.reading.orders`."""

from roundsman.reading.orders import stops_from_sheet

__all__ = ["stops_from_sheet"]
