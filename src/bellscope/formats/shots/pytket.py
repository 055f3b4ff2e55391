"""pytket's results, live or saved."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from bellscope.errors import InputError, require
from bellscope.formats.shots.outcomes import NO_SHOTS, from_outcomes, needed_width
from bellscope.formats.shots.registers import Registers, chosen
from bellscope.formats.sources import expecting, is_a, is_whole
from bellscope.runs.shots import Shots, row_bytes


def is_pytket_result(data: Any) -> bool:
    return is_a(data, "pytket") or (isinstance(data, Mapping) and "bits" in data)


def from_pytket(data: Any, registers: Registers) -> Shots:
    results = require("pytket.backends.backendresult", "pytket")
    with expecting("a pytket result"):
        result = _loaded(results.BackendResult, data) if isinstance(data, Mapping) else data
        if not result.contains_measured_results:
            raise InputError(NO_SHOTS)
        bits = sorted(result.get_bitlist(), key=lambda bit: bit.index)
        names = chosen(sorted({bit.reg_name for bit in bits}), registers, ordered=False)
        wanted = [bit for name in names for bit in bits if bit.reg_name == name]
        try:
            return from_outcomes(result.get_shots(wanted), "bits", None)
        except results.InvalidResultType:
            return from_outcomes(result.get_counts(wanted), "bits", None)


def _loaded(result_class: Any, data: Mapping[str, Any]) -> Any:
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
    measured = {key: data[key] for key in ("bits", "shots", "counts") if key in data}
    try:
        return result_class.from_dict(measured)
    except (RuntimeError, AssertionError) as error:
        raise ValueError(error) from None
