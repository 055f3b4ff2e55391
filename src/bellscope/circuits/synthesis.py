"""Spell a unitary matrix, or the preparation of a state vector, in u3, ry, rz and cx."""

import numpy as np

from bellscope.arrays import Array
from bellscope.circuits.gates import Gate
from bellscope.kernels.sampling import walsh_hadamard

_NEGLIGIBLE_ANGLE = 1e-14


def synthesize(matrix: Array, qubits: tuple[int, ...]) -> list[Gate]:
    """The quantum Shannon decomposition of `matrix`: exact up to a phase, but not the shortest."""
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


def preparation(vector: Array) -> list[Gate]:
    """Gates that turn |0...0> into `vector` up to a phase, with fewer than 2^(n+1) cx.

    Each qubit is rotated to its state given the qubits before it. A real vector takes half as many.
    """
    gates: list[Gate] = []
    vector = vector / np.sign(vector[np.abs(vector).argmax()])
    for target in reversed(range(len(vector).bit_length() - 1)):
        qubits, pairs = (target, *range(target)), vector.reshape(-1, 2)
        # Phases stay within ±π/2, because ry can give an amplitude its sign.
        signs = np.where(pairs.real < 0, -1, 1)
        (zero, one), phases = (signs * np.abs(pairs)).T, np.angle(signs * pairs + 0.0)
        gates[:0] = [
            *_selected_rotation("ry", 2 * np.arctan2(one, zero), qubits),
            *_selected_rotation("rz", phases[:, 1] - phases[:, 0], qubits),
        ]
        vector = np.hypot(zero, one) * np.exp(1j * phases.mean(axis=1))
    return gates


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
    parts = np.array(angles, np.float64) / len(angles)
    walsh_hadamard(parts)
    steps = np.arange(len(angles))
    gray = steps ^ (steps >> 1)

    def flips(mask: int) -> list[Gate]:
        return [Gate("cx", (k, target)) for j, k in enumerate(controls[::-1]) if mask >> j & 1]

    # Each part acts while the target holds the parity of the controls in its mask.
    gates, held = [], 0
    for mask in gray[np.abs(parts[gray]) > _NEGLIGIBLE_ANGLE].tolist():
        gates += [*flips(held ^ mask), Gate(name, (target,), (float(parts[mask]),))]
        held = mask
    return gates + flips(held)
