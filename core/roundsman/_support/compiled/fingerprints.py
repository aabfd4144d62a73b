"""What a cached kernel depends on."""

import hashlib
import re
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

_IMPORT = re.compile(r"^(?:from (\S+) )?import (\([^)]*|.*)", re.MULTILINE)


def fingerprint(function: Callable[..., Any]) -> str:
    """A hash of a kernel's module and of all that it imports from its package, at any remove.

    numba itself watches only a kernel's own file, and so would keep running the old body of a
    function, or the old value of a constant, that comes from another.
    """
    file = Path(function.__code__.co_filename)
    files = _watched_files(file, file.parents[function.__module__.count(".")])
    return hashlib.sha256(b"".join(map(_source, files))).hexdigest()


_source = cache(Path.read_bytes)


@cache
def _watched_files(file: Path, root: Path) -> list[Path]:
    files = [file]
    for found in files:
        files += [other for other in _imported_files(found, root) if other not in files]
    return files


@cache
def _imported_files(file: Path, root: Path) -> list[Path]:
    """The files of its own package that the unindented, absolute imports in ``file`` name."""
    modules = []
    for parent, names in _IMPORT.findall(_source(file).decode()):
        modules += [parent, *(f"{parent}.{n}".lstrip(".") for n in re.findall(r"[\w.]+", names))]
    package = file.relative_to(root).parts[0]
    stems = (root / name.replace(".", "/") for name in modules if name.split(".")[0] == package)
    paths = (path for stem in stems for path in (stem.with_suffix(".py"), stem / "__init__.py"))
    return [path for path in dict.fromkeys(paths) if path.is_file()]
