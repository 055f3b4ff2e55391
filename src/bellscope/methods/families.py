"""The three families of methods, by the task that they are handed."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import ClassVar

from bellscope.circuits.gates import Circuit
from bellscope.dynamics.task import HamiltonianTask
from bellscope.dynamics.terms import Terms
from bellscope.errors import InputError
from bellscope.paulis.lists import PauliList
from bellscope.planning import sizing
from bellscope.planning.costs import Costs, Load, PauliTask
from bellscope.planning.designs import MAX_SETTINGS, Aim, Design
from bellscope.planning.drafts import Draft
from bellscope.planning.knowledge import Knowledge, RunState
from bellscope.planning.method import Forecast, Method
from bellscope.planning.room import circuits_of_a_setting, fits_limits
from bellscope.runs.record import Record
from bellscope.runs.rounds import Round
from bellscope.runs.setup import Setup
from bellscope.stats.bounded import Bounded

_ONE_WORD = 64
"""The qubits of `kernels.propagation`."""
MANY_CIRCUITS_MUST_SAVE = 0.9
"""Chosen by hand: labs pay for circuits too, so a method with many must save a tenth."""


class PauliMethod(Method[PauliTask], ABC):
    """Measures a list of Paulis, for rows or for observables. Only `load` and `design` are due."""

    handicap: ClassVar[float] = 1.0
    """`auto` picks it only if its cost is this part of another method's, or less."""
    screens: ClassVar[bool] = False
    """Whether it begins with two-copy shots, which bound every Pauli."""
    always_deep: ClassVar[bool] = False
    """Whether all its circuits are deep Clifford circuits, so that `auto` never picks it."""
    reads_errors: ClassVar[bool] = False
    """Whether each shot names the Pauli error that a channel made."""

    @abstractmethod
    def load(self, costs: Costs) -> Load:
        """What its one-copy settings cost."""

    @abstractmethod
    def design(self, known: Knowledge, aim: Aim) -> Design:
        """Its one-copy settings."""

    def check_reach(self, paulis: PauliList) -> None:
        """Refuse to plan for Paulis that it would hardly ever measure."""

    def opening_round(
        self, known: Knowledge, costs: Costs, rivals: Sequence["PauliMethod"]
    ) -> Round | None:
        """A round to run before the choice among methods is final, if it needs one."""
        return None

    def screen(self, known: Knowledge) -> Draft | None:
        """A round to run before its one-copy settings, if it still needs one."""
        return None

    def queries(self, costs: Costs, epsilon: float) -> float:
        return self._cached_load(costs).units * costs.unit(epsilon)

    def most_queries(self, costs: Costs, epsilon: float) -> float:
        return costs.most_queries(self._cached_load(costs), epsilon)

    def circuit_count(self, costs: Costs) -> float:
        return self._cached_load(costs).settings

    def local_settings_each(self, setup: Setup) -> float:
        """One of its settings takes as many circuits as so many in local bases."""
        return 1.0

    def least_settings(self, costs: Costs) -> float:
        """What it needs of a lab's limits, counted in local settings."""
        return self.circuit_count(costs)

    def epsilon(self, costs: Costs, handicap: float = 1.0) -> float:
        """The accuracy that is asked for, or that the budget buys."""
        task = costs.task
        if task.epsilon is not None:
            return task.epsilon
        budget = (task.budget or 0) * handicap
        return sizing.least_within(lambda e: self.queries(costs, e), budget, task.scale)

    def forecast(self, costs: Costs) -> Forecast:
        epsilon, task = self.epsilon(costs), costs.task
        queries = most = float(task.budget or math.ceil(self.queries(costs, epsilon)))
        if task.budget is None:
            most = math.ceil(self.most_queries(costs, epsilon))
        circuits = min(self.circuit_count(costs), queries)
        feasible = circuits <= MAX_SETTINGS and queries <= task.limit
        feasible = feasible and fits_limits(task, min(self.least_settings(costs), queries))
        return Forecast(self.name, queries, most, epsilon, circuits, self.wires(task), feasible)

    def rank(self, costs: Costs, known: Knowledge | None) -> tuple[bool, float, float]:
        """`auto` picks the least: in reach first, then the most accurate, then the cheapest."""
        return self._rank_with(costs, self.handicap)

    def _rank_with(self, costs: Costs, handicap: float) -> tuple[bool, float, float]:
        epsilon = self.epsilon(costs, handicap)
        task = costs.task
        least = self.least_settings(costs) * circuits_of_a_setting(task) * task.min_shots
        queries = max(self.queries(costs, epsilon), least * (task.min_shots > 1))
        return not self.forecast(costs).feasible, epsilon, queries / handicap

    def _cached_load(self, costs: Costs) -> Load:
        if self.name not in costs.loads:
            costs.loads[self.name] = self.load(costs)
        return costs.loads[self.name]


class FidelityMethod(Method[Setup], ABC):
    """Samples a fidelity with a fresh random circuit for each shot."""

    @abstractmethod
    def forecast(self, task: Setup) -> Forecast: ...

    @abstractmethod
    def next_draft(self, state: RunState[Setup]) -> Draft | None: ...

    @abstractmethod
    def estimate(self, record: Record, target: Circuit, delta: float) -> tuple[Bounded, set[str]]:
        """The fidelity, and the causes of its systematic error."""

    def serves(self, planned: Setup, target: Circuit) -> bool:
        """Whether the shots of a run tell the fidelity to this target."""
        return target == planned.intended


class HamiltonianMethod(Method[HamiltonianTask], ABC):
    """Learns a Hamiltonian's terms from its evolution."""

    needs = f"It takes ancillas, up to {_ONE_WORD} qubits, and neither --model nor --dissipators"
    fits_quenches: ClassVar[bool] = False
    """Whether it needs no ancillas, and its shots can be fitted to any model."""
    only_by_name: ClassVar[bool] = False
    """Whether `auto` never picks it."""

    def supports(self, task: HamiltonianTask) -> bool:
        needs_quenches = task.no_ancillas or task.ansatz is not None or bool(task.dissipators)
        return task.qubits <= _ONE_WORD and not needs_quenches

    def covers(self, task: HamiltonianTask) -> bool:
        """Whether it speaks of all terms that the task does. `auto` prefers those that do."""
        return True

    def check(self, task: HamiltonianTask) -> None:
        if task.degree is not None:
            raise InputError("--degree goes with --method chebyshev")

    @abstractmethod
    def forecast(self, task: HamiltonianTask) -> Forecast: ...

    @abstractmethod
    def next_round(self, state: RunState[HamiltonianTask]) -> Round | None: ...

    @abstractmethod
    def estimate(
        self, record: Record, task: HamiltonianTask, named: PauliList | None, delta: float
    ) -> Terms:
        """All terms, or those that are `named`."""
