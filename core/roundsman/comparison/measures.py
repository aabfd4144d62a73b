"""Forwarding."""

from roundsman.comparison.pairs import SMALL_JOB as SMALL_JOB
from roundsman.comparison.scorecard import disagreement as disagreement
