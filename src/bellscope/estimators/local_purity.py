"""The purity of a subsystem from one copy in local bases, corrected for its readout."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from bellscope.arrays import Bytes, Floats
from bellscope.estimators.calibration.attenuation import Factor
from bellscope.estimators.calibration.model import Calibration
from bellscope.estimators.caveats import NO_SIGNAL
from bellscope.estimators.histograms import Histograms
from bellscope.estimators.observable import TERMS_SHARE
from bellscope.estimators.purity_reading import PurityReading
from bellscope.estimators.squares import PauliSample, RotatedSample, Squares
from bellscope.paulis.lists import PauliList, X
from bellscope.runs.pieces import Piece
from bellscope.stats.binomial import count_radius
from bellscope.stats.bounded import Bounded
from bellscope.stats.independence import LEAST_DRAWS, look_independent, look_isotropic

MAX_SUBSYSTEM = 12
"""Chosen by hand: tables of all 4^12 Paulis take 134 MB each."""


@dataclass(frozen=True, eq=False)
class LocalShots:
    """A round's shots, setting by setting. Rotated bases have `axes`, if those were recorded."""

    histograms: Histograms
    bases: Bytes | None
    axes: Floats | None
    may_be_random: bool

    @classmethod
    def of(cls, pieces: Sequence[Piece], may_be_random: bool) -> LocalShots:
        block = pieces[0].shape
        if block.source == "rotated":
            return cls(Histograms.of(pieces, [p.rows for p in pieces]), None, block.axes, True)
        bases, settings = PauliList(np.vstack([piece.bases for piece in pieces])).unique()
        ends = np.cumsum([len(piece.rows) for piece in pieces])[:-1]
        histograms = Histograms.of(pieces, np.split(settings, ends))
        return cls(histograms, bases.codes, None, may_be_random)

    def look_random(self, subsystem: Sequence[int]) -> bool:
        if self.bases is not None:
            axes = np.eye(3)[self.bases[:, subsystem] - X]
        elif self.axes is not None:
            axes = self.axes[:, subsystem]
        else:
            return len(self.histograms) >= LEAST_DRAWS
        return self.may_be_random and look_independent(axes) and look_isotropic(axes)


def local_purity(
    shots: LocalShots, subsystem: Sequence[int], calibration: Calibration, alpha: float
) -> PurityReading:
    random, size = shots.look_random(subsystem), len(subsystem)
    sample: PauliSample | RotatedSample
    if shots.bases is not None:
        sample = PauliSample(shots.histograms, shots.bases, subsystem, random)
    elif random and np.count_nonzero(shots.histograms.shots > 1) >= LEAST_DRAWS:
        sample = RotatedSample(shots.histograms, subsystem)
    else:
        return PurityReading()
    if not calibration.covers(1):
        return _reading(sample.squares(np.ones(1))[0], shots, size, alpha)
    strings, owners = sample.strings(by_letter=calibration.depends_on_letters)
    placed = strings.placed(subsystem, shots.histograms.bits.shape[1])
    factor = calibration.local(placed).at(alpha * TERMS_SHARE / len(strings))
    if not factor.low.all():
        return PurityReading(causes=frozenset({NO_SIGNAL}))
    squares, parts = sample.squares(factor.value[owners] ** -2)
    reading = _reading(squares, shots, size, alpha * (1 - TERMS_SHARE))
    parts = np.bincount(owners, parts, len(strings)) / 2**size
    return replace(
        reading,
        purity=_with_calibration(reading.purity, factor, parts, alpha),
        causes=frozenset(factor.attenuation.causes),
        calibration_variance=float(factor.attenuation.variances_of_sums(2 * parts, unit=True)[0]),
        gain=float(factor.value.min() ** -2),
    )


def _reading(squares: Squares, shots: LocalShots, size: int, alpha: float) -> PurityReading:
    count = float(shots.histograms.shots.sum())
    return PurityReading(
        squares.purity(size, alpha),
        shots=count,
        shot_variance=squares.shot_variance * count / 4**size,
        noise_variance=squares.noise_variance * count / 4**size,
        reach=squares.shot_reach * count / 2**size,
        basis_variance=squares.basis_variance / 4**size,
    )


def _with_calibration(found: Bounded, factor: Factor, parts: Floats, alpha: float) -> Bounded:
    """Add the error of the factors, given each one's part of the purity. A square doubles it."""
    uncertainty, alpha = factor.uncertainty_of_sum(2 * parts), alpha * (1 - TERMS_SHARE)
    radius = float(count_radius(uncertainty.deviation**2, uncertainty.reach, alpha))
    centre = np.clip(parts.sum(), found.low, found.high) if math.isnan(found.value) else found.value
    # An offset moves each value, whatever its size.
    offsets = factor.offset / factor.value
    moved = 2 * math.sqrt(max(found.high, 0) * offsets.max() ** 2) + offsets.max() ** 2
    down, up = np.hypot([centre - found.low, found.high - centre], math.hypot(radius, moved))
    least, most = factor.stretch
    sizes, margin = np.maximum(parts, 0), 2 * uncertainty.remainder
    error = math.hypot(found.standard_error, uncertainty.deviation)
    found = Bounded(found.value, centre - down - margin, centre + up + margin, error)
    return found.widened(float(sizes @ (1 - least**2)), float(sizes @ (most**2 - 1)))
