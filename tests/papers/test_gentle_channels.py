"""The gentle vote on Choi states, against Qiskit's transfer matrices, and through `learn`."""

from pathlib import Path

import numpy as np
import pytest
from qiskit import QuantumCircuit, qasm2
from qiskit.quantum_info import Kraus, Pauli, random_clifford, random_unitary
from qiskit_aer.noise import depolarizing_error
from truth import assert_within, entries, twisted

import bellscope as bs
from bellscope.papers.gentle import Register, learn_gently

GENTLE = {"method": "gentle-vote", "delta": 1e-6, "seed": 1}
DAMPING = [np.array([[1, 0], [0, 0.8]]), np.array([[0, 0.6], [0, 0]])]


def doped_clifford(qubits, t_gates):
    circuit = random_clifford(qubits, seed=1).to_circuit()
    for layer in range(t_gates):
        circuit.t(0)
        circuit.compose(random_clifford(qubits, seed=2 + layer).to_circuit(), inplace=True)
    return circuit


def damped_towards_y():
    """Kraus operators that damp, and then turn Z to Y: not unital, and far from symmetric."""
    turn = np.array([[1, 1], [1j, -1j]]) / np.sqrt(2)
    return [turn @ operator @ np.diag([1, 1j]) for operator in DAMPING]


def damped_gate():
    circuit = QuantumCircuit(2)
    circuit.s(0)
    circuit.cx(0, 1)
    circuit.append(Kraus(damped_towards_y()), [1])
    return circuit


@pytest.mark.parametrize(
    ("channel", "reference"),
    [
        (twisted(), None),
        (doped_clifford(3, 2), None),
        (damped_gate(), None),
        (damped_towards_y(), Kraus(damped_towards_y())),
    ],
    ids=["unitary", "two T gates", "damped gate", "Kraus operators"],
)
def test_theorem_4_1_gives_every_entry_with_its_sign(channel, reference):
    found = bs.learn_channel(channel, "all", epsilon=0.25, **GENTLE)
    true = entries(channel if reference is None else reference, found.labels)
    assert (found.kind, found.method, len(found)) == ("channel", "gentle-vote", 16**found.qubits)
    assert_within(found, true, 0.25)
    odd = np.array([label.split()[0].count("Y") % 2 == 1 for label in found.labels])
    assert np.abs(true[odd]).max() > 0.5, "a missing transpose would go unseen"


def test_noise_acts_on_the_gate_and_not_on_the_reference_qubits():
    gate, noisy = QuantumCircuit(2), QuantumCircuit(2)
    gate.cy(0, 1)
    noisy.cy(0, 1)
    noisy.append(depolarizing_error(0.4 * 16 / 15, 2).to_quantumchannel(), [0, 1])
    found = bs.learn_channel(gate, "all", epsilon=0.25, backend=bs.Simulator(0.4), **GENTLE)
    assert_within(found, entries(noisy, found.labels), 0.25)


def test_listed_entries_keep_their_order():
    names = ["YI -> XX", "II -> II", "IY -> ZZ", "XI -> YX", "YI -> XX"]
    found = learn_gently(twisted(), names, 0.25, kind="channel", delta=1e-6, seed=1)
    assert found.labels == names
    assert_within(found, entries(twisted(), names), 0.25)


def test_repeated_votes_agree_with_a_register_that_works_each_out():
    """A stabilizer, ZZ, makes several of these Paulis act alike, or as each other's negative."""
    vector = np.array([0.8, 0, 0, 0.6 * np.exp(0.7j)])
    labels = ["XX", "YY", "ZZ", "XX", "XY", "YX", "XX", "ZI", "IZ", "YY", "XY"]
    outcomes = set()
    for seed in range(40):
        quick, plain = Register(vector, 3, seed), Register(vector, 3)
        signs = tuple(map(quick.vote, labels))
        # `postselect` refuses a result that the collapsed register could not have given.
        assert min(map(plain.postselect, labels, signs)) > 1e-6
        assert quick.chance("XX") == pytest.approx(plain.chance("XX"))
        outcomes.add((signs[0], signs[6]))
    assert {first == later for first, later in outcomes} == {True, False}


def test_copies_of_a_noisy_stabilizer_state_keep_one_mode_each():
    bell = np.array([1, 0, 0, 1j]) / np.sqrt(2)
    density = 0.3 * np.outer(bell, bell.conj()) + 0.7 * np.eye(4) / 4
    register = Register(density, 2001, seed=1)
    for label in ("XY", "YX", "ZZ"):
        assert register.vote(label) == np.sign(np.trace(density @ Pauli(label).to_matrix()).real)


@pytest.mark.parametrize(
    ("channel", "cause"),
    [
        (random_unitary(4, seed=1).data, "amplitudes"),
        ("H 7", "up to 7 qubits"),
        ("H 5\nX_ERROR(0.1) 0", "up to 5 qubits"),
    ],
    ids=["generic", "wide", "wide and noisy"],
)
def test_what_outgrows_the_register_is_refused_before_any_vote(channel, cause, monkeypatch):
    monkeypatch.delattr(Register, "vote")
    asked = ["Z0 -> Z0"] if isinstance(channel, str) else "all"
    with pytest.raises(bs.OutOfReachError, match=f"{cause}.*two-copy"):
        bs.learn_channel(channel, asked, epsilon=0.25, **GENTLE)


@pytest.fixture
def gate(cli):
    Path("gate.qasm").write_text(qasm2.dumps(twisted()))
    return "gate.qasm"


def test_the_command_line_gives_what_python_gives(cli, gate):
    options = "--all --epsilon 0.3 --method gentle-vote --noise 0.01 --seed 4 --delta 0.01"
    for kind in ("state", "channel"):
        printed = cli("learn", kind, gate, *options.split(), "--json", "--csv", f"{kind}.csv")
        found = learn_gently(gate, "all", 0.3, kind=kind, noise=0.01, seed=4, delta=0.01)
        assert printed == found.to_dict()
        assert len(Path(f"{kind}.csv").read_text().splitlines()) == 1 + len(found)


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("learn channel gate.qasm --all --epsilon 0.3 -o run", "--output"),
        ("learn channel gate.qasm --all --epsilon 0.3 --chip typical", "--readout-error"),
        ("learn channel gate.qasm --all --epsilon 0.3 --damping 0.1", "--damping"),
        ("learn channel gate.qasm --all --epsilon 0.3 --calibration", "calibration does not"),
        ("learn channel gate.qasm --all --epsilon 0.3 --physical", "--physical"),
        ("learn channel gate.qasm --all --epsilon 0.3 --intended gate.qasm", "--intended"),
        ("learn channel gate.qasm --all --queries 1000", "--queries"),
        ("learn state gate.qasm --above 0.5", "--above"),
        ("learn state gate.qasm --all", "needs --epsilon"),
        ("learn state gate.qasm --epsilon 0.3", "--paulis or --all"),
        ("learn hamiltonian gate.qasm --epsilon 0.3", "states and channels"),
        ("plan channel gate.qasm --all --epsilon 0.3 -o run", "`bellscope learn`"),
        ("budget channel --qubits 2 --all --epsilon 0.3", "`bellscope learn`"),
    ],
)
def test_what_the_method_cannot_honour_is_refused(cli, gate, command, cause):
    assert cause in cli(*command.split(), "--method", "gentle-vote", status=2)
    assert not Path("run").exists()


def test_a_device_is_refused():
    from qiskit.primitives import StatevectorSampler

    with pytest.raises(bs.InputError, match="built-in simulator"):
        bs.learn_state("H 0", "all", epsilon=0.3, backend=StatevectorSampler(), **GENTLE)


def test_users_are_told_of_the_method(cli, gate):
    assert "gentle-vote" in "".join(cli("learn", "--help").split())
    asked = "learn", "channel", gate, "--all", "--epsilon", 0.3, "--method", "gentle"
    assert "gentle-vote" in cli(*asked, status=2)
