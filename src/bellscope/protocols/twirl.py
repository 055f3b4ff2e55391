"""Twirls and calibration circuits, which make a noisy measurement a known factor on each Pauli."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from bellscope.arrays import Bytes, Ints
from bellscope.circuits.gates import bell_measurement, inverse
from bellscope.circuits.measuring import conjugate
from bellscope.kernels.planes import columns_to_planes, from_words
from bellscope.paulis.lists import PauliList, X, Y, Z
from bellscope.runs.plan import Block

_MOST_PATTERNS = 256
_USUAL_CIRCUITS = 512
_USUAL_PATTERNS = 64
_SHOTS_FOR_A_PATTERN = 128
"""A round of many settings gets few patterns for each, unless their shots are so many that what a
small twirl leaves over could show beside the shot noise."""


def calibrations(data: Sequence[Block], shots: int, mirror_shots: int | None = None) -> list[Block]:
    """The circuits that calibrate `data`, with `shots` for each letter or setting.

    A Clifford setting's mirror gets `mirror_shots`, or as many as the setting itself.
    """
    width, choi = data[0].width, data[0].choi
    letters = np.repeat(np.array([[X], [Y], [Z]], np.uint8), width, axis=1)
    one, three = np.array([shots]), np.full(3, shots)
    blocks = []
    if any(block.copies == 2 for block in data):
        blocks.append(Block(letters, three, 2, "product"))
        if choi:
            blocks.append(Block(letters[2:], one, 2, "identity", choi=True))
    singles = [block for block in data if block.copies == 1]
    if singles and singles[0].inputs is not None:
        zeros = np.zeros((1, width // 2), np.uint8)
        blocks.append(Block(letters[2:], one, 1, "product", choi=True, inputs=zeros))
    elif singles:
        blocks.append(Block(letters[2:], one, 1, "product"))
        if choi:
            blocks.append(Block(letters, three, 1, "identity", choi=True))
    for gates, block in {block.gates: block for block in singles if block.gates}.items():
        own = np.array([mirror_shots or block.shots.sum()])
        blocks.append(Block(letters[2:], own, 1, "mirror", gates=gates))
    return blocks


def twirled(blocks: Sequence[Block], rng: np.random.Generator) -> tuple[Block, ...]:
    """Split each setting's shots evenly among a balanced set of Pauli frames."""
    crowd = sum(len(block) for block in blocks if block.source in ("subject", "mirror"))
    usual = min(max(_USUAL_CIRCUITS // max(crowd, 1), 2), _USUAL_PATTERNS)
    return tuple(
        _twirl(block, usual if block.source in ("subject", "mirror") else _USUAL_PATTERNS, rng)
        for block in blocks
    )


def _twirl(block: Block, usual: int, rng: np.random.Generator) -> Block:
    # With twice as many patterns as wires, any three wires take all their values equally often.
    full = min(_MOST_PATTERNS, 2 << (block.wires - 1).bit_length())
    most = np.minimum(np.maximum(block.shots // _SHOTS_FOR_A_PATTERN, usual), full)
    affordable = np.minimum(np.maximum(block.shots // 8, 2), block.shots)
    patterns = 1 << np.log2(np.minimum(affordable, most)).astype(np.int64)
    setting = np.repeat(np.arange(len(block)), patterns)
    pattern = np.arange(len(setting)) - np.repeat(np.cumsum(patterns) - patterns, patterns)
    shots = block.shots[setting] // patterns[setting]
    shots += pattern < block.shots[setting] % patterns[setting]

    def balanced(columns: int) -> Bytes:
        return _hadamard_bits(setting, pattern, columns, rng)

    bases, flips = block.bases[setting], balanced(block.wires)
    if block.copies == 2 or block.gates:
        gates = bell_measurement(block.width) if block.copies == 2 else block.gates
        read_in = np.full_like(flips, Z) if block.copies == 2 else bases
        after = PauliList(flips * _flipping(read_in) ^ balanced(block.wires) * read_in)
        x, z, _ = conjugate(inverse(gates), columns_to_planes(after.x), columns_to_planes(after.z))
        frames = PauliList.from_bits(from_words(x, len(flips)).T, from_words(z, len(flips)).T).codes
    else:
        frames = flips * _flipping(bases[:, -block.wires :])
    pair_frames = None
    if block.choi and block.inputs is None:
        pairs = block.wires // 2
        pair_frames = PauliList.from_bits(balanced(pairs), balanced(pairs)).codes
    return replace(
        block.take(setting),
        shots=shots,
        frames=np.ascontiguousarray(frames),
        flips=flips,
        pair_frames=pair_frames,
    )


def _flipping(bases: Bytes) -> Bytes:
    """A Pauli that inverts the outcome of each basis."""
    return np.where(bases == Z, X, Z).astype(np.uint8)


def _hadamard_bits(setting: Ints, pattern: Ints, columns: int, rng: np.random.Generator) -> Bytes:
    """Random odd columns of a Hadamard matrix, so that each pattern comes with its complement."""
    places = np.tile(np.arange(columns) % (_MOST_PATTERNS // 2), (setting[-1] + 1, 1)).astype(
        np.uint8
    )
    chosen = 2 * rng.permuted(places, axis=1) + 1
    offsets = rng.integers(0, 2, chosen.shape, np.uint8)
    parities = np.bitwise_count(chosen[setting] & pattern[:, None].astype(np.uint8)) & 1
    return np.asarray(parities ^ offsets[setting], np.uint8)
