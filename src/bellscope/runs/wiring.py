"""The gates of a plan's circuit. Copy c lies on wires c·width to (c + 1)·width - 1."""

from bellscope.circuits.gates import (
    SLOT,
    Circuit,
    Gate,
    basis_change,
    bell_measurement,
    inverse,
    pauli_gates,
)
from bellscope.runs.plan import Block


def circuit_of(block: Block, row: int) -> Circuit:
    """One circuit of a block, with its slots empty."""
    fence = Gate("barrier", tuple(range(block.wires)))
    before = preparation(block, row)
    frame = [] if block.frames is None else pauli_gates(block.frames[row].tolist())
    gates = [*before, *([fence] if before else []), *slots(block), fence]
    return Circuit(block.wires, (*gates, *frame, *measurement(block, row)))


def preparation(block: Block, row: int) -> list[Gate]:
    """What comes before the subject."""
    bases = block.bases[row].tolist()
    half = block.width // 2
    if block.inputs is not None:
        return pauli_gates(block.inputs[row].tolist()) + inverse(basis_change(bases[:half]))
    if block.source == "mirror":
        return inverse(measurement(block, row))
    if block.source == "product":
        return inverse(basis_change(bases * block.copies))
    if not block.choi:
        return []
    gates = []
    for copy in range(block.copies):
        first = copy * block.width
        gates += inverse(bell_measurement(half, first))
        if block.pair_frames is not None:
            codes = block.pair_frames[row, copy * half : (copy + 1) * half].tolist()
            gates += pauli_gates(codes * 2, first)
    return gates


def slots(block: Block) -> list[Gate]:
    """One slot for each copy of the subject; none in a calibration."""
    if block.source != "subject":
        return []
    size = block.width // 2 if block.choi else block.width
    span = block.wires // block.copies
    params = () if block.time is None else (block.time,)
    ends = range(span, block.wires + 1, span)
    return [Gate(SLOT, tuple(range(end - size, end)), params) for end in ends]


def measurement(block: Block, row: int) -> list[Gate]:
    """The Clifford gates between the twirl and the readout."""
    if block.copies == 2:
        return bell_measurement(block.width)
    return [*block.gates, *basis_change(block.bases[row, -block.wires :].tolist())]
