"""Put a run's estimates together into an answer."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from bellscope.api.result import Result, single
from bellscope.api.whole import made_physical
from bellscope.errors import InputError
from bellscope.estimators.diagnostics import Caveat, diagnose
from bellscope.estimators.expectations import Expectations, combine
from bellscope.estimators.observable import TERMS_SHARE, round_sums, total
from bellscope.estimators.readings import Reading, read_rounds
from bellscope.paulis.dense import density_from, places
from bellscope.paulis.lists import MAX_QUBITS_FOR_ALL, PauliList, PauliSum
from bellscope.runs.question import all_paulis, check_scale
from bellscope.runs.record import Record

_MATRIX_IN_JSON = 8


def own_target(record: Record) -> PauliList | PauliSum:
    question = record.question
    if not question.asks:
        raise InputError(
            "imported shots come with no question: give --paulis, --observable or --all"
        )
    if question.listed is None:
        return all_paulis(question.kind, question.qubits)
    if question.coefficients is None:
        return question.listed
    return PauliSum(question.listed, question.coefficients)


def answer_rows(record: Record, paulis: PauliList, delta: float, promised: bool) -> Result:
    """Estimate each Pauli. `promised` says that the run was planned to reach epsilon on these."""
    measured = ~record.question.promised_zero(paulis)
    distinct, rows = paulis[measured].without_identity()
    _, values, caveats = _estimate(record, distinct, delta)
    caveats += wide_rows(values, record.question.epsilon if promised else None)
    columns = values.with_identity()[rows].among_zeros(measured)
    details = {} if measured.all() else {"assumed": "a Pauli channel, so the rest is exactly zero"}
    return result_of(record, delta, paulis, columns, caveats, details=details)


def answer_physical(record: Record, paulis: PauliList, delta: float) -> Result:
    """Rows of the physical state or channel that is nearest to the estimate of all of them."""
    question = record.question
    if question.width > MAX_QUBITS_FOR_ALL:
        most = MAX_QUBITS_FOR_ALL * question.qubits // question.width
        raise InputError(f"--physical needs the whole {question.kind}, so at most {most} qubits")
    whole = answer_rows(record, all_paulis(question.kind, question.qubits), delta, promised=False)
    columns = made_physical(whole.paulis, whole.columns, question.choi)
    details: dict[str, Any] = {"physical": True}
    if question.kind == "state" and question.qubits <= _MATRIX_IN_JSON:
        matrix = density_from(columns.value)
        details["density_matrix"] = {"real": matrix.real.tolist(), "imag": matrix.imag.tolist()}
    return replace(
        whole, paulis=paulis, columns=columns[places(paulis)], details=whole.details | details
    )


def answer_sum(record: Record, observable: PauliSum, delta: float) -> Result:
    """Estimate a sum, and each of its terms."""
    constant, operator = record.question.without_zeros(observable).split()
    if len(operator.paulis):
        check_scale(float(np.abs(operator.coefficients).sum()))
    own = record.question.operator
    planned = own is not None and own.equals(operator)
    readings, terms, caveats = _estimate(record, operator.paulis, delta * TERMS_SHARE)
    sums = round_sums(record, operator, readings, terms)
    value, low, high = total(operator, terms, sums, delta, planned)
    epsilon = record.question.epsilon
    if planned and epsilon is not None and not max(high - value, value - low) <= epsilon:
        caveats.append(unfinished("The observable is", epsilon))
    whole = Expectations.signed(*(np.array([constant + part]) for part in (value, low, high)))
    return result_of(record, delta, operator.paulis, terms, caveats, total=single(whole))


def result_of(
    record: Record,
    delta: float,
    paulis: PauliList,
    columns: Expectations,
    caveats: list[Caveat],
    **more: Any,
) -> Result:
    """Add the facts about the run to some rows."""
    question = record.question
    method = record.rounds[-1].method if record.rounds else "none"
    warnings = (*caveats, *waiting(record))
    facts = question.kind, question.qubits, method, record.queries, delta, question.calibrate
    return Result(*facts, paulis, columns, warnings, **more)


def _estimate(
    record: Record, paulis: PauliList, delta: float
) -> tuple[list[Reading], Expectations, list[Caveat]]:
    readings = read_rounds(record, paulis, delta)
    values = combine(readings, len(paulis), record.question.row_epsilon)
    return readings, values, diagnose(record, paulis, readings, values)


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
        message = f"Round {len(record.rounds)} still waits for {missing:,} shots."
        yield Caveat("round-not-full", message)
    if unused := record.unused():
        yield Caveat(
            "shots-unused",
            f"{unused:,} stored shots are left out: twirled circuits and input signs cancel bias "
            "only in the proportions that `pending` asks for.",
        )
