"""Read subsystems: sets of qubits, such as those whose entropy is asked for."""

import re
from collections.abc import Iterable, Mapping
from numbers import Integral
from typing import Any

from bellscope.errors import InputError
from bellscope.formats.sources import exists, expecting, is_whole, opened, shown
from bellscope.formats.text.headers import Schema
from bellscope.formats.text.lines import (
    content_lines,
    declared_qubits,
    fields,
    natural,
    parse_each,
    plain,
)
from bellscope.formats.text.tables import Table, read_table

_SCHEMA = Schema({"subsystem": "qubits sites region", "size": ""}, "subsystem")
_HOW = "Give qubit numbers, as in 0,1,5 or 0-9"
_COLUMN_NAME = re.compile(r"^[^#\n]*(subsystem|qubits|sites|region)", re.IGNORECASE | re.MULTILINE)
_SIZES_ALONE = re.compile(r"\W*sizes?\W*\n", re.IGNORECASE)
_CUTS = "cuts"
_RANGE = re.compile(r"([0-9]+)-([0-9]+)")


def read_entropy_subsystems(source: object, qubits: int) -> list[list[int]]:
    """As `read_subsystems`, or "cuts": the first 1, 2, ... n - 1 qubits. Texts may be several."""
    if isinstance(source, Integral) and not isinstance(source, bool):
        source = [source]
    if isinstance(source, list | tuple) and source and all(isinstance(s, str) for s in source):
        return [found for text in source for found in read_entropy_subsystems(text, qubits)]
    if not (isinstance(source, str) and source.strip().lower() == _CUTS):
        if isinstance(source, str) and source.strip().isalpha() and not exists(source):
            raise InputError(f"there is no file {shown(source)}. {_HOW}; or {_CUTS} for all cuts")
        return read_subsystems(source, qubits)
    if qubits == 1:
        raise InputError("one qubit has no cut. For its entropy give --entropy 0")
    return [list(range(size)) for size in range(1, qubits)]


def read_subsystems(source: object, qubits: int) -> list[list[int]]:
    """One subsystem from "0,1,5" or a list; several from lists, or from a file of them."""
    if isinstance(source, str) and not exists(source) and not any(map(str.isalpha, source)):
        return [_subsystem(source, qubits)]
    with opened(source) as data:
        if not isinstance(data, str):
            return _from_lists(data, qubits)
        # A row of qubit numbers would pass for the header of other tables.
        if _COLUMN_NAME.search(data) and (table := read_table(data, _SCHEMA)):
            return _from_table(table, qubits)
        if _SIZES_ALONE.match(data):
            raise InputError("there are sizes in it, but no qubits. Add a column 'subsystem'")
        lines = content_lines(data)
        if lines and not _may_be_shadow_text([text for _, text in lines], qubits):
            return parse_each(lines, lambda line: _subsystem(line, qubits))
        declared_qubits(lines, qubits)
        if len(lines) == 1:
            raise InputError("there is no subsystem in it. Add a line such as '2 0 1'")
        return parse_each(lines[1:], lambda line: _from_sized_line(line, qubits))


def _may_be_shadow_text(lines: list[str], qubits: int) -> bool:
    """Such a file opens with the number of qubits, and each further line with its own size."""
    first, *rest = map(fields, lines)
    is_number = len(first) == 1 and first[0].isdecimal()
    if is_number and natural(first[0]) >= qubits:
        return True
    sized = rest if is_number else [first, *rest]
    return bool(sized) and all(len(line) > 1 and line[0] == str(len(line) - 1) for line in sized)


def _from_table(table: Table, qubits: int) -> list[list[int]]:
    subsystems = table.parsed("subsystem", lambda cell: _subsystem(cell, qubits))
    sizes = table.counts("size") if "size" in table else map(len, subsystems)
    for number, size, members in zip(table.lines, sizes, subsystems, strict=True):
        if size != len(members):
            raise InputError(f"line {number}: {members} is not {size} qubits. Correct the row")
    return subsystems


def _from_lists(source: Any, qubits: int) -> list[list[int]]:
    items = _listed(source)
    if not items or not isinstance(items[0], Iterable):
        return [_subsystem(items, qubits)]
    if all(isinstance(item, str) and item.isdecimal() for item in items) and len(items) > 1:
        raise InputError(f"{shown(items)} may be one subsystem or several. Give lists of integers")
    return parse_each(enumerate(items, 1), lambda item: _subsystem(item, qubits), "subsystem")


def _from_sized_line(line: str, qubits: int) -> list[int]:
    size, *members = map(natural, fields(line))
    if size != len(members):
        raise InputError(
            f"{shown(line)} does not list {size} qubits. Write their number, then the qubits"
        )
    return _subsystem(members, qubits)


def _listed(source: Any) -> list[Any]:
    if not isinstance(source, Iterable) or isinstance(source, Mapping | bytes):
        raise InputError(f"{shown(source)} is not a subsystem. {_HOW}")
    with expecting("a list of qubits"):
        return list(source)


def _qubits_of(field: str, qubits: int) -> Iterable[int]:
    """A qubit's number, or a range that includes both its ends."""
    if not (ends := _RANGE.fullmatch(field)):
        return [natural(field)]
    first, last = map(natural, ends.groups())
    if not first <= last < qubits:
        raise InputError(f"{field} is not a rising range of the qubits 0 to {qubits - 1}")
    return range(first, last + 1)


def _subsystem(source: Any, qubits: int) -> list[int]:
    if isinstance(source, str):
        named = fields(plain(source).strip().strip("()[]{}"))
        source = [qubit for field in named for qubit in _qubits_of(field, qubits)]
    members = _listed(source)
    if not members:
        raise InputError(f"the subsystem is empty. {_HOW}")
    seen = set()
    for qubit in members:
        if not is_whole(qubit) or not 0 <= qubit < qubits:
            raise InputError(f"{shown(qubit)} is not a qubit. They are numbered 0 to {qubits - 1}")
        if qubit in seen:
            raise InputError(f"qubit {qubit} is named twice. Name each once")
        seen.add(qubit)
    return [int(qubit) for qubit in members]
