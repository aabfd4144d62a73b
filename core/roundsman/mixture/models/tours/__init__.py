"""The mixture of tours: a territory is a ring of beads through its depot, and short is likely."""

from roundsman.mixture.models.tours.model import ToursModel
from roundsman.mixture.models.tours.parameters import Tours

__all__ = ["Tours", "ToursModel"]
