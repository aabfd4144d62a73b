"""What a rule line says, before it has met any stops."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

from roundsman.rules.tokens import Token


@dataclass(frozen=True)
class ColumnTest:
    """``kind == "frozen"``. With several values, ``==`` asks for any of them."""

    column: Token
    sign: str
    values: tuple[Token, ...]


@dataclass(frozen=True)
class Not:
    condition: "Condition"


@dataclass(frozen=True)
class Junction:
    word: Literal["and", "or"]
    conditions: tuple["Condition", ...]


@dataclass(frozen=True)
class Ids:
    tokens: tuple[Token, ...]


Condition = ColumnTest | Not | Junction
Selection = Ids | Condition


class Named(NamedTuple):
    """Vehicles by their numbers or by a name."""

    token: Token
    numbers: range | None  # from 1; None if the token can only be a name


@dataclass(frozen=True)
class Access:
    """``pin`` and ``only``: these stops ride on none but these vehicles."""

    stops: Selection
    vehicles: tuple[Named, ...] | Condition


@dataclass(frozen=True)
class Together:
    stops: Selection


@dataclass(frozen=True)
class Apart:
    """No two of ``stops`` share a trip or, given ``others``, none shares one with any of those."""

    stops: Selection
    others: Selection | None = None


@dataclass(frozen=True)
class Bound:
    """``lower <= measure(column where condition) <= upper`` on every trip."""

    measure: Token  # sum, count or distinct
    column: Token | None
    condition: Condition | None
    lower: float
    upper: float
    lower_column: Token | None = None  # of the fleet, for a bound that goes by vehicle
    upper_column: Token | None = None


@dataclass(frozen=True)
class MustServe:
    stops: Selection


@dataclass(frozen=True)
class Hold:
    territory: Token
    position: tuple[Token, ...]


Statement = Access | Together | Apart | Bound | MustServe | Hold
