"""How much of a calibration's error belongs to |0>, and how much to the readout.

Reading |0> shows only the product of their factors. A CNOT copies its control's preparation error
onto the target's readout, together with one Pauli fidelity f of the gate. Two CNOTs show f·f', so
f lies between f·f' and 1, and no circuit can tell more.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from bellscope.arrays import Floats, Ints
from bellscope.estimators.calibration.flips import Logs
from bellscope.stats.binomial import count_radius

_CLEAR = 3.0
"""The standard errors by which one bound must beat another to replace it. Chosen by hand."""


Transfer = tuple[Ints, Ints, Logs, Logs]
"""The controls and targets of some CNOTs, and what the wires read after one and two passes."""


class Preparation(NamedTuple):
    """The logarithm of each wire's <Z> at the start."""

    logs: Logs
    gauge: Floats
    """[below or above, wire]: the range that no circuit can narrow."""

    @classmethod
    def stated(cls, chance: float, wires: int) -> Preparation:
        return cls(Logs.exact(np.full(wires, np.log1p(-2 * chance))), np.zeros((2, wires)))

    @classmethod
    def measured(cls, readout: Logs, transfers: Sequence[Transfer]) -> Preparation:
        """A wire with no transfer is taken as perfect, but may be as bad as its whole readout."""
        floor = readout.value
        columns, low, high = np.zeros((4, len(floor))), floor.copy(), np.zeros(len(floor))
        for controls, targets, *passes in transfers:
            once, twice, plain = (logs.take(targets) for logs in (*passes, readout))
            _, variance, reach, unit = np.maximum(twice, plain)
            variance, unit = variance + once.variance, unit + once.unit_variance
            least, most = once.value - plain.value, once.value - twice.value
            margin, lowest = _CLEAR * np.sqrt(variance + reach**2), floor[controls]
            # Noise must not pick among bounds, or its luck would add up over the wires.
            low[controls], middle, high[controls] = (
                np.where(end > margin, 0, np.where(end < lowest - margin, lowest, end))
                for end in (least, (least + most) / 2, most)
            )
            columns[:, controls] = middle, variance, np.maximum(reach, once.reach), unit
        return cls(Logs(*columns), np.array([columns[0] - low, high - columns[0]]))


class Mismatch(NamedTuple):
    """For each wire, bounds the chance that the second copy starts otherwise than the first.

    The swap into memory leaves the second register's |0> behind, and flips it now and then. Those
    flips come with errors of the stored copy, so a cleaner |0> does not make up for them.
    """

    chances: Floats
    variances: Floats
    reach: float
    seen: Floats
    """By how much the second copy's chance of starting in 1 passes the first's."""
    hidden: Floats
    """The swap's flips that a cleaner second register may hide from that."""

    @classmethod
    def measured(
        cls, readout: Logs, moved: Logs, preparation: Preparation, heating: Logs
    ) -> Mismatch:
        """`heating` is what a wait does to each |0> of the second register."""
        width = len(heating.value)
        first, second = np.arange(width), width + np.arange(width)
        plain, moved = readout.take(first), moved.take(first)
        value, (below, above) = preparation.logs.value, preparation.gauge
        cleaner = np.maximum((value + above)[second] - (value - below)[first], 0)
        seen = (plain.value - moved.value - heating.value) / 2
        # No start is cleaner than a perfect one.
        hidden = np.clip(-(value - below)[first], 0, cleaner) / 2
        variances = (plain.variance + moved.variance + heating.variance) / 4
        variances += (preparation.logs.variance[first] + preparation.logs.variance[second]) / 2
        reach = float(np.max([moved.reach, heating.reach])) / 2
        return cls(seen + cleaner, variances, reach, seen, hidden)

    def beside(self, qubits: Ints) -> tuple[Floats, float]:
        """For a subsystem: each wire's chance that only the second copy starts flipped, and the
        summed chance that only the first does.

        A hidden flip matters only through the stored qubit's error, so only on `qubits`.
        """
        hidden = np.zeros(len(self.hidden))
        hidden[qubits] = self.hidden[qubits]
        later = self.seen + hidden
        earlier = -later * (later < -_CLEAR * np.sqrt(self.variances))
        return later + earlier, float(hidden.sum() + earlier.sum())

    def total(self, alpha: float) -> float:
        """The bound q of `Calibration.mismatch`, which fails with probability alpha."""
        radius = count_radius(self.variances.sum(), self.reach, min(2 * alpha, 1))
        return float(np.expm1(np.clip(self.chances.sum() + radius, 0, 1)))
