"""Purity, Rényi-2 entropy and Bell magic from a run's shots."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from bellscope.answers import tables
from bellscope.answers.estimate import known
from bellscope.answers.systematics import explained
from bellscope.arrays import Floats
from bellscope.errors import InputError
from bellscope.estimators.caveats import Caveat
from bellscope.estimators.diagnostics import diagnose_calibration, diagnose_shots, out_of_range
from bellscope.estimators.local_purity import MAX_SUBSYSTEM
from bellscope.estimators.purity import Purities, bell_magic
from bellscope.estimators.rows import purity_shifts
from bellscope.questions.answering import waiting
from bellscope.questions.entropy.answer import Properties, Property
from bellscope.runs.record import Record
from bellscope.stats.bounded import Bounded
from bellscope.stats.independence import LEAST_DRAWS

_MAGIC_SHARE = 0.2
"""The part of delta for Bell magic. Chosen by hand: the purities matter more."""
_TOO_FEW_BASES = (
    "From one copy, a purity needs two shots of every Pauli on its qubits, or at least "
    f"{LEAST_DRAWS} bases drawn at random for each qubit. These are too few or too regular."
)


def properties_of(record: Record, subsystems: Sequence[Sequence[int]], delta: float) -> Properties:
    setup = record.setup
    if setup.traits.timed:
        raise InputError("these are properties of states and channels, not of a Hamiltonian")
    if any(b.inputs is not None for b in record.blocks):
        raise InputError("these properties are of the Choi state, which this run did not prepare")
    two_copy = any(b.copies == 2 and b.source == "subject" for b in record.blocks)
    largest = max(map(len, subsystems))
    if not two_copy and largest > MAX_SUBSYSTEM:
        raise InputError(
            f"one-copy shots give the purity of at most {MAX_SUBSYSTEM} qubits, not "
            f"{largest}. Choose some with --subsystem, or take two-copy shots"
        )
    for_magic = delta * _MAGIC_SHARE * two_copy
    alphas, rows = (delta - for_magic) * _shares(subsystems, two_copy), []
    warnings = [*diagnose_shots(record), *diagnose_calibration(record), *waiting(record)]
    causes: set[str] = set()
    purities, (shifts, contradictions) = Purities(record), purity_shifts(record, subsystems, delta)
    warnings += contradictions
    for subsystem, alpha, shift in zip(subsystems, alphas.tolist(), shifts.tolist(), strict=True):
        found, found_causes = purities.of(subsystem, alpha)
        causes, floor = causes | found_causes, 0.5 ** len(subsystem)
        if any(shift):
            found = found.widened_within(shift[0] * found.low, shift[1] * found.high, floor, 1)
        if found.value > 1 or found.value < floor:
            warnings.append(out_of_range(record, f"The purity of {tuple(subsystem)}", found.value))
        entropy = _entropy(found, len(subsystem))
        rows += [_row("purity", subsystem, found), _row("renyi2", subsystem, entropy)]
    if not two_copy and record.queries and any(row.value is None for row in rows):
        warnings.append(Caveat("too-few-bases", _TOO_FEW_BASES))
    if two_copy:
        magic = bell_magic(record, for_magic / len(record.rounds))
        rows.append(_row("bell_magic", range(setup.width), magic))
        if purities.of(range(setup.width), float(alphas[0]))[0].high < 1:
            message = "The state is mixed, which raises Bell magic too. It is given as measured."
            warnings.append(Caveat("mixed-magic", message))
    facts = setup.kind, setup.qubits, record.queries, delta, setup.calibrate
    systematics = explained([*causes, *(caveat.code for caveat in warnings)])
    correction = tables.correction(setup.calibrate, record.is_imported)
    return Properties(tuple(rows), *facts, tuple(warnings), systematics, correction)


def _shares(subsystems: Sequence[Sequence[int]], two_copy: bool) -> Floats:
    """Each one's part of delta. From one copy the large ones are far less sure, and get more."""
    needs = np.array([1.0 if two_copy else 3.0 ** len(qubits) for qubits in subsystems])
    return np.asarray((1 / len(needs) + needs / needs.sum()) / 2)


def _entropy(purity: Bounded, qubits: int) -> Bounded:
    """A purity that reads below its range gives the largest entropy there is."""
    floor = 0.5**qubits
    inside = purity.cut(max(purity.low, floor), max(purity.high, floor))
    return inside.mapped(lambda value: 0.0 - math.log2(value))


def _row(name: str, subsystem: Sequence[int], found: Bounded) -> Property:
    value, error = known(found.value), known(found.standard_error)
    return Property(name, tuple(subsystem), value, found.low, found.high, error, found.systematic)
