"""The row that names a table's columns, and what each name means."""

import csv
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass

from bellscope.errors import InputError, located
from bellscope.formats.lines import SEPARATORS, plain
from bellscope.formats.sources import shown
from bellscope.formats.titles import MAX_TITLES

Names = Mapping[str, str]
"""Each column's name, and its synonyms with spaces between. Case, a plural and marks are free."""

INDEX, NOTE = "row number", "note"

_INDEX = re.compile(
    r"|unnamed\d*|index|idx|no|nr|(?:shot|row|trial|rep|repetition)(?:id|index|no|number)?"
)
_NOTE = re.compile(r"(?:note|remark|comment|description|name|id|date|timestamp)s?")
_NUMBERED = re.compile(r"([a-z]*?)(?:q|qubit)?([0-9]{1,9})")
_NUMBERED_NAME = re.compile(r"(?:[A-Za-z]+[ _\[(]{0,2}){0,2}[0-9]+[\])]?")
_SPACED_NAME = re.compile(r"(?i)(?:qubit|bit|unnamed:) [0-9]+|(?:pauli|bit) string|\S+")
_DATA = re.compile(r"[-+(.0-9].*|(?i:[IXYZ_]+|(?:[IXYZ][ _(]?[0-9]+[ )*]*)+)")
_LINE = re.compile(r"(?!\Z)([^\r\n]*)(?:\r\n?|\n|\Z)")


@dataclass(frozen=True)
class Column:
    written: str
    name: str | None
    """One of the caller's names, `INDEX` or `NOTE`; None if unknown."""
    qubit: int | None = None
    register: str = ""


@dataclass(frozen=True)
class Header:
    line: int
    end: int
    """Where the next line starts in the text."""
    indent: int
    separator: str
    columns: list[Column]


def find_header(text: str, names: Names, key: str, title: Callable[[str], bool]) -> Header | None:
    """The last row above the data, if it names two columns or more. Only the top is read."""
    meanings = {word: name for name, words in names.items() for word in [name, *words.split()]}
    rows = _top_rows(text)
    found, titles = None, []
    comment: Header | None = None
    row = next(rows, None)
    while row and len(titles) <= MAX_TITLES:
        number, end, line, above = row
        row = next(rows, None)
        below = row[2] if row else ""
        header = _as_header(number, end, line, meanings, key)
        if _heads(header, line, below):
            titles += [found] if found else []
            found = (number, line, header)
            continue
        with located(f"line {number}"):
            if found or not title(plain(line).strip(SEPARATORS)):
                comment = _commented_header(above, line, meanings, key)
                break
        if _has_shape_of(header, line, below) and not _is_words(below):
            found = (number, line, header)
        else:
            titles.append((number, line, header))
    if not found:
        return comment
    for number, line, _ in titles:
        with located(f"line {number}"):
            if not title(plain(line).strip(SEPARATORS)):
                raise InputError(f"{shown(line)} is above the header. Remove it, or put # first")
    return found[2]


def separator_of(line: str) -> str:
    unquoted = re.sub(r'"[^"]*"', "", line)
    return next((mark for mark in "\t;|," if mark in unquoted.strip(" ")), " ")


def cells_of(line: str, separator: str) -> list[str]:
    try:
        cells = next(csv.reader([line.strip(" ")], delimiter=separator, skipinitialspace=True), [])
    except csv.Error:
        return [line]
    return [plain(cell).strip() for cell in cells]


_Row = tuple[int, int, str]
"""A line's number, where the next line starts, and its content."""


def _top_rows(text: str) -> Iterator[tuple[int, int, str, _Row | None]]:
    """Each row that has content, with the last comment above it."""
    comment = None
    for number, match in enumerate(_LINE.finditer(text), 1):
        line, mark, remark = match[1].partition("#")
        if plain(line).strip(SEPARATORS):
            yield number, match.end(), line, comment
            comment = None
        elif mark:
            comment = (number, match.end(), remark.strip(" "))


def _as_header(number: int, end: int, line: str, meanings: Mapping[str, str], key: str) -> Header:
    separator = separator_of(line)
    cells = _SPACED_NAME.findall(plain(line)) if separator == " " else cells_of(line, separator)
    columns = [_column(cell, meanings, key) for cell in cells]
    return Header(number, end, len(line) - len(line.lstrip(" ")), separator, columns)


def _column(written: str, meanings: Mapping[str, str], key: str) -> Column:
    word = re.sub(r"[ _.:()\[\]]|(?<=[a-z])-(?=[a-z])", "", written.lower())
    if word not in meanings and _INDEX.fullmatch(word):
        return Column(written, INDEX)
    if name := meanings.get(word) or meanings.get(word.removesuffix("s")):
        return Column(written, name)
    if _NUMBERED_NAME.fullmatch(written) and (match := _NUMBERED.fullmatch(word)):
        register = match[1] or word.removesuffix(match[2])
        name = meanings.get(register, key) if len(register) > 1 else key
        return Column(written, name, int(match[2]), register)
    return Column(written, NOTE if _NOTE.fullmatch(word) else None)


def _heads(header: Header, line: str, below: str) -> bool:
    """Whether a row is made of column names, and is neither data nor a title."""
    named = [column for column in header.columns if column.written]
    known = [column for column in named if column.name not in (None, INDEX, NOTE)]
    has_index = not header.columns[0].written and bool(below[:1].strip(SEPARATORS))
    if not known or len(named) + has_index < 2:
        return False
    numbers = [column.written for column in named if column.written.isdecimal()]
    if numbers and not _count_qubits(numbers, has_index or len(numbers) < len(named)):
        return False
    for column in named:
        # Z0,Z1 may name columns of bits, but not of anything that has letters.
        names_bits = column.qubit is not None and not re.search(r"[A-DF-Za-df-z]", below or "Z")
        if _DATA.fullmatch(column.written) and not (column.written in numbers or names_bits):
            return False
    if header.separator == " ":
        is_phrase = len(line.split(" ")) == 2 and (
            line.lower().endswith("s") or len({(c.name, c.qubit) for c in named}) == 1
        )
        unknown = sum(column.name is None for column in named)
        fits = len(known) > unknown and len(below.split()) == len(named)
        return not is_phrase and (not unknown or fits)
    return all(column.name for column in named) or _has_shape_of(header, line, below)


def _count_qubits(numbers: list[str], has_other_names: bool) -> bool:
    """Whether bare numbers, which pandas gives to columns, cannot be a row of data."""
    rising = sorted(numbers, key=lambda number: (len(number), number))
    from_zero = [str(qubit) for qubit in range(len(numbers) + 1)]
    is_range = rising in (from_zero[:-1], from_zero[1:])
    return is_range and len(numbers) > (1 if has_other_names else 2)


def _has_shape_of(header: Header, line: str, below: str) -> bool:
    """Whether a row of words has a cell above each cell of the next row."""
    mark = header.separator
    if mark == " " or (f"{mark} " in line and f"{mark} " not in below):
        return False
    named = sum(bool(column.written) for column in header.columns)
    return named > 1 and len(header.columns) == len(cells_of(below, mark))


def _is_words(line: str) -> bool:
    return not any(map(_DATA.fullmatch, cells_of(line, separator_of(line))))


def _commented_header(
    comment: _Row | None, first: str, meanings: Mapping[str, str], key: str
) -> Header | None:
    """`numpy.savetxt` writes its header as a comment."""
    if comment is None:
        return None
    header = _as_header(*comment, meanings, key)
    cells = re.split(r"[ \t]*[,;|][ \t]*|[ \t]+", first.strip())
    known = all(column.name for column in header.columns)
    fits = len(cells) == len(header.columns) > 1
    return header if known and fits and _heads(header, comment[2], first) else None
