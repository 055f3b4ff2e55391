"""The bases and the twirls of repeated circuits."""

import itertools
from collections.abc import Sequence
from dataclasses import fields, replace
from typing import Any

import numpy as np

from bellscope.arrays import Array, Bytes, Ints
from bellscope.circuits.gates import Circuit
from bellscope.layers.experiments import Experiment, bases_of, in_bases, patterns, sign_checks
from bellscope.layers.layer import ANTICOMMUTES, NO_COUPLING, CliffordLayer
from bellscope.layers.outcomes import DECAY, SIGN_CHECK, TWIRL_ALONE
from bellscope.runs.blocks import Block, pack_paulis
from bellscope.runs.sequences import flipping_part

_ANTICOMMUTING = ANTICOMMUTES.argmax(axis=1).astype(np.uint8)
"""For each Pauli of a site, one that anticommutes with it."""


def covering_bases(layer: CliffordLayer, coupling: Ints, rng: np.random.Generator) -> Bytes:
    """[basis, qubit]: random bases in which any two neighbours take all nine pairs of letters.

    They are an orthogonal array: each colour of the graph has a direction in GF(3)^m. Nine bases
    give four colours, which do for a square lattice; 27 give 13.
    """
    neighbours: list[list[int]] = [[] for _ in range(layer.qubits)]
    for first, second in [*coupling.tolist(), *(site for site in layer.sites if len(site) == 2)]:
        neighbours[first].append(second)
        neighbours[second].append(first)
    for size in itertools.count(2):
        points = np.array(list(np.ndindex(*[3] * size)))
        directions = points[[next(filter(None, point), 0) == 1 for point in points.tolist()]]
        colours = np.full(layer.qubits, -1)
        for qubit, others in enumerate(neighbours):
            free = np.setdiff1d(np.arange(len(directions)), colours[others])
            if not len(free):
                break
            colours[qubit] = rng.choice(free)
        else:
            break
    letters = rng.permuted(np.tile(np.arange(1, 4, dtype=np.uint8), (layer.qubits, 1)), axis=1)
    return np.asarray(letters[np.arange(layer.qubits), points @ directions[colours].T % 3])


def decay_block(layer: CliffordLayer, bases: Bytes, depth: int, rng: np.random.Generator) -> Block:
    """A circuit for each row of `bases`, which reads all zeros unless an error strikes."""
    return _block(layer, bases, bases, depth, DECAY, [], rng)


def twirl_blocks(qubits: int, depth: int, twirls: int, rng: np.random.Generator) -> list[Block]:
    """The twirl's gates with no subject between them, at depth 0 and at `depth`."""
    idle = CliffordLayer.of(Circuit(qubits, ()))
    bases = np.repeat(covering_bases(idle, NO_COUPLING, rng), twirls, axis=0)
    blocks = (_block(idle, bases, bases, each, TWIRL_ALONE, [], rng) for each in (0, depth))
    return [replace(block, source="twirls") for block in blocks]


def check_block(layer: CliffordLayer, twirls: int, rng: np.random.Generator) -> Block:
    inputs, outputs = (
        np.repeat(in_bases(layer, np.array(side)), twirls, axis=0)
        for side in zip(*sign_checks(layer), strict=True)
    )
    return _block(layer, inputs, outputs, 1, SIGN_CHECK, [], rng)


def angle_block(
    layer: CliffordLayer,
    experiments: Sequence[Experiment],
    depth: int,
    twirls: int,
    rng: np.random.Generator,
) -> Block:
    """For the experiments of one slot: each axis as the input, and each as the output."""
    inputs, outputs = np.repeat([[0, 0, 1, 1], [0, 1, 0, 1]] if depth else [[0, 1]] * 2, twirls, 1)
    bases = bases_of(layer, experiments)
    return _block(
        layer, bases[inputs], bases[outputs], depth, experiments[0].slot, experiments, rng
    )


def by_depth(blocks: Sequence[Block], shots: int) -> tuple[Block, ...]:
    """One block for each depth, which a device runs as one parametrised circuit."""
    merged = []
    for _, alike in itertools.groupby(sorted(blocks, key=_shape), _shape):
        parts = list(alike)
        arrays: dict[str, Any] = {
            field.name: np.concatenate([getattr(part, field.name) for part in parts])
            for field in fields(Block)
            if isinstance(getattr(parts[0], field.name), np.ndarray)
        }
        merged.append(replace(parts[0], **arrays | {"shots": shots * arrays["shots"]}))
    return tuple(merged)


def _shape(block: Block) -> tuple[int, str]:
    return block.depth, block.source


def _block(
    layer: CliffordLayer,
    prepared: Bytes,
    bases: Bytes,
    depth: int,
    label: int,
    experiments: Sequence[Experiment],
    rng: np.random.Generator,
) -> Block:
    """Draw the Pauli *frame* that stands before each call; the twirl leads from one to the next."""
    count, sites = len(bases), np.arange(len(layer))
    masks = (4**layer.sizes - 1).astype(np.uint8)

    def drawn() -> Bytes:
        return np.asarray(rng.integers(0, 16, (count, len(layer)), np.uint8) & masks)

    first, signs = layer.to_qubits(drawn()), _Signs(layer, experiments)
    # The input's own letter is never undone, so that it cancels a tilt of the input.
    frame = layer.to_sites(flipping_part(first, prepared))
    twirls, outputs = [pack_paulis(first)], layer.to_sites(bases)
    # Each output letter is followed as well, for the sign that whole periods give it.
    letters, negated = np.array([outputs & 12, outputs & 3]), np.zeros((2, *outputs.shape), bool)
    for _ in range(depth):
        following = signs.imposed_on(drawn())
        twirls.append(pack_paulis(layer.to_qubits(frame ^ following)))
        frame = layer.images[sites, following]
        negated ^= layer.negated[sites, letters]
        letters = layer.images[sites, letters]
    last, negated = layer.to_qubits(drawn()), negated * (label != SIGN_CHECK)
    flips = ANTICOMMUTES[layer.to_qubits(frame) ^ last, bases]
    flips = flips ^ layer.to_qubits(4 * negated[0] + negated[1])
    return Block(
        bases,
        np.ones(count, np.int64),
        source="repeat",
        frames=last,
        flips=flips.astype(np.uint8),
        depth=depth,
        prepared=prepared,
        repeat_frames=np.stack(twirls, axis=1),
        experiment=np.full(count, label),
    )


class _Signs:
    """Follows the targets of some experiments through the calls, and gives each its pattern."""

    def __init__(self, layer: CliffordLayer, experiments: Sequence[Experiment]) -> None:
        self._layer, self._calls = layer, 0
        # An experiment on one site has the identity in its second place.
        self._sites = np.array([(e.sites * 2)[:2] for e in experiments], np.intp).reshape(-1, 2)
        self._codes: Array = np.array([(*e.target, 0)[:2] for e in experiments], np.intp).reshape(
            -1, 2
        )
        self._negated = np.zeros(len(experiments), np.bool_)
        lengths = (len(layer.orbit(e.sites, e.target)) for e in experiments)
        rows = [patterns(k)[e.pattern] < 0 for e, k in zip(experiments, lengths, strict=True)]
        self._wanted = np.array([np.resize(row, layer.order) for row in rows], np.bool_)

    def imposed_on(self, frames: Bytes) -> Bytes:
        """Change the frames before the next call, so that the error after it has the right sign."""
        if not len(self._sites):
            return frames
        layer, sites, codes = self._layer, self._sites, self._codes
        self._calls += 1
        self._negated ^= np.logical_xor.reduce(layer.negated[sites, codes], axis=1)
        has = np.logical_xor.reduce(ANTICOMMUTES[frames[:, sites], codes], axis=2) ^ self._negated
        is_wrong = has ^ self._wanted[:, self._calls % layer.order]
        frames[:, sites[:, 0]] ^= is_wrong * _ANTICOMMUTING[codes[:, 0]]
        self._codes = layer.images[sites, codes]
        return frames
