"""How the statistical error of purities falls with a round's shots."""

import math
from dataclasses import dataclass

import numpy as np

from bellscope.arrays import Floats
from bellscope.planning import sizing
from bellscope.stats.binomial import Number, count_radius, sigmas_for

COUNTLESS = 1e30
"""Stands for any larger number of shots."""
_CALIBRATION_MARGIN = 1.3
"""Chosen by hand: a pilot gives the calibration's variance only roughly."""


@dataclass(frozen=True, eq=False)
class ErrorModel:
    """With N shots and C of each calibration setting, the variance of each of the `purities` is
    linear/N + quadratic/N² + calibration/C + bases."""

    purities: Floats
    linear: Floats
    reach: Number
    """The most that one shot changes a purity, times N."""
    calibration: Number = 0.0
    quadratic: Number = 0.0
    bases: Number = 0.0

    def relative_errors(
        self, alphas: Number, shots: float, calibration: float = math.inf
    ) -> Floats:
        """The half-width of each interval, as a part of its purity."""
        variance = self.linear / shots + self.quadratic / shots**2 + self.bases
        variance = variance + _CALIBRATION_MARGIN * self.calibration / calibration
        return count_radius(variance, self.reach / shots, alphas) / self.purities

    def shots(self, error: Number, alphas: Number, calibration: float = math.inf) -> float:
        """The fewest with which no relative error passes `error`."""

        def worst(shots: float) -> float:
            return float((self.relative_errors(alphas, shots, calibration) / error).max())

        return sizing.least_within(worst, 1, COUNTLESS, span=1 / COUNTLESS)

    def cheapest(self, error: Number, alphas: Number, price: float) -> tuple[float, int]:
        """The shots, and those of each calibration setting, that cost least together.

        `price` is what one more shot of each calibration setting costs, in shots of data.
        """
        if not np.any(self.calibration):
            return self.shots(error, alphas), sizing.LEAST_CALIBRATION
        # With fewer, the calibration's own error would leave no room for that of the shots.
        allowed = (error * self.purities / sigmas_for(alphas)) ** 2
        fewest = _CALIBRATION_MARGIN * np.max(self.calibration / allowed)
        sizes = np.maximum(fewest * (1 + 0.1 * 1.6 ** np.arange(14)), sizing.LEAST_CALIBRATION)
        plans = [(self.shots(error, alphas, size), math.ceil(size)) for size in sizes.tolist()]
        return min(plans, key=lambda plan: plan[0] + price * plan[1])
