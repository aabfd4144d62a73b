"""Forwarding."""

from roundsman.reading.text import Moment as Moment
from roundsman.reading.text import moment_of as moment_of
