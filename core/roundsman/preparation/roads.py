"""Forwarding."""

from roundsman.roads.travel import is_address as is_address
from roundsman.roads.travel import name_of as name_of
