"""The commands. Each imports what it needs when it runs, so that ``--help`` answers at once."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from roundsman._support.phrases import count, listing
from roundsman.cli import options
from roundsman.errors import InputError

if TYPE_CHECKING:
    from roundsman.model.stops import Stops
    from roundsman.planning.plan import Plan

BAD_INPUT, NO_PLAN = 2, 3
_INPUTS = ("fleet", "zones", "matrix", "times", "roads")

_port = click.option("--port", type=click.IntRange(1, 65535), help="The dashboard's port.")


@click.group(invoke_without_command=True, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="roundsman")
@_port
@options.setting("rules")
@click.pass_context
def roundsman(context: click.Context, port: int | None, rules: tuple[Path, ...]) -> None:
    """Delivery territories by constrained EM, and routes through them.

    Without a command, opens the dashboard. Exit status: 0 done, 2 bad input or options, 3 no
    legal plan.
    """
    if context.invoked_subcommand is None:
        context.invoke(app, port=port, rules=rules, scheduler=None, roads=None)
    elif port is not None or rules:
        raise click.UsageError("Put --port and --rules after the command's name.")


@roundsman.command()
@_port
@options.setting("rules")
@options.scheduler
@options.setting("roads")
def app(
    port: int | None, rules: tuple[Path, ...], scheduler: str | None, roads: str | None
) -> None:
    """Open the dashboard."""
    from roundsman.dashboard import serve

    raise click.exceptions.Exit(serve(port, [path.resolve() for path in rules], scheduler, roads))


@roundsman.command()
@options.reading
@options.as_json
def inspect(file: Path, as_json: bool, **given: Any) -> None:
    """Show how FILE is read."""
    from roundsman.cli import console

    stops = _read(file, given)
    if as_json:
        console.print_json(console.reading_summary(stops))
    else:
        console.print_reading(stops)


@roundsman.command()
@click.option(
    "--out",
    type=options.OUT,
    multiple=True,
    help="Where to write the plan: .csv, .xlsx, .geojson, .gpx or .html. May be repeated.",
)
@click.option("--zones-out", type=options.OUT, help="Where to write the territories as GeoJSON.")
@options.as_json
@options.reading
@options.job
@options.setting("model")
@options.solver
def plan(
    file: Path, out: tuple[Path, ...], zones_out: Path | None, as_json: bool, **given: Any
) -> None:
    """Split FILE's stops into territories, and route them."""
    from roundsman.cli import console
    from roundsman.writing import check_format, write_plan
    from roundsman.writing.geojson import check_zones_name, write_zones

    stops, written = _read(file, given), [*out, *filter(None, [zones_out])]
    for path in out:
        check_format(path.suffix, stops)
    if zones_out:
        check_zones_name(zones_out)
    inputs = [file, *given["rules"], *(given[name] for name in _INPUTS)]
    _check_destinations(out, inputs)  # a plan may replace the one that it goes on from
    _check_destinations(written[len(out) :], [*inputs, given["keep"], *out])
    with console.watching() as progress:
        from roundsman.solving import solve

        result = solve(stops, progress=progress, **given)
        for path in out:
            write_plan(result, path)
        if zones_out:
            write_zones(result, zones_out)
    console.warn_of_plan(result)
    if result.problem.kept is not None:
        _report_moves(result)
    if as_json:
        console.say(*result.caveats)
        console.print_json(result.summary())
    else:
        console.print_plan(result)
    console.say(f"Wrote {listing(written)}." if written else "Add --out plan.csv to keep the plan.")


@roundsman.command()
@options.reading
@click.argument("plan_file", metavar="PLAN", type=options.FILE)
@options.as_json
@options.job
def check(file: Path, plan_file: Path, as_json: bool, **given: Any) -> None:
    """Judge PLAN against FILE's stops and the limits given."""
    from roundsman.cli import console
    from roundsman.planning.arguments import make_settings
    from roundsman.planning.checker import judge
    from roundsman.preparation.preparing import describe
    from roundsman.reading import read_routes

    stops = _read(file, given)
    job = describe(stops, make_settings(stops, **given))
    result = judge(job, read_routes(plan_file, stops, job.fleet))
    faults = [fault.message for fault in result.faults]
    console.warn_of_plan(result)
    console.say(*faults)
    if as_json:
        console.say(*result.caveats)
        console.print_json(result.summary() | {"faults": faults})
    else:
        console.print_plan(result)
    raise click.exceptions.Exit(NO_PLAN if faults else 0)


@roundsman.command()
@click.option("--seeds", type=click.IntRange(2), help="Repeat over this many seeds.")
@click.option(
    "--between",
    nargs=2,
    type=click.Choice(["gmm", "textbook", "compact", "kmeans", "tours"]),
    default=("gmm", "kmeans"),
    help="The two models that the verdict is about.",
)
@options.as_json
@options.reading
@options.job
@options.solver
def compare(
    file: Path, seeds: int | None, between: tuple[Any, Any], as_json: bool, **given: Any
) -> None:
    """Run every model from the same start; at tidiness 1 unless told otherwise."""
    from roundsman import comparison
    from roundsman._support.executors import connect
    from roundsman.cli import console
    from roundsman.comparison.models import MODELS
    from roundsman.planning.arguments import make_settings

    stops, scheduler = _read(file, given), given.pop("scheduler")
    settings = make_settings(
        stops, **given | ({"tidiness": 1.0} if given["tidiness"] is None else {})
    )
    models = (*between, *MODELS)
    result: comparison.Comparison | comparison.SeedStudy
    with connect(scheduler) as executor, console.watching() as progress:
        if seeds is None:
            result = comparison.compare(stops, settings, progress, executor, models=models)
            console.say(*result.notices)
        else:
            result = comparison.compare_seeds(
                stops, settings, seeds, progress, executor, models=models
            )
    if as_json:
        console.print_json(result.summary())
    else:
        scorecard = result.scorecard().reset_index()
        console.print_table(list(scorecard.columns), scorecard.to_numpy().tolist())
        click.echo(result.verdict)


def _read(file: Path, given: dict[str, Any]) -> "Stops":
    """Read the stops, taking the reading options out of ``given``."""
    from roundsman.cli import console
    from roundsman.reading import read_stops

    choices = {name: given.pop(name) for name in options.READING}
    if file.name.endswith((".roundsman.json", ".roundsman.zip")):
        from roundsman.project import open_project

        if any(choice not in (None, False) for choice in choices.values()):
            raise InputError("A project's stops are read already. Leave the column options out.")
        console.say("Only the project's stops are used, and not its settings or its rules.")
        stops = open_project(file).stops
    else:
        stops = read_stops(file, **choices)
    console.warn_of_reading(stops)
    return stops


def _report_moves(plan: "Plan") -> None:
    from roundsman.advice import moved_stops
    from roundsman.cli import console

    moves = moved_stops(plan).query("now > 0")  # the others are left out
    name = plan.problem.fleet.name
    console.say(f"{count(len(moves), 'stop')} of the kept plan moved.")
    for stop, was, now in moves.itertuples(index=False):
        console.say(f"Stop {stop} moved from {name(was - 1)} to {name(now - 1)}.")


def _check_destinations(paths: Sequence[Path], others: Sequence[Path | str | None]) -> None:
    """Refuse now what would otherwise be found out after the search."""
    from roundsman.writing.atomic import check_writable

    for path in paths:
        check_writable(path)
        for other in map(Path, filter(None, others)):
            both_exist = path.exists() and other.exists()
            if path.samefile(other) if both_exist else path.resolve() == other.resolve():
                raise InputError(f"Writing {path} would replace {other}. Give another name.")
