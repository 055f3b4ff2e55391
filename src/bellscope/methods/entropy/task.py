"""The subsystems whose entropy is wanted, and how precise their purities must be."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bellscope.arrays import Floats
from bellscope.runs.setup import Setup


@dataclass(frozen=True, eq=False, kw_only=True)
class EntropyTask(Setup):
    subsystems: list[list[int]]

    @cached_property
    def sizes(self) -> Floats:
        return np.array([len(subsystem) for subsystem in self.subsystems], np.float64)

    @property
    def largest(self) -> int:
        return int(self.sizes.max())

    @property
    def least_purities(self) -> Floats:
        """Those of fully mixed subsystems. The floor keeps their squares within a float's range."""
        return np.asarray(np.maximum(0.5**self.sizes, 1e-100))

    @property
    def scale(self) -> float:
        return float(self.largest)

    @property
    def row_epsilon(self) -> None:
        return None


def relative_error(bits: float) -> float:
    """The part of itself by which a purity may be off, for an entropy within so many bits."""
    return -math.expm1(-bits * math.log(2))


def error_in_bits(relative: float) -> float:
    return -math.log1p(-relative) / math.log(2) if relative < 1 else math.inf
