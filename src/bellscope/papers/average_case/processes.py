"""Processes from bit strings to states, whose input and output sizes may differ."""

from collections.abc import Mapping, Sequence

import numpy as np

from bellscope.answers.predicting import read_observable
from bellscope.arrays import Array, Complexes, Floats
from bellscope.backends.simulators.limits import MAX_MIXED_WIDTH
from bellscope.circuits.evolution import density_matrix, effective, state_vector
from bellscope.circuits.gates import Circuit, pauli_gates
from bellscope.circuits.library import is_unitary
from bellscope.errors import InputError
from bellscope.formats.circuits import read_subject
from bellscope.formats.circuits.channels import TOLERANCE
from bellscope.paulis.dense import matrix_of_sum


class Process:
    """A circuit, a unitary or a list of Kraus matrices. Qubit 0 is the first tensor factor.

    Input bit k goes to qubit k, and a circuit's further qubits start in |0>. `outputs` lists the
    qubits that come out, and the others are discarded.
    """

    def __init__(self, source: object, outputs: Sequence[int] | None = None) -> None:
        self._map: Circuit | Complexes
        if isinstance(source, list | tuple | np.ndarray):
            self._map = _kraus(source)
            self._width, self.inputs = (size.bit_length() - 1 for size in self._map.shape[1:])
        else:
            self._map = read_subject(source, "channel")
            self._width = self.inputs = self._map.qubits
        if max(self._width, self.inputs) > MAX_MIXED_WIDTH:
            raise InputError(f"a process has at most {MAX_MIXED_WIDTH} qubits; use fewer")
        self._kept = list(range(self._width) if outputs is None else outputs)
        if not 0 < len(self._kept) == len(set(self._kept) & set(range(self._width))):
            raise InputError(
                f"outputs must list different qubits from 0 to {self._width - 1}; got {outputs}"
            )
        self.outputs = len(self._kept)

    def chances(self, bits: str, eigenvectors: Complexes) -> Floats:
        """The chance of each eigenvector of the observable, in the output for this input."""
        if len(eigenvectors) != 1 << self.outputs:
            raise InputError(
                f"this process gives {self.outputs} qubits, and the observable has "
                f"{len(eigenvectors).bit_length() - 1}. Give all processes one output size"
            )
        vectors = self._output(bits).reshape((-1,) + (2,) * self._width)
        kept = np.moveaxis(vectors, [1 + k for k in self._kept], range(-self.outputs, 0))
        amplitudes = kept.reshape(-1, len(eigenvectors)) @ eigenvectors.conj()
        chances = (np.abs(amplitudes) ** 2).sum(axis=0)
        return np.asarray(chances / chances.sum())

    def _output(self, bits: str) -> Complexes:
        """Rows whose projectors add up to the output state."""
        fits = len(bits) <= self.inputs and isinstance(self._map, Circuit)
        if not fits and len(bits) != self.inputs:
            raise InputError(
                f"the input {bits} has {len(bits)} bits, and this process takes {self.inputs}. "
                "Give all processes and inputs one size"
            )
        if not isinstance(self._map, Circuit):
            return self._map[:, :, int(bits, 2)]
        steps = effective([*pauli_gates(map(int, bits)), *self._map.gates])
        if all(map(is_unitary, steps)):
            return state_vector(steps, self._width)
        weights, vectors = np.linalg.eigh(density_matrix(steps, self._width))
        return np.asarray((vectors * np.sqrt(np.maximum(weights, 0))).T)


def read_spectrum(source: object, qubits: int) -> tuple[Floats, Complexes]:
    """The eigenvalues and eigenvectors of a Pauli sum or a matrix, whose norm is at most 1."""
    values, vectors = np.linalg.eigh(matrix_of_sum(read_observable(source, qubits)))
    if (norm := np.abs(values).max()) > 1 + TOLERANCE:
        raise InputError(f"the observable's norm is {norm:.4g}, and at most 1 fits. Divide by it")
    return np.clip(values, -1, 1), vectors


def read_distribution(source: object, bits: int) -> tuple[list[str], Floats]:
    """The inputs that can occur, and their chances. `None` is uniform on `bits` bits."""
    if source is None:
        source = {f"{x:0{bits}b}": 0.5**bits for x in range(1 << bits)}
    if not isinstance(source, Mapping) or not source:
        raise InputError("give the inputs as chances of bit strings, such as {'01': 0.25, ...}")
    for key in source:
        check_bits(key, len(str(next(iter(source)))))
    chances = np.array(list(source.values()))
    numeric = chances.ndim == 1 and chances.dtype.kind in "iuf"
    if not (numeric and (chances >= 0).all() and abs(chances.sum() - 1) <= TOLERANCE):
        raise InputError("the inputs' chances must be 0 or more, and add up to 1")
    inputs = [key for key, chance in source.items() if chance > 0]
    return inputs, chances[chances > 0] / chances.sum()


def check_bits(bits: object, size: int) -> str:
    if not isinstance(bits, str) or len(bits) != size or not bits or set(bits) - set("01"):
        raise InputError(f"{bits!r} is not an input. Give a string of {size} bits, qubit 0 first")
    return bits


def _kraus(source: Sequence[object] | Array) -> Complexes:
    try:
        operators = np.array(source, np.complex128, ndmin=3)
    except (TypeError, ValueError):
        raise InputError("Kraus matrices must hold numbers, and all have one shape") from None
    if operators.ndim != 3 or any(n < 2 or n.bit_count() != 1 for n in operators.shape[1:]):
        raise InputError(
            f"an array of shape {operators.shape} is not a process. Give a list of Kraus "
            "matrices, each 2^m by 2^n for n qubits in and m out"
        )
    stacked = operators.reshape(-1, operators.shape[2])
    gap = np.abs(stacked.conj().T @ stacked - np.eye(stacked.shape[1])).max()
    if not gap <= TOLERANCE:
        raise InputError(
            f"the map is not trace preserving: the sum of K†K differs from the identity by "
            f"{gap:.2g}. Give all the Kraus operators, at full precision"
        )
    return operators
