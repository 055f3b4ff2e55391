"""Both simulators against Qiskit's exact evolution of the text that we write for a lab."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from qiskit import qasm2
from qiskit.quantum_info import DensityMatrix, Kraus, SuperOp, random_quantum_channel
from scipy.stats import binom

from bellscope.backends.simulator import Simulator
from bellscope.circuits.gates import Circuit, Gate
from bellscope.circuits.slots import fill
from bellscope.formats.circuit_export import to_qasm2
from bellscope.formats.circuits import read_subject
from bellscope.runs.plan import Block
from bellscope.runs.wiring import circuit_of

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
    "gate error": Simulator(gate_error=0.15),
    "readout": Simulator(readout_error=(0.03, 0.12)),
    "all": Simulator(0.04, 0.1, (0.08, 0.02)),
}
SHAPES = {
    "bell": {"copies": 2},
    "local": {},
    "entangled": {"gates": True},
    "product pairs": {"copies": 2, "source": "product"},
    "product": {"source": "product", "gates": True},
    "mirror": {"source": "mirror", "gates": True},
    "mirror pairs": {"source": "mirror", "copies": 2},
    "choi bell": {"choi": True, "copies": 2},
    "choi local": {"choi": True},
    "choi entangled": {"choi": True, "gates": True},
    "choi mirror": {"choi": True, "source": "mirror", "gates": True},
    "choi product pairs": {"choi": True, "source": "product", "copies": 2},
    "identity bell": {"choi": True, "source": "identity", "copies": 2},
    "identity local": {"choi": True, "source": "identity", "gates": True},
    "inputs": {"choi": True, "inputs": True},
    "inputs entangled": {"choi": True, "inputs": True, "gates": True},
    "identity inputs": {"choi": True, "inputs": True, "source": "identity"},
}
FALSE_ALARM = 1e-10
"""For each outcome of each circuit. These tests compare fewer than a million."""


def random_block(rng, qubits, *, twirl, gates=False, inputs=False, choi=False, copies=1, **rest):
    rows = 2 if copies == 2 else 4
    width = qubits * (2 if choi else 1)
    wires = qubits if inputs else width * copies

    def codes(low, high, columns):
        return rng.integers(low, high, (rows, columns), dtype=np.uint8)

    steps = []
    for name in ("h", "cx", "s", "cz", "h", "sdg", "cx", "y") if gates else ():
        steps.append(Gate(name, tuple(rng.permutation(wires)[: 1 + (name[0] == "c")].tolist())))
    return Block(
        bases=codes(1, 4, width),
        shots=np.ones(rows, np.int64),
        copies=copies,
        choi=choi,
        gates=tuple(steps),
        frames=codes(0, 4, wires) if twirl else None,
        pair_frames=codes(0, 4, qubits * copies) if twirl and choi and not inputs else None,
        inputs=codes(0, 2, qubits) if inputs else None,
        **rest,
    )


def depolarising(chance, qubits):
    size = 2**qubits
    erased, trace = chance / (1 - size**-2), np.eye(size).ravel()
    return SuperOp((1 - erased) * np.eye(size**2) + erased * np.outer(trace, trace) / size)


def expected_chances(block, row, simulator, subject=None, channel=None):
    """Run the written file. The subject is a circuit to write in, or a channel for the slot."""
    circuit = circuit_of(block, row)
    loaded = qasm2.loads(to_qasm2(circuit if subject is None else fill(circuit, subject)))
    # The subject lies between the fences, which span all wires and have no part in it.
    inside = []
    for gate in circuit.gates:
        filled = gate.name == "subject" and subject is not None
        inside += [True] * len(subject.gates) if filled else [False]
    state = DensityMatrix.from_int(0, 2**block.wires)
    for step, in_subject in zip(loaded.data[: -block.wires], inside, strict=True):
        wires = [loaded.find_bit(qubit).index for qubit in step.qubits]
        if step.name == "barrier":
            continue
        state = state.evolve(channel if step.name == "subject" else step.operation, wires)
        outside = simulator.gate_error * (len(wires) == 2 and step.name != "subject")
        if chance := simulator.noise if in_subject else outside:
            state = state.evolve(depolarising(chance, len(wires)), wires)
    up, down = simulator.readout_error
    confusion = np.ones((1, 1))
    for _ in range(block.wires):
        confusion = np.kron(confusion, [[1 - up, down], [up, 1 - down]])
    return confusion @ state.probabilities()


def assert_agrees(loaded, block, rng, chances_of):
    rows = rng.permutation(len(block))
    counts = rng.integers(30_000, 40_000, len(rows))
    shots = loaded.sample(block, rows, counts, rng)
    assert shots.shape == (counts.sum(), 1)
    for row, part in zip(rows, np.split(shots[:, 0], np.cumsum(counts)[:-1]), strict=True):
        chances = np.clip(chances_of(row), 0, 1)
        seen = np.bincount(part, minlength=len(chances))
        tails = binom.cdf(seen, len(part), chances), binom.sf(seen - 1, len(part), chances)
        assert np.min(tails) > FALSE_ALARM


CASES = [
    (shape, subject)
    for shape, options in SHAPES.items()
    for subject in (["unitary"] if "source" in options else SUBJECTS)
]


@pytest.mark.parametrize("noise", SIMULATORS)
@pytest.mark.parametrize(("shape", "name"), CASES)
def test_every_kind_of_block(shape, name, noise):
    rng = np.random.default_rng(list(f"{shape}{name}{noise}".encode()))
    simulator, subject = SIMULATORS[noise], read_subject(HEAD + SUBJECTS[name], "channel")
    block = random_block(rng, 2, twirl=noise not in ("perfect", "noise"), **SHAPES[shape])
    loaded = simulator.load(subject, block.choi)
    assert_agrees(loaded, block, rng, lambda row: expected_chances(block, row, simulator, subject))


@pytest.mark.parametrize("shape", ["choi bell", "choi local", "choi entangled", "inputs"])
@pytest.mark.parametrize("kind", ["random", "damping"])
def test_kraus_channels(shape, kind):
    rng = np.random.default_rng(5)
    damping = Kraus([np.diag([1, 0.8]), np.array([[0, 0.6], [0, 0]])]).tensor(np.diag([1, 1j]))
    channel = damping if kind == "damping" else random_quantum_channel(4, rank=2, seed=3)
    simulator = Simulator(gate_error=0.05)
    block = random_block(rng, 2, twirl=True, **SHAPES[shape])
    loaded = simulator.load(read_subject(channel, "channel"), True)
    assert_agrees(
        loaded, block, rng, lambda row: expected_chances(block, row, simulator, channel=channel)
    )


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
    st.sampled_from(["bell", "local", "entangled", "choi local", "inputs"]),
    st.sampled_from(list(SIMULATORS.values())),
    st.integers(0, 1000),
)
def test_random_subjects(subject, shape, simulator, seed):
    rng = np.random.default_rng(seed)
    block = random_block(rng, 3, twirl=True, **SHAPES[shape])
    loaded = simulator.load(subject, block.choi)
    assert_agrees(loaded, block, rng, lambda row: expected_chances(block, row, simulator, subject))
