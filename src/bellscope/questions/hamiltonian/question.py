"""The question of a Hamiltonian's terms."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np

from bellscope.dynamics.model import RATES
from bellscope.dynamics.task import HamiltonianTask
from bellscope.errors import InputError, whole
from bellscope.methods.families import HamiltonianMethod
from bellscope.methods.registry import FOR_HAMILTONIANS
from bellscope.paulis.lists import PauliList
from bellscope.planning.knowledge import RunState
from bellscope.planning.method import Forecast
from bellscope.questions.answering import result_of, wide_rows
from bellscope.questions.hamiltonian.answer import DecayRate, HamiltonianResult
from bellscope.questions.question import Keywords, Question
from bellscope.questions.rows.question import read_rows
from bellscope.runs.record import Record
from bellscope.runs.rounds import Round
from bellscope.runs.setup import KINDS, Kind, Setup

_IDENTITY = "the identity only adds a phase, which no measurement sees. Leave it out"


@dataclass(frozen=True, eq=False, kw_only=True)
class Hamiltonian(Question[HamiltonianMethod], HamiltonianTask):
    asks, stored_keys = "hamiltonian", ("listed", "norm_bound", "degree")
    keywords = ("paulis",)
    family: ClassVar[Sequence[HamiltonianMethod]] = FOR_HAMILTONIANS
    cost_remark = (
        "Fitted methods are priced as if the terms were as large as the norm bound allows."
    )

    named: PauliList | None = None
    """The terms to show, in their order, where they are named after measuring."""

    @classmethod
    def is_asked(cls, kind: Kind, given: Keywords) -> bool:
        return KINDS[kind].timed

    @classmethod
    def read(cls, setup: Setup, given: Keywords) -> Hamiltonian:
        if not 1e-30 <= (norm := float(given.get("norm_bound", 0))) <= 1e30:
            raise InputError(
                "a Hamiltonian needs --norm-bound, a positive upper bound on its operator norm. "
                "The sum of its coefficients' sizes will do"
            )
        return cls(
            **replace(setup, decay=bool(given.get("decay", setup.calibrate))).shared(),
            listed=read_rows(given.get("paulis", "all"), setup),
            norm_bound=norm,
            degree=whole(given.get("degree"), "--degree"),
        )

    def revised(self, given: Keywords) -> Hamiltonian:
        named = read_rows(given["paulis"], self)
        if named is not None and not named.weights.all():
            raise InputError(_IDENTITY)
        return replace(self, named=named)

    def check(self) -> None:
        if self.terms is not None and not len(self.terms):
            raise InputError(_IDENTITY)
        super().check()
        self.chosen.check(self)

    @property
    def description(self) -> str:
        return "what is large" if self.listed is None else f"{len(self.listed):,} rows"

    @property
    def chosen(self) -> HamiltonianMethod:
        return self.method_named(self.method) or self._ranked[0]

    @property
    def _ranked(self) -> list[HamiltonianMethod]:
        return sorted(self.methods, key=lambda method: not method.is_preferred(self))

    def forecasts(self) -> list[Forecast]:
        return [method.forecast(self) for method in self._ranked]

    def at_accuracy(self, epsilon: float, usual: float) -> Self:
        return replace(super().at_accuracy(epsilon, usual), degree=None)

    def next_round(self, record: Record) -> Round | None:
        return self.chosen.next_round(RunState(self, record))

    def answer(self, record: Record, planned: Question[Any], delta: float) -> HamiltonianResult:
        """All terms, largest first; or those that are named, in their order."""
        found = self.chosen.estimate(record, self, self.named, delta)
        paulis, rows, caveats = found.paulis, found.rows, found.caveats
        if self.named is None:
            order = np.argsort(-np.nan_to_num(rows.magnitude), kind="stable")
            paulis, rows = paulis[order], rows[order]
            caveats = [*caveats, *wide_rows(rows, self.epsilon)]
        rates = enumerate(found.rates or ())
        answer = result_of(HamiltonianResult, record, delta, paulis, rows, caveats, found.causes)
        return replace(
            answer,
            unlisted_bound=found.unlisted_bound,
            scope=found.scope,
            evolution_time=record.evolution_time,
            fit=found.fit,
            decay=tuple(DecayRate._of(r, rate=RATES[j % 3], qubit=j // 3) for j, r in rates)
            or None,
            joint_decay=found.joint_decay,
            degree=found.degree,
            interpolation_bias=found.interpolation_bias,
        )
