"""The commands and their options, whose names are those of the Python arguments.

Each command imports what it needs when it runs, so that ``--help`` answers at once.
"""

import logging
from collections.abc import Callable
from functools import reduce
from pathlib import Path
from typing import Any

import click

from roundsman._support.phrases import listing
from roundsman.settings import OPTIONS, JobSettings, explanation
from roundsman.settings.kinds import Choice, File, Switch

Decorator = Callable[[Any], Any]
BAD_INPUT, NO_PLAN = 2, 3
_INPUTS = ("fleet", "zones", "matrix", "times", "roads", "learnt")
_OUT = click.Path(dir_okay=False, path_type=Path)
_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
_COLUMNS = {
    "id": "The id column, where the guess is wrong.",
    "lat": "The latitude column.",
    "lon": "The longitude column.",
    "x": "The x column.",
    "y": "The y column.",
    "demand": "The demand column; '' to count each stop as 1.",
    "opens": "When service may start at the earliest; '' for none.",
    "closes": "When it may start at the latest.",
    "window": "Both in one cell: 08:00-12:00, 14:00-18:00.",
    "service": "Minutes at the stop.",
    "pickup": "What is collected there.",
    "prize": "What leaving the stop out costs. Never guessed.",
    "date": "The day of delivery, or a run's number; '' to plan all rows as one day.",
    "customer": "Rows with one value are one customer. Default: guessed, else by place.",
    "address": "The column or columns that make up the address: street,number,town.",
}
_READING = (*_COLUMNS, "geographic", "swap", "sheet", "decimal", "encoding", "addresses")


def setting(name: str) -> Decorator:
    """The option for a field of `Settings`. Left out, it is None."""
    option, flag = OPTIONS[name], f"--{name.replace('_', '-')}"
    how: dict[str, Any] = {"metavar": option.metavar, "multiple": option.repeats}
    if isinstance(option, Switch):
        how = {"is_flag": True}
    elif isinstance(option, Choice):
        how = {"type": click.Choice(list(option.choices))}
    else:
        how["type"] = _FILE if isinstance(option, File) else option.parse
    return click.option(flag, help=explanation(name), **how)


def _together(*options: Decorator) -> Decorator:
    return lambda command: reduce(lambda inner, option: option(inner), reversed(options), command)


def _show_attempts(_context: click.Context, _option: click.Parameter, verbose: bool) -> None:
    logging.getLogger("roundsman").setLevel(logging.INFO if verbose else logging.WARNING)


json_flag = click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")
dask_option = click.option("--scheduler", metavar="ADDRESS", help="A Dask scheduler to work on.")
addresses_option = click.option(
    "--addresses",
    metavar="FILE|URL",
    help="An OpenStreetMap extract, or your own Nominatim or Photon server, in which to look up "
    "addresses. Default: the extract of --roads.",
)

reading_options = _together(
    click.argument("file", type=_FILE),
    *(click.option(f"--{name}", metavar="COLUMN", help=text) for name, text in _COLUMNS.items()),
    click.option("--geographic/--planar", default=None, help="Whether x and y are degrees."),
    click.option("--swap", is_flag=True, help="Swap latitude and longitude."),
    click.option("--sheet", metavar="NAME", help="The workbook's sheet."),
    click.option("--decimal", type=click.Choice([".", ","]), help="The decimal mark, if in doubt."),
    click.option("--encoding", metavar="NAME", help="The files' encoding, such as cp1252."),
    addresses_option,
)

_VERBOSE: dict[str, Any] = {"is_flag": True, "expose_value": False, "callback": _show_attempts}
_JOB = JobSettings.__dataclass_fields__
job_options = _together(*map(setting, _JOB))
_OF_LEARNING = [name for name in _JOB if name not in ("zones", "learnt", "on", "absent")]
_OF_LEARNING += ["objective", "tidiness", "seed", "threads"]
solver_options = _together(
    *(setting(name) for name in OPTIONS if name not in _JOB and name != "model"),
    dask_option,
    click.option("--verbose", help="Show each attempt at a plan.", **_VERBOSE),
)
port_option = click.option("--port", type=click.IntRange(1, 65535), help="The dashboard's port.")


@click.group(invoke_without_command=True, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="roundsman")
@port_option
@setting("rules")
@click.pass_context
def roundsman(context: click.Context, port: int | None, rules: tuple[Path, ...]) -> None:
    """Delivery territories by constrained EM, and routes through them.

    Without a command, opens the dashboard. Exit status: 0 done, 2 bad input or options, 3 no
    legal plan.
    """
    if context.invoked_subcommand is None:
        context.invoke(app, port=port, rules=rules, scheduler=None, roads=None, addresses=None)
    elif port is not None or rules:
        raise click.UsageError("Put --port and --rules after the command's name.")


@roundsman.command()
@port_option
@setting("rules")
@dask_option
@setting("roads")
@addresses_option
def app(port: int | None, rules: tuple[Path, ...], **given: str | None) -> None:
    """Open the dashboard."""
    from roundsman.dashboard.serving import serve

    raise click.exceptions.Exit(serve(port, [path.resolve() for path in rules], **given))


@roundsman.command()
@reading_options
@json_flag
def inspect(file: Path, as_json: bool, **given: Any) -> None:
    """Show how FILE is read."""
    from roundsman.cli import console

    console.print_reading(console.read(file, _take_reading(given)), as_json)


@roundsman.command()
@click.option("--out", type=_OUT, required=True, help="Where to write the located rows, as CSV.")
@reading_options
def locate(file: Path, out: Path, **given: Any) -> None:
    """Look up FILE's addresses, and write its rows with lat, lon, matched and match."""
    from roundsman.cli import locating

    locating.write_located(file, out, given)


@roundsman.command()
@click.option(
    "--out",
    type=_OUT,
    multiple=True,
    help="Where to write the plan: .csv, .xlsx, .geojson, .gpx, .html, or .zip for each driver's "
    "own page. May be repeated.",
)
@click.option("--zones-out", type=_OUT, help="Where to write the territories as GeoJSON.")
@json_flag
@reading_options
@job_options
@setting("model")
@solver_options
def plan(
    file: Path, out: tuple[Path, ...], zones_out: Path | None, as_json: bool, **given: Any
) -> None:
    """Split FILE's stops into territories, and route them."""
    from roundsman import writing
    from roundsman.cli import console

    stops, written = console.read(file, _take_reading(given)), [*out, *filter(None, [zones_out])]
    for path in out:
        writing.check_format(path.suffix, stops)
    if zones_out:
        writing.check_zones_name(zones_out)
    inputs = [file, *given["rules"], *(given[name] for name in _INPUTS)]
    console.check_destinations(out, inputs)  # a plan may replace the one that it goes on from
    console.check_destinations(written[len(out) :], [*inputs, given["keep"], *out])
    with console.watching() as progress:
        from roundsman.cli.planning import planned

        result = planned(stops, progress, given)
        for path in out:
            writing.write_plan(result, path)
        if zones_out:
            writing.write_zones(result, zones_out)
    console.report(result, as_json)
    console.say(f"Wrote {listing(written)}." if written else "Add --out plan.csv to keep the plan.")
    raise click.exceptions.Exit(0 if result.legal else NO_PLAN)


@roundsman.command()
@click.option("--out", type=_OUT, help="Where to write the territories: NAME.learnt.json.")
@click.option("--zones-out", type=_OUT, help="Where to write them as GeoJSON polygons too.")
@click.option(
    "--risk",
    type=float,
    metavar="P",
    help="The share of days on which a territory may overflow. Without --vehicles, there are as "
    "few territories as that allows. Default: 0.1.",
)
@json_flag
@reading_options
@_together(*map(setting, _OF_LEARNING))
@dask_option
def learn(
    file: Path,
    out: Path | None,
    zones_out: Path | None,
    risk: float | None,
    as_json: bool,
    **given: Any,
) -> None:
    """Learn territories from the past days in FILE, for plan --learnt."""
    from roundsman import writing
    from roundsman._support.executors import connect
    from roundsman._support.files import write_atomically
    from roundsman.cli import console
    from roundsman.learning import learning
    from roundsman.planning.arguments import make_settings
    from roundsman.writing.maps import learnt_zones_bytes

    stops, scheduler = console.read(file, _take_reading(given)), given.pop("scheduler")
    written, inputs = list(filter(None, [out, zones_out])), [file, *map(given.get, _INPUTS)]
    console.check_destinations(written[:1], [*inputs, *given["rules"]])
    console.check_destinations(written[1:], [*inputs, *given["rules"], out])
    if zones_out:
        writing.check_zones_name(zones_out)
    with connect(scheduler) as executor, console.watching() as progress:
        found = learning(stops, make_settings(stops, **given), risk, progress, executor)
    names = list(found.past.vehicles.values())
    if out:
        found.learnt.save(out)
    if zones_out:
        write_atomically(zones_out, learnt_zones_bytes(found.learnt, names))
    console.print_learnt(found.learnt, names, as_json)
    console.say(f"Wrote {listing(written)}." if out else "Add --out NAME.learnt.json to keep them.")


@roundsman.command()
@reading_options
@click.argument("plan_file", metavar="PLAN", type=_FILE)
@json_flag
@job_options
def check(file: Path, plan_file: Path, as_json: bool, **given: Any) -> None:
    """Judge PLAN against FILE's stops and the limits given."""
    from roundsman.cli import console
    from roundsman.cli.planning import judged

    result = judged(console.read(file, _take_reading(given)), plan_file, given)
    console.report(result, as_json, with_faults=True)
    raise click.exceptions.Exit(0 if result.legal else NO_PLAN)


@roundsman.command()
@click.option("--seeds", type=click.IntRange(2), help="Repeat over this many seeds.")
@click.option(
    "--between",
    nargs=2,
    type=click.Choice(["gmm", "textbook", "compact", "kmeans", "tours"]),
    default=("gmm", "kmeans"),
    help="The two models that the verdict is about.",
)
@json_flag
@reading_options
@job_options
@solver_options
def compare(
    file: Path, seeds: int | None, between: tuple[Any, Any], as_json: bool, **given: Any
) -> None:
    """Run every model from the same start; at tidiness 1 unless told otherwise."""
    from roundsman import comparison
    from roundsman._support.executors import connect
    from roundsman.cli import console
    from roundsman.comparison.scorecard import MODELS
    from roundsman.planning.arguments import make_settings
    from roundsman.preparation.one_day import one_day

    stops, scheduler = console.read(file, _take_reading(given)), given.pop("scheduler")
    given["tidiness"] = 1.0 if given["tidiness"] is None else given["tidiness"]
    (stops, settings), models = one_day(stops, make_settings(stops, **given)), (*between, *MODELS)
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
        console.print_table(result.scorecard().reset_index())
        click.echo(result.verdict)


def _take_reading(given: dict[str, Any]) -> dict[str, Any]:
    """Take the options on how to read the file out of ``given``, which leaves the settings."""
    from roundsman.reading.locating import extract_in

    given["addresses"] = given["addresses"] or extract_in(given.get("roads"))
    return {name: given.pop(name) for name in _READING}
