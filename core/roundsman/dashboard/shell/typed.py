"""Settings that are typed as text."""

import re

from roundsman._support.arrays import Point
from roundsman.errors import InputError

_THOUSANDS = re.compile(r"(?P<head>[1-9]\d{0,2})(?P<groups>(?:[,\s'’]\d{3})+)(?P<cents>\.\d+)?")


def as_text(value: object) -> str:
    """A setting as its parser reads it."""
    if isinstance(value, tuple):
        return ("; " if value and isinstance(value[0], tuple) else ", ").join(map(as_text, value))
    return "" if value is None else f"{value:.12g}" if isinstance(value, float) else str(value)


def parse_capacity(typed: str) -> float | tuple[float, ...]:
    """A semicolon, or a comma with a space after it, always parts two vehicles."""
    advice = "Type the capacity as one number, such as 1500, or one per vehicle: 500, 500, 800."
    parts = re.split(r"\s*;\s*|\s*,\s+", typed.strip(",; "))
    capacities = tuple(
        size for part in parts for size in _capacities(part, len(parts) == 1, advice)
    )
    return capacities[0] if len(capacities) == 1 else capacities


def _capacities(typed: str, alone: bool, advice: str) -> tuple[float, ...]:
    grouped = _THOUSANDS.fullmatch(typed)
    if grouped and _is_one_number(grouped):
        return (float(re.sub(r"[^\d.]", "", typed)),)
    numbers = _numbers(typed, advice)
    if (alone and len(numbers) == 2 and "," in typed) or (grouped and len(grouped["head"]) < 3):
        raise InputError(f"“{typed}” could be one number or several. {advice}")
    return numbers


def _is_one_number(grouped: re.Match[str]) -> bool:
    """``1,500`` alone is not: where the comma is the decimal mark, it is one and a half."""
    groups, short = grouped["groups"], len(grouped["head"]) < 3
    padded = re.search(r"\D0", groups) is not None  # no list has a number such as 000
    if "," not in groups:
        return short or padded
    return bool(grouped["cents"] and (short or padded)) or (padded and len(groups) > 4)


def parse_point(typed: str) -> Point:
    advice = "Type a place as latitude, longitude or as x, y, with decimal points: 40.35, -3.69."
    numbers = _numbers(typed.strip("()[] "), advice)
    if len(numbers) != 2:
        raise InputError(f"“{typed}” is not two numbers. {advice}")
    return numbers[0], numbers[1]


def parse_points(typed: str) -> tuple[Point, ...]:
    return tuple(parse_point(part) for part in typed.split(";") if part.strip())


def parse_trips(typed: str) -> int | str:
    if typed.lower() == "any":
        return "any"
    if not typed.isdecimal():
        raise InputError(f"Type the trips as a whole number or as “any”, not “{typed}”.")
    return int(typed)


def _numbers(typed: str, advice: str) -> tuple[float, ...]:
    try:
        return tuple(float(part) for part in re.split(r"\s*[,;]\s*|\s+", typed.strip(",; ")))
    except ValueError:
        raise InputError(f"“{typed}” cannot be read. {advice}") from None
