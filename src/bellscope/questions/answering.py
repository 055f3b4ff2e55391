"""What every answer says of its run, and the caveats that several questions share."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import TypeVar

import numpy as np

from bellscope.answers.result import Result
from bellscope.answers.systematics import explained
from bellscope.errors import InputError
from bellscope.estimators.caveats import Caveat, Contradiction
from bellscope.estimators.diagnostics import diagnose_calibration
from bellscope.estimators.expectations import Expectations
from bellscope.estimators.rows import Rows
from bellscope.estimators.small_twirl import TwirlRemainder
from bellscope.paulis.lists import PauliList
from bellscope.runs.record import Record

Answer = TypeVar("Answer", bound=Result)
UNFINISHED = "accuracy-not-reached"


def result_of(
    kind: type[Answer],
    record: Record,
    delta: float,
    paulis: PauliList,
    columns: Expectations,
    caveats: list[Caveat],
    causes: Iterable[str] = (),
) -> Answer:
    """Add the facts about the run to some rows, and the `causes` of their systematic errors."""
    setup, method = record.setup, record.rounds[-1].method if record.rounds else "none"
    warnings = (*caveats, *diagnose_calibration(record), *waiting(record))
    facts = setup.kind, setup.qubits, method, record.queries, delta, setup.calibrate
    systematics = explained([*causes, *(caveat.code for caveat in caveats)])
    found = kind(*facts, paulis, columns, warnings)
    return replace(found, systematics=systematics, imported=record.is_imported)


def result_of_rows(
    record: Record,
    delta: float,
    paulis: PauliList,
    rows: Rows,
    allowed: Contradiction,
    caveats: list[Caveat],
) -> Result:
    """The same for estimated rows, widened by what is `allowed` for contradictory shots."""
    if record.rounds and record.only_repeats:
        raise InputError(
            "these shots repeat the subject, which shows its errors and no single entry. Ask for "
            "--errors, or plan a run for the entries"
        )
    values = rows.values.widened(allowed.below, allowed.above) if allowed.caveats else rows.values
    values, causes = TwirlRemainder.of(record, paulis, values.value).on_rows(values, delta)
    caveats = [*allowed.caveats, *rows.caveats(), *caveats]
    found = result_of(Result, record, delta, paulis, values, caveats, {*rows.causes, *causes})
    return replace(found, assumed=rows.assumed)


def unfinished(what: str, epsilon: float) -> Caveat:
    return Caveat(
        UNFINISHED,
        f"{what} not yet within {epsilon:g}. If `bellscope pending` lists nothing, the run has "
        "used up --max-circuits; or all its rounds, since its shots are noisier or less steady "
        "than its plans foresaw.",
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
            "only in the proportions that `bellscope pending` asks for.",
        )
