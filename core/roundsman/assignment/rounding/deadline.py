"""The one place where rounding reads the clock. Without a deadline, its work is only counted."""

import math

from roundsman._support import clock


def seconds_left(deadline: float | None) -> float:
    return math.inf if deadline is None else deadline - clock.now()
