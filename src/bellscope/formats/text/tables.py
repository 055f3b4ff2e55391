"""Tables whose header names their columns, as spreadsheets, pandas and people write them."""

import csv
import math
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import chain
from typing import TypeVar

from bellscope.errors import InputError, located
from bellscope.formats.sources import shown
from bellscope.formats.text import headers
from bellscope.formats.text.headers import INDEX, NOTE, Column, Header, Schema
from bellscope.formats.text.lines import SEPARATORS, Line, checked_text, parse_each, plain
from bellscope.formats.text.numbers import parse_count, parse_real, with_decimal_points
from bellscope.formats.text.titles import is_title, refuse_remark, refuse_remark_on_order

_Parsed = TypeVar("_Parsed")

_BEFORE_COMMENT = re.compile(r'(?:[^"#]++|"[^"]*+"?+)*+')
_RULE = re.compile(r"[ |:+]*[-=]{3}[-= |:+]*")
_ROW_NUMBER = re.compile(r"[0-9]+(?:\.0+)?|[0-9.]+[eE]\+?[0-9]+")
_TOTAL = re.compile(r"(?i)(?:grand )?(?:total|sum)s?:?")


@dataclass(frozen=True)
class Table:
    """Cells as text, by the caller's name of their column."""

    header: Header
    lines: list[int]
    """Each row's line number."""
    columns: dict[str, list[str]] = field(default_factory=dict)
    by_qubit: dict[str, dict[int, list[str]]] = field(default_factory=dict)
    """Columns such as q0, q1 or basis_0, basis_1, by the number in their names."""

    def __contains__(self, name: str) -> bool:
        return name in self.columns or name in self.by_qubit

    def cells(self, name: str) -> list[Line]:
        """A column's cells with their line numbers. It is refused if it is missing."""
        if name not in self.columns:
            raise InputError(f"line {self.header.line}: no column is named {name}. Add or name one")
        return list(zip(self.lines, self.columns[name], strict=True))

    def parsed(self, name: str, parse: Callable[[str], _Parsed]) -> list[_Parsed]:
        return parse_each(self.cells(name), parse)

    def counts(self, name: str) -> list[int]:
        return self.parsed(name, lambda cell: parse_count(cell, self.header.separator))

    def reals(self, name: str) -> list[float]:
        return parse_each(with_decimal_points(self.cells(name), self.header.separator), parse_real)


def read_table(text: str, schema: Schema) -> Table | None:
    """The table in a text, or None if no header names two columns or more.

    Row numbers, notes and a correct row of totals are left out. Any other column is refused.
    """
    text = checked_text(text)
    header = headers.find_header(text, schema)
    if header is None:
        return None
    # Files that were joined repeat their header.
    names_row, body = text[: header.end].splitlines()[-1], text[header.end :].splitlines()
    rows = [
        (number, row)
        for number, row in enumerate(map(_without_comment, body), header.line + 1)
        if row.strip(SEPARATORS + '"') and row != names_row
    ]
    if rows and _RULE.fullmatch(rows[0][1]):
        del rows[0]
    if not rows:
        raise InputError(f"line {header.line}: there is no row below this header. Save it again")
    columns = [Column("", INDEX)] * _has_printed_index(header, rows) + header.columns
    flat = chain.from_iterable(_split(rows, header.separator, columns, schema.key))
    # One pass over all the cells is many times faster than one for each.
    cells = list(map(str.strip, plain("\n".join(flat)).split("\n")))
    grid = [cells[place :: len(columns)] for place in range(len(columns))]
    lines = [number for number, _ in rows]
    _drop_totals(lines, grid, header.separator)
    with located(f"line {header.line}"):
        return _named(Table(header, lines), list(zip(columns, grid, strict=True)), schema)


def _without_comment(line: str) -> str:
    match = _BEFORE_COMMENT.match(line) if "#" in line else None
    return match[0] if match else line


def _has_printed_index(header: Header, rows: list[Line]) -> bool:
    """A printed DataFrame has its index to the left of where the header starts."""
    return header.separator == " " and all(
        row[: header.indent].strip() and " " in row[: header.indent].lstrip() for _, row in rows
    )


def _split(
    rows: list[Line], separator: str, columns: list[Column], key: str
) -> Iterator[list[str]]:
    """Each row with a cell for every column."""
    reader = csv.reader(
        (row.strip(" ") for _, row in rows), delimiter=separator, skipinitialspace=True
    )
    for read, (number, row) in enumerate(rows, 1):
        try:
            cells = next(reader)
        except csv.Error:
            raise InputError(f"line {number}: a cell is too long. Check the format") from None
        if reader.line_num != read:
            raise InputError(f"line {number}: a quotation is not closed. Keep a row on one line")
        if len(cells) != len(columns):
            with located(f"line {number}"):
                cells = _fitted(row, cells, separator, columns, key)
        yield cells


def _fitted(
    row: str, cells: list[str], separator: str, columns: list[Column], key: str
) -> list[str]:
    """The cells of a row that has more or fewer than the header, if their places are certain."""
    size = len(columns)
    if len(cells) == 1 and len(cells[0]) == size and all(c.qubit is not None for c in columns):
        cells = list(cells[0])
    elif separator == " " or len(cells) == 1:
        cells = headers.cells_of(row, headers.separator_of(row))
        if len(cells) > size and headers.separator_of(row) == " ":
            cells = _with_spaces_inside(row, cells, columns, key)
    is_spare = [column.name == NOTE or not column.written for column in columns[len(cells) :]]
    if "".join(cells[size:]).strip() or not all(is_spare):
        raise InputError(
            f"{shown(row)} has {len(cells)} cells, but the header has {size}. Give each column "
            "one cell, with commas between them and a decimal point in numbers"
        )
    return cells[:size] + [""] * len(is_spare)


def _with_spaces_inside(row: str, words: list[str], columns: list[Column], key: str) -> list[str]:
    """A row's cells where some hold spaces: split at wide gaps, or around a Pauli like X0 Z2."""
    if len(cells := re.split(r" {2,}", row.strip())) == len(columns):
        return cells
    start = next((place for place, column in enumerate(columns) if column.name == key), 0)
    stop = start + len(words) - len(columns) + 1
    if all(word[:1].isalpha() for word in words[start:stop]):
        return [*words[:start], " ".join(words[start:stop]), *words[stop:]]
    return words


def _drop_totals(lines: list[int], grid: list[list[str]], separator: str) -> None:
    if len(lines) < 2 or not any(_TOTAL.fullmatch(cells[-1]) for cells in grid):
        return
    for cells in grid:
        if cells[-1] and not _TOTAL.fullmatch(cells[-1]) and not ends_in_sum(cells, separator):
            raise InputError(
                f"line {lines[-1]}: the total {shown(cells[-1])} is not the sum of its column. "
                "Check that no row is missing, then remove this one"
            )
    del lines[-1]
    for cells in grid:
        del cells[-1]


def ends_in_sum(cells: list[str], separator: str) -> bool:
    """Whether the last cell of a column is the sum of the others."""
    with suppress(InputError):
        *parts, total = parse_each(
            with_decimal_points(list(enumerate(cells)), separator), parse_real
        )
        return math.isclose(sum(parts), total)
    return False


def _named(table: Table, columns: list[tuple[Column, list[str]]], schema: Schema) -> Table:
    has_key = any(column.name == schema.key for column, _ in columns)
    numbered: dict[str, list[tuple[Column, list[str]]]] = {}
    for column, cells in columns:
        name = column.name
        if name == INDEX and not any(cells):
            continue
        if name == INDEX and not has_key:
            name, has_key = schema.key, True
        if name is None or name in (INDEX, NOTE):
            _check_ignorable(column, cells, schema, is_first=not (table.columns or numbered))
        elif name in table.columns or (name in numbered and column.qubit is None):
            raise InputError(f"two columns give the {name}. Remove or rename one")
        elif column.qubit is None:
            table.columns[name] = cells
        else:
            numbered.setdefault(name, []).append((column, cells))
    table.by_qubit.update({name: _by_qubit(group) for name, group in numbered.items()})
    return table


def _check_ignorable(column: Column, cells: list[str], schema: Schema, is_first: bool) -> None:
    distinct = set(cells)
    if column.name == INDEX:
        is_number = all(map(_ROW_NUMBER.fullmatch, distinct))
        # Tables that pandas has joined repeat their numbers, but then so could a column of bits.
        is_index = len(distinct) == len(cells) or not distinct <= {"0", "1"}
        if is_number and is_index and (is_first or column.written):
            return
    elif column.name == NOTE or (len(distinct) == 1 and (not cells[0] or is_title(cells[0]))):
        if column.name is None:
            refuse_remark(f"{column.written} {cells[0]}")
        for cell in sorted(distinct):
            refuse_remark_on_order(cell)
        return
    which = f"the column {shown(column.written)}" if column.written else "a column without a name"
    raise InputError(
        f"{which} is not understood, and could change what the others mean. Name it one of "
        f"{', '.join(schema.names)}, with no unit; q0, q1... for single qubits; or note to have "
        "it ignored"
    )


def _by_qubit(group: list[tuple[Column, list[str]]]) -> dict[int, list[str]]:
    """Columns by their qubit. Several registers, as in a0, a1, b0, b1, are taken as they stand."""
    registers: dict[str, list[int]] = {}
    for column, _ in group:
        registers.setdefault(column.register, []).append(column.qubit or 0)
    for qubits in registers.values():
        if len(set(qubits)) < len(qubits) or (len(registers) > 1 and qubits != sorted(qubits)):
            raise InputError(
                "the columns repeat a qubit, or count down in one of several registers. "
                "Name them q0, q1... with each number once"
            )
    if len(registers) > 1:
        return {place: cells for place, (_, cells) in enumerate(group)}
    return {column.qubit or 0: cells for column, cells in group}
