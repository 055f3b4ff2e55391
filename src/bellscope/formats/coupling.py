"""Read which qubits are neighbours."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from bellscope.arrays import Ints
from bellscope.errors import InputError
from bellscope.formats.sources import is_a, is_whole, opened, shown
from bellscope.formats.text.headers import Schema
from bellscope.formats.text.lines import content_lines, fields, parse_each, plain
from bellscope.formats.text.numbers import parse_count
from bellscope.formats.text.tables import read_table

MAX_NEIGHBOURS = 100
"""For each qubit, on average. That takes a chain of ions in which all are neighbours."""
_SCHEMA = Schema(
    {"first": "a i u from source control qubita", "second": "b j v to target qubitb"}, "first"
)
_DASH = re.compile(r"(?<=\d)(?:-| - )(?=\d)")
_HOW = "Give two qubit numbers on each line, as in 0 1"


def read_coupling(source: object, qubits: int) -> Ints:
    """[pair, 2], each once: from a file, pairs, or Qiskit's `CouplingMap`."""
    with opened(source.get_edges() if is_a(source, "qiskit", "CouplingMap") else source) as data:  # type: ignore[attr-defined]
        pairs = parse_each(_lines(data), lambda pair: _pair(pair, qubits), _noun(data))
        if isinstance(data, str) and not pairs:
            raise InputError(f"this lists no neighbours. {_HOW}")
        found = np.unique(np.array(pairs, np.int64).reshape(-1, 2), axis=0)
        if 2 * len(found) > MAX_NEIGHBOURS * qubits:
            raise InputError(
                f"{len(found):,} pairs is more than the limit of {MAX_NEIGHBOURS} neighbours a "
                "qubit. List the near ones: errors between others are searched for anyway"
            )
        return found


def _noun(data: Any) -> str:
    return "line" if isinstance(data, str) else "pair"


def _lines(data: Any) -> Iterable[tuple[int, Any]]:
    if not isinstance(data, str):
        if not isinstance(data, Iterable) or isinstance(data, Mapping | bytes):
            raise InputError(f"{shown(data)} is no list of pairs. {_HOW}")
        return enumerate(data, 1)
    if (table := read_table(data, _SCHEMA)) is None:
        return content_lines(data)
    by_number = [cells for _, cells in sorted(table.by_qubit.get("first", {}).items())]
    columns = by_number or [[cell for _, cell in table.cells(name)] for name in _SCHEMA.names]
    return zip(table.lines, map(" ".join, zip(*columns, strict=True)), strict=True)


def _pair(source: Any, qubits: int) -> list[int]:
    if isinstance(source, str):
        text = _DASH.sub(" ", plain(source).strip().strip("()[]{},"))
        source = [parse_count(field) for field in fields(text)]
    pair = list(source) if isinstance(source, Iterable) else []
    if len(pair) != 2 or not all(map(is_whole, pair)) or pair[0] == pair[1]:
        raise InputError(f"{shown(source)} is not two different qubits. {_HOW}")
    if not 0 <= min(pair) <= max(pair) < qubits:
        raise InputError(f"{shown(source)} is not in the layer, whose qubits are 0 to {qubits - 1}")
    return sorted(map(int, pair))
