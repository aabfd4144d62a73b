"""What one user has chosen: a file, how to read it, settings and rules. Knows no Streamlit."""

import hashlib
import json
from dataclasses import dataclass, field, fields
from typing import Any

import numpy as np
import pandas as pd

from roundsman.dashboard.runtime import serving
from roundsman.errors import InputError
from roundsman.model.stops import Stops
from roundsman.planning.plan import Plan
from roundsman.reading import read_stops
from roundsman.rules import as_lines
from roundsman.samples import SAMPLES
from roundsman.settings import Settings
from roundsman.territories.result import Territories

DEFAULTS = {each.name: each.default for each in fields(Settings) if each.name != "rules"}


@dataclass(frozen=True)
class Source:
    """A file as it was uploaded, or a sample's."""

    name: str
    data: bytes = field(repr=False)
    sample: str | None = None

    @classmethod
    def of_sample(cls, sample: str) -> "Source":
        path = SAMPLES[sample].path
        return cls(path.name, path.read_bytes(), sample)


@dataclass
class Given:
    """Results that were not computed here: an opened project's, and plans changed by hand."""

    key: str = ""  # of the job that they belong to
    territories: Territories | None = None
    plan: Plan | None = None
    edits: list[Plan] = field(default_factory=list)

    @property
    def latest_plan(self) -> Plan | None:
        return self.edits[-1] if self.edits else self.plan


@dataclass
class Session:
    source: Source | None = None
    upload: Source | None = None  # the last one, kept while a sample is shown
    reading: dict[str, Any] = field(default_factory=dict)
    read: Stops | InputError | None = None  # what came of reading the source
    edited: Stops | None = None
    values: dict[str, Any] = field(default_factory=lambda: dict(DEFAULTS))
    mistakes: dict[str, tuple[str, str]] = field(default_factory=dict)  # as typed, and why not
    rule_text: str = ""
    given: Given = field(default_factory=Given)
    last_plan: Plan | None = None  # shown last, even if the job has changed since
    _matrix_hash: tuple[pd.DataFrame | None, str] = (None, "")

    def open(self, source: Source) -> None:
        """Switch files. A sample brings its own settings; an upload keeps what the user set."""
        if source.sample is not None:
            kept = {name: self.values[name] for name in ("model", "threads")}
            self.values = DEFAULTS | kept | dict(SAMPLES[source.sample].settings)
            self.rule_text, self.mistakes = "", {}
        else:
            self.upload = source
            left = self.source.sample if self.source else None
            for name, value in SAMPLES[left].settings.items() if left else ():
                if self.values[name] == value:
                    self.values[name] = DEFAULTS[name]
            self.values |= {"means": None, "features": ()}
        self.source, self.reading, self.read, self.edited = source, {}, None, None

    def update(self, changes: dict[str, Any]) -> None:
        if unknown := changes.keys() - DEFAULTS.keys():
            raise TypeError(f"Not settings: {sorted(unknown)}")
        sizing = changes.keys() & {"vehicles", "territories", "trips"}
        if any(changes[name] != self.values[name] for name in sizing):
            self.values["means"] = None  # they were for another K
        self.values |= changes
        for name in changes:
            self.mistakes.pop(name, None)

    def given_for(self, key: str) -> Given:
        return self.given if self.given.key == key else Given(key)

    def stops(self) -> Stops:
        if self.edited is not None:
            return self.edited
        if self.source is None:
            raise InputError("There are no stops yet. Upload a file or choose a sample.")
        if self.read is None:
            try:
                self.read = read_stops(self.source.data, name=self.source.name, **self.reading)
            except InputError as error:
                self.read = error
        if isinstance(self.read, InputError):
            raise self.read
        return self.read

    def settings(self) -> Settings:
        for _, reason in self.mistakes.values():
            raise InputError(reason)
        # Text from the browser is never taken for the path of a file to run.
        lines = (as_lines(self.rule_text),) if self.rule_text.strip() else ()
        return Settings(**self.values, rules=(*lines, *serving.rule_files()))

    def key(self, **changes: Any) -> str:
        """A hash of everything that a result depends on, perhaps with some settings changed."""
        files = [path.stat().st_mtime_ns for path in serving.rule_files() if path.exists()]
        plain = self.values | changes | {"matrix": self._hash_matrix()}
        job = {
            "stops": self.stops().fingerprint,
            "settings": plain,
            "mistakes": self.mistakes,
            "rule lines": self.rule_text,
            "rule files": files,
        }
        # JSON refuses a value that it cannot write in full, where `repr` would shorten it.
        return hashlib.sha256(json.dumps(job, default=np.generic.item).encode()).hexdigest()

    def _hash_matrix(self) -> str:
        matrix = self.values["matrix"]
        if matrix is None:
            return ""
        if matrix is not self._matrix_hash[0]:
            digest = hashlib.sha256(np.ascontiguousarray(matrix, dtype=np.float64).data)
            digest.update(repr((list(matrix.index), list(matrix.columns))).encode())
            self._matrix_hash = (matrix, digest.hexdigest())
        return self._matrix_hash[1]
