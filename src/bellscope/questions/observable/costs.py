"""The price of bringing observables to an accuracy."""

import math

import numpy as np
from scipy.sparse import csr_array

from bellscope.arrays import Floats
from bellscope.errors import OutOfReachError
from bellscope.estimators.observable import evidence_needed
from bellscope.planning import designs
from bellscope.planning.costs import Costs, Load, PauliTask

_BETTING_OVERHEAD = 1.5
"""Chosen by hand: what a pilot and an imperfect stake may add to the ideal cost of a bet."""


class SumCosts(Costs):
    def __init__(
        self, task: PauliTask, one_copy: Floats | None, two_copy: Floats | None, weights: csr_array
    ) -> None:
        super().__init__(task, one_copy, two_copy)
        self._variances = csr_array(weights.power(2).multiply(self.inflation))
        """Of one shot of each term, with a row for each observable."""

    def unit(self, epsilon: float) -> float:
        return 2 * evidence_needed(self.task.delta / self._variances.shape[0]) / epsilon**2

    def most_queries(self, load: Load, epsilon: float) -> float:
        """At worst, all terms that are measured together vary together."""
        rarity = np.broadcast_to(load.rarity, len(self.paulis))
        variance = (self._variances.sqrt() @ rarity**0.5).max() ** 2
        return float(_BETTING_OVERHEAD * variance * self.unit(epsilon))

    def negligible(self, epsilon: float) -> float:
        return epsilon / (2 * self.task.scale)

    def survivor_queries(self, epsilon: float) -> float:
        return self.of_groups(self.task.entangling).units * self.unit(epsilon) / len(self.inflation)

    def of_one_setting(self) -> Load:
        return Load(float(self._variances.sum(axis=1).max()), 1.0)

    def of_random(self, rarity: Floats, draws: float, choices: float) -> Load:
        settings = float(math.ceil(min(draws, choices)))
        return Load(float((self._variances @ rarity).max()), settings, rarity)

    def _price_groups(self, entangling: bool) -> Load:
        aim = designs.Aim.for_sums(self.paulis, self._variances)
        try:
            design = designs.cheapest(aim, self.task.choi, entangling)
        except OutOfReachError:
            return Load(float(np.sqrt(aim.priority).sum() ** 2), float(len(aim.paulis)))
        return Load(aim.cost(design), float(len(design)))
