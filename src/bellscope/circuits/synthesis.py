"""Spell a unitary matrix in u3, ry, rz and cx, by the quantum Shannon decomposition."""

import numpy as np

from bellscope.arrays import Array
from bellscope.circuits.gates import Gate


def synthesize(matrix: Array, qubits: tuple[int, ...]) -> list[Gate]:
    """Gates whose product is `matrix` up to a phase. They are exact, but not the fewest."""
    if len(qubits) == 1:
        return [Gate("u3", qubits, _euler_angles(matrix))]
    # Few subjects hold a matrix, and SciPy is slow to import.
    from scipy.linalg import cossin

    half = len(matrix) // 2
    after, angles, before = cossin(matrix, half, half, separate=True)
    return [
        *_selected(before[0], before[1], qubits),
        *_selected_rotation("ry", 2 * angles, qubits),
        *_selected(after[0], after[1], qubits),
    ]


def _euler_angles(matrix: Array) -> tuple[float, float, float]:
    top, bottom = matrix[:, 0] / np.sqrt(complex(np.linalg.det(matrix)))
    mean, half_gap = -float(np.angle(top)), float(np.angle(bottom))
    return 2 * float(np.arctan2(abs(bottom), abs(top))), mean + half_gap, mean - half_gap


def _selected(if_zero: Array, if_one: Array, qubits: tuple[int, ...]) -> list[Gate]:
    """One of two matrices on the other qubits, chosen by the first."""
    from scipy.linalg import schur

    # Unlike an eigensolver's, Schur vectors stay orthogonal where eigenvalues repeat.
    diagonal, after = schur(if_zero @ if_one.conj().T, output="complex")
    phases = np.angle(np.diag(diagonal))
    before = np.exp(0.5j * phases)[:, None] * (after.conj().T @ if_one)
    return [
        *synthesize(before, qubits[1:]),
        *_selected_rotation("rz", -phases, qubits),
        *synthesize(after, qubits[1:]),
    ]


def _selected_rotation(name: str, angles: Array, qubits: tuple[int, ...]) -> list[Gate]:
    """Rotate the first qubit by `angles[j]` where the others read j."""
    target, *controls = qubits
    steps = np.arange(len(angles))
    gray = steps ^ (steps >> 1)
    parts = (-1.0) ** np.bitwise_count(gray[:, None] & steps) @ angles / len(angles)
    gates = []
    for part, changed in zip(parts.tolist(), (gray ^ np.roll(gray, -1)).tolist(), strict=True):
        control = controls[-changed.bit_length()]
        gates += [Gate(name, (target,), (part,)), Gate("cx", (control, target))]
    return gates
