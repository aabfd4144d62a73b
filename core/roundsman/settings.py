"""Everything that a user can set, declared once.

Each field of `Settings` carries an `Option`. The command line, the sidebar, the project file and
``help(roundsman.solve)`` all follow from those. This module imports nothing heavy, so that
``roundsman --help`` answers at once.
"""

import math
from collections.abc import Iterable, Mapping
from dataclasses import KW_ONLY, dataclass
from numbers import Integral, Real
from typing import TYPE_CHECKING, Annotated, Any, Literal

from roundsman._support.phrases import listing
from roundsman.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

Point = tuple[float, float]
ModelName = Literal["gmm", "kmeans", "tours"]
Shape = Literal["compact", "free"]
CovarianceType = Literal["full", "tied", "diag", "spherical"]
Seeding = Literal["k-means++", "random", "kmeans"]
Objective = Literal["distance", "longest", "load-distance", "cost"]
Profile = Literal["car", "bicycle", "foot"]
Balance = Literal["load", "stops", "minutes"]

DEFAULT_TIDINESS = 0.3
MOST_VEHICLES = 1_000_000


@dataclass(frozen=True)
class Option:
    """How a setting is shown, typed and checked. This base class takes any value as it is.

    Attributes:
        label: Its name in the dashboard.
        metavar: What stands for its value in ``--help``.
        help: What it does, for every front end.
        unset: What applies while it is None.
        repeats: Whether the command line takes it several times.
    """

    label: str
    metavar: str
    help: str
    _: KW_ONLY
    unset: str = ""
    repeats: bool = False

    def parse(self, text: str) -> Any:
        """The value that was typed on the command line. Raises `ValueError`."""
        return text

    def convert(self, value: Any) -> Any:
        """The value as `Settings` holds it, from any form that `solve` takes."""
        return _several(value) if self.repeats else value

    def check(self, name: str, value: Any) -> None:
        """Raise `InputError` for a value that cannot be used."""


class File(Option):
    """A file on the command line. `make_settings` reads it."""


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
        return _numbers(text)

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

    def convert(self, value: Any) -> tuple[Any, ...]:
        return _several(value)


class Place(Option):
    def parse(self, text: str) -> Any:
        return _numbers(text)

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


class Places(Place):
    def parse(self, text: str) -> tuple[Any, ...]:
        return tuple(map(super().parse, text.split(";")))

    def convert(self, value: Any) -> tuple[Point, ...]:
        return tuple(map(super().convert, _several(value)))

    def check(self, name: str, value: Any) -> None:
        for place in value:
            super().check(name, place)


class KeptPlan(dict[str, int]):
    """Each id's vehicle, from 1, in an earlier plan.

    Args:
        trips: Each a vehicle and its stops' ids, all in the order driven. Where that order is
            not known there are none, and the ids are added as to any dictionary.
        names: The vehicles' names, by number. A vehicle that has one is matched by it.
        places: Where each id was. An id that is elsewhere now is another stop.
    """

    def __init__(
        self,
        trips: Iterable[tuple[int, Iterable[str]]] = (),
        names: Mapping[int, str] | None = None,
        places: Mapping[str, Point] | None = None,
    ) -> None:
        self.names, self.places = dict(names or {}), dict(places or {})
        self.trips = [(vehicle, list(ids)) for vehicle, ids in trips]
        super().__init__((name, vehicle) for vehicle, ids in self.trips for name in ids)


@dataclass(frozen=True, eq=False, kw_only=True)
class JobSettings:
    """The settings that decide whether a plan is legal and what it measures."""

    vehicles: Annotated[
        int | None,
        Whole("Vehicles (K)", "K", "At most this many.", unset="Automatic", most=MOST_VEHICLES),
    ] = None
    capacity: Annotated[
        float | tuple[float, ...] | None,
        Amounts(
            "Capacity", "Q", "The most demand on one trip, for all or by vehicle: 500,500,800."
        ),
    ] = None
    depot: Annotated[
        Point | None,
        Place("Depot", "A,B", "Latitude,longitude or x,y.", unset="The file's, else the centre"),
    ] = None
    fleet: Annotated[
        "pd.DataFrame | None",
        File("Fleet table", "FILE", "A table with a row for each kind of vehicle."),
    ] = None
    trips: Annotated[
        int | Literal["any"] | None,
        Whole("Trips per vehicle", "N|any", "At most this many.", unset="1", most=1e6, word="any"),
    ] = None
    territories: Annotated[
        int | None,
        Whole("Territories", "N", "The number that EM fits.", unset="One per trip", most=1e6),
    ] = None
    max_distance: Annotated[
        float | None,
        Amount("Longest trip", "D", "The most distance on one trip, with the way back."),
    ] = None
    rules: Annotated[
        tuple[object, ...],  # lines as text, files as paths, and marked functions
        File("Rules", "FILE", "Rule lines (.txt) or Python rules (.py).", repeats=True),
    ] = ()
    waive: Annotated[
        tuple[str, ...],
        Option(
            "Waived", "COLUMN", "Plan without this column's limit, or all 'hours'.", repeats=True
        ),
    ] = ()
    leave_out: Annotated[
        bool,
        Switch("Leave out what does not fit", "", "When not all fit, serve as many as can be."),
    ] = False
    balance: Annotated[
        Balance | None,
        Choice(
            "Balance the work",
            "",
            "Give all about the same load, number of stops or working time.",
            {"load": "By load", "stops": "By stops", "minutes": "By minutes"},
        ),
    ] = None
    contiguous: Annotated[
        bool, Switch("Territories in one piece", "", "Make every territory one piece of the map.")
    ] = False
    zones: Annotated[
        Mapping[str, Any] | None,
        File("Zones", "FILE", "Take the territories from these polygons, in GeoJSON or KML."),
    ] = None

    speed: Annotated[
        float | None,
        Amount("Speed", "V", "Distance per hour. Hours need it, or streets or times.", most=1e15),
    ] = None
    start: Annotated[
        float | None,
        TimeOfDay("Earliest start", "HH:MM", "No vehicle leaves sooner.", zero=True, most=1e7),
    ] = None
    service_minutes: Annotated[
        float,
        Amount("Minutes per stop", "M", "At each stop without its own time.", zero=True, most=1e7),
    ] = 0.0
    max_shift_minutes: Annotated[
        float | None,
        Amount("Longest shift (minutes)", "M", "A vehicle's whole day, over all its trips."),
    ] = None

    matrix: Annotated[
        "pd.DataFrame | None",
        File("Road distances", "FILE", "A square table labelled by id, with a row 'depot'."),
    ] = None
    times: Annotated[
        "pd.DataFrame | None",
        File("Driving times", "FILE", "Minutes, laid out like the road distances."),
    ] = None
    roads: Annotated[
        str | Mapping[str, Any] | None,  # in an opened project, a record of the plan's legs
        Option("Streets", "FILE|URL", "An OpenStreetMap extract, or an OSRM server's address."),
    ] = None
    profile: Annotated[
        Profile,
        Choice(
            "Travel by",
            "",
            "What travels on the streets.",
            {"car": "Car", "bicycle": "Bicycle", "foot": "Foot"},
        ),
    ] = "car"
    pace: Annotated[
        float, Amount("Pace", "F", "Multiplies the streets' driving times, for traffic.", most=1e3)
    ] = 1.0
    round: Annotated[
        bool, Switch("Round each leg", "", "Round each leg to an integer, as CVRPLIB does.")
    ] = False
    dimacs: Annotated[
        bool, Switch("Cut each leg to one decimal", "", "As the time-window benchmarks do.")
    ] = False
    vehicle_weight: Annotated[
        float,
        Amount("Empty vehicle's weight", "W", "Counts in load-distance.", zero=True, most=1e15),
    ] = 0.0


@dataclass(frozen=True, eq=False, kw_only=True)
class Settings(JobSettings):
    """A job's limits and the solver's options. ``help(roundsman.solve)`` explains each.

    Files are held as they were read: `make_settings` takes their names.
    """

    model: Annotated[
        ModelName,
        Choice(
            "Model",
            "",
            "A Gaussian mixture fits ellipses, K-means circles, and tours rings through the depot.",
            {"gmm": "Gaussian", "kmeans": "K-means", "tours": "Tours"},
        ),
    ] = "gmm"
    shape: Annotated[
        Shape,
        Choice(
            "Shape",
            "",
            "The Gaussian mixture with a prior that suits driving, or textbook EM.",
            {"compact": "Compact", "free": "Textbook"},
        ),
    ] = "compact"
    covariance_type: Annotated[
        CovarianceType,
        Choice(
            "Covariance",
            "",
            "The shapes that a Gaussian mixture's territories may take.",
            {
                "full": "Full: any ellipse",
                "tied": "Tied: one ellipse for all",
                "diag": "Diagonal: upright ellipses",
                "spherical": "Spherical: circles",
            },
        ),
    ] = "full"
    init: Annotated[
        Seeding,
        Choice(
            "Seeding",
            "",
            "How the starting means are drawn.",
            {"k-means++": "k-means++", "kmeans": "A K-means fit", "random": "Random stops"},
        ),
    ] = "k-means++"
    means: Annotated[
        tuple[Point, ...] | None,
        Places("Starting means", "A,B;A,B", "One place for each territory.", unset="By seeding"),
    ] = None
    restarts: Annotated[
        int, Whole("Restarts", "N", "Fit from this many starts, and keep the best.", most=1e3)
    ] = 1
    features: Annotated[
        tuple[str, ...],
        Names("Also cluster on", "A,B", "Numeric columns to cluster on besides the position."),
    ] = ()

    objective: Annotated[
        Objective,
        Choice(
            "Objective",
            "",
            "What the search minimises. A fleet with costs makes cost the default.",
            {
                "distance": "Total distance",
                "longest": "Busiest vehicle's distance",
                "load-distance": "Weight aboard × distance",
                "cost": "Cost",
            },
        ),
    ] = "distance"
    tidiness: Annotated[
        float,
        Amount(
            "Tidiness",
            "T",
            "At 1 every stop stays in its territory. At 0 only the objective counts.",
            zero=True,
            most=1,
        ),
    ] = DEFAULT_TIDINESS
    keep: Annotated[
        Mapping[str, int] | None,
        File("Plan to keep", "PLAN", "Its stops stay on their vehicles wherever the limits allow."),
    ] = None
    seconds: Annotated[
        float | None,
        Amount("Seconds", "S", "For fitting and routing.", unset="Grows with the stops", most=1e7),
    ] = None
    iterations: Annotated[
        int | None,
        Whole("Iterations", "N", "Count search steps, for a repeatable run.", least=0, most=1e15),
    ] = None
    threads: Annotated[
        int | None, Whole("Threads", "N", "How many to compute on.", unset="All cores", most=1e3)
    ] = None
    seed: Annotated[int, Whole("Seed", "N", "The same seed gives the same start.", least=0)] = 0

    def __post_init__(self) -> None:
        for name, option in OPTIONS.items():
            if (value := getattr(self, name)) is not None:
                option.check(name.replace("_", " "), value)
        if self.round and self.dimacs:
            raise InputError("Legs can be rounded or cut to one decimal, not both. Choose one.")


OPTIONS: dict[str, Option] = {
    name: field.type.__metadata__[0]  # type: ignore[union-attr]
    for name, field in Settings.__dataclass_fields__.items()
}


def explanation(name: str) -> str:
    """A setting's help, with its default."""
    option = OPTIONS[name]
    default = option.unset.lower() or getattr(Settings, name)
    return option.help if default in (None, (), False) else f"{option.help} Default: {default}."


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


def _numbers(text: str) -> tuple[float, ...]:
    try:
        return tuple(float(part) for part in text.split(","))
    except ValueError:
        raise ValueError(f"{text!r} should be numbers with commas between, like 2.5,40") from None
