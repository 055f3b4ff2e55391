"""The interval of a sum of Paulis, which follows the sum's real variance, covariances included.

Each shot contributes the weighted sum of the terms that it measures. `stats.betting` bounds the
total, and that interval is intersected with the sum of the terms' intervals.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from bellscope.arrays import Floats
from bellscope.estimators.expectations import Expectations, overshoot
from bellscope.estimators.readings import Reading
from bellscope.estimators.shot_sums import ShotSums
from bellscope.estimators.tally import Viewer
from bellscope.paulis.lists import PauliSums
from bellscope.runs.record import Record
from bellscope.stats.betting import Wager, hedged_bounds, planned_bounds
from bellscope.stats.bounded import Bounded, common_part

TERMS_SHARE = 0.15
"""The part of delta for single terms and their calibration. By hand: the sum gets the rest."""


@dataclass(frozen=True, eq=False)
class RoundSum:
    """One round's estimate of a sum."""

    wager: Wager
    stake: float
    """The planned stake, lowered if the round is not full."""
    shifts: Floats
    """How far down and up the systematic error may reach."""
    terms: int
    """How many of the terms have shots."""
    plain_variance: float
    """Its variance on a perfect device, if the terms are all zero and uncorrelated."""

    @property
    def variance(self) -> float:
        return self.wager.squares + self.wager.uncertainty.deviation**2


class SumOfTerms(NamedTuple):
    """What the terms' own values and intervals say of a sum."""

    bounds: Bounded
    scale: float
    """The most that its size can be."""


def evidence_needed(delta: float) -> float:
    return math.log(2 / (delta * (1 - TERMS_SHARE)))


def sums_of_terms(operators: PauliSums, terms: Expectations) -> list[SumOfTerms]:
    """`operators` are those that `PauliSums.split` gives, here and below."""
    table, sizes = operators.coefficients, abs(operators.coefficients)
    middle, half = table @ (terms.low + terms.high) / 2, sizes @ (terms.high - terms.low) / 2
    each_side, unknown = sizes @ terms.systematic / 2, np.full(len(operators), np.nan)
    columns = table @ terms.value, middle - half, middle + half, unknown, each_side, each_side
    bounds = [Bounded(*row) for row in np.transpose(columns).tolist()]
    return list(map(SumOfTerms, bounds, (sizes @ np.maximum(terms.magnitude_high, 1)).tolist()))


def round_sums(
    record: Record,
    operators: PauliSums,
    readings: Sequence[Reading],
    terms: Expectations,
    planned: bool,
) -> list[list[RoundSum]]:
    """For each observable, its estimate from each round that measures any of its terms.

    `planned` says that the rounds' stakes and splits were set for these observables.
    """
    viewer, table = Viewer(operators.paulis, record.setup.choi), operators.coefficients
    history, sizes, excess = np.zeros((2, len(terms))), abs(table), overshoot(readings)
    found: list[list[RoundSum]] = [[] for _ in range(len(operators))]
    for reading in readings:
        if reading.copies == 2 or not (measured := reading.weight > 0).any():
            continue
        summed = ShotSums(record, reading, operators, planned)
        values, *spreads = summed.moments(viewer, history)
        # Terms that the round did not measure come from their own intervals.
        values += table @ (~measured * (terms.low + terms.high) / 2)
        offsets = reading.factor.offset / np.where(measured, reading.factor.value, 1)
        remainders = sizes @ np.where(measured, offsets, (terms.high - terms.low) / 2)
        factor, parts = summed.calibrated_parts()
        uncertainties = factor.uncertainties_of_sums(parts)
        shifts = factor.attenuation.shifts_of_sums(parts)
        shifts += 2 * excess * (sizes @ np.abs(reading.value))
        stakes = np.zeros(len(operators))
        if planned:
            stakes += summed.filled * np.array(record.rounds[reading.round].stake)
        shots = reading.tally.shots
        counts = sizes.sign() @ (shots > 0)
        variances = sizes.power(2) @ ((shots > 0) / np.maximum(shots, 1))
        for k in np.flatnonzero(sizes @ measured).tolist():
            error = uncertainties[k]._replace(remainder=uncertainties[k].remainder + remainders[k])
            reach, largest, squares, cubes = (float(column[k]) for column in spreads)
            wager = Wager(values[k], reach, largest, squares, cubes, error)
            found[k].append(RoundSum(wager, stakes[k], shifts[:, k], int(counts[k]), variances[k]))
    return found


def total(of_terms: SumOfTerms, sums: Sequence[RoundSum], delta: float, planned: bool) -> Bounded:
    """One observable, from all of its rounds."""
    (by_terms, scale), stakes = of_terms, np.array([part.stake for part in sums])
    if planned and stakes.any():
        wagers = [part.wager for part in sums]
        centre, radius, shares = planned_bounds(wagers, stakes, evidence_needed(delta))
    elif sums and not planned:
        most = max(part.terms for part in sums)
        sums = [part for part in sums if part.terms == most]
        wagers = [part.wager for part in sums]
        variances = np.maximum([part.plain_variance for part in sums], 1e-200)
        centre, radius, shares = hedged_bounds(wagers, variances, evidence_needed(delta))
    else:
        return by_terms.cut(by_terms.low, by_terms.high)
    error = math.sqrt(shares**2 @ [part.variance for part in sums])
    value = centre if planned else by_terms.value
    by_bets = Bounded(value, centre - radius, centre + radius, error)
    by_bets = by_bets.widened(*shares @ np.array([part.shifts for part in sums]))
    parts = [by_bets, by_terms._replace(value=value, standard_error=error)]
    return common_part(parts, -scale, scale)
