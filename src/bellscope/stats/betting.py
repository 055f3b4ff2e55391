"""A variance-adaptive interval for a sum of bounded shots, valid however many rounds follow.

For a deviation d ≥ -c from a centre fixed beforehand, and a stake s < 1/c,
exp(s·d - d²·ψ(s·c)/c²) ≤ 1 + s·d, with ψ(u) = -log(1 - u) - u. Products of such factors make a
supermartingale, so by Ville's inequality the stake-weighted mean of the rounds' estimates is within
(log(2/α) + the sum of the penalties d²·ψ(s·c)/c²) / (the sum of the stakes) of the truth.
"""

import numpy as np

from bellscope.arrays import Floats

MAX_BET = 0.95
"""The largest s·c: the penalty grows without bound towards 1."""


def penalty(stake: float, reaches: Floats, squares: Floats) -> float:
    """The price of a stake, for groups of shots with these c and these sums of d²."""
    bets = np.maximum(stake * reaches, 1e-6)
    return float(stake**2 * np.sum(squares * (-np.log1p(-bets) - bets) / bets**2))


def best_stake(error: float, reaches: Floats, squares: Floats) -> tuple[float, float]:
    """The stake that does most towards an interval of ± `error`, and how much it does.

    The interval is reached once the rounds' `stake · error - penalty` add up to log(2/α).
    """
    if not reaches.any():
        return 0.0, 1e-100
    top = min(error / max(squares.sum(), 1e-300), MAX_BET / reaches.max())
    stakes = top * np.geomspace(0.02, 1, 40)
    gains = [stake * error - penalty(stake, reaches, squares) for stake in stakes]
    best = int(np.argmax(gains))
    return float(stakes[best]), float(gains[best])


def mean_bounds(samples: Floats, counts: Floats, reach: float, alpha: float) -> tuple[float, float]:
    """Bounds on the mean of independent samples of size at most `reach`, given as a histogram."""
    size, mean = counts.sum(), float(np.average(samples, weights=counts))
    stakes = 0.8 / reach / 2.0 ** np.arange(int(np.log2(size) / 2) + 2)
    needed, squares = np.log(2 * len(stakes) / alpha), np.array([counts @ samples**2])
    radius = min((needed + penalty(s, np.array([reach]), squares)) / (s * size) for s in stakes)
    return mean - radius, mean + radius
