"""What each method would cost, and the choice among them."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from bellscope.arrays import Floats
from bellscope.errors import OutOfReachError
from bellscope.estimators.observable import TERMS_SHARE, evidence_needed
from bellscope.protocols import designs, sizing
from bellscope.runs.question import METHODS, Question
from bellscope.stats.binomial import shots_for

_SCREEN_MUST_SAVE = (math.sqrt(5) - 1) / 2
"""A screen is wasted if everything survives it. Where that cannot be scouted, this ratio
makes the worst regret least."""
_HARMLESS_WASTE = 0.3
_FEWER_CIRCUITS_WORTH = 1.1


@dataclass(frozen=True)
class Forecast:
    """One method's cost on a perfect device, before calibration and twirling."""

    method: str
    queries: float
    """For one copy, the most that it takes: values near ±1 take fewer. For two copies, the cost
    if few Paulis are large."""
    most_queries: float
    epsilon: float
    circuits: float
    qubits: int
    feasible: bool


@dataclass(frozen=True, eq=False)
class Costs:
    """Queries as a function of the accuracy, for one question and one level of noise."""

    question: Question
    curves: dict[str, Callable[[float], float]]
    circuits: dict[str, float]
    screen_shots: Callable[[float], float]

    def feasible(self, method: str) -> bool:
        return self.circuits[method] <= designs.MAX_SETTINGS or (
            self.question.queries is not None
            and (method == "shadows" and self.question.queries <= designs.MAX_SETTINGS)
        )

    def epsilon(self, method: str, handicap: float = 1.0) -> float:
        question = self.question
        if question.queries is None:
            assert question.epsilon is not None
            return question.epsilon
        return sizing.error_within(self.curves[method], question.queries * handicap, question.scale)

    def forecast(self, method: str) -> Forecast:
        epsilon, question = self.epsilon(method), self.question
        queries = most = float(question.queries or math.ceil(self.curves[method](epsilon)))
        if method == "two-copy" and question.queries is None:
            most = math.ceil(2 * self.screen_shots(epsilon) + self.curves["direct"](epsilon))
        qubits = question.width * (2 if method == "two-copy" else 1)
        feasible = self.feasible(method) and queries <= question.limit
        return Forecast(method, queries, most, epsilon, self.circuits[method], qubits, feasible)

    @property
    def can_scout(self) -> bool:
        return self.question.row_epsilon is not None and self.question.method == "auto"

    def screen_is_a_gamble(self) -> bool:
        """Whether a screen that everything survived would add much to the one-copy cost."""
        screen, *others = (self.forecast(method).queries for method in METHODS)
        return self.can_scout and screen > _HARMLESS_WASTE * min(others)

    def best(self, large: float = 0.0) -> str:
        """The method to use, if about this part of the Paulis is known to be large."""
        handicaps = {
            "direct": 1.0,
            "two-copy": max(1 - large, 1e-9) if self.can_scout else _SCREEN_MUST_SAVE,
            "shadows": 1 / _FEWER_CIRCUITS_WORTH,
        }

        def signs_matter(epsilon: float) -> bool:
            poor = epsilon > self.question.scale / 2
            within_reach = self.circuits["direct"] <= (self.question.queries or 0)
            return within_reach and (poor or self.question.everything)

        def badness(method: str) -> tuple[bool, float, float]:
            epsilon = self.epsilon(method, handicaps[method])
            cost = self.curves[method](epsilon) / handicaps[method]
            # Within a budget a screen gives most rows no sign, so it has to be much sharper.
            if method == "two-copy" and self.question.queries is not None and signs_matter(epsilon):
                epsilon *= 2
            return not self.feasible(method), epsilon, cost

        return min(handicaps, key=badness)


def costs_of(
    question: Question, one_copy: Floats | None = None, two_copy: Floats | None = None
) -> Costs:
    """Model each method, given the factors that noise puts on the Paulis."""
    paulis, operator = question.paulis, question.operator
    ones = np.ones(len(paulis))
    strain = ones if one_copy is None else 1 / np.maximum(one_copy, 1e-3) ** 2
    alpha = question.delta / len(paulis) * (1 if operator is None else TERMS_SHARE)
    if operator is None:
        direct, groups = _direct_for_rows(question, strain)
        shadows = _shadows_for_rows(question, strain)

        def unit(epsilon: float) -> float:
            pilot = sizing.pilot_shots(epsilon, alpha * sizing.PILOT_SHARE)
            main = shots_for(epsilon, 0, alpha * sizing.MAIN_SHARE * (1 - sizing.PILOT_SHARE))
            return float(main + pilot * sizing.pilot_pays(epsilon, alpha * sizing.PILOT_SHARE))
    else:
        variances = operator.coefficients**2 * strain
        direct, groups = _direct_for_sum(question, variances)
        shadows = float(variances @ 3.0 ** np.minimum(paulis.weights, 500))

        def unit(epsilon: float) -> float:
            return 2 * evidence_needed(question.delta) / epsilon**2

    def screen(epsilon: float) -> tuple[float, float]:
        each = unit(epsilon) * (np.median(strain) if operator is None else direct / len(paulis))
        return sizing.screen_size(
            epsilon if operator is None else epsilon / (2 * question.scale),
            sizing.data_alpha(alpha * sizing.SCREEN_SHARE, question.calibrate),
            ones if two_copy is None else two_copy,
            float(each),
            direct * unit(epsilon),
        )

    curves = {
        "two-copy": lambda epsilon: screen(epsilon)[1],
        "direct": lambda epsilon: direct * unit(epsilon),
        "shadows": lambda epsilon: shadows * unit(epsilon),
    }
    draws = min(designs.shadow_draws(paulis), 3.0 ** min(paulis.qubits, 500))
    circuits = {"two-copy": 1.0, "direct": groups, "shadows": float(math.ceil(draws))}
    return Costs(question, curves, circuits, lambda epsilon: screen(epsilon)[0])


def _direct_for_rows(question: Question, strain: Floats) -> tuple[float, float]:
    """Queries for each shot that a row needs, and the settings."""
    paulis, level = question.paulis, np.zeros(len(strain))
    try:
        design = designs.letterwise(paulis, level, question.choi)
        best = float(design.for_each(strain).sum()), float(len(design.blocks[0]))
    except OutOfReachError:
        best = float(strain.sum()), float(len(paulis))
    if question.entangling:
        groups = designs.count_commuting(paulis, level)
        best = min(best, (groups * float(strain.max()), groups))
    return best


def _shadows_for_rows(question: Question, strain: Floats) -> float:
    weights = np.minimum(question.paulis.weights, 500)
    rarest = min(int((weights == weights.max()).sum()), 3.0 ** min(question.width, 500))
    hits = designs.shadow_draws(question.paulis) / 3.0 ** weights.max()
    unluckiest = max(hits - 0.85 * math.sqrt(2 * hits * math.log(rarest)), 1) / hits
    return float((strain * 3.0**weights).max() / unluckiest)


def _direct_for_sum(question: Question, variances: Floats) -> tuple[float, float]:
    """The variance of the sum after one query, if its terms are uncorrelated; and the settings."""
    try:
        design = designs.cheapest_for_sum(question.paulis, variances, question)
    except OutOfReachError:
        return float(np.sqrt(variances).sum() ** 2), float(len(variances))
    shares = design.for_sum(variances)
    return float((variances / (design.hits @ shares)).sum()), float(len(shares))
