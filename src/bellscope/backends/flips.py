"""What the twirl and the noise outside the subject do to shots: they only flip bits.

A Pauli error passes through a Clifford measurement circuit as another Pauli, and flips the bits
whose bases it anticommutes with.
"""

from collections.abc import Sequence

import numpy as np
import stim

from bellscope.arrays import Bytes, Ints
from bellscope.circuits.gates import Gate, bell_measurement, inverse
from bellscope.circuits.noise import with_noise
from bellscope.circuits.stim_spelling import stim_circuit
from bellscope.paulis.lists import PauliList, Z
from bellscope.runs.plan import Block
from bellscope.runs.shots import pack, row_bytes

_BATCH_BITS = 1 << 23
"""Wires times shots in one pass of Stim, small enough to stay in cache."""


def stim_seed(rng: np.random.Generator) -> int:
    return int(rng.integers(1 << 63))


def entangling_gates(block: Block) -> Sequence[Gate]:
    """The part of the measurement that all of a block's circuits share."""
    return bell_measurement(block.width) if block.copies == 2 else block.gates


def final_bases(block: Block, rows: Ints) -> PauliList:
    """The basis in which each wire is read after `entangling_gates`."""
    if block.copies == 2:
        return PauliList(np.full((len(rows), block.wires), Z, np.uint8))
    return PauliList(block.bases[rows, -block.wires :])


def random_flips(
    circuit: stim.Circuit,
    bases: PauliList,
    counts: Ints,
    rng: np.random.Generator,
    with_stabilizers: bool = False,
) -> Bytes:
    """The bits that the circuit's noise flips in `counts[j]` shots read in `bases[j]`.

    `with_stabilizers` adds a random stabilizer of the circuit's state to each shot's error. That
    turns any one possible outcome into a fair draw from all of them.
    """
    row_of_shot = np.repeat(np.arange(len(counts)), counts)
    flips = np.empty((len(row_of_shot), row_bytes(bases.qubits)), np.uint8)
    x_bases, z_bases = pack(bases.x), pack(bases.z)
    batch = _BATCH_BITS // max(bases.qubits, 64)
    for first in range(0, len(flips), batch):
        rows = row_of_shot[first : first + batch]
        simulator = stim.FlipSimulator(
            batch_size=len(rows),
            num_qubits=bases.qubits,
            disable_stabilizer_randomization=not with_stabilizers,
            seed=stim_seed(rng),
        )
        simulator.do(circuit)
        xs, zs = _errors(simulator)
        flips[first : first + batch] = (xs & z_bases.take(rows, 0)) ^ (zs & x_bases.take(rows, 0))
    return flips


def twirl_flips(block: Block, rows: Ints, frames: PauliList) -> Bytes:
    """The bits that each row's frame flips. `block.flips` is the learner's claim, so unused."""
    xs, zs = pack(frames.x), pack(frames.z)
    if gates := entangling_gates(block):
        simulator = stim.FlipSimulator(
            batch_size=len(rows), num_qubits=block.wires, disable_stabilizer_randomization=True
        )
        simulator.broadcast_pauli_errors(pauli="X", mask=np.ascontiguousarray(frames.x.T))
        simulator.broadcast_pauli_errors(pauli="Z", mask=np.ascontiguousarray(frames.z.T))
        simulator.do(stim_circuit(gates))
        xs, zs = _errors(simulator)
    bases = final_bases(block, rows)
    return (xs & pack(bases.z)) ^ (zs & pack(bases.x))


def gate_errors(block: Block, chance: float) -> list[Gate]:
    """A circuit whose noise has the effect of all errors of two-qubit gates outside the subject."""
    measurement = entangling_gates(block)
    before: Sequence[Gate] = ()
    if block.inputs is None and block.source == "mirror":
        before = with_noise(inverse(measurement), chance, least_qubits=2)
    elif block.inputs is None and block.source != "product" and block.choi:
        # On a Bell pair, 12 of the 15 errors act as X, Y or Z on the reference qubit, which the
        # subject does not touch, and 3 do nothing. Nor does the twirl of the pairs do anything.
        references = [k for k in range(block.wires) if k % block.width < block.width // 2]
        before = [Gate("depolarize", (k,), (chance * 12 / 15,)) for k in references]
    return [*before, *with_noise(measurement, chance, least_qubits=2)]


def misread(
    shots: Bytes, wires: int, chances: tuple[float, float], rng: np.random.Generator
) -> None:
    """Turn each 0 into 1 with the first chance and each 1 into 0 with the second, in place."""
    source = stim.FlipSimulator(batch_size=1, seed=stim_seed(rng))
    used = pack(np.ones((1, wires), np.uint8))
    batch = _BATCH_BITS // wires
    for first in range(0, len(shots), batch):
        part = shots[first : first + batch]
        up, down = (
            source.generate_bernoulli_samples(8 * part.size, p=chance, bit_packed=True)
            for chance in chances
        )
        part ^= (~part & used & up.reshape(part.shape)) | (part & down.reshape(part.shape))


def _errors(simulator: stim.FlipSimulator) -> tuple[Bytes, Bytes]:
    xs, zs, *_ = simulator.to_numpy(bit_packed=True, transpose=True, output_xs=True, output_zs=True)
    return xs, zs
