"""An interval for one sum of independent bounded terms, whose variance has a known bound.

Bentkus's inequality: if centred terms are at most c and their variances add up to v, then their sum
S has E(S - t)₊² ≤ E(c·(N - λ) - t)₊² for each t, where N is a Poisson count with mean λ = v/c².
Markov's inequality does the rest. It is a fifth narrower than `betting`'s, but cannot span rounds.
"""

import math

import numpy as np
from scipy.special import gammaln, pdtrc, xlogy

_LARGEST_RATE = 1e8
"""Beyond this the Poisson terms lose precision. A larger c is still a bound, and costs nothing."""


def sum_radius(variance: float, reach: float, alpha: float) -> float:
    """A size that the sum exceeds with probability at most alpha. `reach` is c."""
    reach = max(reach, math.sqrt(variance / _LARGEST_RATE))
    rate, evidence = variance / reach**2, math.log(2 / alpha)
    shifts = np.linspace(0, math.sqrt(2 * rate * evidence) + evidence, 60)
    counts = np.floor(rate + shifts)
    at = np.exp(xlogy(counts, rate) - rate - gammaln(counts + 1))
    tail = pdtrc(counts, rate)
    moments = (rate + shifts**2) * tail + rate * at * (counts + 1 - rate - 2 * shifts)
    return reach * float(np.min(shifts + np.sqrt(np.maximum(moments, 0) * 2 / alpha)))
