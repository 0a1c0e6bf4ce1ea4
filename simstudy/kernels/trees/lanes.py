"""Sixteen numbers that a kernel treats as one, so that it scores sixteen cuts at a time.

These are LLVM's portable vectors. They become one AVX-512 register, two AVX2 registers, or four
SSE or NEON registers. No operation is fused or reordered, so every processor gets the same bits.
"""

import operator
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic, models, overload, register_model

WIDTH = 16


class _Lanes(types.Type):
    def __init__(self, element: Any) -> None:
        self.element = element
        super().__init__(f"Lanes({element})")


@register_model(_Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: _Lanes) -> None:
        element = manager.lookup(lanes.element).get_value_type()
        super().__init__(manager, lanes, ir.VectorType(element, WIDTH))


_FLOATS, _DOUBLES, _INTEGERS = _Lanes(types.float32), _Lanes(types.float64), _Lanes(types.int32)


def _address(context: Any, builder: Any, array_type: Any, arguments: Any) -> Any:
    data = context.make_array(array_type)(context, builder, arguments[0]).data
    data = builder.gep(data, [builder.mul(arguments[1], arguments[1].type(WIDTH))])
    vector = context.get_value_type(_Lanes(array_type.dtype))
    return builder.bitcast(data, vector.as_pointer()), vector


def _repeater(lanes: _Lanes) -> Any:
    @intrinsic
    def repeat(_: Any, value: Any) -> Any:
        """The same number in every lane."""

        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            empty = context.get_value_type(lanes)(ir.Undefined)
            first = builder.insert_element(empty, arguments[0], ir.IntType(32)(0))
            return builder.shuffle_vector(first, empty, context.get_value_type(_INTEGERS)(None))

        return lanes(lanes.element), generate

    return repeat


repeat, repeat_integer = _repeater(_FLOATS), _repeater(_INTEGERS)


@intrinsic
def load(_: Any, array: Any, block: Any) -> Any:
    """One block of sixteen elements of a contiguous array."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address, vector = _address(context, builder, array, arguments)
        return builder.load(address, align=4, typ=vector)

    return _Lanes(array.dtype)(array, types.intp), generate


@intrinsic
def store(_: Any, array: Any, block: Any, lanes: Any) -> Any:
    """Overwrite one block of sixteen elements of a contiguous array."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[2], _address(context, builder, array, arguments)[0], align=4)

    return types.void(array, types.intp, _Lanes(array.dtype)), generate


@intrinsic
def left_or_right(_: Any, codes: Any, masks: Any, cuts: Any, left: Any, right: Any) -> Any:
    """`left` in the lanes where ``code & mask < cut``, and `right` in the others."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        codes, masks, cuts, left, right = arguments
        return builder.select(
            builder.icmp_signed("<", builder.and_(codes, masks), cuts), left, right
        )

    return left(_INTEGERS, _INTEGERS, _INTEGERS, left, left), generate


@intrinsic
def widen(_: Any, lanes: Any) -> Any:
    """From single precision to double."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.fpext(arguments[0], context.get_value_type(_DOUBLES))

    return _DOUBLES(_FLOATS), generate


@intrinsic
def narrow(_: Any, lanes: Any) -> Any:
    """From double precision to single."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.fptrunc(arguments[0], context.get_value_type(_FLOATS))

    return _FLOATS(_DOUBLES), generate


def _define(operation: Any, instruction: str) -> None:
    @intrinsic
    def apply(_: Any, left: Any, right: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            return getattr(builder, instruction)(*arguments)

        return left(left, left), generate

    @overload(operation, strict=False, jit_options={"_nrt": False})
    def select(left: Any, right: Any) -> Any:
        return (
            (lambda left, right: apply(left, right))
            if left == right in (_FLOATS, _DOUBLES)
            else None
        )


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
_define(operator.truediv, "fdiv")
