"""The interval of a sum of Paulis, which follows the sum's real variance, covariances included."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from bellscope.arrays import Floats
from bellscope.estimators.expectations import Expectations
from bellscope.estimators.readings import Reading, subject_pieces
from bellscope.estimators.tally import Viewer
from bellscope.kernels.matching import sum_deviations
from bellscope.kernels.planes import to_words
from bellscope.paulis.lists import PauliSum
from bellscope.runs.record import Record
from bellscope.runs.shots import unpack
from bellscope.stats.betting import Wager, hedged_bounds, planned_bounds

TERMS_SHARE = 0.15
"""The part of delta for the intervals of the single terms and of their calibration."""


@dataclass(frozen=True, eq=False)
class RoundSum:
    """One round's estimate of the sum."""

    reading: Reading
    wager: Wager
    stake: float
    """The planned stake, lowered if the round is not full."""


def evidence_needed(delta: float) -> float:
    return math.log(2 / (delta * (1 - TERMS_SHARE)))


def round_sums(
    record: Record, operator: PauliSum, readings: Sequence[Reading], terms: Expectations
) -> list[RoundSum]:
    """Sum the terms round by round. `operator` comes from `PauliSum.split`."""
    viewer = Viewer(operator.paulis, record.question.choi)
    history, sizes = np.zeros((2, len(terms))), np.abs(operator.coefficients)
    sums = []
    for reading in readings:
        measured = reading.weight > 0
        if reading.copies == 2 or not measured.any():
            continue
        factor, index = reading.factor, reading.round
        scale = np.where(measured, factor.value, 1)
        weights = measured * operator.coefficients / scale / np.maximum(reading.tally.shots, 1)
        doubt = factor.doubt_of_sum(measured * sizes * terms.magnitude_high)
        # Terms that the round did not measure come from their own intervals.
        centres = np.where(measured, reading.value, (terms.low + terms.high) / 2)
        unmeasured = float(sizes @ (~measured * (terms.high - terms.low) / 2))
        wager = Wager(
            float(operator.coefficients @ centres),
            *_deviations(record, index, viewer, weights, history),
            doubt._replace(remainder=doubt.remainder + unmeasured),
        )
        round_ = record.rounds[index]
        filled = min(sum(map(len, subject_pieces(record, index, 1))) / round_.queries, 1)
        sums.append(RoundSum(reading, wager, round_.stake * filled))
    return sums


def total(
    operator: PauliSum, terms: Expectations, sums: Sequence[RoundSum], delta: float, planned: bool
) -> tuple[float, float, float]:
    """The value and its bounds. `planned` says that the rounds' stakes were set for this sum."""
    ends = np.sort([operator.coefficients * terms.low, operator.coefficients * terms.high], axis=0)
    low, high = map(float, ends.sum(axis=1))
    value = float(terms.value @ operator.coefficients)
    stakes = np.array([part.stake for part in sums])
    if planned and stakes.any():
        wagers = [part.wager for part in sums]
        value, radius = planned_bounds(wagers, stakes, evidence_needed(delta))
        centre = value
    elif sums and not planned:
        centre, radius = _unplanned(operator, sums, delta)
    else:
        return value, low, high
    if centre - radius <= high and low <= centre + radius:
        low, high = max(low, centre - radius), min(high, centre + radius)
    return float(np.clip(value, low, high)), low, high


def _unplanned(operator: PauliSum, sums: Sequence[RoundSum], delta: float) -> tuple[float, float]:
    """Bet on the fullest rounds, guessing from the circuits alone that the terms are all zero."""
    shots = np.array([part.reading.tally.shots for part in sums])
    covered = np.count_nonzero(shots, axis=1)
    fullest = np.flatnonzero(covered == covered.max())
    variances = (shots > 0) / np.maximum(shots, 1) @ operator.coefficients**2
    wagers = [sums[number].wager for number in fullest.tolist()]
    return hedged_bounds(wagers, np.maximum(variances[fullest], 1e-200), evidence_needed(delta))


def _deviations(
    record: Record, index: int, viewer: Viewer, weights: Floats, history: Floats
) -> tuple[Floats, Floats]:
    reaches, squares = [], []
    shuffler = np.random.default_rng(0)
    for number, block in enumerate(record.rounds[index].blocks):
        if block.source != "subject" or block.copies != 1:
            continue
        view = viewer.view(block)
        masks, signs = to_words(view.codes != 0), 1.0 - 2 * view.negative
        own, (sums, counts) = weights[view.rows], np.ascontiguousarray(history[:, view.rows])
        for piece in record.pieces(index, number):
            hits = view.matches(piece.bases).tocsc()
            # Counts arrive sorted by outcome, and a running mean must not foresee the next shot.
            circuit = np.repeat(np.arange(len(piece.rows)), piece.counts)
            order = np.argsort(circuit + shuffler.random(len(piece)) / 2)
            shots = to_words(unpack(piece.load(), block.width))[order]
            starts, terms = hits.indptr.astype(np.int64), hits.indices.astype(np.int64)
            reaches.append(2 * (hits.T @ np.abs(own)))
            squares.append(
                sum_deviations(shots, piece.edges, starts, terms, masks, signs, own, sums, counts)
            )
        history[:, view.rows] = sums, counts
    return np.concatenate(reaches), np.concatenate(squares)
