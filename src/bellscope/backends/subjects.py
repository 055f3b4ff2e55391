"""What goes into a plan's slot."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from bellscope.backends.simulators.limits import MAX_EXACT_QUBITS
from bellscope.circuits.gates import Circuit
from bellscope.errors import InputError, located
from bellscope.formats.circuits import read_subject
from bellscope.formats.paulis.operators import read_operator
from bellscope.formats.sources import is_a
from bellscope.paulis.dense import matrix_of_sum
from bellscope.paulis.lists import PauliSum
from bellscope.runs.setup import KINDS, Kind

Subject = Circuit | PauliSum | Callable[[float], Circuit]
"""A circuit; a Hamiltonian; or a function from a time to the circuit that evolves for it."""

_SDKS = ("qiskit", "cirq", "pennylane", "openfermion", "stim")


def read(
    source: object, kind: Kind, qubits: int | None, mapping: str | None = None
) -> tuple[Subject, int]:
    """The subject and its size, which must be `qubits` if that is given."""
    if not KINDS[kind].timed:
        circuit = read_subject(source, kind)
        return circuit, _sized(circuit, qubits).qubits
    if not callable(source) or any(is_a(source, sdk) for sdk in _SDKS):
        operator = read_operator(source, qubits, mapping=mapping)
        return operator.merged(), operator.paulis.qubits
    function: Callable[[float], Any] = source

    @cache
    def circuit_at(time: float) -> Circuit:
        with located(f"the circuit for time {time:g}"):
            return _sized(read_subject(function(time), "channel"), qubits)

    return circuit_at, qubits or circuit_at(0.1).qubits


def same(one: Subject, other: Subject | None) -> bool:
    if isinstance(one, PauliSum) and isinstance(other, PauliSum):
        return one.equals(other)
    return one == other


def norm_bound(operator: PauliSum) -> float:
    """What a simulation tells the learner of its subject: an upper bound on the norm, rounded."""
    operator = operator.split()[1]
    if operator.paulis.qubits > MAX_EXACT_QUBITS:
        norm = float(np.abs(operator.coefficients).sum())
    else:
        norm = float(np.abs(np.linalg.eigvalsh(matrix_of_sum(operator))).max())
    step = 10.0 ** np.floor(np.log10(norm or 10) - 1)
    return float(f"{(norm // step + 1) * step:.2g}")


def circuit_at(subject: Subject | None, time: float | None) -> Circuit | None:
    """The gates for a slot; None where there are none to give."""
    if callable(subject):
        return None if time is None else subject(time)
    return subject if isinstance(subject, Circuit) else None


def needed(subject: Subject | None) -> Subject:
    """The subject, for a back end that cannot run without it."""
    if subject is None:
        raise InputError(
            "this run does not hold its subject, so bellscope cannot run it. Give the subject with "
            "--subject, or run the circuits of `bellscope pending` yourself and `bellscope add` "
            "the results"
        )
    return subject


def for_device(subject: Subject | None) -> Circuit | Callable[[float], Circuit]:
    subject = needed(subject)
    if isinstance(subject, PauliSum):
        raise InputError("a device needs gates: give a function from a time to a circuit")
    return subject


def _sized(circuit: Circuit, qubits: int | None) -> Circuit:
    if qubits not in (None, circuit.qubits):
        raise InputError(f"the subject has {circuit.qubits} qubits, but the question has {qubits}")
    return circuit
