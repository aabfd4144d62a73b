"""The decorators for compiled kernels. This is the only module that uses numba's internals.

Kernels release the GIL and run on ordinary threads. numba's ``parallel=True`` is never used: under
its ``workqueue`` layer it aborts the process when two browser tabs compute at once.
"""

import hashlib
import re
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast, overload

import numba
from numba import extending, types
from numba.core import cgutils, ir, rewrites
from numba.core.caching import FunctionCache
from numba.core.typing.templates import AttributeTemplate

Fields = TypeVar("Fields")
Function = TypeVar("Function", bound=Callable[..., Any])

_IMPORT = re.compile(r"^(?:from (\S+) )?import (\([^)]*|.*)", re.MULTILINE)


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
                compiled._cache = FunctionCache(function)
                compiled._cache._cache_file._source_stamp = fingerprint(function)
        return cast(Function, compiled)

    return decorate if function is None else decorate(function)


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


def kernel_part(function: Function) -> Function:
    """Compile a function that only kernels call, and that allocates nothing."""
    return _compile_part(function, inline=False)


def kernel_inline(function: Function) -> Function:
    """A `kernel_part` so small or so hot that it is copied into its callers."""
    return _compile_part(function, inline=True)


def _compile_part(function: Function, inline: bool) -> Function:
    compiled = numba.njit(
        _nrt=False,
        error_model="numpy",
        fastmath={"nnan", "nsz", "reassoc"},
        forceinline=inline,
        no_cpython_wrapper=True,
        no_cfunc_wrapper=True,
    )(function)
    if compiled is not function:  # NUMBA_DISABLE_JIT leaves it as it is
        # One version serves every width of integer and every constant: it halves the compiling.
        template = compiled.get_call_template
        compiled.get_call_template = lambda args, names: template(tuple(map(_widen, args)), names)
    return cast(Function, compiled)


def _widen(kind: Any) -> Any:
    return types.int64 if isinstance(kind, types.Integer) else types.unliteral(kind)


def borrow(fields: Fields) -> Fields:
    """A pointer to a NamedTuple that reads like the tuple. It lasts until the caller returns.

    numba passes a named tuple by value, seven words for each array, which in a search made of small
    functions costs more than the work. So the kernel that Python calls borrows the tuple, and the
    `kernel_part`s under it pass one pointer around.

    A bool on the tuple's class is a constant to the parts that take the pointer: in ``if
    fields.flag:``, the branch that is not taken is never compiled.
    """
    return fields


class _Borrowed(types.Type):  # type: ignore[misc]
    def __init__(self, target: Any) -> None:
        self.target = target
        super().__init__(f"Borrowed({target})")

    @property
    def mangling_args(self) -> tuple[str, tuple[()]]:
        return f"Borrowed{self.target.instance_class.__name__}", ()


class _BorrowedModel(extending.models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: _Borrowed) -> None:
        super().__init__(manager, kind, manager.lookup(kind.target).get_value_type().as_pointer())


class _BorrowedFields(AttributeTemplate):  # type: ignore[misc]
    key = _Borrowed

    def generic_resolve(self, kind: _Borrowed, name: str) -> Any:
        return kind.target[kind.target.fields.index(name)]


class _FoldFlags(rewrites.Rewrite):  # type: ignore[misc]
    """Replaces a flag of a borrowed tuple by its value, after which numba prunes the branch."""

    def __init__(self, state: Any) -> None:
        arguments = zip(state.func_ir.arg_names, state.args, strict=False)
        self.classes = {
            name: kind.target.instance_class
            for name, kind in arguments
            if isinstance(kind, _Borrowed)
        }

    def match(self, function: Any, block: Any, *typing: Any) -> bool:
        self.function, self.block = function, block
        self.reads = [read for read in block.find_insts(ir.Assign) if self._flag(read) is not None]
        return bool(self.reads)

    def apply(self) -> Any:
        for read in self.reads:
            read.value = ir.Const(self._flag(read), read.loc)
            self.function._definitions[read.target.name] = [read.value]
        return self.block

    def _flag(self, read: Any) -> bool | None:
        if not (isinstance(read.value, ir.Expr) and read.value.op == "getattr"):
            return None
        value = getattr(self.classes.get(read.value.value.name), read.value.attr, None)
        return value if isinstance(value, bool) else None


def _load_field(context: Any, builder: Any, kind: _Borrowed, pointer: Any, name: str) -> Any:
    return builder.load(cgutils.gep_inbounds(builder, pointer, 0, kind.target.fields.index(name)))


def _point_at(typing_context: Any, fields: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return cgutils.alloca_once_value(builder, args[0])

    return _Borrowed(fields)(fields), generate


rewrites.register_rewrite("before-inference")(_FoldFlags)
extending.register_model(_Borrowed)(_BorrowedModel)
extending.infer_getattr(_BorrowedFields)
extending.lower_getattr_generic(_Borrowed)(_load_field)
# Inlined, so that the tuple's copy lies in the frame of the kernel that borrows it.
_pointer_to = extending.intrinsic(_point_at)
extending.overload(borrow, inline="always")(lambda fields: lambda fields: _pointer_to(fields))
