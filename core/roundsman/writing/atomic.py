"""Writing a file whole or not at all."""

import os
import secrets
import shutil
from contextlib import suppress
from pathlib import Path

from roundsman.errors import InputError


def write_atomically(path: str | os.PathLike[str], data: bytes) -> None:
    """Replace ``path`` with ``data``. If that fails, any earlier file stays as it was."""
    try:
        if Path(path).exists() and not Path(path).is_file():
            Path(path).write_bytes(data)  # a pipe or a device must not be replaced
        else:
            _replace(Path(path).resolve(), data)
    except OSError as error:
        raise InputError(
            f"Cannot write {path}: {error.strerror or error}. Check that the folder exists and "
            "that no other program has the file open, or choose another place."
        ) from error


def _replace(target: Path, data: bytes) -> None:
    temporary = target.with_name(f".roundsman-{secrets.token_hex(6)}.tmp")
    try:
        with temporary.open("xb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        with suppress(OSError):
            shutil.copymode(target, temporary)
        temporary.replace(target)
    finally:
        with suppress(OSError):
            temporary.unlink()
