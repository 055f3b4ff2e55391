"""Gates that prepare a state vector.

Qiskit's `StatePreparation` is not used: in 2.6 it silently prepares another state from some vectors
with errors near 1e-7, as single precision leaves them.
"""

import numpy as np

from bellscope.arrays import Array
from bellscope.circuits.gates import Gate
from bellscope.kernels.sampling import walsh_hadamard

_NEGLIGIBLE_ANGLE = 1e-14  # Chosen by hand, just above rounding error.


def preparation(vector: Array) -> list[Gate]:
    """Gates that take |0...0> to `vector` up to a phase, with fewer than 2^(n+1) cx.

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
            *_multiplexed_rotation("ry", 2 * np.arctan2(one, zero), qubits),
            *_multiplexed_rotation("rz", phases[:, 1] - phases[:, 0], qubits),
        ]
        vector = np.hypot(zero, one) * np.exp(1j * phases.mean(axis=1))
    return gates


def _multiplexed_rotation(name: str, angles: Array, qubits: tuple[int, ...]) -> list[Gate]:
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
