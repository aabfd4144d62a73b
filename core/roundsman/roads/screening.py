"""Forwarding."""

from roundsman.roads.travel import screen as screen
