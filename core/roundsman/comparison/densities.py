"""Forwarding."""

from roundsman.comparison.choosing import Densities as Densities
