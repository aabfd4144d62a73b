"""One model against another, against other values of K, and against kernels."""

from roundsman.comparison.choosing import Sweep, compare_densities, sweep_stops, sweep_table
from roundsman.comparison.pairs import (
    Comparison,
    compare,
    compare_seeds,
    compare_table,
    compare_table_seeds,
)
from roundsman.comparison.scorecard import SeedStudy
from roundsman.comparison.tables import choose_features, iris

__all__ = [
    "Comparison",
    "SeedStudy",
    "Sweep",
    "choose_features",
    "compare",
    "compare_densities",
    "compare_seeds",
    "compare_table",
    "compare_table_seeds",
    "iris",
    "sweep_stops",
    "sweep_table",
]
