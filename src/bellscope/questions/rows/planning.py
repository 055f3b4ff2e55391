"""One-copy rounds that bring each Pauli of a list to its accuracy, with its sign."""

import bisect
import math

import numpy as np

from bellscope.arrays import Array, Bools, Floats, Ints
from bellscope.errors import OutOfReachError
from bellscope.methods.families import PauliMethod
from bellscope.planning import designs, sizing
from bellscope.planning.designs import with_shots
from bellscope.planning.drafts import Draft, affordable, calibration_cost
from bellscope.planning.knowledge import Knowledge
from bellscope.planning.limits import has_measured
from bellscope.questions.rows.costs import RowCosts
from bellscope.stats.binomial import shots_for, sigmas_for

_CALIBRATION_MARGIN = 1.08
"""Chosen by hand: the next calibration will differ from the last by chance."""
_LAST_ROUND_MARGIN = 1.2
"""Chosen by hand: spare shots, where too few circuits are left to make up for bad luck."""
_LEAST_PILOT = 30
"""Chosen by hand: with fewer shots of each Pauli, a pilot says too little of their variances."""
_FREE_CALIBRATION, _PAID_CALIBRATION = 6.0, 0.6
"""Chosen by hand: a calibration setting's shots for each of a Pauli's, within a budget of queries.
Within one of shots, this times the root of the groups over the calibration's settings."""


def next_draft(known: Knowledge, method: PauliMethod, ranked: bool) -> Draft | None:
    """`ranked` says that a budget may be spent on only the rows that a screen ranks highest."""
    if known.task.epsilon is None:
        return _within_budget(known, method, ranked)
    return _to_accuracy(known, method, known.task.epsilon)


def _to_accuracy(known: Knowledge, method: PauliMethod, epsilon: float) -> Draft | None:
    """The next round for the rows that are not yet within epsilon."""
    task = known.task
    rows = np.flatnonzero(
        ~known.values.within(epsilon) | _affordable_despite_screen(known, epsilon)
    )
    if not len(rows):
        return None
    alpha = known.task.row_delta * sizing.PILOT_SHARE / len(rows)
    unseen = not any(reading.copies == 1 for reading in known.readings)
    unknown_noise = task.calibrate and (task.entangling or not method.screens)
    if unseen and (unknown_noise or (not method.screens and sizing.pilot_pays(epsilon, alpha))):
        each = sizing.pilot_shots(epsilon, alpha) * (1 + task.calibrate / 4)
        needs = np.full(len(rows), each)
        design = _design(known, method, rows, needs)
        shots = affordable(design.for_each(needs), known)
        if _affords_pilot(known, method, shots):
            return Draft(with_shots(design.blocks, shots), "pilot", sizing.PILOT_SHARE)
    return _main_round(known, method, rows, epsilon)


def _affordable_despite_screen(known: Knowledge, epsilon: float) -> Bools:
    """The screened rows that are wide because the copies differ, if one copy can afford them."""
    values = known.values
    wide = np.isnan(values.standard_error) & (values.magnitude_high > epsilon)
    if not values.systematic[wide].any():
        return np.zeros(len(wide), np.bool_)
    costs = RowCosts(known.task, known.local_noise(1).factor[wide], None, known.task.paulis[wide])
    cost = costs.of_groups(known.task.entangling).units * costs.unit(epsilon)
    return wide & (cost <= known.record.queries)


def _main_round(known: Knowledge, method: PauliMethod, rows: Ints, epsilon: float) -> Draft:
    task, share = known.task, known.share_left * sizing.MAIN_SHARE
    least, most = (size[rows] for size in known.sizes())
    noise = known.noise()
    factor, spread = noise.factor[rows], noise.spread[rows]
    alpha = known.task.row_delta * share / len(rows)
    ideal = shots_for(epsilon, least, alpha)
    if not factor.all():
        raise known.signal_lost(int(rows[factor.argmin()]), float(ideal.max()))
    design = _design(known, method, rows, ideal / factor**2)
    # Every Pauli that the settings happen to measure takes its part of delta.
    alpha *= len(rows) / designs.count_measured(design, task.paulis)
    ideal_total = design.for_each(ideal).sum()

    def needs(calibration: float) -> Floats:
        uncertainty = sizing.calibration_uncertainty(spread, calibration, alpha, task.choi)
        # The two errors add in quadrature, and the calibration's grows with the value.
        taken = task.calibrate * _CALIBRATION_MARGIN * uncertainty * (epsilon + most)
        error = factor * np.sqrt(np.maximum(epsilon**2 - taken**2, (1e-9 * epsilon) ** 2))
        return shots_for(error, factor * least, alpha)

    calibration = sizing.LEAST_CALIBRATION
    if task.calibrate:
        unit = calibration_cost(design.blocks, task, method)

        def total(size: float) -> float:
            need = needs(size)
            queries = max(ideal_total * need.sum() / ideal.sum(), need.max())
            return float(sizing.QUERY_IN_SHOTS * queries + unit * size)

        calibration = sizing.cheapest_calibration(total)
    shots = design.for_each(needs(calibration))
    noise_cost = float(shots.sum() / ideal_total) if task.calibrate else 1.0
    if task.calibrate and not _affords_pilot(known, method, shots):
        shots *= _LAST_ROUND_MARGIN
    shots = _within_room(known, method, design, rows, shots)
    blocks = with_shots(design.blocks, affordable(shots, known, noise_cost))
    return Draft(blocks, "measure", share, calibration, calibration, noise_cost, waiting=None)


def _within_budget(known: Knowledge, method: PauliMethod, ranked: bool) -> Draft | None:
    """The next round that makes the widest interval narrowest."""
    task, budget = known.task, int(known.queries_left)
    if known.rounds_for("measure") or budget < 1:
        return None
    factor = np.maximum(known.noise().factor, 0.05)
    least = known.sizes()[0] * factor
    rows = _survivors(known, budget) if ranked else np.arange(len(task.paulis))
    level = 1 / factor[rows] ** 2
    design = _design(known, method, rows, level, budget)
    shots = design.for_each(level)
    covered = budget / shots.sum()
    uneven = len(shots) > 1 and not design.random and not task.needs_every_sign
    pays = covered * sizing.BUDGET_FOR_PILOT >= _LEAST_PILOT and _affords_pilot(
        known, method, shots
    )
    if not known.readings and uneven and pays:
        pilot = designs.whole_shots(shots, int(budget * sizing.BUDGET_FOR_PILOT))
        return Draft(with_shots(design.blocks, pilot), "pilot", sizing.PILOT_SHARE)
    if known.readings:
        alpha = known.task.row_delta * known.share_left / len(rows)
        error = min(float(sigmas_for(alpha)) / math.sqrt(covered), 1)
        shots = design.for_each(shots_for(error * factor[rows], least[rows], alpha))
    whole = _whole_shots(_within_room(known, method, design, rows, shots), budget)
    blocks, weight = with_shots(design.blocks, whole), _FREE_CALIBRATION
    hits = float(np.median(design.hits @ whole))
    if task.shots is not None and task.calibrate:
        unit = calibration_cost(blocks, task, method)
        weight = _PAID_CALIBRATION * math.sqrt(budget / max(hits, 1) / unit)
    return Draft(blocks, "measure", known.share_left, int(weight * hits), waiting=None)


def _affords_pilot(known: Knowledge, method: PauliMethod, shots: Array) -> bool:
    return known.affords_pilot(len(shots) * method.local_settings_each(known.task))


def _whole_shots(shares: Floats, total: int) -> Ints:
    whole = np.zeros(len(shares), np.int64)
    whole[shares > 0] = designs.whole_shots(shares[shares > 0], total)
    return whole


def _within_room(
    known: Knowledge, method: PauliMethod, design: designs.Design, rows: Ints, shots: Floats
) -> Floats:
    """If not all settings fit in the lab's limits, those of the rows that may be furthest off.

    That needs a screen or a measurement, which has bounded the others.
    """
    room = known.settings_left / method.local_settings_each(known.task)
    if len(shots) <= room or not has_measured(known.record):
        return shots
    widths, hits = (known.values.high - known.values.low)[rows], design.hits
    widest = np.maximum.reduceat(np.r_[widths[hits.indices], 0], hits.indptr[:-1])
    place = np.argsort(np.argsort(-widest, kind="stable"))
    return np.where(place < max(int(room), 1), shots, 0)


def _survivors(known: Knowledge, budget: int) -> Ints:
    """The rows with the highest bounds: as many as can be measured better than they are bounded."""
    bounds, paulis = known.values.magnitude_high, known.task.paulis
    order = np.argsort(-bounds, kind="stable")

    def too_many(count: int) -> bool:
        aim = designs.Aim.for_rows(paulis[order[:count]], np.ones(count))
        try:
            design = designs.cheapest(aim, known.task.choi, known.task.entangling)
        except OutOfReachError:
            return True
        need = shots_for(
            bounds[order[count - 1]], 0, known.task.row_delta * known.share_left / count
        )
        shots = design.for_each(np.full(count, need))
        return bool(shots.sum() > budget or len(shots) > known.settings_left)

    top = 1
    while top < len(order) and not too_many(top):
        top = min(2 * top, len(order))
    count = top // 2 + bisect.bisect(range(top // 2 + 1, top + 1), False, key=too_many)
    # A Pauli that is surely not zero gets its sign in any case.
    return np.union1d(order[: max(count, 1)], np.flatnonzero(known.values.magnitude_low > 0))


def _design(
    known: Knowledge, method: PauliMethod, rows: Ints, needs: Floats, budget: float = math.inf
) -> designs.Design:
    return method.design(known, designs.Aim.for_rows(known.task.paulis[rows], needs, budget))
