"""Single numbers with their intervals."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any, Self

import numpy as np

from bellscope.answers import tables
from bellscope.arrays import Floats
from bellscope.estimators.expectations import Expectations
from bellscope.stats.bounded import Bounded


@dataclass(frozen=True)
class Estimate:
    """One quantity with its interval.

    `None` means unknown: no shot gave the sign, or none bears on it.

    >>> import bellscope as bs
    >>> row = bs.learn_state("SQRT_X 0", ["Y"], epsilon=0.05)["Y"]
    >>> row.value, row.low <= row.value <= row.high
    (-1.0, True)
    """

    value: float | None
    """The signed estimate, which lies between `low` and `high`."""
    low: float
    """The interval's lower end."""
    high: float
    """Its upper end."""
    magnitude: float | None
    """The same without the sign, which is all that two-copy shots give."""
    magnitude_low: float
    magnitude_high: float
    square: float | None
    """The plain two-copy mean, with no correction for noise. It can be negative."""
    standard_error: float | None = None
    """One standard deviation of `value`, the calibration's error included."""
    systematic: float = 0.0
    """The part of `high - low` that no number of shots can remove."""

    @classmethod
    def _at(cls, columns: Expectations, row: int, **names: Any) -> Self:
        return cls(**{key: known(c[row]) for key, c in columns.columns().items()}, **names)

    @classmethod
    def _of(cls, found: Bounded, **names: Any) -> Self:
        return cls._at(Expectations.of([found]), 0, **names)

    @staticmethod
    def _columns(rows: Sequence["Estimate"]) -> Expectations:
        keys = (field.name for field in fields(Expectations))
        return Expectations(*(np.array([getattr(row, k) for row in rows], float) for k in keys))

    def _complement(self) -> "Estimate":
        """One minus this."""
        return Estimate._of(Estimate._columns([self]).bounded(0).mapped(lambda part: 1 - part))

    def _names(self) -> dict[str, Any]:
        """The fields by which a subclass says what was estimated."""
        return {f.name: getattr(self, f.name) for f in fields(self)[len(fields(Estimate)) :]}

    def __repr__(self) -> str:
        names = [f"{key}={name!r}" for key, name in self._names().items()]
        parts = tables.rounded(self.value, self.low, self.high)
        if self.value is None and self.magnitude is not None:
            size, bounds = tables.rounded(self.magnitude, self.magnitude_low, self.magnitude_high)
            parts = f"sign unknown, magnitude {size}", bounds
        return f"{type(self).__name__}({', '.join([*parts, *names])})"


@dataclass(frozen=True, repr=False, kw_only=True)
class Deviation(Estimate):
    """A channel's entry minus that of the intended gate."""

    input: str
    output: str
    intended: float
    significant: bool
    """Whether the entry's intervals leave out the intended value."""


@dataclass(frozen=True, repr=False, kw_only=True)
class ErrorRate(Estimate):
    """The chance of one Pauli error."""

    pauli: str


def known(number: Any) -> Any:
    """A float, or None for NaN. Adding zero turns -0.0 into 0.0."""
    return None if math.isnan(number) else float(number) + 0.0


def all_known(numbers: Floats) -> list[float | None]:
    """`known` of a whole column at once."""
    listed: list[float | None] = np.where(np.isnan(numbers), np.array(None), numbers + 0.0).tolist()
    return listed
