"""Forwarding."""

from roundsman.reading.times import DATE as DATE
from roundsman.reading.times import DAY as DAY
from roundsman.reading.times import parse_clock as parse_clock
from roundsman.reading.times import parse_time as parse_time
