"""An OpenStreetMap extract as OSRM's graph and as lines to draw, built once and cached."""

import hashlib
import os
import shutil
import subprocess
import tempfile
from array import array
from contextlib import suppress
from functools import lru_cache
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple

import numpy as np
import platformdirs
from filelock import FileLock, Timeout

from roundsman._support.arrays import BoolArray, FloatArray, IntArray
from roundsman._support.phrases import listing
from roundsman._support.progress import Progress
from roundsman.errors import CancelledError, InputError
from roundsman.reading.limits import MAX_FILE_BYTES, MEGABYTE
from roundsman.roads import programs

SUFFIXES = (".osm.pbf", ".pbf", ".osm", ".osm.gz", ".osm.bz2")
_STREETS, _CONTENTS = "streets.npz", "contents.txt"  # in a graph's folder
_STAGE = "Building the road graph (once for each extract)"
_POLL_SECONDS = 0.2
# OSRM's own profile, changed for delivery rounds. The path and the name of that one are filled in.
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

return stock
"""
# Kinds of highway, in the order in which a crowded map keeps them.
_RANKS = {
    kind: rank
    for rank, kinds in enumerate(
        (
            ("motorway", "trunk", "primary"),
            ("secondary",),
            ("tertiary",),
            ("residential", "unclassified", "living_street", "road"),
            ("service", "pedestrian", "track", "cycleway"),
            ("footway", "path", "steps"),
        )
    )
    for kind in kinds
}
_MOST_POINTS = 60_000
_MARGIN = 0.15  # of the places' span, and at least this many degrees:
_LEAST_MARGIN = 0.003
_WAYS_BETWEEN_LOOKS = 5000


def cache_folder() -> Path:
    return Path(os.environ.get("ROUNDSMAN_CACHE") or platformdirs.user_cache_dir("roundsman"))


def keep_upload(name: str, data: bytes) -> Path:
    """An uploaded extract as a file in the cache, under its own name as far as that is safe."""
    _check(name, len(data))
    plain = "".join(letter if letter.isalnum() or letter in "._- " else "_" for letter in name)
    path = cache_folder() / "extracts" / hashlib.sha256(data).hexdigest()[:24] / plain[-60:]
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(data)
    except OSError as error:
        raise _unwritable(error) from error
    return path


def graph_of(extract: Path, profile: str, progress: Progress) -> Path:
    """The folder that holds the graph and the streets. One that is damaged is built again."""
    try:
        facts = extract.stat()
        _check(extract.name, facts.st_size)
        digest = _digest(extract.resolve(), facts.st_size, facts.st_mtime_ns)
    except OSError as error:
        raise InputError(
            f"Cannot read the extract {extract.name}: {error.strerror}. Give the file again."
        ) from error
    programs.installed()
    recipe = hashlib.sha256((version("osrm-bindings") + _PROFILE).encode()).hexdigest()[:8]
    folder = cache_folder() / "roads" / f"{digest}-{profile}-{recipe}"
    try:
        while not _is_whole(folder):
            _check_in(progress, 0.0)
            lock = FileLock(f"{folder}.lock", timeout=_POLL_SECONDS)
            with suppress(Timeout), lock:  # another process may be building the same
                if not _is_whole(folder):
                    _build(extract, profile, folder, progress)
    except OSError as error:
        raise _unwritable(error) from error
    return folder


def _check(name: str, size: int) -> None:
    if not name.lower().endswith(SUFFIXES):
        raise InputError(
            f"{name} is not named like an OpenStreetMap extract. Give a file that ends in "
            f"{listing(SUFFIXES, last='or')}."
        )
    if size > MAX_FILE_BYTES:
        raise InputError(
            f"{name} is over the limit of {MAX_FILE_BYTES // MEGABYTE} MB. Cut out the area of "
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
    files = sorted([*folder.glob(f"{programs.GRAPH}*"), *folder.glob(_STREETS)])
    return "".join(f"{file.name} {file.stat().st_size}\n" for file in files).encode()


def _build(extract: Path, profile: str, folder: Path, progress: Progress) -> None:
    scratch = folder.with_name(f"{folder.name}.partial")
    for remains in (scratch, folder):
        shutil.rmtree(remains, ignore_errors=True)
    scratch.mkdir()
    try:
        # Both libraries tell the format by the name, in lower case.
        suffix = next(each for each in SUFFIXES if extract.name.lower().endswith(each))
        source = Path(shutil.copyfile(extract, scratch / f"extract{suffix}"))
        _save_streets(source, extract.name, scratch / _STREETS, progress)
        script, graph = scratch / "profile.lua", scratch / programs.GRAPH
        stock = programs.installed() / "share" / "profiles"
        script.write_text(_PROFILE % (stock.as_posix(), profile), encoding="utf-8")
        steps = {
            "extract": (0.15, (source, "--profile", script, "--output", graph)),
            "contract": (0.4, (graph,)),
        }
        for program, (done, arguments) in steps.items():
            with tempfile.TemporaryFile() as log:
                child = programs.start(program, *arguments, log=log, scratch=scratch)
                if _wait(child, progress, done):
                    raise InputError(
                        f"OSRM could not make a {profile} graph of {extract.name}: "
                        f"{programs.last_words(log)}. Try another extract, or a smaller one."
                    )
        source.unlink()
        (scratch / _CONTENTS).write_bytes(_contents(scratch))
        scratch.rename(folder)
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


def _wait(child: subprocess.Popen[bytes], progress: Progress, done: float) -> int:
    try:
        while True:
            _check_in(progress, done)
            with suppress(subprocess.TimeoutExpired):
                return child.wait(_POLL_SECONDS)
    finally:
        programs.stop(child)


def _check_in(progress: Progress, done: float) -> None:
    progress.report(_STAGE, done)
    if progress.stopping:
        raise CancelledError("Stopped while building the road graph. Nothing of it is kept.")


def _unwritable(error: OSError) -> InputError:
    return InputError(
        f"Cannot write to the cache of road graphs, {cache_folder()}: {error.strerror}. "
        "Free some space there, or name another folder in ROUNDSMAN_CACHE."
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
                _check_in(progress, 0.05)
    except (RuntimeError, ValueError, osmium.InvalidLocationError) as error:
        raise InputError(
            f"{name} is damaged, or not an OpenStreetMap extract ({str(error)[:100]}). "
            "Download it again."
        ) from None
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
