"""Paulis, operators and a channel's entries in tables with a header."""

import re
from collections.abc import Sequence
from functools import partial

from bellscope.errors import InputError
from bellscope.formats.paulis.terms import Term, Terms
from bellscope.formats.paulis.text import ARROW, parse_coefficient
from bellscope.formats.paulis.words import Word, dense_label, parse_word
from bellscope.formats.sources import shown
from bellscope.formats.text.headers import Schema, find_header
from bellscope.formats.text.lines import (
    checked_text,
    content_lines,
    parse_each,
    plain,
    refuse_empty_cells,
)
from bellscope.formats.text.numbers import with_decimal_points
from bellscope.formats.text.tables import Table, ends_in_sum, read_table
from bellscope.formats.text.titles import is_title

_TERM_NAMES = {
    "pauli": "paulistring pauliword paulilabel pauliterm paulioperator label string word term "
    "operator op observable hamiltonian p",
    "coefficient": "coef coeff paulicoefficient weight value amplitude strength coupling c h j "
    "real re realpart coefficientreal coeffreal coefreal coeffre realcoefficient recoeff",
    "imag": "im imaginary imagpart imaginarypart coefficientimag coeffimag coefimag coeffim "
    "imagcoefficient imcoeff",
}
_ENTRY_NAMES = {
    "input": "in inputpauli pauliin pin from before initial prepared preparation prep",
    "output": "out outputpauli pauliout pout to after final measured measurement meas",
    "entry": "entries",
}
_OUTPUT_FIRST = re.compile(
    r"(?i)(?<![a-z])(?:out(?:put)?|after|final|measured|row|image|target)s?(?![a-z]).*"
    r"(?<![a-z])(?:in$|input|before|initial|prepared|column|source)|^to\W+from$"
)


def terms_from_table(text: str, qubits: int | None) -> Terms | None:
    """The rows of a table with a header, or None for free text."""
    schema = Schema(_TERM_NAMES, "pauli")
    header = find_header(checked_text(text), schema)
    if header and header.separator == " " and not header.indent:
        # Free text tells a coefficient from a Pauli by itself, and its terms may hold spaces.
        names = sorted(column.name or "" for column in header.columns)
        if names == ["coefficient", "pauli"] and header.columns[0].qubit is None:
            return None
    table = read_table(text, schema)
    if table is None:
        return None
    if "pauli" in table.by_qubit:
        terms: list[Term] = [(1, word) for word in _words(table, "pauli", qubits)]
        _refuse_unnamed_total(table)
    else:
        terms = table.parsed("pauli", _signed_word)
    values = [sign * value for (sign, _), value in zip(terms, _coefficients(table), strict=True)]
    return Terms("line", table.lines, values, [word for _, word in terms])


def _signed_word(cell: str) -> Term:
    if not cell:
        raise InputError("this row has no Pauli. Write I for a constant, or remove a total")
    return (-1, parse_word(cell[1:])) if cell[0] == "-" else (1, parse_word(cell))


def _coefficients(table: Table) -> list[complex]:
    if "coefficient" not in table and "imag" not in table:
        return [1] * len(table.lines)
    cells = with_decimal_points(table.cells("coefficient"), table.header.separator)
    values = parse_each(cells, parse_coefficient)
    if "imag" not in table:
        return values
    return [real + 1j * imag for real, imag in zip(values, table.reals("imag"), strict=True)]


def _words(table: Table, name: str, qubits: int | None) -> list[Word]:
    """The Paulis of one column, or of a column for each qubit, in which an empty cell is I."""
    if name not in table.by_qubit:
        return table.parsed(name, parse_word)
    columns = table.by_qubit[name]
    numbers = sorted(columns)
    is_dense = numbers[-1] - numbers[0] == len(numbers) - 1
    counts_from_one = is_dense and numbers[0] == 1 and len(numbers) == qubits
    if numbers[0] and not counts_from_one:
        raise InputError(
            f"line {table.header.line}: there is no column for qubit 0, so the qubits may be "
            "counted from 0 or from 1. Name the columns q0, q1..., with an empty one if it is idle"
        )
    rows = zip(table.lines, zip(*(columns[number] for number in numbers), strict=True), strict=True)
    labels = parse_each(rows, _label)
    if is_dense and qubits in (None, len(numbers)):
        return list(labels)
    return [dict(zip(numbers, label, strict=True)) for label in labels]


def _label(cells: tuple[str, ...]) -> str:
    letters = [cell.upper().replace("_", "I") or "I" for cell in cells]
    for cell, letter in zip(cells, letters, strict=True):
        if letter not in ("I", "X", "Y", "Z"):
            raise InputError(f"{shown(cell)} is no Pauli. Give each qubit I, X, Y, Z or nothing")
    return "".join(letters)


def _refuse_unnamed_total(table: Table) -> None:
    is_blank = not any(cells[-1] for cells in table.by_qubit["pauli"].values())
    if is_blank and ends_in_sum(table.columns.get("coefficient", [""]), table.header.separator):
        raise InputError(
            f"line {table.lines[-1]}: this row may be a constant or the total of the others. "
            "Write I for a constant, or remove the row"
        )


def entries_from_text(text: str, qubits: int) -> Sequence[tuple[int, object]]:
    """Each entry's line number, with its text or with the labels of its input and output."""
    text, schema = checked_text(text), Schema(_ENTRY_NAMES, "entry", _is_entry_title)
    header = find_header(text, schema)
    is_one_column = header and any(column.name == "entry" for column in header.columns)
    has_arrows = header and ARROW.search(re.sub("#.*", "", plain(text[header.end :])))
    table = read_table(text, schema) if is_one_column or not has_arrows else None
    if table is None:
        lines = content_lines(text, _is_entry_title)
        refuse_empty_cells(text, lines, "XYZ")
        return lines
    if "entry" in table.columns and "input" not in table and "output" not in table:
        return table.cells("entry")

    def labels(side: str) -> list[str]:
        numbered = zip(table.lines, _words(table, side, qubits), strict=True)
        return parse_each(numbered, partial(dense_label, qubits=qubits))

    return list(zip(table.lines, zip(labels("input"), labels("output"), strict=True), strict=True))


def _is_entry_title(line: str) -> bool:
    if _OUTPUT_FIRST.search(line):
        raise InputError(
            f"{shown(line)} puts the output first. Write INPUT -> OUTPUT, or a table with no "
            "arrows and the columns input and output"
        )
    return is_title(line) or bool(re.fullmatch(r"(?i)in\W+out|from\W+to", line))
