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
    top = min(error / max(squares.sum(), 1e-300), MAX_BET / reaches.max())
    stakes = top * np.geomspace(0.02, 1, 40)
    gains = [stake * error - penalty(stake, reaches, squares) for stake in stakes]
    best = int(np.argmax(gains))
    return float(stakes[best]), float(gains[best])
