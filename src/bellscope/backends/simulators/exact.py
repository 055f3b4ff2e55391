"""Sample a copy whose state vector or density matrix is known, under a perfect measurement.

States are given with qubit 0 as the first tensor factor, and held with qubit k as bit k of the
index, so that an index is a shot.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cached_property, lru_cache, partial
from typing import Self

import numpy as np
import stim

from bellscope.arrays import Array, Bytes, Complexes, Floats, Ints
from bellscope.backends.simulators.flips import setting_starts
from bellscope.circuits.evolution import multiply
from bellscope.circuits.gates import Gate, placed
from bellscope.circuits.library import matrix_of
from bellscope.circuits.products import TO_Z
from bellscope.circuits.stim_spelling import stim_circuit
from bellscope.kernels import sampling
from bellscope.kernels.workers import cores, on_threads
from bellscope.runs.blocks import Block
from bellscope.runs.shots import row_bytes

_WORK_FOR_THREADS = 1 << 20
"""Amplitudes times circuits. Chosen by hand: less work does not repay starting threads."""
_NEGLIGIBLE_WEIGHT = 1e-10
"""Chosen by hand: above the rounding of an eigenvalue, and below what any shots could show."""

Kernel = Callable[..., None]


class ExactCopy(ABC):
    """The state of one copy: the subject's state, or its Choi state."""

    def __init__(self, size: int) -> None:
        self.width = size.bit_length() - 1
        self._reversal = np.arange(size).reshape((2,) * self.width).T.ravel()

    def sample(self, block: Block, rng: np.random.Generator, partner: Self | None = None) -> Bytes:
        """Packed shots, without the twirl and without noise outside the subject.

        `partner` is the other copy of a Bell measurement, where the two differ.
        """
        if block.copies == 2:
            outcomes = self._bell_outcomes(int(block.shots.sum()), partner or self, rng)
        else:
            bases = np.require(block.bases, np.uint8, ["C", "W"])
            held, given = self.width - block.wires, block.reference_bits()
            first = setting_starts(np.hstack([bases, given]))
            groups, counts = (bases[first], given[first]), np.add.reduceat(block.shots, first)
            gates = tuple(placed(block.gates, tuple(range(held, self.width))))
            outcomes = draw(self._local_kernel(gates), groups, counts, self.width, rng)
        return as_shots(outcomes, block.wires)

    @property
    @abstractmethod
    def ensemble(self) -> Complexes:
        """Vectors, one in each row, whose projectors add up to the state."""

    @abstractmethod
    def _bell_outcomes(self, shots: int, partner: Self, rng: np.random.Generator) -> Ints:
        """Independent two-copy shots."""

    @abstractmethod
    def _local_kernel(self, gates: tuple[Gate, ...]) -> Kernel:
        """The kernel that reads the copy in local bases after `gates`."""


class PureCopy(ExactCopy):
    def __init__(self, vector: Complexes) -> None:
        super().__init__(len(vector))
        self._vector = np.asarray(vector, np.complex128)[self._reversal]
        self._running = np.cumsum(np.abs(self._vector) ** 2)

    @property
    def ensemble(self) -> Complexes:
        return self._vector[None]

    def _bell_outcomes(self, shots: int, partner: Self, rng: np.random.Generator) -> Ints:
        # The partners' bits are the XOR of the two copies, each read in the Z basis.
        shifts = draw_indices(self._running, shots, rng)
        shifts ^= draw_indices(partner._running, shots, rng)
        distinct, counts = np.unique(shifts, return_counts=True)
        vectors = self._vector, partner._vector
        kernel = partial(sampling.draw_shifted_products, *vectors, partner is self)
        outcomes = shifts << self.width
        # A stable sort of short integers is a radix sort.
        order = np.argsort(shifts.astype(np.uint16), kind="stable")
        outcomes[order] |= draw(kernel, (distinct,), counts, self.width, rng)
        return outcomes

    def _local_kernel(self, gates: tuple[Gate, ...]) -> Kernel:
        vector = self._vector.copy()
        for gate in gates:
            multiply(vector, matrix_of(gate), [self.width - 1 - k for k in gate.qubits])
        return partial(sampling.draw_rotated, vector, TO_Z)


class MixedCopy(ExactCopy):
    def __init__(self, density: Complexes) -> None:
        super().__init__(len(density))
        self._density, order, index = density, self._reversal, np.arange(len(density))
        self._means = np.ascontiguousarray(density[order, order[index[:, None] ^ index]], complex)
        """Entry [x, z] is the expectation of X^x Z^z, once transformed."""
        sampling.transform_rows(self._means)

    @cached_property
    def ensemble(self) -> Complexes:
        weights, vectors = np.linalg.eigh(self._density)
        kept = weights > _NEGLIGIBLE_WEIGHT
        return np.ascontiguousarray((vectors[:, kept] * np.sqrt(weights[kept]))[self._reversal].T)

    @cached_property
    def _running(self) -> Floats:
        return self._running_beside(self)

    def _running_beside(self, partner: Self) -> Floats:
        # XZ is -iY, so the product has the sign that Y has in a Bell measurement.
        chances = (self._means.T * partner._means.T).real.flatten()
        sampling.walsh_hadamard(chances)
        return np.cumsum(np.maximum(chances, 0))

    def _bell_outcomes(self, shots: int, partner: Self, rng: np.random.Generator) -> Ints:
        running = self._running if partner is self else self._running_beside(partner)
        return draw_indices(running, shots, rng)

    def _local_kernel(self, gates: tuple[Gate, ...]) -> Kernel:
        return partial(sampling.draw_from_means, self._means, *_observables(gates, self.width))


def draw(
    kernel: Kernel, groups: tuple[Array, ...], counts: Ints, width: int, rng: np.random.Generator
) -> Ints:
    """Run a kernel of `kernels.sampling`, on all cores if there is enough to do."""
    starts = np.concatenate([[0], np.cumsum(counts)]).astype(np.int64)
    uniforms = rng.random(starts[-1])
    drawn = np.empty(len(uniforms), np.int64)
    parts = cores() if len(counts) << width > _WORK_FOR_THREADS else 1

    def work(part: int) -> None:
        first, last = len(counts) * part // parts, len(counts) * (part + 1) // parts
        arrays = [array[first:last] for array in groups]
        kernel(*arrays, sampling.Draws(starts[first : last + 1], uniforms, drawn))

    on_threads(work, range(parts))
    return drawn


def as_shots(outcomes: Ints, wires: int) -> Bytes:
    return outcomes.astype("<u4").view(np.uint8).reshape(-1, 4)[:, : row_bytes(wires)]


def draw_indices(running: Floats, shots: int, rng: np.random.Generator) -> Ints:
    """Draw from the distribution that has these running sums."""
    places = np.searchsorted(running[:-1], rng.random(shots) * running[-1], side="right")
    return np.asarray(places, np.int64)


@lru_cache(maxsize=16)
def _observables(gates: tuple[Gate, ...], width: int) -> tuple[Ints, Complexes]:
    """What each letter on each wire measures before `gates`, as a factor times X^x Z^z."""
    undo = stim.Tableau.from_circuit(stim_circuit([Gate("id", (width - 1,)), *gates])).inverse()
    words, factors = np.zeros((width, 4, 2), np.int64), np.ones((width, 4), np.complex128)
    weights = 1 << np.arange(width)
    for wire in range(width):
        for code, output in enumerate((undo.x_output, undo.y_output, undo.z_output), 1):
            pauli = output(wire)
            x, z = (int(bits @ weights) for bits in pauli.to_numpy())
            words[wire, code] = x, z
            factors[wire, code] = pauli.sign * 1j ** (x & z).bit_count()
    return words, factors
