"""OSRM's server as a child process, for this machine alone."""

import socket
import subprocess
import tempfile
import threading
import time
from pathlib import Path

from roundsman.errors import InputError
from roundsman.roads import programs
from roundsman.roads.graphs import GRAPH

HOST = "127.0.0.1"
TABLE_SIDE = 4000  # it answers for up to this many squared pairs at once
_MOST_SERVERS = 2
_START_SECONDS = 120

_servers: dict[Path, tuple[subprocess.Popen[bytes], str]] = {}
_starting = threading.Lock()


def address_of(graph: Path) -> str:
    """Starts a server for the graph's folder if none runs, and stops the longest unused."""
    with _starting:
        running = _servers.pop(graph, None)
        _servers[graph] = running if running and running[0].poll() is None else _start(graph)
        for unused in list(_servers)[:-_MOST_SERVERS]:
            programs.stop(_servers.pop(unused)[0])
        return _servers[graph][1]


def _start(graph: Path) -> tuple[subprocess.Popen[bytes], str]:
    with socket.create_server((HOST, 0)) as free:
        port = free.getsockname()[1]
    options = ("--ip", HOST, "--port", port, "--max-table-size", TABLE_SIDE, "--mmap")
    with tempfile.TemporaryFile() as log:
        child = programs.start("routed", graph / GRAPH, "--verbosity=ERROR", *options, log=log)
        deadline = time.monotonic() + _START_SECONDS
        while child.poll() is None and time.monotonic() < deadline:
            with socket.socket() as probe:
                if probe.connect_ex((HOST, port)) == 0:
                    return child, f"http://{HOST}:{port}"
            time.sleep(0.02)
        programs.stop(child)
        raise InputError(
            f"OSRM could not open its graph: {programs.last_words(log)}. Delete the folder "
            f"{graph}, and it is built again."
        )
