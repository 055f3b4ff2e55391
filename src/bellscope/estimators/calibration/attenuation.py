"""The factor by which a twirled measurement shrinks each Pauli, and how well it is known.

Its logarithm is a sum of measured logarithms, many of which the rows share. Their statistical
errors add in quadrature. What no calibration can determine is kept apart, as a systematic range.
"""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array, hstack

from bellscope.arrays import Array, Floats, Ints
from bellscope.estimators.calibration.flips import Logs
from bellscope.stats.betting import Uncertainty
from bellscope.stats.binomial import Number, count_radius, sigmas_for

PREPARATION = "preparation"

_NEGLIGIBLE_RANGE = 1e-4
"""A cause with a narrower range is not named in the answer. Chosen by hand."""
WIDEST_RANGE = 10.0
"""A factor of e^10 either way is as good as unknown, and does not overflow."""
_SECOND_ORDER = 3.0
"""Half the square of an error of 2.5 standard deviations, in variances."""


@dataclass(frozen=True, eq=False)
class Attenuation:
    """Row j's logarithm is `individual[j] + powers[j] @ shared`."""

    individual: Logs
    powers: csr_array
    shared: Logs
    gauge: Floats
    """[below or above, shared]: the systematic range of each shared term that is a preparation."""
    ranges: dict[str, Floats] = field(default_factory=dict)
    """[below or above, row]: each row's other systematic ranges, by their cause."""
    offset_variance: Floats | float = 0.0
    """Of the term that an untwirled readout's bias adds to each raw mean, after its correction."""
    mirrors: tuple[Logs, Ints] | None = None
    """The errors of each row's mirror, and its number. Different mirrors err independently."""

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

    def times_individual(self, logs: Logs) -> Attenuation:
        """With a further factor for each row alone."""
        return replace(self, individual=_product(self.individual, logs))

    def times_mirrors(self, logs: Logs, numbers: Ints) -> Attenuation:
        """The same for factors that come from separate circuits, given each row's."""
        errors = logs._replace(value=np.zeros(len(numbers)))
        return replace(self.times_individual(Logs.exact(logs.value)), mirrors=(errors, numbers))

    @property
    def _unshared(self) -> Logs:
        return (
            self.individual if self.mirrors is None else _product(self.individual, self.mirrors[0])
        )

    def unsettled(self, cause: str, below: Floats, above: Floats) -> Attenuation:
        """With a factor that is only known to lie in a range. The value takes the middle."""
        half = np.array([below + above] * 2) / 2
        ranges = self.ranges | {cause: self.ranges.get(cause, 0) + half}
        return replace(self.times_individual(Logs.exact((above - below) / 2)), ranges=ranges)

    def mixed(self, portions: csr_array) -> Attenuation:
        """New rows, whose shots come in these portions from the old ones."""
        old = self._unshared
        variance, unit = ((portions @ np.sqrt(v)) ** 2 for v in (old.variance, old.unit_variance))
        value, reach = portions @ np.exp(old.value), portions @ old.reach
        individual = Logs(np.log(np.where(value > 0, value, 1)), variance, reach, unit)
        return replace(
            self,
            individual=individual,
            powers=portions @ self.powers,
            ranges={cause: (portions @ ends.T).T for cause, ends in self.ranges.items()},
            offset_variance=portions @ np.broadcast_to(self.offset_variance, portions.shape[1]),
            mirrors=None,
        )

    def product_of(self, rows: Array) -> Attenuation:
        """One row, the product of these, whose individual terms must be independent."""
        individual = Logs(*(np.array([column[rows].sum()]) for column in self._unshared))
        individual = individual._replace(reach=np.array([self._unshared.reach[rows].max()]))
        powers = csr_array(self.powers[rows].sum(axis=0)[None])
        ranges = {c: ends[:, rows].sum(axis=1, keepdims=True) for c, ends in self.ranges.items()}
        return Attenuation(individual, powers, self.shared, self.gauge, ranges)

    @cached_property
    def logs(self) -> Logs:
        """Each row's whole logarithm."""
        if not self.powers.nnz:
            return self._unshared
        individual, shared, squares = self._unshared, self.shared, self.powers.power(2)
        reaches = abs(self.powers).multiply(shared.reach).tocsr()
        reach = np.maximum(individual.reach, reaches.max(axis=1).toarray().ravel())
        return Logs(
            individual.value + self.powers @ shared.value,
            individual.variance + squares @ shared.variance,
            reach,
            individual.unit_variance + squares @ shared.unit_variance,
        )

    @cached_property
    def range(self) -> Floats:
        """[below or above, row]: how far each logarithm may lie off for any number of shots."""
        total = _summed_ranges(self.powers, self.gauge) + self._individual_range
        return np.clip(total, 0, WIDEST_RANGE)

    @property
    def causes(self) -> set[str]:
        ranges = self.ranges | {PREPARATION: _summed_ranges(self.powers, self.gauge)}
        widths = {cause: ends.sum(axis=0).max(initial=0) for cause, ends in ranges.items()}
        return {cause for cause, width in widths.items() if width > _NEGLIGIBLE_RANGE}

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
        shifts = _summed_ranges(moves @ self.powers, self.gauge)
        shifts += _summed_ranges(moves, self._individual_range)
        return np.asarray(np.maximum(shifts, 0) + abs(moves) @ (np.expm1(widest) - widest))

    def variances_of_sums(self, weights: Array | csr_array, unit: bool = False) -> Floats:
        """The variance that the calibration adds to each sum; or its `unit_variance`."""
        rows = _as_rows(weights)

        def variance(logs: Logs) -> Floats:
            return logs.unit_variance if unit else logs.variance + logs.reach**2 / 4

        # The individual terms come from the same shots, and may all err the same way.
        total = (abs(rows) @ np.sqrt(variance(self.individual))) ** 2
        if self.mirrors is not None:
            total += self._by_mirror(rows, np.sqrt(variance(self.mirrors[0]))).power(2).sum(axis=1)
        return np.asarray((rows @ self.powers).power(2) @ variance(self.shared) + total)

    def reaches_of_sums(self, rows: csr_array) -> Floats:
        """The most that one calibration shot changes each sum."""
        parts = [
            csr_array((abs(rows) @ self.individual.reach)[:, None]),
            abs(rows @ self.powers).multiply(self.shared.reach),
        ]
        if self.mirrors is not None:
            parts.append(self._by_mirror(rows, self.mirrors[0].reach))
        return np.asarray(hstack(parts, format="csr").max(axis=1).toarray().ravel())

    def _by_mirror(self, rows: csr_array, errors: Floats) -> csr_array:
        """[sum, mirror]: these errors of its rows, if they all go the same way."""
        assert self.mirrors is not None
        return abs(rows) @ csr_array((errors, (np.arange(len(errors)), self.mirrors[1])))

    @cached_property
    def _individual_range(self) -> Floats:
        return np.asarray(sum(self.ranges.values(), np.zeros((2, self.powers.shape[0]))))


@dataclass(frozen=True, eq=False)
class Factor:
    """Attenuation factors with statistical bounds. A lower one of 0 means: perhaps no signal."""

    value: Floats
    low: Floats
    high: Floats
    offset: Floats
    """A bound on what is added to the raw mean, as only imported calibrations leave."""
    attenuation: Attenuation

    @classmethod
    def exact(cls, size: int) -> Factor:
        value, low, high = np.ones((3, size))
        return cls(value, low, high, np.zeros(size), Attenuation.none(size))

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
        """The least and the most that the systematic ranges can multiply a corrected value by."""
        below, above = self.attenuation.range
        known = self.low > 0
        return np.where(known, np.maximum(np.exp(-above), self.value), 1), np.exp(below * known)

    def uncertainty_of_sum(self, weights: Floats) -> Uncertainty:
        """The statistical error that these factors put on a sum of terms with these values."""
        return self.uncertainties_of_sums(weights)[0]

    def uncertainties_of_sums(self, weights: Array | csr_array) -> list[Uncertainty]:
        """The same for each row of `weights`."""
        attenuation, rows = self.attenuation, _as_rows(weights)
        sizes, reaches = abs(rows), attenuation.reaches_of_sums(rows)
        deviations = np.sqrt(attenuation.variances_of_sums(rows))
        remainders = _SECOND_ORDER * (sizes @ attenuation.logs.variance)
        table = np.transpose([sizes @ self.relative_error, deviations, reaches, remainders])
        return [Uncertainty(*row) for row in table.tolist()]


def _product(first: Logs, second: Logs) -> Logs:
    return Logs(*map(np.add, first, second))._replace(reach=np.maximum(first.reach, second.reach))


def _as_rows(weights: Array | csr_array) -> csr_array:
    return csr_array(weights.reshape(1, -1) if weights.ndim == 1 else weights)


def _summed_ranges(powers: csr_array, ends: Floats) -> Floats:
    """[below or above, row]: the range of `powers @ terms`, if the terms' ranges are `ends`."""
    if not powers.nnz:
        return np.zeros((2, powers.shape[0]))
    sizes = abs(powers)
    width, asymmetry = sizes @ ends.sum(axis=0), powers @ (ends[1] - ends[0])
    return np.asarray(np.array([width - asymmetry, width + asymmetry]) / 2)
