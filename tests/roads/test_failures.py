"""Bad extracts, bad servers, interrupted builds, and children that must not outlive us."""

import contextlib
import http.server
import json
import socket
import subprocess
import sys
import threading
import time
from dataclasses import replace
from types import SimpleNamespace
from urllib.parse import parse_qs, urlsplit

import numpy as np
import psutil
import pytest

import roundsman
from roundsman import InputError, Stops
from roundsman._support.progress import Progress
from roundsman.errors import CancelledError
from roundsman.preparation.preparing import describe
from roundsman.roads import graphs
from tests.roads.test_planning import described
from tests.roads.town import osm_text, position, scattered, stops_at, streets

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
    monkeypatch.setattr(graphs, "find_spec", lambda name: None)
    monkeypatch.setattr(graphs.sys, "version_info", (3, 11, 0))
    with pytest.raises(InputError, match=r"needs Python 3\.12"):
        graphs.graph_of(huge, "car", Progress())


@pytest.fixture
def lane(extract, tmp_path):
    """An extract whose graph is quick to build."""
    return streets(tmp_path / "lane.osm", ("highway=residential", (0, 0), (1, 0), (2, 0)))


def test_a_graph_is_built_once_and_an_interrupted_build_leaves_nothing(lane, tmp_path, cache):
    interrupted = Progress(lambda report: report.fraction > 0.1 and interrupted.stop())
    with pytest.raises(CancelledError):
        graphs.graph_of(lane, "car", interrupted)
    assert cache() == []
    first, reports = graphs.graph_of(lane, "car", Progress()), []
    copy = graphs.keep_upload("../another name.osm", lane.read_bytes())
    assert copy.is_relative_to(tmp_path / "cache" / "extracts")
    assert (graphs.graph_of(copy, "car", Progress(reports.append)), reports) == (first, [])
    copy.write_text(lane.read_text().replace("residential", "primary"))
    assert graphs.graph_of(copy, "car", Progress()) != first


@pytest.mark.usefixtures("cache")
def test_a_damaged_graph_or_one_built_by_other_rules_is_built_again(lane, monkeypatch):
    folder = graphs.graph_of(lane, "car", Progress())
    (folder / "streets.npz").write_bytes((folder / "streets.npz").read_bytes()[:100])
    assert len(graphs.streets_of(graphs.graph_of(lane, "car", Progress())).points) == 4
    monkeypatch.setattr(graphs, "_PROFILE", graphs._PROFILE + "-- changed")
    assert graphs.graph_of(lane, "car", Progress()) != folder


def test_the_child_server_is_on_loopback_and_ends_with_its_parent(extract):
    script = (
        "import sys, pathlib; from roundsman.roads.graphs import address_of; "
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
def answering(answer):
    """``answer(path)`` gives a status, a body and any headers, or None to hang up."""
    asked = []

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            if reply := answer(self.path):
                self.send_response(reply[0])
                for header in reply[2:]:
                    self.send_header(*header)
                self.end_headers()
                self.wfile.write(reply[1])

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
        (429, b"", "too many requests", 4),
        (200, b"<html>", "not as OSRM does", 1),
        (400, b'{"code": "InvalidUrl", "message": "No such profile"}', "No such profile", 1),
        (200, b'{"code": "Ok", "durations": [[1]]}', "no table of distances", 1),
        (400, b'{"code": "TooBig"}', "even a table of one leg", 7),
    ],
)
def test_a_server_that_answers_wrongly_is_named(waits, status, body, words, times):
    mock = answering(lambda _: (status, body))
    with mock as (address, asked), pytest.raises(InputError, match=words):
        roundsman.solve(scattered(), roads=address)
    assert (len(asked), len(waits)) == (times, 2 * (status in (429, 503)))


@pytest.fixture
def waits(monkeypatch):
    found = []
    monkeypatch.setattr("urllib3.util.retry.time", SimpleNamespace(sleep=found.append))
    return found


def even_table(path, metres=1000):
    """The answer of a server on whose map all legs are equally long."""
    query = parse_qs(urlsplit(path).query)
    rows, columns = (query[side][0].count(";") + 1 for side in ("sources", "destinations"))
    table = dict.fromkeys(("distances", "durations"), [[metres] * columns] * rows)
    return 200, json.dumps({"code": "Ok", "sources": [{"distance": 0}] * rows, **table}).encode()


def test_a_busy_server_is_waited_for(waits):
    busy = [(429, b"", ("Retry-After", "7")), (429, b"", ("Retry-After", "9999"))]
    with answering(lambda path: busy.pop() if busy else even_table(path)) as (address, _):
        assert described(scattered(), roads=address).travel.distances(0, 1) == 1
    assert waits == [60, 7]


@pytest.mark.usefixtures("waits")
@pytest.mark.parametrize("refusal", [None, (400, b"<html>"), (414, b"")])
def test_a_server_that_takes_only_short_addresses_is_asked_in_parts(refusal):
    with answering(lambda path: refusal if len(path) > 400 else even_table(path)) as (address, _):
        assert described(scattered(), roads=address).travel.distances(0, 13) == 1


def test_a_stop_that_the_server_finds_no_street_for_is_named():
    def answer(path):
        lost = "{1:.6f},{0:.6f}".format(*position(9, 9)) in path
        return (400, b'{"code": "NoSegment"}') if lost else even_table(path)

    stops = stops_at(near=(1, 1), lost=(9, 9))
    with answering(answer) as (address, _):
        with pytest.raises(InputError, match="1 place: stop lost has no street"):
            described(stops, roads=address)
        travel = described(stops, roads=address, leave_out=True).travel
    assert travel.distances(2, np.arange(2)).tolist() == [1, np.inf]


def test_each_job_asks_the_server_anew_and_is_told_that_it_has_one_profile():
    stops = scattered()
    with answering(lambda path: even_table(path, metres)) as (address, _):
        for metres in (1000, 2000):
            job = described(stops, roads=address, profile="foot")
            assert job.travel.distances(0, 1) == metres / 1000
    assert any("for 'foot' only if" in notice for notice in job.notices)


def test_other_limits_are_tried_on_a_job_without_asking_its_server_again():
    with answering(even_table) as (address, asked):
        job = described(scattered(), roads=address)
        asked.clear()
        again = describe(job.stops, replace(job.settings, capacity=5), travel=job.travel)
    assert (asked, again.fleet.capacities.tolist(), again.roads) == ([], [5], job.roads)


def test_a_server_that_is_down_is_named_without_its_password():
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        host = f"127.0.0.1:{unused.getsockname()[1]}"
        with pytest.raises(InputError, match=f"server at {host} does not answer"):
            roundsman.solve(scattered(), roads=f"http://me:secret@{host}")
