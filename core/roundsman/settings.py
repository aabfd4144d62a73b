"""Everything that a user can set, under the names that `roundsman.solve` takes."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any, Literal, get_args

import numpy as np
import pandas as pd

from roundsman._support.arrays import Point
from roundsman._support.phrases import listing
from roundsman.errors import InputError

ModelName = Literal["gmm", "kmeans", "tours"]
Shape = Literal["compact", "free"]
CovarianceType = Literal["full", "tied", "diag", "spherical"]
Seeding = Literal["k-means++", "random", "kmeans"]
Objective = Literal["distance", "longest", "load-distance", "cost"]
Profile = Literal["car", "bicycle", "foot"]
Balance = Literal["load", "stops", "minutes"]

DEFAULT_TIDINESS = 0.3
# The largest value that each may have. ``docs/reference.md`` states them.
LIMITS = {
    **dict.fromkeys(("vehicles", "territories", "trips"), 1e6),
    **dict.fromkeys(("threads", "restarts", "pace"), 1e3),
    **dict.fromkeys(("seconds", "service_minutes", "start"), 1e7),
    **dict.fromkeys(("depot", "means", "vehicle_weight", "speed", "iterations"), 1e15),
}


class KeptPlan(dict[str, int]):
    """Each id's vehicle, from 1, in a plan whose driving order is known too."""

    def __init__(
        self,
        trips: Iterable[tuple[int, Sequence[str]]] = (),
        names: Mapping[int, str] | None = None,
        places: Mapping[str, Point] | None = None,
    ) -> None:
        """``trips`` are each a vehicle and its stops' ids, all in the order driven.

        ``names`` are those of the vehicles that had one, and ``places`` say where each id was.
        """
        self.names, self.places = dict(names or {}), dict(places or {})
        self.trips = [(vehicle, list(ids)) for vehicle, ids in trips]
        super().__init__((name, vehicle) for vehicle, ids in self.trips for name in ids)


@dataclass(frozen=True, eq=False, kw_only=True)
class Settings:
    """The job's limits and the solver's options. ``docs/reference.md`` describes each."""

    vehicles: int | None = None
    territories: int | None = None
    capacity: float | tuple[float, ...] | None = None
    depot: Point | None = None
    max_distance: float | None = None
    trips: int | Literal["any"] = 1
    speed: float | None = None  # distance per hour
    service_minutes: float = 0.0
    max_shift_minutes: float | None = None
    balance: Balance | None = None
    rules: tuple[object, ...] = ()  # rule lines as text, files as paths, marked functions
    matrix: pd.DataFrame | None = None  # from row to column, labelled by id and "depot"
    keep: Mapping[str, int] | None = None  # id to vehicle, from 1
    contiguous: bool = False
    zones: Mapping[str, Any] | None = None  # GeoJSON

    fleet: pd.DataFrame | None = None  # as `reading.read_fleet` gives it
    start: float | None = None  # minutes from midnight
    times: pd.DataFrame | None = None  # minutes, laid out like the matrix
    leave_out: bool = False
    waive: tuple[str, ...] = ()  # columns that look like a limit, and are not to be kept

    # An extract's path or a server's address; in an opened project, a record of the plan's legs.
    roads: str | Mapping[str, Any] | None = None
    profile: Profile = "car"
    pace: float = 1.0  # multiplies the roads' driving times

    model: ModelName = "gmm"
    shape: Shape = "compact"
    covariance_type: CovarianceType = "full"
    init: Seeding = "k-means++"
    restarts: int = 1
    features: tuple[str, ...] = ()  # numeric columns to cluster on besides the position
    means: tuple[Point, ...] | None = None  # starting means, in the stops' coordinates

    objective: Objective = "distance"
    vehicle_weight: float = 0.0
    tidiness: float = DEFAULT_TIDINESS
    round: bool = False
    dimacs: bool = False
    seconds: float | None = None
    iterations: int | None = None
    threads: int | None = None
    seed: int = 0

    def __post_init__(self) -> None:
        for name, value in self._given("vehicles", "territories", "threads", "restarts"):
            check_whole(name, value, least=1)
        for name, value in self._given("iterations", "seed"):
            check_whole(name, value, least=0)
        if self.trips not in ("any", None):
            check_whole("trips", self.trips, least=1, otherwise=", or 'any'")
        for name, value in self._given(
            "max_distance", "speed", "max_shift_minutes", "seconds", "pace"
        ):
            check_amount(name, value)
        for name, value in self._given("service_minutes", "vehicle_weight", "tidiness", "start"):
            check_amount(name, value, zero=True)
        for name, value in self._given("capacity"):
            for capacity in value if isinstance(value, tuple) else [value]:
                check_amount(name, capacity)
        check_model(self.model, self.covariance_type, self.init)
        _check_choice("shape", self.shape, get_args(Shape))
        _check_choice("profile", self.profile, get_args(Profile))
        _check_choice("objective", self.objective, get_args(Objective))
        if self.balance is not None:
            _check_choice("balance", self.balance, get_args(Balance))
        if self.tidiness > 1:
            raise InputError(f"Tidiness runs from 0 to 1, not {self.tidiness}.")
        if self.round and self.dimacs:
            raise InputError("Legs can be rounded or cut to one decimal, not both. Choose one.")
        for name, most in LIMITS.items():
            for words, value in self._given(name):
                if value != "any" and np.any(np.abs(np.array(value, dtype=object)) > most):
                    raise InputError(f"Set {words} to at most {most:,.0f}, not {value!r:.60}.")

    def _given(self, *names: str) -> list[tuple[str, object]]:
        """Those of these settings that are not None, each under the name that a message uses."""
        values = {name.replace("_", " "): getattr(self, name) for name in names}
        return [(name, value) for name, value in values.items() if value is not None]


def check_whole(name: str, value: object, least: int, otherwise: str = "") -> None:
    if not (isinstance(value, Integral) and int(value) >= least):
        raise InputError(f"Set {name} to a whole number from {least} up{otherwise}, not {value!r}.")


def check_amount(name: str, value: object, zero: bool = False) -> None:
    amount = float(value) if isinstance(value, Real) else math.nan
    if not (math.isfinite(amount) and (amount > 0 or (zero and amount == 0))):
        wanted = "zero or more" if zero else "above zero"
        raise InputError(f"Set {name} to a number {wanted}, not {value!r}.")


def check_model(model: object, covariance_type: object, init: object) -> None:
    _check_choice("model", model, get_args(ModelName))
    _check_choice("covariance_type", covariance_type, get_args(CovarianceType))
    _check_choice("init", init, get_args(Seeding))


def _check_choice(name: str, value: object, choices: tuple[str, ...]) -> None:
    if value not in choices:
        raise InputError(f"Set {name} to {listing(map(repr, choices), last='or')}, not {value!r}.")
