"""How many Pauli frames a setting gets: as a rule, and where a lab limits its circuits."""

from collections.abc import Sequence

import numpy as np

from bellscope.arrays import Array, Ints
from bellscope.circuits.gates import Gate
from bellscope.runs.blocks import Block

MOST_PATTERNS = 256
"""A pattern's number fits in a byte."""
ONE_WIRE_PATTERNS, _TWO_WIRE_PATTERNS = 4, 16
"""The fewest that twirl any one wire wholly, and both wires of a gate."""
_LEAST_FOR_DRIFT, _MOST_FOR_DRIFT = 8, 1024
"""A setting's circuits follow a sudden drift to one part in their number. An eighth of the root of
its shots keeps a jump of a few percent below the shot noise."""
_ENOUGH_FOR_NEIGHBOURS = 32
"""Patterns that twirl any two of eight wires in a row. Among many settings none gets more."""
_USUAL_CIRCUITS, _USUAL_PATTERNS, _SHOTS_FOR_A_PATTERN = 512, 64, 128
"""Chosen by hand, and checked by the audit. A round of many settings gets few patterns for each,
unless their shots are so many that what a small twirl leaves could show beside the shot noise."""
_MOST_SHOTS_FOR_A_PATTERN = 8192
"""Chosen by hand: with twice as many, what `estimators.small_twirl` allows for on a usual chip
would pass the shot noise."""


def usual_patterns(blocks: Sequence[Block]) -> list[Ints]:
    """For each setting of a round: a power of two."""
    crowd = sum(len(block) for block in blocks if block.source in ("subject", "mirror"))
    return [_usual(block, _USUAL_CIRCUITS // max(crowd, 1)) for block in blocks]


def least_patterns(block: Block, shots: Ints, noise_cost: float = 1.0) -> Ints:
    """The smallest twirl whose remainder stays below the noise of so many shots, as a rule.

    Noise that makes them `noise_cost` times as many shrinks that remainder with the signal.
    """
    if block.targets is not None:
        return np.ones_like(shots)
    least = np.where(shots >= _SHOTS_FOR_A_PATTERN, ONE_WIRE_PATTERNS, 2)
    effective = shots / noise_cost
    if block.source in ("subject", "mirror") and any(len(g.qubits) == 2 for g in block.entangler):
        most = _USUAL_PATTERNS if is_deep(block.entangler) else _TWO_WIRE_PATTERNS
        least = np.clip(effective // _SHOTS_FOR_A_PATTERN, least, most)
    if block.source == "subject":
        least = np.maximum(least, np.minimum(effective / _MOST_SHOTS_FOR_A_PATTERN, _whole(block)))
    return power_of_two(np.minimum(least, shots))


def fewer_patterns(usual: list[Ints], least: list[Ints], circuits: float) -> list[Ints]:
    """Halve all twirls until they make at most so many circuits, or are as small as they may be.

    What the last halving leaves over goes to the last blocks, which are the calibrations.
    """
    patterns, before = usual, usual
    while _count(patterns) > max(circuits, _count(least)):
        before = patterns
        patterns = [np.maximum(p // 2, floor) for p, floor in zip(before, least, strict=True)]
    spare, patterns = circuits - _count(patterns), list(patterns)
    for number in reversed(range(len(patterns))):
        if (more := int((before[number] - patterns[number]).sum())) <= spare:
            patterns[number], spare = before[number], spare - more
    return patterns


def power_of_two(counts: Array) -> Ints:
    """The largest that is not above each count."""
    return np.asarray(1 << np.log2(counts).astype(np.int64))


def is_deep(gates: Sequence[Gate]) -> bool:
    """Whether some wire meets two two-qubit gates."""
    wires = [wire for gate in gates if len(gate.qubits) == 2 for wire in gate.qubits]
    return len(set(wires)) < len(wires)


def _usual(block: Block, circuits_each: int) -> Ints:
    if block.targets is not None:
        # Many settings that are drawn at random twirl each other.
        return np.ones(len(block), np.int64)
    usual, full = min(max(circuits_each, 2), _USUAL_PATTERNS), _whole(block)
    if block.source not in ("subject", "mirror"):
        usual = _USUAL_PATTERNS
    elif block.source == "mirror" or not is_deep(block.entangler):
        full = min(full, max(2 * circuits_each, _ENOUGH_FOR_NEIGHBOURS))
    wanted = np.maximum(block.shots // _SHOTS_FOR_A_PATTERN, usual)
    wanted = np.maximum(wanted, ONE_WIRE_PATTERNS * (block.shots >= _SHOTS_FOR_A_PATTERN))
    most = np.minimum(wanted, max(full, _LEAST_FOR_DRIFT))
    most = np.maximum(most, np.minimum(np.sqrt(block.shots) / 8, _MOST_FOR_DRIFT))
    affordable = np.minimum(np.maximum(block.shots // 8, 2), block.shots)
    return power_of_two(np.minimum(affordable, most))


def _whole(block: Block) -> int:
    """With four patterns for each wire, any two wires take all 16 Paulis equally often.

    Half as many balance their flips, which does for a calibration: its state has no other Pauli.
    """
    if block.source == "subject" and is_deep(block.entangler):
        return int(4 ** min(block.wires, 4))
    each = 4 if block.source == "subject" else 2
    return min(each << (block.wires - 1).bit_length(), MOST_PATTERNS)


def _count(patterns: list[Ints]) -> int:
    return sum(int(each.sum()) for each in patterns)
