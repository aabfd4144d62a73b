"""How the kernels of this folder hand their many arrays to one another.

numba passes a named tuple by value, seven words for each array, and counts references as it goes.
In a search made of small functions that costs more than the work. So the kernel that Python calls
takes the tuple and `borrow`s it, and the `kernel_part`s under it pass one pointer around.
"""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from numba.core import cgutils, types
from numba.core.types.misc import unliteral
from numba.core.typing.templates import AttributeTemplate
from numba.extending import (
    infer_getattr,
    intrinsic,
    lower_getattr_generic,
    models,
    overload,
    register_model,
)

Fields = TypeVar("Fields")
Function = TypeVar("Function", bound=Callable[..., Any])


def borrow(fields: Fields) -> Fields:
    """A pointer to a NamedTuple that reads like the tuple. It lasts until the caller returns."""
    return fields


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
    return types.int64 if isinstance(kind, types.Integer) else unliteral(kind)


class _Borrowed(types.Type):
    def __init__(self, target: Any) -> None:
        self.target = target
        super().__init__(f"Borrowed({target})")

    @property
    def mangling_args(self) -> tuple[str, tuple[()]]:
        return f"Borrowed{self.target.instance_class.__name__}", ()


class _BorrowedModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: _Borrowed) -> None:
        super().__init__(manager, kind, manager.lookup(kind.target).get_value_type().as_pointer())


class _BorrowedFields(AttributeTemplate):  # type: ignore[misc]
    key = _Borrowed

    def generic_resolve(self, kind: _Borrowed, name: str) -> Any:
        return kind.target[kind.target.fields.index(name)]


def _load_field(context: Any, builder: Any, kind: _Borrowed, pointer: Any, name: str) -> Any:
    return builder.load(cgutils.gep_inbounds(builder, pointer, 0, kind.target.fields.index(name)))


def _point_at(typing_context: Any, fields: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return cgutils.alloca_once_value(builder, args[0])

    return _Borrowed(fields)(fields), generate


register_model(_Borrowed)(_BorrowedModel)
infer_getattr(_BorrowedFields)
lower_getattr_generic(_Borrowed)(_load_field)
# Inlined, so that the tuple's copy lies in the frame of the kernel that borrows it.
_pointer_to = intrinsic(_point_at)
overload(borrow, inline="always")(lambda fields: lambda fields: _pointer_to(fields))
