"""One-copy rounds that bring an observable to its accuracy. Every round's shots keep counting."""

import math
from dataclasses import replace

import numpy as np

from bellscope.arrays import Floats, Ints
from bellscope.estimators.observable import RoundSum, evidence_needed, round_sums, total
from bellscope.paulis.lists import PauliList, PauliSum
from bellscope.protocols import cliffords, designs, sizing
from bellscope.protocols.drafts import Draft, affordable, calibration_cost
from bellscope.protocols.knowledge import Knowledge
from bellscope.runs.question import CLIFFORD
from bellscope.stats.betting import Doubt, Sizer, Wager

_PILOT_PART = 0.04
_LEAST_PILOT = 20
_MARGIN = 1.03
_SPARE = 0.1
"""Each further round aims higher by this part of the evidence, so that there are few of them."""


def next_for_sum(known: Knowledge, method: str, operator: PauliSum) -> Draft | None:
    question, epsilon = known.question, known.question.epsilon
    sums = round_sums(known.record, operator, known.readings, known.values)
    found = total(operator, known.values, sums, known.pooled_delta, planned=True)
    if epsilon is not None and found.within(epsilon):
        return None
    if epsilon is None and (known.rounds_for("measure") or known.queries_left < 1):
        return None
    rows = np.flatnonzero(known.values.magnitude_high > (epsilon or 0) / (2 * question.scale))
    return _Outlook(known, method, operator, rows, sums).draft() if len(rows) else None


class _Outlook:
    """What a further round can do for a sum. It measures the terms in `rows`; the rest are tiny."""

    def __init__(
        self, known: Knowledge, method: str, operator: PauliSum, rows: Ints, sums: list[RoundSum]
    ) -> None:
        question, noise, sizes = known.question, known.noise(), np.abs(operator.coefficients)
        if question.epsilon is not None and not noise.factor[rows].all():
            worst = int(rows[noise.factor[rows].argmin()])
            raise known.signal_lost(worst, (question.scale / question.epsilon) ** 2)
        factor, (least, most) = np.maximum(noise.factor, 1e-2), known.sizes()
        variances = (sizes / factor) ** 2 * np.maximum(1 - (factor * least) ** 2, 1e-6)
        self._known, self._sums, self._spread = known, sums, noise.spread[rows]
        self._largest, self._method, self._cancelling = (sizes * most)[rows], method, 1.0
        if sums and question.calibrate:
            last = sums[-1].reading
            self._largest = (sizes * np.minimum(most, np.sqrt(last.value**2 + last.variance)))[rows]
            self._cancelling = sizing.cancelling_in(last.factor, operator.coefficients * last.value)
        self._left_out = float(np.delete(sizes * known.values.magnitude_high, rows).sum())
        self._noise_cost = float(variances.sum() / (variances @ factor**2))
        self._share = known.share_left / 2 if sums else sizing.PILOT_SHARE
        self._design = _design(known, method, operator.paulis[rows], variances[rows])
        self._shares = self._design.for_sum(variances[rows])
        # Per query: how far a shot of each setting can stray, and how far it is expected to.
        hits = self._design.hits
        covered = np.maximum(hits @ self._shares, 1e-100)
        reaches = 2 * (hits.T @ ((sizes / factor)[rows] / covered))
        squares = self._shares * (hits.T @ (variances[rows] / covered**2))
        squares *= _correlation(sums[-1], variances) if sums else 1
        self._variance, self._sizer = float(squares.sum()), Sizer(Wager(0, reaches, squares))

    def draft(self) -> Draft:
        known, question = self._known, self._known.question
        full, error = known.queries_left, question.epsilon
        guess = math.sqrt(2 * evidence_needed(known.pooled_delta) * self._variance / full)
        calibration = self._calibration(error or guess or question.scale)
        if error is None:
            error = sizing.least_within(
                lambda own: self._queries(own, calibration)[0], full, 4 * question.scale
            )
        else:
            full = self._queries(error, calibration)[0]
        settings = min(len(self._shares), 3 * len(self._largest))
        pilot = max(_PILOT_PART * full, _LEAST_PILOT * settings)
        blind = question.calibrate and not known.record.rounds
        pays = 3 * pilot < full or (blind and question.epsilon is not None)
        purpose = (
            "pilot" if pays and not self._sums and not known.rounds_for("pilot") else "measure"
        )
        wanted = np.array([pilot if purpose == "pilot" else full])
        count = int(affordable(wanted, known, self._noise_cost)[0])
        stake = self._queries(error, calibration)[1] * count / full
        if purpose == "pilot":
            # A bet that is sized for a perfect device would lose on a noisy one.
            stake *= not blind
            calibration = max(int(calibration * 3 * _PILOT_PART), sizing.LEAST_CALIBRATION)
        blocks = self._design.blocks_with(designs.whole_shots(self._shares, count))
        draft = Draft(
            blocks, purpose, self._share, calibration, calibration, self._noise_cost, stake
        )
        return draft if purpose == "pilot" else replace(draft, waiting=None)

    def _calibration(self, error: float) -> int:
        question = self._known.question
        if not question.calibrate:
            return sizing.LEAST_CALIBRATION
        unit = calibration_cost(self._design.blocks, question, self._method)
        return sizing.cheapest_calibration(
            lambda size: sizing.QUERY_IN_SHOTS * self._queries(error, size)[0] + unit * size
        )

    def _queries(self, error: float, calibration: float) -> tuple[float, float]:
        """The queries that reach ± `error` with so many calibration shots, and their stake."""
        question, needed = self._known.question, evidence_needed(self._known.pooled_delta)
        doubt = Doubt()
        if question.calibrate:
            alpha = self._known.delta * self._share / len(self._largest)
            doubt = sizing.doubt_of_sum(
                self._largest, self._spread, calibration, alpha, question.choi, self._cancelling
            )
        doubt = doubt._replace(remainder=doubt.remainder + self._left_out)
        gained = sum(part.wager.evidence(part.stake, error) for part in self._sums)
        spare = _SPARE * needed * self._known.rounds_for("measure")
        missing = max(needed - gained, _SPARE * needed) + spare
        return self._sizer.shots(error / _MARGIN, missing, doubt)


def _design(known: Knowledge, method: str, terms: PauliList, variances: Floats) -> designs.Design:
    if method not in ("shadows", CLIFFORD):
        return designs.cheapest_for_sum(terms, variances, known.question, method)
    draw = designs.random_bases if method == "shadows" else cliffords.random_cliffords
    return draw(terms, known.question.choi, known.queries_left, known.rng)


def _correlation(last: RoundSum, variances: Floats) -> float:
    """How much more the last round's sum varied than uncorrelated terms would have."""
    shots = last.reading.tally.shots
    return float(last.wager.squares.sum() / (variances[shots > 0] / shots[shots > 0]).sum())
