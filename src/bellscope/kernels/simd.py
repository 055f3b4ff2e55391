# mypy: disable-error-code="untyped-decorator"
"""Operations written as LLVM vectors, so that the host's widest instructions are always used.

`benchmarks/speed.py` tells which those are, and has a target for AVX2 and one for AVX-512.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

TILE = 32
"""Words in one vector: 2,048 shots, which is four AVX-512 registers or eight of AVX2."""
LANE_BITS = 5
LANES = 1 << LANE_BITS
"""Integers in one *row*: with 16 bits each, one AVX-512 register. Offsets count integers."""

_WORD = ir.IntType(64)
_VECTOR = ir.VectorType(_WORD, TILE)


def _call(builder: Any, name: str, returns: Any, value: Any) -> Any:
    signature = ir.FunctionType(returns, [value.type])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), [value])


@intrinsic
def popcount(_context: Any, word: Any) -> Any:
    """The number of set bits in a 64-bit word."""

    def build(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return builder.ctpop(arguments[0])

    return types.int64(word), build


@intrinsic
def lowest_bit(_context: Any, word: Any) -> Any:
    """The place of the lowest set bit in a 64-bit word that is not zero."""

    def build(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return builder.cttz(arguments[0], ir.Constant(ir.IntType(1), 1))

    return types.int64(word), build


@intrinsic
def eight_bytes(_context: Any, array: Any, offset: Any) -> Any:
    """The word that begins at any byte of a contiguous array."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
        word = builder.bitcast(builder.gep(data, [arguments[1]]), _WORD.as_pointer())
        return builder.load(word, align=1, typ=_WORD)

    return types.uint64(array, types.int64), build


@intrinsic
def xor_popcount(_context: Any, table: Any, offsets: Any, start: Any, stop: Any) -> Any:
    """XOR the tiles of `table` that begin at `offsets[start:stop]`, and count the set bits."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        words, places = (
            context.make_array(signature.args[i])(context, builder, arguments[i]).data
            for i in (0, 1)
        )
        total = cgutils.alloca_once_value(builder, ir.Constant(_VECTOR, None))
        step = ir.Constant(_WORD, 1)
        with cgutils.for_range_slice(builder, arguments[2], arguments[3], step) as (index, _):
            place = builder.zext(builder.load(builder.gep(places, [index])), _WORD)
            tile = builder.bitcast(builder.gep(words, [place]), _VECTOR.as_pointer())
            loaded = builder.load(tile, align=8, typ=_VECTOR)
            builder.store(builder.xor(builder.load(total), loaded), total)
        counts = _call(builder, f"llvm.ctpop.v{TILE}i64", _VECTOR, builder.load(total))
        return _call(builder, f"llvm.vector.reduce.add.v{TILE}i64", _WORD, counts)

    return types.int64(table, offsets, types.int64, types.int64), build


class _Rows:
    """Loads and stores for one array, in generated code."""

    def __init__(self, context: Any, builder: Any, kind: Any, array: Any) -> None:
        self.builder, self.vector = builder, ir.VectorType(ir.IntType(kind.dtype.bitwidth), LANES)
        self._data = context.make_array(kind)(context, builder, array).data

    def load(self, offset: Any) -> Any:
        return self.builder.load(self._at(offset), align=2, typ=self.vector)

    def store(self, value: Any, offset: Any) -> None:
        self.builder.store(value, self._at(offset), align=2)

    def _at(self, offset: Any) -> Any:
        address = self.builder.gep(self._data, [offset])
        return self.builder.bitcast(address, self.vector.as_pointer())


@intrinsic
def add_row(_context: Any, table: Any, offset: Any, source: Any, source_offset: Any) -> Any:
    """Add a row of `source` to a row of `table`."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        target, added = (_Rows(context, builder, signature.args[i], arguments[i]) for i in (0, 2))
        target.store(builder.add(target.load(arguments[1]), added.load(arguments[3])), arguments[1])
        return context.get_dummy_value()

    return types.void(table, types.int64, source, types.int64), build


@intrinsic
def row_reaches(_context: Any, table: Any, offset: Any, size: Any) -> Any:
    """Whether any integer of a row is at least `size` in magnitude."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        rows = _Rows(context, builder, signature.args[0], arguments[0])
        scalar = builder.trunc(arguments[2], rows.vector.element)
        index = ir.IntType(32)
        one = builder.insert_element(ir.Constant(rows.vector, None), scalar, index(0))
        bound = builder.shuffle_vector(one, one, ir.Constant(ir.VectorType(index, LANES), None))
        row = rows.load(arguments[1])
        hits = builder.or_(
            builder.icmp_signed(">=", row, bound),
            builder.icmp_signed("<=", row, builder.neg(bound)),
        )
        return builder.icmp_unsigned("!=", builder.bitcast(hits, index), index(0))

    return types.boolean(table, types.int64, types.int64), build


def _butterfly(stages: int) -> Any:
    @intrinsic
    def butterfly(_context: Any, table: Any, offset: Any, stride: Any) -> Any:
        """A Walsh-Hadamard transform, in registers, of 2^stages rows that lie `stride` apart."""

        def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            rows = _Rows(context, builder, signature.args[0], arguments[0])
            steps = (builder.mul(arguments[2], ir.IntType(64)(j)) for j in range(1 << stages))
            offsets = [builder.add(arguments[1], step) for step in steps]
            values = [rows.load(place) for place in offsets]
            for bit in (1 << stage for stage in range(stages)):
                values = [
                    builder.sub(values[j ^ bit], value)
                    if j & bit
                    else builder.add(value, values[j ^ bit])
                    for j, value in enumerate(values)
                ]
            for value, place in zip(values, offsets, strict=True):
                rows.store(value, place)
            return context.get_dummy_value()

        return types.void(table, types.int64, types.int64), build

    return butterfly


butterfly_of_2, butterfly_of_4, butterfly_of_8 = map(_butterfly, (1, 2, 3))


def _xor_popcount(table: Any, offsets: Any, start: int, stop: int) -> int:
    tiles = table[offsets[start:stop, None] + np.arange(TILE)]
    return int(np.bitwise_count(np.bitwise_xor.reduce(tiles)).sum())


IN_PYTHON: dict[Any, Callable[..., Any]] = {
    popcount: lambda word: int(word).bit_count(),
    lowest_bit: lambda word: (int(word) & -int(word)).bit_length() - 1,
    eight_bytes: lambda array, offset: array[offset : offset + 8].view(np.uint64)[0],
    xor_popcount: _xor_popcount,
}
"""What the instructions mean, for kernels that run without being compiled."""
