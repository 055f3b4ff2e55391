"""A variance-adaptive interval for a sum of bounded shots, valid however many rounds follow.

For a deviation d ≥ -c from a centre fixed beforehand, and a stake s < 1/c,
exp(s·d - d²·ψ(s·c)/c²) ≤ 1 + s·d, with ψ(u) = -log(1 - u) - u. Products of such factors make a
supermartingale, so by Ville's inequality the stake-weighted mean of the rounds' estimates is within
(log(2/α) + the sum of the penalties d²·ψ(s·c)/c²) / (the sum of the stakes) of the truth.
"""

import numpy as np

from bellscope.arrays import Floats, Ints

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


def timid_sizes(shots: float) -> Floats:
    """Values of s·c down to about the best one for samples that vary as much as they can."""
    return np.asarray(0.8 / 2.0 ** np.arange(max(int(np.log2(shots) / 2) - 1, 1)))


def mixed_radius(stakes: Floats, prices: Floats, evidence: float) -> float:
    """The radius at which the mean of several bets has gained this much evidence."""
    wanted = evidence + np.log(len(stakes))
    radius = float(((wanted + prices) / stakes).min())
    # The gain is convex in the radius, so Newton's steps from above never overshoot.
    for _ in range(8):
        gains = np.exp(stakes * radius - prices - wanted)
        radius -= float(np.log(gains.sum()) * gains.sum() / (gains @ stakes))
    return radius


def mean_bounds(samples: Floats, counts: Ints, reach: float, alpha: float) -> tuple[float, float]:
    """Bounds on the mean of independent samples of size at most `reach`, given as a histogram."""
    # A few samples are set aside to fix the centre, which must not depend on the others.
    aside = np.random.default_rng(0).multivariate_hypergeometric(
        counts, min(counts.sum() // 20, 400)
    )
    centre, counts = float(aside @ samples / max(aside.sum(), 1)), counts - aside
    size, mean, reach = (
        counts.sum(),
        float(np.average(samples, weights=counts)),
        reach + abs(centre),
    )
    stakes, squares = timid_sizes(size) / reach, np.array([counts @ (samples - centre) ** 2])
    prices = np.array([penalty(stake, np.array([reach]), squares) for stake in stakes])
    radius = mixed_radius(stakes * size, prices, np.log(2 / alpha))
    return mean - radius, mean + radius
