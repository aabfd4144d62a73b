"""The sample jobs that come with the product. ``sample_data/README.md`` gives their sources."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from roundsman._support.locations import APP_FOLDER
from roundsman.model.stops import Stops
from roundsman.reading import read_stops

FIRST_SAMPLE = "town"
_FOLDER = APP_FOLDER / "sample_data"


@dataclass(frozen=True)
class SampleJob:
    """A file of stops, with the settings that make it a job."""

    title: str
    path: Path
    settings: Mapping[str, Any]  # as `roundsman.solve` takes them
    credit: str

    def read(self) -> Stops:
        return read_stops(self.path, addresses=self.settings.get("roads"))


SAMPLES = {
    "town": SampleJob(
        "Town and valley",
        _FOLDER / "town.csv",
        {"vehicles": 6, "capacity": 1000.0, "shape": "free"},
        "Made up.",
    ),
    "wholesaler": SampleJob(
        "A wholesaler's day", _FOLDER / "wholesaler.xlsx", {"speed": 25.0}, "Made up."
    ),
    "weeks": SampleJob(
        "Four weeks of orders",
        _FOLDER / "weeks.csv",
        {"vehicles": 7, "capacity": 200.0},
        "Made up.",
    ),
    "helsinki": SampleJob(
        "Helsinki, on its streets",
        _FOLDER / "helsinki.csv",
        {
            "vehicles": 4,
            "capacity": 330.0,
            "service_minutes": 3.0,
            "roads": str(_FOLDER / "helsinki.osm.pbf"),
        },
        "Streets and addresses © OpenStreetMap contributors (ODbL), with made-up parcels.",
    ),
    "hills": SampleJob(
        "A hilly town, by cargo bike",
        _FOLDER / "hills.csv",
        {"vehicles": 6, "capacity": 200.0, "rules": ("effort distance + 0.05 * rise(elevation)",)},
        "Made up. Climbing 20 m counts as a kilometre.",
    ),
    "food_bank": SampleJob(
        "A food bank's addresses",
        _FOLDER / "food_bank.xlsx",
        {"start": 600.0, "service_minutes": 5.0, "roads": str(_FOLDER / "helsinki.osm.pbf")},
        "Streets and addresses © OpenStreetMap contributors (ODbL), with made-up people.",
    ),
    "airports": SampleJob(
        "US airports",
        _FOLDER / "airports.csv",
        {"vehicles": 12, "capacity": 270.0, "depot": (35.0424, -89.9767)},
        "Public domain, from vega_datasets. The depot is Memphis.",
    ),
    "santa": SampleJob(
        "Santa's sleigh",
        _FOLDER / "santa.csv",
        {
            "vehicles": 1,
            "trips": "any",
            "capacity": 1000.0,
            "objective": "load-distance",
            "vehicle_weight": 10.0,
            "tidiness": 0.0,
        },
        "Cities from GeoNames (CC BY 4.0), with made-up gifts.",
    ),
}
