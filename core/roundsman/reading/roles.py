"""Forwarding."""

from roundsman.reading.columns import counts_up as counts_up
from roundsman.reading.columns import guess_columns as guess_columns
from roundsman.reading.columns import holds_pairs as holds_pairs
from roundsman.reading.hours import NO as NO
from roundsman.reading.hours import YES as YES
from roundsman.reading.hours import day_role as day_role
from roundsman.reading.hours import kind_of_times as kind_of_times
from roundsman.reading.hours import numbered_like as numbered_like
