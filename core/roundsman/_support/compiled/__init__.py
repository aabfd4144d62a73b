"""The decorators for compiled kernels. This is the only package that uses numba's internals.

Kernels release the GIL, allocate nothing, call no other kernel and run on ordinary threads.
numba's ``parallel=True`` is never used: under its ``workqueue`` layer it aborts the process when
two browser tabs compute at once.
"""

from collections.abc import Callable
from functools import cache, partial
from typing import Any, TypeVar, overload

import numba
from numba import extending, types
from numba.core import compiler
from numba.core.registry import cpu_target
from numba.core.targetconfig import ConfigStack
from numba.core.typing.templates import AbstractTemplate, infer_global

from roundsman._support.compiled.borrowing import borrow as borrow
from roundsman._support.compiled.caching import keep_on_disk
from roundsman._support.compiled.pipeline import Compiler

# For ``fastmath``. Sums may be taken in any order, and no value is NaN.
REORDERED = {"reassoc", "nsz", "nnan"}
# Fused multiply-adds too, which round differently on a processor without them.
SIMD = REORDERED | {"contract"}
_OPTIONS = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}

Function = TypeVar("Function", bound=Callable[..., Any])


@overload
def kernel(function: Function, /) -> Function: ...
@overload
def kernel(*, fastmath: set[str]) -> Callable[[Function], Function]: ...
def kernel(function: Callable[..., Any] | None = None, /, **options: Any) -> Any:
    """Compile on first use, and keep the result on disk. ``fastmath`` holds for its parts too."""
    if function is None:
        return partial(kernel, **options)
    jit = numba.njit(nogil=True, pipeline_class=Compiler, **_OPTIONS, **options)
    compiled = jit(function)
    if compiled is not function:  # NUMBA_DISABLE_JIT leaves it as it is
        keep_on_disk(compiled)
    return compiled


def kernel_part(function: Function) -> Function:
    """Compile a function into each kernel that calls it. Give it every argument, by position."""
    return _register(function, inline=False)


def kernel_inline(function: Function) -> Function:
    """A `kernel_part` so small or so hot that it is copied into its callers."""
    return _register(function, inline=True)


def _register(function: Function, inline: bool) -> Function:
    def compiled(arguments: tuple[Any, ...]) -> Any:
        fastmath = frozenset(ConfigStack().top().fastmath.flags)
        return _compile_part(function, tuple(map(_widen, arguments)), inline, fastmath)

    def call(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        part = compiled(signature.args)
        context.add_linking_libs([part.library])
        return context.call_internal(builder, part.fndesc, signature, arguments)

    define(function, lambda *arguments: compiled(arguments).signature, call)
    return function


def define(
    function: Any, typing: Callable[..., Any], lowering: Callable[..., Any], literals: bool = False
) -> None:
    """Add a meaning to a function, for the types to which ``typing`` gives a signature."""

    class Template(AbstractTemplate):  # type: ignore[misc]
        key, prefer_literal = function, literals

        def generic(self, arguments: tuple[Any, ...], named: Any) -> Any:
            return typing(*arguments)

        def get_impl_key(self, signature: Any) -> Any:
            return Template

    infer_global(function, types.Function(Template))
    extending.lower_builtin(Template, types.VarArg(types.Any))(lowering)


@cache
def _compile_part(
    function: Callable[..., Any], arguments: tuple[Any, ...], inline: bool, fastmath: frozenset[str]
) -> Any:
    options = {"forceinline": inline, "fastmath": set(fastmath), "no_cpython_wrapper": True}
    flags = cpu_target.options.parse_as_flags(compiler.Flags(), _OPTIONS | options)
    flags.no_compile, flags.enable_pyobject = True, False
    contexts = cpu_target.typing_context, cpu_target.target_context
    return compiler.compile_extra(
        *contexts, function, arguments, None, flags, {}, pipeline_class=Compiler
    )


def _widen(kind: Any) -> Any:
    """One version of a part serves every width of integer and every constant."""
    return types.int64 if isinstance(kind, types.Integer) else types.unliteral(kind)
