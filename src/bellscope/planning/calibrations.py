"""The circuits that measure what the noise around the subject does to a round's data."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from bellscope.arrays import Bytes
from bellscope.circuits.gates import Gate
from bellscope.estimators.calibration.flips import READOUT_WEIGHT
from bellscope.paulis.lists import PauliList, X, Y, Z
from bellscope.planning.designs import whole_shots
from bellscope.planning.twirl import waiting_wires
from bellscope.runs.blocks import Block
from bellscope.runs.setup import Setup

MIRROR_WEIGHT, _LEAST_MIRROR = 3, 128
"""Chosen by hand: a mirror's shots for each of its circuit's, where no plan has sized it."""

Pairs = list[tuple[int, int]]


def calibrations(
    data: Sequence[Block], setup: Setup, shots: int, mirror_shots: int | None = None
) -> list[Block]:
    """The calibrations that leave the subject out, with about `shots` for each setting.

    A Clifford circuit's mirror gets `mirror_shots`, or a few times as many as the circuit itself.
    """
    blocks: list[Block] = []
    if any(block.copies == 2 for block in data):
        blocks += _for_two_copies(setup, shots)
    if singles := [block for block in data if block.copies == 1]:
        blocks += _for_one_copy(singles, setup, shots)
    return [*blocks, *_mirrors(singles, mirror_shots)]


def waits(shape: Block, shots: dict[float | None, int], rest_shots: int) -> list[Block]:
    """What happens to wires that wait for the subject, with `shots` for each time and letter.

    Only the subject knows how long it takes, so these are the calibrations that cost queries.
    """
    if not waiting_wires(shape).any():
        return []
    slot, bases = shape.subject_wires[0], uniform_bases(shape.wires)
    bases[:, slot] = Z
    blocks = [
        Block(bases, np.full(3, count), source="wait", slot=slot, time=time)
        for time, count in shots.items()
    ]
    return [*blocks, Block(bases[2:], np.array([rest_shots]), source="rest", slot=slot)]


def _for_two_copies(setup: Setup, shots: int) -> Iterator[Block]:
    width, memory = setup.width, not setup.equal_copies
    yield Block(uniform_bases(width), np.full(3, shots), 2, "product", memory=memory)
    if setup.choi:
        yield Block(uniform_bases(width)[2:], np.array([shots]), 2, "identity", True, memory=memory)
    yield _zeros(2 * width, READOUT_WEIGHT * shots, source="product")
    if memory:
        yield _zeros(2 * width, shots, source="move", memory=True)
    yield from _transfers(setup, 2 * width, _both_ways(width), shots)


def _for_one_copy(data: Sequence[Block], setup: Setup, shots: int) -> Iterator[Block]:
    width, half = setup.width, setup.width // 2
    readout = _zeros(width, READOUT_WEIGHT * shots, source="product")
    pairs = Block(uniform_bases(width), np.full(3, shots), 1, "identity", choi=True)
    if data[0].inputs is not None:
        # This method promises no two-qubit gate, so it has no transfers.
        yield replace(readout, choi=True, inputs=np.zeros((1, half), np.uint8))
        yield replace(pairs, inputs=np.zeros((3, half), np.uint8))
        return
    yield readout
    if setup.choi:
        yield pairs
        # Read locally, a reference qubit's preparation cancels.
        layers = _both_ways(half)[not any(block.gates for block in data) :]
    else:
        forth = [(k, k + 1) for k in range(0, width - 1, 2)]
        last = [(width - 1, width - 2)] * (width % 2 == 1 and width > 1)
        layers = [pairs for pairs in (forth, [(b, a) for a, b in forth], last) if pairs]
    yield from _transfers(setup, width, layers, shots)


def _transfers(setup: Setup, wires: int, layers: list[Pairs], shots: int) -> Iterator[Block]:
    """CNOTs that copy a wire's preparation error onto another's readout."""
    for pairs in layers if setup.preparation_error is None else []:
        gates = tuple(Gate("cx", pair) for pair in pairs)
        yield _zeros(wires, shots, source="transfer", gates=gates)
        yield _zeros(wires, shots, source="echo", gates=gates)


def _mirrors(data: Sequence[Block], shots: int | None) -> Iterator[Block]:
    """A mirror is read in its data's own bases, since a gate shrinks each letter differently."""
    by_gates = defaultdict(list)
    for block in data:
        if block.gates:
            by_gates[block.gates].append(block)
    for gates, blocks in by_gates.items():
        bases = PauliList(np.vstack([block.bases for block in blocks])).unique()[0].codes
        total = shots or max(MIRROR_WEIGHT * int(blocks[-1].shots.sum()), _LEAST_MIRROR)
        yield Block(
            bases,
            whole_shots(np.ones(len(bases)), max(total, len(bases))),
            1,
            "mirror",
            gates=gates,
        )


def _both_ways(half: int) -> list[Pairs]:
    return [[(k, half + k) for k in range(half)], [(half + k, k) for k in range(half)]]


def uniform_bases(width: int) -> Bytes:
    """All X, all Y and all Z."""
    return np.repeat(np.array([[X], [Y], [Z]], np.uint8), width, axis=1)


def _zeros(wires: int, shots: int, **shape: Any) -> Block:
    return Block(uniform_bases(wires)[2:], np.array([shots]), **shape)
