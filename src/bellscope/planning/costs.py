"""A task that comes down to measuring a list of Paulis, and what that costs."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from bellscope.arrays import Floats
from bellscope.paulis.lists import PauliList
from bellscope.runs.setup import Setup

_LEAST_FACTOR = 1e-3
"""Keeps the price of a Pauli with no signal finite, and far beyond any limit."""


@dataclass(frozen=True, eq=False, kw_only=True)
class PauliTask(Setup, ABC):
    """All that a method needs to know of rows, or of observables."""

    @property
    @abstractmethod
    def paulis(self) -> PauliList:
        """The distinct strings to measure, without the identity."""

    @property
    @abstractmethod
    def row_delta(self) -> float:
        """The chance that any one Pauli's interval fails."""

    @abstractmethod
    def costs(self, one_copy: Floats | None = None, two_copy: Floats | None = None) -> Costs:
        """The prices, given the factors that noise puts on each Pauli and on its square."""

    @property
    def needs_every_sign(self) -> bool:
        return False


class Load(NamedTuple):
    """What some settings cost, whatever the accuracy."""

    units: float
    """The queries, in multiples of `Costs.unit`."""
    settings: float
    rarity: Floats | float = 1.0
    """Where settings are drawn at random: one in so many measures each Pauli."""


class Costs(ABC):
    """A task's prices for the kinds of settings that methods use."""

    def __init__(
        self,
        task: PauliTask,
        one_copy: Floats | None,
        two_copy: Floats | None,
        only: PauliList | None = None,
    ) -> None:
        self.task, self.paulis = task, task.paulis if only is None else only
        ones = np.ones(len(self.paulis))
        self.inflation = ones if one_copy is None else 1 / np.maximum(one_copy, _LEAST_FACTOR) ** 2
        """By how much noise multiplies each Pauli's variance."""
        self.two_copy = ones if two_copy is None else two_copy
        self.alpha = task.row_delta / len(ones)
        self.loads: dict[str, Load] = {}
        """By method. Grouping many Paulis is slow, so each is priced once."""
        self._groups: dict[bool, Load] = {}

    def of_groups(self, entangling: bool) -> Load:
        """Groups that commute qubit-wise, or with `entangling` in any way."""
        if entangling not in self._groups:
            self._groups[entangling] = self._price_groups(entangling)
        return self._groups[entangling]

    @abstractmethod
    def _price_groups(self, entangling: bool) -> Load: ...

    @abstractmethod
    def of_one_setting(self) -> Load:
        """One setting that measures every Pauli."""

    @abstractmethod
    def of_random(self, rarity: Floats, draws: float, choices: float) -> Load:
        """So many draws from `choices` settings."""

    @abstractmethod
    def unit(self, epsilon: float) -> float:
        """The shots that one Pauli takes; or a sum, for each unit of its variance."""

    @abstractmethod
    def most_queries(self, load: Load, epsilon: float) -> float:
        """The cost for the worst subject."""

    @abstractmethod
    def negligible(self, epsilon: float) -> float:
        """The magnitude below which a Pauli need not be measured."""

    @abstractmethod
    def survivor_queries(self, epsilon: float) -> float:
        """What a typical Pauli costs that a screen has not shown to be negligible."""
