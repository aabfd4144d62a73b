"""The real OSRM, on a made-up town whose every distance is known."""

import socket
import tempfile
import time

import pytest

from roundsman._support.progress import Progress
from roundsman.roads import graphs


@pytest.fixture(scope="session")
def server(extract):
    """A user's own server on loopback, with limits lower than the usual."""
    graph = graphs.graph_of(extract, "car", Progress()) / graphs.GRAPH
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    limits = ("--max-table-size", 5, "--max-viaroute-size", 4)
    with tempfile.TemporaryFile() as log:
        child = graphs.start(("routed", graph, "-i", "127.0.0.1", "-p", port, *limits), log)
        for _ in range(1000):
            with socket.socket() as probe:
                if probe.connect_ex(("127.0.0.1", port)) == 0:
                    break
            time.sleep(0.02)
        yield f"http://127.0.0.1:{port}"
        child.communicate()
