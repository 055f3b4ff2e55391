"""Answers from Qiskit's dense matrices, which share no code with bellscope."""

import itertools

import numpy as np
from qiskit import QuantumCircuit
from qiskit.quantum_info import PTM, DensityMatrix, Pauli


def tilted():
    """Three qubits with no symmetry, and large expectations that hold an odd number of Ys."""
    circuit = QuantumCircuit(3)
    circuit.ry(0.7, 0)
    circuit.cx(0, 1)
    circuit.h(2)
    circuit.s(2)
    circuit.rx(0.4, 1)
    return circuit


def twisted():
    """A two-qubit gate whose transfer matrix is far from its transpose."""
    circuit = QuantumCircuit(2)
    circuit.s(0)
    circuit.cx(0, 1)
    circuit.rx(0.5, 1)
    return circuit


def labels(qubits):
    return ["".join(letters) for letters in itertools.product("IXYZ", repeat=qubits)]


def expectations(state, paulis):
    matrix = DensityMatrix(state)
    return np.array([matrix.expectation_value(Pauli(label[::-1])).real for label in paulis])


def entries(channel, names):
    """Transfer-matrix entries named `INPUT -> OUTPUT`."""
    matrix = PTM(channel).data.real

    def index(label):
        return sum("IXYZ".index(letter) << 2 * k for k, letter in enumerate(label))

    return np.array([matrix[index(n.split()[2]), index(n.split()[0])] for n in names])


def holds(result, true):
    return bool(np.all((result.columns.low <= true + 1e-9) & (true - 1e-9 <= result.columns.high)))


def assert_within(result, true, epsilon):
    """The promise of an epsilon run. With delta = 1e-6, no seed should break it."""
    rows = result.columns
    assert holds(result, true)
    assert np.all(np.abs(rows.value - true) <= epsilon + rows.systematic + 1e-9)
    assert np.all(rows.high - rows.low <= 2 * epsilon + rows.systematic + 1e-9)
    assert result.calibrated or not rows.systematic.any()
    assert result.warnings == ()


def assert_near(estimate, true, epsilon):
    """The same for one number."""
    sides = estimate.high - estimate.value, estimate.value - estimate.low
    assert estimate.low - 1e-9 <= true <= estimate.high + 1e-9
    assert max(sides) <= epsilon + estimate.systematic + 1e-9
    assert sum(sides) <= 2 * epsilon + estimate.systematic + 1e-9
