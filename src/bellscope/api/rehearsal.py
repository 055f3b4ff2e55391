"""Forecast a run by planning its rounds on a simulated chip, with the planner that will run it.

Nothing of a rehearsal reaches a real run but its cost, or its refusal.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from typing import Any, cast

import numpy as np

from bellscope import progress
from bellscope.answers.result import Result
from bellscope.api import rounds
from bellscope.backends import subjects
from bellscope.backends.protocol import Runner
from bellscope.backends.simulators.faults import Faults
from bellscope.backends.simulators.simulator import Simulator
from bellscope.backends.subjects import Subject
from bellscope.errors import InputError, LimitError, OutOfReachError
from bellscope.paulis.lists import PauliSum
from bellscope.planning.limits import has_measured
from bellscope.planning.method import Forecast
from bellscope.planning.room import usual_circuits
from bellscope.questions.answering import UNFINISHED
from bellscope.questions.question import Question
from bellscope.runs.record import Record
from bellscope.runs.store import Store

_MOST_SHOTS, _MOST_BITS = 2e7, 1e9
"""Chosen by hand: a larger round takes more than some seconds to simulate, and ends a rehearsal."""
_SAFE_SIGNAL = 0.5
"""Chosen by hand: a chip that keeps this much of every Pauli cannot ruin a run."""
_QUICK_HAMILTONIAN = 6
"""The qubits up to which a rehearsal's fits take seconds."""
_CLEAR_MISS, _MOST_RAISES = 1.3, 6
"""Chosen by hand: by so much a rehearsal misses ε before a run is refused; and how often it tries
a higher limit."""
_QUICK_BITS = 2e7
"""A larger budget's accuracy is scaled from that of one with so many shots times qubits."""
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
            record, reached = self._judged()
        except InputError as refusal:
            rough = extrapolated(formulas[0], self.question)
            return replace(rough, feasible=False, refusal=str(refusal))
        found = totals(record, formulas)
        if not has_measured(record) and record.missing().any():
            formula = next(f for f in formulas if f.method == found.method)
            rough = extrapolated(formula, self.question)
            return replace(rough, circuits=max(rough.circuits, 2 * found.circuits))
        if self.question.epsilon is None:
            return replace(found, epsilon=self._accuracy_bought(record) or found.epsilon)
        return replace(found, epsilon=max(found.epsilon, reached or 0))

    def continuing(self, record: Record) -> Forecast:
        """The same for a run that has begun, whose own plans count once it is measuring."""
        formulas = self.question.forecasts()
        planned = totals(record, formulas)
        if any(round_.purpose == "measure" for round_ in record.rounds):
            return planned
        found = self.forecast(formulas)
        return planned if found.feasible and planned.circuits > found.circuits else found

    def check_affordable(self) -> None:
        """Refuse now what would be refused, or missed, once the first rounds have been spent."""
        question = self.question
        if question.traits.timed and question.qubits > _QUICK_HAMILTONIAN:
            return
        try:
            if question.is_limited or question.max_queries is not None:
                self._judged()
            elif self._is_faint():
                self._played(has_measured)
        except OutOfReachError as refusal:
            raise type(refusal)(f"{refusal.args[0]}. {_FORESEEN}") from None

    def _is_faint(self) -> bool:
        question, chip = self.question, self.faults or Faults()
        loss = sum(chip.readout_error) + 2 * (chip.init_error + chip.gate_error + chip.idle_error)
        signal = max(1 - loss, 0) ** question.width
        return question.calibrate and not question.traits.timed and signal < _SAFE_SIGNAL

    def _judged(self) -> tuple[Record, float | None]:
        """The run as far as it tells its cost, and its accuracy if it misses ε; or a refusal."""
        try:
            record = self._played(self._is_far_enough)
        except LimitError as refusal:
            raise self._with_enough(refusal) from None
        epsilon, reached = self.question.epsilon, self._accuracy_reached(record)
        # A stand-in may be harder than the subject, so only the subject's own miss counts.
        if self._uses_subject and epsilon and reached and reached > _CLEAR_MISS * epsilon:
            raise LimitError(
                f"with so few circuits the accuracy would be about {reached:.2g}. Raise "
                "--max-circuits or --epsilon, or do the best that a budget can with --shots"
            )
        return record, reached

    def _with_enough(self, refusal: LimitError) -> LimitError:
        """A refusal knows only the rounds so far. This one names limits that hold them all."""
        question = self.question
        for _ in range(_MOST_RAISES):
            if not (needs := cast(dict[str, Any], refusal.needs)):
                break
            try:
                replace(self, question=(question := replace(question, **needs)))._played(
                    has_measured
                )
            except LimitError as further:
                refusal = further
            except InputError:
                break
            else:
                break
        return refusal

    def _is_far_enough(self, record: Record) -> bool:
        """Most runs end with their first measuring round, unless a lab's circuits are too few."""
        question = self.question
        goes_on = question.epsilon is not None and (question.tops_up or question.max_circuits)
        return record.rounds[-1].purpose == "measure" and not goes_on

    @property
    def _uses_subject(self) -> bool:
        """An ideal circuit on a chip of unknown quality would make its own errors look free."""
        is_ideal = self.faults is None and self.subject == self.question.intended
        return self.subject is not None and not is_ideal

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
        if self._uses_subject:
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

    def _accuracy_reached(self, record: Record) -> float | None:
        """That of a rehearsal which ended because its circuits were used up."""
        if self.question.max_circuits is None or not record.rounds or record.missing().any():
            return None
        answer = self.question.answer(record, self.question, self.question.delta)
        is_missed = any(warning.code == UNFINISHED for warning in answer.warnings)
        return _widest(answer) if is_missed else None

    def _accuracy_bought(self, planned: Record) -> float | None:
        """That of a whole rehearsal within the budget. A screen's cost grows as 1/ε⁴."""
        question = self.question
        shots = sum(int(round_.shots.sum()) for round_ in planned.rounds)
        if (excess := max(shots * question.width / _QUICK_BITS, 1)) > 1:
            sizes: dict[str, Any] = {
                name: math.ceil(size / excess)
                for name in ("queries", "shots", "min_shots")
                if (size := getattr(question, name)) is not None
            }
            question = replace(question, **sizes)
        try:
            record = replace(self, question=question)._played(lambda _: False)
        except InputError:
            return None
        if record.missing().any() or not (
            error := _widest(question.answer(record, question, question.delta))
        ):
            return None
        screens = any(round_.purpose == "screen" for round_ in record.rounds)
        return error / float(excess ** (0.25 if screens else 0.5))


def _widest(answer: Result) -> float | None:
    """The largest statistical half-width of an answer's sums, or else of its rows."""
    widths = [each.high - each.low - each.systematic for each in answer.totals]
    return float(np.max(widths or answer.columns.statistical_width, initial=0)) / 2 or None


def totals(record: Record, formulas: list[Forecast]) -> Forecast:
    """All that a run has planned so far, in place of its method's formula."""
    if not record.rounds:
        # An accuracy as wide as the values' range needs no shots.
        return replace(formulas[0], queries=0, circuits=0, shots=0, rehearsed=True)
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


def _is_too_large(record: Record) -> bool:
    last = record.rounds[-1]
    shots, wires = int(last.shots.sum()), max(block.wires for block in last.blocks)
    return shots > _MOST_SHOTS or shots * wires > _MOST_BITS
