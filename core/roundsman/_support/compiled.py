"""The decorator for compiled kernels.

Kernels release the GIL and run on ordinary threads. numba's ``parallel=True`` is never used: under
its ``workqueue`` layer it aborts the process when two browser tabs compute at once.
"""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast, overload

import numba
from numba.core.caching import FunctionCache

Function = TypeVar("Function", bound=Callable[..., Any])


@cache
def _fingerprint(folder: Path) -> str:
    """A hash of the modules in ``folder`` that hold kernels or the named tuples they take."""
    sources = (path.read_bytes() for path in sorted(folder.glob("*.py")))
    relevant = [source for source in sources if b"@kernel" in source or b"NamedTuple" in source]
    return hashlib.sha256(b"".join(relevant)).hexdigest()


class _FolderCache(FunctionCache):  # type: ignore[misc]
    """numba's cache, made stale by a change to any kernel in the same folder.

    numba itself watches only a kernel's own file, and so would keep running the old body of a
    function that the kernel calls in another.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        self._cache_file._source_stamp = _fingerprint(Path(function.__code__.co_filename).parent)


@overload
def kernel(function: Function, /) -> Function: ...
@overload
def kernel(**options: Any) -> Callable[[Function], Function]: ...
def kernel(function: Callable[..., Any] | None = None, /, **options: Any) -> Any:
    """Compile on first use, and keep the result on disk. ``options`` go to ``numba.njit``.

    In a read-only install the cache goes to the user's cache folder.
    """

    def decorate(function: Function) -> Function:
        compiled = numba.njit(**{"nogil": True, "error_model": "numpy", **options})(function)
        if compiled is not function:  # NUMBA_DISABLE_JIT leaves it as it is
            with suppress(RuntimeError):  # nowhere to write: compile at each start
                compiled._cache = _FolderCache(function)
        return cast(Function, compiled)

    return decorate if function is None else decorate(function)
