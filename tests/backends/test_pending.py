"""Pending circuits as data, against a dense lab that never reads a circuit file."""

import doctest
import hashlib
from dataclasses import replace
from functools import reduce

import numpy as np
import pytest
import truth
from chip import pauli, turn
from qiskit import QuantumCircuit, qasm2
from qiskit.quantum_info import Operator, Statevector
from scipy.linalg import expm
from scipy.stats import binom

import bellscope as bs
from bellscope.backends import pending
from bellscope.backends.qiskit.layout import Placement
from bellscope.backends.qiskit.templates import Compiler
from bellscope.circuits.gates import SLOT, Circuit, Gate
from bellscope.formats.circuits import read_subject
from bellscope.planning.twirl import twirled
from bellscope.runs.blocks import Block

KEYS = ("input", "time", "depth", "twirl", "basis")
STATES = {"0": [1, 0], "1": [0, 1], "+": [1, 1], "-": [1, -1], "r": [1, 1j], "l": [1, -1j]}
OUTCOMES = {"X": "+-", "Y": "rl", "Z": "01"}
READOUT = np.array([[0.98, 0.09], [0.02, 0.91]])


def ket(label):
    return np.array(STATES[label]) / np.linalg.norm(STATES[label])


def unitary(circuit):
    return Operator(circuit).reverse_qargs().data


def chances(data, subject, tilt=0.0):
    """Of each outcome, whose highest bit is qubit 0. `subject` maps a time to a unitary."""
    *before_calls, last = data["twirl"]
    assert len(before_calls) == data["depth"]
    state = reduce(np.kron, map(ket, data["input"]))
    for label in before_calls:
        state = subject(data["time"]) @ pauli(label) @ state
    bras = [turn("Y", tilt) @ np.conj([ket(k) for k in OUTCOMES[b]]) for b in data["basis"]]
    return np.abs(reduce(np.kron, bras) @ pauli(last) @ state) ** 2


def served(cli, subject):
    rng = np.random.default_rng(0)
    while circuits := cli("pending", "run", "--json")["circuits"]:
        results = {}
        for data in circuits:
            qubits = len(data["basis"])
            misread = reduce(np.kron, [READOUT] * qubits) @ chances(data, subject, tilt=0.15)
            counts = rng.multinomial(data["shots"], misread / misread.sum()).tolist()
            results[data["id"]] = {f"{j:0{qubits}b}": n for j, n in enumerate(counts) if n}
        bs.Run.open("run").add(results, "bits", again=True)
    return bs.Run.open("run").estimate()


def plan(kind, paulis, qubits, **options):
    return bs.Run.plan(kind, None, paulis, qubits=qubits, path="run", delta=1e-4, seed=1, **options)


def test_a_calibrated_state_from_data_alone(cli):
    paulis = ["ZZY", "XXY", "IYI", "XYI"]
    plan("state", paulis, 3, epsilon=0.04, method="direct", preparation_error=0)
    result = served(cli, lambda _: unitary(truth.tilted()))
    truth.assert_within(result, truth.expectations(truth.tilted(), paulis), 0.04)


def test_a_channel_from_data_alone(cli):
    names = ["XI -> YX", "YI -> XX", "IZ -> ZY", "IY -> ZY", "II -> IZ"]
    plan("channel", names, 2, epsilon=0.04, method="prepare-measure", preparation_error=0)
    result = served(cli, lambda _: unitary(truth.twisted()))
    truth.assert_within(result, truth.entries(truth.twisted(), names), 0.04)


def test_a_hamiltonian_from_data_alone(cli):
    terms = {"XY": 0.5, "ZI": -0.3}
    matrix = sum(size * pauli(label) for label, size in terms.items())
    options = {"method": "prepare-measure", "norm_bound": 1, "preparation_error": 0}
    first = plan("hamiltonian", list(terms), 2, epsilon=0.1, **options).pending()
    assert {(c.depth, c.time > 0) for c in first} == {(0, False), (1, True)}
    result = served(cli, lambda time: expm(-1j * time * matrix))
    assert truth.holds(result, np.array(list(terms.values())))
    assert np.all(result.columns.high - result.columns.low < 0.25)


@pytest.mark.parametrize(("kind", "method"), [("state", "two-copy"), ("channel", "direct")])
def test_data_is_null_or_gives_the_outcomes_of_the_file(kind, method):
    subject, described = truth.twisted(), set()
    run = bs.Run.plan(
        kind, subject, ["XY -> ZI" if kind == "channel" else "XY"], queries=400, method=method
    )
    for circuit in run.pending():
        data, gates = {key: getattr(circuit, key) for key in KEYS}, circuit.to_qiskit()
        plain = not gates.num_nonlocal_gates()
        assert [data[key] is not None for key in KEYS] == [plain, False, True, plain, plain]
        if plain:
            assert np.allclose(chances(data, None), outcomes(gates))
        described.add(plain)
    assert described == {True, False}


def outcomes(circuit):
    bare = circuit.remove_final_measurements(inplace=False)
    return Statevector(bare).reverse_qargs().probabilities()


@pytest.mark.parametrize("angle", [np.pi / 2, 0.4])
def test_a_twirled_layer_repeated_200_times_is_the_same_everywhere(angle):
    layer = QuantumCircuit(3)
    layer.iswap(2, 0)
    layer.ry(angle, 1)
    layer.cy(1, 2)
    layer.s(0)
    subject, rng, shots = read_subject(layer, "channel"), np.random.default_rng(4), 20_000
    bases, signs = np.array([[2, 1, 3, 1, 2, 2]], np.uint8), np.array([[1, 0, 1]], np.uint8)
    [block] = twirled([Block(bases, np.array([2]), choi=True, inputs=signs, depth=200)], rng)
    block = replace(block, repeat_seeds=np.array([7, 2**40]))
    template = Compiler(None, Placement((0, 1, 2), None), subject).compile(block)
    sampled = bs.Simulator().load(subject, True).sample(block, [0, 1], [shots] * 2, rng)
    matrix = unitary(layer)
    assert block.queries_per_shot == 200
    for row, seed in enumerate([7, 2**40]):
        circuit = pending.PendingCircuit("c", 1, 200, block, row, subject, Gate(SLOT, (0, 1, 2)))
        data = {key: getattr(circuit, key) for key in KEYS}
        assert (data["input"], data["depth"], data["basis"]) == ("l+1", 200, "XYY")
        drawn = hashlib.shake_128(seed.to_bytes(8, "little")).digest(199 * 3)
        assert "".join(data["twirl"][1:-1]) == "".join("IXYZ"[byte % 4] for byte in drawn)
        expected = chances(data, lambda _: matrix)
        assert np.allclose(outcomes(qasm2.loads(circuit.to_qasm2())), expected)
        assert np.allclose(
            outcomes(template.circuit.assign_parameters(template.angles(row))), expected
        )
        seen = np.bincount(sampled.reshape(2, -1)[row], minlength=8).reshape(2, 2, 2).T.ravel()
        low, high = binom.interval(1 - 1e-9, shots, np.clip(expected, 0, 1))
        assert np.all((low <= seen) & (seen <= high))


def test_a_wide_repeated_layer_runs_on_stim():
    qubits, rng = 100, np.random.default_rng(5)
    layer = Circuit(qubits, tuple(Gate("iswap", (k, k + 1)) for k in range(0, qubits, 2)))
    # Four iSWAPs are the identity, so each circuit has one outcome.
    bases, signs = (
        rng.integers(1, 4, (1, qubits), np.uint8),
        rng.integers(0, 2, (1, qubits), np.uint8),
    )
    [block] = twirled(
        [Block(np.tile(bases, 2), np.array([2]), choi=True, inputs=signs, depth=20)], rng
    )
    block = replace(block, repeat_seeds=np.arange(2))
    sampled = bs.Simulator().load(layer, True).sample(block, [0, 1], [1, 1], rng)
    for row, shot in enumerate(sampled):
        circuit = pending.PendingCircuit("c", 1, 20, block, row, layer, Gate(SLOT, ()))
        assert (circuit.to_stim().compile_sampler().sample(1, bit_packed=True) == shot).all()


def test_the_example_in_the_docstring():
    assert doctest.testmod(pending) == (0, 5)
