"""The fidelity of a wide Clifford layer, as the mean of randomly drawn entries.

The process fidelity is the mean over all inputs B of the entry that the intended gate maps B to,
with its sign. Each circuit measures one such entry, drawn afresh.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from bellscope.arrays import Floats
from bellscope.circuits.cliffords import intended_entries
from bellscope.estimators.calibration.attenuation import Factor
from bellscope.estimators.calibration.model import Calibration
from bellscope.estimators.observable import TERMS_SHARE, evidence_needed
from bellscope.estimators.tally import Tally, has_odd_ys
from bellscope.paulis.lists import PauliList
from bellscope.runs.record import Record
from bellscope.runs.shots import unpack
from bellscope.stats.bentkus import sum_radius
from bellscope.stats.betting import Uncertainty, hedged_bounds, mean_wager
from bellscope.stats.binomial import bounded_mean
from bellscope.stats.bounded import Bounded, common_part


@dataclass(frozen=True, eq=False)
class Sampled:
    """One round's corrected entries, each with the intended sign."""

    entries: Floats
    factor: Factor
    bounds: Bounded


def sampled_rounds(record: Record, delta: float) -> list[Sampled]:
    drawn = (j for j, round_ in enumerate(record.rounds) if round_.blocks[0].targets is not None)
    read = (index for index in drawn if record.pieces(index, 0))
    return [_read(record, index, delta * record.share(index)) for index in read]


def sampled_fidelity(rounds: list[Sampled]) -> Bounded:
    return common_part([part.bounds for part in rounds], 0.0, 1.0)


def _read(record: Record, index: int, alpha: float) -> Sampled:
    block, gate = record.rounds[index].blocks[0], record.setup.intended
    assert block.targets is not None and gate is not None
    # A twirl may have split an entry's circuit into several, which are neighbours.
    starts = np.r_[True, (block.targets[1:] != block.targets[:-1]).any(axis=1)]
    starts |= block.frames is None
    entry_of, tally = np.flatnonzero(starts)[np.cumsum(starts) - 1], Tally.empty(len(block))
    for piece in record.pieces(index, 0):
        rows = np.repeat(entry_of[piece.rows], piece.counts)
        bits = unpack(piece.load(), block.width) & (block.targets[rows] != 0)
        np.add.at(tally.shots, rows, 1)
        np.add.at(tally.odd, rows, np.bitwise_xor.reduce(bits, axis=1))
    seen = tally.shots > 0
    targets = PauliList(block.targets[seen])
    inputs = PauliList(targets.codes[:, : gate.qubits])
    signs = intended_entries(gate, inputs).coefficients * (1 - 2 * has_odd_ys(inputs))
    entries, factor = tally.mean[seen] * signs, Factor.exact(len(targets))
    calibration = Calibration(record, index)
    if not calibration.covers(1) and tally.shots.max() == 1:
        return Sampled(entries, factor, bounded_mean(int(np.sum(entries < 0)), len(entries), alpha))
    if calibration.covers(1):
        factor = calibration.local(targets).at(alpha * TERMS_SHARE / len(targets))
    if not factor.low.all():
        return Sampled(entries, factor, Bounded(math.nan, 0, 1))
    entries, count = entries / factor.value, len(entries)
    # One shot says little of its entry, which is at most 1.
    weights = np.full(count, 1 / count)
    uncertainty = factor.uncertainty_of_sum(weights)
    if tally.shots.sum() >= 2 * count:
        # Repeated shots make the entries vary less than the bound for single ones allows.
        wager = mean_wager(entries, np.ones(count, np.int64), 1 / factor.value.min())
        wagers = [replace(wager, uncertainty=uncertainty)]
        centre, radius, _ = hedged_bounds(wagers, np.array([1 / count]), evidence_needed(alpha))
    else:
        centre, radius = float(entries.mean()), 1.0
        # Each lower bound on the fidelity gives a smaller bound on the variance.
        for _ in range(6):
            radius = mean_radius(factor, max(min(centre, 1) - radius, 0), count, uncertainty, alpha)
    error = math.sqrt(max(float(entries.var()), 2 / count) / count + uncertainty.deviation**2)
    shifts = factor.attenuation.shifts_of_sums(weights)[:, 0].tolist()
    found = Bounded(centre, centre - radius, centre + radius, error)
    return Sampled(entries, factor, found.widened(*shifts))


def mean_radius(
    factor: Factor, least: float, count: float, uncertainty: Uncertainty, alpha: float
) -> float:
    """The error of the mean of `count` corrected entries, if the fidelity is at least `least`."""
    scales = 1 / factor.value
    variance, reach = float(np.mean(scales**2)) - least**2, float(scales.max()) + 1
    # The calibration's shots are further terms of the same sum.
    joint = variance / count + uncertainty.deviation**2, max(reach / count, uncertainty.reach)
    return sum_radius(*joint, alpha * (1 - TERMS_SHARE)) + uncertainty.remainder
