# mypy: disable-error-code="untyped-decorator"
"""Operations on rows of 32 integers, written as LLVM vectors. Offsets count integers."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

LANE_BITS = 5
LANES = 1 << LANE_BITS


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
