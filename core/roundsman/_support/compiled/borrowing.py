"""Passing a tuple of arrays between compiled functions as one pointer."""

from functools import cache
from typing import Any, TypeVar

from numba import extending, types
from numba.core import cgutils, ir, rewrites
from numba.core.typing.templates import AttributeTemplate

Fields = TypeVar("Fields")


def borrow(fields: Fields) -> Fields:
    """A pointer to a NamedTuple that reads like the tuple. It lasts until the caller returns.

    numba passes a named tuple by value, seven words for each array, which in a search made of small
    functions costs more than the work. So the kernel that Python calls borrows the tuple, and the
    `kernel_part`s under it pass one pointer around.

    A bool on the tuple's class is a constant to the parts that take the pointer: in ``if
    fields.flag:``, the branch that is not taken is never compiled.
    """
    return fields


class Borrowed(types.Type):  # type: ignore[misc]
    def __init__(self, target: Any) -> None:
        self.target = target
        super().__init__(f"Borrowed({target})")

    @property
    def mangling_args(self) -> tuple[str, tuple[()]]:
        return f"Borrowed{self.target.instance_class.__name__}", ()


class _BorrowedModel(extending.models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: Borrowed) -> None:
        pointer = manager.lookup(kind.target).get_value_type().as_pointer()
        pointer.borrowed = True
        super().__init__(manager, kind, pointer)


class _BorrowedFields(AttributeTemplate):  # type: ignore[misc]
    key = Borrowed

    def generic_resolve(self, kind: Borrowed, name: str) -> Any:
        return kind.target[kind.target.fields.index(name)]


class _FoldFlags(rewrites.Rewrite):  # type: ignore[misc]
    """Replaces a flag of a borrowed tuple by its value, after which numba prunes the branch."""

    def __init__(self, state: Any) -> None:
        arguments = zip(state.func_ir.arg_names, state.args, strict=False)
        self.classes = {
            name: kind.target.instance_class
            for name, kind in arguments
            if isinstance(kind, Borrowed)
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


def _load_field(context: Any, builder: Any, kind: Borrowed, pointer: Any, name: str) -> Any:
    return builder.load(cgutils.gep_inbounds(builder, pointer, 0, kind.target.fields.index(name)))


def _point_at(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    """The tuple's copy lies in the frame of the kernel that borrows it."""
    return cgutils.alloca_once_value(builder, arguments[0])


@cache
def _size(kind: Any, target_data: Any) -> int:
    return int(kind.get_abi_size(target_data))


def mark_borrowed(function: Any, target_data: Any) -> None:
    """Tell LLVM that nothing changes the tuples, so that it may read a field before a loop."""
    for argument in function.args:
        if getattr(argument.type, "borrowed", False):
            argument.add_attribute("noalias")
            argument.attributes.dereferenceable = _size(argument.type.pointee, target_data)


rewrites.register_rewrite("before-inference")(_FoldFlags)
extending.register_model(Borrowed)(_BorrowedModel)
extending.infer_getattr(_BorrowedFields)
extending.lower_getattr_generic(Borrowed)(_load_field)
extending.type_callable(borrow)(lambda context: lambda fields: Borrowed(fields))
extending.lower_builtin(borrow, types.BaseNamedTuple)(_point_at)
