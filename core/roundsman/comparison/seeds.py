"""Forwarding."""

from roundsman.comparison.pairs import DEFAULT_SEEDS as DEFAULT_SEEDS
from roundsman.comparison.scorecard import SeedStudy as SeedStudy
