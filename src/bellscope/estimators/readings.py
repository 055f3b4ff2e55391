"""What one round's shots say about each Pauli, on their own.

A round is planned before any of it runs, so its intervals are exact whatever came before it.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from bellscope.arrays import Floats
from bellscope.estimators.calibration import Calibration, Factor, product, relative_error
from bellscope.estimators.tally import Tally, Viewer, tally_one_copy, tally_two_copies
from bellscope.paulis.lists import PauliList
from bellscope.runs.pieces import Piece
from bellscope.runs.record import Record
from bellscope.stats.betting import Doubt

CALIBRATION_SHARE = 0.25
"""The part of a row's chance of failing that goes to its calibration."""


@dataclass(frozen=True, eq=False)
class Reading:
    """One-copy values or two-copy squares. Bounds are corrected for noise, and not yet clipped."""

    round: int
    copies: int
    tally: Tally
    factor: Factor
    low: Floats
    high: Floats

    @property
    def weight(self) -> Floats:
        """The shots of a perfect device that these are worth."""
        return np.where(self.factor.low > 0, self.tally.shots * self.factor.value**2, 0.0)

    @property
    def value(self) -> Floats:
        """The corrected mean, or 0 where the weight is."""
        return np.where(self.weight > 0, self.tally.mean, 0.0) / np.maximum(
            self.factor.value, 1e-12
        )


def read_rounds(
    record: Record, paulis: PauliList, delta: float, searched: int = 0, time: float | None = None
) -> list[Reading]:
    """Readings whose bounds all hold together with probability 1 - delta. No Pauli is I.

    If the Paulis were picked by looking at the first `searched` rounds, those share their part of
    delta among all 4^n. A Hamiltonian is read at one `time`.
    """
    viewer = Viewer(paulis, record.question.choi)
    readings = []
    for index, round_ in enumerate(record.rounds):
        kinds = {block.copies for block in round_.blocks if block.source == "subject"}
        for copies in sorted(kinds):
            alpha = delta * round_.share / len(kinds)
            family = 4.0**paulis.qubits if index < searched else 1.0
            if copies == 2:
                readings.append(
                    _two_copies(record, index, paulis, alpha / max(family, len(paulis)), time)
                )
            else:
                readings.append(_one_copy(record, index, paulis, viewer, alpha, family, time))
    return [reading for reading in readings if reading.tally.shots.any()]


def subject_pieces(record: Record, index: int, copies: int) -> list[Piece]:
    return [
        piece
        for number, block in enumerate(record.rounds[index].blocks)
        if block.source == "subject" and block.copies == copies
        for piece in record.pieces(index, number)
    ]


def _two_copies(
    record: Record, index: int, paulis: PauliList, alpha: float, time: float | None
) -> Reading:
    tally = tally_two_copies(
        paulis, [p for p in subject_pieces(record, index, 2) if p.shape.time == time]
    )
    factor = Factor.exact(len(paulis))
    if (calibration := Calibration(record, index)).covers(2):
        factor = product(calibration.two_copy_parts(paulis), alpha * CALIBRATION_SHARE)
        alpha *= 1 - CALIBRATION_SHARE
    return _corrected(index, 2, tally, factor, alpha)


def _one_copy(
    record: Record,
    index: int,
    paulis: PauliList,
    viewer: Viewer,
    alpha: float,
    family: float,
    time: float | None,
) -> Reading:
    tally, families = Tally.empty(len(paulis)), np.zeros(len(paulis))
    seen = []
    for number, block in enumerate(record.rounds[index].blocks):
        if (block.source, block.copies, block.time) == ("subject", 1, time):
            view = viewer.view(block)
            part = tally_one_copy(view, record.pieces(index, number))
            tally.add(view.rows, part)
            families[view.rows] += part.shots > 0
            seen.append((block, view, part.shots))
    alpha /= max(int(np.count_nonzero(tally.shots)), family)
    if not (calibration := Calibration(record, index)).covers(1):
        return _corrected(index, 1, tally, Factor.exact(len(paulis)), alpha)
    # Shots from circuits with different gates are shrunk by the mean of their factors.
    factor = Factor.exact(len(paulis), 0.0)
    for block, whole, shots in seen:
        view = whole[shots > 0]
        parts = calibration.one_copy_parts(paulis, view, block)
        own = product(parts, alpha * CALIBRATION_SHARE / families[view.rows])
        portion = shots[shots > 0] / tally.shots[view.rows]
        factor.value[view.rows] += portion * own.value
        factor.low[view.rows] += portion * own.low
        factor.high[view.rows] += portion * own.high
        factor.spread[view.rows] += portion * own.spread
        factor.doubts[view.rows] = own.doubts
    # A mean of several factors is not expanded, so all of its doubt is a remainder.
    whole_doubts = relative_error(factor.value, factor.low, factor.high)[families > 1]
    factor.doubts[families > 1] = np.outer(whole_doubts, Doubt(whole=1, remainder=1))
    return _corrected(index, 1, tally, factor, alpha * (1 - CALIBRATION_SHARE))


def _corrected(index: int, copies: int, tally: Tally, factor: Factor, alpha: float) -> Reading:
    low, high = tally.interval(alpha)
    usable = (factor.low > 0) & (tally.shots > 0)
    least, most = np.where(usable, factor.low, 1), np.where(usable, factor.high, 1)
    low = np.where(usable, low / np.where(low < 0, least, most), -np.inf)
    high = np.where(usable, high / np.where(high > 0, least, most), np.inf)
    return Reading(index, copies, tally, factor, low, high)
