"""One number with its interval."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np


class Bounded(NamedTuple):
    """A value, NaN if unknown, and its interval."""

    value: float
    low: float
    high: float

    def within(self, epsilon: float) -> bool:
        return self.high - self.value <= epsilon and self.value - self.low <= epsilon

    def to_dict(self) -> dict[str, float | None]:
        return {
            "value": None if math.isnan(self.value) else self.value,
            "low": self.low,
            "high": self.high,
        }


def common_part(parts: Sequence[Bounded], floor: float, ceiling: float) -> Bounded:
    """What all intervals allow, or any if they disagree; with the value of the narrowest."""
    if not parts:
        return Bounded(math.nan, floor, ceiling)
    value = min(parts, key=lambda part: (math.isnan(part.value), part.high - part.low)).value
    low, high = max(part.low for part in parts), min(part.high for part in parts)
    if low > high:
        low, high = min(part.low for part in parts), max(part.high for part in parts)
    # An interval wholly outside the range keeps half its width, so it never claims certainty.
    half = (high - low) / 2
    low, high = min(low, ceiling - half * (low > ceiling)), max(high, floor + half * (high < floor))
    low, high = max(low, floor), min(high, ceiling)
    return Bounded(float(np.clip(value, low, high)), float(low), float(high))
