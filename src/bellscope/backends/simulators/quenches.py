"""Sample circuits with product inputs, by evolving each input and never a Choi state."""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce
from operator import add
from typing import Any, Protocol

import numpy as np

from bellscope.arrays import Array, Bytes, Complexes, Floats, Ints, parts_of
from bellscope.backends.simulators.coherent import readout_rotations
from bellscope.backends.simulators.faults import Faults
from bellscope.circuits.products import EIGENSTATES, ProductMap, product_states
from bellscope.paulis.lists import PauliList
from bellscope.runs.blocks import Block
from bellscope.runs.shots import pack

_AMPLITUDES_AT_ONCE = 1 << 19
_SPLITTING = 1e-10
"""Equal eigenvalues are split by this part of the largest rate, to keep their vectors apart."""


class Evolver(Protocol):
    is_quick: bool
    """Whether each faulty input can be evolved apart."""

    def bits(
        self, time: float, inputs: Array, rotations: Array, counts: Ints, rng: np.random.Generator
    ) -> Bytes:
        """[shot, qubit], from each circuit's [qubit, amplitude] and its rotations before Z."""


def sample_quenches(
    evolver: Evolver, block: Block, faults: Faults, entering: Bytes | None, rng: np.random.Generator
) -> Bytes:
    """Packed shots. `entering` has, for each shot, the inputs that an error has flipped."""
    assert block.inputs is not None
    letters, rotations = block.bases[:, : block.wires], readout_rotations(block, faults)
    time, inputs = block.time or 0.0, EIGENSTATES[letters, block.inputs]
    if entering is None:
        return pack(evolver.bits(time, inputs, rotations, block.shots, rng))
    circuit = np.repeat(np.arange(len(block)), block.shots)
    if evolver.is_quick:
        kind = PauliList(np.hstack([circuit[:, None].view(np.uint8), entering])).unique()[1]
        first = np.unique(kind, return_index=True)[1]
        rows = circuit[first]
        inputs = EIGENSTATES[letters[rows], block.inputs[rows] ^ entering[first]]
    else:
        # A tilt in a random direction is the same mixed input. Each circuit gets one, and for half
        # of its shots the opposite one.
        kind = 2 * circuit + rng.integers(0, 2, len(circuit))
        rows, chance = np.repeat(np.arange(len(block)), 2), entering.mean()
        phases = np.exp(2j * np.pi * rng.random(letters.shape))[rows, :, None]
        phases[1::2] *= -1
        flipped = EIGENSTATES[letters, 1 - block.inputs][rows]
        inputs = np.sqrt(1 - chance) * inputs[rows] + np.sqrt(chance) * phases * flipped
    found = evolver.bits(time, inputs, rotations[rows], np.bincount(kind, None, len(rows)), rng)
    return pack(found[np.argsort(np.argsort(kind, kind="stable"))])


class Trajectories:
    """State vectors that jump at random moments, as the jump operators (sparse) make them.

    Moments are drawn at the largest rate that any state has, and most come to nothing.
    """

    is_quick = True

    def __init__(self, hamiltonian: Complexes, jumps: Sequence[Any]) -> None:
        self._jumps, self._rate = [jump.astype(np.complex64) for jump in jumps], 0.0
        if not jumps:
            energies, self._right = np.linalg.eigh(hamiltonian)
            self._exponents, self._left = -1j * energies, self._right.conj().T
            return
        loss = reduce(add, (jump.conj().T @ jump for jump in jumps)).toarray()
        self._rate = float(np.linalg.eigvalsh(loss)[-1])
        splitting = np.diag(np.sqrt(np.linspace(0, 1, len(loss)))) * _SPLITTING * self._rate
        self._exponents, self._right = np.linalg.eig(-1j * hamiltonian - loss / 2 - splitting)
        self._left = np.linalg.inv(self._right)

    def bits(
        self, time: float, inputs: Array, rotations: Array, counts: Ints, rng: np.random.Generator
    ) -> Bytes:
        circuit = np.repeat(np.arange(len(counts)), counts)
        first = rng.exponential(1 / (self._rate or 1e-300), len(circuit))
        quiet, outcomes = first >= time, np.empty(len(circuit), np.int64)
        shared = np.bincount(circuit[quiet], None, len(counts))
        step, found = max(_AMPLITUDES_AT_ONCE // len(self._right), 1), []
        for rows in parts_of(len(counts), step):
            states = self._evolved(product_states(inputs[rows]), np.array([time]))
            found.append(_outcomes(states, rotations[rows], shared[rows], rng))
        outcomes[quiet] = np.concatenate(found)
        others = np.flatnonzero(~quiet)
        for shots in (others[part] for part in parts_of(len(others), step)):
            starts = product_states(inputs[circuit[shots]]).astype(np.complex64)
            states = self._with_jumps(starts, first[shots], time, rng)
            outcomes[shots] = _outcomes(states, rotations[circuit[shots]], np.ones_like(shots), rng)
        return as_bits(outcomes, inputs.shape[1])

    def _evolved(self, states: Array, spans: Floats) -> Array:
        # The slowest decay is divided out, so that nothing underflows.
        growth = np.exp(np.outer(spans, self._exponents - self._exponents.real.max()))
        left, right, growth = (m.astype(states.dtype) for m in (self._left, self._right, growth))
        states = states @ left.T * growth @ right.T
        return np.asarray(states / np.linalg.norm(states, axis=1, keepdims=True))

    def _with_jumps(
        self, states: Array, first: Floats, time: float, rng: np.random.Generator
    ) -> Array:
        left, spans, rows = np.full(len(states), time), first, np.arange(len(states))
        while len(rows):
            states[rows] = self._evolved(states[rows], np.minimum(spans, left[rows]))
            left[rows] -= spans
            rows = rows[left[rows] > 0]
            now, draws = np.ascontiguousarray(states[rows].T), rng.random(len(rows)) * self._rate
            for jump in self._jumps:
                after = jump @ now
                rates = np.sum(after.real**2 + after.imag**2, axis=0)
                struck = (draws >= 0) & (draws < rates)
                states[rows[struck]] = (after[:, struck] / np.sqrt(rates[struck])).T
                draws -= rates
            spans = rng.exponential(1 / self._rate, len(rows))
        return states


def _outcomes(states: Array, rotations: Array, counts: Ints, rng: np.random.Generator) -> Ints:
    chances = np.abs(ProductMap(rotations)(states)).astype(np.float64) ** 2
    # Row j's running sums go from j to j + 1, so that one search serves all rows.
    running = np.cumsum(chances / chances.sum(axis=1, keepdims=True))
    row, size = np.repeat(np.arange(len(counts)), counts), chances.shape[1]
    places = np.searchsorted(running, row + rng.random(len(row)), side="right")
    return np.asarray(np.clip(places - row * size, 0, size - 1))


def as_bits(outcomes: Ints, qubits: int) -> Bytes:
    """Qubit 0 is an outcome's highest bit."""
    return np.asarray(outcomes[:, None] >> np.arange(qubits)[::-1] & 1, np.uint8)
