"""What the twirl and the random errors outside the subject do to shots.

A Pauli error passes through Clifford gates as another Pauli, and flips the bits whose bases it
anticommutes with. Only before a subject that is no Clifford circuit does it change the state.
"""

from collections.abc import Iterable, Iterator

import numpy as np
import stim

from bellscope.arrays import Bytes, Ints
from bellscope.backends.simulators.faults import Faults
from bellscope.circuits.gates import Gate, basis_change, inverse
from bellscope.circuits.slots import placed
from bellscope.circuits.stim_spelling import stim_circuit, stim_text
from bellscope.paulis.lists import PauliList, Z
from bellscope.runs.blocks import Block
from bellscope.runs.sequences import Fixed, Layer, Slots, steps
from bellscope.runs.shots import pack, row_bytes

BATCH_BITS = 1 << 23
"""Wires times shots in one pass of Stim, small enough to stay in cache."""


def stim_seed(rng: np.random.Generator) -> int:
    return int(rng.integers(1 << 63))


def final_bases(block: Block, rows: Ints) -> PauliList:
    """The basis in which each wire is read after the block's entangler."""
    if block.copies == 2:
        return PauliList(np.full((len(rows), block.wires), Z, np.uint8))
    return PauliList(block.bases[rows, -block.wires :])


def settings_of(block: Block, rows: Ints) -> list[slice]:
    """The stretches of `rows` that have the same bases."""
    bases = block.bases[rows]
    edges = [0, *(np.flatnonzero((bases[1:] != bases[:-1]).any(axis=1)) + 1).tolist(), len(rows)]
    return list(map(slice, edges, edges[1:]))


def random_errors(
    block: Block,
    rows: Ints,
    counts: Ints,
    faults: Faults,
    clifford: tuple[Gate, ...] | None,
    width: int,
    rng: np.random.Generator,
) -> tuple[Bytes, Bytes | None]:
    """The packed bits that errors flip; and the bits that they flip before the subject, if any.

    Errors pass through the subject's `clifford` gates, where it has such. A register has `width`
    wires.
    """
    nothing = np.zeros((int(counts.sum()), row_bytes(block.wires)), np.uint8)
    if not faults.spoils_measurement:
        return nothing, None
    # The eigenstates of a calibration turn the errors before them differently for each setting.
    parts = [slice(None)] if block.source == "subject" else settings_of(block, rows)
    found = []
    for part in parts:
        shape = block.take(rows[part][:1])
        circuit = stim.Circuit("\n".join(_error_lines(shape, faults, clifford, width)))
        found.append(random_flips(circuit, final_bases(block, rows[part]), counts[part], rng))
    flipped, recorded = (np.concatenate(own) for own in zip(*found, strict=True))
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
    those that it flips in the circuit's own measurements.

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


def twirl_flips(block: Block, rows: Ints, counts: Ints) -> Bytes:
    """The bits that each shot's frame flips. `block.flips` is the learner's claim, so unused."""
    if block.frames is None:
        return np.zeros((1, 1), np.uint8)
    frames = PauliList(block.frames[rows])
    xs, zs = pack(frames.x), pack(frames.z)
    if block.entangler:
        simulator = stim.FlipSimulator(
            batch_size=len(rows), num_qubits=block.wires, disable_stabilizer_randomization=True
        )
        simulator.broadcast_pauli_errors(pauli="X", mask=np.ascontiguousarray(frames.x.T))
        simulator.broadcast_pauli_errors(pauli="Z", mask=np.ascontiguousarray(frames.z.T))
        simulator.do(stim_circuit(block.entangler))
        xs, zs = _errors(simulator)
    bases = final_bases(block, rows)
    return np.repeat((xs & pack(bases.z)) ^ (zs & pack(bases.x)), counts, axis=0)


def _error_lines(
    block: Block, faults: Faults, clifford: tuple[Gate, ...] | None, width: int
) -> Iterator[str]:
    """A block of one circuit with its errors, for Stim, without its Paulis and its last turn."""
    wires = range(block.wires)
    yield _noise("X_ERROR", faults.init_error, wires)
    yield _noise("X_ERROR", np.sin(faults.register_mismatch / 2) ** 2, wires[width:])
    for step in steps(block):
        if isinstance(step, Layer):
            # Depolarising noise is the same before and after a turn.
            pulses = [*range(step.bases.shape[1])] * 2
            yield _noise("DEPOLARIZE1", faults.one_qubit_error, pulses)
            if step.prepares and block.source != "subject":
                yield stim_text(inverse(basis_change(step.bases[0].tolist())))
        elif isinstance(step, Fixed):
            yield from (line for gate in step.played for line in _noisy(gate, faults, block.wires))
        elif isinstance(step, Slots) and step.gates:
            yield from _through_subject(block, step, clifford)
            busy = {wire for gate in step.gates for wire in gate.qubits}
            shares = ", ".join(repr(faults.idle_error * part) for part in (0.25, 0.25, 0.5))
            yield f"PAULI_CHANNEL_1({shares}) {_listed(k for k in wires if k not in busy)}"


def _noisy(gate: Gate, faults: Faults, wires: int) -> Iterator[str]:
    yield stim_text([gate])
    if gate.name == "h":
        yield _noise("DEPOLARIZE1", faults.one_qubit_error, gate.qubits)
    if len(gate.qubits) == 2:
        yield _noise("DEPOLARIZE2", faults.gate_error, gate.qubits)
        for k in gate.qubits if faults.crosstalk else ():
            if k + 1 < wires and k + 1 not in gate.qubits:
                yield _noise("DEPOLARIZE2", faults.crosstalk, (k, k + 1))


def _through_subject(block: Block, step: Slots, clifford: tuple[Gate, ...] | None) -> Iterator[str]:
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


def _noise(name: str, chance: float, wires: Iterable[int]) -> str:
    return f"{name}({float(chance)!r}) {_listed(wires)}" if chance else ""


def _listed(wires: Iterable[int]) -> str:
    return " ".join(map(str, wires))


def _errors(simulator: stim.FlipSimulator) -> tuple[Bytes, Bytes]:
    xs, zs, *_ = simulator.to_numpy(bit_packed=True, transpose=True, output_xs=True, output_zs=True)
    return xs, zs
