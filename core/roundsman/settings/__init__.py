"""Everything that a user can set, declared once.

Each field of `Settings` carries an `Option`. The command line, the sidebar, the project file and
``help(roundsman.solve)`` all follow from those. This package imports nothing heavy, so that
``roundsman --help`` answers at once.
"""

# ruff: noqa: RUF009 (`Option.default` makes a dataclass field)

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, fields
from typing import TYPE_CHECKING, Any, Literal, get_args

from roundsman.errors import InputError
from roundsman.settings import kinds
from roundsman.settings.kinds import Option, Point

if TYPE_CHECKING:
    import pandas as pd

ModelName = Literal["gmm", "kmeans", "tours"]
# scikit-learn's four names, and then mclust's fourteen.
CovarianceType = Literal[
    "full", "tied", "diag", "spherical", "EII", "VII", "EEI", "VEI", "EVI", "VVI",
    "EEE", "VEE", "EVE", "VVE", "EEV", "VEV", "EVV", "VVV",
]  # fmt: skip
Seeding = Literal["k-means++", "random", "kmeans"]
Objective = Literal["distance", "longest", "load-distance", "cost", "waiting"]

MOST_VEHICLES = 1_000_000
MOST_ESCAPES = 100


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

    vehicles: int | None = kinds.Whole(
        "Vehicles (K)", "At most this many.", metavar="K", unset="Automatic", most=MOST_VEHICLES
    ).default(None)
    capacity: float | tuple[float, ...] | None = kinds.Amounts(
        "Capacity", "The most demand on one trip, for all or by vehicle: 500,500,800.", metavar="Q"
    ).default(None)
    depot: Point | str | None = kinds.PlaceOrAddress(
        "Depot",
        "Latitude,longitude or x,y, or an address.",
        metavar="A,B",
        unset="The file's, else the centre",
    ).default(None)
    fleet: "pd.DataFrame | None" = kinds.File(
        "Fleet table", "A table with a row for each kind of vehicle."
    ).default(None)
    trips: int | Literal["any"] | None = kinds.Whole(
        "Trips per vehicle", "At most this many.", metavar="N|any", unset="1", most=1e6, word="any"
    ).default(None)
    territories: int | None = kinds.Whole(
        "Territories", "The number that EM fits.", unset="One per trip", most=1e6
    ).default(None)
    max_distance: float | None = kinds.Amount(
        "Longest trip", "The most distance on one trip, with the way back.", metavar="D"
    ).default(None)
    # Lines as text, files as paths, and marked functions.
    rules: tuple[object, ...] = kinds.File(
        "Rules", "Rule lines (.txt) or Python rules (.py).", repeats=True
    ).default(())
    waive: tuple[str, ...] = Option(
        "Waived",
        "Plan without this column's limit, or all 'hours'.",
        metavar="COLUMN",
        repeats=True,
    ).default(())
    leave_out: bool = kinds.Switch(
        "Leave out what does not fit", "When not all fit, serve as many as can be."
    ).default(False)
    balance: Literal["load", "stops", "minutes"] | None = kinds.Choice(
        "Balance the work",
        "Give all about the same load, number of stops or working time.",
        {"load": "By load", "stops": "By stops", "minutes": "By minutes"},
    ).default(None)
    contiguous: bool = kinds.Switch(
        "Territories in one piece", "Make every territory one piece of the map."
    ).default(False)
    zones: Mapping[str, Any] | None = kinds.File(
        "Zones", "Take the territories from these polygons, in GeoJSON or KML."
    ).default(None)
    learnt: Mapping[str, Any] | None = kinds.File(
        "Learnt territories", "Plan on territories that were learnt from past days."
    ).default(None)
    on: str | None = kinds.Text(
        "Day", "Plan only this day of a file that has several.", metavar="DAY"
    ).default(None)
    absent: tuple[str, ...] = kinds.Names(
        "Absent", "These vehicles, by name or number, do not drive.", metavar="NAME,…"
    ).default(())

    speed: float | None = kinds.Amount(
        "Speed", "Distance per hour. Hours need it, or streets or times.", metavar="V", most=1e15
    ).default(None)
    start: float | None = kinds.TimeOfDay(
        "Earliest start", "No vehicle leaves sooner.", metavar="HH:MM", zero=True, most=1e7
    ).default(None)
    service_minutes: float = kinds.Amount(
        "Minutes per stop", "At each stop without its own time.", metavar="M", zero=True, most=1e7
    ).default(0.0)
    max_shift_minutes: float | None = kinds.Amount(
        "Longest shift (minutes)", "A vehicle's whole day, over all its trips.", metavar="M"
    ).default(None)

    matrix: "pd.DataFrame | None" = kinds.File(
        "Road distances", "A square table labelled by id, with a row 'depot'."
    ).default(None)
    times: "pd.DataFrame | None" = kinds.File(
        "Driving times", "Minutes, laid out like the road distances."
    ).default(None)
    # In an opened project, a record of the plan's legs.
    roads: str | Mapping[str, Any] | None = Option(
        "Streets", "An OpenStreetMap extract, or an OSRM server's address.", metavar="FILE|URL"
    ).default(None)
    profile: Literal["car", "van", "truck", "bicycle", "foot"] = kinds.Choice(
        "Travel by",
        "What travels on the streets. A car is 2 m high and weighs 2 t, a van 2.8 m and 3.5 t, "
        "and a truck 4 m and 18 t.",
        {"car": "Car", "van": "Van", "truck": "Truck", "bicycle": "Bicycle", "foot": "Foot"},
    ).default("car")
    pace: float = kinds.Amount(
        "Pace", "Multiplies the streets' driving times, for traffic.", metavar="F", most=1e3
    ).default(1.0)
    round: bool = kinds.Switch(
        "Round each leg", "Round each leg to an integer, as CVRPLIB does."
    ).default(False)
    dimacs: bool = kinds.Switch(
        "Cut each leg to one decimal", "As the time-window benchmarks do."
    ).default(False)
    vehicle_weight: float = kinds.Amount(
        "Empty vehicle's weight", "Counts in load-distance.", metavar="W", zero=True, most=1e15
    ).default(0.0)


@dataclass(frozen=True, eq=False, kw_only=True)
class Settings(JobSettings):
    """A job's limits and the solver's options. ``help(roundsman.solve)`` explains each.

    Files are held as they were read: `make_settings` takes their names.
    """

    model: ModelName = kinds.Choice(
        "Model",
        "A Gaussian mixture fits ellipses, K-means circles, and tours rings through the depot.",
        {"gmm": "Gaussian", "kmeans": "K-means", "tours": "Tours"},
    ).default("gmm")
    shape: Literal["compact", "free"] = kinds.Choice(
        "Shape",
        "The Gaussian mixture with a prior that suits driving, or textbook EM.",
        {"compact": "Compact", "free": "Textbook"},
    ).default("compact")
    covariance_type: CovarianceType = kinds.Choice(
        "Covariance",
        "The shapes that a Gaussian mixture's territories may take. Three letters say if their "
        "volumes, shapes and axes are Equal, Vary, or are the Identity.",
        {
            "full": "Full: any ellipse",
            "tied": "Tied: one ellipse for all",
            "diag": "Diagonal: upright ellipses",
            "spherical": "Spherical: circles",
            **{name: name for name in get_args(CovarianceType) if name.isupper()},
        },
    ).default("full")
    init: Seeding = kinds.Choice(
        "Seeding",
        "How the starting means are drawn.",
        {"k-means++": "k-means++", "kmeans": "A K-means fit", "random": "Random stops"},
    ).default("k-means++")
    means: tuple[Point, ...] | None = kinds.Places(
        "Starting means", "One place for each territory.", metavar="A,B;A,B", unset="By seeding"
    ).default(None)
    restarts: int = kinds.Whole(
        "Restarts", "Fit from this many starts, and keep the best.", most=1e3
    ).default(1)
    escapes: int = kinds.Whole(
        "Escapes",
        "Tries to leave EM's local maximum by a merge and a split.",
        least=0,
        most=MOST_ESCAPES,
    ).default(0)
    features: tuple[str, ...] = kinds.Names(
        "Also cluster on", "Numeric columns to cluster on besides the position.", metavar="A,B"
    ).default(())

    objective: Objective = kinds.Choice(
        "Objective",
        "What the search minimises. A fleet with costs makes cost the default.",
        {
            "distance": "Total distance",
            "longest": "Busiest vehicle's distance",
            "load-distance": "Weight aboard × distance",
            "cost": "Cost",
            "waiting": "Customers' waiting",
        },
    ).default("distance")
    tidiness: float = kinds.Amount(
        "Tidiness",
        "At 1 every stop stays in its territory. At 0 only the objective counts.",
        metavar="T",
        zero=True,
        most=1,
    ).default(0.3)
    keep: Mapping[str, int] | None = kinds.File(
        "Plan to keep",
        "Its stops stay on their vehicles wherever the limits allow.",
        metavar="PLAN",
    ).default(None)
    seconds: float | None = kinds.Amount(
        "Seconds", "For fitting and routing.", metavar="S", unset="Grows with the stops", most=1e7
    ).default(None)
    iterations: int | None = kinds.Whole(
        "Iterations", "Count search steps, for a repeatable run.", least=0, most=1e15
    ).default(None)
    threads: int | None = kinds.Whole(
        "Threads", "How many to compute on.", unset="All cores", most=1e3
    ).default(None)
    seed: int = kinds.Whole("Seed", "The same seed gives the same start.", least=0).default(0)

    def __post_init__(self) -> None:
        for name, option in OPTIONS.items():
            if (value := getattr(self, name)) is not None:
                option.check(name.replace("_", " "), value)
        if self.round and self.dimacs:
            raise InputError("Legs can be rounded or cut to one decimal, not both. Choose one.")


OPTIONS: dict[str, Option] = {each.name: each.metadata["option"] for each in fields(Settings)}


def explanation(name: str) -> str:
    """A setting's help, with its default."""
    option = OPTIONS[name]
    default = option.unset.lower() or getattr(Settings, name)
    return option.help if default in (None, (), False) else f"{option.help} Default: {default}."
