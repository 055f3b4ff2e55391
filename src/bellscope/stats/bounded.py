"""One number with its interval."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np


class Bounded(NamedTuple):
    """A value, NaN if unknown, and its interval."""

    value: float
    low: float
    high: float
    standard_error: float = math.nan
    below: float = 0.0
    above: float = 0.0
    """The parts of the interval, at either end, that no number of shots can remove."""

    @property
    def systematic(self) -> float:
        return self.below + self.above

    @property
    def statistical_width(self) -> float:
        return self.high - self.low - self.systematic

    def within(self, epsilon: float) -> bool:
        """Whether the statistical part of the interval is within epsilon of the value."""
        sides = self.high - self.above - self.value, self.value - self.low - self.below
        return bool(np.max(sides) <= epsilon * (1 + 1e-9))

    def shifted(self, by: float) -> Bounded:
        return self._replace(value=self.value + by, low=self.low + by, high=self.high + by)

    def with_value(self, value: float) -> Bounded:
        """A better estimate, kept within the interval. What is unknown stays so."""
        kept = min(max(float(value), self.low), self.high)
        return self if math.isnan(self.value) else self._replace(value=kept)

    def centred(self, epsilon: float | None) -> Bounded:
        """With the nearest value that is `within` epsilon, if the interval is narrow enough."""
        if epsilon is None or self.statistical_width > 2 * epsilon:
            return self
        ends = self.high - self.above - epsilon, self.low + self.below + epsilon
        return self.with_value(np.clip(self.value, *ends))

    def widened(self, below: float, above: float) -> Bounded:
        """With a further systematic error."""
        parts = self.below + below, self.above + above
        return Bounded(self.value, self.low - below, self.high + above, self.standard_error, *parts)

    def widened_within(self, below: float, above: float, floor: float, ceiling: float) -> Bounded:
        """The same, but it does not grow past `floor` or `ceiling`."""
        wide = self.widened(below, above)
        low, high = min(self.low, floor), max(self.high, ceiling)
        return wide.cut(max(wide.low, low), min(wide.high, high))

    def cut(self, low: float, high: float) -> Bounded:
        """With these ends. What they cut off comes first from the systematic parts."""
        inner_low, inner_high = np.clip([self.low + self.below, self.high - self.above], low, high)
        below, above = min(inner_low - low, self.below), min(high - inner_high, self.above)
        value = np.clip(self.value, low, high)
        return Bounded(*map(float, (value, low, high, self.standard_error, below, above)))

    def mapped(self, function: Callable[[float], float]) -> Bounded:
        """The image under a monotonic function. The standard error is propagated linearly."""
        ends = self.low, self.low + self.below, self.high - self.above, self.high
        low, inner_low, inner_high, high = sorted(map(function, ends))
        step = 1e-6 * max(abs(self.value), 1e-300)
        derivative = abs(function(self.value + step) - function(self.value)) / step
        error = derivative * self.standard_error
        return Bounded(function(self.value), low, high, error, inner_low - low, high - inner_high)

    def in_range(self, floor: float, ceiling: float) -> Bounded:
        """Cut the interval to the truth's range, but let no reading beyond it look precise.

        An interval that crosses the edge keeps at least its half-width. One that lies wholly beyond
        it proves an error of that size, so it keeps its value and reaches equally far inside.
        """
        half = (self.high - self.low) / 2
        if self.low > ceiling:
            return self.widened(self.low - max(2 * ceiling - self.high, floor), 0)
        if self.high < floor:
            return self.widened(0, min(2 * floor - self.low, ceiling) - self.high)
        low, high = min(self.low, ceiling - half), max(self.high, floor + half)
        moved = self._replace(low=low, high=high)
        return moved.cut(max(low, floor), min(high, ceiling))

    def to_dict(self) -> dict[str, float | None]:
        keys = "value", "low", "high", "standard_error", "systematic"
        return {key: None if math.isnan(x := getattr(self, key)) else float(x) for key in keys}


def common_part(parts: Sequence[Bounded], floor: float, ceiling: float) -> Bounded:
    """The intervals' intersection, or their hull if that is empty; with the narrowest's value."""
    if not parts:
        return Bounded(math.nan, floor, ceiling)
    parts = [part.in_range(floor, ceiling) for part in parts]
    best = min(parts, key=lambda p: (math.isnan(p.value), p.statistical_width))
    low, high = max(part.low for part in parts), min(part.high for part in parts)
    if low > high:
        low, high = min(part.low for part in parts), max(part.high for part in parts)
    return best.cut(low, high)
