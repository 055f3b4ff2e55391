"""Text as people type it and spreadsheets save it."""

import re
from collections.abc import Callable, Iterable
from typing import TypeVar

from bellscope.errors import InputError, located
from bellscope.formats.sources import shown
from bellscope.formats.text.titles import MAX_TITLES, is_title

Line = tuple[int, str]
"""A line's number in its file, and its content."""

_Item = TypeVar("_Item")
_Parsed = TypeVar("_Parsed")

SEPARATORS = " \t,;|"
_TYPOGRAPHY = str.maketrans(
    dict.fromkeys("−–‐‑", "-")
    | dict.fromkeys("→⟶↦⇒", "->")
    | dict.fromkeys("\u00a0\u2009\u202f\u3000", " ")
    | dict.fromkeys("·×⊗", "*")
    | dict.fromkeys("\"'“”‘’\u200b\ufeff", "")
)
_FIELD = re.compile(f"[^{SEPARATORS}]+")
_ERROR_CELL = re.compile(r"#(?:N/A|NAME\?|(?:DIV/0|VALUE|REF|NUM|NULL)!|###+(?=[,;]+\w))")
_SEPARATOR_LINE = re.compile(r'(?i)"?sep=[,;|\t]"?[,;|\t ]*(?=[\r\n])')
_CODE_FENCE = re.compile(r"\A```\w*|```\s*\Z")
# Below a column's name, words are a damaged row and no longer a title.
_COLUMN_NAME = re.compile(r"(?i)pauli|bit[ _]?string|outcome")


def plain(text: str) -> str:
    """Text without quotation marks, and with ASCII for a word processor's signs."""
    return text.translate(_TYPOGRAPHY)


def fields(line: str) -> list[str]:
    return _FIELD.findall(line)


def checked_text(text: str) -> str:
    """Text with a code fence and Excel's `sep=;` line blanked. The rows show their separator."""
    if "\0" in text:
        raise InputError("this is not UTF-8 text. Save it as UTF-8, or check its format")
    if cell := _ERROR_CELL.search(text):
        number = text.count("\n", 0, cell.start()) + 1
        raise InputError(f"line {number}: {cell[0]} is a spreadsheet's error. Correct the cell")
    if text.startswith("```"):
        text = _CODE_FENCE.sub("", text)
    preamble = _SEPARATOR_LINE.match(text)
    return text[preamble.end() :] if preamble else text


def content_lines(text: str, title: Callable[[str], bool] = is_title) -> list[Line]:
    """The lines that hold data: no comments, no blank rows, and no titles above the first."""
    rows = plain(checked_text(text)).splitlines()
    stripped = (row.partition("#")[0].strip(SEPARATORS) for row in rows)
    lines = [(number, line) for number, line in enumerate(stripped, 1) if line]
    for first, (number, line) in enumerate(lines[: MAX_TITLES + 1]):
        with located(f"line {number}"):
            if not title(line):
                return lines[first:]
        if _COLUMN_NAME.fullmatch(line):
            return lines[first + 1 :]
    # Words throughout are no title: the parser names the first line.
    return lines


def refuse_empty_cells(text: str, lines: list[Line], symbols: str) -> None:
    """Refuse an empty cell with no header: what follows it would move to another qubit."""
    marks = [mark for mark in ",;|\t" if mark in text]
    gaps = [gap + mark for mark in marks for gap in (mark, f"{mark} ", "\n", "\r", '""')]
    if not text.startswith(tuple(marks)) and not any(gap in text for gap in gaps):
        return
    written = plain(checked_text(text)).splitlines()
    rows = [written[number - 1].partition("#")[0] for number, _ in lines]
    # An empty first column holds no bits, but its letters may all be I.
    indentation = SEPARATORS if symbols == "01" else " \t|"
    margin = min((len(row) - len(row.lstrip(indentation)) for row in rows), default=0)
    shifted = re.compile(
        rf"(?i)(?:^ *[,;|]|[,;|\t] *[,;|\t]|^\t(?=.\t)) *[{symbols}] *(?:[,;|\t]|$)"
    )
    for (number, _), row in zip(lines, rows, strict=True):
        if shifted.search(row[margin:]):
            raise InputError(
                f"line {number}: {shown(row)} has an empty cell, so its qubits are unclear. "
                "Fill every cell, or add a header such as q0,q1,q2"
            )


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
