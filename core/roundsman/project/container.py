"""The file that holds a project or an autosave, and how values are written in it.

It is a JSON object, either bare or in a zip file. In a zip file, bytes and large arrays are
attachments beside the JSON. ``docs/projects.md`` describes the format.
"""

import io
import json
import math
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import fields, is_dataclass
from functools import cache, partial
from types import NoneType, UnionType
from typing import Any, Literal, Union, get_args, get_origin, get_type_hints

import numpy as np
import pandas as pd

from roundsman._support.arrays import FloatArray, IntArray, TextArray
from roundsman.errors import InputError

FORMAT, VERSION = "roundsman-project", 3
MOST_MEGABYTES = 4000  # `maxUploadSize` in .streamlit/config.toml is the same
_INDEXES = ("project.json", "session.json")  # the second is that of version 2's autosaves
_LARGE_ARRAY = 1000
_ARRAYS = {FloatArray: np.float64, IntArray: np.int64, TextArray: object}
_NOT_A_PROJECT = "This is not a Roundsman project. Open a file made by Save project."
_DAMAGE = (LookupError, TypeError, ValueError, AttributeError, ArithmeticError)
_BROKEN_ZIP = (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError)
field_types = cache(partial(get_type_hints, localns={"pd": pd}))


def pack(contents: Mapping[str, Any], compression: int | None = None, title: str = "") -> bytes:
    """Bare JSON or, given one of `zipfile`'s compressions, a zip file with ``title`` as comment."""
    index = {"format": FORMAT, "version": VERSION, **contents}
    if compression is None:
        return json.dumps(index, allow_nan=False, separators=(",", ":")).encode()
    buffer, names = io.BytesIO(), dict[int, str]()

    def attach(value: bytes | FloatArray) -> dict[str, str]:
        if id(value) not in names:
            names[id(value)] = name = f"{len(names)}.{'bin' if isinstance(value, bytes) else 'npy'}"
            with archive.open(name, "w") as file:
                file.write(value) if isinstance(value, bytes) else np.save(file, value)
        return {"$attachment": names[id(value)]}

    with zipfile.ZipFile(buffer, "w", compression) as archive:
        archive.writestr(_INDEXES[0], json.dumps(index, default=attach, separators=(",", ":")))
        archive.comment = title[:1000].encode(errors="replace")
    return buffer.getvalue()


def is_container(raw: bytes) -> bool:
    """Whether a file is a project or an autosave, however damaged."""
    if raw.startswith(b"PK"):  # a zip file lists its members at its end
        return any(name.encode() in raw[:100] + raw[-1500:] for name in _INDEXES)
    return f'"{FORMAT}"'.encode() in raw[:200]


def unpack(raw: bytes) -> dict[str, Any]:
    """What a file holds, in the version that it was saved in."""
    try:
        data = _unzipped(raw) if raw.startswith(b"PK") else json.loads(raw)
    except (*_DAMAGE, *_BROKEN_ZIP) as error:
        damaged = "The project is damaged or cut short. Open another copy."
        raise InputError(damaged if is_container(raw) else _NOT_A_PROJECT) from error
    if not isinstance(data, dict) or data.get("format") != FORMAT:
        raise InputError(_NOT_A_PROJECT)
    with damage_reported():
        version = whole(data["version"], least=1)
    if version > VERSION:
        raise InputError(
            f"This project has the format's version {version}, and this Roundsman reads up to "
            f"version {VERSION}. Update Roundsman to open it."
        )
    return data


def _unzipped(raw: bytes) -> Any:
    with zipfile.ZipFile(io.BytesIO(raw)) as archive:
        require(sum(each.file_size for each in archive.infolist()) >> 20 <= MOST_MEGABYTES, "size")
        if _INDEXES[0] not in archive.namelist():
            members = {name: archive.read(name) for name in archive.namelist()}
            session = json.loads(members[_INDEXES[1]])
            return {"format": FORMAT, "version": 2, "session": session, "members": members}
        read = cache(archive.read)

        def attached(entry: dict[str, Any]) -> Any:
            if (name := entry.get("$attachment")) is None:
                return entry
            return np.load(io.BytesIO(read(name))) if name.endswith(".npy") else read(name)

        return json.loads(archive.read(_INDEXES[0]), object_hook=attached)


def encode(value: Any, attach: bool = False) -> Any:
    """``value`` as JSON data. With ``attach``, large arrays stay arrays, for `pack` to attach."""
    if isinstance(value, pd.DataFrame):
        columns = [_encoded_column(name, cells, attach) for name, cells in value.items()]
        return {"index": value.index.tolist(), "columns": columns, "attrs": encode(value.attrs)}
    if isinstance(value, np.ndarray):
        if attach and value.size > _LARGE_ARRAY and value.dtype != object:
            return value
        if value.dtype.kind == "f" and not (finite := np.isfinite(value)).all():
            value = np.where(finite, value.astype(object), value.astype("U4"))
        return value.tolist()
    if isinstance(value, float | np.generic):  # JSON has no "inf" or "nan" but as text
        return encode(np.array([value]))[0]
    if is_dataclass(value):
        value = {each.name: getattr(value, each.name) for each in fields(value)}
    elif hasattr(value, "_asdict"):
        value = value._asdict()
    if isinstance(value, Mapping):
        return {str(name): encode(each, attach) for name, each in value.items()}
    return [encode(each, attach) for each in value] if isinstance(value, list | tuple) else value


def _encoded_column(name: object, cells: pd.Series, attach: bool) -> dict[str, Any]:
    if isinstance(cells.dtype, np.dtype) and cells.dtype.kind in "biuf":
        kind, values = cells.dtype.name, cells.to_numpy()
    else:
        kind, values = "str", cells.astype("str").fillna("").to_numpy(object)
    return {"name": encode(name), "type": kind, "cells": encode(values, attach)}


def decode(annotation: Any, data: Any) -> Any:
    """The inverse of `encode`, for a value of this type. A field left out takes its default."""
    if annotation is Any:
        return data
    kinds = get_args(annotation) if get_origin(annotation) in (Union, UnionType) else [annotation]
    fitting = [kind for kind in kinds if type(data) in _json_types(kind)]
    if not fitting:
        raise ValueError(f"{data!r:.40} is of the wrong type")
    kind, parts = fitting[0], get_args(fitting[0])
    if kind is pd.DataFrame:
        cells = {each["name"]: pd.array(each["cells"], each["type"]) for each in data["columns"]}
        table = pd.DataFrame(cells, index=data["index"])
        table.attrs = data["attrs"]
        return table
    if kind in _ARRAYS:
        array = np.array(data, dtype=_ARRAYS[kind])
        require(kind != TextArray or set(map(type, array)) <= {str}, "an id is not text")
        return array
    if get_origin(kind) is tuple:
        parts = parts[:1] * len(data) if parts[-1] is Ellipsis else parts
        return tuple(decode(part, each) for part, each in zip(parts, data, strict=True))
    if get_origin(kind) in (Mapping, dict):
        return {parts[0](name): decode(parts[1], each) for name, each in data.items()}
    if isinstance(data, dict):
        known = field_types(kind)
        require(data.keys() <= known.keys(), "it has a field that there is not")
        return kind(**{name: decode(known[name], each) for name, each in data.items()})
    return float(data) if kind is float and isinstance(data, str) else data


def _json_types(kind: Any) -> tuple[type, ...]:
    """What `encode` makes of a value of this type."""
    if get_origin(kind) is Literal:
        return tuple(map(type, get_args(kind)))
    if kind in _ARRAYS or get_origin(kind) is tuple:
        return list, np.ndarray
    if kind is float:
        return float, int, str
    return (kind,) if kind in (NoneType, bool, int, str, bytes) else (dict,)


@contextmanager
def damage_reported() -> Iterator[None]:
    """Turn what a damaged file makes its reader raise into an `InputError`."""
    try:
        yield
    except _DAMAGE as error:
        detail = f"{error} is missing" if isinstance(error, KeyError) else str(error)[:200]
        detail = detail.removesuffix(" Open another copy.").rstrip(".")
        raise InputError(f"The project is damaged: {detail}. Open another copy.") from error


def require(holds: object, fault: str) -> None:
    if not holds:
        raise ValueError(fault)


def whole(value: Any, least: int = 0, most: float = math.inf) -> int:
    require(type(value) is int and least <= value <= most, "a number is out of its range")
    return int(value)


def indices(values: Any, below: int, length: int | None = None) -> IntArray:
    """Checked indices. Compiled code trusts them, so none may get in unchecked."""
    found = np.array(values, dtype=np.int64)
    fits = found.shape == (length or len(found),) and np.array_equal(found, values)
    require(fits and ((found >= 0) & (found < below)).all(), "a list of numbers is out of range")
    return found


def floats(values: Any, shape: tuple[int, ...], null: float | None = None) -> FloatArray:
    """Finite numbers of this shape. Those that are not are read as ``null``, if that is given."""
    found = np.array(values, dtype=np.float64)
    require(found.shape == shape, f"an array has the shape {found.shape} in place of {shape}")
    require(null is not None or np.isfinite(found).all(), "a number is missing")
    return np.where(np.isfinite(found), found, null or 0.0)
