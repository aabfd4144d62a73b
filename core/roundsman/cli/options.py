"""The options that several commands share. Their names are those of the Python arguments."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import click

Command = TypeVar("Command", bound=Callable[..., Any])

OUT = click.Path(dir_okay=False, path_type=Path)
FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
_COLUMNS = (
    "id",
    "lat",
    "lon",
    "x",
    "y",
    "demand",
    "opens",
    "closes",
    "window",
    "service",
    "pickup",
    "prize",
)
READING = (*_COLUMNS, "geographic", "swap", "sheet", "decimal", "encoding")


def _numbers(text: str) -> tuple[float, ...]:
    try:
        return tuple(float(part) for part in text.split(","))
    except ValueError:
        raise ValueError(f"{text!r} should be numbers with commas between, like 2.5,40") from None


def _places(text: str) -> tuple[tuple[float, ...], ...]:
    return tuple(map(_numbers, text.split(";")))


def _names(text: str) -> tuple[str, ...]:
    return tuple(name.strip() for name in text.split(","))


def _trips(text: str) -> int | str:
    return int(text) if text.strip().isdecimal() else text.lower()


def _option(name: str, metavar: str, kind: Any, text: str, **more: Any) -> Callable[[Any], Any]:
    return click.option(name, metavar=metavar, type=kind, help=text, **more)


def _choice(name: str, choices: str, text: str) -> Callable[[Any], Any]:
    return click.option(name, type=click.Choice(choices.split("|")), help=text)


def _together(*options: Callable[[Any], Any]) -> Callable[[Command], Command]:
    def decorate(command: Command) -> Command:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


as_json = click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")
rules = _option(
    "--rules", "FILE", FILE, "Rule lines (.txt) or Python (.py). May be repeated.", multiple=True
)
roads = _option(
    "--roads", "FILE|URL", str, "An OpenStreetMap extract, or an OSRM server's address."
)
scheduler = _option("--scheduler", "ADDRESS", str, "A Dask scheduler to spread the work over.")

reading = _together(
    click.argument("file", type=FILE),
    _option("--id", "COLUMN", str, "The id column, where the guess is wrong."),
    _option("--lat", "COLUMN", str, "The latitude column."),
    _option("--lon", "COLUMN", str, "The longitude column."),
    _option("--x", "COLUMN", str, "The x column."),
    _option("--y", "COLUMN", str, "The y column."),
    _option("--demand", "COLUMN", str, "The demand column; '' to count each stop as 1."),
    _option("--opens", "COLUMN", str, "When service may start at the earliest; '' for none."),
    _option("--closes", "COLUMN", str, "When it may start at the latest."),
    _option("--window", "COLUMN", str, "Both in one cell: 08:00-12:00, 14:00-18:00."),
    _option("--service", "COLUMN", str, "Minutes at the stop."),
    _option("--pickup", "COLUMN", str, "What is collected there."),
    _option("--prize", "COLUMN", str, "What leaving the stop out costs. Never guessed."),
    click.option("--geographic/--planar", default=None, help="Whether x and y are degrees."),
    click.option("--swap", is_flag=True, help="Swap latitude and longitude."),
    _option("--sheet", "NAME", str, "The workbook's sheet."),
    _choice("--decimal", ".|,", "The decimal mark, where 1.250 can be read two ways."),
    _option("--encoding", "NAME", str, "The files' encoding, such as cp1252. Default: detected."),
)

limits = _together(
    _option(
        "--depot",
        "A,B",
        _numbers,
        "Latitude,longitude or x,y. Default: the file's, else the centre.",
    ),
    _option("--vehicles", "K", int, "At most this many. Default: as many as it takes."),
    _option("--capacity", "Q", _numbers, "One for all, or one per vehicle: 500,500,800."),
    _option("--fleet", "FILE", FILE, "A table with a row for each kind of vehicle."),
    _option("--start", "HH:MM", str, "When the vehicles may leave."),
    _option("--max-distance", "D", float, "Per trip, return included; km for geographic stops."),
    _option("--trips", "N|any", _trips, "Trips per vehicle. Default: 1."),
    _option("--territories", "N", int, "EM's K, one per trip. Default: as the fleet needs."),
    _option("--speed", "V", float, "Distance per hour."),
    _option("--service-minutes", "M", float, "Time spent at each stop."),
    _option("--max-shift-minutes", "M", float, "A vehicle's working time over all its trips."),
    _choice("--balance", "load|stops|minutes", "Give every trip about the same share."),
    click.option("--contiguous", is_flag=True, help="Make every territory one piece."),
    _option("--zones", "FILE", FILE, "Take the territories from these GeoJSON polygons."),
    rules,
    _option("--matrix", "FILE", FILE, "Road distances: a square CSV labelled by id and 'depot'."),
    _option("--vehicle-weight", "W", float, "The empty vehicle's weight, for load-distance."),
    click.option("--round", is_flag=True, help="Round each leg to an integer, as CVRPLIB does."),
    click.option("--dimacs", is_flag=True, help="Cut each leg to one decimal."),
    _option("--times", "FILE", FILE, "Driving minutes, laid out like --matrix."),
    roads,
    _choice("--profile", "car|bicycle|foot", "What travels on the roads. Default: car."),
    _option("--pace", "F", float, "Multiplies the roads' driving times, for traffic."),
    _option("--waive", "COLUMN", str, "Plan without this limit. May be repeated.", multiple=True),
    click.option("--leave-out", is_flag=True, help="When not all fit, serve as many as can be."),
)

solver = _together(
    _choice(
        "--shape", "compact|free", "The mixture with a prior, or textbook EM. Default: compact."
    ),
    _choice(
        "--covariance-type", "full|tied|diag|spherical", "The mixture's shapes. Default: full."
    ),
    _choice("--init", "k-means++|random|kmeans", "How the starting means are drawn."),
    _option("--means", "A,B;A,B", _places, "The starting means themselves."),
    _option("--restarts", "N", int, "Keep the best of this many fits."),
    _option("--features", "A,B", _names, "Numeric columns to cluster on besides the position."),
    _option(
        "--tidiness", "T", float, "1 keeps each stop in its territory; 0 minds only the objective."
    ),
    _choice(
        "--objective",
        "distance|longest|load-distance|cost",
        "What to minimise. Default: distance, or cost if the fleet has costs.",
    ),
    _option("--keep", "PLAN", FILE, "Keep this plan's stops on their vehicles where limits allow."),
    _option("--seconds", "S", float, "Budget for fitting and routing. Default: from 2, by size."),
    _option("--iterations", "N", int, "Count search steps instead, for a repeatable run."),
    _option("--threads", "N", int, "Local threads. Default: all cores."),
    scheduler,
    _option("--seed", "N", int, "The random seed. Default: 0."),
)

model = _choice("--model", "gmm|kmeans|tours", "Default: gmm.")
