"""A fidelity as a sum of Paulis where they are few, and else from randomly drawn circuits."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np

from bellscope.answers.estimate import Deviation, Estimate
from bellscope.answers.intended import differences, ideal_values, intended_values, sure_distances
from bellscope.answers.result import Result
from bellscope.answers.systematics import OVERSHOOT, explained
from bellscope.circuits.gates import Circuit
from bellscope.circuits.noise import with_noise
from bellscope.circuits.stim_spelling import first_non_clifford
from bellscope.errors import InputError
from bellscope.estimators.caveats import NO_SIGNAL, Caveat
from bellscope.estimators.diagnostics import out_of_range
from bellscope.estimators.expectations import Expectations
from bellscope.methods.families import FidelityMethod
from bellscope.methods.registry import FOR_FIDELITY
from bellscope.methods.snapshots import Snapshots
from bellscope.paulis.lists import MAX_QUBITS_FOR_ALL, PauliList, PauliSum
from bellscope.planning.drafts import finish
from bellscope.planning.knowledge import RunState
from bellscope.planning.method import Forecast
from bellscope.planning.room import calibration_settings, fits_limits
from bellscope.questions.answering import result_of, unfinished
from bellscope.questions.observable.question import Observables
from bellscope.questions.question import Keywords, Question
from bellscope.runs.record import Record
from bellscope.runs.rounds import Round
from bellscope.runs.setup import AUTO, Setup, most_dense_qubits
from bellscope.stats.bounded import Bounded

_LISTED_DEVIATIONS = 10
_FEW_QUBITS = 4
"""Chosen by hand: up to here all of a state's stabilizers take fewer circuits than a sample."""
_CIRCUITS_FOR_A_STABILIZER = 32
"""With its twirl, in all rounds. A fine accuracy takes more draws than that for each."""
_DESCRIPTION = "the fidelity to a gate or state"
_NO_SIGNAL = (
    "The fidelity is unknown: measurement noise leaves too little of the target's stabilizers for "
    "this calibration to tell. Use better qubits, or more shots."
)
_USUAL_ERROR = 0.1
_COST_REMARK = "Each gate is taken to have the error of --noise, or else all together one of 10%."


@dataclass(frozen=True, eq=False, kw_only=True)
class SampledFidelity(Question[FidelityMethod]):
    asks, keywords = "sampled-fidelity", ("intended",)
    family: ClassVar[Sequence[FidelityMethod]] = FOR_FIDELITY
    description: ClassVar[str] = _DESCRIPTION
    cost_remark = _COST_REMARK

    @classmethod
    def read(cls, setup: Setup, given: Keywords) -> Question[Any]:
        sampled = cls(**setup.shared())
        return SummedFidelity.of(setup, [_projector(setup)]) if sampled._is_summed else sampled

    @property
    def _is_summed(self) -> bool:
        """Whether all terms are measured, which few qubits and some methods call for."""
        assert self.intended is not None
        named = self.method_named(self.method)
        if self.width > MAX_QUBITS_FOR_ALL:
            return False
        if self.method != AUTO and named is None:
            return True
        if self.choi:
            has_room = fits_limits(self, 2 * 3**self.qubits + calibration_settings(self))
            return has_room or first_non_clifford(self.intended.gates) is not None
        if isinstance(named, Snapshots):
            return self.calibrate
        if self.qubits <= _FEW_QUBITS:
            return not isinstance(self.chosen, Snapshots)
        sampled = 0 if self.epsilon is None else self.chosen.forecast(self).circuits
        return bool(_CIRCUITS_FOR_A_STABILIZER * 2**self.qubits <= sampled)

    @property
    def chosen(self) -> FidelityMethod:
        """Random Cliffords serve any later target, but only on few qubits are they shallow."""
        is_free = self.method == AUTO and not (self.choi or self.calibrate or self.is_limited)
        snapshots = (
            self.method_named(Snapshots.name) if is_free and self.qubits <= _FEW_QUBITS else None
        )
        return snapshots or super().chosen

    def check(self) -> None:
        super().check()
        self.chosen.check(self)

    def stand_in(self, noise: float) -> Circuit:
        return _imperfect(self, noise)

    def forecasts(self) -> list[Forecast]:
        methods = sorted(self.methods, key=lambda method: method is not self.chosen)
        return [method.forecast(self) for method in methods]

    def next_round(self, record: Record) -> Round | None:
        state, method = RunState[Setup](self, record), self.method_of(record)
        draft = method.next_draft(state)
        return finish(draft, method, state) if draft else None

    def answer(self, record: Record, planned: Question[Any], delta: float) -> Result:
        return _answer(self, record, planned, delta)


@dataclass(frozen=True, eq=False, kw_only=True)
class SummedFidelity(Observables):
    asks, keywords = "summed-fidelity", ()
    description: ClassVar[str] = _DESCRIPTION
    cost_remark = _COST_REMARK

    def stand_in(self, noise: float) -> Circuit:
        return _imperfect(self, noise)

    def answer(self, record: Record, planned: Question[Any], delta: float) -> Result:
        return _answer(self, record, planned, delta)


def _imperfect(setup: Setup, noise: float) -> Circuit:
    assert setup.intended is not None
    gates = setup.intended.gates
    return Circuit(
        setup.qubits, with_noise(gates, 0 if noise else _USUAL_ERROR / max(len(gates), 1))
    )


def check_dense(setup: Setup) -> None:
    """Refuse a fidelity that has too many terms to be summed."""
    if setup.qubits > (most := most_dense_qubits(setup.kind)):
        raise InputError(
            f"beyond {most} qubits, a {setup.kind}'s fidelity needs a run of its own, planned with "
            "that --intended circuit and no other question"
            + ". One run of --method clifford-shadows serves all targets"
            * (not setup.choi)
        )


def with_fidelity(
    rows: Result, record: Record, planned: Question[Any], target: Circuit, delta: float
) -> Result:
    """Compare some rows with a target."""
    setup = replace(record.setup, intended=target)
    if setup.choi:
        check_dense(setup)
    return compared(rows, setup, _estimate(setup, record, planned, delta)[0])


def _answer(setup: Setup, record: Record, planned: Question[Any], delta: float) -> Result:
    found, answer = _estimate(setup, record, planned, delta)
    return compared(replace(answer, totals=(Estimate._of(found),)), setup, found)


def _estimate(
    setup: Setup, record: Record, planned: Question[Any], delta: float
) -> tuple[Bounded, Result]:
    """The fidelity to `setup.intended`, and an answer with its terms if it is a sum."""
    assert setup.intended is not None
    method = planned.method_of(record) if isinstance(planned, SampledFidelity) else None
    if method is not None and method.serves(planned, setup.intended):
        (found, causes), epsilon = method.estimate(record, setup.intended, delta), setup.epsilon
        late = (
            [unfinished("The fidelity is", epsilon)]
            if epsilon and not found.within(epsilon)
            else []
        )
        if math.isnan(found.value) and record.queries and not record.missing().any():
            late.append(Caveat(NO_SIGNAL, _NO_SIGNAL))
        no_rows = PauliList.none(setup.width), Expectations.of([])
        return _in_range(record, found, result_of(Result, record, delta, *no_rows, late, causes))
    summed = (
        setup if isinstance(setup, SummedFidelity) else Observables.of(setup, [_projector(setup)])
    )
    (found,), terms = summed.sums(record, planned, delta)
    return _in_range(record, found, terms)


def _projector(setup: Setup) -> PauliSum:
    """The target's state, or its Choi state, as a sum of Paulis."""
    assert setup.intended is not None
    check_dense(setup)
    values = ideal_values(setup.intended, setup.kind)
    return PauliSum(PauliList.all(setup.width)[values != 0], values[values != 0] / 2**setup.width)


def _in_range(record: Record, fidelity: Bounded, answer: Result) -> tuple[Bounded, Result]:
    found, warnings = fidelity.in_range(0, 1), answer.warnings
    if any(caveat.code == OVERSHOOT for caveat in warnings):
        # The interval is already widened by the excess, and the value stays as the evidence.
        found = found if 0 <= fidelity.value <= 1 else fidelity
    elif found.value < 0 or found.value > 1:
        warnings += (out_of_range(record, "The fidelity", found.value),)
    causes = explained([*(s.code for s in answer.systematics), *(w.code for w in warnings)])
    return found, replace(answer, warnings=warnings, systematics=causes)


def compared(rows: Result, setup: Setup, fidelity: Bounded) -> Result:
    rows, floor = replace(rows, fidelity=Estimate._of(fidelity)), 0.5**setup.qubits
    if not setup.choi:
        return rows
    average = Estimate._of(fidelity.mapped(lambda part: (part + floor) / (1 + floor)))
    deviations = _deviations(rows, setup) if setup.width <= MAX_QUBITS_FOR_ALL else None
    return replace(rows, average_gate_fidelity=average, largest_deviations=deviations)


def _deviations(rows: Result, setup: Setup) -> tuple[Deviation, ...]:
    """Ranked by how far their intervals lie from the gate, so that shot noise comes last."""
    assert setup.intended is not None
    columns, half = rows.columns, setup.qubits
    ideal = intended_values(setup.intended, setup.kind, rows.paulis)
    distances = sure_distances(columns, ideal)
    differing = np.flatnonzero((distances > 0) | (np.abs(columns.value - ideal) > 0))
    worst = differing[np.argsort(-distances[differing], kind="stable")[:_LISTED_DEVIATIONS]]
    gaps = differences(columns[worst], ideal[worst])
    return tuple(
        Deviation._at(
            gaps,
            place,
            input=label[:half],
            output=label[half:],
            intended=float(ideal[row]) + 0.0,
            significant=bool(distances[row] > 0),
        )
        for place, (row, label) in enumerate(zip(worst, rows.paulis[worst].labels(), strict=True))
    )
