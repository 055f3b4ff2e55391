"""The draws, shots and calibration with which sampled stabilizers reach an accuracy."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from bellscope.arrays import Floats
from bellscope.estimators.calibration.flips import WAIT_WEIGHT, summed
from bellscope.estimators.calibration.model import Calibration
from bellscope.estimators.fidelity import Scatter, common_readout_error
from bellscope.paulis.lists import PauliList
from bellscope.planning import sizing
from bellscope.planning.designs import MAX_SETTINGS
from bellscope.planning.knowledge import LEAST_TELLING_WAIT
from bellscope.planning.room import calibration_settings
from bellscope.runs.setup import Setup
from bellscope.stats.betting import Uncertainty
from bellscope.stats.binomial import sigmas_for

# These are chosen by hand, and checked by benchmarks/costs.py. They change what a run costs.
MARGIN = 1.08
_FEW_DRAWS, USUAL_DRAWS = 256, 680
USUAL_BETWEEN = 0.1
"""The variance among the stabilizers that is planned for where a pilot cannot tell it."""
USUAL_FOR_DRAWS, _MOST_FOR_DRAWS = 0.35, 0.75
"""Its part of the answer's variance: as a rule, and before more than the usual draws are made."""
_WIRES_IN_A_STRETCH = 20
"""A pilot's few shots tell the parity of so many wires, but not that of a hundred."""
_TO_TELL_A_SIGNAL = 60
"""The readout's shots that tell every draw's factor f from zero, times f²."""
_FAINTEST, _BEYOND_REACH = 1e-6, 1e18


class Sizes(NamedTuple):
    data: float
    readout: float = 0.0
    calibration: float = 0.0
    """For each of the other settings."""


@dataclass(frozen=True, eq=False)
class Faintness:
    """What an earlier calibration says of some draws."""

    factors: Floats
    of_readout: Floats
    """The factors in the readout's own calibration, which the preparation lowers too."""
    common: float = 1.0
    """See `common_readout_error`."""
    shared_variance: float = 0.0
    """Of their mean's logarithm, after one shot of each of the other calibrations."""

    @classmethod
    def of(cls, drawn: PauliList, calibration: Calibration | None) -> Faintness:
        if calibration is None or (readout := calibration.register(1).readout) is None:
            return cls(np.ones(len(drawn)), np.ones(len(drawn)))
        found, read = calibration.local(drawn, LEAST_TELLING_WAIT), drawn.codes != 0
        stretches = np.arange(drawn.qubits) // _WIRES_IN_A_STRETCH
        parts = (readout.beyond_sites(read & (stretches == j)) for j in range(stretches[-1] + 1))
        correlated = np.sum([part.value for part in parts], axis=0)
        logs = found.logs.value - readout.beyond_sites(read).value, summed(read, readout.logs.value)
        factors, of_readout = np.exp(np.clip(logs + correlated, math.log(_FAINTEST), 0))
        shared = found.powers.mean(axis=0) ** 2 @ found.shared.unit_variance
        return cls(factors, of_readout, common_readout_error(drawn, calibration), float(shared))

    def deviations(self, least: float) -> Floats:
        """Of one corrected shot of each draw. Shots are best shared in this proportion."""
        return np.asarray(np.sqrt(1 - (self.factors * least) ** 2) / self.factors)


@dataclass(frozen=True)
class Aim:
    """An accuracy, and what a pilot says of the fidelity."""

    epsilon: float
    alpha: float
    least: float = 0.0
    most: float = 1.0
    between: float = USUAL_BETWEEN

    @property
    def draws(self) -> int:
        least = self.between / self._variance
        usual = np.clip(least / USUAL_FOR_DRAWS, _FEW_DRAWS, USUAL_DRAWS)
        return math.ceil(min(max(usual, least / _MOST_FOR_DRAWS), MAX_SETTINGS))

    def sizes(self, faint: Faintness, setup: Setup) -> Sizes:
        """The fewest shots in all: each kind gets the root of its variance over its price."""
        draws, others = len(faint.factors), max(calibration_settings(setup) - 1, 1)
        # With too few draws the accuracy may be missed, but more shots would not help.
        between = min(self.between, _MOST_FOR_DRAWS * self._variance * draws)
        size = min(math.sqrt(self.most**2 + between) + self.epsilon, 1)
        readout_spreads = np.sqrt(faint.of_readout**-2 - 1)
        of_readout = faint.common * readout_spreads.mean() ** 2
        of_data = faint.deviations(self.least).mean() ** 2
        variances = np.array([of_data, size**2 * of_readout, size**2 * faint.shared_variance])
        shares = np.sqrt(variances / [sizing.QUERY_IN_SHOTS, 1, others] / variances[0])
        floors = [
            2 * draws,
            _TO_TELL_A_SIGNAL / faint.of_readout.min() ** 2,
            sizing.LEAST_CALIBRATION,
        ]

        def radius(scale: float) -> float:
            data, readout, each = shots = np.maximum(scale * shares, floors)
            of_data, *of_calibration = variances / shots
            calibration = Uncertainty()
            if setup.calibrate:
                reach = (
                    2 * size * max(np.mean(1 / faint.of_readout) / readout, 1 / WAIT_WEIGHT / each)
                )
                rows = np.mean(readout_spreads**2) / readout + 2 * faint.shared_variance / each
                calibration = Uncertainty(0, math.sqrt(sum(of_calibration)), reach, 3 * size * rows)
            reach = 2 * float(np.mean(1 / faint.factors)) / data
            return Scatter(draws, of_data * draws, between, reach).radius(
                self.least, calibration, self.alpha
            )

        wanted = max(self.epsilon / MARGIN, MARGIN * radius(_BEYOND_REACH))
        scale = sizing.least_within(radius, wanted, _BEYOND_REACH, 1 / _BEYOND_REACH)
        return Sizes(*np.maximum(scale * shares, floors).tolist())

    @property
    def _variance(self) -> float:
        """That which the answer may have."""
        return (self.epsilon / MARGIN / float(sigmas_for(self.alpha))) ** 2


def likely_ceiling(calibration: Calibration | None, setup: Setup) -> float:
    """A state is seldom better than the |0...0> from which it is made."""
    if calibration is None or setup.choi:
        return 1.0
    preparation = calibration.register(1).preparation
    best = float((preparation.logs.value + preparation.gauge[1]).sum())
    return math.exp(min(best + math.sqrt(preparation.logs.variance.sum()), 0) / 2)


def likely_between(seen: Scatter | None, least: float) -> float:
    """The variance to plan for. It cannot pass (1 - F)², and few shots hide it in their noise."""
    if seen is None:
        return USUAL_BETWEEN
    doubt = 2 * (seen.of_shots + seen.between) * math.sqrt(2 / seen.draws)
    surely, perhaps = seen.between - doubt, seen.between + doubt
    return min(perhaps, (1 - least) ** 2, perhaps if surely > USUAL_BETWEEN / 5 else USUAL_BETWEEN)
