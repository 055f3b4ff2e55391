"""How many shots a round takes, and the parts of delta that rounds spend."""

import math
from collections.abc import Callable

import numpy as np
from scipy.special import ndtr

from bellscope.arrays import Floats
from bellscope.estimators.calibration.flips import WAIT_WEIGHT
from bellscope.stats.betting import Uncertainty
from bellscope.stats.binomial import count_radius, shots_for, shots_if_certain, sigmas_for

# These are chosen by hand. They change what a run costs, never whether an interval holds. Cost
# grows only with the logarithm of a share of delta, so those matter little.
PILOT_SHARE, SCREEN_SHARE = 0.1, 0.5
MAIN_SHARE = 0.85
"""Of what is left. The rest is kept for rows that a round leaves a little too wide."""
BUDGET_FOR_PILOT, BUDGET_FOR_SCREEN = 0.05, 0.7
"""The parts of a budget of queries."""
LEAST_CALIBRATION, LEAST_WAIT = 2048, 64
"""Shots for each calibration setting; and for a wait, whose shots cost queries."""
QUERY_IN_SHOTS = 2
"""What a query is taken to cost, in shots whose circuits leave the subject out."""


def pilot_shots(epsilon: float, alpha: float) -> float:
    """Enough to finish a Pauli that is ±1, and to tell how much the others vary."""
    return float(shots_if_certain(epsilon, alpha))


def pilot_pays(epsilon: float, alpha: float) -> bool:
    return bool(4 * pilot_shots(epsilon, alpha) <= shots_for(epsilon, 0, alpha))


def calibration_uncertainty(spread: Floats, shots: float, alpha: float, choi: bool) -> Floats:
    """The relative error of factors after this many shots of each calibration setting."""
    return count_radius(spread**2 / shots, _reach(shots, choi), alpha)


def uncertainty_of_sum(
    sizes: Floats, spread: Floats, shots: float, alpha: float, choi: bool, cancelling: float
) -> Uncertainty:
    """What a calibration of `shots` leaves uncertain in a sum whose terms are at most `sizes`.

    `cancelling` is the part of the terms' errors that is left in their sum.
    """
    errors = calibration_uncertainty(spread, shots, alpha, choi)
    errors = errors / np.maximum(1 - errors, 1e-9)
    reach = float(sizes @ (spread / shots + _reach(shots, choi)))
    deviation = math.hypot(cancelling * float(sizes @ spread) / math.sqrt(shots), reach / 2)
    return Uncertainty(
        float(sizes @ errors), deviation, reach, 3 * float(sizes @ spread**2) / shots
    )


def _reach(shots: float, choi: bool) -> float:
    return 2 / shots / (WAIT_WEIGHT if choi else 1)


def cheapest_calibration(total_shots: Callable[[float], float]) -> int:
    """The calibration size that makes a round's shots fewest, the calibration's own included."""
    sizes = LEAST_WAIT / WAIT_WEIGHT * 1.4 ** np.arange(70)
    return int(sizes[np.argmin([total_shots(size) for size in sizes])])


def screen_size(
    epsilon: float, alpha: float, factors: Floats, survivor_cost: float, all_cost: float
) -> tuple[float, float]:
    """Two-copy shots, and the queries in all, that are cheapest if every Pauli is zero.

    A Pauli survives unless its square is shown to be below epsilon², and then costs
    `survivor_cost`. At most one in twenty of those with the typical noise is let through.
    """
    sigmas = float(sigmas_for(alpha))
    sample = np.quantile(factors, (np.arange(200) + 0.5) / 200) if np.ptp(factors) else factors[:1]
    margins = (sigmas + 1.65) * 1.02 ** np.arange(150)
    shots = (margins / max(float(np.median(sample)), 1e-6) / min(epsilon, 1) ** 2) ** 2
    gaps = np.outer(np.sqrt(shots) * min(epsilon, 1) ** 2, sample) - sigmas
    survivors = len(factors) * ndtr(-gaps).mean(axis=1)
    costs = 2 * shots + np.minimum(survivors * survivor_cost, all_cost)
    best = int(np.argmin(costs))
    return math.ceil(shots[best]), float(costs[best])


def least_within(
    cost: Callable[[float], float], budget: float, largest: float = 1.0, span: float = 1e-7
) -> float:
    """The least argument at which a falling cost is within the budget, or else `largest`."""
    low, high = largest * span, largest
    for _ in range(24):
        middle = math.sqrt(low * high)
        low, high = (low, middle) if cost(middle) <= budget else (middle, high)
    return high
