"""The plans for a file of several days."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from roundsman._support.arrays import IntArray
from roundsman.errors import RoundsmanError
from roundsman.model.stops import Stops
from roundsman.planning.plan import Plan

_SUMMED: tuple[str, ...] = ("trips", "distance", "load_distance", "effort", "waiting", "cost")
_SUMMED += ("seconds", "split_territories")


class Days(dict[str, Plan]):
    """Each day's `Plan`, by its date and in the order of the calendar.

    Args:
        stops: Those of all the days. They are kept as an attribute.
        outcomes: Each day's plan, or its error.

    Attributes:
        failures: For each day that has no plan, the error that says why.
    """

    def __init__(self, stops: Stops, outcomes: Mapping[str, Plan | RoundsmanError]) -> None:
        super().__init__({day: each for day, each in outcomes.items() if isinstance(each, Plan)})
        self.stops = stops
        self.failures = {d: e for d, e in outcomes.items() if isinstance(e, RoundsmanError)}

    @classmethod
    def of(cls, plan: "Plan | Days") -> "Days":
        """Days as they are, or one plan as the only day, which is called ""."""
        return plan if isinstance(plan, Days) else cls(plan.problem.stops, {"": plan})

    @property
    def legal(self) -> bool:
        """Whether every day has a legal plan."""
        return not self.failures and all(plan.legal for plan in self.values())

    @property
    def distance(self) -> float:
        """The length of all the days' trips together."""
        return sum(plan.distance for plan in self.values())

    @property
    def same_driver(self) -> float | None:
        """Of all pairs of visits to one customer on different days, the share by one vehicle.

        It is None if no customer is visited on two days.
        """
        customers = self.stops.customers
        return same_driver((customers[self.stops_of(day)], plan) for day, plan in self.items())

    def stops_of(self, day: str) -> IntArray:
        """Where the stops of a day's plan are among `stops`."""
        return self.stops.on(day) if day else np.arange(len(self.stops))

    def rows_of(self, day: str) -> IntArray:
        """Where the rows of a day's own table are in that of `stops`."""
        others = np.delete(self.stops.rows, self.stops_of(day))
        return np.delete(np.arange(len(self.stops.table)), others)

    def table(self) -> pd.DataFrame:
        """A row of figures for each day that has a plan."""
        rows = [
            (day, len(plan.problem.stops), len(plan.left_out), plan.vehicles, len(plan.trips))
            for day, plan in self.items()
        ]
        table = pd.DataFrame(rows, columns=["Day", "Stops", "Left out", "Vehicles", "Trips"])
        return table.assign(Distance=[round(plan.distance, 2) for plan in self.values()])

    def summary(self) -> dict[str, object]:
        """The figures that ``roundsman plan --json`` prints: totals, and then each day's."""
        days: dict[str, Any] = {day: plan.summary() for day, plan in self.items()}
        table = pd.DataFrame(list(days.values()))
        totals = dict(next(iter(days.values())))
        totals |= {name: table[name].sum().item() for name in _SUMMED if name in table}
        totals |= {name: table[name].max().item() for name in ("vehicles", "longest")}
        for name in ("left_out", "left_zone", "away"):
            totals[name] = [stop for stops in table[name] for stop in stops]
        totals["minutes"] = None if table["minutes"].isna().all() else float(table["minutes"].sum())
        totals |= {"legal": self.legal, "overlap": float(table["overlap"].mean())}
        days |= {day: {"legal": False, "error": str(e)} for day, e in self.failures.items()}
        listed = [{"date": day, **days[day]} for day in self.stops.days if day in days]
        return totals | {"same_driver": self.same_driver, "days": listed}


def same_driver(days: Iterable[tuple[IntArray, Plan]]) -> float | None:
    """`Days.same_driver`, from each day's customers and its plan. A day's first visit counts."""
    each_day = []
    for customers, plan in days:
        own = plan.visits().assign(customer=customers).query("vehicle > 0")
        names = {number: plan.problem.fleet.name(number - 1) for number in plan.days}
        own = own.assign(vehicle=own["vehicle"].map(names))[["customer", "vehicle"]]
        each_day.append(own.drop_duplicates("customer"))
    visits = pd.concat(each_day)
    alike, every = visits.value_counts(), visits["customer"].value_counts()
    pairs = int((every * (every - 1)).sum())
    return int((alike * (alike - 1)).sum()) / pairs if pairs else None
