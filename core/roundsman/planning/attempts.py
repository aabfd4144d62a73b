"""Forwarding."""

from roundsman.planning.flow import Planner as Planner
