"""What the audit's cases share: the chips, a finished run, and the score of its intervals."""

from functools import partial, reduce
from typing import NamedTuple

import numpy as np
from qiskit.quantum_info import DensityMatrix

import bellscope as bs

CHIPS = {
    "perfect": bs.Simulator,
    "noisy": partial(bs.Simulator, gate_error=0.01, readout_error=(0.01, 0.04)),
    "typical": bs.Simulator.typical,
}


def prepared(circuit, chip):
    """The state that a circuit really makes, from qubits that may start in 1."""
    chance = CHIPS[chip]().init_error
    start = reduce(np.kron, [np.diag([1 - chance, chance])] * circuit.num_qubits)
    return DensityMatrix(start).evolve(circuit)


class Verdict(NamedTuple):
    score: float
    statistical_score: float
    width: float


def verdict(value, low, high, systematic, true):
    room, miss = high - value if true > value else value - low, abs(true - value)
    # A systematic error may lie on one side, or on both.
    own = max(room - systematic / 2, (high - low - systematic) / 2 if systematic else 0)
    scores = (0.0 if miss < 1e-9 else miss / max(side, 1e-300) for side in (room, own))
    return Verdict(*scores, high - low)


def of_estimate(row, true):
    return verdict(row.value, row.low, row.high, row.systematic, true)


def of_rows(result, truth, missed=False):
    """The worst scores and the widest interval. An unlisted term beyond its bound is a miss."""
    found = [Verdict(2.0 * missed, 2.0 * missed, 0.0)]
    for label, row in zip(result.labels, result, strict=True):
        if row.value is not None:
            found.append(of_estimate(row, truth(label)))
        elif row.magnitude is not None:
            ends = row.magnitude, row.magnitude_low, row.magnitude_high
            found.append(verdict(*ends, row.systematic / 2, abs(truth(label))))
    return Verdict(*np.max(found, axis=0))


def planned(kind, subject, rows, chip, seed, **question):
    perfect = {"calibrate": False, "equal_copies": True} if chip == "perfect" else {}
    return bs.Run.plan(kind, subject, rows, seed=seed, **perfect, **question)


def finished(kind, subject, rows, chip, seed, decay=None, **question):
    if kind == "hamiltonian":
        question["decay"] = bool(decay) or chip == "typical"
    run = planned(kind, subject, rows, chip, seed, **question)
    return run.execute(CHIPS[chip](seed=seed, **decay or {}))
