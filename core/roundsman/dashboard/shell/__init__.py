"""Forwarding."""

from roundsman.dashboard import frame as frame
