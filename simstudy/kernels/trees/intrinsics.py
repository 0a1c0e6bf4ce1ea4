"""Teach numba a type for LLVM's vectors, and a short way of defining operations on them."""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

_I32 = ir.IntType(32)


class LanesType(types.Type):
    def __init__(self, element: Any, width: int) -> None:
        self.element = element
        self.width = width
        super().__init__(f"Lanes({element} x {width})")


@register_model(LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: LanesType) -> None:
        element = manager.lookup(lanes.element).get_value_type()
        super().__init__(manager, lanes, ir.VectorType(element, lanes.width))


class Code:
    """The arguments of one operation, and ways of writing its instructions."""

    def __init__(self, context: Any, builder: Any, signature: Any, values: Any) -> None:
        self.context = context
        self.builder = builder
        self.types = signature.args
        self.values = values
        self.result = signature.return_type

    def number(self, argument: int, kind: Any) -> Any:
        return self.context.cast(self.builder, self.values[argument], self.types[argument], kind)

    def lanes(self, argument: int, kind: LanesType) -> Any:
        """The argument, repeated in every lane if it is a number."""
        if isinstance(self.types[argument], LanesType):
            return self.values[argument]
        empty = self.context.get_value_type(kind)(ir.Undefined)
        first = self.builder.insert_element(empty, self.number(argument, kind.element), _I32(0))
        return self.shuffle(first, empty, [0] * kind.width)

    def shuffle(self, first: Any, second: Any, chosen: Any) -> Any:
        order = ir.VectorType(_I32, len(chosen))(list(chosen))
        return self.builder.shuffle_vector(first, second, order)

    def address(self, offset: Any, pointee: Any, argument: int = 0) -> Any:
        """Of an element of an argument that is a contiguous array."""
        structure = self.context.make_array(self.types[argument])
        array = structure(self.context, self.builder, self.values[argument])
        return self.builder.bitcast(self.builder.gep(array.data, [offset]), pointee.as_pointer())

    def read(self, offset: Any, kind: Any, argument: int = 0) -> Any:
        pointee = self.context.get_value_type(kind)
        return self.builder.load(self.address(offset, pointee, argument), align=1, typ=pointee)

    def write(self, offset: Any, value: Any) -> None:
        self.builder.store(value, self.address(offset, value.type), align=1)

    @property
    def is_x86(self) -> bool:
        triple, _, _ = self.context.codegen().magic_tuple()
        return triple.startswith("x86")

    def has_feature(self, name: str) -> bool:
        """Of the processor that the code is compiled for."""
        _, _, features = self.context.codegen().magic_tuple()
        return f"+{name}" in features.split(",")

    def call(self, name: str, *arguments: Any) -> Any:
        """One of LLVM's intrinsics, which gives the type of its first argument."""
        kind = ir.FunctionType(arguments[0].type, [each.type for each in arguments])
        function = cgutils.get_or_insert_function(self.builder.module, kind, name)
        return self.builder.call(function, arguments)

    def assemble(self, elements: list[Any]) -> Any:
        vector = ir.VectorType(elements[0].type, len(elements))(ir.Undefined)
        for lane, element in enumerate(elements):
            vector = self.builder.insert_element(vector, element, _I32(lane))
        return vector


Typer = Callable[..., Any]  # from the types of the arguments to that of the result, or None
Writer = Callable[[Code], Any]


def operation(result: Typer) -> Callable[[Writer], Callable[..., Any]]:
    """Define a function that kernels can call, by the type of its result and by its code."""

    def define(write: Writer) -> Writer:
        type_callable(write)(lambda _: result)
        lower_builtin(write, types.VarArg(types.Any))(lambda *call: write(Code(*call)))
        return write

    return define


def define_operator(symbol: Any, result: Typer, write: Writer) -> None:
    """Define a binary operator that has lanes on its left."""

    def typer(left: Any, right: Any) -> Any:
        fits = isinstance(left, LanesType) and (right == left or isinstance(right, types.Number))
        return result(left) if fits else None

    type_callable(symbol)(lambda _: typer)
    lower_builtin(symbol, LanesType, types.Any)(lambda *call: write(Code(*call)))
