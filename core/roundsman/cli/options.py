"""The options that several commands share. Their names are those of the Python arguments."""

import logging
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import click

from roundsman.settings import OPTIONS, Choice, File, JobSettings, Switch, explanation

Command = TypeVar("Command", bound=Callable[..., Any])

OUT = click.Path(dir_okay=False, path_type=Path)
FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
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
}
READING = (*_COLUMNS, "geographic", "swap", "sheet", "decimal", "encoding")


def setting(name: str) -> Callable[[Any], Any]:
    """The option for a field of `Settings`. Left out, it is None."""
    option, flag = OPTIONS[name], f"--{name.replace('_', '-')}"
    how: dict[str, Any] = {"metavar": option.metavar, "multiple": option.repeats}
    if isinstance(option, Switch):
        how = {"is_flag": True}
    elif isinstance(option, Choice):
        how = {"type": click.Choice(list(option.choices))}
    else:
        how["type"] = FILE if isinstance(option, File) else option.parse
    return click.option(flag, help=explanation(name), **how)


def _together(*options: Callable[[Any], Any]) -> Callable[[Command], Command]:
    def decorate(command: Command) -> Command:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


def _show_attempts(_context: click.Context, _option: click.Parameter, verbose: bool) -> None:
    logging.getLogger("roundsman").setLevel(logging.INFO if verbose else logging.WARNING)


as_json = click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")
scheduler = click.option("--scheduler", metavar="ADDRESS", help="A Dask scheduler to work on.")

reading = _together(
    click.argument("file", type=FILE),
    *(click.option(f"--{name}", metavar="COLUMN", help=text) for name, text in _COLUMNS.items()),
    click.option("--geographic/--planar", default=None, help="Whether x and y are degrees."),
    click.option("--swap", is_flag=True, help="Swap latitude and longitude."),
    click.option("--sheet", metavar="NAME", help="The workbook's sheet."),
    click.option("--decimal", type=click.Choice([".", ","]), help="The decimal mark, if in doubt."),
    click.option("--encoding", metavar="NAME", help="The files' encoding, such as cp1252."),
)

_JOB = JobSettings.__dataclass_fields__
job = _together(*map(setting, _JOB))
solver = _together(
    *(setting(name) for name in OPTIONS if name not in _JOB and name != "model"),
    scheduler,
    click.option(
        "--verbose",
        is_flag=True,
        expose_value=False,
        callback=_show_attempts,
        help="Show each attempt at a plan.",
    ),
)
