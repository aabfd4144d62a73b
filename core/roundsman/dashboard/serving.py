"""The dashboard's server: its start and its options, warming it up, and telling browsers apart.

Python rules and a Dask scheduler run code, and an OSRM server is told where the stops are. So they
are given at the start and never through the browser. They travel in the environment, which also
serves ``streamlit run app.py``.
"""

import os
import secrets
import socket
import sys
import threading
import time
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager
from pathlib import Path
from typing import NoReturn

from starlette.middleware import Middleware
from starlette.middleware.base import BaseHTTPMiddleware, RequestResponseEndpoint
from starlette.requests import Request
from starlette.responses import Response

from roundsman._support.locations import APP_FOLDER
from roundsman.assignment.precompiling import compile_limits
from roundsman.dashboard.document import ROADS_VARIABLE, RULES_VARIABLE
from roundsman.errors import InputError
from roundsman.planning.flow import make_territories
from roundsman.player import Run, build_payload
from roundsman.preparation.preparing import prepare
from roundsman.roads.travel import is_address
from roundsman.routing import compile_in_background
from roundsman.samples import FIRST_SAMPLE, SAMPLES
from roundsman.settings import ModelName, Settings

SCHEDULER_VARIABLE = "ROUNDSMAN_SCHEDULER"
ADDRESSES_VARIABLE = "ROUNDSMAN_ADDRESSES"
_COOKIE, _COOKIE_SECONDS = "roundsman-browser", 365 * 86_400
_SECONDS_FOR_THE_FIRST_PAGE = 1.5
first_page_drawn = threading.Event()


def serve(
    port: int | None = None,
    rules: Sequence[Path] = (),
    scheduler: str | None = None,
    roads: str | None = None,
    addresses: str | None = None,
) -> NoReturn:
    """Serve the dashboard until it is interrupted, and then exit with Streamlit's status."""
    from streamlit.web import cli

    for path in rules:
        if not path.is_file():
            raise InputError(f"There is no rules file at {path}. Check the path.")
    if rules:
        os.environ[RULES_VARIABLE] = os.pathsep.join(str(path.resolve()) for path in rules)
    if scheduler:
        os.environ[SCHEDULER_VARIABLE] = scheduler
    for variable, source in ((ROADS_VARIABLE, roads), (ADDRESSES_VARIABLE, addresses)):
        if source:
            if not (is_address(source) or Path(source).is_file()):
                raise InputError(f"There is no extract at {source}. Check the path.")
            os.environ[variable] = source if is_address(source) else str(Path(source).resolve())
    arguments = ["run", str(APP_FOLDER / "app.py")]
    if port is not None:
        try:
            socket.create_server(("127.0.0.1", port)).close()
        except (OSError, OverflowError) as error:
            raise InputError(f"Port {port} is not free. Choose another with --port.") from error
        arguments += ["--server.port", str(port)]
    sys.exit(cli.main(arguments, prog_name="streamlit"))


def browser_secret(cookies: Mapping[str, str]) -> str:
    """What tells this browser's saved work from that of others. Empty if it takes no cookies."""
    return cookies.get(_COOKIE, "")


async def _name_the_browser(request: Request, respond: RequestResponseEndpoint) -> Response:
    """Give the browser its secret, or renew it, with a page or when an open tab reconnects."""
    response = await respond(request)
    is_page = "text/html" in request.headers.get("accept", "")
    if is_page or request.url.path.endswith("/_stcore/health"):
        secret = browser_secret(request.cookies) or secrets.token_hex(16)
        response.set_cookie(_COOKIE, secret, _COOKIE_SECONDS, httponly=True, samesite="lax")
    return response


MIDDLEWARE = [Middleware(BaseHTTPMiddleware, dispatch=_name_the_browser)]


@asynccontextmanager
async def lifespan(_: object) -> AsyncIterator[None]:
    """Get the compiled kernels ready before the user needs them.

    The first fit starts with the server, while the browser is still loading. The rest waits for the
    first page, since compiling would slow it down, and is done while the user watches the sample.
    """
    threading.Thread(target=_warm_up, daemon=True).start()
    yield


def _warm_up() -> None:
    compile_limits()  # app.py has given the other half to a second process
    _play_sample("gmm")
    first_page_drawn.wait()
    time.sleep(_SECONDS_FOR_THE_FIRST_PAGE)
    compile_in_background(False)
    _play_sample("kmeans")


def _play_sample(model: ModelName) -> None:
    sample = SAMPLES[FIRST_SAMPLE]
    problem = prepare(sample.read(), Settings(**sample.settings, model=model))
    build_payload([Run(make_territories(problem).history)], problem)
