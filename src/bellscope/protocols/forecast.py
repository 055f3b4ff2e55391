"""What each method would cost, and the choice among them."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bellscope.arrays import Floats
from bellscope.errors import OutOfReachError
from bellscope.estimators.observable import TERMS_SHARE, evidence_needed
from bellscope.estimators.snapshots import radius_of, snapshot_variance
from bellscope.methods import clifford_shadows
from bellscope.planning import designs, sizing
from bellscope.runs.setup import CLIFFORD, Setup
from bellscope.stats.binomial import shots_for

_SCREEN_MUST_SAVE = (math.sqrt(5) - 1) / 2
"""A screen is wasted if everything survives it. Where that cannot be scouted, this ratio
makes the worst regret least."""
_HARMLESS_WASTE = 0.3
_MANY_CIRCUITS_MUST_SAVE = 0.9
_BETTING_OVERHEAD = 1.5
_LARGEST_POWER = 500


@dataclass(frozen=True)
class Forecast:
    """One method's cost on a perfect device, before calibration and twirling."""

    method: str
    queries: float
    """The cost if the Paulis are small and, for an observable, uncorrelated."""
    most_queries: float | None
    """The cost for the worst subject, where that is known."""
    epsilon: float
    circuits: float
    qubits: int
    feasible: bool


class Costs:
    """Queries as a function of the accuracy, given the factors that noise puts on the Paulis."""

    def __init__(
        self, question: Setup, one_copy: Floats | None = None, two_copy: Floats | None = None
    ) -> None:
        self._question, ones = question, np.ones(len(question.paulis))
        self._strain = ones if one_copy is None else 1 / np.maximum(one_copy, 1e-3) ** 2
        self._two_copy = ones if two_copy is None else two_copy
        self._alpha = question.row_delta / len(ones)
        self._variances = self._strain[None]
        """Of one shot of each term, with a row for each observable."""
        if question.observables is not None:
            self._variances = self._strain * question.observables.coefficients**2
            self._strain = self._variances.max(axis=0)
            self._alpha *= TERMS_SHARE
        self._candidates = [method for method in question.methods if method != CLIFFORD]
        self._loads: dict[str, tuple[float, float]] = {}

    def queries(self, method: str, epsilon: float) -> float:
        if method == "two-copy":
            return self._screen(epsilon)[1]
        return self._load(method)[0] * self._unit(epsilon)

    def screen_shots(self) -> float:
        return self._screen(self.epsilon("two-copy"))[0]

    def epsilon(self, method: str, handicap: float = 1.0) -> float:
        """The accuracy that is asked for, or that the budget buys."""
        question = self._question
        if question.epsilon is not None:
            return question.epsilon
        budget = (question.queries or 0) * handicap
        return sizing.least_within(lambda e: self.queries(method, e), budget, question.scale)

    def forecast(self, method: str) -> Forecast:
        epsilon, question = self.epsilon(method), self._question
        queries = most = float(question.queries or math.ceil(self.queries(method, epsilon)))
        if question.queries is None:
            most = math.ceil(self._most_queries(method, epsilon))
        circuits = min(self._circuits(method), queries)
        feasible = circuits <= designs.MAX_SETTINGS and queries <= question.limit
        if method == CLIFFORD:
            feasible &= (
                clifford_shadows.clifford_draws(question.paulis) <= designs.MAX_CLIFFORD_SETTINGS
            )
        return Forecast(
            method, queries, most, epsilon, circuits, _wires(question, method), feasible
        )

    def screen_is_a_gamble(self) -> bool:
        """Whether a screen that everything survived would add much to the one-copy cost."""
        screen, *others = (self.queries(m, self.epsilon(m)) for m in self._candidates)
        return self._can_scout and screen > _HARMLESS_WASTE * min(others)

    def best(self, large: float = 0.0) -> str:
        """The method to use, if about this part of the Paulis is known to be large."""
        question = self._question
        handicaps = {
            "two-copy": max(1 - large, 1e-9) if self._can_scout else _SCREEN_MUST_SAVE,
            "shadows": _MANY_CIRCUITS_MUST_SAVE,
            "prepare-measure": _MANY_CIRCUITS_MUST_SAVE,
        }

        def badness(method: str) -> tuple[bool, float, float, bool]:
            handicap = handicaps.get(method, 1.0)
            epsilon = self.epsilon(method, handicap)
            cost = self.queries(method, epsilon) / handicap
            # Within a budget a screen gives most rows no sign, which --all needs for a matrix.
            signs_in_reach = self._circuits("direct") <= (question.queries or 0)
            if method == "two-copy" and signs_in_reach:
                useless = question.everything or epsilon > question.scale / 2
                epsilon = math.inf if useless else epsilon
            return not self.forecast(method).feasible, epsilon, cost, method == "pauli"

        return min(self._candidates, key=badness)

    @property
    def _can_scout(self) -> bool:
        return self._question.row_epsilon is not None and self._question.method == "auto"

    def _most_queries(self, method: str, epsilon: float) -> float:
        if method == "two-copy":
            return 2 * self.screen_shots() + self._most_queries("direct", epsilon)
        if self._question.observables is None:
            return self.queries(method, epsilon)
        # At worst, all terms that are measured together vary together.
        variance = np.sqrt(self._variances * self._rarity(method)).sum(axis=1).max() ** 2
        return float(_BETTING_OVERHEAD * variance * self._unit(epsilon))

    def _rarity(self, method: str) -> Floats:
        """Of how many random settings one measures each Pauli."""
        paulis = self._question.paulis
        if method == "shadows":
            return np.asarray(3.0 ** np.minimum(paulis.weights, _LARGEST_POWER))
        return np.full(
            len(paulis), clifford_shadows.rarity(paulis.qubits) if method == CLIFFORD else 1.0
        )

    def _unit(self, epsilon: float) -> float:
        """The shots that one Pauli takes; or a sum, for each unit of its variance."""
        if self._question.observables is not None:
            return 2 * evidence_needed(self._question.delta / len(self._variances)) / epsilon**2
        pilot = self._alpha * sizing.PILOT_SHARE
        main = shots_for(epsilon, 0, (self._alpha - pilot) * sizing.MAIN_SHARE)
        return float(main + sizing.pilot_shots(epsilon, pilot) * sizing.pilot_pays(epsilon, pilot))

    def _screen(self, epsilon: float) -> tuple[float, float]:
        question, everything = self._question, self.queries("direct", epsilon)
        each, bound = self._typical_strain * self._unit(epsilon), epsilon
        if question.observables is not None:
            each, bound = everything / len(self._strain), epsilon / (2 * question.scale)
        alpha = self._alpha * sizing.SCREEN_SHARE
        return sizing.screen_size(bound, alpha, self._two_copy, each, everything)

    @cached_property
    def _typical_strain(self) -> float:
        return float(np.median(self._strain))

    def _circuits(self, method: str) -> float:
        if method == "two-copy":
            return 1.0
        inputs = 2.0 ** min(self._question.qubits, 100) if method == "prepare-measure" else 1
        return self._load(method)[1] * inputs

    def _load(self, method: str) -> tuple[float, float]:
        """The queries for each `_unit`, and the settings."""
        if method == "prepare-measure" and not self._question.entangling:
            method = "direct"
        if method not in self._loads:
            load = self._shadows if method in ("shadows", CLIFFORD) else self._groups
            self._loads[method] = load(method)
        return self._loads[method]

    def _groups(self, method: str) -> tuple[float, float]:
        question, paulis, strain = self._question, self._question.paulis, self._strain
        if question.observables is not None:
            try:
                design = designs.cheapest_for_sums(paulis, self._variances, question, method)
            except OutOfReachError:
                return float(np.sqrt(strain).sum() ** 2), float(len(strain))
            return design.variance_of_sums(self._variances), float(design.hits.shape[1])
        if method == "pauli":
            return float(strain.max()), 1.0
        best = self._qubitwise()
        if question.entangling and method == "direct":
            # Counting commuting groups is much faster than building their circuits.
            groups = designs.count_commuting(paulis, np.zeros(len(strain)))
            best = min(best, (groups * float(strain.max()), groups))
        return best

    def _qubitwise(self) -> tuple[float, float]:
        paulis, strain = self._question.paulis, self._strain
        if designs.is_complete(paulis):
            return 3.0**paulis.qubits * float(strain.max()), 3.0**paulis.qubits
        try:
            design = designs.qubitwise(paulis, np.zeros(len(strain)), self._question.choi)
        except OutOfReachError:
            return float(strain.sum()), float(len(paulis))
        return float(design.for_each(strain).sum()), float(len(design.blocks[0]))

    def _shadows(self, method: str) -> tuple[float, float]:
        paulis, rarity = self._question.paulis, self._rarity(method)
        draws, bases = designs.shadow_draws(paulis), 3.0 ** min(paulis.qubits, _LARGEST_POWER)
        if method == CLIFFORD:
            draws = clifford_shadows.clifford_draws(paulis)
            bases = math.prod(2.0**k + 1 for k in range(1, min(paulis.qubits, 40) + 1))
        costs, circuits = self._strain * rarity, float(math.ceil(min(draws, bases)))
        if self._question.observables is not None:
            return float((self._variances @ rarity).max()), circuits
        rarest, hits = min(int((rarity == rarity.max()).sum()), bases), draws / rarity.max()
        unluckiest = max(hits - 0.85 * math.sqrt(2 * hits * math.log(rarest)), 1) / hits
        return float(costs.max() / unluckiest), circuits


def sampling_forecasts(question: Setup) -> list[Forecast]:
    """The costs of a fidelity from randomly drawn entries or Cliffords, one circuit for each."""
    alpha = question.delta * sizing.MAIN_SHARE * (1 - sizing.PILOT_SHARE)

    def cost(epsilon: float) -> float:
        pilot = sizing.pilot_shots(epsilon, question.delta * sizing.PILOT_SHARE)
        return float(shots_for(epsilon, 0, alpha)) + pilot

    epsilon = question.epsilon or sizing.least_within(cost, question.queries or 0)
    queries = question.queries or cost(epsilon)
    feasible = question.queries is not None or queries <= designs.MAX_SETTINGS
    circuits = min(queries, designs.MAX_SETTINGS) if feasible else queries
    entries = [
        Forecast(method, queries, queries, epsilon, circuits, _wires(question, method), feasible)
        for method in question.methods
        if method != CLIFFORD
    ]
    return [*entries, _snapshot_forecast(question)]


def _snapshot_forecast(question: Setup) -> Forecast:
    count, width = clifford_shadows.snapshots_for(question), question.width
    epsilon = question.epsilon or min(radius_of(count, snapshot_variance(width), question.delta), 1)
    feasible = count <= min(clifford_shadows.most_snapshots(width), question.limit)
    return Forecast(CLIFFORD, count, count, epsilon, count, width, feasible)


def _wires(question: Setup, method: str) -> int:
    return {"two-copy": 2 * question.width, "prepare-measure": question.qubits}.get(
        method, question.width
    )
