"""Moved to `roundsman.reading.vocabulary`."""

from roundsman.reading.vocabulary import lists_vehicles, names_depots, names_vehicles

__all__ = ["lists_vehicles", "names_depots", "names_vehicles"]
