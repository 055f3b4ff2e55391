"""Qiskit's results, live or saved.

Saved runtime results are decoded here: `RuntimeDecoder` imports the classes that a file names,
and follows the order of a dictionary where `field_names` holds the true order of the registers.
"""

import base64
import math
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from bellscope.arrays import Array
from bellscope.errors import InputError, located
from bellscope.formats.shots.outcomes import from_outcomes, from_packed, needed_width
from bellscope.formats.shots.registers import Registers, chosen, joined, refuse_registers, selected
from bellscope.formats.sources import expecting, first_item, is_a, parse_npy
from bellscope.runs.shots import Shots, check_size

MAX_INFLATED_BYTES = 1 << 28  # Chosen by hand, so that a small file cannot fill the memory.

_NOT_BITS = "this is not measured bits. Run a Sampler with classified (level 2) measurements"


def from_qiskit(data: Any, width: int | None, registers: Registers) -> Shots:
    with expecting("a Qiskit result"):
        if is_a(data, "qiskit", "Result"):
            return _from_experiment(_only(data.results).to_dict(), width, registers)
        if isinstance(data, Mapping) and "results" in data:
            return _from_experiment(_only(data["results"]), width, registers)
        if _is(data, "PrimitiveResult"):
            data = _field(data, "pub_results") if _saved_type(data) else list(data)
            return _from_pub(_only(data), registers)
        if _is(first_item(data), "PubResult", "SamplerPubResult"):
            return _from_pub(_only(data) if isinstance(data, list | tuple) else data, registers)
        if _is(data, "DataBin"):
            return _from_data_bin(data, registers)
        refuse_registers(registers)
        return _from_unnamed(data, width)


def _saved_type(data: Any) -> Any:
    return data.get("__type__") if isinstance(data, dict) else None


def _is(data: Any, *names: str) -> bool:
    return _saved_type(data) in names or is_a(data, "qiskit", *names)


def _field(data: Any, name: str) -> Any:
    """A field of a live object, or of its saved form."""
    return getattr(data, name) if _saved_type(data) is None else data["__value__"][name]


def _only(results: Sequence[Any]) -> Any:
    if len(results) != 1:
        raise InputError(
            f"the result holds {len(results)} circuits. Give one at a time: result[i] of a "
            "Sampler's result or result.get_counts(i), each in a file of its own"
        )
    return results[0]


def _named(shots: Shots, name: object) -> Shots:
    return replace(shots, circuit=name) if isinstance(name, str) and name else shots


def _from_unnamed(data: Any, width: int | None) -> Shots:
    if _is(data, "BitArray"):
        return _from_bit_array(data)
    if _saved_type(data) is not None:
        raise InputError(_NOT_BITS)
    if isinstance(data, np.ndarray) and data.dtype == np.uint8:
        return from_packed(_one_setting(data)[..., ::-1], needed_width(width))
    if is_a(data, "qiskit", "Counts") and data.hex_raw and not data.memory_slots:
        # Its own keys lack their leading zeros.
        data = data.int_raw
    elif isinstance(data, list) and data and isinstance(data[0], Mapping):
        data = _only(data)
    return from_outcomes(data, "qiskit", width)


def _from_experiment(result: Mapping[str, Any], width: int | None, registers: Registers) -> Shots:
    if not result.get("success", True):
        raise InputError(f"the job failed (status: {result.get('status')}). Run it again")
    header, data = result.get("header") or {}, result["data"]
    outcomes = data.get("counts") or data.get("memory")
    if outcomes is None or result.get("meas_level", 2) != 2:
        raise InputError(_NOT_BITS)
    shots = from_outcomes(outcomes, "qiskit", header.get("memory_slots", width))
    if registers is not None:
        sizes = header.get("creg_sizes") or []
        if sum(needed_width(size) for _, size in sizes) != shots.width:
            raise InputError("the header does not name every bit. Leave out --registers")
        owners = [name for name, size in sizes for _ in range(size)]
        names = chosen([name for name, _ in sizes], registers, ordered=True)
        shots = selected(shots, [k for name in names for k, o in enumerate(owners) if o == name])
    return _named(shots, header.get("name"))


def _from_pub(pub: Any, registers: Registers) -> Shots:
    metadata = (_field(pub, "metadata") or {}).get("circuit_metadata") or {}
    return _named(_from_data_bin(_field(pub, "data"), registers), metadata.get("bellscope"))


def _from_data_bin(data: Any, registers: Registers) -> Shots:
    if _saved_type(data) is None:
        names, arrays = list(data), data
    else:
        names, arrays = _field(data, "field_names"), _field(data, "fields")
    parts = []
    for name in chosen(names, registers, ordered=True):
        with located(f"register {name!r}"):
            if not _is(arrays[name], "BitArray"):
                raise InputError(_NOT_BITS)
            parts.append(_from_bit_array(arrays[name]))
    return joined(parts)


def _from_bit_array(bit_array: Any) -> Shots:
    array, width = _field(bit_array, "array"), needed_width(_field(bit_array, "num_bits"))
    array = _one_setting(array if _saved_type(array) is None else _inflated(array["__value__"]))
    check_size(len(array), width)
    packed = array[..., ::-1].copy()
    if width % 8:
        # Qiskit leaves the padding undefined.
        packed[..., -1] &= (1 << width % 8) - 1
    return from_packed(packed, width)


def _one_setting(array: Array) -> Array:
    settings = math.prod(array.shape[:-2])
    if settings != 1:
        raise InputError(
            f"the result holds {settings} circuits, one for each set of parameters. "
            "Give one at a time, as bit_array[i]"
        )
    return array.reshape(array.shape[-2:])


def _inflated(encoded: str) -> Array:
    inflater = zlib.decompressobj()
    try:
        data = inflater.decompress(base64.b64decode(encoded), MAX_INFLATED_BYTES)
    except zlib.error:
        raise InputError("the compressed shots are damaged. Save the result again") from None
    if not inflater.eof and len(data) == MAX_INFLATED_BYTES:
        raise InputError(
            f"the shots unpack to more than the limit of {MAX_INFLATED_BYTES >> 20} MiB. "
            "Save them in parts"
        )
    if not inflater.eof:
        raise InputError("the compressed shots are truncated. Save the result again")
    return parse_npy(data)
