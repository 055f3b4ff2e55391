"""Sample Clifford subjects and calibrations with Stim, under a perfect measurement."""

import numpy as np
import stim

from bellscope.arrays import Bytes, Ints
from bellscope.backends.flips import entangling_gates, final_bases, random_flips, stim_seed
from bellscope.circuits.gates import Gate, basis_change, bell_measurement, inverse
from bellscope.circuits.slots import placed
from bellscope.circuits.stim_spelling import stim_circuit
from bellscope.paulis.lists import PauliList, X, Y
from bellscope.runs.plan import Block
from bellscope.runs.shots import pack
from bellscope.runs.wiring import preparation


def copy_gates(subject: tuple[Gate, ...], qubits: int, choi: bool) -> tuple[Gate, ...]:
    """The gates that make one copy: the subject's state, or its Choi state."""
    if not choi:
        return subject
    return (*inverse(bell_measurement(qubits)), *placed(subject, tuple(range(qubits, 2 * qubits))))


class CliffordCopy:
    """A subject of Clifford gates, resets and Pauli noise. A calibration's has no gates."""

    def __init__(self, subject: tuple[Gate, ...], qubits: int, choi: bool) -> None:
        self._subject = stim_circuit(subject)
        self._copy = copy_gates(subject, qubits, choi)
        self._sources: dict[int, tuple[stim.Circuit, stim.TableauSimulator]] = {}

    def sample(self, block: Block, rows: Ints, counts: Ints, rng: np.random.Generator) -> Bytes:
        """Packed shots, without the twirl and without noise outside the subject."""
        if block.inputs is not None or block.source == "product":
            return self._sample_each(block, rows, counts, rng)
        source, state = self._source(block)
        measurement = stim_circuit(entangling_gates(block))
        state = state.copy(seed=0)
        state.do(measurement)
        bases = final_bases(block, rows)
        # One noiseless outcome for each row is enough: the flips bring all the randomness.
        shots = random_flips(source + measurement, bases, counts, rng, with_stabilizers=True)
        if block.copies == 2:
            shots ^= _possible_outcomes(state, bases[:1])
        else:
            shots ^= np.repeat(_possible_outcomes(state, bases), counts, axis=0)
        return shots

    def _source(self, block: Block) -> tuple[stim.Circuit, stim.TableauSimulator]:
        """The noisy circuit that makes the copies, and their state without noise."""
        if block.copies not in self._sources:
            circuit = stim.Circuit()
            for first in range(0, block.wires, block.width):
                circuit += stim_circuit(placed(self._copy, tuple(range(first, block.wires))))
            state = stim.TableauSimulator(seed=0)
            state.set_num_qubits(block.wires)
            state.do(circuit.without_noise())
            self._sources[block.copies] = circuit, state
        return self._sources[block.copies]

    def _sample_each(
        self, block: Block, rows: Ints, counts: Ints, rng: np.random.Generator
    ) -> Bytes:
        """Where each row prepares a state of its own, each is a circuit of its own."""
        shared = self._subject + stim_circuit(entangling_gates(block))
        readout = stim.Circuit(f"M {' '.join(map(str, range(block.wires)))}")
        parts = []
        for row, count, bases in zip(rows, counts, final_bases(block, rows).codes, strict=True):
            circuit = stim_circuit(preparation(block, row))
            circuit += shared
            circuit += stim_circuit(basis_change(bases.tolist()))
            circuit += readout
            sampler = circuit.compile_sampler(seed=stim_seed(rng))
            parts.append(sampler.sample(int(count), bit_packed=True))
        return np.concatenate(parts)


def _possible_outcomes(state: stim.TableauSimulator, bases: PauliList) -> Bytes:
    outcomes = np.empty(bases.codes.shape, np.uint8)
    wires = range(bases.qubits)
    for row, codes in enumerate(bases.codes):
        reader = state.copy(seed=0)
        reader.h(*np.flatnonzero(codes == X).tolist())
        reader.h_yz(*np.flatnonzero(codes == Y).tolist())
        outcomes[row] = reader.measure_many(*wires)
    return pack(outcomes)
