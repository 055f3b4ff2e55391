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
from bellscope.stats.betting import MAX_BET, mixed_radius, penalty, timid_sizes

TERMS_SHARE = 0.15
"""The part of delta for the intervals of the single terms and of their calibration."""


@dataclass(frozen=True, eq=False)
class RoundSum:
    """One round's estimate of the sum."""

    reading: Reading
    value: float
    slack: float
    """The most that calibration, and the terms that the round did not measure, can move it."""
    reaches: Floats
    squares: Floats
    """For each circuit, how far a shot could be from its centre, and the summed squares."""
    stake: float
    """The planned stake, lowered if the round is not full."""

    def evidence(self, error: float) -> float:
        """What this round adds towards an interval of ± `error`."""
        return self.stake * (error - self.slack) - penalty(self.stake, self.reaches, self.squares)


def evidence_needed(delta: float) -> float:
    return math.log(2 / (delta * (1 - TERMS_SHARE)))


def round_sums(
    record: Record, operator: PauliSum, readings: Sequence[Reading], terms: Expectations
) -> list[RoundSum]:
    """Sum the terms round by round. `operator` comes from `PauliSum.split`."""
    viewer = Viewer(operator.paulis, record.question.choi)
    history = np.zeros((2, len(terms)))
    sums = []
    for reading in readings:
        measured = reading.weight > 0
        if reading.copies == 2 or not measured.any():
            continue
        factor, index = reading.factor, reading.round
        scale = np.where(measured, factor.value, 1)
        weights = measured * operator.coefficients / scale / np.maximum(reading.tally.shots, 1)
        doubt = np.maximum(factor.high / scale - 1, 1 - factor.low / scale) * terms.magnitude_high
        centres = np.where(measured, reading.value, (terms.low + terms.high) / 2)
        slack = np.abs(operator.coefficients) @ np.where(
            measured, doubt, (terms.high - terms.low) / 2
        )
        reaches, squares = _deviations(record, index, viewer, weights, history)
        round_ = record.rounds[index]
        filled = min(sum(map(len, subject_pieces(record, index, 1))) / round_.queries, 1)
        stake = min(round_.stake * filled, MAX_BET / reaches.max())
        value = float(operator.coefficients @ centres)
        sums.append(RoundSum(reading, value, float(slack), reaches, squares, stake))
    return sums


def total(
    operator: PauliSum, terms: Expectations, sums: Sequence[RoundSum], delta: float, planned: bool
) -> tuple[float, float, float]:
    """The value and its bounds. `planned` says that the rounds' stakes were set for this sum."""
    ends = np.sort([operator.coefficients * terms.low, operator.coefficients * terms.high], axis=0)
    low, high = map(float, ends.sum(axis=1))
    value = float(terms.value @ operator.coefficients)
    stakes = np.array([part.stake for part in sums]) if planned else _boldest_stakes(sums)
    if not stakes.any():
        return value, low, high
    # A sum that was not planned for bets at many sizes at once, from bold to timid.
    sizes = np.ones(1) if planned else timid_sizes(max(p.reading.tally.shots.max() for p in sums))
    prices = [
        sum(_price(part, size * stake) for part, stake in zip(sums, stakes, strict=True))
        for size in sizes
    ]
    radius = mixed_radius(sizes * stakes.sum(), np.array(prices), evidence_needed(delta))
    centre = float(np.average([part.value for part in sums], weights=stakes))
    if centre - radius <= high and low <= centre + radius:
        low, high = max(low, centre - radius), min(high, centre + radius)
    return float(np.clip(centre if planned else value, low, high)), low, high


def _price(part: RoundSum, stake: float) -> float:
    return stake * part.slack + penalty(stake, part.reaches, part.squares)


def _boldest_stakes(sums: Sequence[RoundSum]) -> Floats:
    """The most that can be bet on each of the fullest rounds, judged by the circuits alone."""
    covered = np.array([np.count_nonzero(part.reading.weight) for part in sums])
    boldest = np.array([1 / part.reaches.max() for part in sums])
    return np.asarray(boldest * (covered == covered.max(initial=0)))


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
