"""exp and log as polynomials on vectors, which the C library does not offer."""

import math

from roundsman._support.compiled import kernel_inline
from roundsman._support.compiled.vectors import Vector, choose

ROOT_TWO, LOG_TWO = math.sqrt(2), math.log(2)


@kernel_inline
def exp_of_64th(value: Vector) -> Vector:
    """exp(value / 64), by Taylor's series. Its 64th power is within 2e-14 on [−25, 0]."""
    x = value * (1 / 64)
    square = x * x
    low = 1.0 + x + square * (1 / 2 + x * (1 / 6))
    high = 1 / 24 + x * (1 / 120) + square * (1 / 720 + x * (1 / 5040) + square * (1 / 40320))
    return low + square * square * high


@kernel_inline
def power_64(value: Vector) -> Vector:
    for _ in range(6):
        value = value * value
    return value


@kernel_inline
def log_from_one(value: Vector) -> Vector:
    """log on [1, 2³²): halve down to [1, 2), then sum the series of atanh about √2."""
    halvings = 0.5
    for step in range(5):  # halve 16, 8, 4, 2 and 1 more times, where that leaves at least 1
        times = 16 >> step
        smaller = value * (1 / (1 << times))
        value = choose(smaller >= 1.0, smaller, value)
        halvings += choose(smaller >= 1.0, float(times), 0.0)
    z = (value - ROOT_TWO) / (value + ROOT_TWO)
    z2 = z * z
    z4 = z2 * z2
    low = 1.0 + z2 * (1 / 3) + z4 * (1 / 5 + z2 * (1 / 7))
    high = 1 / 9 + z2 * (1 / 11) + z4 * (1 / 13 + z2 * (1 / 15) + z4 * (1 / 17))
    return halvings * LOG_TWO + 2.0 * z * (low + z4 * z4 * high)
