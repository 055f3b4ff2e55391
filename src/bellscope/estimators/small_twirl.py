"""What a twirl leaves that a lab's limits have made small.

Four patterns cancel every error of one wire. The product of two wires' errors survives with a
chance of 4 in three times the patterns, and with a random sign. More shots do not remove it.
"""

from dataclasses import dataclass

import numpy as np

from bellscope.arrays import Floats
from bellscope.estimators.calibration.flips import summed
from bellscope.estimators.calibration.model import Calibration
from bellscope.estimators.expectations import Expectations
from bellscope.estimators.tally import Viewer
from bellscope.paulis.lists import PauliList
from bellscope.runs.blocks import Block
from bellscope.runs.record import Record
from bellscope.stats.binomial import Number, sigmas_for
from bellscope.stats.bounded import Bounded

SMALL_TWIRL = "small-twirl"
_COHERENT_ERROR = 0.05
"""Allowed for on each wire, in radians, since no calibration shows it. A pulse with this error has
an infidelity of 4e-4."""
_PRODUCTS = 1.5
"""Chosen by hand: a pair's products may lean on more than one large value."""
_OF_CALIBRATION = 2
"""The calibrations' twirls are small too, and what they leave grows with the value."""
_NEGLIGIBLE = 1e-3
"""A smaller part of an interval's width is not named as a cause. Chosen by hand."""


@dataclass(frozen=True, eq=False)
class TwirlRemainder:
    variances: Floats
    """Of each Pauli's corrected value."""

    @classmethod
    def of(cls, record: Record, paulis: PauliList, values: Floats) -> "TwirlRemainder":
        if not (record.setup.is_limited and record.setup.calibrate):
            return cls(np.zeros(len(paulis)))
        squares, shots = np.zeros((2, len(paulis)))
        viewer = Viewer(paulis, choi=False)
        for index, round_ in enumerate(record.rounds):
            for block in round_.blocks:
                if (block.source, block.copies) != ("subject", 1) or block.targets is not None:
                    continue
                view, errors = viewer.view(block), _squared_errors(record, index, block.wires)
                read, hits = view.codes[:, -block.wires :] != 0, view.matches(block.bases)
                pairs = (summed(read, errors) ** 2 - summed(read, errors**2)) / 2
                squares[view.rows] += (
                    _PRODUCTS * 4 / 3 * pairs * (hits @ (_is_small(block) * block.shots**2.0))
                )
                shots[view.rows] += hits @ block.shots
        growth = 1 + _OF_CALIBRATION * np.nan_to_num(values).clip(-1, 1) ** 2
        return cls(growth * squares / np.maximum(shots, 1) ** 2)

    def on_rows(self, rows: Expectations, delta: float) -> tuple[Expectations, set[str]]:
        """The widened rows, and the cause if it is worth naming."""
        if not self.variances.any():
            return rows, set()
        half = rows.statistical_width / 2
        more = _in_quadrature(half, self.variances, delta / len(rows))
        causes = {SMALL_TWIRL} if (more > _NEGLIGIBLE * half).any() else set()
        return rows.widened(more, more), causes

    def on_sum(self, total: Bounded, coefficients: Floats, alpha: float) -> Bounded:
        variance = coefficients**2 @ self.variances
        more = float(_in_quadrature(total.statistical_width / 2, variance, alpha))
        return total.widened(more, more) if variance else total


def _in_quadrature(half: Number, variance: Number, alpha: float) -> Floats:
    """What a half-width gains by an independent error."""
    return np.asarray(np.hypot(half, sigmas_for(alpha) * np.sqrt(variance)) - half)


def _squared_errors(record: Record, index: int, wires: int) -> Floats:
    bias = Calibration(record, index).register(1).readout_bias
    return np.asarray(
        _COHERENT_ERROR**2 + (np.zeros(wires) if bias is None else bias[-wires:] ** 2)
    )


def _is_small(block: Block) -> Floats:
    """For each circuit: with four patterns for each wire, its setting's twirl leaves nothing."""
    keys = block.bases if block.inputs is None else np.hstack([block.bases, block.inputs])
    setting = PauliList(keys).unique()[1]
    return np.asarray(np.bincount(setting)[setting] < 4 * block.wires, np.float64)
