"""Forwarding."""

from roundsman.mixture.parameters import posterior as posterior
