"""The chance of every outcome of a block's circuits, for a Hamiltonian of a few qubits.

An outcome's number has two bits for each qubit, the reference's first, and qubit 0 highest.
"""

import math

import numpy as np
from scipy.linalg import hadamard

from bellscope.arrays import Array, Bytes, Complexes, Floats, Ints
from bellscope.circuits.gates import basis_change, bell_measurement
from bellscope.circuits.library import product
from bellscope.circuits.noise import pauli_matrix
from bellscope.dynamics.jumps import Jumps
from bellscope.dynamics.model import Model
from bellscope.paulis.dense import traces_of
from bellscope.paulis.lists import PauliList

_JUMPS = np.array([[[0, 1], [0, 0]], [[0, 0], [1, 0]], [[0.5**0.5, 0], [0, -(0.5**0.5)]]])
"""The jump operators of `model.RATES`."""
_NODES, _NODE_WEIGHTS = np.polynomial.legendre.leggauss(4)
"""Quadrature over the moment of a jump. Four nodes, chosen by hand, are exact to degree 7."""


def pair_rotations(codes: Bytes, undo_pairs: bool) -> list[Complexes]:
    """What a setting does to each reference qubit and its partner before they are read."""
    undo = product(bell_measurement(1), 2) if undo_pairs else np.eye(4)
    return [product(basis_change(pair.tolist()), 2) @ undo for pair in codes.reshape(2, -1).T]


def _kron(factors: list[Complexes]) -> Array:
    return np.kron(factors[0], _kron(factors[1:])) if factors else np.eye(1)


def outcome_bits(qubits: int) -> Bytes:
    """The shot that each outcome's number stands for."""
    digits = PauliList.all(qubits).codes
    return np.hstack([digits >> 1, digits & 1])


class Readout:
    """Settings that undo the Bell pairs, with the factor that noise puts on each parity."""

    def __init__(self, settings: Bytes, factors: Floats | None = None) -> None:
        self.qubits, self._factors = settings.shape[1] // 2, factors
        half, rotations = self.qubits // 2, [pair_rotations(codes, True) for codes in settings]
        self._left = np.array([_kron(pairs[:half]) for pairs in rotations])
        self._right = np.array([_kron(pairs[half:]).T for pairs in rotations])
        self._order = np.arange(4**self.qubits).reshape((2,) * 2 * self.qubits)
        axes = [axis for k in range(self.qubits) for axis in (self.qubits + k, k)]
        self._order = self._order.transpose(axes).reshape(4**half, -1)

    def amplitudes(self, matrices: Array) -> Array:
        """[matrix, setting, outcome], for the Choi state of each matrix."""
        states = matrices.reshape(len(matrices), -1)[:, None, self._order] / 2 ** (self.qubits / 2)
        left, right = (side.astype(states.dtype) for side in (self._left, self._right))
        return np.asarray((left @ states @ right).reshape(len(matrices), len(left), 4**self.qubits))

    def matrices(self, amplitudes: Array) -> Array:
        """The adjoint of `amplitudes`."""
        left, right = (m.conj().mT.astype(amplitudes.dtype) for m in (self._left, self._right))
        grids = amplitudes.reshape(*amplitudes.shape[:2], *self._order.shape)
        states = (left @ grids @ right).sum(axis=1)
        flat = states.reshape(len(states), -1)[:, np.argsort(self._order.ravel())]
        return np.asarray(flat.reshape(len(states), 2**self.qubits, -1) / 2 ** (self.qubits / 2))

    def blurred(self, chances: Array) -> Array:
        """Chances after measurement noise. This map is its own adjoint."""
        return chances if self._factors is None else self.scaled(chances, self._factors)

    def scaled(self, chances: Array, factors: Array) -> Array:
        """Chances whose parities, [setting, parity], are multiplied by these factors."""
        signs = hadamard(2**self.qubits, chances.dtype)
        parities = signs @ chances.reshape(*chances.shape[:-1], *signs.shape) @ signs
        scales = factors.reshape(*factors.shape[:-1], *signs.shape).astype(chances.dtype)
        changed = signs @ (parities * (scales / signs.size)) @ signs
        return np.asarray(changed.reshape(*changed.shape[:-2], signs.size))


class Evolution:
    """A model's outcomes after a time, with decay to first order, and their derivatives."""

    def __init__(self, model: Model, time: float, readout: Readout) -> None:
        self._model, self._time, self._readout = model, time, readout
        self._energies, self._states = np.linalg.eigh(model.hamiltonian)
        halves = np.exp(-0.5j * time * self._energies)
        gaps = np.subtract.outer(self._energies, self._energies)
        self._response = -1j * time * np.outer(halves, halves) * np.sinc(gaps * time / 2 / np.pi)
        self._amplitudes = readout.amplitudes(self._unitary(time)[None])[0]
        self.by_rate = np.concatenate([self._by_decay(), self.by_jumps(model.jumps)])
        self.chances = readout.blurred(np.abs(self._amplitudes) ** 2)
        self.chances += np.tensordot(model.dissipation, self.by_rate, 1)

    def by_term(self) -> Array:
        """[term, setting, outcome]: the derivatives by the model's coefficients."""
        terms, parts = self._model.terms, [np.zeros((0, *self.chances.shape), np.float32)]
        for first in range(0, len(terms), 64):
            matrices = np.array([pauli_matrix(codes) for codes in terms.codes[first : first + 64]])
            changes = self._readout.amplitudes(self._perturbed(matrices, self._response))
            derivatives = 2 * (changes * self._amplitudes.conj()).real.astype(np.float32)
            parts.append(self._readout.blurred(derivatives))
        return np.concatenate(parts)

    def by_any_pauli(self, weights: Array) -> Floats:
        """For each array of weights, the derivative of Σ weight·chance by all 4^n coefficients."""
        weighted = self._readout.blurred(weights) * self._amplitudes.astype(np.complex64)
        adjoints = self._perturbed(self._readout.matrices(weighted), self._response.conj())
        return 2 * traces_of(adjoints).real

    def _perturbed(self, matrices: Array, response: Complexes) -> Array:
        """The first-order change of exp(-iHt) if each matrix is added to H; or the adjoint map."""
        states = self._states.astype(np.complex64)
        inside = states.conj().T @ matrices.astype(np.complex64) @ states
        return np.asarray(states @ (inside * response.astype(np.complex64)) @ states.conj().T)

    def _unitary(self, time: float) -> Complexes:
        phases = np.exp(-1j * time * self._energies)
        return np.asarray(self._states * phases @ self._states.conj().T)

    def by_jumps(self, jumps: Jumps) -> Array:
        """[element, setting, outcome]: the derivatives by the sizes of these elements."""
        paulis, places = PauliList(np.vstack([jumps.first, jumps.second])).unique()
        operators = np.array([pauli_matrix(codes) for codes in paulis.codes])
        first, second = places.reshape(2, -1)
        return self._by_pairs(operators, first, second, np.where(jumps.imaginary, 1j, 1))

    def _by_decay(self) -> Array:
        qubits, count = self._readout.qubits, self._model.rates.size
        operators = np.array([
            np.kron(np.kron(np.eye(1 << k), jump), np.eye(1 << (qubits - 1 - k)))
            for k in range(count // 3)
            for jump in _JUMPS
        ])  # fmt: skip
        return self._by_pairs(operators, np.arange(count), np.arange(count), np.ones(count))

    def _by_pairs(self, operators: Array, first: Ints, second: Ints, phases: Array) -> Array:
        """Derivatives by the rate of phase·AρB†, integrated over the moment of one jump."""
        changes = np.zeros((len(first), *self._amplitudes.shape), np.float32)
        if not len(first):
            return changes
        nodes = zip((1 + _NODES) / 2 * self._time, _NODE_WEIGHTS / 2 * self._time, strict=True)
        for node, weight in nodes:
            jumped = self._unitary(self._time - node) @ operators @ self._unitary(node)
            amplitudes = self._readout.amplitudes(jumped.astype(np.complex64))
            for change, a, b, phase in zip(changes, first, second, phases.tolist(), strict=True):
                change += weight * (phase * amplitudes[a] * amplitudes[b].conj()).real
        # Where no jump happens, its operators act like an imaginary part of the Hamiltonian.
        losses = phases[:, None, None] * operators[second].conj().mT @ operators[first]
        lost = self._readout.amplitudes(self._perturbed(losses + losses.conj().mT, self._response))
        changes += (lost * self._amplitudes.conj().astype(np.complex64)).imag / 2
        # The chance of no jump at all falls exponentially, not linearly.
        expected = max(self._model.jump_rate * self._time, 1e-9)
        return self._readout.blurred(changes * (-math.expm1(-expected) / expected))
