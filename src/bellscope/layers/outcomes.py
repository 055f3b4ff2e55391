"""The shots of a run's repeated circuits, by site."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from bellscope.arrays import Array, Bools, Bytes, Floats, Ints
from bellscope.layers.layer import CliffordLayer, Sites
from bellscope.runs.blocks import Block, packed_letter
from bellscope.runs.record import Record
from bellscope.runs.sequences import flipping_part
from bellscope.runs.shots import unpack

DECAY, SIGN_CHECK, TWIRL_ALONE = 0, -1, -2
"""A circuit's `experiment`. Those from 1 up are the slots in which angles are measured."""
PARITIES: Floats = (-1.0) ** np.bitwise_count(np.arange(4)[:, None] & np.arange(4))
"""[a site's outcome, a subset of its bits]"""
_MERGED_UP_TO = 24
"""Bits in a shot. So few give the same outcomes again and again."""


@dataclass(frozen=True, eq=False)
class Outcomes:
    """The first arrays have an entry for each circuit, and the last three for each *row*: some
    shots of one circuit that read alike. The twirl is undone."""

    layer: CliffordLayer
    rounds: Ints
    depths: Ints
    experiments: Ints
    lateness: Floats
    """The part of its round that ran before it."""
    prepared: Bytes
    """[circuit, site]"""
    bases: Bytes
    circuit: Ints
    counts: Floats
    flips: Bytes
    """[site, row]"""
    twirls: tuple[Bytes, ...] = field(default=(), kw_only=True)
    """The `repeat_frames` of one block after another. Imported records have none."""
    explained: Mapping[Sites, Floats] = field(default_factory=dict, kw_only=True)
    """The part of a site's `parities` that is due to each circuit's own twirl."""

    @classmethod
    def of(cls, record: Record, layer: CliffordLayer, wanted: Callable[[Ints], Bools]) -> Outcomes:
        """The circuits that have shots, and whose experiment is `wanted`."""
        no_numbers, no_sites = np.zeros(0, np.int64), np.zeros((0, len(layer)), np.uint8)
        circuits: list[tuple[Array, ...]] = [(no_numbers,) * 4 + (no_sites,) * 2]
        rows, first = [(no_numbers, np.zeros(0), no_sites)], 0
        twirls = []
        for index, number, block, taken, lateness in _repeated_blocks(record):
            labels = np.full(len(block), DECAY) if block.experiment is None else block.experiment
            kept = wanted(labels) & (taken > 0)
            inputs = block.bases if block.prepared is None else block.prepared
            bases = (layer.to_sites(letters[kept]) for letters in (inputs, block.bases))
            ones = np.ones(kept.sum(), np.int64)
            facts = index * ones, block.depth * ones, labels[kept], lateness[kept]
            circuits.append((*facts, *bases))
            twirls += [] if block.repeat_frames is None else [block.repeat_frames[kept]]
            for piece in record.pieces(index, number):
                if (chosen := np.repeat(kept[piece.rows], piece.counts)).any():
                    owners = np.repeat(first + np.cumsum(kept)[piece.rows] - 1, piece.counts)
                    rows.append(_merged(layer, owners[chosen], piece.load()[chosen]))
            first += len(ones)
        columns: list[Array] = [np.concatenate(column) for column in zip(*circuits, strict=True)]
        columns += [np.concatenate([row[k].T for row in rows], axis=-1) for k in range(3)]
        return cls(layer, *columns, twirls=tuple(twirls))

    def __len__(self) -> int:
        return len(self.depths)

    @cached_property
    def shots(self) -> Floats:
        return np.asarray(np.bincount(self.circuit, self.counts, len(self)), np.float64)

    def frequencies(self, sites: Sequence[int]) -> Floats:
        """[circuit, the first site's outcome, the second's, ...]"""
        shape, keys = 2 ** self.layer.sizes[list(sites)], self.circuit
        for site, size in zip(sites, shape.tolist(), strict=True):
            keys = keys * size + self.flips[site]
        totals = np.bincount(keys, self.counts, len(self) * shape.prod()).reshape(len(self), -1)
        return np.asarray(totals / self.shots[:, None]).reshape(-1, *shape)

    def parities(self, sites: Sequence[int]) -> Floats:
        """The same for the mean parity of each subset of bits."""
        means = self.frequencies(sites)
        for size in means.shape[1:]:
            means = np.moveaxis(means, 1, -1) @ PARITIES[:size, :size]
        return means

    def twirls_of(self, circuits: Ints, sites: Sites) -> Iterator[tuple[Ints, Ints]]:
        """Block by block: places among `circuits`, and [layer, circuit] the sites' joint code.

        Of the first layer, only the part that flips the input is ever undone.
        """
        first = 0
        for packed in self.twirls:
            places = np.flatnonzero((first <= circuits) & (circuits < first + len(packed)))
            codes, chosen = np.zeros((len(places), packed.shape[1]), np.intp), circuits[places]
            for site in sites:
                codes <<= 4
                for shift, qubit in zip((0, 2), self.layer.sites[site][::-1], strict=False):
                    letters = packed_letter(packed, qubit)[chosen - first]
                    inputs = self.prepared[chosen, site] >> shift & 3
                    letters[:, 0] = flipping_part(letters[:, 0], inputs)
                    codes |= letters << shift
            first += len(packed)
            if len(places):
                yield places, np.ascontiguousarray(codes.T)


def _repeated_blocks(record: Record) -> Iterator[tuple[int, int, Block, Ints, Floats]]:
    for index, round_ in enumerate(record.rounds):
        taken = np.split(record.taken(index), round_.starts[1:-1])
        lateness = np.split(np.argsort(round_.order) / len(round_.shots), round_.starts[1:-1])
        for number, block in enumerate(round_.blocks):
            if block.repeats:
                yield index, number, block, taken[number], lateness[number]


def _merged(layer: CliffordLayer, owners: Ints, packed: Bytes) -> tuple[Ints, Floats, Bytes]:
    counts = np.ones(len(owners))
    if layer.qubits <= _MERGED_UP_TO:
        keys = owners << _MERGED_UP_TO | packed @ 256 ** np.arange(packed.shape[1])
        _, firsts, repeats = np.unique(keys, return_index=True, return_counts=True)
        owners, counts, packed = owners[firsts], repeats.astype(np.float64), packed[firsts]
    return owners, counts, layer.to_sites(unpack(packed, layer.qubits), base=2)
