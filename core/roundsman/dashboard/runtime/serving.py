"""Starting the dashboard from the command line, and the options that it was started with.

Python rules and a Dask scheduler run code, and an OSRM server is told where the stops are. So they
are given at the start and never through the browser. They travel in the environment, which also
serves ``streamlit run app.py``.
"""

import os
import socket
from collections.abc import Sequence
from pathlib import Path

from roundsman._support.locations import APP_FOLDER
from roundsman.dashboard.document.document import ROADS_VARIABLE, RULES_VARIABLE
from roundsman.errors import InputError
from roundsman.preparation.roads import is_address

_SCHEDULER = "ROUNDSMAN_SCHEDULER"


def serve(
    port: int | None = None,
    rules: Sequence[Path] = (),
    scheduler: str | None = None,
    roads: str | None = None,
) -> int:
    """Serve the dashboard until it is interrupted, and return the exit status."""
    from streamlit.web import cli

    for path in rules:
        if not path.is_file():
            raise InputError(f"There is no rules file at {path}. Check the path.")
    if rules:
        os.environ[RULES_VARIABLE] = os.pathsep.join(str(path.resolve()) for path in rules)
    if scheduler:
        os.environ[_SCHEDULER] = scheduler
    if roads:
        if not (is_address(roads) or Path(roads).is_file()):
            raise InputError(f"There is no extract at {roads}. Check the path.")
        os.environ[ROADS_VARIABLE] = roads if is_address(roads) else str(Path(roads).resolve())
    arguments = ["run", str(APP_FOLDER / "app.py")]
    if port is not None:
        _refuse_busy_port(port)
        arguments += ["--server.port", str(port)]
    try:
        cli.main(arguments, prog_name="streamlit")
    except SystemExit as ending:
        return ending.code if isinstance(ending.code, int) else 0
    return 0


def scheduler_address() -> str | None:
    """The address given with ``roundsman app --scheduler``."""
    return os.environ.get(_SCHEDULER) or None


def _refuse_busy_port(port: int) -> None:
    try:
        socket.create_server(("127.0.0.1", port)).close()
    except (OSError, OverflowError) as error:
        raise InputError(f"Port {port} is not free. Choose another with --port.") from error
