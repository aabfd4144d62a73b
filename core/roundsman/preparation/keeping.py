"""Forwarding."""

from roundsman.preparation.preassignment import kept_plan as kept_plan
