"""Put a run's estimates together into an answer."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from bellscope.answers.matrices import made_physical
from bellscope.answers.result import Result, single
from bellscope.answers.systematics import OVERSHOOT, explained
from bellscope.errors import InputError
from bellscope.estimators.caveats import Caveat, Contradiction
from bellscope.estimators.diagnostics import diagnose_calibration, out_of_range
from bellscope.estimators.expectations import Expectations
from bellscope.estimators.observable import TERMS_SHARE
from bellscope.estimators.rows import Rows, contradiction, estimate_rows
from bellscope.paulis.dense import density_from, places
from bellscope.paulis.lists import MAX_QUBITS_FOR_ALL, PauliList, PauliSum
from bellscope.paulis.sums import PauliSums
from bellscope.runs.record import Record
from bellscope.runs.setup import all_paulis, check_scales
from bellscope.stats.bounded import Bounded

_MATRIX_IN_JSON = 8


def own_target(record: Record) -> PauliList | PauliSums:
    question = record.setup
    if not question.asks:
        raise InputError(
            "imported shots come with no question: give --paulis, --observable or --all"
        )
    if question.listed is None:
        return all_paulis(question.kind, question.qubits)
    return question.listed_sums or question.listed


def answer_rows(
    record: Record, paulis: PauliList, delta: float, promised: bool, whole: bool = False
) -> Result:
    """Estimate each Pauli. `promised` says that the run was planned to reach epsilon on these."""
    measured = ~record.setup.promised_zero(paulis)
    distinct, places = paulis[measured].without_identity()
    rows = estimate_rows(record, distinct, delta)
    allowed = contradiction(record, distinct, rows, whole)
    caveats = [*wide_rows(rows.values, record.setup.epsilon if promised else None)]
    found = _result(record, delta, distinct, rows, allowed, caveats)
    details = {} if measured.all() else {"assumed": "a Pauli channel, so the rest is exactly zero"}
    columns = found.columns.with_identity()[places].among_zeros(measured)
    return replace(found, paulis=paulis, columns=columns, details=found.details | details)


def answer_physical(record: Record, paulis: PauliList, delta: float) -> Result:
    """Rows of the physical state or channel that is nearest to the estimate of all of them."""
    question = record.setup
    if question.width > MAX_QUBITS_FOR_ALL:
        most = MAX_QUBITS_FOR_ALL * question.qubits // question.width
        raise InputError(f"--physical needs the whole {question.kind}, so at most {most} qubits")
    everything = all_paulis(question.kind, question.qubits)
    whole = answer_rows(record, everything, delta, promised=False, whole=True)
    columns = made_physical(whole.paulis, whole.columns, question.choi)
    details: dict[str, Any] = {"physical": True}
    if question.kind == "state" and question.qubits <= _MATRIX_IN_JSON:
        matrix = density_from(columns.value)
        details["density_matrix"] = {"real": matrix.real.tolist(), "imag": matrix.imag.tolist()}
    return replace(
        whole, paulis=paulis, columns=columns[places(paulis)], details=whole.details | details
    )


def answer_sums(record: Record, observables: PauliSums, delta: float) -> Result:
    """Estimate some sums, and each of their terms."""
    found, answer = _summed(record, observables, delta)
    if not record.setup.choi:
        return answer
    # A prediction lies within its observable's range, whose terms are those of the input I.
    inputs, outputs = (half.any(axis=1) for half in np.hsplit(observables.paulis.codes, 2))
    constants = observables.coefficients[:, ~inputs & ~outputs].sum(axis=1)
    scales = np.abs(observables.coefficients[:, ~inputs & outputs]).sum(axis=1)
    ranges = zip(found, constants - scales, constants + scales, strict=True)
    totals = (Expectations.of([part.in_range(low, high)]) for part, low, high in ranges)
    return replace(answer, totals=tuple(map(single, totals)))


def answer_projector(record: Record, projector: PauliSum, delta: float) -> tuple[Bounded, Result]:
    """The same for a fidelity, which lies between 0 and 1."""
    (found,), answer = _summed(record, PauliSums.of([projector]), delta)
    return in_range(record, found, answer)


def in_range(record: Record, fidelity: Bounded, answer: Result) -> tuple[Bounded, Result]:
    """A fidelity in its range, and the answer with that as its one estimate."""
    found, warnings = fidelity.in_range(0, 1), answer.warnings
    if any(caveat.code == OVERSHOOT for caveat in warnings):
        # The interval is already widened by the excess, and the value stays as the evidence.
        found = found if 0 <= fidelity.value <= 1 else fidelity
    elif found.value < 0 or found.value > 1:
        warnings += (out_of_range(record, "The fidelity", found.value),)
    causes = explained([*(own.code for own in answer.systematics), *(w.code for w in warnings)])
    totals = (single(Expectations.of([found])),)
    return found, replace(answer, totals=totals, warnings=warnings, systematics=causes)


def _summed(record: Record, observables: PauliSums, delta: float) -> tuple[list[Bounded], Result]:
    constants, operators = record.setup.without_zeros(observables).split()
    check_scales(operators)
    own, epsilon = record.setup.observables, record.setup.epsilon
    planned = own is not None and own.equals(operators)
    terms, found = estimate_rows(record, operators.paulis, delta * TERMS_SHARE), []
    allowed, each = (
        contradiction(record, operators.paulis, terms),
        delta * record.least_look / len(operators),
    )
    for place, operator in enumerate(operators):
        part = terms.sum(operator, each, place if planned else None)
        if planned and epsilon is not None and math.isnan(part.value):
            # A screen has bounded the terms, and left none that is worth measuring.
            middle = part._replace(value=(part.low + part.high) / 2)
            part = middle if middle.within(epsilon) else part
        found.append(allowed.of_sum(part, operator.coefficients))
    caveats = []
    if planned and epsilon is not None and not all(part.within(epsilon) for part in found):
        what = "An observable is" if len(found) > 1 else "The observable is"
        caveats.append(unfinished(what, epsilon))
    found = [part.shifted(constant) for part, constant in zip(found, constants, strict=True)]
    answer = _result(record, delta, operators.paulis, terms, allowed, caveats)
    return found, replace(answer, totals=tuple(single(Expectations.of([own])) for own in found))


def _result(
    record: Record,
    delta: float,
    paulis: PauliList,
    rows: Rows,
    allowed: Contradiction,
    caveats: list[Caveat],
) -> Result:
    values = rows.values.widened(allowed.below, allowed.above) if allowed.caveats else rows.values
    details = {} if rows.assumed is None else {"assumed": rows.assumed}
    caveats = [*allowed.caveats, *rows.caveats(), *caveats]
    return result_of(record, delta, paulis, values, caveats, rows.causes, details=details)


def result_of(
    record: Record,
    delta: float,
    paulis: PauliList,
    columns: Expectations,
    caveats: list[Caveat],
    causes: Iterable[str] = (),
    **more: Any,
) -> Result:
    """Add the facts about the run to some rows, and the `causes` of their systematic errors."""
    question = record.setup
    method = record.rounds[-1].method if record.rounds else "none"
    warnings = (*caveats, *diagnose_calibration(record), *waiting(record))
    facts = question.kind, question.qubits, method, record.queries, delta, question.calibrate
    systematics = explained([*causes, *(caveat.code for caveat in caveats)])
    more |= {"systematics": systematics, "imported": record.is_imported}
    return Result(*facts, paulis, columns, warnings, **more)


def unfinished(what: str, epsilon: float) -> Caveat:
    return Caveat(
        "accuracy-not-reached",
        f"{what} not yet within {epsilon:g}. If `bellscope pending` lists nothing, the run has "
        "used all its rounds: its shots are noisier or less steady than its plans foresaw.",
    )


def wide_rows(rows: Expectations, epsilon: float | None) -> Iterator[Caveat]:
    if epsilon is not None and (wide := np.count_nonzero(~rows.within(epsilon))):
        yield unfinished("One row is" if wide == 1 else f"{wide:,} rows are", epsilon)


def waiting(record: Record) -> Iterator[Caveat]:
    if missing := int(record.missing().sum()):
        message = (
            f"Round {len(record.rounds)} still waits for {missing:,} shots. Until then its "
            "intervals are wider, so that they hold however often you look."
        )
        yield Caveat("round-not-full", message)
    if unused := record.unused():
        yield Caveat(
            "shots-unused",
            f"{unused:,} stored shots are left out: twirled circuits and input signs cancel bias "
            "only in the proportions that `pending` asks for.",
        )
