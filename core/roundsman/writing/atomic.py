"""Forwarding."""

from roundsman.writing import write_atomically as write_atomically
