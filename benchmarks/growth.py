"""How time and memory grow with the job, under each option.

The stops are spread evenly over a square, about 50 to a trip, and the fleet is open unless the
option needs one. Each run has its own process, one thread and a cap on memory. Vehicles and
distance are given as ratios to the plain plan of the same size.
"""

import argparse
import math
from collections.abc import Callable, Iterator
from concurrent.futures.process import BrokenProcessPool
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import shapely
from shapely.geometry import mapping

import roundsman
from benchmarks.report import isolated, machine, table
from roundsman.planning.flow import budget_seconds

SIDE, CAPACITY = 60.0, 550  # kilometres, and 55 times the mean demand
CLOCK = {"speed": 40, "service_minutes": 3}


class Region:
    """Stops in a square with the depot in its middle, and what an option adds to them."""

    def __init__(self, n_stops: int) -> None:
        self.n, self.random = n_stops, np.random.default_rng(0)
        x, y = self.random.uniform(0, SIDE, (2, n_stops))
        demand = self.random.integers(1, 20, n_stops)
        self.table = pd.DataFrame({"id": np.arange(n_stops) + 1, "x": x, "y": y, "demand": demand})
        self.trips = math.ceil(demand.sum() / CAPACITY / 0.95)
        self.across = math.ceil(math.sqrt(self.trips))
        self.settings: dict[str, Any] = {"capacity": CAPACITY, "depot": (SIDE / 2, SIDE / 2)}

    def solve(self, **settings: Any) -> roundsman.Plan:
        stops = roundsman.read_stops(self.table, geographic=False)
        return roundsman.solve(stops, threads=1, **self.settings | settings)

    def zones(self) -> None:
        """A square for each trip."""
        corners = np.indices((self.across, self.across)).reshape(2, -1) * SIDE / self.across
        squares = shapely.box(*corners, *(corners + SIDE / self.across))
        features = [{"type": "Feature", "geometry": mapping(square)} for square in squares]
        self.settings["zones"] = {"type": "FeatureCollection", "features": features}

    def keep(self) -> None:
        """Yesterday each of those squares had a vehicle. Today some of them are too full."""
        column, row = (self.table[["x", "y"]].to_numpy() * self.across // SIDE).astype(int).T
        vehicles = column * self.across + row + 1
        self.settings["keep"] = dict(zip(self.table["id"], vehicles, strict=True))

    def windows(self) -> None:
        """A third of the stops are due in the morning, and a third in the afternoon."""
        hours = ["08:00-13:00", "12:00-17:00", ""]
        self.table["window"] = self.random.choice(hours, self.n)
        self.settings |= CLOCK

    def pickups(self) -> None:
        self.table["pickup"] = self.random.integers(0, 15, self.n)

    def prizes(self) -> None:
        self.table["prize"] = self.random.uniform(0, 6, self.n).round(2)

    def leave_out(self) -> None:
        self.settings |= {"leave_out": True, "vehicles": math.ceil(0.8 * self.trips)}

    def costs(self) -> None:
        kinds = {"name": ["Van", "Truck"], "capacity": [CAPACITY, 2 * CAPACITY]}
        rates = {"fixed_cost": [100, 170], "distance_cost": [1.0, 1.4]}
        counts = {"count": [self.trips, math.ceil(self.trips / 4)]}
        self.settings |= {"fleet": pd.DataFrame(kinds | rates | counts), "capacity": None}

    def depots(self) -> None:
        """One in each quarter of the square."""
        x, y = (np.indices((2, 2)).reshape(2, -1) + 0.5) * SIDE / 2
        depots = pd.DataFrame({"id": list("ABCD"), "type": "depot", "x": x, "y": y})
        self.table = pd.concat([depots, self.table.assign(type="stop")], ignore_index=True)
        fleet = pd.DataFrame({"start": depots["id"], "count": math.ceil(self.trips / 3)})
        self.settings = {"fleet": fleet.assign(capacity=CAPACITY)}

    def rules(self) -> None:
        self.table["bulk"] = self.random.integers(1, 6, self.n)
        lines = ["sum(bulk) <= 175", "count() <= 60", "pin 1 to 1", "apart 2, 3", "together 4, 5"]
        self.settings["rules"] = "\n".join(lines)

    def features(self) -> None:
        self.table["floor"] = self.random.integers(0, 9, self.n)
        self.settings["features"] = "floor"


def _setting(**settings: Any) -> Callable[[Region], None]:
    return lambda region: region.settings.update(settings)


OPTIONS: dict[str, Callable[[Region], None]] = {
    "plain": _setting(),
    "contiguous": _setting(contiguous=True),
    "balance-load": _setting(balance="load"),
    "balance-stops": _setting(balance="stops"),
    "balance-minutes": _setting(balance="minutes", **CLOCK),
    "zones": Region.zones,
    "keep": Region.keep,
    "max-distance": _setting(max_distance=1.7 * SIDE),
    "shift": _setting(trips="any", max_shift_minutes=600, **CLOCK),
    "windows": Region.windows,
    "pick-ups": Region.pickups,
    "prizes": Region.prizes,
    "leave-out": Region.leave_out,
    "costs": Region.costs,
    "depots": Region.depots,
    "rules": Region.rules,
    "kmeans": _setting(model="kmeans"),
    "textbook": _setting(shape="free"),
    "tours": _setting(model="tours"),
    "longest": _setting(objective="longest"),
    "load-distance": _setting(objective="load-distance"),
    "features": Region.features,
    "restarts": _setting(restarts=3),
}


class Figures(NamedTuple):
    seconds: float  # of fitting and routing, without compiling
    budget: float
    vehicles: int
    distance: float


def measure(option: str, n_stops: int) -> Figures:
    region = Region(n_stops)
    OPTIONS[option](region)
    plan = region.solve()
    return Figures(plan.seconds, budget_seconds(plan.problem) or 0.0, plan.vehicles, plan.distance)


def rows(options: list[str], n_stops: int, memory_gb: float) -> Iterator[tuple[str, ...]]:
    """The plain plan comes first. A run that fails gets a row that says how."""
    plain = None
    for option in dict.fromkeys(["plain", *options]):
        try:
            own, whole, megabytes = isolated(measure, option, n_stops, memory_gb=memory_gb)
        except (roundsman.NoPlanError, MemoryError, BrokenProcessPool) as error:
            yield option, type(error).__name__, *[""] * 4
            continue
        plain = plain or own
        ratios = f"{own.vehicles / plain.vehicles:.2f}", f"{own.distance / plain.distance:.2f}"
        seconds = f"{own.seconds:.1f} of {own.budget:.1f}", f"{whole:.1f}"
        yield option, *seconds, f"{megabytes:,.0f}", *ratios


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", type=int, nargs="+", default=[1_000, 10_000, 100_000])
    parser.add_argument("--only", nargs="+", choices=OPTIONS, default=list(OPTIONS))
    parser.add_argument("--memory", type=float, default=4, help="the cap, in gigabytes")
    arguments = parser.parse_args()
    print(machine())
    for n_stops in arguments.sizes:
        columns = ["Seconds, of the budget", "With reading and loading", "Peak MB"]
        headers = [f"{n_stops:,} stops", *columns, "Vehicles", "Distance"]
        table(headers, rows(arguments.only, n_stops, arguments.memory))


if __name__ == "__main__":
    main()
