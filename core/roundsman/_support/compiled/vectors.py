"""SIMD vectors in kernels. ``for lanes in strips(width, 8)`` indexes eight floats at a time.

LLVM vectorises only innermost loops, so it cannot keep a strip in registers through a loop over
features or territories; and it is slow to compile each loop that it does vectorise. Uncompiled, a
vector is a NumPy array.
"""

import operator
from collections.abc import Callable, Iterator
from typing import Any, TypeAlias

import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.core import cgutils, imputils
from numba.core.typeconv import Conversion

from roundsman._support.compiled import define

Vector: TypeAlias = Any  # a number in its place stands for a vector that is full of it


def strips(width: int, size: int) -> Iterator[Any]:
    """Indices for the last axis of a C-ordered array. The constant ``size`` must divide it."""
    return iter(np.arange(width).reshape(-1, size))


def choose(mask: Vector, chosen: Vector, otherwise: Vector) -> Vector:
    return np.where(mask, chosen, otherwise)


def total(values: Vector) -> float:
    return float(np.sum(values))


def lowest(values: Vector) -> float:
    return float(np.min(values))


def highest(values: Vector) -> float:
    return float(np.max(values))


class _Sized(types.Type):  # type: ignore[misc]
    def __init__(self, size: int) -> None:
        self.size = size
        super().__init__(f"{type(self).__name__}({size})")


class _Lanes(_Sized):
    element = None


class _Mask(_Sized):
    element = ir.IntType(1)


class _Floats(_Sized):
    element = ir.DoubleType()

    def can_convert_from(self, context: Any, other: Any) -> Any:
        return Conversion.safe if isinstance(other, types.Float) else None


class _Strips(types.SimpleIteratorType):  # type: ignore[misc]
    def __init__(self, size: int) -> None:
        super().__init__(f"Strips({size})", _Lanes(size))


class _SizedModel(extending.models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: Any) -> None:
        held = ir.VectorType(kind.element, kind.size) if kind.element else cgutils.intp_t
        super().__init__(manager, kind, held)


class _StripsModel(extending.models.StructModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: _Strips) -> None:
        members = [("start", types.EphemeralPointer(types.intp)), ("end", types.intp)]
        super().__init__(manager, kind, members)


def _define_elementwise(function: Any, result: type[_Sized], build: Callable[..., Any]) -> None:
    def typing(*kinds: Any) -> Any:
        vector = next((kind for kind in kinds if isinstance(kind, _Floats)), None)
        return vector and result(vector.size)(vector, vector)

    define(function, typing, lambda context, builder, signature, values: build(builder, *values))


def _define_reduction(function: Any, name: str, *start: Any) -> None:
    def lowering(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        arguments = [*start, *values]
        kind = ir.FunctionType(ir.DoubleType(), [argument.type for argument in arguments])
        intrinsic = f"llvm.vector.reduce.{name}.v{signature.args[0].size}f64"
        return builder.call(
            cgutils.get_or_insert_function(builder.module, kind, intrinsic), arguments
        )

    define(function, lambda kind: types.float64(kind), lowering)


def _fill(context: Any, builder: Any, number: Any, vector: _Floats, value: Any) -> Any:
    empty = context.get_value_type(vector)(ir.Undefined)
    first = builder.insert_element(empty, value, cgutils.int32_t(0))
    return builder.shuffle_vector(first, empty, ir.VectorType(cgutils.int32_t, vector.size)(None))


def _indexed(array: Any, index: Any) -> _Floats | None:
    last = index[-1] if isinstance(index, types.BaseTuple) and len(index) else index
    if not isinstance(last, _Lanes):
        return None
    assert (array.dtype, array.layout) == (types.float64, "C")
    return _Floats(last.size)


def _access(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    """Load a vector from an array or, given one, store it there."""
    kind, vector = signature.args[0], _indexed(*signature.args[:2])
    indices = cgutils.unpack_tuple(builder, values[1]) if kind.ndim > 1 else [values[1]]
    array = context.make_array(kind)(context, builder, values[0])
    if context.enable_boundscheck and vector:
        last = [*indices[:-1], builder.add(indices[-1], cgutils.intp_t(vector.size - 1))]
        cgutils.get_item_pointer(context, builder, kind, array, last, boundscheck=True)
    first = cgutils.get_item_pointer(context, builder, kind, array, indices)
    address = builder.bitcast(first, context.get_value_type(vector).as_pointer())
    if len(values) == 2:
        return builder.load(address, align=8)
    builder.store(values[2], address, align=8)
    return context.get_dummy_value()


def _first_strip(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    rest = builder.urem(values[0], cgutils.intp_t(signature.args[1].literal_value))
    with cgutils.if_unlikely(builder, cgutils.is_not_null(builder, rest)):
        context.call_conv.return_user_exc(builder, ValueError, ("The last strip is not whole.",))
    iterator = context.make_helper(builder, signature.return_type)
    iterator.start, iterator.end = cgutils.alloca_once_value(builder, cgutils.intp_t(0)), values[0]
    return iterator._getvalue()


def _next_strip(context: Any, builder: Any, signature: Any, values: Any, result: Any) -> None:
    iterator = context.make_helper(builder, signature.args[0], values[0])
    start = builder.load(iterator.start)
    result.set_valid(builder.icmp_signed("<", start, iterator.end))
    result.yield_(start)
    builder.store(builder.add(start, start.type(signature.args[0].yield_type.size)), iterator.start)


def _type_strips(width: Any, size: Any) -> Any:
    return _Strips(size.literal_value)(types.intp, size) if hasattr(size, "literal_value") else None


def _type_choice(mask: Any, *choices: Any) -> Any:
    """While types are being inferred, a vector may still be taken for the number it starts as."""
    vector = _Floats(mask.size) if isinstance(mask, _Mask) else types.float64
    return vector(mask, vector, vector)


def _type_access(array: Any, index: Any, *stored: Any) -> Any:
    vector = _indexed(array, index)
    return vector and (types.none(array, index, vector) if stored else vector(array, index))


for _kind in (_Lanes, _Mask, _Floats):
    extending.register_model(_kind)(_SizedModel)
extending.register_model(_Strips)(_StripsModel)
extending.lower_cast(types.Float, _Floats)(_fill)
extending.lower_builtin("iternext", _Strips)(
    imputils.iternext_impl(imputils.RefType.UNTRACKED)(_next_strip)
)
define(strips, _type_strips, _first_strip, literals=True)
define(operator.getitem, _type_access, _access)
define(operator.setitem, _type_access, _access)
define(choose, _type_choice, lambda context, builder, signature, values: builder.select(*values))
_define_reduction(total, "fadd", ir.DoubleType()(0.0))
_define_reduction(lowest, "fmin")
_define_reduction(highest, "fmax")
for _name, _instruction in {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
    for _function in (getattr(operator, _name), getattr(operator, f"i{_name}")):
        _define_elementwise(_function, _Floats, getattr(ir.IRBuilder, _instruction))
for _function, _sign in ((operator.gt, ">"), (operator.ge, ">=")):
    _define_elementwise(
        _function, _Mask, lambda builder, a, b, sign=_sign: builder.fcmp_ordered(sign, a, b)
    )
