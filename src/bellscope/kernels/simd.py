# mypy: disable-error-code="untyped-decorator"
"""Bit operations written as LLVM vectors, so that the host's widest popcount is always used."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

TILE = 32
"""Words in one vector: 2,048 shots, which is four AVX-512 registers or eight of AVX2."""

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
