"""Records of one-copy circuits, each a setting with its counts: from JSON, tables and Python."""

import csv
import io
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any

from bellscope.errors import InputError, located
from bellscope.formats.shots.outcomes import Order, check_width
from bellscope.formats.shots.records import qiskit_experiments
from bellscope.formats.shots.records.settings import (
    Setting,
    collected,
    read_axes,
    read_basis,
    read_depth,
    read_input,
    read_time,
)
from bellscope.formats.shots.records.tables import from_table
from bellscope.formats.sources import is_a, is_whole, shown
from bellscope.runs.shots import BasisShots, Shots

ReadShots = Callable[[Any, int | None], Shots]
"""Reads shots from one circuit's counts or result, given their width if that is known."""

_EXAMPLE = '[{"basis": "XZ", "counts": {"01": 7}}]'
_KEYS = {"basis", "unitaries", "input", "time", "depth", "counts", "shots"}
_NOTES = {"id", "name", "note", "comment", "index", "date", "timestamp", "job_id", "backend"}


def as_records(data: Any) -> Any:
    """The records inside another tool's object. A table, in whatever form, becomes its text."""
    if is_a(data, "qiskit_experiments", "ExperimentData"):
        return qiskit_experiments.records_of(data)
    if is_a(data, "pandas", "DataFrame"):
        if "counts" not in data or data["counts"].dtype != object:
            return data.to_csv(index=data.index.dtype.kind != "i")
        data = data.to_dict("records")
    rows = data if isinstance(data, list) else []
    if not rows or not all(isinstance(row, Mapping) and "outcome" in row for row in rows):
        return data
    text = io.StringIO()
    writer = csv.DictWriter(text, list(dict.fromkeys(key for row in rows for key in row)))
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue()


def from_records(data: Any, order: Order | None, qubits: int | None, read: ReadShots) -> BasisShots:
    """Records, a table of them, or `{basis: counts}`. `order` is None if no format was named."""
    if isinstance(data, str):
        return collected(from_table(data, order or "bits", qubits))
    if isinstance(data, Mapping) and "counts" not in data:
        items = [(f"basis {shown(key)}", {"basis": key, "counts": data[key]}) for key in data]
    elif isinstance(data, Iterable) and not isinstance(data, bytes):
        listed = [data] if isinstance(data, Mapping) else list(data)
        records = qiskit_experiments.out_of_batch(listed)
        items = [(f"record {number}", record) for number, record in enumerate(records, 1)]
    else:
        raise InputError(f"{shown(data)} is not records. Give a file, or a list like {_EXAMPLE}")
    return collected(_from_items(items, order, qubits, read))


def _from_items(
    items: list[tuple[str, Any]], order: Order | None, qubits: int | None, read: ReadShots
) -> Iterator[tuple[Setting, Shots]]:
    six_inputs = qiskit_experiments.has_six_inputs(record for _, record in items)
    for place, record in items:
        with located(place):
            if not isinstance(record, Mapping):
                raise InputError(f"{shown(record)} is not a record. Give a list like {_EXAMPLE}")
            if qiskit_experiments.is_tomography(record):
                setting, shots = qiskit_experiments.from_tomography(record, order, six_inputs)
            else:
                setting, shots = _from_record(record, qubits, read)
            check_width(shots.width, qubits)
            qubits = shots.width
            setting.check_input(qubits)
        yield setting, shots


def _from_record(
    record: Mapping[Any, Any], qubits: int | None, read: ReadShots
) -> tuple[Setting, Shots]:
    fields = {str(key).lower(): value for key, value in record.items() if value is not None}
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
    stated = fields.get("shots", len(shots))
    if not (is_whole(stated) or isinstance(stated, float)) or stated != len(shots):
        raise InputError(f"it says {shown(stated)} shots, but its counts sum to {len(shots):,}")
    state = read_input(fields["input"]) if "input" in fields else None
    depth = read_depth(fields["depth"]) if "depth" in fields else None
    time = read_time(fields["time"]) if "time" in fields else None
    return replace(setting, input=state, depth=depth, time=time), shots
