"""The named unitary gates. In a matrix, a gate's first qubit is the first tensor factor."""

from collections.abc import Callable, Iterable, Sequence
from functools import cache, partial
from typing import NamedTuple

import numpy as np
import stim

from bellscope.arrays import Array, Complexes
from bellscope.circuits.gates import Gate

DELAY_UNITS = ("dt", "s", "ms", "us", "ns", "ps")
"""A `delay` has two parameters: its duration, and the place of its unit here."""

PAULIS = np.array([[[1, 0], [0, 1]], [[0, 1], [1, 0]], [[0, -1j], [1j, 0]], [[1, 0], [0, -1]]])
_I, _X, _Y, _Z = PAULIS
_H = (_X + _Z) / np.sqrt(2)
_SX = np.array([[1 + 1j, 1 - 1j], [1 - 1j, 1 + 1j]]) / 2
_SWAP = np.eye(4)[[0, 2, 1, 3]]


class Definition(NamedTuple):
    qubits: int
    params: int
    matrix: Callable[..., Array]
    body: str = ""
    """The gate up to a phase, in OpenQASM on q0, q1, ... and p0, p1, ... It calls only gates
    without a body, which every dialect has."""


def _phase(angle: float) -> Array:
    return np.diag([1, np.exp(1j * angle)])


def _u(theta: float, phi: float, lam: float) -> Array:
    return np.asarray(_phase(phi) @ rotation(_Y, theta) @ _phase(lam))


def rotation(axis: Array, angle: float) -> Array:
    """exp(-i·angle·axis/2), for an axis that squares to the identity."""
    return np.asarray(np.cos(angle / 2) * np.eye(len(axis)) - 1j * np.sin(angle / 2) * axis)


def _controlled(target: Array) -> Array:
    return np.kron(np.diag([1, 0]), np.eye(len(target))) + np.kron(np.diag([0, 1]), target)


def _fixed(matrix: Array, body: str = "") -> Definition:
    return Definition(len(matrix).bit_length() - 1, 0, lambda: matrix, body)


def _rotation_about(axis: Array, body: str = "") -> Definition:
    return Definition(len(axis).bit_length() - 1, 1, partial(rotation, axis), body)


def _controlled_rotation(axis: Array, name: str, flip: str) -> Definition:
    body = f"{name}(p0/2) q1; {flip} q0,q1; {name}(-p0/2) q1; {flip} q0,q1;"
    return Definition(2, 1, lambda angle: _controlled(rotation(axis, angle)), body)


_CS = "t q0; t q1; cx q0,q1; tdg q1; cx q0,q1;"
_CP = "u1(p0/2) q0; u1(p0/2) q1; cx q0,q1; u1(-p0/2) q1; cx q0,q1;"
_CU = (
    "u1((p2+p1)/2) q0; u1((p2-p1)/2) q1; cx q0,q1; u3(-p0/2,0,-(p1+p2)/2) q1; cx q0,q1; "
    "u3(p0/2,p1,0) q1;"
)

_STANDARD = {
    "id": _fixed(_I),
    "x": _fixed(_X),
    "y": _fixed(_Y),
    "z": _fixed(_Z),
    "h": _fixed(_H),
    "s": _fixed(np.diag([1, 1j])),
    "sdg": _fixed(np.diag([1, -1j])),
    "t": _fixed(_phase(np.pi / 4)),
    "tdg": _fixed(_phase(-np.pi / 4)),
    "sx": _fixed(_SX, "sdg q0; h q0; sdg q0;"),
    "sxdg": _fixed(_SX.conj(), "s q0; h q0; s q0;"),
    "rx": _rotation_about(_X),
    "ry": _rotation_about(_Y),
    "rz": _rotation_about(_Z),
    "u1": Definition(1, 1, _phase),
    "p": Definition(1, 1, _phase, "u1(p0) q0;"),
    "u2": Definition(1, 2, partial(_u, np.pi / 2), "u3(pi/2,p0,p1) q0;"),
    "u3": Definition(1, 3, _u),
    "u": Definition(1, 3, _u, "u3(p0,p1,p2) q0;"),
    "r": Definition(
        1,
        2,
        lambda theta, phi: rotation(np.cos(phi) * _X + np.sin(phi) * _Y, theta),
        "u3(p0,p1-pi/2,pi/2-p1) q0;",
    ),
    "cx": _fixed(_controlled(_X)),
    "cy": _fixed(_controlled(_Y)),
    "cz": _fixed(_controlled(_Z)),
    "ch": _fixed(_controlled(_H), "ry(-pi/4) q1; cz q0,q1; ry(pi/4) q1;"),
    "cs": _fixed(np.diag([1, 1, 1, 1j]), _CS),
    "csdg": _fixed(np.diag([1, 1, 1, -1j]), "tdg q0; tdg q1; cx q0,q1; t q1; cx q0,q1;"),
    "csx": _fixed(_controlled(_SX), f"h q1; {_CS} h q1;"),
    "swap": _fixed(_SWAP, "cx q0,q1; cx q1,q0; cx q0,q1;"),
    "iswap": _fixed(_SWAP * [1, 1j, 1j, 1], "s q0; s q1; h q0; cx q0,q1; cx q1,q0; h q1;"),
    "dcx": _fixed(np.eye(4)[[0, 2, 3, 1]], "cx q0,q1; cx q1,q0;"),
    "ecr": _fixed(
        (np.kron(_X, _I) - np.kron(_Y, _X)) / np.sqrt(2), "s q0; rx(pi/2) q1; cx q0,q1; x q0;"
    ),
    "cp": Definition(2, 1, lambda angle: _controlled(_phase(angle)), _CP),
    "cu1": Definition(2, 1, lambda angle: _controlled(_phase(angle)), _CP),
    "crx": _controlled_rotation(_X, "rx", "cz"),
    "cry": _controlled_rotation(_Y, "ry", "cx"),
    "crz": _controlled_rotation(_Z, "rz", "cx"),
    "cu3": Definition(2, 3, lambda *angles: _controlled(_u(*angles)), _CU),
    "cu": Definition(
        2,
        4,
        lambda theta, phi, lam, gamma: _controlled(np.exp(1j * gamma) * _u(theta, phi, lam)),
        f"u1(p3) q0; {_CU}",
    ),
    "rxx": _rotation_about(np.kron(_X, _X), "cx q0,q1; rx(p0) q0; cx q0,q1;"),
    "ryy": _rotation_about(np.kron(_Y, _Y), "sdg q1; cx q0,q1; ry(p0) q0; cx q0,q1; s q1;"),
    "rzz": _rotation_about(np.kron(_Z, _Z), "cx q0,q1; rz(p0) q1; cx q0,q1;"),
    "rzx": _rotation_about(np.kron(_Z, _X), "cz q0,q1; rx(p0) q1; cz q0,q1;"),
    "ccx": _fixed(_controlled(_controlled(_X))),
    "ccz": _fixed(_controlled(_controlled(_Z)), "h q2; ccx q0,q1,q2; h q2;"),
    "cswap": _fixed(_controlled(_SWAP), "cx q2,q1; ccx q0,q1,q2; cx q2,q1;"),
}
QISKIT_NAMES = frozenset(_STANDARD)
"""The gates that Qiskit's standard library has under the same name."""

_RENAMED = {"I": "id", "S_DAG": "sdg", "SQRT_X": "sx", "SQRT_X_DAG": "sxdg"}
FROM_STIM = {
    name: _RENAMED.get(name, name.lower())
    for name, data in stim.gate_data().items()
    if data.is_unitary and not data.takes_pauli_targets
}
"""Each of Stim's gates stays one gate, so that it draws noise once."""


def gates_of_stim(circuit: stim.Circuit) -> tuple[Gate, ...]:
    """Translate a flat Stim circuit of plain unitary gates."""
    return tuple(
        Gate(FROM_STIM[instruction.name], tuple(target.value for target in group))
        for instruction in circuit
        for group in instruction.target_groups()
    )


def _stim_definition(name: str) -> Definition:
    qubits = 2 if stim.gate_data(name).is_two_qubit_gate else 1
    steps = gates_of_stim(stim.Circuit(f"{name} {'0 1' if qubits == 2 else '0'}").decomposed())
    calls = [f"{step.name} {','.join(f'q{k}' for k in step.qubits)};" for step in steps]
    # Stim's own matrices have single precision.
    matrix = cache(lambda: product(steps, qubits))
    return Definition(qubits, 0, matrix, " ".join(calls) or "id q0; id q1;")


LIBRARY = {ours: _stim_definition(name) for name, ours in FROM_STIM.items()} | _STANDARD


def flatten(matrices: Array) -> tuple[float, ...]:
    """The parameters of a `unitary` or `kraus` gate: each entry's real, then imaginary part."""
    return tuple(np.ascontiguousarray(matrices, np.complex128).view(np.float64).ravel().tolist())


def matrices_of(gate: Gate) -> Complexes:
    """Undo `flatten`."""
    size = 1 << len(gate.qubits)
    return np.array(gate.params, np.float64).view(np.complex128).reshape(-1, size, size)


def is_unitary(gate: Gate) -> bool:
    return gate.name in LIBRARY or gate.name == "unitary"


def matrix_of(gate: Gate) -> Complexes:
    """The matrix of a library gate or of a `unitary`."""
    if gate.name == "unitary":
        return np.asarray(matrices_of(gate)[0])
    return np.asarray(LIBRARY[gate.name].matrix(*gate.params), np.complex128)


def euler_angles(matrix: Array) -> tuple[float, float, float]:
    """The parameters of the u3 gate that equals a 2×2 unitary up to a phase."""
    top, bottom = matrix[:, 0] / np.sqrt(complex(np.linalg.det(matrix)))
    mean, half_gap = -float(np.angle(top)), float(np.angle(bottom))
    return 2 * float(np.arctan2(abs(bottom), abs(top))), mean + half_gap, mean - half_gap


def applied(matrix: Array, tensor: Array, axes: Sequence[int]) -> Complexes:
    """Multiply `matrix` into some axes of length 2."""
    count = len(axes)
    factors = matrix.reshape((2,) * 2 * count)
    result = np.tensordot(factors, tensor, (list(range(count, 2 * count)), list(axes)))
    return np.moveaxis(result, range(count), axes)


def product(gates: Iterable[Gate], qubits: int) -> Complexes:
    """The matrix of a sequence of unitary gates."""
    size = 1 << qubits
    tensor = np.eye(size, dtype=np.complex128).reshape((2,) * qubits + (size,))
    for gate in gates:
        tensor = applied(matrix_of(gate), tensor, gate.qubits)
    return tensor.reshape(size, size)


def equal_up_to_phase(first: Array, second: Array) -> bool:
    """Within 1e-10 in each entry: chosen by hand, well above the rounding of a gate product."""
    overlap = np.vdot(first, second)
    return bool(np.abs(first * np.exp(1j * np.angle(overlap)) - second).max() < 1e-10)
