"""The factor by which a twirled measurement shrinks each Pauli, and how well it is known.

Its logarithm is a sum of measured logarithms, many of which the rows share. Their statistical
errors add in quadrature. What no calibration can settle is kept apart, as a range.
"""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array, hstack

from bellscope.arrays import Array, Floats
from bellscope.estimators.calibration.flips import Logs
from bellscope.stats.betting import Uncertainty
from bellscope.stats.binomial import Number, count_radius, sigmas_for

PREPARATION = "preparation"

_NEGLIGIBLE_RANGE = 1e-4
_WIDEST_RANGE = 10.0
"""A factor of e^10 either way is as good as unknown, and does not overflow."""
_SECOND_ORDER = 3.0
"""Half the square of an error of 2.5 standard deviations, in variances."""


@dataclass(frozen=True, eq=False)
class Attenuation:
    """Row j's logarithm is `own[j]` plus `powers[j]` times `shared`."""

    own: Logs
    powers: csr_array
    shared: Logs
    gauge: Floats
    """[below or above, shared]: how far a qubit's preparation may lie from its value."""
    ranges: dict[str, Floats] = field(default_factory=dict)
    """The same for what else is unsettled in each row, by its cause."""
    offset_variance: Floats | float = 0.0
    """Of what an untwirled readout's bias still adds to each raw mean."""

    @classmethod
    def none(cls, rows: int) -> Attenuation:
        nothing = Logs.exact(np.zeros(0))
        return cls(Logs.exact(np.zeros(rows)), csr_array((rows, 0)), nothing, np.zeros((2, 0)))

    def times(self, powers: Array, logs: Logs, gauge: Floats | None = None) -> Attenuation:
        """With further shared factors, each raised to its power in each row."""
        gauge = np.zeros((2, len(logs.value))) if gauge is None else gauge
        return replace(
            self,
            powers=hstack([self.powers, csr_array(powers, dtype=np.float32)], format="csr"),
            shared=Logs(*map(np.concatenate, zip(self.shared, logs, strict=True))),
            gauge=np.hstack([self.gauge, gauge]),
        )

    def times_own(self, logs: Logs) -> Attenuation:
        """With a further factor for each row alone."""
        total = Logs(*map(np.add, self.own, logs))
        return replace(self, own=total._replace(reach=np.maximum(self.own.reach, logs.reach)))

    def unsettled(self, cause: str, below: Floats, above: Floats) -> Attenuation:
        """With a factor that is only known to lie in a range. The value takes the middle."""
        half = np.array([below + above] * 2) / 2
        ranges = self.ranges | {cause: self.ranges.get(cause, 0) + half}
        return replace(self.times_own(Logs.exact((above - below) / 2)), ranges=ranges)

    def mixed(self, portions: csr_array) -> Attenuation:
        """New rows, whose shots come in these portions from the old ones."""
        deviations = (portions @ np.sqrt(c) for c in (self.own.variance, self.own.unit_variance))
        variance, unit = (deviation**2 for deviation in deviations)
        value = portions @ np.exp(self.own.value)
        own = Logs(np.log(np.where(value > 0, value, 1)), variance, portions @ self.own.reach, unit)
        return replace(
            self,
            own=own,
            powers=portions @ self.powers,
            ranges={cause: (portions @ ends.T).T for cause, ends in self.ranges.items()},
            offset_variance=portions @ np.broadcast_to(self.offset_variance, portions.shape[1]),
        )

    def product_of(self, rows: Array) -> Attenuation:
        """One row, the product of these, whose own terms are independent."""
        own = Logs(*(np.array([column[rows].sum()]) for column in self.own))
        return Attenuation(
            own._replace(reach=np.array([self.own.reach[rows].max()])),
            csr_array(self.powers[rows].sum(axis=0)[None]),
            self.shared,
            self.gauge,
            {
                cause: ends[:, rows].sum(axis=1, keepdims=True)
                for cause, ends in self.ranges.items()
            },
        )

    @cached_property
    def logs(self) -> Logs:
        """Each row's whole logarithm."""
        if not self.powers.nnz:
            return self.own
        own, shared, squares = self.own, self.shared, self.powers.power(2)
        reaches = abs(self.powers).multiply(shared.reach).tocsr()
        reach = np.maximum(own.reach, reaches.max(axis=1).toarray().ravel())
        return Logs(
            own.value + self.powers @ shared.value,
            own.variance + squares @ shared.variance,
            reach,
            own.unit_variance + squares @ shared.unit_variance,
        )

    @cached_property
    def range(self) -> Floats:
        """[below or above, row]: how far each logarithm may lie off for any number of shots."""
        return np.clip(_gauged(self.powers, self.gauge) + self._own_range, 0, _WIDEST_RANGE)

    @property
    def causes(self) -> set[str]:
        ranges = self.ranges | {PREPARATION: _gauged(self.powers, self.gauge)}
        return {
            c for c, ends in ranges.items() if ends.sum(axis=0).max(initial=0) > _NEGLIGIBLE_RANGE
        }

    def at(self, alpha: Number) -> Factor:
        """The factors, with bounds that each fail with probability alpha. Noise never amplifies."""
        logs = self.logs
        value = np.exp(np.minimum(logs.value, 0))
        radius = np.minimum(count_radius(logs.variance, logs.reach, alpha), 1)
        low, high = value * (1 - radius), np.minimum(value * np.exp(radius), 1)
        offset = sigmas_for(alpha) * np.sqrt(self.offset_variance) * np.ones(len(value))
        return Factor(value, np.where(low >= 1e-6, low, 0), high, offset, self)

    def shifts_of_sums(self, weights: Array | csr_array) -> Floats:
        """[down or up, sum]: how far the ranges may move each row of `weights` summed.

        A weight is a term's corrected value times its coefficient. A qubit's preparation raises
        some terms and lowers others, and mostly cancels.
        """
        # A larger factor means a smaller value.
        moves, widest = -_as_rows(weights), self.range.max(axis=0)
        shifts = _gauged(moves @ self.powers, self.gauge) + _gauged(moves, self._own_range)
        return np.asarray(np.maximum(shifts, 0) + abs(moves) @ (np.expm1(widest) - widest))

    def variances_of_sums(self, weights: Array | csr_array, unit: bool = False) -> Floats:
        """The variance that the calibration adds to each sum; or its `unit_variance`."""
        rows = _as_rows(weights)
        own, shared = (
            logs.unit_variance if unit else logs.variance + logs.reach**2 / 4
            for logs in (self.own, self.shared)
        )
        # The rows' own terms come from the same shots, and may all err the same way.
        linear = abs(rows) @ np.sqrt(own)
        return np.asarray((rows @ self.powers).power(2) @ shared + linear**2)

    @cached_property
    def _own_range(self) -> Floats:
        return np.asarray(sum(self.ranges.values(), np.zeros((2, len(self.own.value)))))


@dataclass(frozen=True, eq=False)
class Factor:
    """An estimate and its statistical bounds. A lower one of 0 means: perhaps no signal."""

    value: Floats
    low: Floats
    high: Floats
    offset: Floats
    """A bound on what is added to the raw mean, as only imported calibrations leave."""
    attenuation: Attenuation

    @classmethod
    def exact(cls, size: int) -> Factor:
        return cls(
            np.ones(size), np.ones(size), np.ones(size), np.zeros(size), Attenuation.none(size)
        )

    @property
    def spread(self) -> Floats:
        """The relative error that one shot of each setting would leave, for planning."""
        return np.sqrt(self.attenuation.logs.unit_variance)

    @property
    def deviation(self) -> Floats:
        """The relative standard error."""
        logs = self.attenuation.logs
        return np.sqrt(logs.variance + logs.reach**2 / 4)

    @property
    def relative_error(self) -> Floats:
        """The most by which the bounds would change a corrected value."""
        return np.asarray(self.value / np.maximum(self.low, 1e-6 * self.value + 1e-300) - 1)

    @cached_property
    def stretch(self) -> tuple[Floats, Floats]:
        """The least and the most that the ranges can multiply a corrected value by."""
        below, above = self.attenuation.range
        known = self.low > 0
        return np.where(known, np.maximum(np.exp(-above), self.value), 1), np.exp(below * known)

    def uncertainty_of_sum(self, weights: Floats) -> Uncertainty:
        """The statistical error that these factors put on a sum of terms with these values."""
        attenuation, sizes = self.attenuation, np.abs(weights)
        reaches = np.abs(weights @ attenuation.powers) * attenuation.shared.reach
        reach = float(reaches.max(initial=sizes @ attenuation.own.reach))
        deviation = float(np.sqrt(attenuation.variances_of_sums(weights)[0]))
        remainder = _SECOND_ORDER * float(sizes @ attenuation.logs.variance)
        return Uncertainty(float(sizes @ self.relative_error), deviation, reach, remainder)


def _as_rows(weights: Array | csr_array) -> csr_array:
    return csr_array(weights.reshape(1, -1) if weights.ndim == 1 else weights)


def _gauged(powers: csr_array, ends: Floats) -> Floats:
    """[below or above, row] of the sums of terms that each have these `ends`."""
    if not powers.nnz:
        return np.zeros((2, powers.shape[0]))
    sizes = abs(powers)
    width, lean = sizes @ ends.sum(axis=0), powers @ (ends[1] - ends[0])
    return np.asarray(np.array([width - lean, width + lean]) / 2)
