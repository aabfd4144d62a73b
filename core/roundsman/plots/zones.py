"""Forwarding."""

from roundsman.plots.plans import out_of_zone as out_of_zone
