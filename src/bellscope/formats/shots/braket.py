"""Shots from Amazon Braket's results, with each column given to the right bit."""

import re
from dataclasses import replace
from typing import Any

import numpy as np

from bellscope.errors import InputError
from bellscope.formats.braket.results import (
    Executable,
    executables_of,
    is_braket_result,
    without_failures,
)
from bellscope.formats.shots.outcomes import NO_SHOTS, from_outcomes
from bellscope.formats.shots.registers import Registers, chosen, refuse_registers, selected
from bellscope.formats.sources import expecting, is_whole, shown
from bellscope.runs.shots import Shots, check_size

_BIT = r"\[(?P<bit>\d+)\]"
_MEASURE = r"measure\s+(?:\$|\w+\[)(?P<qubit>\d+)\]?"
_MEASUREMENTS = re.compile(rf"{_BIT}\s*=\s*{_MEASURE}"), re.compile(rf"{_MEASURE}\s*->\s*\w+{_BIT}")


def from_braket(data: Any, width: int | None, registers: Registers) -> Shots:
    """One circuit's shots: a task's, one entry of a program set, or bare counts."""
    if not is_braket_result(data):
        refuse_registers(registers)
        return from_outcomes(data, "bits", width)
    with expecting("a Braket result"):
        executables = executables_of(data)
        names = {executable.circuit_id for executable in executables}
        if len(executables) > 1 and (len(names) > 1 or None in names):
            raise InputError(
                f"the program set holds {len(executables)} circuits. Give one at a time, as in "
                "result[0]. A set of a run's pending circuits goes whole to `add`"
            )
        parts = [_shots(executable, registers) for executable in without_failures(executables)]
    if len({part.width for part in parts}) > 1:
        raise InputError("repeats of one circuit have different widths. Save the result again")
    check_size(sum(map(len, parts)), parts[0].width)
    return replace(parts[0], packed=np.vstack([part.packed for part in parts]), circuit=names.pop())


def _shots(executable: Executable, registers: Registers) -> Shots:
    rows, qubits = executable.measurements, executable.measured_qubits
    shots = from_outcomes(
        _counts(executable) if rows is None or not len(rows) else rows, "bits", None
    )
    if qubits is None or len(qubits) != shots.width or not all(map(is_whole, qubits)):
        raise InputError(
            f"measuredQubits is {shown(qubits)}, but the shots have {shots.width} bits. "
            "Save the result again"
        )
    columns = [int(qubit) for qubit in qubits]
    if registers is None:
        registers = list(map(str, _qubit_of_each_bit(executable, columns)))
    names = list(map(str, columns))
    column_of = {name: column for column, name in enumerate(names)}
    return selected(shots, [column_of[name] for name in chosen(names, registers, ordered=False)])


def _counts(executable: Executable) -> dict[str, int]:
    """Some devices return each outcome's share of the shots in place of the shots."""
    shares, total = executable.probabilities, executable.shots
    if not shares:
        raise InputError(NO_SHOTS)
    if total is None:
        raise InputError(
            "the result has only probabilities, and not the number of shots. Give its "
            "program's entry, as in result[0], or the result of the whole task"
        )
    counts = {key: round(float(share) * total) for key, share in shares.items()}
    rounding = max(abs(float(shares[key]) * total - count) for key, count in counts.items())
    if sum(counts.values()) != total or rounding > 0.05:
        raise InputError(
            f"the result has only probabilities, and they are not counts out of {total} shots. "
            "Ask the device for raw shots, without debiasing or sharpening"
        )
    return counts


def _qubit_of_each_bit(executable: Executable, columns: list[int]) -> list[int]:
    """Bit k may mean the k-th qubit, column or classical bit. Only our own programs say which."""
    assigned = {
        int(match["bit"]): int(match["qubit"])
        for pattern in _MEASUREMENTS
        for match in pattern.finditer(executable.source)
    }
    by_bit, rising = [assigned[bit] for bit in sorted(assigned)], sorted(columns)
    if by_bit and executable.circuit_id:
        if not set(by_bit) <= set(columns):
            raise InputError(
                f"the program measures qubits {shown(by_bit)}, but the result has those of "
                f"{shown(columns)}. Name the result's qubit for each wire with --registers"
            )
        return by_bit
    measured = by_bit if columns == rising and sorted(by_bit) == rising else columns
    if measured != rising:
        as_measured, by_number = (",".join(map(str, order)) for order in (measured, rising))
        raise InputError(
            f"the qubits were measured in the order {as_measured}, and a basis or a Pauli may "
            "follow that or the qubits' numbers. Name the qubits in your order: "
            f"--registers {as_measured} or --registers {by_number}"
        )
    return rising
