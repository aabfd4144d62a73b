"""The ``roundsman`` command."""

import logging
import os
import sys
from collections.abc import Sequence
from typing import NoReturn

import click

from roundsman.cli.commands import BAD_INPUT, NO_PLAN, roundsman
from roundsman.errors import NoPlanError, RoundsmanError


def main(arguments: Sequence[str] | None = None) -> None:
    """Run a command, and exit with its status. A traceback needs ``ROUNDSMAN_DEBUG=1``."""
    log, handler = logging.getLogger("roundsman"), logging.StreamHandler()
    log.addHandler(handler)
    try:
        roundsman.main(arguments, prog_name="roundsman")
    except RoundsmanError as error:
        _fail(str(error), NO_PLAN if isinstance(error, NoPlanError) else BAD_INPUT)
    except MemoryError:
        _fail("The memory ran out. Use fewer stops or territories, or a larger machine.", 1)
    except Exception as error:
        if os.environ.get("ROUNDSMAN_DEBUG"):
            raise
        fault = f"Roundsman met a fault of its own ({type(error).__name__}: {error})."
        _fail(f"{fault} Run it with ROUNDSMAN_DEBUG=1 for the details to report.", 1)
    finally:
        log.removeHandler(handler)


def _fail(message: str, status: int) -> NoReturn:
    click.echo(message, err=True)
    sys.exit(status)
