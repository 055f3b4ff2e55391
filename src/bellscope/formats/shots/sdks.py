"""The results of Cirq and pytket, live or saved."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from bellscope.errors import InputError, located, require
from bellscope.formats.cirq_json import is_cirq_json, load_cirq
from bellscope.formats.shots.outcomes import NO_SHOTS, from_array, from_outcomes, needed_width
from bellscope.formats.shots.registers import Registers, chosen, joined, refuse_registers
from bellscope.formats.sources import expecting, is_a, is_whole
from bellscope.runs.shots import Shots, row_bytes


def from_cirq(data: Any, width: int | None, registers: Registers) -> Shots:
    with expecting("a Cirq result"):
        if isinstance(data, list) and data and (is_cirq_json(data) or is_a(data[0], "cirq")):
            if len(data) > 1:
                raise InputError(f"the sweep holds {len(data)} circuits. Give one at a time")
            data = data[0]
        if is_cirq_json(data):
            _check_cirq_records(data)
            data = load_cirq(data)
        if not is_a(data, "cirq"):
            refuse_registers(registers)
            return from_outcomes(data, "cirq", width)
        keys = chosen(list(data.records), registers, ordered=False)
        return joined([_from_cirq_key(key, data.records[key]) for key in keys])


def _check_cirq_records(data: Mapping[str, Any]) -> None:
    """Cirq's loader drops surplus digits, and makes an array of whatever type a file names."""
    for key, record in data.get("records", data.get("measurements", {})).items():
        size = row_bytes(int(np.prod(record["shape"])))
        whole = not record["binary"] or len(record["packed_digits"]) == 2 * size
        if not whole or np.dtype(record["dtype"]).kind not in "biu":
            raise InputError(
                f"key {key!r} is truncated, or does not match its shape and type. Save it again"
            )


def _from_cirq_key(key: str, record: Any) -> Shots:
    with located(f"key {key!r}"):
        if record.shape[1] != 1:
            raise InputError(
                f"it is used {record.shape[1]} times in the circuit. Give each measurement a key "
                "of its own"
            )
        return from_array(record[:, 0], "bits", None)


def from_pytket(data: Any, width: int | None, registers: Registers) -> Shots:
    saved = isinstance(data, Mapping) and "bits" in data
    if not saved and not is_a(data, "pytket"):
        refuse_registers(registers)
        return from_outcomes(data, "bits", width)
    results = require("pytket.backends.backendresult", "pytket")
    with expecting("a pytket result"):
        result = _load_pytket(results.BackendResult, data) if saved else data
        if not result.contains_measured_results:
            raise InputError(NO_SHOTS)
        bits = sorted(result.get_bitlist(), key=lambda bit: bit.index)
        names = chosen(sorted({bit.reg_name for bit in bits}), registers, ordered=False)
        wanted = [bit for name in names for bit in bits if bit.reg_name == name]
        try:
            return from_outcomes(result.get_shots(wanted), "bits", None)
        except results.InvalidResultType:
            return from_outcomes(result.get_counts(wanted), "bits", None)


def _load_pytket(result_class: Any, data: Mapping[str, Any]) -> Any:
    """pytket's loader trusts the widths, and keeps one count of an outcome listed twice."""
    width = needed_width(len(data["bits"]))
    counts = data.get("counts") or []
    tables = [entry["outcome"] for entry in counts] + ([data["shots"]] if "shots" in data else [])
    for table in tables:
        array = np.asarray(table["array"])
        if not array.size:
            raise InputError(NO_SHOTS)
        fits = table["width"] == width and array.shape[1:] == (row_bytes(width),)
        if not fits or array.dtype.kind != "i" or (array[:, -1] % (1 << -width % 8)).any():
            raise InputError(f"the shots do not match the {width} bits named. Save them again")
    if not all(is_whole(entry["count"]) and entry["count"] >= 0 for entry in counts):
        raise InputError("counts are whole numbers from 0 up. Give the raw counts")
    if len({str(entry["outcome"]["array"]) for entry in counts}) < len(counts):
        raise InputError("an outcome appears twice, so one count would be lost. Merge them")
    if len(set(map(str, data["bits"]))) < width:
        raise InputError("a bit is named twice. Save the result again")
    try:
        return result_class.from_dict(
            {k: data[k] for k in ("bits", "shots", "counts") if k in data}
        )
    except (RuntimeError, AssertionError) as error:
        raise ValueError(error) from None
