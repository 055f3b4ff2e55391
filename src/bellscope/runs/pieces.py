"""Stored shots in parts that are small enough to work on in cache."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from bellscope.arrays import Bools, Bytes, Ints
from bellscope.paulis.lists import PauliList
from bellscope.runs.blocks import Block
from bellscope.runs.shots import pack, row_bytes, unpack
from bellscope.runs.store import Store

_SHOTS_OF_ONE_TWIRL = 8
"""Chosen by hand: the bias that so few have in common adds a few percent to their variance."""


@dataclass(frozen=True, eq=False)
class LoadedPiece:
    """What a `Piece` becomes when it is sent to a worker, which may not see the run's folder."""

    packed: Bytes
    bases: Bytes
    counts: Ints

    def load(self) -> Bytes:
        return self.packed


@dataclass(frozen=True, eq=False)
class Piece:
    """`counts[j]` shots of circuit `rows[j]` of a block, then those of the next."""

    store: Store
    shape: Block
    file: str
    start: int
    rows: Ints
    counts: Ints
    used: Bools | None = None
    """Which of the stored shots from `start` on these are, if not all."""

    def __len__(self) -> int:
        return int(self.counts.sum())

    def __reduce__(self) -> tuple[type[LoadedPiece], tuple[Bytes, Bytes, Ints]]:
        return LoadedPiece, (self.load(), self.bases, self.counts)

    @property
    def bases(self) -> Bytes:
        # Neighbouring rows need no copy, which counts where each shot has a new basis.
        in_order = (np.diff(self.rows) == 1).all()
        return self.shape.bases[slice(self.rows[0], self.rows[-1] + 1) if in_order else self.rows]

    @property
    def edges(self) -> Ints:
        """Where each circuit's shots begin, then where the last one's end."""
        return np.concatenate([[0], np.cumsum(self.counts)])

    def load(self) -> Bytes:
        """The shots with their twirl undone, and with an input's signs as reference bits."""
        block, size = self.shape, row_bytes(self.shape.wires)
        stop = self.start + size * len(self if self.used is None else self.used)
        packed = self.store.read(self.file, self.start, stop).reshape(-1, size)
        if self.used is not None:
            packed = packed[self.used]
        if block.bias:
            packed = self._symmetrised(packed)
        if block.flips is not None:
            packed = packed ^ np.repeat(pack(block.flips[self.rows]), self.counts, axis=0)
        if block.inputs is not None:
            reference = np.repeat(block.reference_bits(self.rows), self.counts, axis=0)
            packed = pack(np.hstack([reference, unpack(packed, block.wires)]))
        return packed

    def _symmetrised(self, packed: Bytes) -> Bytes:
        """Flip a few readings at random, so that each bit's readout errs as often both ways."""
        bias, bits = np.array(self.shape.bias), unpack(packed, self.shape.wires)
        rng = np.random.default_rng([self.start, *self.file.encode()])
        chosen = rng.random(bits.shape, np.float32) < np.abs(bias) / (1 + np.abs(bias))
        return pack(bits ^ (chosen & (bits == (bias < 0))))


def usable_shots(block: Block, taken: Ints) -> Ints:
    """How many of each circuit's shots can be pooled without bias.

    A setting's twirl patterns and input signs cancel only in the planned proportions, and a
    circuit that was drawn at random stands for one shot, however often it is run. Repeats and
    quenches are fitted circuit by circuit, so all their shots count.
    """
    balanced = block.flips is not None or block.inputs is not None
    is_quench = block.inputs is not None and block.time is not None
    independent = block.targets is not None or block.repeats or is_quench
    if not balanced or independent or np.array_equal(taken, block.shots):
        return taken
    settings, setting = PauliList(block.bases).unique()
    ratios = np.full(len(settings), np.inf)
    np.minimum.at(ratios, setting, taken / block.shots)
    drawn = block.shots == 1
    np.minimum.at(ratios, setting[drawn], 1)
    return np.asarray(ratios[setting] * block.shots + 1e-9).astype(np.int64)


def poolable_shots(block: Block, taken: Ints) -> Ints:
    """The same for an estimate that takes each shot as one sample.

    The shots of a drawn stabilizer share one twirl, and perhaps one input.
    """
    if block.targets is None or (block.frames is None and block.inputs is None):
        return usable_shots(block, taken)
    most = _SHOTS_OF_ONE_TWIRL if block.inputs is None else 1
    return taken if taken.max() <= most else np.minimum(taken, most)


def thinned(pieces: Sequence[Piece], usable: Ints) -> list[Piece]:
    """Keep `usable[row]` shots of each circuit, at random, since counts arrive sorted."""
    rng, kept = np.random.default_rng(0), [piece.counts.copy() for piece in pieces]
    places = defaultdict(list)
    for number, piece in enumerate(pieces):
        for place, row in enumerate(piece.rows.tolist()):
            places[row].append((number, place))
    for row, found in places.items():
        shares = rng.multivariate_hypergeometric([kept[j][k] for j, k in found], usable[row])
        for (number, place), share in zip(found, shares, strict=True):
            kept[number][place] = share
    chosen = []
    for piece, counts in zip(pieces, kept, strict=True):
        circuit = np.repeat(np.arange(len(counts)), piece.counts)
        rank = np.argsort(circuit + rng.random(len(circuit)) / 2) - piece.edges[circuit]
        rows, used = piece.rows[counts > 0], rank < counts[circuit]
        chosen.append(replace(piece, rows=rows, counts=counts[counts > 0], used=used))
    return [piece for piece in chosen if len(piece.rows)]
