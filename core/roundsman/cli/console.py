"""The commands' files and their terminal.

Results go to standard output. Messages and progress go to standard error.
"""

import json
import signal
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any

import click
import pandas as pd
from rich import box
from rich import progress as bars
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from roundsman._support.compiled.caching import COMPILING, is_compiling
from roundsman._support.files import check_writable
from roundsman._support.phrases import clock, count, listing, number
from roundsman._support.progress import Progress, Report
from roundsman.errors import InputError
from roundsman.model.geometry import centre
from roundsman.model.learnt import Learnt
from roundsman.model.stops import Stops
from roundsman.planning.days import Days
from roundsman.planning.plan import Plan
from roundsman.reading import as_stops, read_stops
from roundsman.writing.itinerary import left_out

_MOST_TRIPS_SHOWN = 30


def say(*messages: str) -> None:
    for message in messages:
        click.echo(message, err=True)


def print_json(data: object) -> None:
    click.echo(json.dumps(data, indent=2))


def print_table(table: pd.DataFrame) -> None:
    columns = (Column(str(name), justify="right" if i else "left") for i, name in enumerate(table))
    shown = Table(*columns, box=box.SIMPLE_HEAD)
    for row in table.itertuples(index=False):
        shown.add_row(*(Text(str(cell)) for cell in row))
    Console().print(shown)


def read(file: Path, choices: dict[str, Any]) -> Stops:
    """The stops of a table or a project. Says what was guessed, and which rows are not planned."""
    addresses = choices.pop("addresses")
    if file.name.endswith((".roundsman.json", ".roundsman.zip")):
        from roundsman.project import open_project

        if any(choice not in (None, False) for choice in choices.values()):
            raise InputError("A project's stops are read already. Leave the column options out.")
        say("Only the project's stops are used, and not its settings or its rules.")
        stops = as_stops(open_project(file).stops, addresses, None)
    else:
        with watching() if addresses else nullcontext() as progress:
            stops = read_stops(file, addresses=addresses, progress=progress, **choices)
    say(*stops.notices)
    say(*(f"Line {row.line} is not planned: {row.reason}." for row in stops.skipped))
    return stops


def check_destinations(paths: Sequence[Path], others: Sequence[Path | str | None]) -> None:
    """Refuse now what would otherwise be found out after the search."""
    for path in paths:
        check_writable(path)
        for other in map(Path, filter(None, others)):
            both_exist = path.exists() and other.exists()
            if path.samefile(other) if both_exist else path.resolve() == other.resolve():
                raise InputError(f"Writing {path} would replace {other}. Give another name.")


def report(result: Plan | Days, as_json: bool, with_faults: bool = False) -> None:
    """Say what there is to know of each day, and print the figures."""
    days = Days.of(result)
    remarks = {day: _remarks(plan, days.stops.notices) for day, plan in days.items()}
    everywhere = set.intersection(*map(set, remarks.values()))
    say(*(each for each in next(iter(remarks.values())) if each in everywhere))
    say(*(f"{day}: {each}" for day in days for each in remarks[day] if each not in everywhere))
    say(*(f"{day} has no plan. {error}" for day, error in days.failures.items()))
    if as_json:
        say(*next(iter(days.values())).caveats)
        faults = [f"{d}: " * bool(d) + each.message for d in days for each in days[d].faults]
        print_json(result.summary() | ({"faults": faults} if with_faults else {}))
    elif isinstance(result, Plan):
        _print_plan(result)
    else:
        _print_days(result)


def _remarks(plan: Plan, said: Sequence[str]) -> list[str]:
    """``said`` are the notices that were given on reading the file."""
    notices = (each for each in (*plan.problem.stops.notices, *plan.notices) if each not in said)
    remarks = [*dict.fromkeys(notices), *map(str, plan.left_zone)]
    remarks += [f"Stop {stop} is left out: {reason}." for stop, reason in left_out(plan)]
    if plan.problem.kept is not None:
        from roundsman.advice import moved_stops  # slow to import

        moves, name = moved_stops(plan).query("now > 0"), plan.problem.fleet.name  # 0 is left out
        remarks.append(f"{count(len(moves), 'stop')} of the kept plan moved.")
        for stop, was, now in moves.itertuples(index=False):
            remarks.append(f"Stop {stop} moved from {name(was - 1)} to {name(now - 1)}.")
    return remarks + [fault.message for fault in plan.faults]


def _reading_summary(stops: Stops) -> dict[str, object]:
    """What ``inspect --json`` prints."""
    mean = stops.coordinates.mean(axis=0)
    if stops.geographic and stops.coordinates[:, 1].max() - stops.coordinates[:, 1].min() > 180:
        mean[:] = centre(stops.coordinates, True)
    return {
        "stops": len(stops),
        "days": len(stops.days) or 1,
        "geographic": stops.geographic,
        "columns": {part: name for part, name in vars(stops.columns).items() if name is not None},
        "mean": mean.tolist(),
        "depot": stops.depot,
        "depots": [{"id": depot.id, "position": depot.position} for depot in stops.depots],
        "total_demand": float(stops.demand.sum()),
        "skipped": [{"line": row.line, "reason": row.reason} for row in stops.skipped],
    }


def print_reading(stops: Stops, as_json: bool) -> None:
    if as_json:
        print_json(_reading_summary(stops))
        return
    kind = "latitude and longitude" if stops.geographic else "planar x and y"
    columns = ", ".join(f"{part} = {name!r}" for part, name in vars(stops.columns).items() if name)
    depot = "none in the file" if stops.depot is None else "{:.9g},{:.9g}".format(*stops.depot)
    kind += f", on {len(stops.days):,} days" * (len(stops.days) > 1)
    click.echo(f"{count(len(stops), 'stop')} in {kind}; {count(len(stops.skipped), 'row')} skipped")
    if len(stops.depots) > 1:
        depot = listing(row.id for row in stops.depots)
    click.echo(f"Columns: {columns}\nTotal demand: {number(stops.demand.sum())}\nDepot: {depot}")


def print_learnt(learnt: Learnt, names: Sequence[str], as_json: bool) -> None:
    """``names`` are those of the vehicles, if they have any."""
    say(*learnt.notices)
    if as_json:
        print_json(learnt.summary())
        return
    print_table(learnt.table(names))
    click.echo("\n".join(learnt.forecast()))


def _print_days(days: Days) -> None:
    print_table(days.table())
    first, same = next(iter(days.values())), days.same_driver
    verdict = "Legal" if all(plan.legal for plan in days.values()) else "NOT LEGAL"
    figures = [
        count(len(days), "day"),
        f"distance {number(days.distance)} {first.problem.travel.unit}".rstrip(),
        *([] if same is None else [f"same driver {same:.0%}"]),
        *[f"{count(len(days.failures), 'day')} WITHOUT A PLAN"] * bool(days.failures),
    ]
    click.echo("\n".join([f"{verdict}: {', '.join(figures)}", *first.caveats]))


def _print_plan(plan: Plan) -> None:
    if 0 < len(plan.trips) <= _MOST_TRIPS_SHOWN:
        print_table(_trip_table(plan))
    unit = f" {plan.problem.travel.unit}".rstrip()
    waited = " minutes" if plan.problem.travel.has_clock else unit
    figures = [
        count(plan.vehicles, "vehicle"),
        count(len(plan.trips), "trip"),
        *[f"effort {number(plan.effort)}"] * (plan.problem.travel.effort is not None),
        f"distance {number(plan.distance)}{unit}",
        f"longest {number(plan.longest)}{unit}",
        f"load-distance {number(plan.load_distance)}",
        *[f"cost {number(plan.cost)}"] * (plan.problem.objective == "cost"),
        *[f"waiting {number(plan.waiting)}{waited}"] * (plan.problem.objective == "waiting"),
        *[f"{count(len(plan.left_out), 'stop')} left out"] * bool(len(plan.left_out)),
    ]
    if skipped := plan.problem.stops.skipped:
        figures.append(f"{count(len(skipped), 'row')} not read")
    click.echo(f"{'Legal' if plan.legal else 'NOT LEGAL'}: {', '.join(figures)}")
    split = count(plan.split_territories, "split territory", "split territories")
    click.echo("\n".join([f"Overlap {plan.overlap:.1%}, {split}", *plan.caveats]))


def _trip_table(plan: Plan) -> pd.DataFrame:
    """Times of day are shown only where the minutes do not give them away."""
    problem, fleet, trips = plan.problem, plan.problem.fleet, plan.trips
    columns: dict[str, list[Any]] = {
        "Vehicle": [t.vehicle if fleet.table is None else fleet.name(t.vehicle - 1) for t in trips],
        "Trip": [trip.number for trip in trips],
        "Stops": [len(trip.stops) for trip in trips],
        "Load": [number(trip.load) for trip in trips],
        "Distance": [f"{trip.distance:,.2f}" for trip in trips],
    }
    if times := [t.schedule.departures for t in trips if t.schedule.departures is not None]:
        columns["Minutes"] = [f"{trip.minutes:,.0f}" for trip in trips]
        starts_later = any(kind.earliest for kind in fleet.kinds)
        if problem.may_wait or starts_later or len(trips) > plan.vehicles:
            columns["Leaves"] = [clock(departures[0]) for departures in times]
            columns["Ends"] = [clock(departures[-1]) for departures in times]
    return pd.DataFrame(columns)


class _Stage(bars.ProgressColumn):
    def render(self, task: bars.Task) -> Text:
        return Text(COMPILING if is_compiling() else task.description)


@contextmanager
def watching() -> Iterator[Progress]:
    """A progress bar on a terminal. Ctrl-C keeps the best result so far; a second one quits."""
    columns = _Stage(), bars.BarColumn(), bars.TimeElapsedColumn()
    hidden = not sys.stderr.isatty()
    bar = bars.Progress(*columns, console=Console(stderr=True), transient=True, disable=hidden)
    task = bar.add_task("Starting", total=1.0)

    def show(report: Report) -> None:
        best = "" if report.best is None else f": {number(report.best)}"
        bar.update(task, description=report.stage + best, completed=min(report.fraction, 0.999))

    def interrupt(*_: object) -> None:
        if progress.stopping:
            progress.cancel()
            raise KeyboardInterrupt
        say("Stopping with the best plan so far. Press Ctrl-C again to quit without one.")
        progress.stop()

    progress = Progress(show)
    before = signal.signal(signal.SIGINT, interrupt)
    try:
        with bar:
            yield progress
    finally:
        signal.signal(signal.SIGINT, before)
