"""The error rates that a device reports, and the qubits and couplers that are out of order."""

from collections.abc import Collection, Iterable, Sequence
from typing import Any

import numpy as np

from bellscope.arrays import Floats
from bellscope.backends.simulators.faults import Faults
from bellscope.errors import InputError

Faulty = Collection[tuple[int, ...]]
"""The qubits, alone or in pairs, that a backend flags as not operational."""

_DEAD = 0.5
"""IBM reports an error of 1 for a gate that is out of order. Half of that is chosen by hand."""
_UNREPORTED, _LEAST_ERROR = 0.5, 1e-4
"""Chosen by hand, so that a part with no figure is used last and no coupler is free."""
_PULSES = ("sx", "x")
_PULSES_TO_A_READOUT = 4
"""The pulses that a qubit gets for each readout: two layers of two, as a guess at a circuit."""


def faulty_parts(backend: Any) -> Faulty:
    """IBM's flags, which may be newer than the backend's target."""
    read = getattr(backend, "properties", None)
    properties = read() if callable(read) else None
    if properties is None or not hasattr(properties, "faulty_qubits"):
        return ()
    qubits = {(qubit,) for qubit in properties.faulty_qubits()}
    return qubits | {tuple(gate.qubits) for gate in properties.faulty_gates()}


def qubit_errors(target: Any, size: int, faulty: Faulty, chosen: Collection[int]) -> Floats:
    """The error of using each of the first `size` qubits, infinite for one to keep away from.

    The user's `chosen` qubits may have any error, as long as the device runs them.
    """
    pulses = [name for name in _PULSES if name in target]
    needed = [name for name in ("measure", *pulses) if name in target]
    readout = np.array([_worst_error(target, ["measure"], [(q,)]) for q in range(size)])
    pulse = np.array([_worst_error(target, pulses, [(q,)]) for q in range(size)])
    errors = _filled(readout) + _PULSES_TO_A_READOUT * _filled(pulse)
    for qubit in range(size):
        # The runtime leaves a faulty qubit's instructions out of the target.
        runs = (qubit,) not in faulty and all(_offers(target, name, qubit) for name in needed)
        if qubit in chosen and not runs:
            raise InputError(f"the device's qubit {qubit} is out of order. Choose another layout")
        if not runs or (qubit not in chosen and np.fmax(readout[qubit], pulse[qubit]) >= _DEAD):
            errors[qubit] = np.inf
    return errors


def coupler_errors(target: Any, faulty: Faulty, working_qubits: Collection[int]) -> Floats:
    """The error of the gate between each two qubits, 0 where no working coupler joins them."""
    pairs = sorted({(min(e), max(e)) for e in target.build_coupling_map().get_edges()})
    names = [name for name in target.operation_names if None not in target[name]]
    # Either direction may be compiled, so a coupler is as good as its worse one.
    reported = np.array([_worst_error(target, names, [(a, b), (b, a)]) for a, b in pairs])
    errors = np.zeros((target.num_qubits, target.num_qubits))
    for (a, b), stated, error in zip(pairs, reported, _filled(reported), strict=True):
        is_dead = stated >= _DEAD or (a, b) in faulty or (b, a) in faulty
        if not is_dead and a in working_qubits and b in working_qubits:
            errors[a, b] = errors[b, a] = max(error, _LEAST_ERROR)
    return errors


def reported_faults(target: Any, wires: int, layout: Sequence[int] | None) -> Faults | None:
    """The mean errors of the `layout`, or of the better qubits; None if the device reports none."""
    qubits = np.arange(target.num_qubits or 0) if layout is None else np.array(layout)
    readout = np.array([_worst_error(target, ["measure"], [(q,)]) for q in qubits.tolist()])
    working = np.flatnonzero(readout < _DEAD)
    if not len(working):
        return None
    if layout is None:
        # The best qubits are seldom neighbours, so a placement takes worse ones too.
        working = working[np.argsort(readout[working])][: max(2 * wires, len(working) // 2)]
    gate = 0.0
    if target.build_coupling_map() is not None:
        errors = coupler_errors(target, (), set(qubits[working].tolist()))
        # An average gate error of two qubits is 4/5 of the chance of a Pauli error.
        gate = 1.25 * float(np.median(errors[errors > 0])) if errors.any() else 0.0
    flip = float(readout[working].mean())
    return Faults(noise=gate, gate_error=gate, readout_error=(flip, flip))


def _offers(target: Any, name: str, qubit: int) -> bool:
    """The key None means every qubit. Aer runs Clifford circuits past the width that it states."""
    return None in target[name] or (qubit,) in target[name] or qubit >= target.num_qubits


def _worst_error(target: Any, names: Iterable[str], places: list[tuple[int, ...]]) -> float:
    """NaN where none is reported."""
    found = [target[name].get(qubits) for name in names if name in target for qubits in places]
    return max((p.error for p in found if p is not None and p.error is not None), default=np.nan)


def _filled(errors: Floats) -> Floats:
    is_missing = np.isnan(errors)
    return np.where(is_missing, 0.0 if is_missing.all() else _UNREPORTED, errors)
