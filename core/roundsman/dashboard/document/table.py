"""The stops' table: a file, and the mends that were made to it."""

import hashlib
import json
import secrets
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from roundsman.advice import add_orders, cancel_orders
from roundsman.dashboard.document.draft import Draft
from roundsman.errors import InputError
from roundsman.model.stops import Stops
from roundsman.project.container import encode
from roundsman.project.saved_stops import stops_from_dict, stops_to_dict
from roundsman.reading import read_sheet
from roundsman.samples import SAMPLES


def new_token() -> str:
    """A name for something that is too large to compare or to hash at every change."""
    return secrets.token_hex(8)


@dataclass(frozen=True, eq=False)
class Source:
    """A file as it was uploaded, a sample's file, or the stops of a project."""

    name: str
    data: bytes = field(repr=False)
    sample: str | None = None
    project: bool = False  # the data is then `stops_to_dict`'s, as JSON
    token: str = field(default_factory=new_token)

    @classmethod
    def of_sample(cls, sample: str) -> "Source":
        path = SAMPLES[sample].path
        return cls(path.name, path.read_bytes(), sample, token=sample)


def _stops(draft: Draft) -> Stops:
    if isinstance(draft.outcome, InputError):
        raise draft.outcome
    return draft.outcome


# Each kind of mend takes plain JSON data, so that a table is saved as its file and a short list.
_MENDS: dict[str, Callable[[Draft, Any], Draft]] = {
    "options": lambda draft, options: draft.with_options(**options),
    "axis": lambda draft, choice: draft.with_axis(*choice),
    "cells": lambda draft, cells_by_row: draft.with_cells(dict(cells_by_row)),
    "depots": lambda draft, rows: draft.with_depots(rows),
    "remove": lambda draft, rows: draft.without_rows(rows),
    "add": lambda draft, late: Draft.of_stops(add_orders(_stops(draft), stops_from_dict(late))),
    "cancel": lambda draft, stops: Draft.of_stops(cancel_orders(_stops(draft), stops)),
}


@dataclass(frozen=True, eq=False)
class Table:
    """It is read when it is first looked at."""

    source: Source
    sheet: str | None = None
    encoding: str | None = None
    mends: tuple[tuple[str, Any], ...] = ()
    known: Draft | None = None  # what the mends come to, if that has been worked out

    @classmethod
    def of_project(cls, name: str, stops: Stops) -> "Table":
        source = Source(name, json.dumps(stops_to_dict(stops)).encode(), project=True)
        return cls(source, known=Draft.of_stops(stops))

    def mended(self, kind: str, details: Any) -> "Table":
        """With one more of `_MENDS`. Raises `InputError` if it cannot be made."""
        if isinstance(self.outcome, InputError):
            raise self.outcome
        draft = _MENDS[kind](self.outcome, details)
        return replace(self, mends=(*self.mends, (kind, details)), known=draft)

    @cached_property
    def outcome(self) -> Draft | InputError:
        """The table, or why the file has none."""
        if self.known is not None:
            return self.known
        try:
            draft = self._read()
            for kind, details in self.mends:
                draft = _MENDS[kind](draft, details)
        except InputError as error:
            return error
        return draft

    @cached_property
    def identity(self) -> str:
        """A hash of the file's token and of how it is read and mended. It reads nothing."""
        text = json.dumps(encode([self.source.token, self.sheet, self.encoding, self.mends]))
        return hashlib.sha256(text.encode()).hexdigest()

    @property
    def is_read(self) -> bool:
        return "outcome" in vars(self)

    @property
    def draft(self) -> Draft | None:
        return self.outcome if isinstance(self.outcome, Draft) else None

    @property
    def tab(self) -> str | None:
        """The workbook's sheet that is read, chosen or not."""
        return self.sheet or (self.draft.sheet.tab if self.draft else None)

    def stops(self) -> Stops:
        if isinstance(self.outcome, InputError):
            raise self.outcome
        return _stops(self.outcome)

    def reading(self) -> dict[str, Any]:
        """The options under which `roundsman.read_stops` reads a file as this one was."""
        options = {"sheet": self.sheet, "encoding": self.encoding}
        options |= self.draft.options if self.draft else {}
        return {name: value for name, value in options.items() if value is not None}

    def _read(self) -> Draft:
        source = self.source
        if source.project:
            return Draft.of_stops(stops_from_dict(json.loads(source.data)))
        sheet = read_sheet(source.data, name=source.name, sheet=self.sheet, encoding=self.encoding)
        return Draft(sheet, {})
