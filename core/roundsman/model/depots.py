"""Places where a vehicle's day starts or ends."""

import math
from typing import NamedTuple

from roundsman._support.arrays import Point


class Depot(NamedTuple):
    name: str
    position: Point
    opens: float = -math.inf  # minutes from midnight
    closes: float = math.inf
    row: int | None = None  # in the stops' table, if that is where it comes from
