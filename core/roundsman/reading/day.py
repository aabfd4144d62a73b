"""Forwarding."""

from roundsman.reading.hours import HourReader as HourReader
from roundsman.reading.hours import read_windows as read_windows
from roundsman.reading.hours import window_columns as window_columns
from roundsman.reading.orders import tied_rows as tied_rows
