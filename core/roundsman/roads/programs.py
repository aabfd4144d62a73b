"""OSRM's programs, as the package ``osrm-bindings`` carries them, run as child processes."""

import os
import socket
import subprocess
import sys
import tempfile
import threading
import time
from importlib.util import find_spec
from pathlib import Path
from typing import IO

from roundsman.errors import InputError

GRAPH = "graph.osrm"  # in a graph's folder
HOST = "127.0.0.1"
TABLE_SIDE = 4000  # it answers for up to this many squared pairs at once
_MOST_SERVERS = 2
_START_SECONDS = 120

_servers: dict[Path, tuple[subprocess.Popen[bytes], str]] = {}
_starting = threading.Lock()


def installed() -> Path:
    """The package's folder."""
    spec = find_spec("osrm")
    if spec is not None and spec.origin is not None and find_spec("osmium") is not None:
        return Path(spec.origin).resolve().parent
    needs = "Try 'pip install osrm-bindings osmium', though not every system has a build of them"
    if sys.version_info < (3, 12):
        needs = f"It needs Python 3.12 or later, and this is {sys.version.split()[0]}"
    raise InputError(
        f"Planning on an extract takes OSRM, which is not installed. {needs}. Without it you can "
        "give the address of an OSRM server as the roads, or a matrix, or plan on straight lines."
    )


def start(
    program: str, *arguments: object, log: IO[bytes], scratch: Path | None = None
) -> subprocess.Popen[bytes]:
    """A child that ends when `stop` is called, or when this process ends in any way."""
    package, supervisor = installed(), Path(__file__).with_name("supervisor.py")
    libraries = package.with_name("osrm_bindings.libs")  # Windows finds them through PATH
    command = [supervisor, scratch or "", package / "bin" / f"osrm-{program}", *arguments]
    return subprocess.Popen(
        [sys.executable, "-I", *map(str, command)],
        stdin=subprocess.PIPE,
        stdout=log,
        stderr=log,
        env=os.environ | {"PATH": f"{libraries}{os.pathsep}{os.environ.get('PATH', '')}"},
        start_new_session=True,  # out of reach of the terminal's Ctrl-C
    )


def stop(child: subprocess.Popen[bytes]) -> None:
    assert child.stdin is not None
    child.stdin.close()
    child.wait()


def last_words(log: IO[bytes]) -> str:
    log.seek(0)
    lines = log.read().decode(errors="replace").strip().splitlines() or ["it gave no reason"]
    return lines[-1].rpartition("] ")[2].removesuffix("\x1b[0m")[:200].rstrip(".")


def address_of(graph: Path) -> str:
    """Starts a server for the graph's folder if none runs, and stops the longest unused."""
    with _starting:
        running = _servers.pop(graph, None)
        _servers[graph] = running if running and running[0].poll() is None else _serve(graph)
        for unused in list(_servers)[:-_MOST_SERVERS]:
            stop(_servers.pop(unused)[0])
        return _servers[graph][1]


def _serve(graph: Path) -> tuple[subprocess.Popen[bytes], str]:
    with socket.create_server((HOST, 0)) as free:
        port = free.getsockname()[1]
    options = ("--ip", HOST, "--port", port, "--max-table-size", TABLE_SIDE, "--mmap")
    with tempfile.TemporaryFile() as log:
        child = start("routed", graph / GRAPH, "--verbosity=ERROR", *options, log=log)
        deadline = time.monotonic() + _START_SECONDS
        while child.poll() is None and time.monotonic() < deadline:
            with socket.socket() as probe:
                if probe.connect_ex((HOST, port)) == 0:
                    return child, f"http://{HOST}:{port}"
            time.sleep(0.02)
        stop(child)
        raise InputError(
            f"OSRM could not open its graph: {last_words(log)}. Delete the folder "
            f"{graph}, and it is built again."
        )
