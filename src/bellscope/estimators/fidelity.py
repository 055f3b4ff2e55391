"""The fidelity to a stabilizer state or a Clifford gate, as the mean of drawn stabilizers.

A gate's are those of its Choi state: the entries that it should have. Each circuit measures one
stabilizer, drawn afresh with its own twirl, so the circuit is the unit of the statistics. A
stabilizer's value is F plus the other syndromes' chances with signs, which is at least 2F - 1.
"""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from bellscope.arrays import Floats
from bellscope.circuits.cliffords import intended_entries, stabilizer_values
from bellscope.estimators.calibration.attenuation import Attenuation, Factor
from bellscope.estimators.calibration.model import Calibration
from bellscope.estimators.tally import Tally, has_odd_ys
from bellscope.paulis.lists import PauliList
from bellscope.runs.record import Record
from bellscope.runs.setup import Setup
from bellscope.runs.shots import unpack
from bellscope.stats.betting import Uncertainty
from bellscope.stats.binomial import bounded_mean
from bellscope.stats.bounded import Bounded, common_part
from bellscope.stats.clustered import Sums

FACTORS_SHARE = 0.05
"""The part of delta for the claim that each draw has a signal. Chosen by hand."""
_DRAWS_COMPARED, _NO_OVERFLOW = 1000, 500
_FOR_CORRELATED_WIRES = 1.5
"""Chosen by hand: a margin on a covariance that takes the wires' errors as independent."""


class Scatter(NamedTuple):
    """How the corrected values of a round's draws vary."""

    draws: float
    of_shots: float
    """The variance that shot noise gives one draw."""
    between: float
    """That of their true values."""
    shot_reach: float
    """The most that one shot moves their mean."""

    def radius(self, least: float, calibration: Uncertainty, alpha: float) -> float:
        """The error of their mean, if the fidelity is at least `least`."""
        reach = max(2 * (1 - least) / self.draws, self.shot_reach, calibration.reach)
        known = self.of_shots / self.draws + calibration.deviation**2
        parts = 0, known, self.between / self.draws, max(self.draws - 1, 1), reach
        error = Sums(*map(np.array, parts)).radius(alpha * (1 - FACTORS_SHARE))
        return float(error) + calibration.remainder


@dataclass(frozen=True, eq=False)
class Sampled:
    """What one round says."""

    bounds: Bounded
    factor: Factor
    scatter: Scatter | None = None


def sampled_rounds(record: Record, delta: float) -> list[Sampled]:
    drawn = (j for j, round_ in enumerate(record.rounds) if round_.blocks[0].targets is not None)
    read = (index for index in drawn if record.pieces(index, 0, by_circuit=True))
    return [_read(record, index, delta * record.share(index)) for index in read]


def sampled_fidelity(rounds: list[Sampled]) -> Bounded:
    return common_part([part.bounds for part in rounds], 0.0, 1.0)


def common_readout_error(drawn: PauliList, calibration: Calibration) -> float:
    """The part of the variance of one draw's readout factor that is left in the mean of all.

    Two parities of the same shots have the relative covariance 1/f² - 1, where f is the factor of
    the wires that both read.
    """
    if (readout := calibration.register(1).readout) is None:
        return 1.0
    read = (drawn.codes[:_DRAWS_COMPARED] != 0).astype(np.float64)
    covariances = np.expm1(np.minimum(-2 * (read * readout.logs.value) @ read.T, _NO_OVERFLOW))
    alone = float(np.sqrt(covariances.diagonal()).mean()) ** 2
    return min(_FOR_CORRELATED_WIRES * float(covariances.mean()) / alone, 1) if alone else 1.0


def _read(record: Record, index: int, alpha: float) -> Sampled:
    drawn, tally = _tally(record, index)
    means, factor = tally.mean * _signs(record.setup, drawn), Factor.exact(len(drawn))
    if (calibration := Calibration(record, index)).covers(1):
        factor = calibration.local(drawn).at(alpha * FACTORS_SHARE / len(drawn))
    if not factor.low.all():
        return Sampled(Bounded(math.nan, 0, 1), factor)
    values, count = means / factor.value, len(drawn)
    of_shots = float(np.mean((1 - means**2) / np.maximum(tally.shots - 1, 1) / factor.value**2))
    between = max(float(values.var(ddof=count > 1)) - of_shots, 0)
    scatter = Scatter(count, of_shots, between, 2 / count / (tally.shots * factor.value).min())
    if not calibration.covers(1) and tally.shots.max() == 1:
        return Sampled(bounded_mean(int(np.sum(means < 0)), count, alpha), factor, scatter)
    common, own = common_readout_error(drawn, calibration), factor.attenuation.individual
    pooled = replace(factor.attenuation, individual=own._replace(variance=common * own.variance))
    return Sampled(_bounds(float(values.mean()), scatter, factor, pooled, alpha), factor, scatter)


def _bounds(
    centre: float, scatter: Scatter, factor: Factor, pooled: Attenuation, alpha: float
) -> Bounded:
    """`pooled` holds only what the errors of the draws' factors have in common."""
    count = int(scatter.draws)
    # The calibration's errors grow with the draws' true values, whose root mean square this bounds.
    size = math.sqrt(centre**2 + scatter.between) + scatter.radius(0, Uncertainty(), alpha)
    weights = np.full(count, min(size, 1) / count)
    deviation = math.sqrt(pooled.variances_of_sums(weights)[0])
    calibration = factor.uncertainty_of_sum(weights)._replace(deviation=deviation)
    radius = math.inf
    # Each lower bound on the fidelity narrows the range of the stabilizers that were not drawn.
    for _ in range(6):
        radius = scatter.radius(max(min(centre, 1) - radius, 0), calibration, alpha)
    variance = max((scatter.of_shots + scatter.between) / count, scatter.shot_reach**2 / 2)
    error = math.sqrt(variance + calibration.deviation**2)
    shifts = factor.attenuation.shifts_of_sums(weights)[:, 0].tolist()
    return Bounded(centre, centre - radius, centre + radius, error).widened(*shifts)


def _tally(record: Record, index: int) -> tuple[PauliList, Tally]:
    """The draws that have shots, and their parities."""
    block = record.rounds[index].blocks[0]
    assert block.targets is not None
    # In format 1 a twirl may have split a draw's circuit into several, which are neighbours.
    starts = np.r_[True, (block.targets[1:] != block.targets[:-1]).any(axis=1)]
    starts |= block.frames is None or record.first_version > 1
    draw_of, tally = np.flatnonzero(starts)[np.cumsum(starts) - 1], Tally.empty(len(block))
    for piece in record.pieces(index, 0, by_circuit=True):
        rows = np.repeat(draw_of[piece.rows], piece.counts)
        bits = unpack(piece.load(), block.width) & (block.targets[rows] != 0)
        tally.shots[:] += np.bincount(rows, minlength=len(block))
        tally.odd[:] += np.bincount(rows[bits.sum(axis=1) % 2 == 1], minlength=len(block))
    seen = tally.shots > 0
    return PauliList(block.targets[seen]), Tally(tally.shots[seen], tally.odd[seen])


def _signs(setup: Setup, drawn: PauliList) -> Floats:
    """What the parity of each draw's bits should be."""
    assert setup.intended is not None
    if not setup.choi:
        return stabilizer_values(setup.intended, drawn)
    inputs = PauliList(drawn.codes[:, : setup.qubits])
    signs = intended_entries(setup.intended, inputs).coefficients
    return np.asarray(signs * (1 - 2 * has_odd_ys(inputs)))
