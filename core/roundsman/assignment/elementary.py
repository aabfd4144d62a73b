"""exp and log as polynomials. Unlike calls to the C library, these compile to SIMD instructions."""

import math

from roundsman._support.compiled import kernel
from roundsman.assignment.blocks import INNER

ROOT_TWO, LOG_TWO = math.sqrt(2), math.log(2)


@kernel(**INNER)
def exp_of_64th(value: float) -> float:
    """exp(value / 64), by Taylor's series. Its 64th power is within 2e-14 on [−25, 0]."""
    x = value * (1 / 64)
    square = x * x
    low = 1 + x + square * (1 / 2 + x * (1 / 6))
    high = 1 / 24 + x * (1 / 120) + square * (1 / 720 + x * (1 / 5040) + square * (1 / 40320))
    return low + square * square * high


@kernel(**INNER)
def _halved(value: float, halvings: float, times: float) -> tuple[float, float]:
    """Halve so many more ``times``, if that leaves at least 1."""
    smaller = value * 0.5**times
    return (smaller if smaller >= 1 else value), halvings + (times if smaller >= 1 else 0.0)


@kernel(**INNER)
def log_from_one(value: float) -> float:
    """log on [1, 2³²): halve down to [1, 2), then sum the series of atanh about √2."""
    value, halvings = _halved(value, 0.5, 16.0)
    value, halvings = _halved(value, halvings, 8.0)
    value, halvings = _halved(value, halvings, 4.0)
    value, halvings = _halved(value, halvings, 2.0)
    value, halvings = _halved(value, halvings, 1.0)
    z = (value - ROOT_TWO) / (value + ROOT_TWO)
    z2 = z * z
    z4 = z2 * z2
    low = 1 + z2 * (1 / 3) + z4 * (1 / 5 + z2 * (1 / 7))
    high = 1 / 9 + z2 * (1 / 11) + z4 * (1 / 13 + z2 * (1 / 15) + z4 * (1 / 17))
    return halvings * LOG_TWO + 2 * z * (low + z4 * z4 * high)
