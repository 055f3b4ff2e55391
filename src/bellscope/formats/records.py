"""Records of one-copy circuits, each a setting with its counts: from JSON, tables and Python."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from bellscope.errors import InputError, located
from bellscope.formats import records_qiskit
from bellscope.formats.outcomes import NO_SHOTS, Order, check_width, repeated
from bellscope.formats.settings import Setting, collected, read_axes, read_basis, read_input
from bellscope.formats.shots_tables import SHOT_NAMES, outcomes_of
from bellscope.formats.sources import is_whole, shown
from bellscope.formats.tables import Table, read_table
from bellscope.runs.shots import BasisShots, Shots, check_size

ReadShots = Callable[[Any, int | None], Shots]
"""Turns one circuit's counts or result into shots, given their width if that is known."""

_EXAMPLE = '[{"basis": "XZ", "counts": {"01": 7}}]'
_COLUMNS = SHOT_NAMES | {
    "basis": "bases setting measurementbasis measbasis pauli",
    "input": "inputstate initialstate preparation prep",
    "time": "t",
    "depth": "",
}
_KEYS = {"basis", "unitaries", "input", "counts", "shots"}
_NOTES = {"id", "name", "note", "comment", "index", "date", "timestamp", "job_id", "backend"}


def from_data(data: Any, order: Order | None, qubits: int | None, read: ReadShots) -> BasisShots:
    """Records, a table of them, or `{basis: counts}`. `order` is None if no format was named."""
    if isinstance(data, str):
        return _gathered(_from_table(data, order or "bits", qubits))
    if isinstance(data, Mapping) and "counts" not in data:
        items: Iterable[tuple[str, Any]] = (
            (f"basis {shown(basis)}", {"basis": basis, "counts": counts})
            for basis, counts in data.items()
        )
    elif isinstance(data, Iterable) and not isinstance(data, bytes):
        records = records_qiskit.out_of_batch([data] if isinstance(data, Mapping) else list(data))
        items = ((f"record {number}", record) for number, record in enumerate(records, 1))
    else:
        raise InputError(f"{shown(data)} is not records. Give a file, or a list like {_EXAMPLE}")
    return _gathered(_from_records(list(items), order, qubits, read))


def _gathered(found: Iterable[tuple[Setting, Shots]]) -> BasisShots:
    settings, parts, total = [], [], 0
    for setting, shots in found:
        total += len(shots)
        check_size(total, shots.width)
        settings.append(setting)
        parts.append(shots)
    if not parts:
        raise InputError(NO_SHOTS)
    return collected(settings, parts)


def _from_records(
    items: list[tuple[str, Any]], order: Order | None, qubits: int | None, read: ReadShots
) -> Iterator[tuple[Setting, Shots]]:
    six_inputs = records_qiskit.has_six_inputs(record for _, record in items)
    for place, record in items:
        with located(place):
            if not isinstance(record, Mapping):
                raise InputError(f"{shown(record)} is not a record. Give a list like {_EXAMPLE}")
            if records_qiskit.is_tomography(record):
                setting, shots = records_qiskit.from_tomography(record, order, six_inputs)
                check_width(shots.width, qubits)
            else:
                setting, shots = _from_record(record, qubits, read)
            qubits = shots.width
            _check_input(setting, qubits)
        yield setting, shots


def _from_record(
    record: Mapping[Any, Any], qubits: int | None, read: ReadShots
) -> tuple[Setting, Shots]:
    fields = {str(key).lower(): value for key, value in record.items() if value is not None}
    _refuse_other_kinds(fields)
    if unknown := fields.keys() - _KEYS - _NOTES:
        raise InputError(
            f"the key {shown(min(unknown))} is not understood, and could change what the others "
            f"mean. Use {', '.join(sorted(_KEYS))}; or note, to have it ignored"
        )
    if ("basis" in fields) == ("unitaries" in fields):
        raise InputError(
            'give either "basis", such as "XZY" or "random" if it was not recorded, or "unitaries"'
        )
    if isinstance(fields.get("counts", 0), str | int | float):
        raise InputError('it has no counts. Give them as in {"01": 7}, or as {basis: counts}')
    if "basis" in fields:
        setting = Setting(read_basis(fields["basis"], qubits))
    else:
        setting = Setting(axes=read_axes(fields["unitaries"]))
    shots = read(fields["counts"], setting.width or qubits)
    check_width(shots.width, qubits)
    stated = fields.get("shots", len(shots))
    if not (is_whole(stated) or isinstance(stated, float)) or stated != len(shots):
        raise InputError(f"it says {shown(stated)} shots, but its counts sum to {len(shots):,}")
    return replace(setting, input=read_input(fields["input"]) if "input" in fields else None), shots


def _refuse_other_kinds(fields: Mapping[str, Any] | Table) -> None:
    for name in ("time", "depth"):
        if name in fields:
            raise InputError(
                f"records with a {name} are not read yet, and pooling them would be wrong. "
                f"Import those of one {name}, without that column or key"
            )


def _check_input(setting: Setting, qubits: int) -> None:
    if setting.input is not None and len(setting.input) != qubits:
        raise InputError(
            f"the input {shown(setting.input)} is not of {qubits} qubits, as its outcomes are. "
            "If a spreadsheet dropped leading zeros, save the column as text"
        )


def _from_table(text: str, order: Order, qubits: int | None) -> Iterator[tuple[Setting, Shots]]:
    """One outcome a row. The rows of a setting need not be neighbours."""
    table = read_table(text, _COLUMNS, "outcome")
    if table is None or "basis" not in table:
        raise InputError(
            "this is neither JSON nor a table whose first row names the columns. Name them basis, "
            "outcome and count, and for a channel input"
        )
    _refuse_other_kinds(table)
    if "probability" in table and "count" not in table:
        raise InputError("probabilities do not tell how many shots there were. Give the raw counts")
    labels = _labels(table, "basis")
    inputs = _labels(table, "input") if "input" in table else [None] * len(labels)
    groups: dict[tuple[str, str | None], list[int]] = {}
    for row, key in enumerate(zip(labels, inputs, strict=True)):
        groups.setdefault(key, []).append(row)
    settings = []
    for (basis, state), rows in groups.items():
        with located(f"line {table.lines[rows[0]]}"):
            setting = Setting(
                read_basis(basis, qubits), None, None if state is None else read_input(state)
            )
        settings.append(setting)
        qubits = qubits or setting.width
    keys, shots = outcomes_of(table, order, qubits)
    check_width(shots.width, qubits)
    counts = table.counts("count") if "count" in table else [1] * len(keys)
    for setting, rows in zip(settings, groups.values(), strict=True):
        with located(f"line {table.lines[rows[0]]}"):
            _check_input(setting, shots.width)
            own = Shots(shots.packed[np.array(rows)], shots.width)
            own = repeated(own, [keys[row] for row in rows], [counts[row] for row in rows])
        yield setting, own


def _labels(table: Table, name: str) -> list[str]:
    """A column of labels, or the labels that a column for each qubit spells."""
    if name not in table.by_qubit:
        return [cell for _, cell in table.cells(name)]
    columns = [cells for _, cells in sorted(table.by_qubit[name].items())]
    return list(map("".join, zip(*columns, strict=True)))
