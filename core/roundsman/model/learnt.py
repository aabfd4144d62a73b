"""Territories that were learnt from many days. ``docs/learning.md`` describes their file."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from functools import cached_property
from os import PathLike
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from roundsman._support.arrays import BoolArray, FloatArray, IntArray
from roundsman._support.files import write_atomically
from roundsman._support.phrases import count
from roundsman.errors import InputError
from roundsman.model.fleet import Fleet
from roundsman.model.geometry import Projection, centre
from roundsman.model.tiling import tile
from roundsman.model.zones import Zone, Zones

FORMAT, VERSION = "roundsman-learnt", 1
TOP = 4  # the memberships that are kept for each place
CORE = 0.9  # a place with this membership is in its territory's core, and any other on a border
# The settings that a day takes from the file, unless they are given.
CARRIED: tuple[str, ...] = (
    "vehicles",
    "capacity",
    "depot",
    "trips",
    "max_distance",
    "speed",
    "start",
)
CARRIED += ("service_minutes", "max_shift_minutes", "balance")
_STRANGER = 0.15  # of a typical customer's visits: what a new customer counts for
_MOST_WEIGHT = 3.0
_SAME_PLACE_KM, _SAME_PLACE_SHARE = 0.03, 0.0005  # the second of the extent of planar places


class Territory(NamedTuple):
    """What to expect of one vehicle's territory.

    Attributes:
        vehicle: Its number, from 1.
        key: A hash of its name, by which it is found in a later fleet; empty if it has none.
        mean_load: The demand in it on a mean day.
        spread: The standard deviation of that.
        risk: The chance that a day's orders in it pass a limit before any stop is moved.
    """

    vehicle: int
    key: str
    mean_load: float
    spread: float
    risk: float


class Trial(NamedTuple):
    """One point of the curve, measured on days that were held out of the fit.

    Attributes:
        strength: What a typical customer pays for leaving a core, in units of the stops' spacing.
        extra_distance: As a share of the distance of planning each day freely.
        same_driver: None if no customer was visited on two of those days.
    """

    strength: float
    extra_distance: float
    same_driver: float | None


class Learnt(dict[str, Any]):
    """Learnt territories, as `learn` gives them. As a dictionary, it is what their file holds.

    Args:
        data: What their file holds, parsed.

    Attributes:
        territories: A `Territory` for each vehicle. One that no place belongs to is a spare.
        curve: A `Trial` for each strength, from the weakest.
        drivers_needed: About how many it takes for each to overflow on at most the share ``risk``
            of days; None if nothing limits a territory.
        notices: What the user should know about the learning.
        places: (P, 2) where the orders came from.
        visits: (P,) how many came from each.
        memberships: (P, K) the share of the orders around each place that each vehicle drove.
    """

    def __init__(self, data: Mapping[str, Any], notices: tuple[str, ...] = ()) -> None:
        super().__init__(data)
        self.notices = notices
        if data.get("format") != FORMAT:
            raise InputError("These are not learnt territories. Give a file that learn has made.")
        try:
            if data["version"] > VERSION:
                raise InputError("A later Roundsman learnt these territories. Update Roundsman.")
            self._read(data)
        except InputError:
            raise
        except (LookupError, TypeError, ValueError) as error:
            raise InputError(
                f"The learnt territories are damaged ({error!r:.100}). Learn them again."
            ) from error

    def _read(self, data: Mapping[str, Any]) -> None:
        self.territories = [Territory(**each) for each in data["territories"]]
        self.curve = [Trial(**each) for each in data["curve"]]
        self.drivers_needed: int | None = data["drivers_needed"]
        self.places = np.array(data["places"], dtype=np.float64).reshape(-1, 2)
        self.visits = np.array(data["visits"], dtype=np.float64).reshape(len(self.places))
        self.memberships = np.zeros((len(self.places), len(self.territories)))
        territories, shares = np.moveaxis(np.array(data["memberships"], dtype=np.int64), 2, 0)
        np.put_along_axis(self.memberships, territories, shares / 1000, axis=1)
        figures = [data[name] for name in ("strength", "days", "reach", "mean_load", "spread")]
        figures += [data["risk"], data["held_out"], *(trial.strength for trial in self.curve)]
        figures += [number for each in self.territories for number in each[2:]]
        positive = np.array([*figures, *(self.visits - 1), *shares.ravel()], dtype=np.float64)
        bounds = (90, 180) if data["geographic"] else 1e15
        sound = np.isfinite(positive).all() and positive.min() >= 0 and self.curve
        if not (sound and (np.abs(self.places) <= bounds).all() and self.memberships.any(1).all()):
            raise ValueError("a number is out of its range")
        if not (set(data["settings"]) <= set(CARRIED) and isinstance(data["learnt_with"], list)):
            raise ValueError("a setting is unknown")

    def __repr__(self) -> str:
        size = count(len(self.territories), "territory", "territories")
        return f"<Learnt: {size} from {self['days']} days>"

    @property
    def extra_distance(self) -> float:
        """Over planning each day freely, as a share, on days that were held out of the fit."""
        return self._on_the_curve("extra_distance")

    @property
    def same_driver(self) -> float | None:
        """Of the pairs of visits to one customer on held-out days, the share by one vehicle."""
        share = self._on_the_curve("same_driver")
        return None if np.isnan(share) else share

    def _on_the_curve(self, figure: str) -> float:
        curve = pd.DataFrame(self.curve, dtype=np.float64)
        return float(np.interp(self["strength"], curve["strength"], curve[figure]))

    def at(self, strength: float) -> "Learnt":
        """The same territories, to be planned on at another point of the `curve`.

        Args:
            strength: That of a `Trial`, or one between two.
        """
        return Learnt(self | {"strength": strength}, self.notices)

    def summary(self) -> dict[str, object]:
        """The figures that ``roundsman learn --json`` prints."""
        figures = {name: self[name] for name in ("days", "held_out", "drivers_needed", "risk")}
        figures |= {"same_driver": self.same_driver, "extra_distance": self.extra_distance}
        shown = ("vehicle", "mean_load", "spread", "risk")
        territories = [{name: getattr(each, name) for name in shown} for each in self.territories]
        return figures | {"territories": territories, "curve": self["curve"]}

    def table(self, names: Sequence[str] = ()) -> pd.DataFrame:
        """A row for each territory, as text.

        Args:
            names: Those of the vehicles, which the territories do not hold.
        """
        rows = [
            (names[k] if names else k + 1, f"{t.mean_load:,.1f} ± {t.spread:,.1f}", f"{t.risk:.0%}")
            if (self.memberships.argmax(axis=1) == k).any()
            else (names[k] if names else k + 1, "A spare", "")
            for k, t in enumerate(self.territories)
        ]
        return pd.DataFrame(rows, columns=["Vehicle", "Load", "Days over a limit"])

    def forecast(self) -> list[str]:
        """What to expect, in sentences."""
        kept = "No customer came twice, so the share who keep their driver is not known."
        if self.same_driver is not None:
            kept = f"The same driver makes {self.same_driver:.0%} of a customer's pairs of visits."
        sentences = [
            f"On {count(self['held_out'], 'day')} held out of the fit, the plans are "
            f"{self.extra_distance:.1%} longer than free ones. {kept}"
        ]
        if self.drivers_needed is not None:
            sentences.append(
                f"For no territory to be over a limit on more than {self['risk']:.0%} of days, it "
                f"takes {count(self.drivers_needed, 'driver')}. When one is over, stops move to "
                "its neighbours or to a spare."
            )
        return sentences

    def to_bytes(self) -> bytes:
        return json.dumps(self, separators=(",", ":"), allow_nan=False).encode()

    def save(self, path: str | PathLike[str]) -> None:
        """Write their file, whole or not at all.

        Args:
            path: By custom it ends in ``.learnt.json``.
        """
        write_atomically(path, self.to_bytes())

    @cached_property
    def projection(self) -> Projection:
        geographic = bool(self["geographic"])
        return Projection.around(self.places, geographic, centre(self.places, geographic))

    @cached_property
    def points(self) -> FloatArray:
        """(P, 2) the places on the flat map."""
        return self.projection.to_plane(self.places)

    @cached_property
    def zones(self) -> Zones:
        """A polygon for each territory that is the likeliest somewhere."""
        areas = tile(self.points, self.memberships.argmax(axis=1), self.projection).items()
        return Zones(tuple(Zone(f"territory {k + 1}", area, k + 1) for k, area in areas))

    def nearest(
        self, coordinates: FloatArray, among: BoolArray | None = None
    ) -> tuple[FloatArray, IntArray]:
        """(N,) the distance from each of these to the nearest place, and that place."""
        places = np.arange(len(self.places)) if among is None else np.flatnonzero(among)
        gaps, found = KDTree(self.points[places]).query(self.projection.to_plane(coordinates))
        return np.asarray(gaps), places[found]

    def weights(self, gaps: FloatArray, places: IntArray) -> FloatArray:
        """(N,) `customer_weights` for stops at these distances from these places."""
        extent = np.ptp(self.points, axis=0).max()
        known = gaps <= (_SAME_PLACE_KM if self["geographic"] else _SAME_PLACE_SHARE * extent)
        return customer_weights(np.where(known, self.visits[places], 1.0), self.visits)


def customer_weights(own: FloatArray, visits: FloatArray) -> FloatArray:
    """How much it matters that customers with their ``own`` numbers of visits keep their driver.

    A visit forms a pair with each of its customer's others, so a regular counts for more. The
    customer of a typical visit, among all those with these ``visits``, has the weight 1.
    """
    typical = visits @ visits / visits.sum()
    return np.minimum((own / typical + _STRANGER) / (1 + _STRANGER), _MOST_WEIGHT)


def vehicle_keys(fleet: Fleet, size: int) -> list[str]:
    """For the first vehicles, a hash of each one's name, or "" if it has none."""
    return [_key(fleet.name(v)) if fleet.vehicle(v).name else "" for v in range(size)]


def _key(name: str) -> str:
    """``Reefer`` and ``Reefer 1`` have the same, since the count may change between days."""
    plain = " ".join(name.split()).casefold().removesuffix(" 1")
    return hashlib.sha256(plain.encode()).hexdigest()[:12]


def vehicles_of(keys: list[str], fleet: Fleet) -> IntArray:
    """For territories with these keys, each one's vehicle in this fleet; −1 if it does not drive.

    It goes by name where both have one, and otherwise by number.
    """
    size = fleet.size or len(keys)
    own = vehicle_keys(fleet, size if fleet.has_names else min(size, len(keys)))
    numbers = {key: number for number, key in reversed(list(enumerate(own))) if key}
    by_name = any(keys) and bool(numbers)
    found = [
        numbers.get(key, -1) if key and by_name else k if k < size else -1
        for k, key in enumerate(keys)
    ]
    taken = {v for key, v in zip(keys, found, strict=True) if key and by_name}
    pairs = zip(keys, found, strict=True)
    return np.array([-1 if v in fleet.absent or (v in taken and not k) else v for k, v in pairs])
