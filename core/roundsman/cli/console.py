"""The terminal: results on standard output; messages and progress on standard error."""

import json
import signal
import sys
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

import click
from rich import box
from rich import progress as bars
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from roundsman._support.compiled.caching import COMPILING, is_compiling
from roundsman._support.phrases import clock, count, listing, number
from roundsman._support.progress import Progress, Report
from roundsman.model.geometry import centre
from roundsman.model.stops import Stops
from roundsman.model.trips import Trip
from roundsman.planning.plan import Plan
from roundsman.writing.itinerary import stop_titles

_MOST_TRIPS_SHOWN = 30


def say(*messages: str) -> None:
    for message in messages:
        click.echo(message, err=True)


def print_json(data: object) -> None:
    click.echo(json.dumps(data, indent=2))


def print_table(headers: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    columns = (Column(name, justify="right" if i else "left") for i, name in enumerate(headers))
    table = Table(*columns, box=box.SIMPLE_HEAD)
    for row in rows:
        table.add_row(*(Text(str(cell)) for cell in row))
    Console().print(table)


def warn_of_reading(stops: Stops) -> None:
    say(
        *stops.notices, *(f"Line {row.line} is not planned: {row.reason}." for row in stops.skipped)
    )


def warn_of_plan(plan: Plan) -> None:
    left_out = zip(
        stop_titles(plan.problem.stops, plan.left_out), plan.reasons.values(), strict=True
    )
    said = plan.problem.stops.notices  # on reading the file
    say(*(notice for notice in plan.notices if notice not in said), *map(str, plan.left_zone))
    say(*(f"Stop {stop} is left out: {reason}." for stop, reason in left_out))


def reading_summary(stops: Stops) -> dict[str, object]:
    """What ``inspect --json`` prints."""
    mean = stops.coordinates.mean(axis=0)
    if stops.geographic and stops.coordinates[:, 1].max() - stops.coordinates[:, 1].min() > 180:
        mean[:] = centre(stops.coordinates, True)
    return {
        "stops": len(stops),
        "geographic": stops.geographic,
        "columns": {part: name for part, name in vars(stops.columns).items() if name is not None},
        "mean": mean.tolist(),
        "depot": None if stops.depot is None else list(stops.depot),
        "depots": [{"id": depot.id, "position": list(depot.position)} for depot in stops.depots],
        "total_demand": float(stops.demand.sum()),
        "skipped": [{"line": row.line, "reason": row.reason} for row in stops.skipped],
    }


def print_reading(stops: Stops) -> None:
    kind = "latitude and longitude" if stops.geographic else "planar x and y"
    columns = ", ".join(f"{part} = {name!r}" for part, name in vars(stops.columns).items() if name)
    depot = "none in the file" if stops.depot is None else "{:.9g},{:.9g}".format(*stops.depot)
    click.echo(f"{count(len(stops), 'stop')} in {kind}; {count(len(stops.skipped), 'row')} skipped")
    if len(stops.depots) > 1:
        depot = listing(row.id for row in stops.depots)
    click.echo(f"Columns: {columns}\nTotal demand: {number(stops.demand.sum())}\nDepot: {depot}")


def print_plan(plan: Plan) -> None:
    if 0 < len(plan.trips) <= _MOST_TRIPS_SHOWN:
        rows = [_trip_cells(plan, trip) for trip in plan.trips]
        print_table(list(rows[0]), (list(row.values()) for row in rows))
    unit = f" {plan.problem.travel.unit}".rstrip()
    figures = [
        count(plan.vehicles, "vehicle"),
        count(len(plan.trips), "trip"),
        f"distance {number(plan.distance)}{unit}",
        f"longest {number(plan.longest)}{unit}",
        f"load-distance {number(plan.load_distance)}",
        *[f"cost {number(plan.cost)}"] * (plan.problem.objective == "cost"),
        *[f"{count(len(plan.left_out), 'stop')} left out"] * bool(len(plan.left_out)),
    ]
    if skipped := plan.problem.stops.skipped:
        figures.append(f"{count(len(skipped), 'row')} not read")
    click.echo(f"{'Legal' if plan.legal else 'NOT LEGAL'}: {', '.join(figures)}")
    split = count(plan.split_territories, "split territory", "split territories")
    click.echo(f"Overlap {plan.overlap:.1%}, {split}")
    for caveat in plan.caveats:
        click.echo(caveat)


def _trip_cells(plan: Plan, trip: Trip) -> dict[str, object]:
    problem, schedule = plan.problem, trip.schedule
    named = problem.fleet.table is not None
    cells: dict[str, object] = {
        "Vehicle": problem.fleet.name(trip.vehicle - 1) if named else trip.vehicle,
        "Trip": trip.number,
        "Stops": len(trip.stops),
        "Load": number(trip.load),
        "Distance": f"{trip.distance:,.2f}",
    }
    if schedule.departures is not None:
        cells["Minutes"] = f"{trip.minutes:,.0f}"
        starts_later = any(kind.earliest for kind in problem.fleet.kinds)
        if problem.may_wait or starts_later or len(plan.trips) > plan.vehicles:
            cells |= {
                "Leaves": clock(schedule.departures[0]),
                "Ends": clock(schedule.departures[-1]),
            }
    return cells


class _Stage(bars.ProgressColumn):
    def render(self, task: bars.Task) -> Text:
        return Text(COMPILING if is_compiling() else task.description)


@contextmanager
def watching() -> Iterator[Progress]:
    """A progress bar on a terminal. Ctrl-C keeps the best result so far; a second one quits."""
    columns = _Stage(), bars.BarColumn(), bars.TimeElapsedColumn()
    console = Console(stderr=True)
    with bars.Progress(
        *columns, console=console, transient=True, disable=not sys.stderr.isatty()
    ) as bar:
        task = bar.add_task("Starting", total=1.0)

        def show(report: Report) -> None:
            best = "" if report.best is None else f": {number(report.best)}"
            bar.update(task, description=report.stage + best, completed=min(report.fraction, 0.999))

        progress = Progress(show)
        with _stopping_on_interrupt(progress):
            yield progress


@contextmanager
def _stopping_on_interrupt(progress: Progress) -> Iterator[None]:
    if threading.current_thread() is not threading.main_thread():
        yield
        return

    def interrupt(*_: object) -> None:
        if progress.stopping:
            progress.cancel()
            raise KeyboardInterrupt
        say("Stopping with the best plan so far. Press Ctrl-C again to quit without one.")
        progress.stop()

    before = signal.signal(signal.SIGINT, interrupt)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, before)
