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
from bellscope.stats.betting import MAX_BET, penalty

TERMS_SHARE = 0.1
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
    choices = np.array([[part.stake for part in sums]]) if planned else _trial_stakes(sums)
    if not choices.any():
        return value, low, high
    needed = evidence_needed(delta / len(choices))
    radii = [
        (needed + sum(_price(part, stake) for part, stake in zip(sums, stakes, strict=True)))
        / stakes.sum()
        for stakes in choices
    ]
    best = int(np.argmin(radii))
    centre = float(np.average([part.value for part in sums], weights=choices[best]))
    if centre - radii[best] <= high and low <= centre + radii[best]:
        low, high = max(low, centre - radii[best]), min(high, centre + radii[best])
    return float(np.clip(centre if planned else value, low, high)), low, high


def _price(part: RoundSum, stake: float) -> float:
    return stake * part.slack + penalty(stake, part.reaches, part.squares)


def _trial_stakes(sums: Sequence[RoundSum]) -> Floats:
    """Stakes from timid to bold, chosen from the circuits alone; each costs a part of delta."""
    if not sums:
        return np.zeros((1, 0))
    covered = np.array([np.count_nonzero(part.reading.weight) for part in sums])
    boldest = np.array([MAX_BET / part.reaches.max() for part in sums]) * (covered == covered.max())
    # With unit variance in every term, the best stake is near 3 over the root of the shots.
    steps = int(np.log(max(part.reading.tally.shots.max() for part in sums)) / np.log(9)) + 2
    return np.outer(0.8 / 3.0 ** np.arange(steps), boldest)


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
