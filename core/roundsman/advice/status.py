"""Forwarding."""

from roundsman.advice.effects import Status as Status
