"""What maps and exports ask of a job's roads."""

from typing import NamedTuple, Protocol

from roundsman._support.arrays import FloatArray

CREDIT = "© OpenStreetMap contributors"
CREDIT_LINK = "https://www.openstreetmap.org/copyright"


class Screening(NamedTuple):
    """What is wrong with some places, in words that follow a place's name."""

    unserved: dict[int, str]
    moved: dict[int, str]  # served, but from some way off


class Roads(Protocol):
    """Coordinates are latitude and longitude."""

    @property
    def name(self) -> str:
        """For people. It is never a path or an address."""

    def course(self, places: FloatArray) -> FloatArray:
        """(m, 2) the way along the streets through these (n, 2) places in turn."""

    def ferries(self, places: FloatArray) -> list[str]:
        """The ferries on that way, each in words that follow "the ferry"."""

    def streets(self, places: FloatArray) -> FloatArray:
        """(m, 2) lines of the streets around these places, with NaN between. It may be empty."""
