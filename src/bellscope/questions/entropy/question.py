"""The Rényi-2 entropies of subsystems."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar

from bellscope.circuits.gates import Circuit, Gate
from bellscope.estimators.expectations import Expectations
from bellscope.formats.subsystems import read_entropy_subsystems
from bellscope.methods.entropy.method import FEW_SETTINGS, EntropyMethod
from bellscope.methods.entropy.task import EntropyTask
from bellscope.methods.registry import FOR_ENTROPY
from bellscope.paulis.lists import PauliList, PauliSum
from bellscope.planning.knowledge import RunState
from bellscope.planning.method import Forecast
from bellscope.questions.answering import result_of, unfinished
from bellscope.questions.entropy.answer import subsystem_name
from bellscope.questions.entropy.estimating import estimate_entropies
from bellscope.questions.entropy.planning import Planner, spend_budget
from bellscope.questions.entropy.result import EntropyResult, SubsystemEstimate
from bellscope.questions.question import Keywords, Question
from bellscope.runs.record import Record
from bellscope.runs.rounds import Round
from bellscope.runs.setup import AUTO, Setup

_BITS_FOR_A_MOVED_QUBIT = 0.02
"""About half the systematic width that each qubit of a state brings on `Simulator.typical`."""
_NAMED_SUBSYSTEMS = 20
"""About two lines of a report."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Entropy(EntropyTask, Question[EntropyMethod]):
    asks = "entropy"
    stored_keys = ("subsystems",)
    keywords = ("entropy",)
    family: ClassVar[Sequence[EntropyMethod]] = FOR_ENTROPY
    cost_remark = (
        "Each subsystem of a state is taken to have 1 bit. With two copies, each further bit takes "
        "four times the queries."
    )

    @classmethod
    def read(cls, setup: Setup, given: Keywords) -> Question[Any]:
        subsystems = read_entropy_subsystems(given["entropy"], setup.width)
        return cls(**setup.shared(), subsystems=subsystems)

    @property
    def description(self) -> str:
        if len(self.subsystems) > _NAMED_SUBSYSTEMS:
            return f"the entropies of {len(self.subsystems):,} subsystems"
        return f"the entropy of {'; '.join(map(subsystem_name, self.subsystems))}"

    def forecasts(self) -> list[Forecast]:
        found = [method.forecast(self) for method in self.methods]
        return sorted(found, key=self._rank)

    def next_round(self, record: Record) -> Round | None:
        state: RunState[EntropyTask] = RunState(self, record)
        method = self.method_of(record)
        if self.epsilon is None:
            return spend_budget(state, method)
        others = [m for m in self.methods if self.method == AUTO and m.copies < method.copies]
        return Planner(state, self.epsilon, method, others).next_round()

    def answer(self, record: Record, planned: Question[Any], delta: float) -> EntropyResult:
        found = estimate_entropies(record, self.subsystems, delta, "--entropy")
        caveats = found.caveats
        if planned is self and self.epsilon is not None:
            wide = sum(not entropy.within(self.epsilon) for entropy in found.entropies)
            if wide:
                what = "One entropy is" if wide == 1 else f"{wide:,} entropies are"
                caveats = [*caveats, unfinished(what, self.epsilon)]
        rows = PauliList.none(self.width), Expectations.of(found.entropies)
        result = result_of(EntropyResult, record, delta, *rows, caveats)
        purities = tuple(
            SubsystemEstimate._of(purity, subsystem=tuple(subsystem))
            for purity, subsystem in zip(found.purities, self.subsystems, strict=True)
        )
        return replace(result, purities=purities, systematics=found.systematics)

    def stand_in(self, noise: float) -> Circuit | PauliSum:
        """All qubits hold the same random bit."""
        if self.choi:
            return super().stand_in(noise)
        copies = (Gate("cx", (qubit - 1, qubit)) for qubit in range(1, self.qubits))
        return Circuit(self.qubits, (Gate("depolarize", (0,), (0.75,)), *copies))

    def _rank(self, forecast: Forecast) -> tuple[bool, bool, float, float]:
        """A budget has no pilot to show how unequal two copies are, so it takes the usual."""
        moves = forecast.qubits > self.width and not (self.equal_copies or self.choi)
        unequal = moves and self.calibrate and self.epsilon is None
        error = forecast.epsilon + unequal * _BITS_FOR_A_MOVED_QUBIT * self.width
        return not forecast.feasible, forecast.circuits > FEW_SETTINGS, error, forecast.queries

    @property
    def chosen(self) -> EntropyMethod:
        """The method that the user named, or else the cheapest."""
        name = self.forecasts()[0].method if self.method == AUTO else self.method
        return next(method for method in self.methods if method.name == name)
