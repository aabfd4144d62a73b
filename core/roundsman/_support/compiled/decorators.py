"""Kernels, which Python calls, and their parts, which only compiled code calls."""

from collections.abc import Callable
from functools import cache, partial
from typing import Any, TypeVar, overload

import numba
from numba import extending, types
from numba.core import compiler
from numba.core.registry import cpu_target
from numba.core.targetconfig import ConfigStack
from numba.core.typing.templates import AbstractTemplate, infer_global

from roundsman._support.compiled.caching import keep_on_disk
from roundsman._support.compiled.pipeline import KernelCompiler, PartCompiler

Function = TypeVar("Function", bound=Callable[..., Any])

_OPTIONS = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}


@overload
def kernel(function: Function, /) -> Function: ...
@overload
def kernel(*, fastmath: set[str]) -> Callable[[Function], Function]: ...
def kernel(function: Callable[..., Any] | None = None, /, **options: Any) -> Any:
    """Compile on first use, and keep the result on disk. ``fastmath`` holds for its parts too."""
    if function is None:
        return partial(kernel, **options)
    jit = numba.njit(nogil=True, pipeline_class=KernelCompiler, **_OPTIONS, **options)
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

    class Typing(AbstractTemplate):  # type: ignore[misc]
        key = function

        def generic(self, arguments: tuple[Any, ...], named: Any) -> Any:
            return compiled(arguments).signature

    def call(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        part = compiled(signature.args)
        context.add_linking_libs([part.library])
        return context.call_internal(builder, part.fndesc, signature, arguments)

    infer_global(function, types.Function(Typing))
    extending.lower_builtin(function, types.VarArg(types.Any))(call)
    return function


@cache
def _compile_part(
    function: Callable[..., Any], arguments: tuple[Any, ...], inline: bool, fastmath: frozenset[str]
) -> Any:
    options = {"forceinline": inline, "fastmath": set(fastmath), "no_cpython_wrapper": True}
    flags = cpu_target.options.parse_as_flags(compiler.Flags(), _OPTIONS | options)
    flags.no_compile, flags.enable_pyobject = True, False
    contexts = cpu_target.typing_context, cpu_target.target_context
    return compiler.compile_extra(
        *contexts, function, arguments, None, flags, {}, pipeline_class=PartCompiler
    )


def _widen(kind: Any) -> Any:
    """One version of a part serves every width of integer and every constant."""
    return types.int64 if isinstance(kind, types.Integer) else types.unliteral(kind)
