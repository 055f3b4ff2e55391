"""The row that names a table's columns, and what each name means."""

import csv
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice, pairwise

from bellscope.errors import InputError, located
from bellscope.formats.sources import shown
from bellscope.formats.text.lines import SEPARATORS, plain
from bellscope.formats.text.titles import MAX_TITLES, is_title

INDEX, NOTE = "row number", "note"

_INDEX = re.compile(
    r"|unnamed\d*|index|idx|no|nr|(?:shot|row|trial|rep|repetition)(?:id|index|no|number)?"
)
_REPETITION = re.compile(r"shot|trial|rep|repetition|run|sample")
_NOTE = re.compile(r"(?:note|remark|comment|description|name|id|date|timestamp|jobid|backend)s?")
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
class Schema:
    """The columns that one kind of table may have."""

    names: Mapping[str, str]
    """Each column's name, with its synonyms. Case, a plural and punctuation make no difference."""
    key: str
    """The column that q0, q1... spell out, and that pandas' index holds if no other does."""
    is_title: Callable[[str], bool] = is_title
    grid: Callable[[list[str]], list[Column]] | None = None
    """The columns of a row of cells, if it heads a grid: a table with data for column names."""

    @cached_property
    def meanings(self) -> dict[str, str]:
        return {word: name for name, words in self.names.items() for word in [name, *words.split()]}


@dataclass(frozen=True)
class Header:
    line: int
    end: int
    """Where the next line starts in the text."""
    indent: int
    separator: str
    columns: list[Column]


@dataclass(frozen=True)
class _Row:
    line: int
    end: int
    text: str
    comment_above: "_Row | None" = None


def find_header(text: str, schema: Schema) -> Header | None:
    """The last row above the data, if it names two columns or more. Only the top is read."""
    rows = list(islice(_content_rows(text), MAX_TITLES + 2))
    found: Header | None = None
    for row, below in pairwise([*rows, _Row(0, 0, "")]):
        header = _as_header(row, schema)
        if schema.grid and (columns := schema.grid([column.written for column in header.columns])):
            found = replace(header, columns=columns)
            break
        may_be_bits = found is not None and any(c.written.isdecimal() for c in header.columns)
        if _heads(header, row.text, below.text) and not may_be_bits:
            found = header
        elif found:
            break
        elif not _is_title(row, schema):
            return _commented_header(row, schema)
        elif _has_shape_of(header, row.text, below.text) and not _is_words(below.text):
            # Unknown names are still a header, which the table's reader then refuses.
            found = header
    for row in rows:
        if found and row.line < found.line and not _is_title(row, schema):
            raise InputError(
                f"line {row.line}: {shown(row.text)} is above the header. Remove it, or put # first"
            )
    return found


def _is_title(row: _Row, schema: Schema) -> bool:
    with located(f"line {row.line}"):
        return schema.is_title(plain(row.text).strip(SEPARATORS))


def separator_of(line: str) -> str:
    unquoted = re.sub(r'"[^"]*"', "", line)
    return next((mark for mark in "\t;|," if mark in unquoted.strip(" ")), " ")


def cells_of(line: str, separator: str) -> list[str]:
    try:
        cells = next(csv.reader([line.strip(" ")], delimiter=separator, skipinitialspace=True), [])
    except csv.Error:
        return [line]
    return [plain(cell).strip() for cell in cells]


def _content_rows(text: str) -> Iterator[_Row]:
    comment = None
    for number, match in enumerate(_LINE.finditer(text), 1):
        content, mark, remark = match[1].partition("#")
        if plain(content).strip(SEPARATORS):
            yield _Row(number, match.end(), content, comment)
            comment = None
        elif mark:
            comment = _Row(number, match.end(), remark.strip(" "))


def _as_header(row: _Row, schema: Schema) -> Header:
    line, separator = row.text, separator_of(row.text)
    cells = _SPACED_NAME.findall(plain(line)) if separator == " " else cells_of(line, separator)
    columns = [_column(cell, schema) for cell in cells]
    return Header(row.line, row.end, len(line) - len(line.lstrip(" ")), separator, columns)


def _column(written: str, schema: Schema) -> Column:
    meanings, key = schema.meanings, schema.key
    word = re.sub(r"[ _.:()\[\]]|(?<=[a-z])-(?=[a-z])", "", written.lower())
    if word not in meanings and _INDEX.fullmatch(word):
        return Column(written, INDEX)
    if name := meanings.get(word) or meanings.get(word.removesuffix("s")):
        return Column(written, name)
    if _NUMBERED_NAME.fullmatch(written) and (match := _NUMBERED.fullmatch(word)):
        register = match[1] or word.removesuffix(match[2])
        if _REPETITION.fullmatch(register):
            # A column for each shot: the table is transposed.
            return Column(written, None)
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
    if numbers and not _are_qubit_numbers(numbers, has_index or len(numbers) < len(named)):
        return False
    for column in named:
        # Z0,Z1 may name columns of bits, but not of anything that has letters.
        names_bits = column.qubit is not None and not re.search(r"[A-DF-Za-df-z]", below or "Z")
        if _DATA.fullmatch(column.written) and not (column.written in numbers or names_bits):
            return False
    if header.separator == " ":
        unknown = sum(column.name is None for column in named)
        fits = len(known) > unknown and len(below.split()) == len(named)
        return not _is_phrase(line, known) and (not unknown or fits)
    return all(column.name for column in named) or _has_shape_of(header, line, below)


def _is_phrase(line: str, known: list[Column]) -> bool:
    """A title made of words that also name columns: `Shot results`, `H2 Hamiltonian`."""
    names = [column.name for column in known]
    repeats = any(column.qubit is None and names.count(column.name) > 1 for column in known)
    return repeats or (len(line.split(" ")) == 2 and line.lower().endswith("s"))


def _are_qubit_numbers(numbers: list[str], has_other_names: bool) -> bool:
    """Whether bare numbers are pandas' column names 0, 1, 2..., and not a row of data."""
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


def _commented_header(first: _Row, schema: Schema) -> Header | None:
    """`numpy.savetxt` writes its header as a comment above the first row of data."""
    if (comment := first.comment_above) is None:
        return None
    header = _as_header(comment, schema)
    cells = re.split(r"[ \t]*[,;|][ \t]*|[ \t]+", first.text.strip())
    known = all(column.name for column in header.columns)
    fits = len(cells) == len(header.columns) > 1
    return header if known and fits and _heads(header, comment.text, first.text) else None
