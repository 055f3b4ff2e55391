"""Both simulators against Qiskit's exact evolution of the text that we write for a lab."""

from functools import partial, reduce

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from qiskit import qasm2
from qiskit.circuit.library import RGate, RXGate
from qiskit.quantum_info import (
    DensityMatrix,
    Kraus,
    Operator,
    Pauli,
    SparsePauliOp,
    SuperOp,
    random_quantum_channel,
)
from scipy.linalg import expm
from scipy.stats import binom

from bellscope.backends.simulators.repeats import Repeated
from bellscope.backends.simulators.simulator import Simulator
from bellscope.circuits.gates import Circuit, Gate
from bellscope.errors import InputError
from bellscope.formats.circuit_export import to_qasm2, to_qiskit
from bellscope.formats.circuits import read_subject
from bellscope.planning.twirl import twirled
from bellscope.runs.blocks import Block, pack_paulis
from bellscope.runs.sequences import circuit_of

HEAD = 'OPENQASM 2.0; include "qelib1.inc"; qreg q[2];'
SUBJECTS = {
    "clifford": "h q[0]; s q[0]; cx q[0],q[1]; sx q[1]; ry(pi/2) q[0]; y q[1];",
    "clifford reset": "h q[1]; cy q[1],q[0]; reset q[1]; sx q[1]; cz q[0],q[1];",
    "unitary": "ry(0.7) q[0]; t q[0]; cx q[0],q[1]; rx(0.9) q[1]; barrier q; rzz(0.5) q[1],q[0];",
    "non-unital": "u3(0.9,0.4,1.1) q[1]; cry(1.3) q[1],q[0]; reset q[1]; rx(0.6) q[1];",
}
SIMULATORS = {
    "perfect": Simulator(),
    "noise": Simulator(noise=0.06),
    "gates": Simulator(gate_error=0.1, one_qubit_error=0.03, crosstalk=0.04, idle_error=0.1),
    "start and end": Simulator(
        noise=0.04, init_error=0.1, readout_error=(0.08, 0.02), correlated_readout=0.05
    ),
    "coherent": Simulator(overrotation=0.5, readout_tilt=0.3, readout_error=(0.03, 0.12)),
    "registers": Simulator(register_mismatch=0.6),
}
CNOT = (Gate("cx", (1, 0)),)
SHAPES = {
    "bell": {"copies": 2},
    "memory": {"copies": 2, "memory": True},
    "local": {},
    "entangled": {"gates": True},
    "product pairs": {"copies": 2, "source": "product"},
    "product memory": {"copies": 2, "source": "product", "memory": True},
    "product": {"source": "product"},
    "mirror": {"source": "mirror", "gates": True},
    "transfer": {"source": "transfer", "gates": CNOT},
    "echo": {"source": "echo", "gates": CNOT},
    "move": {"source": "move", "memory": True, "width": 4},
    "wait": {"source": "wait", "slot": (0, 1), "width": 4},
    "rest": {"source": "rest", "slot": (0, 1), "width": 4},
    "choi bell": {"choi": True, "copies": 2, "qubits": 1},
    "choi memory": {"choi": True, "copies": 2, "memory": True, "qubits": 1},
    "choi local": {"choi": True},
    "choi entangled": {"choi": True, "gates": True},
    "choi wait": {"source": "wait", "slot": (2, 3), "width": 4},
    "identity bell": {"choi": True, "source": "identity", "copies": 2, "qubits": 1},
    "identity memory": {
        "choi": True,
        "source": "identity",
        "copies": 2,
        "memory": True,
        "qubits": 1,
    },
    "identity local": {"choi": True, "source": "identity", "gates": True},
    "inputs": {"choi": True, "inputs": True},
    "identity inputs": {"choi": True, "inputs": True, "source": "identity"},
}
FALSE_ALARM = 1e-10
"""For each outcome of each circuit. These tests compare fewer than a million."""


def random_block(rng, qubits, *, twirl, gates=(), inputs=False, width=None, **shape):
    width = width or qubits * (2 if shape.get("choi") else 1)
    bases = rng.integers(1, 4, (2, width), dtype=np.uint8)
    if shape.get("source") in ("transfer", "echo", "move"):
        bases[:] = 3
    if shape.get("source") == "product" and "copies" not in shape:
        bases[:] = 3
    bases[:, shape.get("slot", ())] = 3
    if gates is True:
        names = ("h", "cx", "s", "cz", "h", "sdg", "cx")
        gates = [
            Gate(n, tuple(rng.permutation(width)[: 1 + (n[0] == "c")].tolist())) for n in names
        ]
    signs = rng.integers(0, 2, (2, qubits), dtype=np.uint8) if inputs else None
    block = Block(bases, np.full(2, 2), gates=tuple(gates), inputs=signs, **shape)
    if not twirl:
        return block
    return twirled([block], rng)[0].take(np.array([0, 3]))


def depolarising(chance, qubits):
    size = 2**qubits
    erased, trace = chance / (1 - size**-2), np.eye(size).ravel()
    return SuperOp((1 - erased) * np.eye(size**2) + erased * np.outer(trace, trace) / size)


def flip(chance):
    return Kraus([np.sqrt(1 - chance) * np.eye(2), np.sqrt(chance) * np.eye(2)[::-1]])


def expected_chances(block, row, chip, subject, width):
    """Run the written file, with a channel for the slot and the faults of docs/simulators.md."""
    loaded, wires = qasm2.loads(to_qasm2(circuit_of(block, row))), block.wires
    state = DensityMatrix.from_int(0, 2**wires)
    for k in range(wires):
        state = state.evolve(flip(chip.init_error), [k])
        state = state.evolve(flip(np.sin(chip.register_mismatch / 2) ** 2 * (k >= width)), [k])
    # The gates of the measurement come last, and a mirror or an echo has them twice.
    measuring = sum(len(gate.qubits) == 2 for gate in block.entangler or block.gates)
    measuring *= 2 if block.source in ("mirror", "echo") else 1
    left = sum(step.name in ("cx", "cz") for step in loaded.data)
    busy = set()
    for step in loaded.data:
        on = [loaded.find_bit(qubit).index for qubit in step.qubits]
        if step.name in ("barrier", "measure"):
            for k in set(range(wires)) - busy if busy else ():
                errors = np.sqrt([1 - chip.idle_error, *chip.idle_error * np.array([1, 1, 2]) / 4])
                state = state.evolve(
                    Kraus([e * Pauli(p).to_matrix() for e, p in zip(errors, "IXYZ", strict=True)]),
                    [k],
                )
            busy = set()
        elif step.name == "subject":
            state, busy = state.evolve(subject, on), busy | set(on)
            for k in on if min(on) >= width else ():
                state = state.evolve(RXGate(chip.register_mismatch), [k])
        elif len(on) == 1:
            state = state.evolve(step.operation, on)
            state = state.evolve(depolarising(chip.one_qubit_error * (step.name == "h"), 1), on)
        else:
            axis, left = SparsePauliOp(["XZ", "ZZ"]).to_matrix() / np.sqrt(2), left - 1
            turn = Operator(expm(-0.5j * chip.overrotation * (left < measuring) * axis))
            state = state.evolve(step.operation, on).evolve(turn, on)
            state = state.evolve(depolarising(chip.gate_error, 2), on)
            for k in (k for k in on if k + 1 < wires and k + 1 not in on):
                state = state.evolve(depolarising(chip.crosstalk, 2), [k, k + 1])
    for k in range(wires):
        state = state.evolve(RGate(chip.readout_tilt, 1.0), [k])
    chances, outcomes = state.probabilities(), np.arange(2**wires)

    def sometimes(chance, changed):
        return (1 - chance) * chances + chance * np.bincount(changed, chances, len(chances))

    for k in reversed(range(1, wires)):
        chances = sometimes(chip.crosstalk, outcomes & ~(1 << k) | (outcomes << 1) & 1 << k)
    for k in range(1, wires):
        chances = sometimes(chip.correlated_readout, outcomes ^ 3 << k - 1)
    up, down = chip.readout_error
    return reduce(np.kron, [np.array([[1 - up, down], [up, 1 - down]])] * wires) @ chances


def as_channel(subject, noise):
    channel = SuperOp(np.eye(4**subject.qubits))
    for step in (loaded := to_qiskit(subject, measure=False)).data:
        on = [loaded.find_bit(qubit).index for qubit in step.qubits]
        if step.name != "barrier":
            channel = channel.compose(SuperOp(step.operation), on)
            channel = channel.compose(depolarising(noise, len(on)), on)
    return channel


def check(shape, subject, chip, rng, channel=None, twirl=True, **changes):
    options = {k: v for k, v in SHAPES[shape].items() if k != "qubits"} | changes
    block = random_block(rng, subject.qubits, twirl=twirl, **options)
    choi = block.choi or shape == "choi wait"
    channel, width = channel or as_channel(subject, chip.noise), subject.qubits * (1 + choi)
    loaded = chip.load(subject, choi)
    assert_agrees(
        loaded, block, rng, lambda row: expected_chances(block, row, chip, channel, width)
    )


def assert_agrees(loaded, block, rng, chances_of):
    rows = rng.permutation(len(block))
    counts = rng.integers(30_000, 40_000, len(rows))
    shots = loaded.sample(block, rows, counts, rng, np.zeros(len(rows)))
    assert shots.shape == (counts.sum(), 1)
    for row, part in zip(rows, np.split(shots[:, 0], np.cumsum(counts)[:-1]), strict=True):
        chances = np.clip(chances_of(row), 0, 1)
        seen = np.bincount(part, minlength=len(chances))
        tails = binom.cdf(seen, len(part), chances), binom.sf(seen - 1, len(part), chances)
        assert np.min(tails) > FALSE_ALARM


CASES = [
    (shape, subject)
    for shape, options in SHAPES.items()
    for subject in (SUBJECTS if options.get("source", "wait") == "wait" else ["unitary"])
]


def subject_for(shape, name):
    subject = read_subject(HEAD + SUBJECTS[name], "channel")
    if "qubits" not in SHAPES[shape]:
        return subject
    return Circuit(1, tuple(g._replace(qubits=(0,)) for g in subject.gates if len(g.qubits) == 1))


@pytest.mark.parametrize("noise", SIMULATORS)
@pytest.mark.parametrize(("shape", "name"), CASES)
def test_every_kind_of_block(shape, name, noise):
    rng = np.random.default_rng(list(f"{shape}{name}{noise}".encode()))
    twirl = noise not in ("perfect", "noise") or "source" in SHAPES[shape]
    check(shape, subject_for(shape, name), SIMULATORS[noise], rng, twirl=twirl)


def repeated_block(rng, qubits, depth, source="repeat"):
    """Three circuits with any input, basis and twirl."""
    bases, prepared = rng.integers(1, 4, (2, 3, qubits), np.uint8)
    frames, *twirls = rng.integers(0, 4, (depth + 2, 3, qubits), np.uint8)
    twirl = {"frames": frames, "repeat_frames": np.stack(list(map(pack_paulis, twirls)), axis=1)}
    return Block(bases, np.ones(3, int), source=source, depth=depth, prepared=prepared, **twirl)


def check_repeats(subject, chip, block, rng):
    channel, loaded = as_channel(subject, chip.noise), Repeated(chip, subject)
    assert_agrees(
        loaded, block, rng, lambda row: expected_chances(block, row, chip, channel, block.wires)
    )


@pytest.mark.parametrize("noise", SIMULATORS)
@pytest.mark.parametrize("name", SUBJECTS)
def test_repeats(name, noise):
    subject, rng = read_subject(HEAD + SUBJECTS[name], "channel"), np.random.default_rng(2)
    for shape in ((0,), (3,), (2, "twirls")):
        check_repeats(subject, SIMULATORS[noise], repeated_block(rng, subject.qubits, *shape), rng)


def test_repeats_of_a_subject_in_parts_of_which_one_is_wide():
    gates = [Gate("cx", (k + 1, k)) for k in (3, 1, 4, 2)] + [
        Gate("ry", (k,), (0.4,)) for k in (0, 2)
    ]
    rng, chip = np.random.default_rng(3), Simulator(init_error=0.1, one_qubit_error=0.02)
    block, subject = repeated_block(rng, 6, 2), Circuit(6, tuple(gates))
    unitary = Operator(to_qiskit(subject, measure=False))
    chances = partial(expected_chances, block, chip=chip, subject=unitary, width=6)
    assert_agrees(Repeated(chip, subject), block, rng, chances)


def test_repeats_beyond_the_simulators_are_refused():
    gates = [Gate("t", (0,)), *(Gate("cz", (k, k + 1)) for k in range(8))]
    with pytest.raises(InputError, match="join 9 qubits, and t on qubit 0"):
        Repeated(Simulator(), Circuit(9, tuple(gates)))


@pytest.mark.parametrize("shape", ["choi local", "choi entangled", "inputs"])
@pytest.mark.parametrize("kind", ["random", "damping"])
def test_kraus_channels(shape, kind):
    damping = Kraus([np.diag([1, 0.8]), np.array([[0, 0.6], [0, 0]])]).tensor(np.diag([1, 1j]))
    channel = damping if kind == "damping" else random_quantum_channel(4, rank=2, seed=3)
    subject, chip = read_subject(channel, "channel"), Simulator(gate_error=0.05, init_error=0.1)
    check(shape, subject, chip, np.random.default_rng(5), channel)


@st.composite
def subjects(draw):
    names = ["h", "sdg", "sx", "cx", "iswap", "ecr", "sqrt_yy", "c_xyz", "reset", "rx", "ccx"]
    gates = []
    for name in draw(st.lists(st.sampled_from(names), min_size=3, max_size=10)):
        size = {"cx": 2, "iswap": 2, "ecr": 2, "sqrt_yy": 2, "ccx": 3}.get(name, 1)
        angles = (draw(st.sampled_from([np.pi / 2, -np.pi, 0.3, 2.0])),) if name == "rx" else ()
        gates.append(Gate(name, tuple(draw(st.permutations(range(3)))[:size]), angles))
    return Circuit(3, tuple(gates))


@given(
    subjects(),
    st.sampled_from(["bell", "memory", "local", "entangled", "choi local", "inputs"]),
    st.sampled_from(list(SIMULATORS.values())),
    st.integers(0, 1000),
)
def test_random_subjects(subject, shape, simulator, seed):
    check(shape, subject, simulator, np.random.default_rng(seed))


def test_the_readout_drifts_with_the_lateness_of_a_circuit():
    chip = Simulator(readout_error=(0.1, 0.0), drift=2).load(Circuit(1, ()), False)
    block, rng = Block(np.full((2, 1), 3, np.uint8), np.full(2, 10**5)), np.random.default_rng(0)
    shots = chip.sample(block, np.arange(2), block.shots, rng, np.array([1.0, 0.25]))
    for ones, chance in zip(shots.reshape(2, -1).sum(axis=1), (0.3, 0.15), strict=True):
        low, high = binom.interval(1 - FALSE_ALARM, 10**5, chance)
        assert low <= ones <= high
