"""Join the rounds' readings into one value and one interval for each Pauli."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace

import numpy as np

from bellscope.arrays import Array, Bools, Floats
from bellscope.estimators.readings import Reading
from bellscope.estimators.tally import Tally
from bellscope.stats.binomial import Number
from bellscope.stats.bounded import Bounded

_LARGEST_NUDGE = 0.25
"""The fraction of epsilon by which a value may move, to be within epsilon of both its bounds.

Chosen by hand: it trades a bias for the shots that a lopsided interval would take.
"""


@dataclass(frozen=True, eq=False)
class Expectations:
    """Columns of an answer. NaN stands for unknown."""

    value: Floats
    low: Floats
    high: Floats
    magnitude: Floats
    magnitude_low: Floats
    magnitude_high: Floats
    square: Floats
    standard_error: Floats
    systematic: Floats

    @classmethod
    def signed(
        cls,
        value: Floats,
        low: Floats,
        high: Floats,
        standard_error: Floats | float = np.nan,
        systematic: Floats | float = 0.0,
    ) -> Expectations:
        """Rows that were measured with their signs, and have no two-copy shots."""
        rest = (np.full(len(value), column) for column in (np.nan, standard_error, systematic))
        return cls(value, low, high, np.abs(value), *sizes(low, high), *rest)

    @classmethod
    def of(cls, rows: Sequence[Bounded]) -> Expectations:
        table = [(*row[:4], row.systematic) for row in rows]
        return cls.signed(*np.array(table, np.float64).reshape(-1, 5).T)

    @property
    def statistical_width(self) -> Floats:
        return self.high - self.low - self.systematic

    def bounded(self, row: int) -> Bounded:
        ends = (float(c[row]) for c in (self.value, self.low, self.high, self.standard_error))
        return Bounded(*ends, *[float(self.systematic[row]) / 2] * 2)

    def __len__(self) -> int:
        return len(self.value)

    def __getitem__(self, rows: Array | slice) -> Expectations:
        return Expectations(*(column[rows] for column in self.columns().values()))

    def columns(self) -> dict[str, Floats]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def within(self, epsilon: float) -> Bools:
        """Whether each value is known to be within epsilon, but for its systematic error."""
        slack = epsilon * (1 + 1e-9)
        sides = np.array([self.high - self.value, self.value - self.low])
        each = sides.max(axis=0) <= slack + self.systematic
        return np.asarray(each & (sides.sum(axis=0) <= 2 * slack + self.systematic))

    def widened(self, below: Floats, above: Floats) -> Expectations:
        """With a further systematic error, which stays within ±1 where the intervals did."""
        low = np.maximum(self.low - below, np.minimum(self.low, -1))
        high = np.minimum(self.high + above, np.maximum(self.high, 1))
        growth, (least, most) = (high - low) - (self.high - self.low), sizes(low, high)
        return replace(
            self,
            low=low,
            high=high,
            magnitude_low=np.maximum(self.magnitude_low - np.maximum(below, above), least),
            magnitude_high=np.maximum(self.magnitude_high, most),
            systematic=self.systematic + growth,
        )

    def with_identity(self) -> Expectations:
        """Add a last row for the identity, which is exactly 1."""
        square = 1.0 if np.isfinite(self.square).any() else np.nan
        last = {"square": square, "standard_error": 0.0, "systematic": 0.0}
        return Expectations(*(np.append(c, last.get(k, 1.0)) for k, c in self.columns().items()))

    def among_zeros(self, kept: Bools) -> Expectations:
        """Put these rows where `kept` is set, and exact zeros between them."""
        whole = Expectations.signed(*np.zeros((3, len(kept))))
        for name, column in whole.columns().items():
            column[kept] = getattr(self, name)
        return whole


def combine(readings: Sequence[Reading], size: int, epsilon: float | None) -> Expectations:
    """Intersect the rounds' intervals, and pool their shots for the values.

    A Pauli that one copy bounds better than two copies do is reported from one copy alone. On a
    device the two copies are never quite equal, so squares are trusted to screen and no further.
    """
    ones = [reading for reading in readings if reading.copies == 1]
    twos = [reading for reading in readings if reading.copies == 2]
    low, high = _intersect([r.bounds for r in ones], -1, size)
    least, most = _intersect([_magnitudes(r, r.bounds, r.mismatch) for r in twos], 0, size)
    # The same without the systematic errors, which no further round could narrow.
    inner_low, inner_high = np.clip(_intersect([r.statistical for r in ones], -1, size), low, high)
    inner_most = _intersect([_magnitudes(r, r.statistical, 0) for r in twos], 0, size)[1]
    inner_most = np.minimum(inner_most, most)
    pooled, error = _pooled(ones, size)
    value = np.clip(pooled, inner_low, inner_high)
    measured = ~np.isnan(value) & ((high - low < 2 * most) | (low > most) | (high < -most))
    screened = np.zeros(size, np.bool_)
    if epsilon is not None:
        nudged = np.clip(value, inner_high - epsilon, inner_low + epsilon)
        fits = inner_high - inner_low <= 2 * epsilon
        fits &= np.abs(nudged - value) <= _LARGEST_NUDGE * epsilon
        value = np.where(fits, nudged, value)
        screened = (inner_most <= epsilon) & ~fits & (low <= most) & (high >= -most)
        # A screen's systematic error must not stand in for a measurement that is under way.
        screened &= (most <= epsilon) | np.isnan(value)
        measured = (measured | fits) & ~screened

    def upper_end(signed: Floats, size: Floats) -> Floats:
        return np.where(measured, signed, np.where(screened, size, np.minimum(signed, size)))

    low, high = -upper_end(-low, most), upper_end(high, most)
    inner = upper_end(-inner_low, inner_most) + upper_end(inner_high, inner_most)
    systematic = np.where(inner > 0, np.maximum(high - low - inner, 0), 0)
    value = np.where(screened, 0, np.clip(value, low, high))
    least_signed, most = sizes(low, high)
    least = np.where(measured | (least > most), least_signed, np.maximum(least, least_signed))
    from_squares = np.clip(np.sqrt(np.maximum(_pooled(twos, size)[0], 0)), least, most)
    magnitude = np.where(measured | np.isnan(from_squares), np.abs(value), from_squares)
    plain = Tally.empty(size)
    for reading in twos:
        plain.add(slice(None), reading.tally)
    error = np.where(screened, np.nan, error)
    found = Expectations(value, low, high, magnitude, least, most, plain.mean, error, systematic)
    return _with_overshoot(found, pooled, readings)


def overshoot(readings: Sequence[Reading]) -> float:
    """The largest excess over 1 among the magnitudes that are significantly above 1; else 0."""
    found = (np.abs(r.value[beyond_range(r)]) ** (1 / r.copies) - 1 for r in readings)
    return max((float(excess.max(initial=0)) for excess in found), default=0.0)


def beyond_range(reading: Reading) -> Bools:
    low, high = reading.bounds
    return (low > 1 + 1e-9) | ((high < -1 - 1e-9) & (reading.copies == 1))


def _with_overshoot(
    found: Expectations, pooled: Floats, readings: Sequence[Reading]
) -> Expectations:
    """A value beyond ±1 shows that the calibration is off by at least that much, for any row.

    Such a value stays as it was measured, and all intervals grow by twice the overshoot.
    """
    if not (excess := overshoot(readings)):
        return found
    beyond = np.any([beyond_range(r) for r in readings if r.copies == 1], axis=0)
    beyond = beyond & (np.abs(pooled) > 1)
    value = np.where(beyond, pooled, found.value)
    limit = np.where(beyond, np.abs(pooled) + (found.high - found.low), 1)
    growth = 2 * excess * found.magnitude_high
    low, high = np.maximum(found.low - growth, -limit), np.minimum(found.high + growth, limit)
    low, high = np.fmin(low, value), np.fmax(high, value)
    return replace(
        found,
        value=value,
        low=low,
        high=high,
        magnitude=np.where(beyond, np.abs(value), found.magnitude),
        magnitude_low=np.maximum(found.magnitude_low - growth, 0),
        magnitude_high=sizes(low, high)[1],
        systematic=found.systematic + (high - low) - (found.high - found.low),
    )


def sizes(low: Floats, high: Floats) -> tuple[Floats, Floats]:
    """The least and the greatest magnitude in each interval."""
    return np.maximum(np.maximum(low, -high), 0), np.maximum(high, -low)


def magnitude_beside(product: Number, mismatch: float, side: int = 1) -> Floats:
    """The most (for side -1 the least) that |v| can be, given its product with the other copy's.

    That copy's value is within q·(1 + |v|), so this solves v·(v - side·q·(1 + v)) = product.
    """
    leading, shift = 1 - side * mismatch, side * mismatch
    if leading <= 0:
        return np.full_like(product, np.inf, np.float64)
    root = np.sqrt(shift**2 + 4 * leading * np.maximum(product, 0))
    return np.asarray((shift + root) / (2 * leading))


def _magnitudes(
    reading: Reading, bounds: tuple[Floats, Floats], mismatch: float
) -> tuple[Floats, Floats]:
    """Bounds on the magnitude. A negative square is bad luck or a fault, never a sharper zero."""
    low, high = bounds
    high = np.where(high < 0, -low, high - np.minimum(reading.value, 0))
    return magnitude_beside(low, mismatch, -1), magnitude_beside(high, mismatch)


def _intersect(
    bounds: Sequence[tuple[Floats, Floats]], floor: float, size: int
) -> tuple[Floats, Floats]:
    """The intervals' intersection, or their hull where that is empty."""
    if not bounds:
        return np.full(size, float(floor)), np.ones(size)
    lows, highs = np.moveaxis(np.array(bounds), 1, 0)
    # An interval that crosses the edge of the range keeps its half-width.
    bounded = np.isfinite(highs)
    halves = np.where(bounded, (highs - lows) / 2, 0)
    lows, highs = np.minimum(lows, 1 - halves), np.maximum(highs, floor + halves)
    lows, highs = np.clip(lows, floor, 1), np.clip(highs, floor, 1)
    low, high = lows.max(axis=0), highs.min(axis=0)
    clash = low > high
    widest = np.where(bounded, lows, 1).min(axis=0), np.where(bounded, highs, floor).max(axis=0)
    return np.where(clash, widest[0], low), np.where(clash, widest[1], high)


def _pooled(readings: Sequence[Reading], size: int) -> tuple[Floats, Floats]:
    """The rounds' values weighted by their effective shots, and the standard error of that mean."""
    total, variance, weight = np.zeros((3, size))
    for reading in readings:
        # A round whose calibration is the larger error counts for less than its shots.
        calibration_variance = (reading.value * reading.factor.deviation) ** 2
        share = reading.weight / (1 + reading.weight * calibration_variance)
        total += share * reading.value
        variance += share**2 * reading.variance
        weight += share
    weight = np.where(weight > 0, weight, np.nan)
    return total / weight, np.sqrt(variance) / weight
