"""What one round's shots say about each Pauli, on their own.

A round is planned before any of it runs, so its intervals are exact whatever came before it.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from bellscope.arrays import Floats, Ints
from bellscope.estimators.calibration.attenuation import Factor
from bellscope.estimators.calibration.model import COPIES, Calibration
from bellscope.estimators.tally import Tally, Viewer, tally_one_copy, tally_two_copies
from bellscope.paulis.lists import PauliList
from bellscope.runs.pieces import Piece
from bellscope.runs.record import Record

MISMATCH_SHARE = 0.05
"""The part of a round's delta for the bound on how its two copies differ. Chosen by hand."""


class ByBlock(NamedTuple):
    """A row for each Pauli in each of a round's one-copy blocks that has shots of it."""

    blocks: Ints
    paulis: Ints
    shots: Ints
    factor: Factor


@dataclass(frozen=True, eq=False)
class Reading:
    """One-copy values or two-copy squares. Bounds are corrected for noise, and not yet clipped."""

    round: int
    copies: int
    tally: Tally
    factor: Factor
    statistical: tuple[Floats, Floats]
    """The bounds without the calibration's systematic ranges."""
    mismatch: float = 0.0
    """Two copies' values differ by at most this times 1 + |value|."""
    by_block: ByBlock | None = None
    """Set where blocks with different gates have a `split`, and so weigh a Pauli differently."""

    @cached_property
    def bounds(self) -> tuple[Floats, Floats]:
        (low, high), (least, most) = self.statistical, self.factor.stretch
        with np.errstate(invalid="ignore"):
            return low * np.where(low < 0, most, least), high * np.where(high > 0, most, least)

    @property
    def causes(self) -> set[str]:
        """Of the systematic error."""
        return self.factor.attenuation.causes | ({COPIES} if self.mismatch else set())

    @property
    def weight(self) -> Floats:
        """The effective shots: as many as would give a perfect device the same precision."""
        return np.where(self.factor.low > 0, self.tally.shots * self.factor.value**2, 0.0)

    @property
    def value(self) -> Floats:
        """The mean divided by its attenuation factor; 0 where the weight is 0."""
        mean = np.where(self.weight > 0, self.tally.mean, 0.0)
        return mean / np.maximum(self.factor.value, 1e-12)

    @property
    def variance(self) -> Floats:
        """Of `value`, calibration included. A shot's variance is taken as at least 2/shots."""
        shots, scale = np.maximum(self.tally.shots, 1), np.maximum(self.factor.value, 1e-12)
        raw = np.maximum(1 - (self.value * scale) ** 2, 2 / shots) / shots
        raw += self.factor.attenuation.offset_variance
        return np.asarray(raw / scale**2 + (self.value * self.factor.deviation) ** 2)


def read_rounds(
    record: Record, paulis: PauliList, delta: float, searched: int = 0, time: float | None = None
) -> list[Reading]:
    """Readings whose bounds all hold together with probability 1 - delta. No Pauli is I.

    If the Paulis were picked by looking at the first `searched` rounds, those share their part of
    delta among all 4^n. A Hamiltonian is read at one `time`.
    """
    viewer = Viewer(paulis, record.setup.choi)
    readings = []
    for index, round_ in enumerate(record.rounds):
        kinds = {block.copies for block in round_.blocks if block.source == "subject"}
        for copies in sorted(kinds):
            alpha = delta * record.share(index) / len(kinds)
            family = 4.0**paulis.qubits if index < searched else 1.0
            if copies == 2:
                family = max(family, len(paulis))
                readings.append(_two_copies(record, index, paulis, alpha, family, time))
            else:
                readings.append(_one_copy(record, index, viewer, alpha, family, time))
    return [reading for reading in readings if reading.tally.shots.any()]


def causes_of(readings: list[Reading]) -> set[str]:
    return {cause for reading in readings for cause in reading.causes}


def subject_pieces(record: Record, index: int, copies: int) -> list[Piece]:
    return [
        piece
        for number, block in enumerate(record.rounds[index].blocks)
        if block.source == "subject" and block.copies == copies
        for piece in record.pieces(index, number)
    ]


def _two_copies(
    record: Record, index: int, paulis: PauliList, alpha: float, family: float, time: float | None
) -> Reading:
    pieces = [piece for piece in subject_pieces(record, index, 2) if piece.shape.time == time]
    tally, factor, mismatch = tally_two_copies(paulis, pieces), Factor.exact(len(paulis)), 0.0
    if (calibration := Calibration(record, index)).covers(2):
        mismatch = calibration.mismatch(alpha * MISMATCH_SHARE)
        alpha *= 1 - MISMATCH_SHARE
        factor = calibration.two_copies(paulis, time).at(alpha / family)
    low, high = _quotient(tally, factor, alpha / family)
    if not factor.low.all():
        # Noise never amplifies, so a square is at least what it reads, however poorly calibrated.
        read = tally.interval(alpha / family)[0] - factor.offset
        low = np.where((factor.low == 0) & (read > 0), read, low)
    return Reading(index, 2, tally, factor, (low, high), mismatch)


def _one_copy(
    record: Record, index: int, viewer: Viewer, alpha: float, family: float, time: float | None
) -> Reading:
    paulis = viewer.paulis
    tally, seen, shots, numbers = Tally.empty(len(paulis)), [], [], []
    for number, block in enumerate(record.rounds[index].blocks):
        if (block.source, block.copies, block.time) == ("subject", 1, time):
            view = viewer.view(block)
            part = tally_one_copy(view, record.pieces(index, number))
            tally.add(view.rows, part)
            seen.append((block, view))
            shots.append(part.shots)
            numbers.append(np.full(np.count_nonzero(part.shots), number))
    alpha /= max(int(np.count_nonzero(tally.shots)), family)
    factor, by_block = Factor.exact(len(paulis)), None
    if (calibration := Calibration(record, index)).covers(1) and tally.shots.any():
        seen = [(block, view[taken > 0]) for (block, view), taken in zip(seen, shots, strict=True)]
        rows, counts = np.concatenate([view.rows for _, view in seen]), np.concatenate(shots)
        # Shots from circuits with different gates are shrunk by the mean of their factors.
        portions = counts[counts > 0] / tally.shots[rows], (rows, np.arange(len(rows)))
        mixing = csr_array(portions, shape=(len(paulis), len(rows)))
        unmixed = calibration.one_copy(paulis, seen)
        factor = unmixed.mixed(mixing).at(alpha)
        if any(block.gates and block.split for block, _ in seen):
            each = unmixed.at(alpha / len(seen))
            # A value comes from all blocks, so one block's factor can spoil no more than all of it.
            each = replace(each, low=np.maximum(each.low, each.value / 2))
            by_block = ByBlock(np.concatenate(numbers), rows, counts[counts > 0], each)
    return Reading(index, 1, tally, factor, _quotient(tally, factor, alpha), by_block=by_block)


def _quotient(tally: Tally, factor: Factor, alpha: float) -> tuple[Floats, Floats]:
    """Fieller's bounds on mean / factor: all v for which mean - v·factor is within its error.

    That error adds the two intervals' half-widths in quadrature, each on the side that matters.
    """
    usable = (factor.low > 0) & (tally.shots > 0)
    scale, mean = np.where(usable, factor.value, 1), np.where(usable, tally.mean, 0)
    falls = np.where(usable, 1 - factor.low / scale, 0)
    rises = np.minimum(factor.high / scale - 1, 0.99)
    bounds = []
    for side, end in zip((-1, 1), tally.interval(alpha), strict=True):
        of_mean = np.hypot(end - mean, factor.offset)
        of_factor = np.where(side * mean + of_mean > 0, falls, rises)
        reach = np.sqrt(of_mean**2 * (1 - of_factor**2) + (mean * of_factor) ** 2)
        bound = (mean + side * reach) / (1 - of_factor**2) / scale
        bounds.append(np.where(usable, bound, side * np.inf))
    return bounds[0], bounds[1]
