"""Forwarding."""

from roundsman.reading.text import cells_of as cells_of
from roundsman.reading.text import filled as filled
from roundsman.reading.text import matching as matching
from roundsman.reading.text import quoted as quoted
from roundsman.reading.text import sample_of as sample_of
