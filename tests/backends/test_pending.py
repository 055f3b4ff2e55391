"""Pending circuits as data, against a dense lab that never reads a circuit file."""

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
from bellscope.backends.simulators.repeats import Repeated
from bellscope.circuits.gates import SLOT, Gate
from bellscope.formats.circuits import read_subject
from bellscope.layers.layer import CliffordLayer
from bellscope.methods.repeats.circuits import decay_block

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


@pytest.mark.parametrize("angle", [0.0, 0.03])
def test_a_twirled_layer_repeated_204_times_is_the_same_everywhere(angle):
    ideal = QuantumCircuit(3)
    ideal.iswap(2, 0)
    ideal.s(0)
    ideal.ry(np.pi / 2, 1)
    real = ideal.copy()
    real.rxx(angle, 1, 2)
    subject, rng, shots = read_subject(real, "channel"), np.random.default_rng(4), 20_000
    layer = CliffordLayer.of(read_subject(ideal, "channel"))
    block = decay_block(layer, np.array([[2, 1, 3], [1, 2, 2]], np.uint8), 204, rng)
    template = Compiler(None, Placement((0, 1, 2), None), subject).compile(block)
    rows, counts = np.arange(2), np.full(2, shots)
    sampled = Repeated(bs.Simulator(), subject).sample(block, rows, counts, rng, np.zeros(2))
    matrix = unitary(real)
    assert block.queries_per_shot == 204
    for row, basis in enumerate(["YXZ", "XYY"]):
        circuit = pending.PendingCircuit("c", 1, 204, block, row, subject, Gate(SLOT, (0, 1, 2)))
        data = {key: getattr(circuit, key) for key in KEYS}
        assert (data["depth"], data["basis"]) == (204, basis)
        expected = chances(data, lambda _: matrix)
        assert angle or expected[block.flips[row] @ [4, 2, 1]] == pytest.approx(1)
        assert np.allclose(outcomes(qasm2.loads(circuit.to_qasm2())), expected)
        assert np.allclose(
            outcomes(template.circuit.assign_parameters(template.angles(row))), expected
        )
        seen = np.bincount(sampled.reshape(2, -1)[row], minlength=8).reshape(2, 2, 2).T.ravel()
        low, high = binom.interval(1 - 1e-9, shots, np.clip(expected, 0, 1))
        assert np.all((low <= seen) & (seen <= high))
