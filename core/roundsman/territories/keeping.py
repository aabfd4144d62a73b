"""Forwarding."""

from roundsman.territories.homes import KEEP as KEEP
