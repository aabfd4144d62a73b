"""One model against another, against other values of K, and against kernels."""

from roundsman.comparison.choosing import Sweep, sweep_stops, sweep_table
from roundsman.comparison.densities import Densities, compare_densities
from roundsman.comparison.pairs import Comparison, compare, compare_table
from roundsman.comparison.seeds import SeedStudy, compare_seeds, compare_table_seeds
from roundsman.comparison.tables import Features, choose_features, iris

__all__ = [
    "Comparison",
    "Densities",
    "Features",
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
