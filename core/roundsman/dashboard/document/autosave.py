"""Sessions that save themselves in a folder of this machine.

A session writes only to a file of its own, under a name that it draws when it begins. One that
carries on from a saved session copies it, so two tabs can never overwrite each other.
"""

import os
import re
import time
import zipfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import click

from roundsman._support.phrases import count, number
from roundsman.dashboard.document.archive import read_session, session_bytes
from roundsman.dashboard.document.session import Session
from roundsman.dashboard.document.table import new_token
from roundsman.errors import InputError
from roundsman.writing.atomic import write_atomically

VARIABLE = "ROUNDSMAN_AUTOSAVE"
KEPT_DAYS = 30
KEPT_BYTES = 10**9
# The folder may be one of the user's own, so only files with such a name are read or removed.
_FILE = re.compile(r"roundsman-([0-9a-f]{16})\.(zip|damaged)")
_MOST_LISTED = 100
_writer = ThreadPoolExecutor(1, "autosave")  # Python waits for it before it exits


class Saved(NamedTuple):
    name: str
    title: str
    time: float


def folder() -> Path | None:
    """Where sessions are kept; None if that is turned off."""
    chosen = os.environ.get(VARIABLE, "")
    if chosen.lower() == "off":
        return None
    return Path(chosen).expanduser() if chosen else Path(click.get_app_dir("roundsman"), "autosave")


def flush() -> None:
    """Wait for the writes that have been asked for."""
    _writer.submit(lambda: None).result()


class Autosave:
    def __init__(self, place: Path) -> None:
        self.folder = place
        self.name = new_token()
        self.origin: str | None = None  # the saved session that this one carries on from
        self.trouble = ""  # why the last write failed
        self._waiting: Session | None = None

    @property
    def address(self) -> str:
        """Where a reload finds this session: in its own file or, before any change, its origin."""
        return ".".join(filter(None, [self.name, self.origin]))

    def resume(self, address: str | None) -> tuple[Session | None, list[str]]:
        """The session at an `address` or, without one, the latest; and news of damaged files."""
        flush()
        known = [match[1] for _, match in self._files() if match[2] == "zip"]
        names = known if address is None else [n for n in address.split(".") if n in known]
        news = []
        for name in names:
            try:
                session = self.open(name)
            except InputError as error:
                news.append(str(error))
            else:
                self.origin = name
                return session, news
        return None, news

    def open(self, name: str) -> Session:
        """A damaged file is renamed, so that it is met only once."""
        path = self._path(name)
        try:
            with zipfile.ZipFile(path) as archive:
                return read_session(archive)
        except (FileNotFoundError, PermissionError) as error:
            raise InputError(f"Cannot read the saved work {path}: {error.strerror}.") from None
        except Exception as error:  # zipfile, JSON and NumPy each have many ways to say so
            aside = path.with_suffix(".damaged")
            with suppress(OSError):
                path.replace(aside)
            raise InputError(
                f"Some saved work is damaged, and was set aside as {aside}. "
                "Earlier work is in the sidebar, under Project."
            ) from error

    def save(self, session: Session) -> None:
        """Returns at once. Of changes in quick succession, only the last may be written."""
        self._waiting = copy = replace(session, steps=[*session.steps], last_plan=None)
        _writer.submit(self._write, copy)

    def earlier(self) -> list[Saved]:
        """The other saved sessions, the latest first."""
        found = []
        for path, match in self._files()[:_MOST_LISTED]:
            if match[2] == "zip" and match[1] != self.name:
                with suppress(OSError):
                    found.append(Saved(match[1], _title_of(path), path.stat().st_mtime))
        return found

    def _path(self, name: str) -> Path:
        return self.folder / f"roundsman-{name}.zip"

    def _files(self) -> list[tuple[Path, re.Match[str]]]:
        """The latest first."""
        found = []
        for path in self.folder.glob("roundsman-*"):
            if match := _FILE.fullmatch(path.name):
                with suppress(OSError):
                    found.append((path.stat().st_mtime_ns, path, match))
        return [(path, match) for _, path, match in sorted(found, key=lambda each: -each[0])]

    def _write(self, session: Session) -> None:
        if session is not self._waiting:
            return
        try:
            self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            write_atomically(self._path(self.name), session_bytes(session, _title(session)))
        except Exception as error:  # nobody waits for this thread, so the page must be told
            self.trouble = f"Your work is not being saved, so save a project to keep it. {error}"
        else:
            self.trouble = ""
            self._remove_old()

    def _remove_old(self) -> None:
        size, oldest = 0, time.time() - KEPT_DAYS * 86_400
        for rank, (path, _) in enumerate(self._files()):
            with suppress(OSError):
                status = path.stat()
                size += status.st_size
                if rank and (size > KEPT_BYTES or status.st_mtime < oldest):
                    path.unlink()


def _title(session: Session) -> str:
    document = session.document
    parts, values = [document.table.source.name], document.values
    if values["vehicles"]:
        parts.append(count(values["vehicles"], "vehicle"))
    if isinstance(values["capacity"], int | float):
        parts.append(f"capacity {number(values['capacity'])}")
    if document.rule_lines:
        parts.append(count(len(document.rule_lines), "rule"))
    return ", ".join(parts)


def _title_of(path: Path) -> str:
    try:
        with zipfile.ZipFile(path) as archive:
            return archive.comment.decode(errors="replace")
    except zipfile.BadZipFile:
        return "Damaged"
