"""One-copy rounds that bring an observable to its accuracy. Every round's shots keep counting."""

import math

import numpy as np

from bellscope.arrays import Floats
from bellscope.estimators.observable import RoundSum, evidence_needed, round_sums, total
from bellscope.paulis.lists import PauliSum
from bellscope.protocols import cliffords, designs, sizing
from bellscope.protocols.drafts import Draft, affordable
from bellscope.protocols.knowledge import Knowledge
from bellscope.runs.question import CLIFFORD
from bellscope.stats.betting import Sizer, Wager

_PILOT_PART = 0.04
_LEAST_PILOT = 20
_MARGIN = 1.03
_LEAST_TOP_UP = 0.1
"""A further round brings at least this part of the evidence, so that there are few of them."""


def next_for_sum(known: Knowledge, method: str, operator: PauliSum) -> Draft | None:
    question, epsilon = known.question, known.question.epsilon
    sums = round_sums(known.record, operator, known.readings, known.values)
    value, low, high = total(operator, known.values, sums, question.delta, planned=True)
    if epsilon is not None and max(high - value, value - low) <= epsilon:
        return None
    if epsilon is None and (known.rounds_for("measure") or known.queries_left < 1):
        return None

    sizes = np.abs(operator.coefficients)
    dropped = known.values.magnitude_high <= (epsilon or 0) / (2 * question.scale)
    rows, rest = (
        np.flatnonzero(~dropped),
        float(sizes[dropped] @ known.values.magnitude_high[dropped]),
    )
    if not len(rows):
        return None
    noise = known.noise()
    if epsilon is not None and not noise.factor[rows].all():
        raise known.signal_lost(
            int(rows[noise.factor[rows].argmin()]), (question.scale / epsilon) ** 2
        )
    factor = np.maximum(noise.factor, 1e-2)
    least, most = known.sizes()
    variances = (sizes / factor) ** 2 * np.maximum(1 - (factor * least) ** 2, 1e-6)
    if method in ("shadows", CLIFFORD):
        draw = designs.random_bases if method == "shadows" else cliffords.random_cliffords
        design = draw(operator.paulis[rows], question.choi, known.queries_left, known.rng)
    else:
        design = designs.cheapest_for_sum(operator.paulis[rows], variances[rows], question, method)

    # Per query: how far a shot of each setting can stray, and how far it is expected to.
    shares = design.for_sum(variances[rows])
    covered = np.maximum(design.hits @ shares, 1e-100)
    reaches = 2 * (design.hits.T @ ((sizes / factor)[rows] / covered))
    squares = shares * (design.hits.T @ (variances[rows] / covered**2))
    squares *= _correlation(sums[-1], variances) if sums else 1
    share = known.share_left / 2 if sums else sizing.PILOT_SHARE
    needed = evidence_needed(question.delta)

    sizer, alpha = Sizer(Wager(0, reaches, squares)), known.delta * share / len(rows)
    # A term that several entangling circuits measure keeps all of its doubt.
    expanded = not question.entangling

    def plan(error: float, calibration: float) -> tuple[float, float]:
        """The queries, and their stake."""
        weights = question.calibrate * (sizes * most)[rows]
        doubt = sizing.doubt_of_sum(
            weights, noise.spread[rows], calibration, alpha, question.choi, expanded
        )
        gained = sum(part.wager.evidence(part.stake, error) for part in sums)
        missing = max(needed - gained, _LEAST_TOP_UP * needed)
        doubt = doubt._replace(remainder=doubt.remainder + rest)
        return sizer.shots(error / _MARGIN, missing, doubt)

    settings = len(design.blocks) + 3 * question.choi
    error = epsilon or math.sqrt(2 * needed * squares.sum() / known.queries_left)
    calibration = sizing.LEAST_CALIBRATION
    if question.calibrate:
        calibration = sizing.cheapest_calibration(
            lambda size: sizing.WORTH_OF_A_QUERY * plan(error, size)[0] + settings * size
        )
    full = plan(error, calibration)[0] if epsilon else known.queries_left
    pilot = max(_PILOT_PART * full, _LEAST_PILOT * min(len(shares), 3.0 * len(rows)))
    purpose = "pilot" if not sums and 3 * pilot < full else "measure"
    noise_cost = float(variances.sum() / (variances @ factor**2))
    count = affordable(np.array([pilot if purpose == "pilot" else full]), known, noise_cost)[0]
    if epsilon is None:
        error = sizing.error_within(lambda e: plan(e, calibration)[0], full, 4 * question.scale)
    stake = plan(error, calibration)[1] * count / full
    if purpose == "pilot":
        calibration = max(int(calibration * 3 * _PILOT_PART), sizing.LEAST_CALIBRATION)
    blocks = design.blocks_with(designs.whole_shots(shares, int(count)))
    return Draft(blocks, purpose, share, calibration, calibration, noise_cost, float(stake))


def _correlation(last: RoundSum, variances: Floats) -> float:
    """How much more the last round's sum varied than uncorrelated terms would have."""
    shots = last.reading.tally.shots
    return float(last.wager.squares.sum() / (variances[shots > 0] / shots[shots > 0]).sum())
