"""Text as people type it and spreadsheets save it."""

import re
from collections.abc import Callable, Iterable
from typing import TypeVar

from bellscope.errors import InputError
from bellscope.formats.sources import shown

Line = tuple[int, str]
"""A line's number in its file, and its content."""

_Item = TypeVar("_Item")
_Parsed = TypeVar("_Parsed")

SEPARATORS = " \t,;|"
_MAX_TITLES = 5
_TYPOGRAPHY = str.maketrans(
    dict.fromkeys("−–‐‑", "-")
    | dict.fromkeys("→⟶↦⇒", "->")
    | dict.fromkeys("\u00a0\u2009\u202f\u3000", " ")
    | dict.fromkeys("·×⊗", "*")
    | dict.fromkeys("\"'“”‘’\u200b\ufeff", "")
)
_FIELD = re.compile(f"[^{SEPARATORS}]+")
_FACTOR_OR_COEFFICIENT = re.compile(r"(?i)(?<![a-z])[XYZ][(\[_ ]?\d|(?<![\w.])\d++\.\d++(?!\.)")
_ERROR_CELL = re.compile(r"#(?:N/A|NAME\?|(?:DIV/0|VALUE|REF|NUM|NULL)!)")
_HEADING = re.compile(
    r"(?i)(pauli|label|observable|operator|hamiltonian|term|string|coef|coeff|coefficient"
    r"|input|output|qubit|subsystem|measurement|sep)s?"
)


def plain(text: str) -> str:
    """Text without quotation marks, and with ASCII for a word processor's signs."""
    return text.translate(_TYPOGRAPHY)


def fields(line: str) -> list[str]:
    return _FIELD.findall(line)


def is_title(line: str) -> bool:
    """Whether a line is surely words, and so cannot be a mistyped Pauli or term."""
    words = re.findall(r"[^\W\d_]+", line)
    near_pauli = any(
        len(word) > 1 and 2 * sum(map(word.upper().count, "IXYZ")) > len(word) for word in words
    )
    if near_pauli or not line[0].isalpha() or _FACTOR_OR_COEFFICIENT.search(line):
        return False
    return any(map(_HEADING.fullmatch, words)) or sum(len(word) > 2 for word in words) > 1


def content_lines(text: str, title: Callable[[str], bool] = is_title) -> list[Line]:
    """The lines that hold data: no comments, no blank rows, and no titles above the first."""
    if "\0" in text:
        raise InputError("this is not UTF-8 text. Save it as UTF-8, or check its format")
    if cell := _ERROR_CELL.search(text):
        number = text.count("\n", 0, cell.start()) + 1
        raise InputError(f"line {number}: {cell[0]} is a spreadsheet's error. Correct the cell")
    stripped = (line.partition("#")[0].strip(SEPARATORS) for line in plain(text).splitlines())
    lines = [(number, line) for number, line in enumerate(stripped, 1) if line]
    for first, (_, line) in enumerate(lines[: _MAX_TITLES + 1]):
        if not title(line):
            return lines[first:]
    # Words throughout are no title: the parser names the first line.
    return lines


def parse_each(
    items: Iterable[tuple[int, _Item]], parse: Callable[[_Item], _Parsed], unit: str = "line"
) -> list[_Parsed]:
    """Parse numbered items, naming the one at fault. `located` on each would double the time."""
    parsed = []
    for number, item in items:
        try:
            parsed.append(parse(item))
        except InputError as error:
            raise InputError(f"{unit} {number}: {error}") from None
    return parsed


def natural(text: str) -> int:
    if not re.fullmatch(r"[0-9]{1,9}", text):
        raise InputError(f"{shown(text)} is not a whole number from 0 up. Correct it")
    return int(text)


def declared_qubits(lines: list[Line], qubits: int | None) -> int:
    """The number of qubits that opens each of the `shadow-text` files."""
    if not lines:
        raise InputError("the file is empty. It must hold the number of qubits, then the data")
    number, line = lines[0]
    if not re.fullmatch(r"[1-9][0-9]{0,8}", line):
        raise InputError(
            f"line {number}: {shown(line)} is not a number of qubits. "
            "Start the file with that number, on a line of its own"
        )
    if qubits not in (None, int(line)):
        raise InputError(
            f"line {number}: the file is for {line} qubits, not {qubits}. "
            "Check that it belongs to this experiment"
        )
    return int(line)
