"""Random jobs that are built around a plan, with limits that this plan only just meets."""

from dataclasses import replace

import numpy as np
import pandas as pd

from roundsman import InputError
from roundsman.model.stops import FLEET_NUMBERS, LAST_STOP, DepotRow, Stops
from roundsman.model.trips import Route
from roundsman.planning.checker import judge
from roundsman.preparation.preparing import describe
from roundsman.settings import Settings


class Planted:
    """``plan`` is legal for ``stops`` under ``settings``. A ``day`` has windows and a fleet."""

    def __init__(self, seed, day=False):
        self.random = random = np.random.default_rng([seed, day])
        self.n, self.vehicles = int(random.integers(2, 11)), int(random.integers(1, 4))
        self.ids = [f"S{i}" for i in range(self.n)]
        x, y = random.uniform(-1, 1, (2, self.n)) * random.choice([2, 30])
        self.table = pd.DataFrame({"id": self.ids, "x": x, "y": y})
        self.table["demand"] = random.integers(0, 30, self.n) * random.choice([1, 0.1])
        self.table["volume"] = random.integers(-2 * self.maybe(), 9, self.n)
        self.table["zone"] = random.choice(list("abc"), self.n)
        self.depots = ["depot", "south"][: 1 + (day and self.maybe())]
        self.settings = {"trips": "any", "seed": seed, "iterations": 300, "threads": 1}
        self.routes = self._routes(leave_out=day and self.maybe())
        self._travel(day)
        if day:
            self._fleet()
        self._limits(day)
        self._rules()
        self._solver()
        assert self.plan.legal, self.plan.faults

    def maybe(self, chance=0.4):
        return bool(self.random.random() < chance)

    @property
    def stops(self):
        table, ids = self.table, np.array(self.ids, dtype=object)
        rows = [
            DepotRow(name, (1.0 * i, -1.0 * i), self.n + i) for i, name in enumerate(self.depots)
        ]
        day = {name: table[name].to_numpy(float) for name in ("pickup", "prize") if name in table}
        if "opens" in table:
            day["windows"] = table[["opens", "closes"]].to_numpy()[:, None]
        stops = Stops.from_arrays(table[["x", "y"]], table["demand"])
        roles = {name: name for name in ("pickup", "prize", "opens", "closes") if name in table}
        stops = replace(stops, columns=replace(stops.columns, **roles))
        cells = table.astype(str).reindex(range(self.n + len(rows)), fill_value="")
        return replace(stops, table=cells, ids=ids, depots=tuple(rows), **day)

    @property
    def plan(self):
        return judge(describe(self.stops, Settings(**self.settings)), self.routes)

    def _routes(self, leave_out):
        random, order = self.random, self.random.permutation(self.n)
        if leave_out:
            order, gone = np.split(order, [random.integers(1, self.n)])
            self.table.loc[gone, "demand"] *= 10
            if self.maybe():
                self.table["prize"] = np.where(np.isin(np.arange(self.n), gone), 5.0, np.inf)
            else:
                self.settings["leave_out"] = True
        trips = np.array_split(order, random.integers(1, min(len(order), 5) + 1))
        drivers = np.arange(len(trips)) % self.vehicles
        if self.maybe():
            drivers = random.integers(0, self.vehicles, len(trips))
        return [Route(int(v), stops) for v, stops in zip(np.sort(drivers), trips, strict=True)]

    def _travel(self, day):
        random, settings, labels = self.random, self.settings, [*self.ids, *self.depots]
        for name in ["matrix"] * self.maybe(0.3) + ["times"] * (day and self.maybe()):
            legs = random.uniform(1, 40, (len(labels), len(labels)))
            settings[name] = pd.DataFrame(legs, labels, labels)
        if self.maybe():
            settings[random.choice(["round", "dimacs"]).item()] = True
        if day or self.maybe():
            settings |= {"speed": 40.0, "service_minutes": float(random.integers(0, 9))}

    def _fleet(self):
        random, size = self.random, self.vehicles
        self.table["pickup"] = random.integers(0, 20, self.n) * self.maybe()
        blank = pd.DataFrame(np.nan, index=range(2, size + 2), columns=list(FLEET_NUMBERS))
        self.settings["fleet"] = blank.assign(
            name=[f"V{number}" for number in range(size)],
            start=random.choice(self.depots, size),
            end=random.choice([*self.depots, LAST_STOP], size),
            earliest=1.0 * random.integers(360, 600, size),
            reload_minutes=1.0 * random.integers(0, 20, size),
        )
        begun = np.zeros(self.n)
        for trip in self.plan.trips:
            begun[trip.stops] = trip.starts
        self.table["opens"] = np.floor(begun - random.uniform(0, 30, self.n)).clip(0)
        self.table["closes"] = np.ceil(begun + random.choice([0, 60], self.n))

    def _limits(self, day):
        plan, settings, everyone = self.plan, self.settings, range(1, self.vehicles + 1)
        days = [plan.days.get(vehicle, []) for vehicle in everyone]
        own = {
            "capacity": [max([1.0, *(t.schedule.aboard.max() for t in d)]) for d in days],
            "trips": [max(len(d), 1) for d in days],
            "max_distance": [max(sum(t.distance for t in d), 1) + 1e-6 for d in days],
            "max_minutes": [max(sum(t.minutes or 0 for t in d), 1) + 1e-6 for d in days],
        }
        if day:
            own["latest"] = [np.ceil(d[-1].schedule.arrivals[-1]) if d else 700 for d in days]
            settings["fleet"] = settings["fleet"].assign(
                **{k: v for k, v in own.items() if self.maybe(0.6)}
            )
        else:
            settings["trips"] = "any" if self.maybe(0.2) else max(own["trips"])
            if self.maybe(0.8):
                settings["vehicles"] = self.vehicles
            if self.maybe(0.8):
                settings["capacity"] = (
                    tuple(own["capacity"]) if self.maybe() else max(own["capacity"])
                )
            if plan.minutes is not None and self.maybe():
                settings["max_shift_minutes"] = max(own["max_minutes"])
        if self.maybe():
            settings["max_distance"] = max(1.0, *(trip.distance for trip in plan.trips))
        if "matrix" in settings and self.maybe():
            closed = self.random.random(settings["matrix"].shape) < 0.4
            for trip in plan.trips:
                closed[trip.schedule.places[:-1], trip.schedule.places[1:]] = False
            settings["matrix"] = settings["matrix"].mask(closed, np.inf)

    def _rules(self):
        random, table, trips = self.random, self.table, [route.stops for route in self.routes]
        volumes = [table["volume"][stops].sum() for stops in trips]
        zones = [table["zone"][stops].nunique() for stops in trips]
        chosen = self.routes[random.integers(len(trips))]
        names = table["id"][chosen.stops].tolist()
        lines = [
            f"sum(volume) <= {max(volumes)}",
            f"sum(volume) >= {min(volumes)}",
            f"{min(map(len, trips))} <= count() <= {max(map(len, trips))}",
            f"{min(zones)} <= distinct(zone) <= {max(zones)}",
            f"pin {names[0]} to {chosen.vehicle + 1}",
            f"must serve {names[-1]}",
            *[f"together {', '.join(names[:2])}"] * (len(names) > 1),
            *[f"apart {', '.join(table['id'][stops[0]] for stops in trips)}"] * (len(trips) > 1),
        ]
        self.settings["rules"] = tuple(line for line in lines if self.maybe(0.25))

    def _solver(self):
        random, settings = self.random, self.settings
        settings["model"] = random.choice(["gmm", "kmeans"]).item()
        settings["tidiness"] = random.choice([0, 0.3, 1]).item()
        settings["objective"] = random.choice(["distance", "longest", "load-distance"]).item()
        if self.maybe(0.3):
            settings["territories"] = len(self.routes)
        if self.maybe(0.15):
            settings["keep"] = {name: random.integers(1, self.vehicles + 1) for name in self.ids}
        if self.maybe():
            settings["balance"] = random.choice(["load", "stops"]).item()
            try:
                balanced = self.plan.legal
            except InputError:  # an open fleet, with nothing to say how many it takes
                balanced = False
            if not balanced:
                del settings["balance"]
