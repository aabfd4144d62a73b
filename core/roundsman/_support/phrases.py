"""Numbers and lists as messages write them."""

import math
from collections.abc import Iterable


def number(value: float) -> str:
    """``3240.0`` as ``3,240`` and ``0.30000000000000004`` as ``0.3``."""
    return f"{value:,.2f}".rstrip("0").rstrip(".") if abs(value) >= 100 else f"{value:.5g}"


def rounded_up(value: float) -> float:
    """To a value that `number` prints in full, so that typing it back works."""
    digits = 2 if abs(value) >= 100 or value == 0 else 4 - math.floor(math.log10(abs(value)))
    scaled = value * 10.0**digits
    return round(math.ceil(scaled - 1e-12 * abs(scaled)) / 10.0**digits, digits)


def at_least(value: float) -> str:
    return number(rounded_up(value))


def clock(minutes: float) -> str:
    """Minutes from midnight as ``08:30``; on the next day, ``01:15 +1``."""
    days, rest = divmod(round(minutes), 24 * 60)
    return hours_and_minutes(rest) + (f" {days:+}" if days else "")


def hours_and_minutes(minutes: float) -> str:
    """``08:30``, and on past midnight: ``25:15``."""
    return "{:02}:{:02}".format(*divmod(round(minutes), 60))


def count(amount: int, noun: str, plural: str | None = None) -> str:
    """``1 stop``, ``2,000 stops``."""
    return f"{amount:,} {noun if amount == 1 else plural or noun + 's'}"


def listing(items: Iterable[object], most: int = 6, last: str = "and") -> str:
    """``A, B and C``, or ``A, B and 7 more`` when there are more than ``most``."""
    words = [str(item) for item in items]
    if len(words) > most:
        words[most:] = [f"{len(words) - most:,} more"]
    return f" {last} ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))
