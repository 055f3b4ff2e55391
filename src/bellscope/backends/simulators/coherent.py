"""Sample a measurement whose gates and readout axes are turned a little, on state vectors.

Each circuit is simulated with its own twirl, so nothing here assumes that a twirl works.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache, partial

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from bellscope.arrays import Array, Bytes, Complexes, Ints
from bellscope.backends.simulators.exact import ExactCopy, as_shots, draw
from bellscope.backends.simulators.faults import Faults
from bellscope.circuits.gates import Gate, basis_change
from bellscope.circuits.library import PAULIS, matrix_of, product
from bellscope.circuits.pulses import pulse_gates, quarter_turns
from bellscope.errors import InputError
from bellscope.kernels.sampling import draw_after_gates
from bellscope.paulis.lists import Y
from bellscope.runs.blocks import Block
from bellscope.runs.sequences import Fixed, Layer, Phases, Slots, Step, steps
from bellscope.runs.shots import pack, unpack

MAX_COHERENT_WIRES = 20

_MOST_AMPLITUDES = 1 << 22
"""In all vectors of a mixed state."""
_ROWS_AT_ONCE = 4096

Operation = tuple[tuple[int, ...], Complexes]
"""Wires, and a matrix for each circuit or one for all."""


def check_coherent(size: float, most: float) -> None:
    if size > most:
        raise InputError(
            "these circuits are too wide to simulate with coherent faults, which take pure states "
            f"on {MAX_COHERENT_WIRES} wires and mixed ones on 11. Set overrotation, readout_tilt "
            "and register_mismatch to 0, or use fewer qubits"
        )


def subject_shots(
    block: Block,
    rows: Ints,
    counts: Ints,
    faults: Faults,
    copies: Sequence[ExactCopy],
    rng: np.random.Generator,
) -> Bytes:
    """Packed shots of these copies, without random errors."""
    check_coherent(block.width * block.copies if copies else np.inf, MAX_COHERENT_WIRES)
    check_coherent(math.prod(copy.ensemble.size for copy in copies), _MOST_AMPLITUDES)
    # The last copy to be made is on the first register only if the other was moved out of it.
    first, *rest = [copy.ensemble for copy in (copies[::-1] if block.memory else copies)]
    ensemble, parts = np.kron(rest[0], first) if rest else first, []
    for start in range(0, len(rows), _ROWS_AT_ONCE):
        chosen = slice(start, start + _ROWS_AT_ONCE)
        # A Pauli that a wire holds while it waits is gone again before the measurement.
        own = replace(block.take(rows[chosen]), wait_frames=None)
        sequence = steps(own)
        last_call = max(j for j, step in enumerate(sequence) if isinstance(step, Slots))
        operations = list(_operations(own, sequence[last_call:], faults))
        held = _input_projections(own)
        parts.append(_sample(ensemble, operations, held, counts[chosen], rng))
    return as_shots(np.concatenate(parts), block.wires)


def calibration_shots(
    block: Block, rows: Ints, counts: Ints, faults: Faults, rng: np.random.Generator
) -> Bytes:
    """Packed shots without random errors. Wires that no gate joins are simulated apart."""
    own = block.take(rows)
    operations = list(_operations(own, steps(own), faults))
    links = np.array([(wires[0], wires[-1]) for wires, _ in operations]).T
    graph = coo_array((np.ones(len(operations)), tuple(links)), shape=(block.wires,) * 2)
    count, part_of = connected_components(graph, directed=False)
    parts: list[list[Operation]] = [[] for _ in range(count)]
    members = [np.flatnonzero(part_of == part).tolist() for part in range(count)]
    for wires, matrices in operations:
        part = part_of[wires[0]]
        parts[part].append((tuple(map(members[part].index, wires)), matrices))
    bits, held = np.empty((int(counts.sum()), block.wires), np.uint8), np.zeros((len(rows), 0, 2))
    for joined, own_operations in zip(members, parts, strict=True):
        check_coherent(len(joined), MAX_COHERENT_WIRES)
        outcomes = _sample(np.eye(1, 1 << len(joined)), own_operations, held, counts, rng)
        bits[:, joined] = unpack(as_shots(outcomes, len(joined)), len(joined))
    return pack(bits)


def _operations(block: Block, sequence: Sequence[Step], faults: Faults) -> Iterator[Operation]:
    for step in sequence:
        if isinstance(step, Layer):
            matrices = _layer_matrices(step.prepares, block.frames is not None)
            each = matrices[step.paulis, step.bases].swapaxes(0, 1)
            yield from (((wire,), own) for wire, own in enumerate(each))
        elif isinstance(step, Phases):
            yield from (((wire,), PAULIS[3 * own]) for wire, own in enumerate(step.bits.T))
        elif isinstance(step, Fixed):
            angle = faults.overrotation * (step.gates in (block.entangler, block.gates))
            yield from ((g.qubits, _overrotated(g.name, len(g.qubits), angle)) for g in step.played)
        elif len(step.gates) == 2:
            yield from (((k,), _turn("rx", faults.register_mismatch)) for k in step.gates[1].qubits)
    # The axis leans towards both X and Y, so that no basis is spared.
    tilt = _turn("r", faults.readout_tilt, 1.0)
    yield from (((wire,), tilt) for wire in range(block.wires))


@cache
def _turn(name: str, *angles: float) -> Complexes:
    return matrix_of(Gate(name, (0,), angles))[None]


@cache
def _overrotated(name: str, qubits: int, angle: float) -> Complexes:
    """A gate; on two qubits, followed by a turn about (ZX + ZZ)/√2."""
    matrix = matrix_of(Gate(name, tuple(range(qubits))))
    if qubits == 1:
        return matrix[None]
    axis = np.kron(PAULIS[3], PAULIS[1] + PAULIS[3]) / np.sqrt(2)
    return np.asarray((np.cos(angle / 2) * np.eye(4) - 1j * np.sin(angle / 2) * axis) @ matrix)[
        None
    ]


@cache
def _layer_matrices(prepares: bool, pulsed: bool) -> Complexes:
    """[Pauli, basis]"""
    table = np.zeros((4, 4, 2, 2), np.complex128)
    for pauli, basis in np.ndindex(4, 4):
        early, late = pulse_gates(quarter_turns(np.array([pauli]), np.array([basis]), False), False)
        plain = product(basis_change([basis]), 1) @ PAULIS[pauli]
        table[pauli, basis] = product(early + late, 1) if pulsed else plain
    return table.conj().mT if prepares else table


def _input_projections(block: Block) -> Array:
    """Finding a reference qubit in a state leaves the conjugate state as the input."""
    if block.inputs is None:
        return np.zeros((len(block), 0, 2))
    bases = block.bases[:, : block.wires]
    return np.asarray(_layer_matrices(False, False)[0, bases, block.inputs ^ (bases == Y)])


def _sample(
    ensemble: Array,
    operations: Sequence[Operation],
    held: Array,
    counts: Ints,
    rng: np.random.Generator,
) -> Ints:
    fused = _fused(operations)
    bits = np.array([(-1, *wires)[-2:] for wires, _ in fused], np.int64)
    matrices = np.zeros((len(counts), len(fused), 4, 4), np.complex128)
    for place, (_, own) in enumerate(fused):
        matrices[:, place, : own.shape[1], : own.shape[1]] = own
    vectors, held = (np.ascontiguousarray(array, np.complex128) for array in (ensemble, held))
    kernel = partial(draw_after_gates, vectors, bits)
    return draw(kernel, (matrices, held), counts, vectors.size.bit_length() + 2, rng)


def _fused(operations: Sequence[Operation]) -> list[Operation]:
    """The same product from fewer matrices, since each costs a pass over the state."""
    fused: list[Operation | None] = []
    latest: dict[int, int] = {}
    for wires, matrices in operations:
        for wire in wires:
            earlier = fused[latest[wire]] if wire in latest else None
            # An earlier gate on the same pair may move here only if neither wire was used since.
            if (
                earlier is not None
                and all(latest[k] == latest[wire] for k in earlier[0])
                and (earlier[0] in (wires, (wire,)))
            ):
                fused[latest[wire]] = None
                matrices = matrices @ _widened(*earlier, wires)
            elif earlier is not None and len(wires) == 1:
                fused[latest[wire]] = earlier[0], _widened(wires, matrices, earlier[0]) @ earlier[1]
                break
        else:
            latest |= dict.fromkeys(wires, len(fused))
            fused.append((wires, matrices))
    return [operation for operation in fused if operation is not None]


def _widened(wires: tuple[int, ...], matrices: Complexes, pair: tuple[int, ...]) -> Complexes:
    if wires == pair:
        return matrices
    wide = np.zeros((len(matrices), 4, 4), np.complex128)
    if wires[0] == pair[0]:
        wide[:, ::2, ::2] = wide[:, 1::2, 1::2] = matrices
    else:
        wide[:, :2, :2] = wide[:, 2:, 2:] = matrices
    return wide
