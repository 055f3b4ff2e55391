"""Cirq's results, live or saved."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from bellscope.errors import InputError, located
from bellscope.formats.shots.outcomes import from_array
from bellscope.formats.shots.registers import Registers, chosen, joined
from bellscope.formats.sources import expecting, first_item, is_a, is_cirq_json, load_cirq
from bellscope.runs.shots import Shots, row_bytes


def is_cirq_result(data: Any) -> bool:
    return is_cirq_json(data) or is_a(first_item(data), "cirq")


def from_cirq(data: Any, registers: Registers) -> Shots:
    with expecting("a Cirq result"):
        if isinstance(data, list):
            if len(data) > 1:
                raise InputError(f"the sweep holds {len(data)} circuits. Give one at a time")
            data = data[0]
        if is_cirq_json(data):
            _check_records(data)
            data = load_cirq(data)
        keys = chosen(list(data.records), registers, ordered=False)
        return joined([_from_key(key, data.records[key]) for key in keys])


def _check_records(data: Mapping[str, Any]) -> None:
    """Cirq's loader drops surplus digits, and makes an array of whatever type a file names."""
    for key, record in data.get("records", data.get("measurements", {})).items():
        size = row_bytes(int(np.prod(record["shape"])))
        whole = not record["binary"] or len(record["packed_digits"]) == 2 * size
        if not whole or np.dtype(record["dtype"]).kind not in "biu":
            raise InputError(
                f"key {key!r} is truncated, or does not match its shape and type. Save it again"
            )


def _from_key(key: str, record: Any) -> Shots:
    with located(f"key {key!r}"):
        if record.shape[1] != 1:
            raise InputError(
                f"it is used {record.shape[1]} times in the circuit. Give each measurement a key "
                "of its own"
            )
        return from_array(record[:, 0], "bits", None)
