"""A variance-adaptive interval for a sum of bounded shots, valid however many rounds follow.

For a deviation d ≥ -c from a centre fixed beforehand, and a stake s < 1/c,
exp(s·d - d²·ψ(s·c)/c²) ≤ 1 + s·d, with ψ(u) = -log(1 - u) - u. Products of such factors make a
supermartingale, so by Ville's inequality the stake-weighted mean of the rounds' estimates is within
(log(2/α) + the sum of the prices d²·ψ(s·c)/c²) / (the sum of the stakes) of the truth.

A calibration's shots enter the same product through Bernstein's inequality, so that their error
adds to that of the data in quadrature. A stake must therefore not depend on either.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from bellscope.arrays import Floats, Ints

_MAX_BET = 0.95
"""The largest s·c. Chosen by hand, below the 1 at which the price diverges."""
_HEDGES = np.arange(-6, 13)
"""Where no plan fixed a stake, a guess is multiplied by 2 to each of these powers."""
_TRUST = 0.4 ** np.abs(_HEDGES) / np.sum(0.4 ** np.abs(_HEDGES))
"""Their prior weights. The ratio is chosen by hand: a smaller one relies more on the guess."""


class Uncertainty(NamedTuple):
    """A calibration's error in an estimate: a centred sum over its shots, plus a remainder."""

    whole: float = 0.0
    """A confidence bound on the sum, for the part of a stake that Bernstein's bound cannot take."""
    deviation: float = 0.0
    """The sum's standard deviation."""
    reach: float = 0.0
    """The most that one shot adds to the sum."""
    remainder: float = 0.0
    """A bound on what is not linear in the shots."""

    def price(self, stakes: Floats, placed: Floats) -> Floats:
        """What this error adds to the price of `stakes`, of which `placed` are bet on data."""
        bets = np.minimum(stakes * self.reach, 1)
        unmatched = stakes - np.minimum(placed, 1 / max(self.reach, 1e-300))
        bernstein = (stakes * self.deviation) ** 2 / (2 - 2 * bets / 3)
        left = unmatched * (self.whole + self.remainder) * (self.deviation > 0)
        return np.asarray(bernstein + left + placed * self.remainder)


@dataclass(frozen=True, eq=False)
class Wager:
    """One round's estimate, with the c (`reaches`) and Σ d² (`squares`) of each group of shots."""

    value: float
    reaches: Floats
    squares: Floats
    uncertainty: Uncertainty = field(default_factory=Uncertainty)

    @property
    def boldest(self) -> float:
        """The largest stake that keeps s·c below 1 in every group."""
        return _MAX_BET / max(float(self.reaches.max()), 1e-100)

    def bet(self, stakes: Floats) -> tuple[Floats, Floats]:
        """The part of each stake that can be placed, and its price."""
        placed, prices = np.minimum(stakes, self.boldest), np.zeros(len(stakes))
        for number, stake in enumerate(placed):
            bets = np.maximum(stake * self.reaches, 1e-6)
            prices[number] = stake**2 * (self.squares @ ((-np.log1p(-bets) - bets) / bets**2))
        return placed, prices + self.uncertainty.price(stakes, placed)

    def evidence(self, stake: float, error: float) -> float:
        """A stake's log-likelihood gain against this error. An interval needs log(2/α)."""
        placed, price = self.bet(np.array([stake]))
        return float(placed[0] * error - price[0])


class Bounds(NamedTuple):
    centre: float
    radius: float
    shares: Floats
    """Each wager's part in the centre."""


def planned_bounds(wagers: Sequence[Wager], stakes: Floats, evidence: float) -> Bounds:
    """For stakes that were fixed before the shots."""
    return _bounds(wagers, stakes, np.ones(1), np.ones(1), evidence)


def hedged_bounds(wagers: Sequence[Wager], variances: Floats, evidence: float) -> Bounds:
    """For a mixture of stakes, around those that are best for these guesses at the variances."""
    stakes = math.sqrt(2 * (evidence + 1) / np.sum(1 / variances)) / variances
    return _bounds(wagers, stakes, np.exp2(_HEDGES.astype(float)), _TRUST, evidence)


def _bounds(
    wagers: Sequence[Wager], stakes: Floats, sizes: Floats, trust: Floats, evidence: float
) -> Bounds:
    bets = [wager.bet(stake * sizes) for wager, stake in zip(wagers, stakes, strict=True)]
    placed, prices = np.swapaxes(bets, 0, 1)
    values = np.array([wager.value for wager in wagers])
    shares = placed[:, trust.argmax()] / placed[:, trust.argmax()].sum()
    centre = float(shares @ values)
    totals = placed.sum(axis=0)
    wanted = evidence - np.log(trust) + prices.sum(axis=0) + np.abs((values - centre) @ placed)
    radius = float((wanted / totals).min())
    # The gain is convex in the radius, so Newton's steps from above never overshoot.
    for _ in range(8):
        gains = np.exp(totals * radius - wanted)
        radius -= float(np.log(gains.sum()) * gains.sum() / (gains @ totals))
    return Bounds(centre, radius, shares)


def mean_wager(samples: Floats, counts: Ints, reach: float) -> Wager:
    """The mean of independent samples of size at most `reach`, given as a histogram."""
    # A few samples are set aside to fix the centre, which must not depend on the others.
    size_aside = min(counts.sum() // 25, 400)
    aside = np.random.default_rng(0).multivariate_hypergeometric(counts, size_aside)
    centre, counts = float(aside @ samples / max(aside.sum(), 1)), counts - aside
    size = float(counts.sum())
    reaches, squares = [(reach + abs(centre)) / size], [counts @ ((samples - centre) / size) ** 2]
    return Wager(float(counts @ samples) / size, np.array(reaches), np.array(squares))


class Sizer:
    """Finds the shots that a round needs, from a forecast of the wager of a single shot."""

    def __init__(self, one_shot: Wager) -> None:
        self._stakes, prices = one_shot.bet(one_shot.boldest * np.geomspace(1e-15, 1, 300))
        self._rates = np.log(np.maximum(prices / self._stakes, 1e-300))

    def shots(self, error: float, evidence: float, uncertainty: Uncertainty) -> tuple[float, float]:
        """The fewest shots that give ± `error`, and their stake. `evidence` is log(2/α)."""
        stakes = evidence / error * np.geomspace(1.02, 30, 120)
        # The price per unit of stake that is left for the data. More shots lower their price.
        rates = error - (evidence + uncertainty.price(stakes, stakes)) / stakes
        if not (rates > 0).any():
            return math.inf, 2 * evidence / error
        stakes, rates = stakes[rates > 0], rates[rates > 0]
        shots = stakes / np.exp(np.interp(np.log(rates), self._rates, np.log(self._stakes)))
        return float(shots.min()), float(stakes[shots.argmin()])
