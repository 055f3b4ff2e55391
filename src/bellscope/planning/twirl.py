"""Twirls, which make the noise around the subject a factor on each Pauli, with no offset."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from bellscope.arrays import Array, Bytes, Ints
from bellscope.circuits.gates import inverse
from bellscope.circuits.measuring import conjugate
from bellscope.kernels.planes import columns_to_planes, from_words
from bellscope.paulis.lists import PauliList, Z
from bellscope.planning.twirl_sizes import MOST_PATTERNS, is_deep, usual_patterns
from bellscope.runs.blocks import Block
from bellscope.runs.sequences import flipping

_DESIGNS_TRIED = 32
"""Chosen by hand: random twirls of a deep circuit, of which the most complete is kept."""


def twirled(
    blocks: Sequence[Block], rng: np.random.Generator, patterns: Sequence[Ints] | None = None
) -> tuple[Block, ...]:
    """Split each setting's shots evenly among a balanced set of Pauli frames."""
    counts = usual_patterns(blocks) if patterns is None else patterns
    return tuple(_twirl(block, each, rng) for block, each in zip(blocks, counts, strict=True))


def lightly_twirled(block: Block, patterns: int, rng: np.random.Generator) -> Block:
    """So many frames for each setting. One is enough where the settings are many and random."""
    return _twirl(block, np.full(len(block), patterns), rng)


def _twirl(block: Block, patterns: Ints, rng: np.random.Generator) -> Block:
    setting = np.repeat(np.arange(len(block)), patterns)
    pattern = np.arange(len(setting)) - np.repeat(np.cumsum(patterns) - patterns, patterns)
    shots = block.shots[setting] // patterns[setting]
    shots += pattern < block.shots[setting] % patterns[setting]

    def bits(masks: Bytes) -> Bytes:
        parities = np.bitwise_count(masks[:, setting] & pattern[:, None].astype(np.uint8)) & 1
        return np.asarray(parities ^ rng.integers(0, 2, masks.shape, np.uint8)[:, setting])

    def paulis(columns: int) -> Bytes:
        return PauliList.from_bits(*bits(_masks(patterns, np.arange(columns), rng))).codes

    twirl = replace(block.take(setting), shots=shots)
    read_in = twirl.bases[:, -block.wires :] if block.copies == 1 else np.array(Z, np.uint8)
    flips, phases = bits(_readout_masks(block, patterns, rng))
    if block.inputs is not None and block.source != "product":
        signs, spare = bits(_masks(patterns, np.arange(block.wires), rng))
        twirl = replace(twirl, pair_frames=spare * twirl.bases[:, : block.wires])
        if block.source == "identity":
            # It is what the readout meets, the sign with its flip, that has to be balanced.
            twirl, flips = replace(twirl, inputs=signs), flips ^ signs
    frames = PauliList(flips * flipping(read_in) ^ phases * read_in)
    if block.entangler:
        planes = columns_to_planes(frames.x), columns_to_planes(frames.z)
        x, z, _ = conjugate(inverse(block.entangler), *planes)
        frames = PauliList.from_bits(from_words(x, len(flips)).T, from_words(z, len(flips)).T)
    twirl = replace(twirl, frames=np.ascontiguousarray(frames.codes), flips=flips)
    if block.choi and block.inputs is None:
        twirl = replace(twirl, pair_frames=paulis(block.wires // 2))
    if block.memory or block.source in ("transfer", "echo"):
        twirl = replace(twirl, inner_frames=paulis(block.wires))
    if (waiting := waiting_wires(block)).any():
        twirl = replace(twirl, wait_frames=paulis(block.wires) * waiting)
    return twirl


def waiting_wires(block: Block) -> Array:
    """Which wires hold a state while the subject acts on others."""
    waiting = np.zeros(block.wires, np.bool_)
    if block.source in ("subject", "wait", "rest"):
        waiting[:] = True
        waiting[np.ravel(block.subject_wires)] = False
    return waiting


def _readout_masks(block: Block, patterns: Ints, rng: np.random.Generator) -> Bytes:
    """The masks of the flips and phases at the readout, chosen to twirl each gate before it."""
    gates = block.entangler
    paired = [wire for gate in gates if len(gate.qubits) == 2 for wire in gate.qubits]
    places = np.argsort(list(dict.fromkeys([*paired, *range(block.wires)])))
    if len(block) > 1 or patterns[0] < 16 or block.source != "subject" or not is_deep(gates):
        return _masks(patterns, places, rng)
    orders = rng.permuted(np.tile(np.arange(MOST_PATTERNS), (_DESIGNS_TRIED, 1)), axis=1)
    tried = _masks(np.repeat(patterns, _DESIGNS_TRIED), orders[:, places % MOST_PATTERNS], rng)
    x, z = tried.transpose(0, 2, 1).astype(np.uint64)
    untwirled = np.zeros(_DESIGNS_TRIED)
    for gate in inverse(gates):
        x, z, _ = conjugate([gate], x, z)
        if len(gate.qubits) == 2:
            # An error survives if it commutes with all frames: its masks then add up to zero.
            sums = np.zeros((1, _DESIGNS_TRIED), np.uint64)
            for mask in (*x[list(gate.qubits)], *z[list(gate.qubits)]):
                sums = np.vstack([sums, sums ^ mask])
            untwirled += (sums[1:] == 0).sum(axis=0)
    return np.asarray(tried[:, [untwirled.argmin()]])


def _masks(patterns: Ints, places: Ints, rng: np.random.Generator) -> Bytes:
    """[flip or phase, setting, wire]: a wire's bit is the parity of its mask and the pattern.

    A wire's two masks and their sum are (1, 0, u), (1, 1, u + φu) and (0, 1, φu), from the low bit
    up, where φ multiplies by x modulo x^r + x + 1. Both φ and φ + 1 are invertible, so wires with
    different u share no mask, and take all 16 Paulis. Once the u run out the masks swap roles,
    which still keeps the flips apart. All masks are odd, so each pattern meets its complement.
    """
    size = np.clip(patterns >> 2, 1, MOST_PATTERNS >> 2)[:, None]
    scale, shift = rng.integers(0, MOST_PATTERNS, (2, len(patterns), 1))
    u = (places * (2 * scale + 1) + shift) % size
    multiplied = np.where(size >= 4, (u << 1) % size ^ 3 * (2 * u >= size), 0)
    first, second = 1 | u << 2, 3 | (u ^ multiplied) << 2
    swapped = places // size % 2 == 1
    return np.array([np.where(swapped, second, first), np.where(swapped, first, second)], np.uint8)
