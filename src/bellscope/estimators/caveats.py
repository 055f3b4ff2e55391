"""What an answer must say about its shots, and how far that widens its intervals."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from bellscope.arrays import Floats
from bellscope.stats.bounded import Bounded

FALSE_ALARM = 1e-4
"""The chance that sound shots fail any one test. By hand: a larger one finds smaller faults."""
SETTINGS_DISAGREE, UNPHYSICAL, NO_SIGNAL = "settings-disagree", "unphysical", "no-signal"


@dataclass(frozen=True)
class Caveat:
    """Something to know before quoting an answer. `code` is for programs."""

    code: str
    message: str


@dataclass(frozen=True, eq=False)
class Contradiction:
    """How much further each row's interval must reach, because the shots contradict themselves."""

    below: Floats
    above: Floats
    proven: Floats
    """A lower bound on some setting's error. `below` and `above` also allow for shot noise."""
    caveats: tuple[Caveat, ...] = ()

    @classmethod
    def none(cls, rows: int) -> Contradiction:
        return cls(np.zeros(rows), np.zeros(rows), np.zeros(rows))

    @classmethod
    def both_ways(cls, sizes: Floats, caveat: Caveat) -> Contradiction:
        return cls(sizes, sizes, sizes, (caveat,))

    def __or__(self, other: Contradiction) -> Contradiction:
        """Both may have the same cause, so the larger widening is enough."""
        below, above = np.maximum(self.below, other.below), np.maximum(self.above, other.above)
        proven = np.maximum(self.proven, other.proven)
        return Contradiction(below, above, proven, self.caveats + other.caveats)

    def of_sum(self, found: Bounded, coefficients: Floats) -> Bounded:
        """Widen the interval of a sum of the rows."""
        if not self.caveats:
            return found
        sizes, rising = np.abs(coefficients), coefficients > 0
        below = float(sizes @ np.where(rising, self.below, self.above))
        above = float(sizes @ np.where(rising, self.above, self.below))
        return found.widened_within(below, above, -float(sizes.sum()), float(sizes.sum()))
