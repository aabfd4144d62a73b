"""Rules files: lines in a ``.txt``, marked functions in a ``.py``."""

import hashlib
import sys
from collections.abc import Callable
from functools import lru_cache, update_wrapper
from pathlib import Path
from types import ModuleType
from typing import Any

from roundsman.errors import InputError
from roundsman.rules.hooks import describe_exception, mark_of

MAX_FILE_BYTES = 4_000_000


def as_path(source: object) -> Path | None:
    """The file that an entry of ``Settings.rules`` names, if it names one.

    Text is a path when it is a single line that ends in ``.txt`` or ``.py``. So text from anyone
    but the person who started the program goes through `as_lines` first.
    """
    if isinstance(source, str) and "\n" not in source and source.lower().endswith((".txt", ".py")):
        return Path(source)
    return source if isinstance(source, Path) else None


def as_lines(text: str) -> str:
    """The text in a form that is never taken for a path."""
    return text if text.endswith("\n") else text + "\n"


def is_python(path: Path) -> bool:
    return path.suffix.lower() == ".py"


def decode(data: bytes, name: str, encoding: str | None = None) -> str:
    """The text of the rules file called ``name``."""
    from roundsman.reading import decoding  # slow to import, and needed only for files

    if len(data) > MAX_FILE_BYTES:
        raise InputError(f"{name} is over {MAX_FILE_BYTES:,} bytes. Is it a rules file?")
    return decoding.decode(data, encoding, name)[0]


def read_text(path: Path, encoding: str | None = None) -> str:
    try:
        with path.expanduser().open("rb") as file:
            data = file.read(MAX_FILE_BYTES + 1)
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", None) or error
        raise InputError(f"Cannot read the rules file {path}: {reason}.") from None
    return decode(data, path.name, encoding)


def load_functions(path: Path) -> list[Callable[..., Any]]:
    """Run a Python file, and return its marked functions in their order."""
    source, filename = read_text(path), str(path.expanduser().resolve())
    names = {id(f): name for name, f in vars(_run(source, filename)).items() if mark_of(f)}
    if not names:
        raise InputError(f"{path.name} has no rules. Mark a function @rule, @penalty or @limit(…).")
    return [_FileFunction(source, filename, name) for name in names.values()]


class _FileFunction:
    """A function that pickles as its file's text, for workers that do not have the file."""

    def __init__(self, source: str, filename: str, name: str) -> None:
        self._origin = (source, filename, name)
        self._function = getattr(_run(source, filename), name)
        update_wrapper(self, self._function)
        self.__name__ = name
        self.__code__ = getattr(self._function, "__code__", None)

    def __call__(self, *arguments: object) -> object:
        return self._function(*arguments)

    def __reduce__(self) -> tuple[object, ...]:
        return _FileFunction, self._origin


@lru_cache(maxsize=32)
def _run(source: str, filename: str) -> ModuleType:
    """A file runs once, and again when its text changes."""
    module = ModuleType(f"roundsman_rules_{hashlib.sha256(filename.encode()).hexdigest()[:12]}")
    module.__file__ = filename
    sys.modules[module.__name__] = module  # dataclasses look their module up
    try:
        exec(compile(source, filename, "exec", dont_inherit=True), vars(module))
    except (Exception, SystemExit) as error:
        reason = describe_exception(error, filename)
        raise InputError(f"{Path(filename).name} could not be loaded. {reason}") from error
    return module
