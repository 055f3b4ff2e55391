"""Text with one shot per line, or one outcome and its count."""

import re
from functools import partial

import numpy as np

from bellscope.errors import InputError, located
from bellscope.formats.shots import tables
from bellscope.formats.shots.outcomes import (
    NO_SHOTS,
    Order,
    check_width,
    from_grid,
    from_list,
    repeated,
)
from bellscope.formats.shots.registers import selected
from bellscope.formats.sources import shown
from bellscope.formats.text.headers import Schema, find_header
from bellscope.formats.text.lines import (
    Line,
    checked_text,
    content_lines,
    fields,
    refuse_empty_cells,
)
from bellscope.formats.text.tables import read_table
from bellscope.formats.text.titles import refuse_remark
from bellscope.runs.shots import Shots

_CLEAN_LINE = re.compile(r"[01]+\r?\n")
_CLEAN_ROW = re.compile(r"[01](?:[,;\t ] ?[01])+\r?\n")
_COUNTED = re.compile(r"([01]{2,}+)[ \t,;|:]++([1-9][0-9]{0,30}|0)")


def from_text(text: str, order: Order, width: int | None) -> Shots:
    shots = _from_clean_text(text, _CLEAN_LINE, order)
    if shots is None and order == "bits":
        shots = _from_clean_text(text, _CLEAN_ROW, order)
    if shots is not None and width in (None, shots.width):
        return shots
    text = checked_text(text)
    schema = Schema(tables.SHOT_NAMES, "outcome", partial(_is_title, order=order))
    if (shots := _from_clean_table(text, schema, order)) is not None:
        return shots
    if table := read_table(text, schema):
        return tables.from_table(table, order, width)
    lines = content_lines(text, schema.is_title)
    if not lines:
        raise InputError(NO_SHOTS)
    is_series = text.startswith((",0\n", ",0\r"))  # The header that pandas gives a Series.
    shots = _from_counted_lines(lines[1:] if is_series else lines, order, width)
    if shots is None:
        refuse_empty_cells(text, lines, "01")
        shots = _from_lines(lines, order, width)
    with located(f"line {lines[0][0]}"):
        check_width(shots.width, width)
    return shots


def _from_lines(lines: list[Line], order: Order, width: int | None) -> Shots:
    rows = [tables.without_zero_decimals(row) for _, row in lines]
    parts = fields(rows[0])
    bits = len("".join(parts))
    if 1 < len(parts) < bits != width and all(map(str.isdecimal, parts)):
        raise InputError(
            f"line {lines[0][0]}: {shown(rows[0])} may be a bit string and its count or row "
            f"number, or {bits} bits in groups. Add a header such as outcome,count; for groups, "
            "check --qubits"
        )
    shots = from_list(rows, order, width, lambda row: f"line {lines[row][0]}")
    if order == "qiskit":
        tables.refuse_row_of_bits(rows[0], lines[0][0])
    return shots


def _from_counted_lines(lines: list[Line], order: Order, width: int | None) -> Shots | None:
    """Distinct bit strings and their counts, if those can be neither bits nor row numbers."""
    counts: dict[str, int] = {}
    for _, line in lines:
        match = _COUNTED.fullmatch(line)
        if match is None or match[1] in counts:
            return None
        counts[match[1]] = int(match[2])
    keys, values = list(counts), list(counts.values())
    if tables.are_row_numbers(values) or not any(str(value).strip("01") for value in values):
        return None
    distinct = from_list(keys, order, width, lambda row: f"line {lines[row][0]}")
    return repeated(distinct, keys, values)


def _from_clean_table(text: str, schema: Schema, order: Order) -> Shots | None:
    """The fast path for a table of bits alone: only its first row goes to the table reader."""
    header = find_header(text, schema)
    if header is None or any(column.qubit is None for column in header.columns):
        return None
    body = text[header.end :].replace('"', "").replace("\r\n", "\n").rstrip() + "\n"
    shots = _from_clean_text(body, _CLEAN_ROW, "bits")
    if shots is None or shots.width != len(header.columns):
        return None
    table = read_table(text[: header.end] + body[: body.index("\n")], schema)
    if table is None or list(table.by_qubit) != ["outcome"]:
        return None
    places = {number: place for place, number in enumerate(table.by_qubit["outcome"])}
    return selected(shots, [places[number] for number in tables.bit_numbers(table, order)])


def _from_clean_text(text: str, line: re.Pattern[str], order: Order) -> Shots | None:
    """The fast path for a file of bits alone, which makes no string of each line."""
    first = line.match(text)
    if first is None or len(text) % first.end() or not text.isascii():
        return None
    return from_grid(np.frombuffer(text.encode(), np.uint8).reshape(-1, first.end()), order)


def _is_title(line: str, order: Order) -> bool:
    """Whether a line is surely words, and so cannot be a mistyped shot."""
    if re.fullmatch(r"(?i)(?:q|c|bit|qubit)(?:[ _\[]?0\]?)?", line):
        return True
    letters = sum(map(str.isalpha, line))
    is_data = re.match(r"(?i)(true|false)\b|shot[ \t]+[MDL][0-9]|count$", line)
    bits = re.sub(r"[0-9]*[2-9][-0-9:/.]*", "", line)
    if not line[:1].isalpha() or is_data or letters <= 2 + bits.count("0") + bits.count("1"):
        return False
    refuse_remark(re.sub("(?i)qiskit", "", line) if order == "qiskit" else line)
    return True
