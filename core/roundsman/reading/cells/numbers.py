"""Forwarding."""

from roundsman.reading.numbers import EITHER_MARK as EITHER_MARK
from roundsman.reading.numbers import MASSES as MASSES
from roundsman.reading.numbers import VOLUMES as VOLUMES
from roundsman.reading.numbers import parse_numbers as parse_numbers
from roundsman.reading.numbers import read_numbers as read_numbers
