"""Forwarding."""

from roundsman.reading.sheet import AmountReader as AmountReader
from roundsman.reading.sheet import column_numbers as column_numbers
from roundsman.reading.sheet import holds_amounts as holds_amounts
from roundsman.reading.sheet import sheet_of as sheet_of
