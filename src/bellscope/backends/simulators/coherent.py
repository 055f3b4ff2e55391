"""Sample a measurement whose gates and readout axes are rotated a little, on state vectors.

Each circuit is simulated with its own twirl, so nothing here assumes that a twirl works.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cache, partial
from itertools import chain

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from bellscope.arrays import Array, Bytes, Complexes, Ints
from bellscope.backends.simulators.exact import ExactCopy, as_shots, draw
from bellscope.backends.simulators.faults import Faults
from bellscope.circuits.gates import Gate
from bellscope.circuits.library import PAULIS, matrix_of, product, rotation
from bellscope.errors import InputError
from bellscope.kernels.sampling import draw_after_gates
from bellscope.runs.blocks import Block
from bellscope.runs.sequences import Fixed, Layer, Phases, Step, sequence_of
from bellscope.runs.shots import pack, unpack

# Chosen by hand, to bound time and memory: the wires of a state vector, the amplitudes in all
# vectors of a mixed state, and the circuits whose matrices are held at once.
MAX_COHERENT_WIRES = 20
_MOST_AMPLITUDES = 1 << 22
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
    block: Block, faults: Faults, copies: Sequence[ExactCopy], rng: np.random.Generator
) -> Bytes:
    """Packed shots of these copies, without random errors."""
    check_coherent(block.width * block.copies if copies else np.inf, MAX_COHERENT_WIRES)
    check_coherent(math.prod(copy.ensemble.size for copy in copies), _MOST_AMPLITUDES)
    # The last copy to be made is on the first register only if the other was moved out of it.
    first, *rest = [copy.ensemble for copy in (copies[::-1] if block.memory else copies)]
    ensemble, parts = np.kron(rest[0], first) if rest else first, []
    for start in range(0, len(block), _ROWS_AT_ONCE):
        part = block.take(slice(start, start + _ROWS_AT_ONCE))
        # A Pauli that a wire holds while it waits is gone again before the measurement.
        sequence = sequence_of(replace(part, wait_frames=None))
        # The copies stand for all that comes before the last call.
        steps = [*sequence.steps()][-1 - len(sequence.measurement) :]
        bits = part.reference_bits()
        held = layer_matrices(False, False)[0, part.bases[:, : bits.shape[1]], bits]
        parts.append(_sample(ensemble, _until_readout(block, steps, faults), held, part.shots, rng))
    return as_shots(np.concatenate(parts), block.wires)


def calibration_shots(block: Block, faults: Faults, rng: np.random.Generator) -> Bytes:
    """Packed shots without random errors. Wires that no gate joins are simulated apart."""
    applied = _until_readout(block, sequence_of(block).steps(), faults)
    links = np.array([(wires[0], wires[-1]) for wires, _ in applied]).T
    graph = coo_array((np.ones(len(applied)), tuple(links)), shape=(block.wires,) * 2)
    count, part_of = connected_components(graph, directed=False)
    parts: list[list[Operation]] = [[] for _ in range(count)]
    members = [np.flatnonzero(part_of == part).tolist() for part in range(count)]
    for wires, matrices in applied:
        part = part_of[wires[0]]
        parts[part].append((tuple(map(members[part].index, wires)), matrices))
    bits, held = np.empty((block.shots.sum(), block.wires), np.uint8), np.zeros((len(block), 0, 2))
    for joined, on_them in zip(members, parts, strict=True):
        check_coherent(len(joined), MAX_COHERENT_WIRES)
        outcomes = _sample(np.eye(1, 1 << len(joined)), on_them, held, block.shots, rng)
        bits[:, joined] = unpack(as_shots(outcomes, len(joined)), len(joined))
    return pack(bits)


def readout_rotations(block: Block, faults: Faults) -> Complexes:
    """[circuit, wire]: all that is done to each wire of a local measurement before it is read."""
    [layer] = sequence_of(block).measurement
    assert isinstance(layer, Layer)
    matrices = layer_matrices(False, block.pulsed)[layer.paulis, layer.bases]
    return np.asarray(matrix_of(tilt_gate(faults, 0)) @ matrices)


def operations(step: Step, faults: Faults, pulsed: bool) -> list[Operation]:
    """A step's gates with their coherent errors. Of a call, only the errors."""
    if isinstance(step, Layer):
        matrices = layer_matrices(step.prepares, pulsed)[step.paulis, step.bases]
        return [((wire,), each) for wire, each in enumerate(matrices.swapaxes(0, 1))]
    if isinstance(step, Phases):
        return [((wire,), PAULIS[codes]) for wire, codes in enumerate(step.paulis.T)]
    if isinstance(step, Fixed):
        angle, [gates] = faults.overrotation * step.measuring, step.parts(pulsed)
        return [(g.qubits, _overrotated(g.name, len(g.qubits), angle)) for g in gates]
    mismatch = _rotation("rx", faults.register_mismatch)
    return [((wire,), mismatch) for slot in step.gates[1:] for wire in slot.qubits]


def tilt_gate(faults: Faults, wire: int) -> Gate:
    # The axis leans towards both X and Y, so that no basis is spared.
    return Gate("r", (wire,), (faults.readout_tilt, 1.0))


def _until_readout(block: Block, steps: Iterable[Step], faults: Faults) -> list[Operation]:
    gates = [gate for step in steps for gate in operations(step, faults, block.pulsed)]
    tilt = matrix_of(tilt_gate(faults, 0))[None]
    return gates + [((wire,), tilt) for wire in range(block.wires)]


@cache
def _rotation(name: str, *angles: float) -> Complexes:
    return matrix_of(Gate(name, (0,), angles))[None]


@cache
def _overrotated(name: str, qubits: int, angle: float) -> Complexes:
    """A gate; on two qubits, followed by a rotation about (ZX + ZZ)/√2."""
    matrix = matrix_of(Gate(name, tuple(range(qubits))))[None]
    if qubits == 1:
        return matrix
    axis = np.kron(PAULIS[3], PAULIS[1] + PAULIS[3]) / np.sqrt(2)
    return np.asarray(rotation(axis, angle) @ matrix)


@cache
def layer_matrices(prepares: bool, pulsed: bool) -> Complexes:
    """[Pauli, basis]"""
    codes = np.arange(4, dtype=np.uint8).reshape(4, 1, 1)
    layers = [Layer(pauli, basis, prepares) for pauli in codes for basis in codes]
    return np.reshape([product(chain(*layer.parts(pulsed)), 1) for layer in layers], (4, 4, 2, 2))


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
    for place, (_, matrix) in enumerate(fused):
        matrices[:, place, : matrix.shape[1], : matrix.shape[1]] = matrix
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
