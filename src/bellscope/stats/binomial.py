"""The mean of outcomes ±1: exact (Clopper-Pearson) intervals, and the shots that they take.

They also hold for independent shots whose means differ, as under a twirl, because such a sum has
lighter tails than the binomial of the same mean (Hoeffding, 1956).
"""

import math

import numpy as np
from scipy.special import betaincinv, ndtri

from bellscope.arrays import Array, Floats, Ints
from bellscope.kernels.workers import on_threads
from bellscope.stats.bounded import Bounded

Number = float | Array
_ROWS_TO_MERGE, _ROWS_FOR_THREADS = 5000, 500
"""From so many rows, merging equal counts and using threads save time. Chosen by hand."""


def mean_interval(odd: Ints, shots: Ints, alpha: Number) -> tuple[Floats, Floats]:
    """Bounds that each miss the mean with probability at most alpha / 2."""
    if len(odd) > _ROWS_TO_MERGE and np.ndim(alpha) == 0:
        pairs, places = np.unique(odd + 1j * shots, return_inverse=True)
        if len(pairs) < len(odd):
            low, high = mean_interval(pairs.real.astype(int), pairs.imag.astype(int), alpha)
            return low[places], high[places]

    def least_chance(count: Ints) -> Floats:
        chance = betaincinv(np.maximum(count, 1), shots - count + 1, np.asarray(alpha) / 2)
        return np.where(count > 0, chance, 0.0)

    apply = on_threads if len(odd) >= _ROWS_FOR_THREADS else map
    least_even, least_odd = apply(least_chance, [shots - odd, odd])
    return 2 * least_even - 1, 1 - 2 * least_odd


def bounded_mean(odd: int, shots: int, alpha: float) -> Bounded:
    """One mean with its interval. Its standard error stays positive if all shots agree."""
    value = (shots - 2 * odd) / shots
    low, high = mean_interval(np.array([odd]), np.array([shots]), alpha)
    error = math.sqrt(max(1 - value**2, 2 / shots) / shots)
    return Bounded(value, float(low[0]), float(high[0]), error)


def sigmas_for(alpha: Number) -> Floats:
    """The half-width of a two-sided normal interval, in standard deviations."""
    return np.asarray(-ndtri(np.asarray(alpha) / 2))


def count_radius(variance: Number, reach: Number, alpha: Number) -> Floats:
    """The error of a sum of counts with this estimated variance, if one shot adds at most `reach`.

    Rare events may go unseen, so the normal radius gets a term that matches the exact Poisson
    bound from no event upwards.
    """
    squared = sigmas_for(alpha) ** 2
    skew = (squared / 3 + 0.5) * np.asarray(reach)
    return np.asarray(np.sqrt(squared * variance + skew**2) + skew)


def shots_for(error: Number, size: Number, alpha: Number) -> Floats:
    """Shots after which a mean of at least `size` is within `error` of both its bounds.

    This inverts the score interval with a continuity correction, which is the wider of the two.
    """
    variance = 1 - np.maximum(np.asarray(size) - error, 0) ** 2
    return np.asarray(np.ceil(sigmas_for(alpha) ** 2 * variance / error**2 + 2 / error))


def shots_if_certain(error: Number, alpha: Number) -> Floats:
    """Shots that bound a mean to within `error` if they all agree."""
    return np.asarray(np.ceil(np.log(np.asarray(alpha) / 2) / np.log1p(-np.minimum(error, 1) / 2)))
