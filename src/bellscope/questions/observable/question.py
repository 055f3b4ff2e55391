"""The question of one or more sums of Paulis."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np

from bellscope.answers.estimate import Estimate
from bellscope.answers.result import Result
from bellscope.arrays import Floats, Ints
from bellscope.circuits.gates import Circuit, Gate
from bellscope.errors import InputError
from bellscope.estimators.observable import TERMS_SHARE
from bellscope.estimators.rows import contradiction, estimate_rows
from bellscope.estimators.small_twirl import TwirlRemainder
from bellscope.formats.paulis.input_states import read_input_state
from bellscope.formats.paulis.operators import read_observables
from bellscope.methods.families import PauliMethod
from bellscope.paulis.lists import PauliList, PauliSum, PauliSums, check_size
from bellscope.planning.drafts import Draft
from bellscope.planning.knowledge import Knowledge
from bellscope.questions.answering import result_of_rows, unfinished
from bellscope.questions.observable import planning
from bellscope.questions.observable.costs import SumCosts
from bellscope.questions.pauli_question import PauliQuestion
from bellscope.questions.question import Keywords, Question
from bellscope.runs.record import Record
from bellscope.runs.setup import Setup
from bellscope.stats.bounded import Bounded


@dataclass(frozen=True, eq=False, kw_only=True)
class Observables(PauliQuestion):
    asks, stored_keys = "observables", ("listed", "coefficients", "starts")
    keywords: ClassVar[tuple[str, ...]] = ("observable", "input_state")
    # A molecule takes 5 to 1,000 times less than it would if its terms were small and uncorrelated.
    overestimate, compares_depths = 1000.0, True

    listed: PauliList
    coefficients: Floats
    starts: Ints | None = None
    """For several observables: where each one's terms begin, then where the last one's end."""

    @classmethod
    def of(cls, setup: Setup, operators: Sequence[PauliSum]) -> Self:
        terms, starts = PauliSums.in_a_row(operators)
        several = starts if len(operators) > 1 else None
        return cls(
            **setup.shared(), listed=terms.paulis, coefficients=terms.coefficients, starts=several
        )

    @classmethod
    def read(cls, setup: Setup, given: Keywords) -> Question[Any]:
        if setup.choi and not ("observable" in given and "input_state" in given):
            raise InputError("a channel's prediction needs both --observable and --input-state")
        operators = read_observables(given["observable"], setup.qubits, given.get("mapping"))
        if setup.choi:
            inputs = read_input_state(given["input_state"], setup.qubits)
            operators = [_prediction(operator, inputs) for operator in operators]
        return cls.of(setup, operators)

    @property
    def description(self) -> str:
        return f"{len(self.listed):,} terms of observables"

    @cached_property
    def split(self) -> tuple[Floats, PauliSums]:
        """The observables' constants, and what has to be measured of them."""
        constants, sums = self._sums(self.coefficients * ~self.promised_zero(self.listed)).split()
        for size in sums.scales:
            if size and not 1e-30 <= size <= 1e30:
                raise InputError(
                    f"the coefficients' sizes sum to {size:.1e}, outside 1e-30 to 1e30. "
                    "Use other units"
                )
        return constants, sums

    def _sums(self, coefficients: Floats) -> PauliSums:
        starts = np.array([0, len(self.listed)]) if self.starts is None else self.starts
        return PauliSums.of_terms(PauliSum(self.listed, coefficients), starts)

    @property
    def paulis(self) -> PauliList:
        return self.split[1].paulis

    @property
    def scale(self) -> float:
        return float(self.split[1].scales.max())

    @property
    def row_epsilon(self) -> None:
        return None

    @property
    def row_delta(self) -> float:
        return self.delta * TERMS_SHARE

    def costs(self, one_copy: Floats | None = None, two_copy: Floats | None = None) -> SumCosts:
        return SumCosts(self, one_copy, two_copy, self.split[1].coefficients)

    def next_draft(self, known: Knowledge, method: PauliMethod) -> Draft | None:
        return planning.next_draft(known, method, self.split[1])

    def stand_in(self, noise: float) -> Circuit | PauliSum:
        """An energy is mostly measured near its ground state, and costs far less there."""
        if self.choi or self.intended is not None:
            return super().stand_in(noise)
        return _lowest_bit_string(next(iter(self.split[1])))

    def answer(self, record: Record, planned: Question[Any], delta: float) -> Result:
        found, terms = self.sums(record, planned, delta)
        if self.choi:
            # A prediction lies within its observable's range, whose terms are those of the input I.
            inputs = self.listed.codes[:, : self.qubits].any(axis=1)
            constants, outputs = self._sums(self.coefficients * ~inputs).split()
            scales = outputs.scales
            found = list(map(Bounded.in_range, found, constants - scales, constants + scales))
        return replace(terms, totals=tuple(map(Estimate._of, found)))

    def sums(
        self, record: Record, planned: Question[Any], delta: float
    ) -> tuple[list[Bounded], Result]:
        """Each sum, and an answer whose rows are their terms."""
        constants, operators = self.split
        is_planned = isinstance(planned, Observables) and planned.split[1].equals(operators)
        epsilon, found = self.epsilon if is_planned else None, []
        terms = estimate_rows(record, self.paulis, delta * TERMS_SHARE, planned.row_epsilon)
        allowed = contradiction(record, self.paulis, terms)
        each = delta * record.least_look / len(operators)
        for part in terms.sums(operators, each, is_planned):
            if epsilon is not None and math.isnan(part.value):
                # A screen has bounded the terms, and left none that is worth measuring.
                middle = part._replace(value=(part.low + part.high) / 2)
                part = middle if middle.within(epsilon) else part
            found.append(part)
        twirl = TwirlRemainder.of(record, self.paulis, terms.values.value)
        if allowed.caveats or twirl.variances.any():
            for k, operator in enumerate(operators):
                widened = twirl.on_sum(found[k], operator.coefficients, each)
                found[k] = allowed.of_sum(widened, operator.coefficients)
        caveats = []
        if epsilon is not None and not all(part.within(epsilon) for part in found):
            what = "An observable is" if len(found) > 1 else "The observable is"
            caveats.append(unfinished(what, epsilon))
        answer = result_of_rows(record, delta, self.paulis, terms, allowed, caveats)
        return list(map(Bounded.shifted, found, constants)), answer


def _lowest_bit_string(operator: PauliSum) -> Circuit:
    """Flip qubits while that lowers the value. A molecule then mostly ends at Hartree-Fock."""
    paulis = operator.paulis
    diagonal, ones = ~paulis.x.any(axis=1), np.zeros(paulis.qubits, np.bool_)
    support, parts = paulis.z[diagonal], operator.coefficients[diagonal]
    for _ in range(2 * paulis.qubits):
        if (gains := parts @ support).max() <= 0:
            break
        ones[gains.argmax()] ^= True
        parts = np.where(support[:, gains.argmax()], -parts, parts)
    return Circuit(paulis.qubits, tuple(Gate("x", (k,)) for k in np.flatnonzero(ones).tolist()))


def _prediction(observable: PauliSum, inputs: PauliSum) -> PauliSum:
    """tr(O·N(ρ)) as a sum of entries: Σ o(A)·<B>·R[A, B] (Caro, Lemma 3.1)."""
    (constant, outputs), qubits = observable.split(), observable.paulis.qubits
    check_size(len(inputs.paulis) * len(outputs.paulis), 2 * qubits)
    first, second = np.indices((len(inputs.paulis), len(outputs.paulis))).reshape(2, -1)
    codes = np.hstack([inputs.paulis.codes[first], outputs.paulis.codes[second]])
    weights = inputs.coefficients[first] * outputs.coefficients[second]
    # A channel preserves the trace, so the observable's constant passes through unchanged.
    codes = np.vstack([np.zeros((1, 2 * qubits), np.uint8), codes])
    return PauliSum(PauliList(codes), np.r_[constant, weights])
