"""What one round's shots say about the purity of one subsystem."""

import math
from dataclasses import dataclass

from bellscope.stats.bounded import Bounded

UNKNOWN = Bounded(math.nan, 0, 1)


@dataclass(frozen=True)
class PurityReading:
    """The purity, and the parts of its error, from which the next round is sized."""

    purity: Bounded = UNKNOWN
    causes: frozenset[str] = frozenset()
    """Of its systematic error; or `NO_SIGNAL`, where its calibration is too faint to use."""
    shots: float = 0.0
    shot_variance: float = 0.0
    """The variance that shot noise gives the value, times `shots`."""
    noise_variance: float = 0.0
    """The part of that which falls as 1/shots, because one copy's shot noise is squared."""
    reach: float = 0.0
    """The most that one shot changes the value, times `shots`."""
    calibration_variance: float = 0.0
    """The variance that one shot of each calibration setting would leave."""
    basis_variance: float = 0.0
    """The variance that comes from measuring only some of the local bases."""
    gain: float = 1.0
    """How much the correction for measurement noise raises the mean square of a shot."""
