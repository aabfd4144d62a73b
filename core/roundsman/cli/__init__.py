"""The ``roundsman`` command."""

import logging
import os
import sys
from collections.abc import Sequence

import click

from roundsman.cli.commands import BAD_INPUT, NO_PLAN, roundsman
from roundsman.errors import NoPlanError, RoundsmanError


def main(arguments: Sequence[str] | None = None) -> None:
    """Run a command, and exit with its status. A traceback needs ``ROUNDSMAN_DEBUG=1``."""
    log, handler = logging.getLogger("roundsman"), logging.StreamHandler()
    log.addHandler(handler)
    status = 1
    try:
        roundsman.main(arguments, prog_name="roundsman")  # exits, unless it fails
    except RoundsmanError as error:
        message, status = str(error), NO_PLAN if isinstance(error, NoPlanError) else BAD_INPUT
    except MemoryError:
        message = "The memory ran out. Use fewer stops or territories, or a larger machine."
    except Exception as error:
        if os.environ.get("ROUNDSMAN_DEBUG"):
            raise
        message = f"Roundsman met a fault of its own ({type(error).__name__}: {error})."
        message += " Run it with ROUNDSMAN_DEBUG=1 for the details to report."
    finally:
        log.removeHandler(handler)
    click.echo(message, err=True)
    sys.exit(status)
