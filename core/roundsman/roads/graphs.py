"""An OpenStreetMap extract as OSRM's graph, built once and cached by content and profile."""

import hashlib
import os
import shutil
import subprocess
import tempfile
from contextlib import suppress
from functools import lru_cache
from importlib.metadata import version
from pathlib import Path

import platformdirs
from filelock import FileLock, Timeout

from roundsman._support.phrases import listing
from roundsman._support.progress import Progress
from roundsman.errors import CancelledError, InputError
from roundsman.reading.limits import MAX_FILE_BYTES, MEGABYTE
from roundsman.roads import programs
from roundsman.roads.streets import save_streets

SUFFIXES = (".osm.pbf", ".pbf", ".osm", ".osm.gz", ".osm.bz2")
GRAPH, STREETS = "graph.osrm", "streets.npz"  # in a graph's folder
_STAGE = "Building the road graph (once for each extract)"
_POLL_SECONDS = 0.2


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
    """The folder that holds `GRAPH` and `STREETS`. It is there whole or not at all."""
    try:
        facts = extract.stat()
        _check(extract.name, facts.st_size)
        digest = _digest(extract.resolve(), facts.st_size, facts.st_mtime_ns)
    except OSError as error:
        raise InputError(
            f"Cannot read the extract {extract.name}: {error.strerror}. Give the file again."
        ) from error
    programs.installed()
    folder = cache_folder() / "roads" / f"{digest}-{profile}-{version('osrm-bindings')}"
    try:
        while not folder.is_dir():
            _check_in(progress, 0.0)
            lock = FileLock(f"{folder}.lock", timeout=_POLL_SECONDS)
            with suppress(Timeout), lock:  # another process may be building the same
                if not folder.is_dir():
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


def _build(extract: Path, profile: str, folder: Path, progress: Progress) -> None:
    scratch = folder.with_name(f"{folder.name}.partial")
    shutil.rmtree(scratch, ignore_errors=True)
    scratch.mkdir()
    try:
        # Both libraries tell the format by the name, in lower case.
        suffix = next(each for each in SUFFIXES if extract.name.lower().endswith(each))
        source = Path(shutil.copyfile(extract, scratch / f"extract{suffix}"))
        save_streets(source, extract.name, scratch / STREETS, lambda: _check_in(progress, 0.05))
        script = programs.installed() / "share" / "profiles" / f"{profile}.lua"
        steps = {
            "extract": (0.15, (source, "--profile", script, "--output", scratch / GRAPH)),
            "contract": (0.4, (scratch / GRAPH,)),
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
