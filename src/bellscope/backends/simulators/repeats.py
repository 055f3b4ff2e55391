"""Sample circuits that repeat the subject, each with its own twirl and with the chip's faults."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cache, cached_property, reduce

import numpy as np
import stim

from bellscope.arrays import Array, Bytes, Floats, Ints
from bellscope.backends.simulators import coherent
from bellscope.backends.simulators.faults import Faults
from bellscope.backends.simulators.faulty import Noise, with_errors
from bellscope.backends.simulators.flips import frame_flips, measured, random_flips, settings_of
from bellscope.backends.simulators.readout import misread
from bellscope.circuits.evolution import connected_parts, evolve, runs_of
from bellscope.circuits.gates import Circuit, Gate, basis_change, inverse
from bellscope.circuits.noise import with_noise
from bellscope.circuits.stim_spelling import describe, first_non_clifford, stim_circuit
from bellscope.errors import InputError
from bellscope.paulis.dense import density_from, traces_of, transfer_matrices
from bellscope.paulis.lists import PauliList, Z
from bellscope.runs import sequences
from bellscope.runs.blocks import Block
from bellscope.runs.sequences import Layer, sequence_of
from bellscope.runs.shots import pack

MAX_DENSE_QUBITS, _FUSED_QUBITS = 8, 4
"""That one part may join; and up to which a whole call is one matrix. Chosen by hand, for time."""
_ENTRIES_AT_ONCE = 1 << 22
Transfer = list[tuple[tuple[int, ...], Floats]]
"""Qubits, with the Pauli transfer matrix that acts on them; in turn."""


class Repeated:
    """Stim takes Clifford gates with Pauli noise. Any other subject falls into parts that no gate
    or noise joins, and each part's Pauli expectations are followed through every circuit."""

    def __init__(self, faults: Faults, subject: Circuit) -> None:
        self._faults, self._qubits = faults, subject.qubits
        self._gates = with_noise(subject.gates, faults.noise)
        self._parts = connected_parts(self._gates, subject.qubits)
        widest, obstacle = max(len(q) for q, _ in self._parts), first_non_clifford(self._gates)
        self._is_dense = bool(obstacle) or (bool(faults.readout_tilt) and widest <= _FUSED_QUBITS)
        if obstacle and widest > MAX_DENSE_QUBITS:
            raise InputError(
                f"this subject's gates and noise join {widest} qubits, and {describe(obstacle)} is "
                "neither a Clifford gate nor Pauli noise. The built-in simulators repeat such a "
                f"subject only if it falls into parts of at most {MAX_DENSE_QUBITS} qubits. Leave "
                "out what joins the parts, or plan the run and measure its circuits elsewhere"
            )

    def sample(
        self, block: Block, rows: Ints, counts: Ints, rng: np.random.Generator, lateness: Floats
    ) -> Bytes:
        """`counts[j]` packed shots of circuit `rows[j]`, then those of the next, as measured."""
        block = replace(block.take(rows), shots=counts)
        chip = self if block.queries_per_shot else self._without_subject
        shots = chip._dense_shots(block, rng) if chip._is_dense else chip._stim_shots(block, rng)
        misread(shots, block, self._faults, lateness, rng)
        return shots

    @cached_property
    def _without_subject(self) -> "Repeated":
        return Repeated(self._faults, Circuit(self._qubits, ()))

    def _noise(self, wires: int, first: bool) -> list[Noise]:
        """The chip's errors before a layer of one-qubit gates."""
        layer = Layer(*np.zeros((2, 1, wires), np.uint8))
        faults = self._faults if first else replace(self._faults, init_error=0)
        steps = with_errors(sequences.Sequence(wires, (layer,), (), (), "repeats"), faults, wires)
        return [step for step in steps if isinstance(step, Noise)]

    @cached_property
    def _stim_parts(self) -> list[stim.Circuit]:
        """The noise at the start; a call with the noise before it; and the noise at the end."""
        wires = self._qubits
        first, later = ("\n".join(n.text() for n in self._noise(wires, k)) for k in (True, False))
        # Stim has no tilt, so it gets what the twirl makes of one.
        tilt = Noise("X_ERROR", range(wires), (float(np.sin(self._faults.readout_tilt / 2) ** 2),))
        call = stim.Circuit(later) + stim_circuit(self._gates)
        return [stim.Circuit(first), call, stim.Circuit(later), stim.Circuit(tilt.text())]

    def _stim_shots(self, block: Block, rng: np.random.Generator) -> Bytes:
        start, call, end, tilt = self._stim_parts
        ideal, shots, steps = call.without_noise(), [], sequence_of(block).steps()
        twirl = (step.paulis if isinstance(step, Layer) else ideal for step in steps)
        twirl_flips = frame_flips(twirl, PauliList(block.bases))
        assert block.prepared is not None
        for rows in settings_of(np.hstack([block.prepared, block.bases])):
            before, after = (
                basis_change(b[rows.start].tolist()) for b in (block.prepared, block.bases)
            )
            ends = start + stim_circuit(inverse(before)), end + stim_circuit(after) + tilt
            reference = measured(ends[0] + ideal * block.depth + ends[1], block).reference_sample()
            in_z, sizes = PauliList(np.full_like(block.bases[rows], Z)), block.shots[rows]
            circuit = ends[0] + call * block.depth + ends[1]
            flips, _ = random_flips(circuit, in_z, sizes, rng, with_stabilizers=True)
            shots.append(flips ^ np.repeat(twirl_flips[rows] ^ pack(reference[None]), sizes, 0))
        return np.concatenate(shots)

    @cached_property
    def _transfers(self) -> list[list[Transfer]]:
        """The same four for each part."""
        found = []
        for qubits, gates in self._parts:
            first, later = (
                tuple(gate for noise in self._noise(len(qubits), k) for gate in noise.gates())
                for k in (True, False)
            )
            tilt = tuple(coherent.tilt_gate(self._faults, k) for k in range(len(qubits)))
            found.append(
                [_transfer(each, len(qubits)) for each in (first, later + gates, later, tilt)]
            )
        return found

    def _dense_shots(self, block: Block, rng: np.random.Generator) -> Bytes:
        entries = sum(4 ** len(qubits) for qubits, _ in self._parts)
        batches = np.array_split(
            np.arange(len(block)), -(-len(block) * entries // _ENTRIES_AT_ONCE)
        )
        return np.concatenate([self._dense_batch(block.take(r), rng) for r in batches if len(r)])

    def _dense_batch(self, block: Block, rng: np.random.Generator) -> Bytes:
        start, *body, end = (s for s in sequence_of(block).steps() if isinstance(s, Layer))
        bits = np.empty((block.wires, block.shots.sum()), np.uint8)
        circuit = np.repeat(np.arange(len(block)), block.shots)
        twirls = np.array([layer.paulis.T for layer in body]).reshape(-1, block.wires, len(block))
        for (qubits, _), (first, call, last, tilt) in zip(
            self._parts, self._transfers, strict=True
        ):
            zeros = reduce(np.kron, [np.array([1.0, 0, 0, 1])] * len(qubits))
            states = _through(first, np.tile(zeros[:, None], len(block)))
            states = _through_layer(start, qubits, states)
            for paulis in twirls[:, qubits]:
                for place, codes in enumerate(paulis):
                    by_letter = states.reshape(4**place, 4, -1, len(block))
                    by_letter *= _twirl_signs().take(codes, axis=1)[:, None]
                states = _through(call, states)
            states = _through(tilt, _through_layer(end, qubits, _through(last, states)))
            outcomes = _drawn(states, len(qubits), circuit, rng)
            bits[list(qubits)] = outcomes >> np.arange(len(qubits))[::-1, None] & 1
        return pack(bits.T)


@cache
def _transfer(gates: tuple[Gate, ...], qubits: int) -> Transfer:
    found = []
    for run in runs_of(gates):
        wires = sorted({k for gate in run for k in gate.qubits})
        local = [gate._replace(qubits=tuple(map(wires.index, gate.qubits))) for gate in run]
        found.append((tuple(wires), _transfer_matrix(local, len(wires))))
    if qubits > _FUSED_QUBITS:
        return found
    return [(tuple(range(qubits)), _through(found, np.eye(4**qubits)))]


def _transfer_matrix(gates: Iterable[Gate], qubits: int) -> Floats:
    inputs = np.stack([density_from(row) for row in np.eye(4**qubits)], axis=-1)
    evolve(inputs.reshape(-1), gates, qubits)
    return np.ascontiguousarray(traces_of(inputs.transpose(2, 0, 1)).real.T)


def _through(transfer: Transfer, states: Floats) -> Floats:
    """`states` is [Pauli, circuit]."""
    qubits = len(states).bit_length() // 2
    for wires, matrix in transfer:
        if len(wires) == qubits:
            states = matrix @ states
            continue
        tensor = np.moveaxis(states.reshape(*[4] * qubits, -1), wires, range(len(wires)))
        tensor = (matrix @ tensor.reshape(len(matrix), -1)).reshape(tensor.shape)
        states = np.moveaxis(tensor, range(len(wires)), wires).reshape(states.shape)
    return np.ascontiguousarray(states)


def _through_layer(layer: Layer, qubits: Sequence[int], states: Floats) -> Floats:
    for place, qubit in enumerate(qubits):
        matrices = _layer_transfers(layer.prepares)[layer.paulis[:, qubit], layer.bases[:, qubit]]
        by_letter = states.reshape(4**place, 4, -1, states.shape[1])
        states = np.einsum("cpq,aqbc->apbc", matrices, by_letter).reshape(states.shape)
    return np.ascontiguousarray(states)


@cache
def _layer_transfers(prepares: bool) -> Floats:
    """[Pauli, basis]: the transfer matrix of the pulses."""
    return transfer_matrices(coherent.layer_matrices(prepares, True))


@cache
def _twirl_signs() -> Floats:
    """[letter of the state, Pauli]"""
    return np.asarray(np.diagonal(_layer_transfers(False)[:, Z], 0, 1, 2).T.round())


def _drawn(states: Floats, qubits: int, circuit: Ints, rng: np.random.Generator) -> Array:
    """An outcome for each shot of a `circuit`, with the first qubit as the highest bit."""
    chances = states.reshape(*[4] * qubits, -1)
    for _ in range(qubits):
        chances = np.stack([chances[0] + chances[3], chances[0] - chances[3]], axis=-1)
    running = np.maximum(chances.reshape(states.shape[1], -1), 0).cumsum(axis=1)
    edges = running / running[:, -1:] + np.arange(len(running))[:, None]
    places = np.searchsorted(edges.ravel(), circuit + rng.random(len(circuit)), side="right")
    return np.asarray(np.minimum(places - (circuit << qubits), (1 << qubits) - 1))
