"""The product of two small matrices of float32.

Unlike BLAS, it adds each entry's terms in one order, whatever the entry's place and the number of
threads. So equal patients get equal bits, and a seed gives one network.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model
from numpy.typing import NDArray

from simstudy.kernels.compile import index, step

ROWS = 4  # a product's shape must be a multiple of a tile, which is summed in registers
COLUMNS = 16
_VECTOR = ir.VectorType(ir.FloatType(), COLUMNS)


class _Strip(types.Type):
    """One row of a tile. LLVM maps it to whichever vector registers the machine has."""


_STRIP = _Strip("Strip")


@register_model(_Strip)
class _StripModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _VECTOR)


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    """Of the strip that starts at matrix[row, column], which are the first three arguments."""
    matrix_type = signature.args[0]
    matrix = context.make_array(matrix_type)(context, builder, arguments[0])
    first = cgutils.get_item_pointer(context, builder, matrix_type, matrix, arguments[1:3])
    return builder.bitcast(first, _VECTOR.as_pointer())


@intrinsic
def _zeros(_: Any) -> Any:
    return _STRIP(), lambda *_: ir.Constant(_VECTOR, None)


@intrinsic
def _load(_: Any, matrix: Any, row: Any, column: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, signature, arguments), align=4)

    return _STRIP(matrix, types.intp, types.intp), generate


@intrinsic
def _store(_: Any, matrix: Any, row: Any, column: Any, strip: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[3], _address(context, builder, signature, arguments), align=4)

    return types.void(matrix, types.intp, types.intp, _STRIP), generate


@intrinsic
def _add_multiple(_: Any, total: Any, factor: Any, strip: Any) -> Any:
    """total + factor * strip."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        total, factor, strip = arguments
        first = builder.insert_element(ir.Constant(_VECTOR, None), factor, ir.IntType(32)(0))
        everywhere = ir.Constant(ir.VectorType(ir.IntType(32), COLUMNS), None)
        factors = builder.shuffle_vector(first, first, everywhere)
        fused = cgutils.get_or_insert_function(
            builder.module, ir.FunctionType(_VECTOR, [_VECTOR] * 3), f"llvm.fmuladd.v{COLUMNS}f32"
        )
        return builder.call(fused, [factors, strip, total])

    return _STRIP(_STRIP, types.float32, _STRIP), generate


@step
def multiply(left: NDArray, right: NDArray, out: NDArray, columns: int) -> None:
    """Put left @ right in the first columns of `out`. Only `left` may be a transpose."""
    for row in range(0, left.shape[0], ROWS):
        for column in range(0, columns, COLUMNS):
            first = second = third = fourth = _zeros()
            for inner in range(left.shape[1]):
                strip = _load(right, inner, column)
                first = _add_multiple(first, left[index(row), inner], strip)
                second = _add_multiple(second, left[index(row + 1), inner], strip)
                third = _add_multiple(third, left[index(row + 2), inner], strip)
                fourth = _add_multiple(fourth, left[index(row + 3), inner], strip)
            _store(out, row, column, first)
            _store(out, row + 1, column, second)
            _store(out, row + 2, column, third)
            _store(out, row + 3, column, fourth)
