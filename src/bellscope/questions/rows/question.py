"""The question of some Paulis or entries, or of all."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from bellscope.answers.intended import read_intended
from bellscope.answers.result import Result
from bellscope.arrays import Floats
from bellscope.circuits.cliffords import intended_entries
from bellscope.circuits.gates import Circuit
from bellscope.circuits.stim_spelling import first_non_clifford
from bellscope.errors import InputError
from bellscope.formats.paulis.operators import read_entries, read_paulis, read_terms
from bellscope.keywords import GENTLE_VOTE
from bellscope.methods.families import PauliMethod
from bellscope.paulis.lists import MAX_QUBITS_FOR_ALL, PauliList, PauliSum
from bellscope.planning.drafts import Draft
from bellscope.planning.knowledge import Knowledge
from bellscope.questions.fidelity.question import check_dense, with_fidelity
from bellscope.questions.pauli_question import PauliQuestion
from bellscope.questions.question import Keywords, Question
from bellscope.questions.rows import answer, planning
from bellscope.questions.rows.costs import RowCosts
from bellscope.questions.rows.stand_in import one_large_value
from bellscope.runs.record import Record
from bellscope.runs.setup import Setup, all_paulis, check_all

_EXTRAS_SHARE = 0.2
"""The part of delta for a fidelity and for error rates. Chosen by hand: rows widen by about 2%."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Rows(PauliQuestion):
    asks, stored_keys, keywords = "rows", ("listed",), ("paulis", "physical", "intended")

    cost_remark = (
        "One value is taken to be ±1 and the others zero, or a gate to be --intended or idle. "
        "Where all are near ±1, far fewer queries do."
    )

    method_remark = f". `bellscope learn` can also simulate {GENTLE_VOTE}"

    listed: PauliList | None = None
    """None stands for all."""
    physical: bool = False
    """Whether the answer is that of the nearest valid state or channel."""

    @classmethod
    def is_asked(cls, kind: str, given: Keywords) -> bool:
        return "paulis" in given or "physical" in given

    @classmethod
    def read(cls, setup: Setup, given: Keywords) -> Rows:
        listed = read_rows(given.get("paulis", "all"), setup)
        return cls(**setup.shared(), listed=listed, physical="physical" in given)

    def revised(self, given: Keywords) -> Rows | None:
        if not given.keys() <= {"physical", "intended", "mapping"}:
            return None
        gate = self.intended
        if "intended" in given:
            gate = read_intended(given["intended"], self.qubits, self.kind)
        return replace(self, intended=gate, physical="physical" in given)

    def check(self) -> None:
        if self.listed is None:
            check_all(self.kind, self.qubits)
        if self.intended is not None:
            check_dense(self)
        super().check()

    @property
    def description(self) -> str:
        rows = "all values" if self.listed is None else f"{len(self.listed):,} rows"
        return rows + " and the fidelity to a gate or state" * (self.intended is not None)

    @property
    def needs_every_sign(self) -> bool:
        return self.listed is None

    @cached_property
    def paulis(self) -> PauliList:
        rows = self._asked[1:] if self.listed is None else self.listed.without_identity()[0]
        if self.intended and self._wants_error_rates and not self._reads_errors(self.method):
            # The gate's errors show in its own entries, which mostly lie off the diagonal.
            entries = intended_entries(self.intended, PauliList.all(self.qubits)).paulis
            rows = PauliList(np.vstack([rows.codes, entries.codes])).without_identity()[0]
        return rows[~self.promised_zero(rows)]

    @property
    def row_delta(self) -> float:
        return self.delta * (1 - _EXTRAS_SHARE * self._has_extras)

    def stand_in(self, noise: float) -> Circuit | PauliSum:
        is_diagonal = self.choi and self.paulis.on_diagonal.all()
        if self.intended is not None or (self.choi and self.listed is None) or is_diagonal:
            return super().stand_in(noise)
        return one_large_value(self.paulis, self.qubits)

    def costs(self, one_copy: Floats | None = None, two_copy: Floats | None = None) -> RowCosts:
        return RowCosts(self, one_copy, two_copy)

    def next_draft(self, known: Knowledge, method: PauliMethod) -> Draft | None:
        return planning.next_draft(known, method, ranked=method.screens)

    def answer(self, record: Record, planned: Question[Any], delta: float) -> Result:
        plan = planned if isinstance(planned, Rows) else None
        has_extras = self.intended is not None or (plan is not None and plan._has_extras)
        extra = delta * _EXTRAS_SHARE * has_extras
        # The run promised its accuracy for these rows, at no smaller a delta.
        promised = (
            plan and plan.listed is self.listed and delta - extra >= plan.row_delta * (1 - 1e-9)
        )
        estimates = answer.Estimates(record, planned.row_epsilon)
        if self.physical:
            rows = estimates.physical(self._asked, delta - extra)
        else:
            rows = estimates.rows(self._asked, delta - extra, bool(promised))
        if not extra:
            return rows
        wanted = plan is not None and plan._wants_error_rates
        counted = self._reads_errors(rows.method)
        extra /= (wanted or counted) + (self.intended is not None) or 1
        # What is compared with a gate is measured, and not made physical.
        found = rows
        if self.intended is not None:
            found = estimates.rows(self._asked, rows.delta, False) if self.physical else rows
            found = with_fidelity(found, record, planned, self.intended, extra)
        if wanted or counted:
            found = replace(
                found, error_rates=estimates.rates(found, self.intended, counted, extra)
            )
        extras = ("fidelity", "average_gate_fidelity", "largest_deviations", "error_rates")
        return replace(rows, delta=delta, **{name: getattr(found, name) for name in extras})

    @property
    def _asked(self) -> PauliList:
        return all_paulis(self.kind, self.qubits) if self.listed is None else self.listed

    @cached_property
    def _has_extras(self) -> bool:
        return self.intended is not None or any(method.reads_errors for method in self.methods)

    @cached_property
    def _wants_error_rates(self) -> bool:
        """Whether a whole diagonal is asked for beside a Clifford gate, whose errors are meant."""
        if not self.choi or self.intended is None or self.listed is None:
            return False
        whole = len(self.listed) == 4**self.qubits and self.listed.on_diagonal.all()
        return bool(whole) and first_non_clifford(self.intended.gates) is None

    def _reads_errors(self, name: str) -> bool:
        return (method := self.method_named(name)) is not None and method.reads_errors


def read_rows(paulis: object, setup: Setup) -> PauliList | None:
    """The Paulis or entries that a user names, and None for all."""
    word, is_channel = paulis if isinstance(paulis, str) else None, setup.traits.has_entries
    if word == "all":
        return None
    if word != "diagonal" and setup.traits.timed:
        return read_terms(paulis, setup.qubits)
    if word != "diagonal":
        return (read_entries if is_channel else read_paulis)(paulis, setup.qubits)
    if not is_channel:
        raise InputError("--diagonal is for channels")
    if setup.qubits > MAX_QUBITS_FOR_ALL:
        raise InputError(
            f"--diagonal is 4^{setup.qubits} entries; the limit is {MAX_QUBITS_FOR_ALL} qubits. "
            "List the ones you need with --paulis"
        )
    return PauliList(np.tile(PauliList.all(setup.qubits).codes, 2))
