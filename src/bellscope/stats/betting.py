"""A variance-adaptive interval for a sum of bounded shots, valid however many rounds follow.

A shot's deviation d from a centre fixed beforehand is at most c in size, and the stake s is below
1/c. Then exp(s·d - price) ≤ 1 + s·d, where the price is u²/2 + u³/3 + u⁴/4 + ... with u = s·|d|.
Products of such factors make a supermartingale, so by Ville's inequality the stake-weighted mean of
the rounds' estimates is within (log(2/α) + the sum of the prices) / (the sum of the stakes) of the
truth. The price follows the deviations that occurred; c only limits the stake.

A calibration's shots enter the same product through Bernstein's inequality, so that their error
adds to that of the data in quadrature. A stake must therefore not depend on either.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from bellscope.arrays import Floats

_MAX_BET = 0.98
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
    """One round's estimate, and the deviations d of the shots that add up to it."""

    value: float
    reach: float
    """The largest |d| that was possible."""
    largest: float
    """The largest that occurred."""
    squares: float
    cubes: float
    """Σ d² and Σ |d|³."""
    uncertainty: Uncertainty = field(default_factory=Uncertainty)

    @property
    def boldest(self) -> float:
        """The largest stake that no shot can ruin."""
        return _MAX_BET / max(self.reach, 1e-100)

    def bet(self, stakes: Floats) -> tuple[Floats, Floats]:
        """The part of each stake that can be placed, and its price."""
        placed = np.minimum(stakes, self.boldest)
        # The series from its third term on, over u³. It grows with u, so the floor is safe.
        u = np.maximum(placed * self.largest, 1e-3)
        tail = (-np.log1p(-u) - u - u**2 / 2) / u**3
        prices = placed**2 * (self.squares / 2 + placed * self.cubes * tail)
        return placed, prices + self.uncertainty.price(stakes, placed)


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


class Sizer:
    """Sizes a further round, from a forecast of the wager of a single shot."""

    def __init__(self, one_shot: Wager, earlier: Sequence[tuple[Wager, float]]) -> None:
        """`earlier` has the rounds so far, with their stakes."""
        steps = np.r_[np.geomspace(1e-15, 1e-5, 50, endpoint=False), np.geomspace(1e-5, 1, 400)]
        self._stakes, self._prices = one_shot.bet(one_shot.boldest * steps)
        bets = [wager.bet(np.array([stake])) for wager, stake in earlier]
        self._placed, self._paid = np.reshape(bets, (-1, 2)).sum(axis=0)

    def missing(self, error: float, evidence: float) -> float:
        """The evidence that the earlier rounds lack for ± `error`. All of it is log(2/α)."""
        return float(evidence + self._paid - self._placed * error)

    def shots(self, error: float, missing: float, uncertainty: Uncertainty) -> float:
        """The fewest shots that supply the `missing` evidence for ± `error`."""
        stakes = missing / error * np.geomspace(1.02, 30, 120)
        # The price per unit of stake that is left for the data. More shots lower their price.
        rates = error - (missing + uncertainty.price(stakes, stakes)) / stakes
        if not (rates > 0).any():
            return math.inf
        known = np.log(np.maximum(self._prices / self._stakes, 1e-300)), np.log(self._stakes)
        return float(
            np.min(stakes[rates > 0] / np.exp(np.interp(np.log(rates[rates > 0]), *known)))
        )

    def stake(self, shots: float, evidence: float, uncertainty: Uncertainty) -> float:
        """The stake on so many shots that makes the interval narrowest."""
        stakes = shots * self._stakes
        prices = self._paid + shots * self._prices + uncertainty.price(stakes, stakes)
        return float(stakes[np.argmin((evidence + prices) / (self._placed + stakes))])
