"""What the twirl and the random errors outside the subject do to shots.

A Pauli error passes through Clifford gates as another Pauli, and flips the bits whose bases it
anticommutes with. Only before a subject that is no Clifford circuit does it change the state.
"""

from collections.abc import Iterable, Iterator

import numpy as np
import stim

from bellscope.arrays import Array, Bytes, Ints
from bellscope.backends.simulators.faults import Faults
from bellscope.backends.simulators.faulty import Noise, with_errors
from bellscope.circuits.gates import Gate, basis_change, inverse, placed
from bellscope.circuits.stim_spelling import stim_circuit, stim_text
from bellscope.paulis.lists import PauliList, Z
from bellscope.runs.blocks import Block
from bellscope.runs.sequences import Call, Fixed, Layer, Sequence, sequence_of
from bellscope.runs.shots import pack, row_bytes

BATCH_BITS = 1 << 23
"""Wires times shots in one pass of Stim. Chosen by hand: 1 MiB of bits stays in cache."""


def stim_seed(rng: np.random.Generator) -> int:
    return int(rng.integers(1 << 63))


def measured(circuit: stim.Circuit, block: Block) -> stim.Circuit:
    return circuit + stim.Circuit(f"M {_listed(range(block.wires))}")


def final_bases(block: Block) -> PauliList:
    """The basis in which each wire is read after the block's entangler."""
    if block.copies == 2:
        return PauliList(np.full((len(block), block.wires), Z, np.uint8))
    return PauliList(block.bases[:, -block.wires :])


def setting_starts(settings: Array) -> Ints:
    """Where each stretch of equal rows begins. Twirled circuits of one setting are neighbours."""
    return np.flatnonzero(np.r_[True, (settings[1:] != settings[:-1]).any(axis=1)])


def settings_of(settings: Array) -> list[slice]:
    """The stretches of equal rows."""
    starts = setting_starts(settings).tolist()
    return list(map(slice, starts, [*starts[1:], len(settings)]))


def random_errors(
    block: Block,
    faults: Faults,
    first: Sequence,
    clifford: tuple[Gate, ...] | None,
    width: int,
    rng: np.random.Generator,
) -> tuple[Bytes, Bytes | None]:
    """The packed bits that errors flip; and the bits that they flip before the subject, if any.

    `first` is the sequence of the first row. Errors pass through the subject's `clifford` gates,
    where it has such. A register has `width` wires.
    """
    if not faults.spoils_measurement:
        return np.zeros((block.shots.sum(), row_bytes(block.wires)), np.uint8), None
    # The eigenstates of a calibration rotate the errors before them differently for each setting.
    found = []
    for rows in [slice(0, None)] if first.shape == "copies" else settings_of(block.bases):
        part = block.take(rows)
        sequence = sequence_of(part.take(np.s_[:1])) if rows.start else first
        circuit = stim.Circuit("\n".join(_error_lines(block, sequence, faults, clifford, width)))
        found.append(random_flips(circuit, final_bases(part), part.shots, rng))
    flipped, recorded = map(np.concatenate, zip(*found, strict=True))
    on_pairs = block.choi and block.inputs is None
    return flipped, recorded if recorded.any() and not on_pairs else None


def random_flips(
    circuit: stim.Circuit,
    bases: PauliList,
    counts: Ints,
    rng: np.random.Generator,
    with_stabilizers: bool = False,
) -> tuple[Bytes, Bytes]:
    """The bits that the circuit's noise flips in `counts[j]` shots read in `bases[j]`, packed; and
    those that it flips in the measurements within the circuit.

    `with_stabilizers` adds a random stabilizer of the circuit's state to each shot's error. That
    turns any one possible outcome into a fair draw from all of them.
    """
    row_of_shot = np.repeat(np.arange(len(counts)), counts)
    flips = np.empty((len(row_of_shot), row_bytes(bases.qubits)), np.uint8)
    recorded = np.empty((len(row_of_shot), circuit.num_measurements), np.uint8)
    x_bases, z_bases = pack(bases.x), pack(bases.z)
    batch = BATCH_BITS // max(bases.qubits, 64)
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
        if circuit.num_measurements:
            recorded[first : first + batch] = simulator.get_measurement_flips().T
    return flips, recorded


def twirl_flips(block: Block) -> Bytes:
    """The bits that each shot's frame flips. `block.flips` is the learner's claim, so unused."""
    if block.frames is None:
        return np.zeros((1, 1), np.uint8)
    frames, bases, counts = PauliList(block.frames), final_bases(block), block.shots
    if entangler := block.entangler:
        return np.repeat(frame_flips([frames.codes, stim_circuit(entangler)], bases), counts, 0)
    return np.repeat(pack((frames.x & bases.z) ^ (frames.z & bases.x)), counts, axis=0)


def frame_flips(parts: Iterable[Bytes | stim.Circuit], bases: PauliList) -> Bytes:
    """The packed bits that each circuit's Paulis flip, after the gates that follow them."""
    simulator = stim.FlipSimulator(
        batch_size=len(bases), num_qubits=bases.qubits, disable_stabilizer_randomization=True
    )
    for part in parts:
        if isinstance(part, stim.Circuit):
            simulator.do(part.without_noise())
        else:
            paulis = PauliList(np.ascontiguousarray(part.T))
            simulator.broadcast_pauli_errors(pauli="X", mask=paulis.x)
            simulator.broadcast_pauli_errors(pauli="Z", mask=paulis.z)
    xs, zs = _errors(simulator)
    return (xs & pack(bases.z)) ^ (zs & pack(bases.x))


def _error_lines(
    block: Block, sequence: Sequence, faults: Faults, clifford: tuple[Gate, ...] | None, width: int
) -> Iterator[str]:
    """One circuit with its errors, for Stim, without its Paulis and its last rotation."""
    for step in with_errors(sequence, faults, width):
        if isinstance(step, Noise):
            yield step.text()
        elif isinstance(step, Fixed):
            yield stim_text(step.gates)
        elif isinstance(step, Call):
            yield from _through_subject(block, step, clifford)
        elif isinstance(step, Layer) and step.prepares and sequence.shape != "copies":
            yield stim_text(inverse(basis_change(step.bases[0].tolist())))


def _through_subject(block: Block, step: Call, clifford: tuple[Gate, ...] | None) -> Iterator[str]:
    for _, wires, _ in step.gates:
        if block.choi and block.inputs is None:
            # On a Bell pair, an error of one half is the same error of the other.
            for out in wires:
                pair, reference = f"{out - len(wires)} {out}", out - len(wires)
                yield f"MXX {pair}\nMZZ {pair}\nR {pair}\nRX {pair}"
                yield f"CZ rec[-2] {reference}\nCX rec[-1] {reference}"
        elif clifford is None or block.inputs is not None:
            # Two resets clear both parts of the error, which the subject's input takes over.
            yield "\n".join(f"{name} {_listed(wires)}" for name in ("M", "R", "RX"))
        yield stim_text(placed(clifford or (), wires))


def _listed(wires: Iterable[int]) -> str:
    return " ".join(map(str, wires))


def _errors(simulator: stim.FlipSimulator) -> tuple[Bytes, Bytes]:
    xs, zs, *_ = simulator.to_numpy(bit_packed=True, transpose=True, output_xs=True, output_zs=True)
    return xs, zs
