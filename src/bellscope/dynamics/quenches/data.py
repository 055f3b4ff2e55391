"""A run's quenches, with their shots as histograms or as one- and two-qubit means."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations

import numpy as np

from bellscope.arrays import Array, Bytes, Floats
from bellscope.runs.blocks import Block
from bellscope.runs.record import Record
from bellscope.runs.shots import pack, unpack

# Chosen by hand. A variance from so many draws of all circuits is good to a few percent.
_NOISE_DRAWS, _MOST_DRAWS, _SHOTS_IN_A_DRAW = 6000, 400, 512
MANY_CIRCUITS = 3000
"""Beyond so many, circuits that differ only in their twirl's phases are pooled."""
_LEAST_SETTINGS = 40


@dataclass(frozen=True, eq=False)
class Quenches:
    """Arrays have a row for each circuit. Those at time 0 are calibrations."""

    inputs: Bytes
    """The letter of which each qubit starts in an eigenstate."""
    negative: Bytes
    """1 where its eigenvalue is -1."""
    bases: Bytes
    flips: Bytes
    """The bits that the twirl inverted before their readout. The shots have that undone."""
    times: Floats
    shots: Floats

    @classmethod
    def of(cls, blocks: Iterable[Block]) -> Quenches:
        parts = []
        for block in blocks:
            assert block.inputs is not None
            inputs, bases = np.hsplit(block.bases, 2)
            flips = np.zeros_like(bases) if block.flips is None else block.flips
            times = np.full(len(block), block.time or 0.0)
            parts.append((inputs, block.inputs, bases, flips, times, block.shots.astype(float)))
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    def __len__(self) -> int:
        return len(self.times)

    def __getitem__(self, rows: Array | slice) -> Quenches:
        return Quenches(*(column[rows] for column in vars(self).values()))

    @property
    def qubits(self) -> int:
        return int(self.bases.shape[1])

    def is_varied(self) -> bool:
        """Whether every two qubits start in all nine pairs of letters and are read in all nine,
        in many settings. Then each light term shows by itself, at first order."""
        timed = self[self.times > 0]
        settings = np.unique(np.hstack([timed.inputs, timed.negative, timed.bases]), axis=0)
        if len(settings) < min(_LEAST_SETTINGS, 9**self.qubits):
            return False
        pairs = list(combinations(range(self.qubits), 2)) or [(0, 0)]
        wanted = 9 if self.qubits > 1 else 3
        return all(
            np.count_nonzero(np.bincount(4 * letters[:, j] + letters[:, k])) == wanted
            for letters in (timed.inputs, timed.bases)
            for j, k in pairs
        )


@dataclass(frozen=True, eq=False)
class QuenchShots:
    circuits: Quenches
    packed: list[Bytes]
    """Each circuit's shots."""

    @property
    def draws(self) -> int:
        """How many draws of each circuit's shot noise a variance takes."""
        return int(np.clip(_NOISE_DRAWS // len(self.circuits), 1, _MOST_DRAWS))

    @cached_property
    def histograms(self) -> Floats:
        """[circuit, outcome], with qubit 0 as an outcome's highest bit."""
        qubits = self.circuits.qubits
        digits = 1 << np.arange(qubits)[::-1]
        counts = [np.bincount(unpack(p, qubits) @ digits, None, 1 << qubits) for p in self.packed]
        return np.array(counts, np.float64)

    @cached_property
    def moments(self) -> Array:
        """[circuit, 1 + draw, j, k]: the mean of the product of two qubits' outcomes ±1, with the
        means of single ones on the diagonal. Each draw is a random error of those, as shot noise
        would make it: a sum of the shots with random signs."""
        qubits, rng = self.circuits.qubits, np.random.default_rng(0)
        found = np.empty((len(self.packed), 1 + self.draws, qubits, qubits), np.float32)
        diagonal = np.arange(qubits)
        for moments, packed in zip(found, self.packed, strict=True):
            signs, shots = 1 - 2 * unpack(packed, qubits).astype(np.float32), len(packed)
            moments[0] = signs.T @ signs / shots
            moments[0, diagonal, diagonal] = signs.mean(axis=0, dtype=np.float64)
            sample = signs[rng.permutation(shots)[:_SHOTS_IN_A_DRAW]]
            weights = rng.standard_normal((self.draws, len(sample)), np.float32)
            weights -= weights.mean(axis=1, keepdims=True)
            weights /= np.float32(np.sqrt(shots * max(len(sample) - 1, 1)))
            moments[1:] = sample.T * weights[:, None] @ sample
            moments[1:, diagonal, diagonal] = weights @ sample
        return found


def read_quenches(record: Record) -> QuenchShots | None:
    """All calibrations, and all quenches but the pilot's. None if there is no such quench."""
    qubits, blocks, shots = record.setup.qubits, [], []
    groups: dict[tuple[int, int, int, float | None], list[Bytes]] = defaultdict(list)
    for index, round_ in enumerate(record.rounds):
        for number, block in enumerate(round_.blocks):
            for piece in (
                () if round_.purpose == "pilot" and block.time else record.pieces(index, number)
            ):
                packed = pack(unpack(piece.load(), 2 * qubits)[:, qubits:])
                for row, part in zip(piece.rows, np.split(packed, piece.edges[1:-1]), strict=True):
                    groups[index, number, int(row), piece.shape.time].append(part)
    for (index, number, row, time), parts in groups.items():
        shots.append(np.concatenate(parts))
        block = record.rounds[index].blocks[number].take(np.s_[row : row + 1])
        blocks.append(replace(block, time=time, shots=np.array([len(shots[-1])])))
    if not any(block.time for block in blocks):
        return None
    return _in_order(Quenches.of(blocks), shots)


def _in_order(circuits: Quenches, shots: list[Bytes]) -> QuenchShots:
    """Sorted by time, so that the order of a file's records changes nothing."""
    times = np.unique(circuits.times, return_inverse=True)[1]
    letters = circuits.inputs, circuits.negative, circuits.bases, circuits.flips
    _, first, kind = np.unique(np.c_[times, *letters], True, True, axis=0)
    order = np.argsort(kind, kind="stable")
    if len(circuits) <= MANY_CIRCUITS:
        return QuenchShots(circuits[order], [shots[row] for row in order])
    groups = np.split(order, np.cumsum(np.bincount(kind))[:-1])
    pooled = replace(circuits[first], shots=np.bincount(kind, circuits.shots).astype(float))
    return QuenchShots(pooled, [np.concatenate([shots[row] for row in rows]) for rows in groups])
