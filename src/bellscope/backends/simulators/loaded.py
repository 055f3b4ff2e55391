"""A simulated chip with a subject in its slot.

A shot is an outcome of the circuit without its random errors, with the bits that those errors flip.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import lru_cache
from typing import Protocol

import numpy as np

from bellscope.arrays import Bytes, Floats, Ints
from bellscope.backends.simulators import coherent, flips
from bellscope.backends.simulators.exact import ExactCopy
from bellscope.backends.simulators.faults import Faults
from bellscope.backends.simulators.quenches import Evolver, sample_quenches
from bellscope.backends.simulators.readout import misread
from bellscope.backends.simulators.stabilizer import calibration_shots
from bellscope.circuits.gates import Gate
from bellscope.paulis.lists import PauliList, Z
from bellscope.runs.blocks import Block
from bellscope.runs.sequences import sequence_of
from bellscope.runs.shots import pack, row_bytes, unpack

# Chosen by hand, trading memory for repeated work. A round's wait calibrations come back to the
# times of its data, and a state is worked out anew for each set of qubits that start in 1.
_TIMES_KEPT = 4
_COPIES_KEPT = 64


class Copy(Protocol):
    """One copy of what is measured."""

    def sample(self, block: Block, rng: np.random.Generator) -> Bytes:
        """The block's packed shots, without the twirl and without noise outside the subject."""


class Loaded:
    """`make_copy` takes the qubits of a state that start in 1, and a Hamiltonian's time.

    Errors pass through a subject's `clifford` gates, if it has such, and so need no new copy.
    An `evolver` takes a Hamiltonian's product inputs, in place of its Choi state.
    """

    def __init__(
        self,
        faults: Faults,
        qubits: int,
        choi: bool,
        make_copy: Callable[[tuple[int, ...], float | None], Copy],
        clifford: tuple[Gate, ...] | None = None,
        evolver: Callable[[], Evolver] | None = None,
    ) -> None:
        self._faults, self._clifford, self._choi = faults, clifford, choi
        self._evolver = evolver
        self._width = qubits * (1 + choi)
        self.copy = lru_cache(_TIMES_KEPT if choi else _COPIES_KEPT)(make_copy)

    def sample(
        self,
        block: Block,
        rows: Ints,
        counts: Ints,
        rng: np.random.Generator,
        lateness: Floats | None = None,
    ) -> Bytes:
        """`counts[j]` packed shots of circuit `rows[j]`, then those of the next, as measured.

        `lateness` says how much of its round has run before each circuit, from 0 to 1.
        """
        block = _part(block, np.asarray(rows, np.int64), np.asarray(counts, np.int64))
        if not block.shots.sum():
            return np.zeros((0, row_bytes(block.wires)), np.uint8)
        faults, sequence = self._faults, sequence_of(block.take(np.s_[:1]))
        shots, entering = flips.random_errors(
            block, faults, sequence, self._clifford, self._width, rng
        )
        if sequence.shape == "calibration":
            shots ^= self._of_calibration(block, rng)
        else:
            quick = self._of_wait if sequence.shape == "wait" else self._of_subject
            shots ^= quick(block, entering, rng)
        misread(shots, block, faults, np.zeros(len(block)) if lateness is None else lateness, rng)
        return shots

    def _of_subject(self, block: Block, entering: Bytes | None, rng: np.random.Generator) -> Bytes:
        """`entering` has, for each shot, the qubits that each call of the subject finds flipped."""
        if self._evolver is not None and block.inputs is not None:
            return sample_quenches(self._evolver(), block, self._faults, entering, rng)
        if entering is None:
            return self._of_copies(block, [()] * block.copies, rng)
        shots = np.empty((len(entering), row_bytes(block.wires)), np.uint8)
        row_of_shot = np.repeat(np.arange(len(block)), block.shots)
        if block.inputs is not None:
            # A flipped input is another circuit of the same setting.
            keys = np.hstack([row_of_shot[:, None].view(np.uint8), entering])
            kinds, kind = PauliList(keys).unique()
            rows, flipped = kinds.codes[:, :8].copy().view(np.int64).ravel(), kinds.codes[:, 8:]
            varied = _part(block, rows, np.bincount(kind))
            varied = replace(varied, inputs=block.inputs[rows] ^ flipped)
            shots[np.argsort(kind, kind="stable")] = self._of_copies(varied, [()], rng)
            return shots
        for pattern, chosen in _groups(entering):
            firsts = flips.setting_starts(row_of_shot[chosen, None])
            starts = [tuple(np.flatnonzero(p).tolist()) for p in np.split(pattern, block.copies)]
            part = _part(block, row_of_shot[chosen[firsts]], np.diff(firsts, append=len(chosen)))
            shots[chosen] = self._of_copies(part, starts, rng)
        return shots

    def _of_copies(
        self, block: Block, flipped: list[tuple[int, ...]], rng: np.random.Generator
    ) -> Bytes:
        copies = [self.copy(qubits, block.time) for qubits in flipped]
        exact = [copy for copy in copies if isinstance(copy, ExactCopy)]
        if self._faults.is_coherent:
            return coherent.subject_shots(block, self._faults, exact, rng)
        if flipped[0] == flipped[-1]:
            return copies[0].sample(block, rng) ^ flips.twirl_flips(block)
        return exact[0].sample(block, rng, partner=exact[1]) ^ flips.twirl_flips(block)

    def _of_calibration(self, block: Block, rng: np.random.Generator) -> Bytes:
        if self._faults.is_coherent:
            return coherent.calibration_shots(block, self._faults, rng)
        return calibration_shots(block, rng) ^ flips.twirl_flips(block)

    def _of_wait(self, block: Block, entering: Bytes | None, rng: np.random.Generator) -> Bytes:
        """The subject acts on |0...0> while the other wires wait."""
        size = len(block.slot)
        alone = Block(
            np.full((len(block), self._width), Z, np.uint8),
            block.shots,
            choi=self._choi,
            frames=None if block.frames is None else block.frames[:, block.slot],
            inputs=np.zeros((len(block), size), np.uint8) if self._choi else None,
            time=block.time,
        )
        bits = unpack(self._of_calibration(block, rng), block.wires)
        bits[:, block.slot] = unpack(self._of_subject(alone, entering, rng), size)
        return pack(bits)


def _part(block: Block, rows: Ints, counts: Ints) -> Block:
    return replace(block.take(rows), shots=counts)


def _groups(patterns: Bytes) -> Iterator[tuple[Bytes, Ints]]:
    """Each distinct row, in sorted order, with the places where it stands."""
    packed = pack(patterns)
    order = np.lexsort(packed.T)
    groups = np.split(order, flips.setting_starts(packed[order])[1:])
    return ((patterns[chosen[0]], chosen) for chosen in groups)
