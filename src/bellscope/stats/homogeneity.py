"""Whether groups of outcomes ±1 share one mean."""

import numpy as np
from scipy.special import chdtri, rel_entr

from bellscope.arrays import Bools, Floats, Ints


def deviances(odd: Ints, shots: Ints, rate: Floats) -> Floats:
    """Twice the log-likelihood ratio of each count against a `rate` of odd shots.

    A count is first moved one shot towards the rate. By the bound of Zubkov and Serov, the result
    then has a lighter tail than a squared normal, however few the shots.
    """
    expected = shots * rate
    moved = np.clip(expected, odd - 1, odd + 1)
    return np.asarray(2 * (rel_entr(moved, expected) + rel_entr(shots - moved, shots - expected)))


def is_misfit(total: Floats, largest: Floats, freedom: Ints, groups: Ints, alpha: float) -> Bools:
    """Whether squared residuals are too large for chance, in their sum or in the largest one."""
    spread = total > chdtri(np.maximum(freedom, 1), alpha / 2)
    return np.asarray(spread | (largest > chdtri(1, alpha / 2 / groups)))


def score_interval(odd: Ints, shots: Ints, sigmas: float) -> tuple[Floats, Floats]:
    """Wilson's interval of each mean. It is quick enough for millions of groups."""
    mean, padded = 1 - 2 * odd / shots, shots + sigmas**2
    radius = sigmas * np.sqrt(shots * (1 - mean**2) + sigmas**2) / padded
    return shots * mean / padded - radius, shots * mean / padded + radius
