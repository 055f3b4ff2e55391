"""Purity, Rényi-2 entropy and Bell magic from a run's shots."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from bellscope.answers import tables
from bellscope.answers.estimate import known
from bellscope.answers.systematics import Systematic, explained
from bellscope.errors import InputError
from bellscope.estimators.calibration.model import COPIES
from bellscope.estimators.caveats import NO_SIGNAL, Caveat
from bellscope.estimators.diagnostics import diagnose_calibration, diagnose_shots, out_of_range
from bellscope.estimators.local_purity import MAX_SUBSYSTEM
from bellscope.estimators.purity import Purities, bell_magic, delta_shares, renyi2
from bellscope.estimators.rows import purity_shifts
from bellscope.methods.entropy.random_bases import RandomBases
from bellscope.questions.answering import waiting
from bellscope.questions.entropy.answer import MAGIC, PURITY, RENYI2, Properties, Property
from bellscope.runs.record import Record
from bellscope.stats.bounded import Bounded
from bellscope.stats.independence import LEAST_DRAWS

_MAGIC_SHARE = 0.2
"""The part of delta for Bell magic. Chosen by hand: the purities matter more."""
_TOO_FEW_BASES = (
    "From one copy, a purity needs two shots of every Pauli on its qubits, or at least "
    f"{LEAST_DRAWS} bases drawn at random for each qubit. These are too few or too regular."
)
_TOO_FAINT = (
    "A purity is unknown because its calibration shows no signal. Take more shots, or use better "
    "qubits."
)
_CURE_FOR_COPIES = (
    f"Promise --equal-copies, or for up to {MAX_SUBSYSTEM} qubits plan --entropy with "
    f"--method {RandomBases.name}, so that no round takes two copies."
)


class Entropies(NamedTuple):
    """The lists of numbers have one for each subsystem."""

    purities: list[Bounded]
    entropies: list[Bounded]
    caveats: list[Caveat]
    systematics: tuple[Systematic, ...]


def estimate_entropies(
    record: Record, subsystems: Sequence[Sequence[int]], delta: float, flag: str
) -> Entropies:
    """With intervals that hold together. `flag` is the option that named the subsystems."""
    _check_shots(record, max(map(len, subsystems)), flag)
    two_copy, purities = has_bell_shots(record), Purities(record)
    shifts, contradictions = purity_shifts(record, subsystems, delta)
    caveats, found, causes = [*diagnose_shots(record), *contradictions], [], set[str]()
    alphas = delta * delta_shares(subsystems, two_copy)
    for subsystem, alpha, shift in zip(subsystems, alphas.tolist(), shifts.tolist(), strict=True):
        purity, own_causes = purities.of(subsystem, alpha)
        causes, floor = causes | own_causes, 0.5 ** len(subsystem)
        if any(shift):
            purity = purity.widened_within(shift[0] * purity.low, shift[1] * purity.high, floor, 1)
        if purity.value > 1 or purity.value < floor:
            caveats.append(out_of_range(record, f"The purity of {tuple(subsystem)}", purity.value))
        found.append(purity)
    if any(math.isnan(purity.value) for purity in found):
        if NO_SIGNAL in causes:
            caveats.append(Caveat(NO_SIGNAL, _TOO_FAINT))
        elif record.queries and not two_copy:
            caveats.append(Caveat("too-few-bases", _TOO_FEW_BASES))
    systematics = tuple(
        replace(source, cure=_CURE_FOR_COPIES) if source.code == COPIES else source
        for source in explained([*causes, *(caveat.code for caveat in caveats)])
    )
    return Entropies(found, list(map(renyi2, found, map(len, subsystems))), caveats, systematics)


def properties_of(record: Record, subsystems: Sequence[Sequence[int]], delta: float) -> Properties:
    setup, whole, rows = record.setup, range(record.setup.width), []
    for_magic = delta * _MAGIC_SHARE * has_bell_shots(record)
    found = estimate_entropies(record, subsystems, delta - for_magic, "--subsystem")
    for subsystem, purity, entropy in zip(subsystems, found.purities, found.entropies, strict=True):
        rows.append(_row(PURITY, subsystem, purity, setup.calibrate))
        rows.append(_row(RENYI2, subsystem, entropy, setup.calibrate))
    warnings = [*found.caveats, *diagnose_calibration(record), *waiting(record)]
    correction = tables.correction(setup.calibrate, record.is_imported)
    if for_magic:
        rows.append(_row(MAGIC, whole, bell_magic(record, for_magic / len(record.rounds)), False))
        if Purities(record).of(whole, (delta - for_magic) / len(subsystems))[0].high < 1:
            message = "The state is mixed, which raises Bell magic too. It is given as measured."
            warnings.append(Caveat("mixed-magic", message))
    facts = setup.kind, setup.qubits, record.queries, delta, setup.calibrate
    return Properties(tuple(rows), *facts, tuple(warnings), found.systematics, correction)


def has_bell_shots(record: Record) -> bool:
    return any(block.copies == 2 and block.source == "subject" for block in record.blocks)


def _check_shots(record: Record, largest: int, flag: str) -> None:
    if record.setup.traits.timed:
        raise InputError("these are properties of states and channels, not of a Hamiltonian")
    if any(block.inputs is not None or block.repeats for block in record.blocks):
        raise InputError("these properties are of the Choi state, which this run did not prepare")
    if largest > MAX_SUBSYSTEM and not has_bell_shots(record):
        raise InputError(
            f"one-copy shots give the purity of at most {MAX_SUBSYSTEM} qubits, not "
            f"{largest}. Choose some with {flag}, or take two-copy shots"
        )


def _row(name: str, subsystem: Sequence[int], found: Bounded, calibrated: bool) -> Property:
    numbers = known(found.value), found.low, found.high, known(found.standard_error)
    return Property(name, tuple(subsystem), *numbers, found.systematic, calibrated)
