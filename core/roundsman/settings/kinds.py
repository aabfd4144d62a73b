"""The kinds of setting: how a value of each is typed, converted and checked."""

import math
import re
from collections.abc import Iterable, Mapping
from dataclasses import KW_ONLY, dataclass, field
from numbers import Integral, Real
from typing import Any

from roundsman._support.phrases import listing
from roundsman.errors import InputError

Point = tuple[float, float]


@dataclass(frozen=True)
class Option:
    """How a setting is shown, typed and checked. This base class takes any value as it is.

    Attributes:
        label: Its name in the dashboard.
        help: What it does, for every front end.
        metavar: What stands for its value in ``--help``.
        unset: What applies while it is None.
        repeats: Whether the command line takes it several times.
    """

    label: str
    help: str
    _: KW_ONLY
    metavar: str = ""
    unset: str = ""
    repeats: bool = False

    def default(self, value: Any) -> Any:
        """The field of `Settings` that has this option, and this default."""
        return field(default=value, metadata={"option": self})

    def parse(self, text: str) -> Any:
        """The value that was typed on the command line. Raises `ValueError`."""
        return text

    def convert(self, value: Any) -> Any:
        """The value as `Settings` holds it, from any form that `solve` takes."""
        return _several(value) if self.repeats else value

    def check(self, name: str, value: Any) -> None:
        """Raise `InputError` for a value that cannot be used."""


@dataclass(frozen=True, kw_only=True)
class File(Option):
    """A file on the command line. `make_settings` reads it."""

    metavar: str = "FILE"


class Text(Option):
    def convert(self, value: Any) -> str:
        return str(value)


class Switch(Option):
    def check(self, name: str, value: Any) -> None:
        if value not in (True, False):
            raise InputError(f"Set {name} to True or False, not {value!r:.60}.")


@dataclass(frozen=True)
class Choice(Option):
    choices: Mapping[str, str]  # each value, with its name in the dashboard

    def check(self, name: str, value: Any) -> None:
        if value not in list(self.choices):
            known = listing(map(repr, self.choices), last="or")
            raise InputError(f"Set {name} to {known}, not {value!r}.")


@dataclass(frozen=True, kw_only=True)
class Whole(Option):
    metavar: str = "N"
    least: int = 1
    most: float = math.inf
    word: str | None = None  # that may stand in for a number

    def parse(self, text: str) -> int | str:
        try:
            return int(text)
        except ValueError:
            return text.lower()  # `check` says what is wanted

    def check(self, name: str, value: Any) -> None:
        if value != self.word:
            check_whole(name, value, self.least, f", or {self.word!r}" if self.word else "")
            _check_size(name, value, self.most)


@dataclass(frozen=True, kw_only=True)
class Amount(Option):
    zero: bool = False  # whether 0 is allowed
    most: float = math.inf

    def parse(self, text: str) -> Any:
        try:
            return float(text)
        except ValueError:
            raise ValueError(f"{text!r} should be a number, like 2.5") from None

    def check(self, name: str, value: Any) -> None:
        check_amount(name, value, self.zero)
        _check_size(name, value, self.most)


class TimeOfDay(Amount):
    """Minutes from midnight. `make_settings` reads one that is written like ``08:30``."""

    def parse(self, text: str) -> str:
        return text


class Amounts(Amount):
    """One amount for all vehicles, or a tuple with one for each."""

    def parse(self, text: str) -> tuple[float, ...]:
        """Only commas part them, so that ``1 500`` is never taken for two vehicles."""
        try:
            return tuple(float(part) for part in text.split(","))
        except ValueError:
            wanted = "numbers with commas between, like 2.5,40"
            raise ValueError(f"{text!r} should be {wanted}") from None

    def convert(self, value: Any) -> Any:
        sizes = _several(value)
        if not sizes:
            raise InputError(f"Give one {self.label.lower()} for all vehicles, or one for each.")
        return sizes if len(sizes) > 1 else sizes[0]

    def check(self, name: str, value: Any) -> None:
        for each in value if isinstance(value, tuple) else [value]:
            super().check(name, each)


class Names(Option):
    def parse(self, text: str) -> tuple[str, ...]:
        return tuple(name.strip() for name in text.split(","))

    def convert(self, value: Any) -> tuple[str, ...]:
        return tuple(map(str, _several(value)))


class Place(Option):
    def parse(self, text: str) -> Any:
        advice = "Type latitude, longitude or x, y, with decimal points: 40.35, -3.69."
        if len(place := numbers(text.strip("()[] "), advice)) != 2:
            raise InputError(f"“{text}” is not two numbers. {advice}")
        return place

    def convert(self, value: Any) -> Any:
        try:
            a, b = (float(part) for part in _several(value))
        except (TypeError, ValueError):
            a = b = math.nan
        if not (math.isfinite(a) and math.isfinite(b)):
            raise InputError(
                f"A place is two numbers, latitude and longitude or x and y, not {value!r}."
            )
        return a, b

    def check(self, name: str, value: Any) -> None:
        _check_size(name, max(map(abs, value)), 1e15)


class PlaceOrAddress(Place):
    """Text with a word in it is an address, which is looked up with the stops."""

    def parse(self, text: str) -> Any:
        worded = re.search(r"(?i)(?!(?:nan|inf)\b)\b[^\W\d]{3}", text)
        return text.strip() if worded else super().parse(text)

    def convert(self, value: Any) -> Any:
        value = self.parse(value) if isinstance(value, str) else value
        return value if isinstance(value, str) else super().convert(value)

    def check(self, name: str, value: Any) -> None:
        if not isinstance(value, str):
            super().check(name, value)


class Places(Place):
    def parse(self, text: str) -> tuple[Any, ...]:
        return tuple(map(super().parse, filter(str.strip, text.split(";"))))

    def convert(self, value: Any) -> tuple[Point, ...]:
        return tuple(map(super().convert, _several(value)))

    def check(self, name: str, value: Any) -> None:
        for place in value:
            super().check(name, place)


def check_whole(name: str, value: object, least: int, otherwise: str = "") -> None:
    if not (isinstance(value, Integral) and int(value) >= least):
        raise InputError(f"Set {name} to a whole number from {least} up{otherwise}, not {value!r}.")


def check_amount(name: str, value: object, zero: bool = False) -> None:
    amount = float(value) if isinstance(value, Real) else math.nan
    if not (math.isfinite(amount) and (amount > 0 or (zero and amount == 0))):
        wanted = "zero or more" if zero else "above zero"
        raise InputError(f"Set {name} to a number {wanted}, not {value!r}.")


def _check_size(name: str, value: float, most: float) -> None:
    if value > most:
        raise InputError(f"Set {name} to at most {most:,.0f}, not {value!r:.60}.")


def _several(value: Any) -> tuple[Any, ...]:
    return tuple(value) if isinstance(value, Iterable) and not isinstance(value, str) else (value,)


def numbers(text: str, advice: str) -> tuple[float, ...]:
    """Those with commas, semicolons or spaces between them. ``advice`` ends the error."""
    try:
        return tuple(float(part) for part in re.split(r"\s*[,;]\s*|\s+", text.strip(",; ")))
    except ValueError:
        raise InputError(f"“{text}” cannot be read. {advice}") from None
