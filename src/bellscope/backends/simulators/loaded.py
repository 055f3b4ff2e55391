"""A simulated chip with a subject in its slot.

A shot is an outcome of the circuit without its random errors, with the bits that those errors flip,
as the readout then reports it.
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
from bellscope.backends.simulators.readout import misread
from bellscope.backends.simulators.stabilizer import calibration_shots
from bellscope.circuits.gates import Gate
from bellscope.paulis.lists import PauliList, Z
from bellscope.runs.blocks import Block
from bellscope.runs.shots import pack, row_bytes, unpack

_TIMES_KEPT = 4
"""A round's wait calibrations come back to the times of its data."""
_COPIES_KEPT = 64
"""A state is worked out anew for each set of qubits that start in 1."""


class Copy(Protocol):
    """One copy of what is measured."""

    def sample(self, block: Block, rows: Ints, counts: Ints, rng: np.random.Generator) -> Bytes:
        """Packed shots, without the twirl and without noise outside the subject."""


class Loaded:
    """`make_copy` takes the qubits of a state that start in 1, and a Hamiltonian's time.

    Errors pass through a subject's `clifford` gates, if it has such, and so need no new copy.
    """

    def __init__(
        self,
        faults: Faults,
        qubits: int,
        choi: bool,
        make_copy: Callable[[tuple[int, ...], float | None], Copy],
        clifford: tuple[Gate, ...] | None = None,
    ) -> None:
        self._faults, self._clifford, self._choi = faults, clifford, choi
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
        rows, counts = np.asarray(rows, np.int64), np.asarray(counts, np.int64)
        if not counts.sum():
            return np.zeros((0, row_bytes(block.wires)), np.uint8)
        shots, entering = flips.random_errors(
            block, rows, counts, self._faults, self._clifford, self._width, rng
        )
        if block.source == "subject":
            shots ^= self._of_subject(block, rows, counts, entering, rng)
        elif block.source == "wait":
            shots ^= self._of_wait(block, rows, counts, entering, rng)
        else:
            shots ^= self._of_calibration(block, rows, counts, rng)
        late = np.zeros(len(rows)) if lateness is None else lateness
        misread(shots, block.wires, self._faults, late, counts, rng)
        return shots

    def _of_subject(
        self,
        block: Block,
        rows: Ints,
        counts: Ints,
        entering: Bytes | None,
        rng: np.random.Generator,
    ) -> Bytes:
        """`entering` has, for each shot, the qubits that each call of the subject finds flipped."""
        if entering is None:
            return self._of_copies(block, rows, counts, [()] * block.copies, rng)
        shots = np.empty((len(entering), row_bytes(block.wires)), np.uint8)
        row_of_shot = np.repeat(rows, counts)
        if block.inputs is not None:
            # A flipped input is another circuit of the same setting.
            keys = np.hstack([row_of_shot[:, None].view(np.uint8), entering])
            kinds, kind = PauliList(keys).unique()
            order, flipped = np.argsort(kind, kind="stable"), kinds.codes[:, 8:]
            own = block.take(kinds.codes[:, :8].copy().view(np.int64).ravel())
            assert own.inputs is not None
            own, sizes = replace(own, inputs=own.inputs ^ flipped), np.bincount(kind)
            shots[order] = self._of_copies(own, np.arange(len(own)), sizes, [()], rng)
            return shots
        for pattern, chosen in _groups(entering):
            own_rows = row_of_shot[chosen]
            firsts = np.flatnonzero(np.diff(own_rows, prepend=-1))
            starts = [tuple(np.flatnonzero(p).tolist()) for p in np.split(pattern, block.copies)]
            sizes = np.diff(firsts, append=len(chosen))
            shots[chosen] = self._of_copies(block, own_rows[firsts], sizes, starts, rng)
        return shots

    def _of_copies(
        self,
        block: Block,
        rows: Ints,
        counts: Ints,
        flipped: list[tuple[int, ...]],
        rng: np.random.Generator,
    ) -> Bytes:
        copies = [self.copy(own, block.time) for own in flipped]
        exact = [copy for copy in copies if isinstance(copy, ExactCopy)]
        if self._faults.is_coherent:
            return coherent.subject_shots(block, rows, counts, self._faults, exact, rng)
        if flipped[0] == flipped[-1]:
            shots = copies[0].sample(block, rows, counts, rng)
        else:
            shots = exact[0].sample(block, rows, counts, rng, partner=exact[1])
        return shots ^ flips.twirl_flips(block, rows, counts)

    def _of_calibration(
        self, block: Block, rows: Ints, counts: Ints, rng: np.random.Generator
    ) -> Bytes:
        if self._faults.is_coherent:
            return coherent.calibration_shots(block, rows, counts, self._faults, rng)
        return calibration_shots(block, rows, counts, rng) ^ flips.twirl_flips(block, rows, counts)

    def _of_wait(
        self,
        block: Block,
        rows: Ints,
        counts: Ints,
        entering: Bytes | None,
        rng: np.random.Generator,
    ) -> Bytes:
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
        bits = unpack(self._of_calibration(block, rows, counts, rng), block.wires)
        bits[:, block.slot] = unpack(self._of_subject(alone, rows, counts, entering, rng), size)
        return pack(bits)


def _groups(patterns: Bytes) -> Iterator[tuple[Bytes, Ints]]:
    """Each distinct row, in sorted order, with the places where it stands."""
    packed = pack(patterns)
    order = np.lexsort(packed.T)
    edges = np.flatnonzero((packed[order[1:]] != packed[order[:-1]]).any(axis=1)) + 1
    return ((patterns[chosen[0]], chosen) for chosen in np.split(order, edges))
