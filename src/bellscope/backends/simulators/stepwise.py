"""Sample any sequence step by step, with all the chip's faults but those of `readout`."""

from collections.abc import Iterable
from functools import cache

import numpy as np
import stim

from bellscope.arrays import Bytes, Complexes
from bellscope.backends.simulators import coherent
from bellscope.backends.simulators.exact import as_shots, draw_indices
from bellscope.backends.simulators.faults import Faults
from bellscope.backends.simulators.faulty import Noise, with_errors
from bellscope.backends.simulators.flips import frame_flips, measured, random_flips, settings_of
from bellscope.circuits.evolution import apply_channel, evolve
from bellscope.circuits.gates import Circuit, basis_change, fill, inverse, placed
from bellscope.circuits.stim_spelling import stim_circuit
from bellscope.errors import InputError
from bellscope.paulis.lists import PauliList, Z
from bellscope.runs.blocks import Block
from bellscope.runs.sequences import Call, Layer, Phases, sequence_of
from bellscope.runs.shots import pack

MAX_DENSE_WIRES = 10
"""Chosen by hand: a density matrix of 16 MiB. Smaller ones share that room, for fewer calls."""


def stim_shots(
    block: Block, faults: Faults, subject: Circuit, width: int, rng: np.random.Generator
) -> Bytes:
    """For a Clifford subject with Pauli noise. Circuits that differ only in Paulis share a run."""
    spelled = cache(lambda gates: stim_circuit(fill(Circuit(block.wires, gates), subject).gates))
    shots = []
    for setting in settings_of(block.bases):
        parts: list[stim.Circuit | Bytes] = []
        for step in with_errors(sequence_of(block.take(setting)), faults, width):
            if isinstance(step, Layer):
                rotation = basis_change(step.bases[0].tolist())
                before, after = (inverse(rotation), []) if step.prepares else ([], rotation)
                parts += [spelled(tuple(before)), step.paulis, spelled(tuple(after))]
            elif isinstance(step, Noise):
                parts.append(stim.Circuit(step.text()))
            else:
                parts.append(step.paulis if isinstance(step, Phases) else spelled(step.gates))
        circuit, sizes = stim.Circuit(), block.shots[setting]
        for part in parts:
            if isinstance(part, stim.Circuit):
                circuit += part
        in_z = PauliList(np.full((len(sizes), block.wires), Z, np.uint8))
        reference = pack(measured(circuit, block).reference_sample()[None])
        flips, _ = random_flips(circuit, in_z, sizes, rng, with_stabilizers=True)
        shots.append(flips ^ np.repeat(frame_flips(parts, in_z) ^ reference, sizes, axis=0))
    return np.concatenate(shots)


def dense_shots(
    block: Block, faults: Faults, subject: Circuit | Complexes, width: int, rng: np.random.Generator
) -> Bytes:
    """For any subject's gates, unitary or superoperator, on a density matrix for each circuit."""
    wires, rows, outcomes = block.wires, np.arange(len(block)), []
    if wires > MAX_DENSE_WIRES:
        raise InputError(
            f"these circuits repeat the subject on {wires} qubits. Beyond {MAX_DENSE_WIRES}, the "
            "built-in simulators take only Clifford gates and Pauli noise, with no coherent faults"
        )
    # A batch's circuits are further tensor factors, so their number must be a power of two.
    batch = min(4 ** (MAX_DENSE_WIRES - wires), 1 << (len(rows) - 1).bit_length())
    for first in range(0, len(rows), batch):
        sequence = sequence_of(block.take(np.resize(rows[first : first + batch], batch)))
        entries = np.zeros(batch * 4**wires, np.complex128)
        entries[:batch] = 1
        for step in with_errors(sequence, faults, width):
            if isinstance(step, Noise):
                evolve(entries, step.gates(), wires)
                continue
            for slot in step.gates if isinstance(step, Call) else ():
                if isinstance(subject, Circuit):
                    evolve(entries, placed(subject.gates, slot.qubits), wires)
                else:
                    apply_channel(entries, subject, slot.qubits, wires)
            _rotate(entries, coherent.operations(step, faults, block.pulsed), wires)
        _rotate(entries, coherent.readout_tilts(faults, wires), wires)
        diagonals = entries.reshape(4**wires, batch)[:: 2**wires + 1].real
        chances = diagonals.reshape(*[2] * wires, batch).T.reshape(batch, -1)
        for row, count in zip(chances, block.shots[first:].tolist(), strict=False):
            outcomes.append(draw_indices(np.cumsum(np.maximum(row, 0)), count, rng))
    return as_shots(np.concatenate(outcomes), wires)


def _rotate(entries: Complexes, operations: Iterable[coherent.Operation], wires: int) -> None:
    for qubits, matrices in operations:
        if len(matrices) == 1:
            apply_channel(entries, matrices[0], qubits, wires)
            continue
        # Only one-qubit gates differ between circuits.
        for axis, side in ((qubits[0], matrices), (wires + qubits[0], matrices.conj())):
            halves = entries.reshape(1 << axis, 2, -1, len(matrices))
            columns = np.ascontiguousarray(side.T)[:, :, None]
            halves[...] = columns[0] * halves[:, :1] + columns[1] * halves[:, 1:]
