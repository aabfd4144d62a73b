"""Forwarding."""

from roundsman.plots.lessons import LETTERS as LETTERS
