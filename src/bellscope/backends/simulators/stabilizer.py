"""Sample Clifford subjects and calibrations with Stim, under a perfect measurement."""

from dataclasses import replace

import numpy as np
import stim

from bellscope.arrays import Bytes
from bellscope.backends.simulators.flips import (
    final_bases,
    measured,
    random_flips,
    settings_of,
    stim_seed,
)
from bellscope.circuits.gates import Circuit, Gate, copy_gates, fill, placed
from bellscope.circuits.stim_spelling import stim_circuit
from bellscope.paulis.lists import PauliList, X, Y
from bellscope.runs.blocks import Block
from bellscope.runs.sequences import circuit_of
from bellscope.runs.shots import pack


class CliffordCopy:
    """A subject of Clifford gates, resets and Pauli noise."""

    def __init__(self, subject: tuple[Gate, ...], qubits: int, choi: bool) -> None:
        self.subject = Circuit(qubits, subject)
        self._copy = copy_gates(subject, qubits, choi)
        self._sources: dict[int, tuple[stim.Circuit, stim.TableauSimulator]] = {}

    def sample(self, block: Block, rng: np.random.Generator) -> Bytes:
        if block.inputs is not None:
            return _sampled(block, self.subject, rng)
        source, state = self._source(block)
        measurement = stim_circuit(block.entangler)
        state = state.copy(seed=0)
        state.do(measurement)
        bases, counts = final_bases(block), block.shots
        # One noiseless outcome for each row is enough: the flips bring all the randomness.
        shots, _ = random_flips(source + measurement, bases, counts, rng, with_stabilizers=True)
        if block.copies == 2:
            return shots ^ _possible_outcomes(state, bases[:1])
        return shots ^ np.repeat(_possible_outcomes(state, bases), counts, axis=0)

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


def calibration_shots(block: Block, rng: np.random.Generator) -> Bytes:
    """Packed shots of a perfect chip, without the twirl and without the subject."""
    return _sampled(block, Circuit(len(block.slot), ()), rng)


def _sampled(block: Block, subject: Circuit, rng: np.random.Generator) -> Bytes:
    """Run each setting's circuit without its twirl. Circuits with inputs are run one by one."""
    bare = replace(block, frames=None, pair_frames=None, inner_frames=None, wait_frames=None)
    shots = []
    for rows in settings_of(
        block.bases if block.inputs is None else np.arange(len(block))[:, None]
    ):
        circuit = stim_circuit(fill(circuit_of(bare, rows.start), subject).gates)
        sampler = measured(circuit, block).compile_sampler(seed=stim_seed(rng))
        shots.append(sampler.sample(int(block.shots[rows].sum()), bit_packed=True))
    return np.concatenate(shots)


def _possible_outcomes(state: stim.TableauSimulator, bases: PauliList) -> Bytes:
    outcomes = np.empty(bases.codes.shape, np.uint8)
    wires = range(bases.qubits)
    for row, codes in enumerate(bases.codes):
        reader = state.copy(seed=0)
        reader.h(*np.flatnonzero(codes == X).tolist())
        reader.h_yz(*np.flatnonzero(codes == Y).tolist())
        outcomes[row] = reader.measure_many(*wires)
    return pack(outcomes)
