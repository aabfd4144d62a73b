"""An OpenStreetMap extract as OSRM's graph and as lines to draw: built once, cached and served.

OSRM's programs come with the package ``osrm-bindings``, and run as child processes.
"""

import hashlib
import os
import shutil
import socket
import subprocess
import sys
import tempfile
import threading
import time
from array import array
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path
from typing import IO, NamedTuple

import numpy as np
import platformdirs
from filelock import FileLock, Timeout

from roundsman._support.arrays import BoolArray, FloatArray, IntArray
from roundsman._support.phrases import listing
from roundsman._support.progress import Progress
from roundsman.errors import CancelledError, InputError
from roundsman.roads.vehicles import based_on

SUFFIXES = (".osm.pbf", ".pbf", ".osm", ".osm.gz", ".osm.bz2")
MAX_FILE_BYTES = 200 * 2**20
GRAPH, _STREETS, _CONTENTS = "graph.osrm", "streets.npz", "contents.txt"  # in a graph's folder
_STAGE = "Building the road graph (once for each extract)"
_POLL_SECONDS = 0.2
# OSRM's own profile, changed for delivery rounds. Its path is filled in, then all of `based_on`.
_PROFILE = """
package.path = [==[%s/?.lua;]==] .. package.path
local stock = require("%s")
local setup, process_way = stock.setup, stock.process_way

function stock.setup()
  local profile = setup()
  profile.access_tag_blacklist.delivery = nil
  profile.restricted_access_tag_list.delivery = nil
  profile.access_tag_whitelist.delivery = true
  return profile
end

-- A way that passes under or over a stop, or where nobody may halt, is driven but serves no stop.
function stock.process_way(profile, way, result, relations)
  process_way(profile, way, result, relations)
  local function tag(key) return way:get_value_by_key(key) or "no" end
  if (tag("tunnel") ~= "no" and tag("tunnel") ~= "building_passage") or tag("bridge") ~= "no"
      or tag("location") == "underground" or tag("motorroad") == "yes"
      or tag("highway"):find("^motorway") then
    result.is_startpoint = false
  end
end
%s
return stock
"""
# Kinds of highway, in the order in which a crowded map keeps them.
_HIGHWAYS = (
    ("motorway", "trunk", "primary"),
    ("secondary",),
    ("tertiary",),
    ("residential", "unclassified", "living_street", "road"),
    ("service", "pedestrian", "track", "cycleway"),
    ("footway", "path", "steps"),
)
_RANKS = {kind: rank for rank, kinds in enumerate(_HIGHWAYS) for kind in kinds}
_MOST_POINTS = 60_000
_MARGIN = 0.15  # of the places' span, and at least this many degrees:
_LEAST_MARGIN = 0.003
_WAYS_BETWEEN_LOOKS = 5000
HOST = "127.0.0.1"
TABLE_SIDE = 4000  # it answers for up to this many squared pairs at once
_MOST_SERVERS = 2
_START_SECONDS = 120

Child = subprocess.Popen[bytes]
_servers: dict[Path, tuple[Child, str]] = {}
_starting = threading.Lock()


def cache_folder() -> Path:
    return Path(os.environ.get("ROUNDSMAN_CACHE") or platformdirs.user_cache_dir("roundsman"))


def keep_upload(name: str, data: bytes) -> Path:
    """An uploaded extract as a file in the cache, under its own name as far as that is safe."""
    _check_extract(name, len(data))
    plain = "".join(letter if letter.isalnum() or letter in "._- " else "_" for letter in name)
    path = cache_folder() / "extracts" / hashlib.sha256(data).hexdigest()[:24] / plain[-60:]
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(data)
    except OSError as error:
        raise unwritable(error) from error
    return path


def digest_of(extract: Path) -> str:
    """A hash of an extract's content. Refuses a file that is none by its name or its size."""
    try:
        facts = extract.stat()
        _check_extract(extract.name, facts.st_size)
        return _digest(extract.resolve(), facts.st_size, facts.st_mtime_ns)
    except OSError as error:
        raise InputError(
            f"Cannot read the extract {extract.name}: {error.strerror}. Give the file again."
        ) from error


def suffix_of(extract: Path) -> str:
    """Both libraries tell the format by the name, in lower case."""
    return next(each for each in SUFFIXES if extract.name.lower().endswith(each))


def graph_of(extract: Path, profile: str, progress: Progress) -> Path:
    """The folder that holds the graph and the streets. One that is damaged is built again."""
    digest = digest_of(extract)
    installed()
    rules = _PROFILE % (version("osrm-bindings"), *based_on(profile))
    recipe = hashlib.sha256(rules.encode()).hexdigest()[:8]
    folder = cache_folder() / "roads" / f"{digest}-{profile}-{recipe}"
    try:
        while not _is_whole(folder):
            _report(progress, 0.0)
            lock = FileLock(f"{folder}.lock", timeout=_POLL_SECONDS)
            with suppress(Timeout), lock:  # another process may be building the same
                if not _is_whole(folder):
                    _build(extract, profile, folder, progress)
    except OSError as error:
        raise unwritable(error) from error
    return folder


def _check_extract(name: str, size: int) -> None:
    if not name.lower().endswith(SUFFIXES):
        raise InputError(
            f"{name} is not named like an OpenStreetMap extract. Give a file that ends in "
            f"{listing(SUFFIXES, last='or')}."
        )
    if size > MAX_FILE_BYTES:
        raise InputError(
            f"{name} is over the limit of {MAX_FILE_BYTES >> 20} MB. Cut out the area of "
            "your stops with 'osmium extract', or run an OSRM server and give its address."
        )


@lru_cache(maxsize=16)
def _digest(path: Path, *unchanged: int) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:24]


def _is_whole(folder: Path) -> bool:
    noted = folder / _CONTENTS
    return noted.is_file() and noted.read_bytes() == _contents(folder)


def _contents(folder: Path) -> bytes:
    files = sorted([*folder.glob(f"{GRAPH}*"), *folder.glob(_STREETS)])
    return "".join(f"{file.name} {file.stat().st_size}\n" for file in files).encode()


def _build(extract: Path, profile: str, folder: Path, progress: Progress) -> None:
    scratch = folder.with_name(f"{folder.name}.partial")
    for remains in (scratch, folder):
        shutil.rmtree(remains, ignore_errors=True)
    scratch.mkdir()
    try:
        source = Path(shutil.copyfile(extract, scratch / f"extract{suffix_of(extract)}"))
        _save_streets(source, extract.name, scratch / _STREETS, progress)
        script, graph = scratch / "profile.lua", scratch / GRAPH
        stock = installed() / "share" / "profiles"
        script.write_text(_PROFILE % (stock.as_posix(), *based_on(profile)), encoding="utf-8")
        steps = (
            (0.15, ("extract", source, "--profile", script, "--output", graph)),
            (0.4, ("contract", graph)),
        )
        for done, command in steps:
            with tempfile.TemporaryFile() as log, start(command, log, scratch) as child:
                while child.returncode is None:
                    _report(progress, done)
                    with suppress(subprocess.TimeoutExpired):
                        child.wait(_POLL_SECONDS)
                if child.returncode:
                    raise InputError(
                        f"OSRM could not make a {profile} graph of {extract.name}: "
                        f"{_last_line(log)}. Try another extract, or a smaller one."
                    )
        source.unlink()
        (scratch / _CONTENTS).write_bytes(_contents(scratch))
        scratch.rename(folder)
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


def _report(progress: Progress, done: float) -> None:
    """Report the share that is done, and give up if the user has asked to stop."""
    progress.report(_STAGE, done)
    if progress.stopping:
        raise CancelledError("Stopped while building the road graph. Nothing of it is kept.")


def unwritable(error: OSError) -> InputError:
    return InputError(
        f"Cannot write to the cache of road graphs, {cache_folder()}: {error.strerror}. "
        "Free some space there, or name another folder in ROUNDSMAN_CACHE."
    )


def damaged(name: str, error: Exception) -> InputError:
    return InputError(
        f"{name} is damaged, or not an OpenStreetMap extract ({str(error)[:100]}). "
        "Download it again."
    )


def _save_streets(extract: Path, name: str, target: Path, progress: Progress) -> None:
    """Write the lines to draw and their ranks. This is also where a damaged extract shows."""
    import osmium

    points, ranks, has_ferries = array("d"), array("b"), False
    located = osmium.NodeLocationsForWays(osmium.index.create_map("flex_mem"))
    located.ignore_errors()
    try:
        with osmium.io.Reader(extract, osmium.osm.NODE) as nodes:  # they may come after the ways
            osmium.apply(nodes, located)
        ways = osmium.FileProcessor(extract, osmium.osm.WAY)
        ways = ways.with_filter(osmium.filter.KeyFilter("highway", "route")).with_filter(located)
        for done, way in enumerate(ways):
            has_ferries |= way.tags.get("route") in ("ferry", "shuttle_train")
            rank = _RANKS.get(way.tags.get("highway", "").removesuffix("_link"))
            if rank is not None:
                for node in way.nodes:  # a clipped way has nodes that the extract lacks
                    points.extend((node.lat, node.lon) if node.location.valid() else (np.nan,) * 2)
                points.extend((np.nan, np.nan))
                ranks.extend([rank] * (len(way.nodes) + 1))
            if not done % _WAYS_BETWEEN_LOOKS:
                _report(progress, 0.05)
    except (RuntimeError, ValueError, osmium.InvalidLocationError) as error:
        raise damaged(name, error) from None
    if not ranks:
        raise InputError(f"{name} holds no streets. Give an extract with ways tagged 'highway'.")
    np.savez(target, points=np.reshape(points, (-1, 2)), ranks=ranks, has_ferries=has_ferries)


class Streets(NamedTuple):
    """An extract's streets as lines, with NaN between them."""

    points: FloatArray  # (n, 2)
    ranks: IntArray  # (n,) see `_RANKS`
    has_ferries: bool

    def outside(self, places: FloatArray) -> BoolArray:
        """Which places lie outside the box around all the streets."""
        low, high = np.fmin.reduce(self.points), np.fmax.reduce(self.points)
        return np.asarray(((places < low) | (places > high)).any(axis=1))

    def around(self, places: FloatArray) -> FloatArray:
        """The streets near the places: the larger ones only, if there are too many to draw."""
        points, ranks = self.points, self.ranks
        margin = max(_MARGIN * np.ptp(places, axis=0).max(), _LEAST_MARGIN)
        low, high = places.min(axis=0) - margin, places.max(axis=0) + margin
        inside = ((points >= low) & (points <= high)).all(axis=1)
        fitting = np.cumsum(np.bincount(ranks[inside])) <= _MOST_POINTS
        drawn = inside & (ranks < max(int(fitting.sum()), 1))
        return np.asarray(np.where(drawn[:, None], points, np.nan)[drawn | np.roll(drawn, 1)])


@lru_cache(maxsize=2)
def streets_of(graph: Path) -> Streets:
    with np.load(graph / _STREETS) as saved:
        return Streets(saved["points"], saved["ranks"], bool(saved["has_ferries"]))


def installed() -> Path:
    """The folder of OSRM's package."""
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


def start(command: Sequence[object], log: IO[bytes], scratch: Path | str = "") -> Child:
    """One of OSRM's programs. It ends when its input is closed, or this process ends in any way.

    ``communicate`` and the end of a ``with`` block both close that input, and wait for the child.
    """
    package, supervisor = installed(), Path(__file__).with_name("supervisor.py")
    libraries = package.with_name("osrm_bindings.libs")  # Windows finds them through PATH
    arguments = [supervisor, scratch, package / "bin" / f"osrm-{command[0]}", *command[1:]]
    return subprocess.Popen(
        [sys.executable, "-I", *map(str, arguments)],
        stdin=subprocess.PIPE,
        stdout=log,
        stderr=log,
        env=os.environ | {"PATH": f"{libraries}{os.pathsep}{os.environ.get('PATH', '')}"},
        start_new_session=True,  # out of reach of the terminal's Ctrl-C
    )


def _last_line(log: IO[bytes]) -> str:
    log.seek(0)
    lines = log.read().decode(errors="replace").strip().splitlines() or ["it gave no reason"]
    return lines[-1].rpartition("] ")[2].removesuffix("\x1b[0m")[:200].rstrip(".")


def address_of(graph: Path) -> str:
    """Starts a server for the graph's folder if none runs, and stops the longest unused."""
    with _starting:
        running = _servers.pop(graph, None)
        _servers[graph] = running if running and running[0].poll() is None else _serve(graph)
        for unused in list(_servers)[:-_MOST_SERVERS]:
            _servers.pop(unused)[0].communicate()
        return _servers[graph][1]


def _serve(graph: Path) -> tuple[Child, str]:
    with socket.create_server((HOST, 0)) as free:
        port = free.getsockname()[1]
    options = ("--ip", HOST, "--port", port, "--max-table-size", TABLE_SIDE, "--mmap")
    with tempfile.TemporaryFile() as log:
        child = start(("routed", graph / GRAPH, "--verbosity=ERROR", *options), log)
        deadline = time.monotonic() + _START_SECONDS
        while child.poll() is None and time.monotonic() < deadline:
            with socket.socket() as probe:
                if probe.connect_ex((HOST, port)) == 0:
                    return child, f"http://{HOST}:{port}"
            time.sleep(0.02)
        child.communicate()
        raise InputError(
            f"OSRM could not open its graph: {_last_line(log)}. Delete the folder "
            f"{graph}, and it is built again."
        )
