"""Bad extracts, bad servers, interrupted builds, and children that must not outlive us."""

import contextlib
import http.server
import socket
import subprocess
import sys
import threading
import time

import psutil
import pytest

import roundsman
from roundsman import InputError, Stops
from roundsman._support.progress import Progress
from roundsman.errors import CancelledError
from roundsman.roads import graphs, programs
from tests.roads.town import osm_text, scattered

pytestmark = pytest.mark.xdist_group("roads")


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("ROUNDSMAN_CACHE", str(tmp_path / "cache"))
    return lambda: [path.name for path in tmp_path.glob("cache/roads/*") if path.is_dir()]


@pytest.mark.usefixtures("extract")
@pytest.mark.parametrize(
    ("name", "data", "words"),
    [
        ("cut.osm", osm_text()[:5000].encode(), "damaged"),
        ("noise.osm.pbf", b"\0\0\0\x0dOSMHeader" * 9, "damaged"),
        ("empty.osm.gz", b"", "damaged"),
        ("sea.osm", b'<osm version="0.6"/>', "holds no streets"),
        ("paths.osm", osm_text().replace("residential", "footway").encode(), "make a car graph"),
        ("stops.csv", b"id,lat,lon", "not named like"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_extract_is_refused_and_leaves_nothing(tmp_path, cache, name, data, words):
    (tmp_path / name).write_bytes(data)
    with pytest.raises(InputError, match=words):
        roundsman.solve(scattered(), roads=tmp_path / name)
    assert cache() == []


def test_what_needs_no_osrm_to_refuse(tmp_path, monkeypatch):
    huge = tmp_path / "planet.osm.pbf"
    with huge.open("wb") as file:
        file.truncate(graphs.MAX_FILE_BYTES + 1)
    with pytest.raises(InputError, match="over the limit of 200 MB"):
        roundsman.solve(scattered(), roads=huge)
    with pytest.raises(InputError, match="Cannot read the extract"):
        roundsman.solve(scattered(), roads=tmp_path / "gone.osm")
    with pytest.raises(InputError, match="planar"):
        roundsman.solve(Stops.from_arrays([(1, 2)]), roads=huge)
    huge.write_text("")
    monkeypatch.setattr(programs, "find_spec", lambda name: None)
    monkeypatch.setattr(programs.sys, "version_info", (3, 11, 0))
    with pytest.raises(InputError, match=r"needs Python 3\.12"):
        graphs.graph_of(huge, "car", Progress())


def test_a_graph_is_built_once_and_an_interrupted_build_leaves_nothing(extract, tmp_path, cache):
    interrupted = Progress(lambda report: report.fraction > 0.1 and interrupted.stop())
    with pytest.raises(CancelledError):
        graphs.graph_of(extract, "car", interrupted)
    assert cache() == []
    first, reports = graphs.graph_of(extract, "car", Progress()), []
    copy = graphs.keep_upload("../another name.osm", extract.read_bytes())
    assert copy.is_relative_to(tmp_path / "cache" / "extracts")
    assert (graphs.graph_of(copy, "car", Progress(reports.append)), reports) == (first, [])
    copy.write_text(osm_text("Renamed"))
    assert graphs.graph_of(copy, "car", Progress()) != first


def test_the_child_server_is_on_loopback_and_ends_with_its_parent(extract):
    script = (
        "import sys, pathlib; from roundsman.roads.programs import address_of; "
        "print(address_of(pathlib.Path(sys.argv[1])), flush=True); input()"
    )
    command = [sys.executable, "-c", script, str(graphs.graph_of(extract, "car", Progress()))]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as parent:
        parent.stdout.readline()
        children = psutil.Process(parent.pid).children(recursive=True)
        listening = [
            c for child in children for c in child.net_connections() if c.status == "LISTEN"
        ]
        parent.kill()
    assert [connection.laddr.ip for connection in listening] == ["127.0.0.1"]

    def running(child):
        with contextlib.suppress(psutil.NoSuchProcess):
            return child.status() != psutil.STATUS_ZOMBIE

    deadline = time.monotonic() + 30
    while any(map(running, children)) and time.monotonic() < deadline:
        time.sleep(0.05)
    assert not any(map(running, children))


@contextlib.contextmanager
def answering(status, body):
    asked = []

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            self.send_response(status)
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_):
            pass

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as mock:
        threading.Thread(target=mock.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://127.0.0.1:{mock.server_port}", asked
        mock.shutdown()


@pytest.mark.parametrize(
    ("status", "body", "words", "times"),
    [
        (503, b"busy", "status 503", 4),
        (200, b"<html>", "not as OSRM does", 1),
        (400, b'{"code": "InvalidUrl", "message": "No such profile"}', "No such profile", 1),
        (200, b'{"code": "Ok", "durations": [[1]]}', "no table of distances", 1),
        (400, b'{"code": "TooBig"}', "even a table of one leg", 7),
    ],
)
def test_a_server_that_answers_wrongly_is_named(status, body, words, times):
    with answering(status, body) as (address, asked), pytest.raises(InputError, match=words):
        roundsman.solve(scattered(), roads=address)
    assert len(asked) == times


def test_a_server_that_is_down_is_named_without_its_password():
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        host = f"127.0.0.1:{unused.getsockname()[1]}"
        with pytest.raises(InputError, match=f"server at {host} does not answer"):
            roundsman.solve(scattered(), roads=f"http://me:secret@{host}")
