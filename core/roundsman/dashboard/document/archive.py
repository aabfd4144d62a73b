"""A session as a zip file of JSON, arrays and the uploaded files. Opening one runs no code.

``session.json`` lists the documents. What is large is a member of its own, written once however
many documents share it.
"""

import io
import json
import zipfile
from collections.abc import Callable
from typing import Any, get_args
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd

from roundsman.dashboard.document.document import DEFAULTS, Author, Document, Setting, is_plain
from roundsman.dashboard.document.result import Result
from roundsman.dashboard.document.session import Session, Step
from roundsman.dashboard.document.table import Source, Table
from roundsman.project.saved_settings import settings_from_dict, settings_to_dict
from roundsman.project.values import text, whole
from roundsman.samples import SAMPLES
from roundsman.settings import Settings

VERSION = 1
_INDEX = "session.json"
_encoded: WeakKeyDictionary[Setting, bytes] = WeakKeyDictionary()


def session_bytes(session: Session, title: str) -> bytes:
    """``title`` becomes the zip's comment, which can be read without the rest."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        writer = _Writer(archive)
        index = {
            "version": VERSION,
            "steps": [[step.label, writer.document(step.document)] for step in session.steps],
            "position": session.position,
            "shelf": [writer.document(document) for document in session.shelf],
            "tables": writer.tables,
        }
        archive.writestr(_INDEX, json.dumps(index, default=np.generic.item))
        archive.comment = title[:1000].encode(errors="replace")
    return buffer.getvalue()


def read_session(archive: zipfile.ZipFile) -> Session:
    """Raises whatever damage causes. Each member has a checksum, which reading tests."""
    index = json.loads(archive.read(_INDEX))
    if index["version"] != VERSION:
        raise ValueError(f"it has the format's version {index['version']!r:.20}")
    reader = _Reader(archive, index["tables"])
    steps = [Step(text(label), reader.document(saved)) for label, saved in index["steps"]]
    shelf = [reader.document(saved) for saved in index["shelf"]]
    return Session(steps, whole(index["position"], most=len(steps) - 1), shelf)


class _Writer:
    def __init__(self, archive: zipfile.ZipFile) -> None:
        self._archive = archive
        self._members: dict[object, str] = {}
        self._places: dict[Table, int] = {}
        self.tables: list[dict[str, Any]] = []

    def document(self, document: Document) -> dict[str, Any]:
        result = document.result
        return {
            "table": self._table(document.table),
            "chosen": {name: self._setting(name, each) for name, each in document.chosen.items()},
            "mistakes": dict(document.mistakes),
            "rules": document.rule_text,
            "result": result and [result.key, self._member(result, result.to_bytes), result.moves],
        }

    def _member(self, owner: object, contents: Callable[[], bytes]) -> str:
        if owner not in self._members:
            self._members[owner] = name = str(len(self._members))
            self._archive.writestr(name, contents())
        return self._members[owner]

    def _table(self, table: Table) -> int:
        if table not in self._places:
            self._places[table] = len(self.tables)
            source = table.source
            file = vars(source) | {"data": self._member(source.token, lambda: source.data)}
            reading = {"sheet": table.sheet, "encoding": table.encoding, "mends": table.mends}
            self.tables.append({"source": file, **reading})
        return self._places[table]

    def _setting(self, name: str, setting: Setting) -> dict[str, Any]:
        if is_plain(setting.value):
            return vars(setting)
        if setting not in _encoded:
            _encoded[setting] = _value_bytes(name, setting.value)
        return vars(setting) | {
            "value": {"member": self._member(setting, lambda: _encoded[setting])}
        }


class _Reader:
    def __init__(self, archive: zipfile.ZipFile, tables: Any) -> None:
        self._archive = archive
        self._members: dict[str, Any] = {}
        self._tables = [self._table(saved) for saved in tables]

    def document(self, saved: Any) -> Document:
        result = None
        if saved["result"] is not None:
            key, member, moves = saved["result"]
            result = self._member(member, lambda data: Result(text(key), data, whole(moves)))
        return Document(
            self._tables[saved["table"]],
            {name: self._setting(name, each) for name, each in saved["chosen"].items()},
            {name: (text(typed), text(why)) for name, (typed, why) in saved["mistakes"].items()},
            text(saved["rules"]),
            result,
        )

    def _member(self, name: str, make: Callable[[bytes], Any]) -> Any:
        if name not in self._members:
            self._members[name] = make(self._archive.read(name))
        return self._members[name]

    def _table(self, saved: Any) -> Table:
        file = saved["source"]
        if file["sample"] not in (None, *SAMPLES):
            raise ValueError("it names a sample that there is not")
        source = self._member(file["data"], lambda data: Source(**file | {"data": data}))
        mends = tuple((text(kind), details) for kind, details in saved["mends"])
        return Table(source, saved["sheet"], saved["encoding"], mends)

    def _setting(self, name: str, saved: Any) -> Setting:
        if name not in DEFAULTS or saved["by"] not in get_args(Author):
            raise ValueError(f"it has a setting {name!r:.40} that there is not")
        if not isinstance(saved["value"], dict):
            return Setting(**saved | {"value": _tuples(saved["value"])})

        def make(data: bytes) -> Setting:
            setting = Setting(**saved | {"value": _value(name, data)})
            _encoded[setting] = data
            return setting

        found: Setting = self._member(saved["value"]["member"], make)
        return found


def _value_bytes(name: str, value: Any) -> bytes:
    """As a project holds it; but a table of numbers as arrays, since JSON would take seconds."""
    if not (isinstance(value, pd.DataFrame) and (value.dtypes == np.float64).all()):
        return json.dumps(settings_to_dict(Settings(**{name: value}))).encode()
    buffer = io.BytesIO()
    labels = {axis: getattr(value, axis).to_numpy(str) for axis in ("index", "columns")}
    np.savez(buffer, allow_pickle=False, data=value.to_numpy(), **labels)
    return buffer.getvalue()


def _value(name: str, data: bytes) -> Any:
    if data.startswith(b"{"):
        return getattr(settings_from_dict(json.loads(data)), name)
    return pd.DataFrame(**np.load(io.BytesIO(data), allow_pickle=False))


def _tuples(value: Any) -> Any:
    return tuple(map(_tuples, value)) if isinstance(value, list) else value
