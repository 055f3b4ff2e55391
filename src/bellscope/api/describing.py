"""Facts about a run, for reports: its question, its calibration and its subject."""

from dataclasses import fields
from typing import Any

import numpy as np

from bellscope.backends.subjects import Subject
from bellscope.circuits.gates import Circuit
from bellscope.estimators.calibration.model import Calibration
from bellscope.formats import circuit_export
from bellscope.paulis.lists import PauliList, PauliSum
from bellscope.runs.record import Record


def options_of(record: Record) -> dict[str, Any]:
    """The question's settings that are plain values, and what it asks for in words."""
    question = record.setup
    values = {field.name: getattr(question, field.name) for field in fields(question)}
    plain = {
        k: v for k, v in values.items() if isinstance(v, str | int | float) and k != "everything"
    }
    if not question.asks:
        return {
            "kind": question.kind,
            "qubits": question.qubits,
            "asks": "nothing: it was imported",
        }
    asks = ["all values"] * question.everything + ["the fidelity to a gate or state"] * (
        question.intended is not None
    )
    if question.listed is not None and (question.intended is None or question.lists_rows):
        what = "rows" if question.coefficients is None else "terms of observables"
        asks.insert(0, f"{len(question.listed):,} {what}")
    return {"asks": " and ".join(asks) or "what is large"} | plain


def calibration_of(record: Record) -> list[dict[str, Any]]:
    """What the latest calibrations left of each wire's signal, with intervals of 95% each."""
    width, rows = record.setup.width, []
    singles = PauliList.one_qubit(width)
    for copies, name in ((1, "one copy"), (2, "two copies")):
        rounds = [j for j in range(len(record.rounds)) if Calibration(record, j).covers(copies)]
        if not rounds:
            continue
        latest = Calibration(record, rounds[-1])
        attenuation = latest.two_copies(singles) if copies == 2 else latest.local(singles)
        factor, (below, above) = attenuation.at(0.05), attenuation.range
        if not factor.low.any():
            continue
        ends = factor.low * np.exp(-below), np.minimum(factor.high * np.exp(above), 1)
        worst = 3 * np.arange(width) + factor.value.reshape(-1, 3).argmin(axis=1)
        rows += [
            {"measurement": name, "qubit": qubit, "round": rounds[-1] + 1}
            | {"value": float(factor.value[j]), "low": float(ends[0][j]), "high": float(ends[1][j])}
            for qubit, j in enumerate(worst)
        ]
    return rows


def subject_text(subject: Subject | None) -> str | None:
    """The subject as a file that bellscope reads, where it can be written."""
    if isinstance(subject, PauliSum):
        terms = zip(subject.coefficients.tolist(), subject.paulis.labels(), strict=True)
        return "\n".join(f"{size!r} {label}" for size, label in terms)
    writable = isinstance(subject, Circuit) and circuit_export.can_write(subject)
    return circuit_export.to_qasm2(subject) if writable and isinstance(subject, Circuit) else None
