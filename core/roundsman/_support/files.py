"""Files that are written whole or not at all."""

import os
import secrets
import shutil
from pathlib import Path

from roundsman.errors import InputError

_LONGEST_NAME = 200  # bytes


def check_writable(path: Path) -> None:
    """Refuse a place that cannot be written to, or that its owner has made read-only."""
    if len(os.fsencode(path.name)) > _LONGEST_NAME:
        raise InputError(f"A file's name may have {_LONGEST_NAME} bytes. Shorten it.")
    if not os.path.isdir(path.parent):  # noqa: PTH112  (is_dir raises on an overlong name)
        raise InputError(f"There is no folder {path.parent} to write to. Create it first.")
    for place in filter(Path.exists, [path] if _is_stream(path) else [path, path.resolve().parent]):
        if not (os.access(place, os.W_OK) and place.stat().st_mode & 0o222):
            raise InputError(f"{place} is read-only. Make it writable, or choose another place.")


def write_atomically(path: str | os.PathLike[str], data: bytes) -> None:
    """Replace ``path`` with ``data``. If that fails, any earlier file stays as it was."""
    target = Path(path)
    try:
        check_writable(target)
        if _is_stream(target):
            target.write_bytes(data)
        else:
            _replace(target.resolve(), data)
    except OSError as error:
        raise InputError(
            f"Cannot write {path}: {error.strerror or error}. Check that no other program has "
            "the file open, or choose another place."
        ) from error


def _is_stream(path: Path) -> bool:
    """Whether it is a pipe or a device, which must not be replaced."""
    return path.exists() and not path.is_file()


def _replace(target: Path, data: bytes) -> None:
    temporary = target.with_name(f".roundsman-{secrets.token_hex(6)}.tmp")
    try:
        with temporary.open("xb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        if target.exists() and target.stat().st_mode != temporary.stat().st_mode:
            shutil.copymode(target, temporary)
        temporary.replace(target)
    finally:
        temporary.unlink(missing_ok=True)
