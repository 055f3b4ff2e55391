"""What a run's calibrations say of each wire, for reports."""

from typing import Any

import numpy as np

from bellscope.estimators.calibration.model import Calibration
from bellscope.paulis.lists import PauliList
from bellscope.runs.record import Record


def calibration_of(record: Record) -> list[dict[str, Any]]:
    """What the latest calibrations left of each wire's signal, with intervals of 95% each."""
    width, rows = record.setup.width, []
    singles = PauliList.one_qubit(width)
    for copies, name in ((1, "one copy"), (2, "two copies")):
        rounds = [j for j in range(len(record.rounds)) if Calibration(record, j).covers(copies)]
        if not rounds:
            continue
        latest = Calibration(record, rounds[-1])
        attenuation = latest.two_copies(singles) if copies == 2 else latest.local(singles)
        factor, (below, above) = attenuation.at(0.05), attenuation.range
        if not factor.low.any():
            continue
        ends = factor.low * np.exp(-below), np.minimum(factor.high * np.exp(above), 1)
        worst = 3 * np.arange(width) + factor.value.reshape(-1, 3).argmin(axis=1)
        rows += [
            {"measurement": name, "qubit": qubit, "round": rounds[-1] + 1}
            | {"value": float(factor.value[j]), "low": float(ends[0][j]), "high": float(ends[1][j])}
            for qubit, j in enumerate(worst)
        ]
    return rows
