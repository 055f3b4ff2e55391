"""Forecast a run by planning its rounds on a simulated chip, with the planner that will run it.

Nothing of a rehearsal reaches a real run but its cost, or its refusal.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np

from bellscope import progress
from bellscope.api import rounds
from bellscope.backends import subjects
from bellscope.backends.protocol import Runner
from bellscope.backends.simulators.faults import Faults
from bellscope.backends.simulators.simulator import Simulator
from bellscope.backends.subjects import Subject
from bellscope.errors import InputError, OutOfReachError
from bellscope.paulis.lists import PauliSum
from bellscope.planning.limits import has_measured
from bellscope.planning.method import Forecast
from bellscope.planning.room import usual_circuits
from bellscope.questions.question import Question
from bellscope.runs.record import Record
from bellscope.runs.store import Store

_MOST_SHOTS, _MOST_BITS = 2e7, 1e9
"""Chosen by hand: a larger round takes more than some seconds to simulate, and ends a rehearsal."""
_SAFE_SIGNAL = 0.5
"""Chosen by hand: a chip that keeps this much of every Pauli cannot ruin a run."""
_QUICK_HAMILTONIAN = 6
"""The qubits up to which a rehearsal's fits take seconds."""
_FORESEEN = "A rehearsal on a simulated chip shows this, so no shot has been spent"


@dataclass(frozen=True)
class Rehearsal:
    question: Question[Any]
    faults: Faults | None
    """None where nothing is known of the chip, which is then taken as perfect."""
    subject: Subject | None = None

    def forecast(self, formulas: list[Forecast]) -> Forecast:
        """The cost of the whole run. `formulas` has each method's cost on a perfect device."""
        try:
            record = self._played(self._is_far_enough)
        except InputError as refusal:
            rough = extrapolated(formulas[0], self.question)
            return replace(rough, feasible=False, refusal=str(refusal))
        found = totals(record, formulas)
        if not has_measured(record) and record.missing().any():
            formula = next(f for f in formulas if f.method == found.method)
            rough = extrapolated(formula, self.question)
            return replace(rough, circuits=max(rough.circuits, 2 * found.circuits))
        if self.question.epsilon is None:
            return replace(found, epsilon=self._accuracy_bought(found, record))
        return found

    def continuing(self, record: Record) -> Forecast:
        """The same for a run that has begun, whose own plans count once it is measuring."""
        formulas = self.question.forecasts()
        planned = totals(record, formulas)
        if any(round_.purpose == "measure" for round_ in record.rounds):
            return planned
        found = self.forecast(formulas)
        return planned if found.feasible and planned.circuits > found.circuits else found

    def check_affordable(self) -> None:
        """Refuse now what would be refused once the first rounds have been spent."""
        if not self._may_be_refused():
            return
        try:
            self._played(has_measured)
        except OutOfReachError as refusal:
            raise type(refusal)(f"{refusal.args[0]}. {_FORESEEN}") from None

    def _may_be_refused(self) -> bool:
        question, chip = self.question, self.faults or Faults()
        if question.traits.timed:
            return question.is_limited and question.qubits <= _QUICK_HAMILTONIAN
        loss = sum(chip.readout_error) + 2 * (chip.init_error + chip.gate_error + chip.idle_error)
        is_faint = question.calibrate and max(1 - loss, 0) ** question.width < _SAFE_SIGNAL
        is_tight = question.is_limited or (question.max_queries is not None and loss > 0)
        return is_faint or is_tight

    def _is_far_enough(self, record: Record) -> bool:
        """Most questions are finished by their first measuring round, so its plan is enough."""
        return _is_measuring(record) and not (self.question.epsilon and self.question.tops_up)

    def _played(self, is_far_enough: Callable[[Record], bool]) -> Record:
        record = rounds.begin(Store(), self.question)
        runner = None
        while rounds.advance(record, self.question):
            if is_far_enough(record) or _is_too_large(record):
                break
            try:
                runner = runner or self._runner(record)
                with progress.named("Rehearsing on a simulated chip"):
                    runner.submit()
            except InputError:
                # No simulator holds the subject or its stand-in, so the rest is left to formulas.
                break
        return record

    def _runner(self, record: Record) -> Runner:
        """Rotations cost little signal, and only few qubits can be simulated with them."""
        figures = asdict(self.faults or Faults())
        chip = replace(
            Simulator(**figures), overrotation=0, readout_tilt=0, register_mismatch=0, seed=0
        )
        # An ideal circuit on a chip of unknown quality would make its own errors look free.
        if self.subject is not None and (self.faults or self.question.intended is None):
            try:
                (runner := chip.runner_for(record, self.subject)).check_fit()
            except InputError:
                pass
            else:
                return runner
        stand_in = self.question.stand_in(chip.noise)
        if isinstance(stand_in, PauliSum):
            scale = self.question.scale / subjects.norm_bound(stand_in)
            stand_in = PauliSum(stand_in.paulis, scale * stand_in.coefficients)
        return chip.runner_for(record, stand_in)

    def _accuracy_bought(self, found: Forecast, record: Record) -> float:
        """From what the formula's accuracy costs on this chip. A screen's cost grows as 1/ε⁴."""
        question = self.question
        asked = replace(
            question.at_accuracy(found.epsilon, found.epsilon), max_circuits=None, min_shots=1
        )
        if question.method_named(found.method) is not None:
            asked = replace(asked, method=found.method)
        try:
            asked.check()
            played = replace(self, question=asked)._played(_is_measuring)
        except InputError:
            return found.epsilon
        if not has_measured(played):
            return found.epsilon
        cost = totals(played, [found])
        ratio = cost.queries / found.queries
        if question.shots is not None:
            ratio = (cost.shots or 1) / question.shots
        screens = any(round_.purpose == "screen" for round_ in record.rounds)
        return min(found.epsilon * float(ratio ** (0.25 if screens else 0.5)), question.scale)


def totals(record: Record, formulas: list[Forecast]) -> Forecast:
    """All that a run has planned so far, in place of its method's formula."""
    formula = next((f for f in formulas if f.method == record.rounds[-1].method), formulas[0])
    shots = np.concatenate([round_.shots for round_ in record.rounds])
    queries = sum(round_.queries for round_ in record.rounds)
    most = formula.most_queries
    if most is not None and record.setup.queries is None:
        most = math.ceil(max(most * max(queries / formula.queries, 1), queries))
    return replace(
        formula,
        queries=queries,
        most_queries=most,
        circuits=len(shots),
        shots=int(shots.sum()),
        feasible=True,
        rehearsed=True,
    )


def extrapolated(formula: Forecast, question: Question[Any], noise_cost: float = 1.0) -> Forecast:
    """A method that is not rehearsed: its formula, with a usual twirl and calibration."""
    growth = noise_cost if question.epsilon else 1.0
    queries, most = math.ceil(formula.queries * growth), formula.most_queries
    shots = question.shots or math.ceil(queries / question.data_part)
    circuits = usual_circuits(question, formula.circuits)
    return replace(
        formula,
        queries=queries,
        most_queries=None if most is None else math.ceil(most * growth),
        epsilon=min(
            formula.epsilon * math.sqrt(noise_cost / growth), max(question.scale, formula.epsilon)
        ),
        circuits=math.ceil(min(circuits, shots)),
        shots=shots,
    )


def _is_measuring(record: Record) -> bool:
    return record.rounds[-1].purpose == "measure"


def _is_too_large(record: Record) -> bool:
    last = record.rounds[-1]
    shots, wires = int(last.shots.sum()), max(block.wires for block in last.blocks)
    return shots > _MOST_SHOTS or shots * wires > _MOST_BITS
