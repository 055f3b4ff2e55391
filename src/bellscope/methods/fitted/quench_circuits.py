"""Circuits with a product input, one evolution and a local basis."""

from dataclasses import replace

import numpy as np

from bellscope.arrays import Bytes
from bellscope.paulis.lists import X
from bellscope.planning.calibrations import calibrations
from bellscope.planning.designs import whole_shots
from bellscope.planning.twirl import lightly_twirled
from bellscope.runs.blocks import Block
from bellscope.runs.setup import Setup

# Chosen by hand.
PILOT_CIRCUITS = 6
_CALIBRATION_PATTERNS, CALIBRATION_CIRCUITS = 4, 16
_CALIBRATION_SHARE, _LEAST_CALIBRATION = 0.12, 1600


def random_quenches(
    axes: Bytes, times: list[float], circuits: int, shots: float, rng: np.random.Generator
) -> list[Block]:
    """So many circuits and shots in all, evenly among the times.

    Each qubit takes each input with each basis equally often, in an order of its own. But where
    `axes` has a letter that is conserved, input and basis are both along it or both across it.
    """
    circuits = int(max(min(circuits, shots), 1))
    choices, each = (
        _balanced(18, circuits, len(axes), rng),
        whole_shots(np.ones(circuits), int(shots)),
    )
    inputs, signs, read = choices // 6 + X, choices // 3 % 2, choices % 3 + X
    across = (axes + rng.integers(0, 2, read.shape, np.uint8)) % 3 + X
    read = np.where(inputs == axes, axes, np.where(read == axes, across, read))
    bases = np.hstack([inputs, read])
    whole = Block(bases, each, choi=True, inputs=signs)
    parts = zip(times, np.array_split(np.arange(circuits), len(times)), strict=True)
    return [replace(whole.take(rows), time=time) for time, rows in parts if len(rows)]


def survival(qubits: int, time: float, shots: int, rng: np.random.Generator) -> Block:
    """All six inputs of each qubit, read in their own bases."""
    choices = _balanced(6, PILOT_CIRCUITS, qubits, rng)
    each = np.full(PILOT_CIRCUITS, shots // PILOT_CIRCUITS)
    return Block(np.tile(choices // 2 + X, 2), each, choi=True, inputs=choices % 2, time=time)


def guarded(data: list[Block], setup: Setup, rng: np.random.Generator) -> tuple[Block, ...]:
    """With a random twirl for each circuit, and calibrations in proportion to the shots.

    The fit has one readout for all rounds. It is their mean in the data and in the calibration.
    """
    if not setup.calibrate:
        return tuple(data)
    shots = max(_CALIBRATION_SHARE * sum(int(b.shots.sum()) for b in data), _LEAST_CALIBRATION)
    each = round(shots / CALIBRATION_CIRCUITS) * _CALIBRATION_PATTERNS
    plain = [replace(b, shots=np.full(len(b), each)) for b in calibrations(data, setup, each)]
    twirled = [lightly_twirled(block, _CALIBRATION_PATTERNS, rng) for block in plain]
    return (*(lightly_twirled(block, 1, rng) for block in data), *twirled)


def _balanced(choices: int, circuits: int, qubits: int, rng: np.random.Generator) -> Bytes:
    """[circuit, qubit]"""
    cycles = rng.permuted(np.tile(np.arange(choices, dtype=np.uint8), (qubits, 1)), axis=1)
    return np.ascontiguousarray(rng.permuted(cycles[:, np.arange(circuits) % choices], axis=1).T)
