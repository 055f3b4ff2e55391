"""The interval of a sum of Paulis, which follows the sum's real variance, covariances included.

Each shot contributes the weighted sum of the terms that it measures. `stats.betting` bounds the
total, and that interval is intersected with the sum of the terms' intervals.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from bellscope.arrays import Floats
from bellscope.estimators.expectations import Expectations, overshoot
from bellscope.estimators.readings import Reading, subject_pieces
from bellscope.estimators.tally import Viewer
from bellscope.kernels.matching import sum_deviations
from bellscope.kernels.planes import to_words
from bellscope.paulis.lists import PauliSum
from bellscope.runs.record import Record
from bellscope.runs.shots import unpack
from bellscope.stats.betting import Wager, hedged_bounds, planned_bounds
from bellscope.stats.bounded import Bounded, common_part

TERMS_SHARE = 0.15
"""The part of delta for single terms and their calibration. By hand: the sum gets the rest."""


@dataclass(frozen=True, eq=False)
class RoundSum:
    """One round's estimate of the sum."""

    reading: Reading
    wager: Wager
    stake: float
    """The planned stake, lowered if the round is not full."""
    shifts: Floats
    """How far down and up the systematic error may reach."""

    @property
    def variance(self) -> float:
        return float(self.wager.squares.sum()) + self.wager.uncertainty.deviation**2


def evidence_needed(delta: float) -> float:
    return math.log(2 / (delta * (1 - TERMS_SHARE)))


def round_sums(
    record: Record,
    operator: PauliSum,
    readings: Sequence[Reading],
    terms: Expectations,
    place: int | None,
) -> list[RoundSum]:
    """Sum the terms round by round. `operator` is one of those that `PauliSums.split` gives.

    `place` is its number among the observables that the run was planned for, if it is one.
    """
    viewer = Viewer(operator.paulis, record.setup.choi)
    history, sizes = np.zeros((2, len(terms))), np.abs(operator.coefficients)
    sums = []
    for reading in readings:
        measured = (reading.weight > 0) & (sizes > 0)
        if reading.copies == 2 or not measured.any():
            continue
        factor, index = reading.factor, reading.round
        scale = np.where(measured, factor.value, 1)
        weights = measured * operator.coefficients / scale / np.maximum(reading.tally.shots, 1)
        parts = operator.coefficients * reading.value
        uncertainty = factor.uncertainty_of_sum(parts)
        # Terms that the round did not measure come from their own intervals.
        centres = np.where(measured, reading.value, (terms.low + terms.high) / 2)
        unmeasured = float(sizes @ (~measured * (terms.high - terms.low) / 2))
        unmeasured += float(sizes @ (measured * factor.offset / scale))
        wager = Wager(
            float(operator.coefficients @ centres),
            *_deviations(record, index, viewer, weights, history),
            uncertainty._replace(remainder=uncertainty.remainder + unmeasured),
        )
        round_ = record.rounds[index]
        planned = sum(int(b.shots.sum()) for b in round_.blocks if b.source == "subject")
        filled = min(sum(map(len, subject_pieces(record, index, 1))) / planned, 1)
        shifts = factor.attenuation.shifts_of_sums(parts)[:, 0]
        shifts += 2 * overshoot(readings) * np.abs(parts).sum()
        stake = 0.0 if place is None else round_.stake_of(place) * filled
        sums.append(RoundSum(reading, wager, stake, shifts))
    return sums


def total(
    operator: PauliSum, terms: Expectations, sums: Sequence[RoundSum], delta: float, planned: bool
) -> Bounded:
    """`planned` says that the rounds' stakes were set for this sum."""
    coefficients = operator.coefficients
    low, high = np.sort([coefficients * terms.low, coefficients * terms.high], axis=0).sum(axis=1)
    each_side = float(np.abs(coefficients) @ terms.systematic) / 2
    by_values = float(np.where(coefficients != 0, terms.value, 0) @ coefficients)
    by_terms = Bounded(by_values, low, high, math.nan, each_side, each_side)
    stakes = np.array([part.stake for part in sums])
    if planned and stakes.any():
        wagers = [part.wager for part in sums]
        centre, radius, shares = planned_bounds(wagers, stakes, evidence_needed(delta))
    elif sums and not planned:
        sums, variances = _fullest(operator, sums)
        wagers = [part.wager for part in sums]
        centre, radius, shares = hedged_bounds(wagers, variances, evidence_needed(delta))
    else:
        return by_terms.cut(low, high)
    error = math.sqrt(shares**2 @ [part.variance for part in sums])
    value = centre if planned else by_terms.value
    by_bets = Bounded(value, centre - radius, centre + radius, error)
    by_bets = by_bets.widened(*shares @ np.array([part.shifts for part in sums]))
    scale = float(np.abs(coefficients) @ np.maximum(terms.magnitude_high, 1))
    parts = [by_bets, by_terms._replace(value=value, standard_error=error)]
    return common_part(parts, -scale, scale)


def _fullest(operator: PauliSum, sums: Sequence[RoundSum]) -> tuple[list[RoundSum], Floats]:
    """The rounds that measure the most terms, with their variances if the terms are all zero."""
    shots = np.array([part.reading.tally.shots for part in sums]) * (operator.coefficients != 0)
    covered = np.count_nonzero(shots, axis=1)
    fullest = np.flatnonzero(covered == covered.max())
    variances = (shots > 0) / np.maximum(shots, 1) @ operator.coefficients**2
    return [sums[number] for number in fullest.tolist()], np.maximum(variances[fullest], 1e-200)


def _deviations(
    record: Record, index: int, viewer: Viewer, weights: Floats, history: Floats
) -> tuple[Floats, Floats]:
    """For each circuit, a `Wager`'s c and Σ d². The terms' running means advance in `history`."""
    reaches, squares = [], []
    shuffler = np.random.default_rng(0)
    for number, block in enumerate(record.rounds[index].blocks):
        if block.source != "subject" or block.copies != 1:
            continue
        view = viewer.view(block)
        view = view[weights[view.rows] != 0]
        masks, signs = to_words(view.codes != 0), 1.0 - 2 * view.negative
        scales, (sums, counts) = weights[view.rows], np.ascontiguousarray(history[:, view.rows])
        for piece in record.pieces(index, number):
            hits = view.matches(piece.bases).tocsc()
            # Counts arrive sorted by outcome, and a running mean must not foresee the next shot.
            circuit = np.repeat(np.arange(len(piece.rows)), piece.counts)
            order = np.argsort(circuit + shuffler.random(len(piece)) / 2)
            shots = to_words(unpack(piece.load(), block.width))[order]
            starts, terms = hits.indptr.astype(np.int64), hits.indices.astype(np.int64)
            reaches.append(2 * (hits.T @ np.abs(scales)))
            matched = starts, terms, masks, signs, scales
            squares.append(sum_deviations(shots, piece.edges, *matched, sums, counts))
        history[:, view.rows] = sums, counts
    return np.concatenate(reaches), np.concatenate(squares)
