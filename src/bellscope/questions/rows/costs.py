"""The price of bringing each Pauli of a list to an accuracy."""

import math
from functools import cached_property

import numpy as np

from bellscope.arrays import Floats
from bellscope.errors import OutOfReachError
from bellscope.planning import designs, sizing
from bellscope.planning.costs import Costs, Load
from bellscope.stats.binomial import shots_for

_TOO_MANY_TO_BALANCE = 5000
"""Chosen by hand: sharing shots among more settings is slow, and hardly changes their price."""


class RowCosts(Costs):
    def unit(self, epsilon: float) -> float:
        pilot = self.alpha * sizing.PILOT_SHARE
        main = shots_for(epsilon, 0, (self.alpha - pilot) * sizing.MAIN_SHARE)
        return float(main + sizing.pilot_shots(epsilon, pilot) * sizing.pilot_pays(epsilon, pilot))

    def most_queries(self, load: Load, epsilon: float) -> float:
        return load.units * self.unit(epsilon)

    def negligible(self, epsilon: float) -> float:
        return epsilon

    def survivor_queries(self, epsilon: float) -> float:
        return self._typical_inflation * self.unit(epsilon)

    def of_one_setting(self) -> Load:
        return Load(float(self.inflation.max()), 1.0)

    def of_random(self, rarity: Floats, draws: float, choices: float) -> Load:
        # The cost is that of the Pauli that is hit least, by the tail of a Poisson count.
        rarest, hits = min(int((rarity == rarity.max()).sum()), choices), draws / rarity.max()
        unluckiest = max(hits - 0.85 * math.sqrt(2 * hits * math.log(rarest)), 1) / hits
        units = float((self.inflation * rarity).max() / unluckiest)
        return Load(units, float(math.ceil(min(draws, choices))), rarity)

    def _price_groups(self, entangling: bool) -> Load:
        paulis, worst = self.paulis, float(self.inflation.max())
        if entangling:
            # Counting commuting groups is much faster than building their circuits.
            groups = designs.count_commuting(paulis, np.zeros(len(paulis)))
            return min(self.of_groups(entangling=False), Load(groups * worst, groups))
        if designs.is_complete(paulis):
            return Load(3.0**paulis.qubits * worst, 3.0**paulis.qubits)
        try:
            design = designs.qubitwise(paulis, np.zeros(len(paulis)), self.task.choi)
        except OutOfReachError:
            return Load(float(self.inflation.sum()), float(len(paulis)))
        if (settings := len(design.blocks[0])) > _TOO_MANY_TO_BALANCE:
            return Load(settings * float(self.inflation.mean()), float(settings))
        return Load(float(design.for_each(self.inflation).sum()), float(settings))

    @cached_property
    def _typical_inflation(self) -> float:
        return float(np.median(self.inflation))
