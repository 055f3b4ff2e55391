"""One-copy rounds that bring observables to their accuracy. Every round's shots keep counting."""

import math
from dataclasses import replace

import numpy as np

from bellscope.arrays import Floats, Ints
from bellscope.estimators.observable import RoundSum, evidence_needed, round_sums, total
from bellscope.methods.families import PauliMethod
from bellscope.paulis.lists import PauliSums
from bellscope.planning import designs, sizing
from bellscope.planning.drafts import Draft, affordable, calibration_cost
from bellscope.planning.knowledge import Knowledge
from bellscope.stats.betting import Sizer, Uncertainty, Wager

# These are chosen by hand. They change what a run costs, never whether an interval holds.
_PILOT_PART, _LEAST_PILOT = 0.04, 20
"""A pilot's part of the queries, and its least shots for each setting."""
_MARGIN = 1.03
_SPARE = 0.1
"""Each further round aims higher by this part of the evidence, so that there are few of them."""


def next_draft(known: Knowledge, method: PauliMethod, observables: PauliSums) -> Draft | None:
    epsilon, delta = known.task.epsilon, known.pooled_delta / len(observables)
    if epsilon is None and (known.rounds_for("measure") or known.queries_left < 1):
        return None
    unfinished: dict[int, list[RoundSum]] = {}
    needed = np.zeros(len(observables.paulis), np.bool_)
    for place, (operator, scale) in enumerate(zip(observables, observables.scales, strict=True)):
        sums = round_sums(known.record, operator, known.readings, known.values, place)
        found = total(operator, known.values, sums, delta, planned=True)
        if scale and (epsilon is None or not found.within(epsilon)):
            unfinished[place] = sums
            matters = known.values.magnitude_high > (epsilon or 0) / (2 * scale)
            needed |= matters & (operator.coefficients != 0)
    if not needed.any():
        return None
    return _Settings(known, method, observables, np.flatnonzero(needed), unfinished).draft()


class _Settings:
    """A further round for the unfinished sums, of the terms in `rows`. The rest are tiny."""

    def __init__(
        self,
        known: Knowledge,
        method: PauliMethod,
        observables: PauliSums,
        rows: Ints,
        unfinished: dict[int, list[RoundSum]],
    ) -> None:
        task, noise = known.task, known.noise()
        if task.epsilon is not None and not noise.factor[rows].all():
            worst = int(rows[noise.factor[rows].argmin()])
            raise known.signal_lost(worst, (task.scale / task.epsilon) ** 2)
        self.known, self.rows, self.spread = known, rows, noise.spread[rows]
        self.factor = np.maximum(noise.factor, 1e-2)
        self.evidence = evidence_needed(known.pooled_delta / len(observables))
        self._method, self._count = method, len(observables)
        self._first = not any(unfinished.values())
        self.share = sizing.PILOT_SHARE if self._first else known.share_left / 2
        coefficients = observables.coefficients[list(unfinished)]
        per_shot = np.maximum(1 - (self.factor * known.sizes()[0]) ** 2, 1e-6) / self.factor**2
        variances = coefficients**2 * per_shot
        self._noise_cost = float(variances.sum() / (variances @ self.factor**2).sum())
        aim = designs.Aim.for_sums(observables.paulis[rows], variances[:, rows], known.queries_left)
        self.design = method.design(known, aim)
        self.shares = self.design.for_sums(variances[:, rows])
        self._outlooks = {
            place: _Outlook(self, coefficients[j], variances[j], sums)
            for j, (place, sums) in enumerate(unfinished.items())
        }

    def draft(self) -> Draft:
        known, task, outlooks = self.known, self.known.task, self._outlooks.values()
        full, epsilon = known.queries_left, task.epsilon
        guess = math.sqrt(2 * self.evidence * max(o.variance for o in outlooks) / full)
        calibration = self._calibration(epsilon or guess or task.scale)
        if epsilon is not None:
            full = self._queries(epsilon, calibration)
        settings = min(len(self.shares), 3 * len(self.rows))
        pilot = max(_PILOT_PART * full, _LEAST_PILOT * settings)
        blind = task.calibrate and not known.record.rounds
        pays = 3 * pilot < full or (blind and epsilon is not None)
        is_pilot = pays and self._first and not known.rounds_for("pilot")
        count = int(affordable(np.array([pilot if is_pilot else full]), known, self._noise_cost)[0])
        stakes = [0.0] * self._count
        # A bet that is sized for a perfect device would lose on a noisy one.
        if not (is_pilot and blind):
            for place, outlook in self._outlooks.items():
                stakes[place] = outlook.stake(full, calibration) * count / full
        if is_pilot:
            calibration = max(int(calibration * 3 * _PILOT_PART), sizing.LEAST_CALIBRATION)
        blocks = designs.with_shots(self.design.blocks, designs.whole_shots(self.shares, count))
        stake = stakes if self._count > 1 else stakes[0]
        draft = Draft(
            blocks, "pilot", self.share, calibration, calibration, self._noise_cost, stake
        )
        return draft if is_pilot else replace(draft, purpose="measure", waiting=None)

    def _calibration(self, error: float) -> int:
        task = self.known.task
        if not task.calibrate:
            return sizing.LEAST_CALIBRATION
        unit = calibration_cost(self.design.blocks, task, self._method)
        return sizing.cheapest_calibration(
            lambda size: sizing.QUERY_IN_SHOTS * self._queries(error, size) + unit * size
        )

    def _queries(self, error: float, calibration: float) -> float:
        return max(o.queries(error, calibration)[0] for o in self._outlooks.values())


class _Outlook:
    """What a round of these settings can do for one sum."""

    def __init__(
        self, settings: _Settings, coefficients: Floats, variances: Floats, sums: list[RoundSum]
    ) -> None:
        known, rows, sizes = settings.known, settings.rows, np.abs(coefficients)
        most = known.sizes()[1]
        self._settings, self._sums, self._scale = settings, sums, float(sizes.sum())
        self._largest, self._cancelling = (sizes * most)[rows], 1.0
        if sums and known.task.calibrate:
            last = sums[-1].reading
            self._largest = (sizes * np.minimum(most, np.sqrt(last.value**2 + last.variance)))[rows]
            self._cancelling = sizing.cancelling_in(last.factor, coefficients * last.value)
        self._left_out = float(np.delete(sizes * known.values.magnitude_high, rows).sum())
        # Per query: how far a shot of each setting can stray, and how far it is expected to.
        hits = settings.design.hits
        covered = np.maximum(hits @ settings.shares, 1e-100)
        reaches = 2 * (hits.T @ ((sizes / settings.factor)[rows] / covered))
        squares = settings.shares * (hits.T @ (variances[rows] / covered**2))
        squares *= _correlation(sums[-1], variances) if sums else 1
        self.variance, self._sizer = float(squares.sum()), Sizer(Wager(0, reaches, squares))

    def stake(self, queries: float, calibration: float) -> float:
        """The stake for the narrowest interval that so many queries buy."""
        error = self._settings.known.task.epsilon
        if error is None or self.queries(error, calibration)[0] < queries:
            error = sizing.least_within(
                lambda e: self.queries(e, calibration)[0], queries, error or 4 * self._scale
            )
        return self.queries(error, calibration)[1]

    def queries(self, error: float, calibration: float) -> tuple[float, float]:
        """The queries that reach ± `error` with so many calibration shots, and their stake."""
        settings, known, uncertainty = self._settings, self._settings.known, Uncertainty()
        if known.task.calibrate:
            alpha, choi = (
                known.task.row_delta * settings.share / len(settings.rows),
                known.task.choi,
            )
            uncertainty = sizing.uncertainty_of_sum(
                self._largest, settings.spread, calibration, alpha, choi, self._cancelling
            )
        uncertainty = uncertainty._replace(remainder=uncertainty.remainder + self._left_out)
        gained = sum(part.wager.evidence(part.stake, error) for part in self._sums)
        spare = _SPARE * settings.evidence * known.rounds_for("measure")
        missing = max(settings.evidence - gained, _SPARE * settings.evidence) + spare
        return self._sizer.shots(error / _MARGIN, missing, uncertainty)


def _correlation(last: RoundSum, variances: Floats) -> float:
    """How much more the last round's sum varied than uncorrelated terms would have."""
    shots = last.reading.tally.shots
    return float(last.wager.squares.sum() / (variances[shots > 0] / shots[shots > 0]).sum())
