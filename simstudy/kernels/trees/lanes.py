"""Several numbers that a kernel treats as one, so that it handles many rows or cuts at a time.

These are LLVM's portable vectors, which become AVX-512, AVX2, SSE or NEON registers. The compiler
fuses and reorders no operation, so processors agree.

Lanes have the usual arithmetic, with each other or with a number on the right. A comparison gives
an integer, with one bit for each lane. Nothing checks bounds: arrays need room for whole vectors.
"""

import operator
from functools import partial
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numpy.typing import DTypeLike, NDArray

from simstudy.kernels.compile import step
from simstudy.kernels.trees.intrinsics import Code, LanesType, define_operator, operation

Lanes = Any  # in annotations
BLOCK = 16  # rows that a kernel takes at a time
_CACHE_LINE = 64
_I32, _I64 = ir.IntType(32), ir.IntType(64)
# For each byte, the numbers of its set bits and then of the others.
_SET_BITS_FIRST = np.argsort(~np.arange(256)[:, None] >> np.arange(8) & 1, kind="stable")


def padded(shape: int | tuple[int, int], dtype: DTypeLike) -> NDArray:
    """Zeros whose rows start on cache lines, with room for a block beyond the length asked for."""
    *count, length = (shape,) if isinstance(shape, int | np.integer) else shape
    return aligned_zeros((*count, (length // BLOCK + 2) * BLOCK), dtype)


def aligned_zeros(shape: tuple[int, ...], dtype: DTypeLike) -> NDArray:
    """Zeros that start on a cache line, so that no vector straddles two."""
    size = np.dtype(dtype).itemsize
    for length in shape:
        size *= length
    room = np.zeros(size + _CACHE_LINE, np.uint8)
    return np.ndarray(shape, dtype, room, -room.ctypes.data % _CACHE_LINE)


@step
def first_bits(count: int) -> int:
    """A bit for each of so many rows, or for a whole block if there are more."""
    return (1 << min(count, BLOCK)) - 1


def _lanes_of(element: Any, width: Any) -> LanesType | None:
    """A width must be a constant."""
    known = isinstance(width, types.IntegerLiteral)
    return LanesType(types.unliteral(element), width.literal_value) if known else None


@operation(lambda value, width: _lanes_of(value, width))
def repeat(code: Code) -> Any:
    """``repeat(value, width)``: the same number in every lane."""
    return code.lanes(0, code.result)


@operation(lambda array, start, width: _lanes_of(array.dtype, width))
def load(code: Code) -> Any:
    """``load(array, start, width)``: consecutive elements of a contiguous array."""
    return code.read(code.number(1, types.intp), code.result)


@operation(lambda array, start, lanes: types.none if lanes.element == array.dtype else None)
def store(code: Code) -> Any:
    """``store(array, start, lanes)``: overwrite consecutive elements of a contiguous array."""
    code.write(code.number(1, types.intp), code.values[2])
    return code.context.get_dummy_value()


@operation(lambda array, rows, start: LanesType(array.dtype, BLOCK))
def gather(code: Code) -> Any:
    """``gather(array, rows, start)``: the same as ``array[rows[start : start + BLOCK]]``."""
    builder, start = code.builder, code.number(2, types.intp)
    rows = [
        code.read(builder.add(start, _I64(lane)), types.int32, argument=1) for lane in range(BLOCK)
    ]
    return code.assemble([code.read(builder.zext(row, _I64), code.result.element) for row in rows])


@operation(lambda array, start, lanes, bits: types.intp)
def store_selected(code: Code) -> Any:
    """``store_selected(array, start, lanes, bits)``: pack the int32 lanes whose bits are set.

    Returns where they end. The other lanes may be written after that.
    """
    builder, end, bits = code.builder, code.number(1, types.intp), code.number(3, types.intp)
    lanes, (width, pack) = code.values[2], _packer(code)
    for first in range(0, lanes.type.count, width):
        chosen = builder.trunc(builder.lshr(bits, _I64(first)), ir.IntType(width))
        part = code.shuffle(lanes, lanes, range(first, first + width))
        code.write(end, pack(code, part, chosen))
        end = builder.add(end, builder.ctpop(builder.zext(chosen, _I64)))
    return end


def _packer(code: Code) -> tuple[int, Any]:
    """How many lanes this processor can pack at once, and how. LLVM has no portable form of it."""
    if code.has_feature("avx512f"):
        return 16, _pack_by_instruction
    if code.has_feature("avx2"):
        return 8, _pack_by_table
    return 1, lambda code, lane, bit: lane


def _pack_by_instruction(code: Code, lanes: Any, bits: Any) -> Any:
    flags = code.builder.bitcast(bits, ir.VectorType(ir.IntType(1), 16))
    return code.call("llvm.x86.avx512.mask.compress.v16i32", lanes, lanes, flags)


def _pack_by_table(code: Code, lanes: Any, bits: Any) -> Any:
    builder, eight = code.builder, lanes.type
    table = ir.ArrayType(eight, 256)([eight(order) for order in _SET_BITS_FIRST.tolist()])
    orders = code.context.insert_unique_const(builder.module, "set_bits_first", table)
    order = builder.load(builder.gep(orders, [_I64(0), builder.zext(bits, _I64)]))
    return code.call("llvm.x86.avx2.permd", lanes, order)


@operation(lambda low, high: LanesType(low.element, 2 * low.width))
def join(code: Code) -> Any:
    """``join(low, high)``: twice as many lanes."""
    return code.shuffle(code.values[0], code.values[1], range(code.result.width))


@operation(lambda bits, chosen, other: chosen)
def where(code: Code) -> Any:
    """``where(bits, chosen, other)``: `chosen` in the lanes whose bits are set, else `other`."""
    return code.builder.select(_flags(code), code.values[1], code.lanes(2, code.result))


@operation(lambda bits, totals, amount: totals)
def add_where(code: Code) -> Any:
    """``add_where(bits, totals, amount)``: add a float in the lanes whose bits are set."""
    builder, totals, amount = code.builder, code.values[1], code.lanes(2, code.result)
    if code.has_feature("avx512f"):  # which has masked addition
        return builder.select(_flags(code), builder.fadd(totals, amount), totals)
    return builder.fadd(totals, builder.select(_flags(code), amount, amount.type(None)))


def _flags(code: Code) -> Any:
    width = code.result.width
    bits = code.builder.trunc(code.number(0, types.intp), ir.IntType(width))
    return code.builder.bitcast(bits, ir.VectorType(ir.IntType(1), width))


@operation(lambda bits: types.intp)
def first_lane(code: Code) -> Any:
    """``first_lane(bits)``: the number of the lowest bit that is set."""
    return code.builder.cttz(code.number(0, types.intp), ir.IntType(1)(0))


@operation(lambda lanes, number: lanes.element)
def element(code: Code) -> Any:
    """``element(lanes, number)``: the number in one lane."""
    return code.builder.extract_element(code.values[0], code.number(1, types.int32))


@operation(lambda lanes: lanes.element)
def largest(code: Code) -> Any:
    """``largest(lanes)``: the maximum of floats, none of which is NaN."""
    builder, lanes = code.builder, code.values[0]
    while half := lanes.type.count // 2:
        low = code.shuffle(lanes, lanes, range(half))
        high = code.shuffle(lanes, lanes, range(half, 2 * half))
        lanes = builder.select(builder.fcmp_ordered(">", low, high), low, high)
    return builder.extract_element(lanes, _I32(0))


@operation(lambda lanes: lanes)
def sums_to_end(code: Code) -> Any:
    """``sums_to_end(lanes)``: in each lane, the sum of its float and of all the later ones."""
    sums, width, shift = code.values[0], code.result.width, 1
    while shift < width:
        later = code.shuffle(sums, sums.type(None), range(shift, shift + width))
        sums = code.builder.fadd(sums, later)
        shift *= 2
    return sums


@operation(lambda first, second, addend: addend)
def multiply_add(code: Code) -> Any:
    """``multiply_add(first, second, addend)``: in single precision, with the product unrounded."""
    builder, width = code.builder, code.result.width
    if code.has_feature("fma") or not code.is_x86:
        return code.call(f"llvm.fma.v{width}f32", *code.values)
    doubles = ir.VectorType(ir.DoubleType(), width)
    first, second, addend = (builder.fpext(each, doubles) for each in code.values)
    return builder.fptrunc(builder.fadd(builder.fmul(first, second), addend), code.values[0].type)


@operation(lambda lanes: LanesType(types.float64, lanes.width))
def widen(code: Code) -> Any:
    """``widen(lanes)``: from single precision to double."""
    return code.builder.fpext(code.values[0], code.context.get_value_type(code.result))


@operation(lambda lanes: LanesType(types.float32, lanes.width))
def narrow(code: Code) -> Any:
    """``narrow(lanes)``: from double precision to single."""
    return code.builder.fptrunc(code.values[0], code.context.get_value_type(code.result))


@operation(lambda lanes: LanesType(types.float32, lanes.width))
def floats(code: Code) -> Any:
    """``floats(lanes)``: from integers to single precision."""
    return code.builder.sitofp(code.values[0], code.context.get_value_type(code.result))


def _calculate(instruction: str, code: Code) -> Any:
    return getattr(code.builder, instruction)(code.values[0], code.lanes(1, code.result))


def _compare(relation: str, code: Code) -> Any:
    builder, kind = code.builder, code.types[0]
    compare = builder.fcmp_ordered if kind.element in types.real_domain else builder.icmp_signed
    flags = compare(relation, code.values[0], code.lanes(1, kind))
    return builder.zext(builder.bitcast(flags, ir.IntType(kind.width)), _I64)


_ARITHMETIC = {
    operator.add: "fadd",
    operator.iadd: "fadd",
    operator.sub: "fsub",
    operator.mul: "fmul",
    operator.truediv: "fdiv",
    operator.and_: "and_",  # the only one for integers
}
_RELATIONS = {operator.lt: "<", operator.le: "<=", operator.gt: ">", operator.ge: ">="}

for _symbol, _instruction in _ARITHMETIC.items():
    define_operator(_symbol, lambda lanes: lanes, partial(_calculate, _instruction))
for _symbol, _relation in _RELATIONS.items():
    define_operator(_symbol, lambda _: types.int64, partial(_compare, _relation))
