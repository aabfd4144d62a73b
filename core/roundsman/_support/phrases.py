"""Numbers and lists as messages write them."""

import math
from collections.abc import Iterable


def number(value: float) -> str:
    """``3240.0`` as ``3,240`` and ``0.30000000000000004`` as ``0.3``."""
    return f"{value:,.2f}".rstrip("0").rstrip(".") if abs(value) >= 100 else f"{value:.5g}"


def at_least(value: float) -> str:
    """A positive ``value`` rounded up to the digits shown, so that typing it in works."""
    step = 0.01 if value >= 100 else 10.0 ** (math.floor(math.log10(value)) - 4)
    return number(math.ceil(value / step * (1 - 1e-12)) * step)


def count(amount: int, noun: str, plural: str | None = None) -> str:
    """``1 stop``, ``2,000 stops``."""
    return f"{amount:,} {noun if amount == 1 else plural or noun + 's'}"


def listing(items: Iterable[object], most: int = 6, last: str = "and") -> str:
    """``A, B and C``, or ``A, B and 7 more`` when there are more than ``most``."""
    words = [str(item) for item in items]
    if len(words) > most:
        words[most:] = [f"{len(words) - most:,} more"]
    return f" {last} ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))
