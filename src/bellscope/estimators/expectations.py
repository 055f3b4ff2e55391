"""Join the rounds' readings into one value and one interval for each Pauli."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, fields

import numpy as np

from bellscope.arrays import Array, Bools, Floats
from bellscope.estimators.readings import Reading
from bellscope.estimators.tally import Tally

_LARGEST_NUDGE = 0.25
"""A value may be moved by this part of epsilon, to lie within epsilon of both its bounds."""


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

    @classmethod
    def signed(cls, value: Floats, low: Floats, high: Floats) -> Expectations:
        """Rows that were measured with their signs, and have no two-copy shots."""
        return cls(value, low, high, np.abs(value), *sizes(low, high), np.full(len(value), np.nan))

    def __len__(self) -> int:
        return len(self.value)

    def __getitem__(self, rows: Array | slice) -> Expectations:
        return Expectations(*(column[rows] for column in self.columns().values()))

    def columns(self) -> dict[str, Floats]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def within(self, epsilon: float) -> Bools:
        """Whether each value is known to be within epsilon."""
        slack = epsilon * (1 + 1e-9)
        return (self.high - self.value <= slack) & (self.value - self.low <= slack)

    def with_identity(self) -> Expectations:
        """Add a last row for the identity, which is exactly 1."""
        square = 1.0 if np.isfinite(self.square).any() else np.nan
        columns = self.columns().items()
        return Expectations(*(np.append(c, square if k == "square" else 1.0) for k, c in columns))

    def among_zeros(self, own: Bools) -> Expectations:
        """Put these rows where `own` is set, and exact zeros between them."""
        whole = Expectations.signed(*np.zeros((3, len(own))))
        for name, column in whole.columns().items():
            column[own] = getattr(self, name)
        return whole


def combine(readings: Sequence[Reading], size: int, epsilon: float | None) -> Expectations:
    """Intersect the rounds' intervals, and pool their shots for the values.

    A Pauli that one copy bounds better than two copies do is reported from one copy alone. On a
    device the two copies are never quite equal, so squares are trusted to screen and no further.
    """
    ones = [reading for reading in readings if reading.copies == 1]
    twos = [reading for reading in readings if reading.copies == 2]
    low, high = _intersect([(r.low, r.high) for r in ones], np.full(size, -1.0), np.ones(size))
    least, most = _intersect([_magnitudes(r) for r in twos], np.zeros(size), np.ones(size))
    value = np.clip(_pooled(ones, size), low, high)
    measured = ~np.isnan(value) & ((high - low < 2 * most) | (low > most) | (high < -most))
    screened = np.zeros(size, np.bool_)
    if epsilon is not None:
        nudged = np.clip(value, high - epsilon, low + epsilon)
        fits = (high - low <= 2 * epsilon) & (np.abs(nudged - value) <= _LARGEST_NUDGE * epsilon)
        value = np.where(fits, nudged, value)
        screened = (most <= epsilon) & ~fits & (low <= most) & (high >= -most)
        measured = (measured | fits) & ~screened
    low = np.where(measured, low, np.where(screened, -most, np.maximum(low, -most)))
    high = np.where(measured, high, np.where(screened, most, np.minimum(high, most)))
    value = np.where(screened, 0, np.clip(value, low, high))
    least_signed, most = sizes(low, high)
    least = np.where(measured | (least > most), least_signed, np.maximum(least, least_signed))
    from_squares = np.clip(np.sqrt(np.maximum(_pooled(twos, size), 0)), least, most)
    magnitude = np.where(measured | np.isnan(from_squares), np.abs(value), from_squares)
    plain = Tally.empty(size)
    for reading in twos:
        plain.add(slice(None), reading.tally)
    return Expectations(value, low, high, magnitude, least, most, plain.mean)


def sizes(low: Floats, high: Floats) -> tuple[Floats, Floats]:
    """The least and the greatest magnitude in each interval."""
    return np.maximum(np.maximum(low, -high), 0), np.maximum(high, -low)


def _magnitudes(reading: Reading) -> tuple[Floats, Floats]:
    """Bounds on the magnitude. A negative square is bad luck or a fault, never a sharper zero."""
    with np.errstate(invalid="ignore"):
        high = np.where(reading.high < 0, -reading.low, reading.high - np.minimum(reading.value, 0))
    return np.sqrt(np.maximum(reading.low, 0)), np.sqrt(high)


def _intersect(
    bounds: Sequence[tuple[Floats, Floats]], floor: Floats, ceiling: Floats
) -> tuple[Floats, Floats]:
    """The common part of the intervals; or, where they disagree, all that any of them allows."""
    if not bounds:
        return floor, ceiling
    lows, highs = np.moveaxis(np.array(bounds), 1, 0)
    # An interval wholly outside the physical range keeps its width, and is moved to the edge.
    with np.errstate(invalid="ignore"):
        shift = np.where(lows > ceiling, ceiling - (lows + highs) / 2, 0)
        shift = np.where(highs < floor, floor - (lows + highs) / 2, shift)
    said = np.isfinite(highs)
    lows, highs = np.clip(lows + shift, floor, ceiling), np.clip(highs + shift, floor, ceiling)
    low, high = lows.max(axis=0), highs.min(axis=0)
    clash = low > high
    widest = np.where(said, lows, ceiling).min(axis=0), np.where(said, highs, floor).max(axis=0)
    return np.where(clash, widest[0], low), np.where(clash, widest[1], high)


def _pooled(readings: Sequence[Reading], size: int) -> Floats:
    total, weight = np.zeros(size), np.zeros(size)
    for reading in readings:
        total += reading.weight * reading.value
        weight += reading.weight
    return total / np.where(weight > 0, weight, np.nan)
