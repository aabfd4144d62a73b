"""Sessions that save themselves in a folder of this machine.

A session writes only to a file of its own, named after its browser and after a token that it draws
when it begins. One that carries on from a saved session copies it, so two tabs can never overwrite
each other. A file that names no browser is never listed, and opens only by its token.
"""

import hashlib
import os
import re
import time
import zipfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import click

from roundsman._support.files import write_atomically
from roundsman._support.phrases import count, number
from roundsman.dashboard.document import Document, Result, Setting, trusted_roads
from roundsman.dashboard.document.session import Session, Step
from roundsman.dashboard.document.table import Source, Table, new_token
from roundsman.errors import InputError
from roundsman.project import container
from roundsman.project.container import decode, encode, require
from roundsman.project.migrations import migrated
from roundsman.project.parts import setting_from_data, setting_to_data
from roundsman.samples import SAMPLES

VARIABLE = "ROUNDSMAN_AUTOSAVE"
KEPT_DAYS = 30
KEPT_BYTES = 10**9
NEW = "new"  # the address of the opening sample
# The folder may be one of the user's own, so only files with such a name are read or removed.
_FILE = re.compile(r"roundsman-([0-9a-f]{16}-)?[0-9a-f]{16}\.(zip|damaged)")
_MOST_LISTED = 100
_writer = ThreadPoolExecutor(1, "autosave")  # Python waits for it before it exits


class Saved(NamedTuple):
    name: str
    title: str
    time: float


def folder() -> Path | None:
    """Where sessions are kept; None if that is turned off."""
    chosen = os.environ.get(VARIABLE, "").strip()
    switch = click.types.BoolParamType.str_to_bool(chosen) if chosen else True
    if switch is None:
        return Path(chosen).expanduser()
    return Path(click.get_app_dir("roundsman"), "autosave") if switch else None


def flush() -> None:
    """Wait for the writes that have been asked for."""
    _writer.submit(lambda: None).result()


class Autosave:
    """Saves one tab's session in ``place``, if any. ``browser`` is the browser's secret."""

    def __init__(self, place: Path | None = None, browser: str = "") -> None:
        self.folder = place
        self.name = new_token()
        self.origin = NEW  # the saved session that this one carries on from
        self.trouble = ""  # why the last write failed
        self._owner = browser and hashlib.sha256(browser.encode()).hexdigest()[:16] + "-"
        self._latest: Session | None = None

    @property
    def address(self) -> str:
        """Where this session is found again: in its own file or, before any change, its origin."""
        return f"{self.name}.{self.origin}" if self._latest is None else self.name

    def resume(self, address: str) -> Session:
        """The session at an `address`. Raises `InputError` if it is not there."""
        flush()
        *changed, self.origin = address.split(".")
        self.origin = next((name for name in changed if self._find(name)), self.origin)
        return Session() if self.origin == NEW else self.open(self.origin)

    def open(self, name: str) -> Session:
        """A session by its name. A damaged file is renamed, so that it is met only once."""
        if self.folder is None:
            raise InputError(f"This tab's earlier work is gone, as {VARIABLE} turns saving off.")
        if (path := self._find(name)) is None:
            raise InputError(
                "The work at this address was not found. It was made in another browser or under "
                f"another host name, or it is over {KEPT_DAYS} days old."
            )
        try:
            raw = path.read_bytes()
        except OSError as error:
            raise InputError(f"Cannot read the saved work {path}: {error.strerror}.") from None
        try:
            return session_from_dict(migrated(container.unpack(raw)))
        except InputError as error:
            aside = path.with_suffix(".damaged")
            with suppress(OSError):
                path.replace(aside)
            raise InputError(f"Some saved work is damaged. It was set aside as {aside}.") from error

    def save(self, session: Session) -> None:
        """Returns at once. Of changes in quick succession, only the last may be written."""
        self._latest = copy = replace(session, steps=[*session.steps], last_plan=None)
        if self.folder is not None:
            _writer.submit(self._write, copy, self.folder)

    def earlier(self) -> list[Saved]:
        """This browser's other saved sessions, the latest first."""
        own = self._sessions(self._owner) if self._owner else {}
        found = []
        for name in [name for name in own if name != self.name][:_MOST_LISTED]:
            with suppress(OSError):  # another tab's save may just have removed it
                found.append(Saved(name, _title_of(own[name]), own[name].stat().st_mtime))
        return found

    def has_ownerless_files(self) -> bool:
        return bool(self._sessions(""))

    def _find(self, name: str) -> Path | None:
        return self._sessions(self._owner).get(name) or self._sessions("").get(name)

    def _sessions(self, owner: str) -> dict[str, Path]:
        """One browser's files by their tokens, which are the last 16 characters of their names."""
        return {path.stem[-16:]: path for path in self._files(f"roundsman-{owner}{'?' * 16}.zip")}

    def _files(self, pattern: str) -> dict[Path, os.stat_result]:
        """The latest first."""
        found = {}
        for path in self.folder.glob(pattern) if self.folder else ():
            if _FILE.fullmatch(path.name):
                with suppress(OSError):  # another tab's save may just have removed it
                    found[path] = path.stat()
        return dict(sorted(found.items(), key=lambda each: -each[1].st_mtime_ns))

    def _write(self, session: Session, place: Path) -> None:
        if session is not self._latest:
            return
        try:
            place.mkdir(mode=0o700, parents=True, exist_ok=True)
            data = container.pack(session_to_dict(session), zipfile.ZIP_STORED, _title(session))
            write_atomically(place / f"roundsman-{self._owner}{self.name}.zip", data)
        except Exception as error:  # nobody waits for this thread, so the page must be told
            self.trouble = f"Your work is not being saved, so save a project to keep it. {error}"
        else:
            self.trouble = ""
            self._remove_old()

    def _remove_old(self) -> None:
        size, oldest = 0, time.time() - KEPT_DAYS * 86_400
        for rank, (path, status) in enumerate(self._files("roundsman-*").items()):
            size += status.st_size
            if rank and (size > KEPT_BYTES or status.st_mtime < oldest):
                with suppress(OSError):
                    path.unlink()


def session_to_dict(session: Session) -> dict[str, Any]:
    """Tables and settings are listed once, however many documents share them."""
    documents = [*(step.document for step in session.steps), *session.shelf]
    tables = list(dict.fromkeys(document.table for document in documents))
    settings = {each: name for document in documents for name, each in document.chosen.items()}

    def written(document: Document) -> dict[str, Any]:
        result = document.result_in_force
        return {
            "table": tables.index(document.table),
            "chosen": [each.token for each in document.chosen.values()],
            "mistakes": dict(document.mistakes),
            "rules": document.rule_text,
            "result": result and [result.key, result.to_bytes(), result.moves],
        }

    contents = {
        "steps": [[step.label, written(step.document)] for step in session.steps],
        "position": session.position,
        "shelf": [written(document) for document in session.shelf],
        "other_table": session.other_table and vars(session.other_table),
        "tables": list(map(_table_to_dict, tables)),
        "settings": [
            vars(each) | {"name": name, "value": setting_to_data(each.value, attach=True)}
            for each, name in settings.items()
        ],
    }
    return {"session": contents}


def session_from_dict(data: Any) -> Session:
    """The inverse of `session_to_dict`. Damaged data raises `InputError`."""
    results: dict[tuple[str, bytes, int], Result] = {}

    def read(entry: Any) -> Document:
        document = Document(
            tables[entry["table"]],
            dict(settings[token] for token in entry["chosen"]),
            {name: decode(tuple[str, str], each) for name, each in entry["mistakes"].items()},
            decode(str, entry["rules"]),
        )
        if entry["result"] is None:
            return document
        # Keys differ between releases. A result is for the job of the first document that has it.
        known = decode(tuple[str, bytes, int], entry["result"])
        result = results.setdefault(known, Result(document.key(), *known[1:]))
        return replace(document, result=result)

    with container.damage_reported():
        saved = data["session"]
        tables = [_table(each) for each in saved["tables"]]
        settings = {each["token"]: (each["name"], _setting(each)) for each in saved["settings"]}
        steps = [Step(decode(str, label), read(entry)) for label, entry in saved["steps"]]
        position = container.whole(saved["position"], most=len(steps) - 1)
        other_table = decode(Source | None, saved.get("other_table"))
        return Session(steps, position, [read(entry) for entry in saved["shelf"]], other_table)


def _table_to_dict(table: Table) -> dict[str, Any]:
    reading = {"sheet": table.sheet, "encoding": table.encoding}
    return {"source": vars(table.source), **reading, "mends": encode(table.mends)}


def _table(saved: Any) -> Table:
    source = decode(Source, saved["source"])
    require(source.sample in (None, *SAMPLES), "it names a sample that there is not")
    sheet, encoding = (decode(str | None, saved[name]) for name in ("sheet", "encoding"))
    return Table(source, sheet, encoding, decode(tuple[tuple[str, Any], ...], saved["mends"]))


def _setting(saved: Any) -> Setting:
    require(saved["name"] != "rules", "it holds rules as a setting")
    setting: Setting = decode(Setting, {key: saved[key] for key in container.field_types(Setting)})
    value = setting_from_data(saved["name"], setting.value)
    return replace(setting, value=trusted_roads(value) if saved["name"] == "roads" else value)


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
