"""What every type of question provides."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, Generic, Self, TypeVar

from bellscope.answers.result import Result
from bellscope.circuits.gates import Circuit
from bellscope.errors import InputError, LimitError
from bellscope.paulis.lists import PauliSum
from bellscope.planning.knowledge import RunState
from bellscope.planning.limits import check_round, has_measured
from bellscope.planning.method import Forecast, Method
from bellscope.runs.record import Record
from bellscope.runs.rounds import Round
from bellscope.runs.setup import AUTO, Kind, Setup

Family = TypeVar("Family", bound=Method[Any])
Keywords = Mapping[str, Any]
"""What a user passed, with `paulis` and `physical`. What was left out is absent."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Question(Setup, ABC, Generic[Family]):
    """All that a learner knows before the first shot. A subclass adds what is asked as fields."""

    asks: ClassVar[str]
    """Its name in a stored run."""
    stored_keys: ClassVar[tuple[str, ...]] = ()
    """The fields that a run stores. They are part of the format, so they keep their names."""
    keywords: ClassVar[tuple[str, ...]] = ()
    """The keywords that say what it asks. Those of other questions are refused beside them."""
    cost_remark: ClassVar[str] = "The subject is taken to be ideal."
    """What a forecast assumes if it is given no subject."""
    method_remark: ClassVar[str] = ""
    """What follows the list of methods, where an unknown one is asked for."""
    tops_up: ClassVar[bool] = False
    """Whether further rounds follow its first measurement as a rule."""

    @classmethod
    def is_asked(cls, kind: Kind, given: Keywords) -> bool:
        return any(keyword in given for keyword in cls.keywords)

    @classmethod
    def read(cls, setup: Setup, given: Keywords) -> Question[Any]:
        """The question that the keywords ask."""
        return cls(**setup.shared())

    @property
    @abstractmethod
    def family(self) -> Sequence[Family]:
        """The list in `methods.registry` from which its methods come."""

    @property
    @abstractmethod
    def description(self) -> str:
        """What it asks, in a few words."""

    @abstractmethod
    def next_round(self, record: Record) -> Round | None:
        """The round after the last, which is full. None means that the run is finished."""

    @abstractmethod
    def forecasts(self) -> list[Forecast]:
        """Each method's cost, with the one that `auto` picks first."""

    @abstractmethod
    def answer(self, record: Record, planned: Question[Any], delta: float) -> Result:
        """The answer from a run that was `planned` for this very question, or for another."""

    def round_within_limits(self, record: Record) -> Round | None:
        """The next round. A run that has measured ends where the lab's limits are used up."""
        try:
            if (planned := self.next_round(record)) is not None:
                check_round(planned, RunState(self, record))
        except LimitError:
            if not has_measured(record):
                raise
            return None
        return planned

    def stand_in(self, noise: float) -> Circuit | PauliSum:
        """A subject of usual cost, for a forecast that is given none.

        The simulated chip will add so much `noise` to each of its gates.
        """
        return self.intended or Circuit(self.qubits, ())

    def check(self) -> None:
        """Refuse to plan for a question that cannot be answered."""
        self.check_accuracy()
        if self.method == AUTO or any(method.name == self.method for method in self.methods):
            return
        needs = "".join(f". {m.needs}" for m in self.family if m.name == self.method and m.needs)
        raise InputError(
            f"there is no method {self.method!r} for this question; choose from auto, "
            f"{', '.join(method.name for method in self.methods)}{needs}{self.method_remark}"
        )

    def revised(self, given: Keywords) -> Question[Any] | None:
        """What keywords given after measuring make of this question, unless they ask another."""
        return None

    def overview(self, record: Record) -> Result:
        """The answer that a report shows."""
        return self.answer(record, self, self.delta)

    def at_accuracy(self, epsilon: float, usual: float) -> Self:
        """The same question at another accuracy than its `usual` one, for a plot of its cost."""
        return replace(self, epsilon=epsilon, queries=None, shots=None)

    @cached_property
    def methods(self) -> list[Family]:
        """The methods that can answer it."""
        return [method for method in self.family if method.supports(self)]

    @property
    def chosen(self) -> Family:
        """The method that the user named, or else the first."""
        return self.method_named(self.method) or self.methods[0]

    def method_of(self, record: Record) -> Family:
        """A run keeps the method with which it has measured."""
        last = self.method_named(record.rounds[-1].method) if record.rounds else None
        return last or self.chosen

    def method_named(self, name: str) -> Family | None:
        return next((method for method in self.family if method.name == name), None)
