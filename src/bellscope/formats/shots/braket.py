"""Shots from Amazon Braket's results, with each column given to the right bit."""

import re
from dataclasses import replace
from typing import Any

from bellscope.errors import InputError
from bellscope.formats.braket.results import Executable, executables_of, without_failures
from bellscope.formats.shots.outcomes import NO_SHOTS, from_outcomes
from bellscope.formats.shots.registers import Registers, chosen, selected, stacked
from bellscope.formats.sources import expecting, is_whole, shown
from bellscope.runs.shots import Shots, check_size

_MAX_ROUNDING = 0.05  # In shots. Chosen by hand: rounded shares pass, and mitigated ones do not.
_BIT = r"\[(?P<bit>\d+)\]"
_MEASURE = r"measure\s+(?:\$|\w+\[)(?P<qubit>\d+)\]?"
_MEASUREMENTS = re.compile(rf"{_BIT}\s*=\s*{_MEASURE}"), re.compile(rf"{_MEASURE}\s*->\s*\w+{_BIT}")


def from_braket(data: Any, registers: Registers) -> Shots:
    """One circuit's shots: a task's, or those of one entry of a program set."""
    with expecting("a Braket result"):
        executables = executables_of(data)
        names = {executable.circuit_id for executable in executables}
        if len(executables) > 1 and (len(names) > 1 or None in names):
            raise InputError(
                f"the program set holds {len(executables)} circuits. Give one at a time, as in "
                "result[0]. A set of a run's pending circuits goes whole to `bellscope add`"
            )
        parts = [_shots(executable, registers) for executable in without_failures(executables)]
    if len({part.width for part in parts}) > 1:
        raise InputError("repeats of one circuit have different widths. Save the result again")
    check_size(sum(map(len, parts)), parts[0].width)
    return replace(stacked(parts)[1], circuit=names.pop())


def _shots(executable: Executable, registers: Registers) -> Shots:
    rows, qubits = executable.measurements, executable.measured_qubits
    outcomes = _counts(executable) if rows is None or not len(rows) else rows
    shots = from_outcomes(outcomes, "bits", None)
    if qubits is None or len(qubits) != shots.width or not all(map(is_whole, qubits)):
        raise InputError(
            f"measuredQubits is {shown(qubits)}, but the shots have {shots.width} bits. "
            "Save the result again"
        )
    columns = [int(qubit) for qubit in qubits]
    if registers is None:
        registers = list(map(str, _qubit_of_each_bit(executable, columns)))
    names = list(map(str, columns))
    return selected(shots, [names.index(name) for name in chosen(names, registers, ordered=False)])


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
    if sum(counts.values()) != total or rounding > _MAX_ROUNDING:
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
