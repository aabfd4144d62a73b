"""The one place where rounding reads the clock. Without a deadline, its work is only counted."""

import math
import time


def seconds_left(deadline: float | None) -> float:
    return math.inf if deadline is None else deadline - time.monotonic()
