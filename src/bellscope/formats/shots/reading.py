"""Shots from other tools' files and objects, with bit k of each shot put in place k."""

from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import numpy as np

from bellscope.errors import InputError, located
from bellscope.formats.braket.results import is_braket_result
from bellscope.formats.shots import shadows
from bellscope.formats.shots.braket import from_braket
from bellscope.formats.shots.cirq import from_cirq, is_cirq_result
from bellscope.formats.shots.outcomes import Order, check_width, from_outcomes, needed_width
from bellscope.formats.shots.pytket import from_pytket, is_pytket_result
from bellscope.formats.shots.qiskit import from_qiskit
from bellscope.formats.shots.records.reading import as_records, from_records
from bellscope.formats.shots.registers import Registers, refuse_registers, stacked
from bellscope.formats.shots.stim import from_stim_array, from_stim_file
from bellscope.formats.shots.text import from_text
from bellscope.formats.sources import first_item, is_a, load, opened, path_of, shown
from bellscope.runs.shots import BasisShots, Readouts, Shots

_STIM_FORMATS = ("stim-01", "stim-b8", "stim-hits", "stim-dets", "stim-r8", "stim-ptb64")
SHOT_FORMATS = ("qiskit", "bits", *_STIM_FORMATS, "braket", "cirq", "pennylane", "pytket")
BASIS_FORMATS = (*SHOT_FORMATS, "shadow-text")

_READOUTS = 'give plain JSON or a dict of {prepared bits: counts}, as in {"0": {"0": 98, "1": 2}}'
_FORMAT_WITH_FIELD = {
    "results": "qiskit",
    "__type__": "qiskit",
    "cirq_type": "cirq",
    "measuredQubits": "braket",
    "bits": "pytket",
}


def read_shots(
    source: object,
    format: str | None = None,
    *,
    width: int | None = None,
    registers: Registers = None,
) -> Shots:
    """Read one circuit's shots from a path, an SDK's result, or bare counts, lists or arrays.

    `format` is needed unless the type of `source` tells it. `width` is the number of bits
    expected. `registers` picks and orders named registers, starting with the one that holds bit 0.
    """
    path = path_of(source)
    with nullcontext() if path is None else located(path):
        name = _format_of(source, format, SHOT_FORMATS)
        width = None if width is None else needed_width(width)
        return _read(path or source, name, width, registers)


def read_basis_shots(
    source: object,
    format: str | None = None,
    *,
    qubits: int | None = None,
    registers: Registers = None,
) -> BasisShots:
    """Read single-copy shots with their settings: records, `{basis: counts}` or a shadow.

    Position k of a basis or an input is qubit k. `format` gives the order of the outcomes alone.
    """
    with opened(source) as content:
        qubits = None if qubits is None else needed_width(qubits)
        data = as_records(content)
        is_bare = isinstance(data, str) or _is_shadow(data)
        if is_bare or format is not None or path_of(source):
            format = _format_of(content, format, BASIS_FORMATS)
        if is_bare:
            refuse_registers(registers)
        if format == "shadow-text":
            return shadows.from_shadow_text(data, qubits)
        if _is_shadow(data):
            if format != "pennylane":
                raise InputError("arrays are read as PennyLane's shadows. Use --format pennylane")
            return shadows.from_pennylane_shadow(data, qubits)

        def read(counts: Any, width: int | None) -> Shots:
            return _read(counts, _format_of(counts, format, SHOT_FORMATS), width, registers)

        return from_records(data, None if format is None else _order_of(format), qubits, read)


def _is_shadow(data: Any) -> bool:
    """A `ClassicalShadow`, or arrays of bits and recipes."""
    if isinstance(data, list | tuple):
        return len(data) == 2 and all(isinstance(part, list | np.ndarray) for part in data)
    return is_a(data, "pennylane") or (isinstance(data, np.ndarray) and data.dtype != object)


def _order_of(format: str) -> Order:
    return "qiskit" if format == "qiskit" else "cirq" if format == "cirq" else "bits"


def read_readouts(
    source: object, format: str | None, width: int, registers: Registers = None
) -> Readouts | None:
    """Read `{prepared bits: counts}`. The prepared bits are in the same order as the outcomes."""
    if source is None:
        return None
    path = path_of(source)
    with located("the calibration" if path is None else path):
        data = source if path is None else load(path)
        if not isinstance(data, Mapping) or not data:
            raise InputError(_READOUTS)
        # Formats that hold no counts all have bit k at position k.
        format = "bits" if format in (*_STIM_FORMATS, "shadow-text") else format
        prepared, parts = [], []
        for state, counts in data.items():
            if not isinstance(state, str) or isinstance(counts, str | int | float):
                raise InputError(_READOUTS)
            with located(f"prepared state {shown(state)}"):
                name = _format_of(counts, format, SHOT_FORMATS)
                order = "qiskit" if name == "qiskit" else "bits"
                prepared.append(_read({state: 1}, order, width, None).bits())
                # Braket's registers reorder qubits, which data and calibration must share.
                parts.append(_read(counts, name, width, registers if name == "braket" else None))
        return Readouts(np.vstack(prepared), *stacked(parts))


def _format_of(source: object, format: str | None, choices: Sequence[str]) -> str:
    listed = ", ".join(choices)
    if format is not None and format not in choices:
        raise InputError(f"these shots have no format {shown(format)}. Choose from {listed}")
    # A file's name tells nothing, and looking would cost a fifth of the time to read a small one.
    makers = () if isinstance(source, str | Path) else choices
    maker = next((name for name in makers if is_a(first_item(source), name)), None)
    if maker and format not in (None, maker):
        raise InputError(f"this object comes from {maker}, not {format}. Set the format to {maker}")
    name = maker or format
    if name is None:
        raise InputError(
            "tools order their bits differently, and nothing here says which one wrote these. "
            f"Give --format, one of {listed}"
        )
    return name


def _read(source: Any, format: str, width: int | None, registers: Registers) -> Shots:
    if format in _STIM_FORMATS:
        refuse_registers(registers)
        read = from_stim_file if isinstance(source, Path) else from_stim_array
        shots = read(source, format.removeprefix("stim-"), width)
    else:
        data = load(source) if isinstance(source, Path) else source
        shots = _from_data(data, format, width, registers)
    check_width(shots.width, width)
    return shots


def _from_data(data: Any, format: str, width: int | None, registers: Registers) -> Shots:
    if isinstance(data, dict):
        for field, maker in _FORMAT_WITH_FIELD.items():
            if field in data and maker != format:
                raise InputError(f"this looks like a result of {maker}. Use --format {maker}")
    if format == "qiskit" and not isinstance(data, str):
        return from_qiskit(data, width, registers)
    if format == "cirq" and is_cirq_result(data):
        return from_cirq(data, registers)
    if format == "braket" and is_braket_result(data):
        return from_braket(data, registers)
    if format == "pytket" and is_pytket_result(data):
        return from_pytket(data, registers)
    refuse_registers(registers)
    if isinstance(data, str):
        return from_text(data, "qiskit" if format == "qiskit" else "bits", width)
    return from_outcomes(data, _order_of(format), width)
