"""Text with one shot per line."""

import re
from itertools import pairwise

import numpy as np

from bellscope.errors import InputError, located
from bellscope.formats.lines import content_lines, fields
from bellscope.formats.outcomes import NO_SHOTS, Order, check_width, from_grid, from_list
from bellscope.formats.sources import shown
from bellscope.runs.shots import Shots

_CLEAN_LINE = re.compile(r"[01]+\r?\n")
_COLUMN_NAME = re.compile(r"([A-Za-z_]+)\[?([0-9]{1,9})\]?")
# As numpy.savetxt and spreadsheets write whole numbers.
_ZERO_DECIMALS = re.compile(r"(?<=\b[01])(?:\.0+(?:[eE]\+00)?|[eE]\+00)\b")


def from_text(text: str, order: Order, width: int | None) -> Shots:
    shots = _from_clean_text(text, order)
    if shots is not None and width in (None, shots.width):
        return shots
    lines = content_lines(text, _is_title)
    if not lines:
        raise InputError(NO_SHOTS)
    rows = [_ZERO_DECIMALS.sub("", row) if "." in row or "+" in row else row for _, row in lines]
    shots = from_list(rows, order, width, lambda row: f"line {lines[row][0]}")
    parts = fields(rows[0])
    if 1 < len(parts) < shots.width and shots.width != width:
        raise InputError(
            f"line {lines[0][0]}: {shown(rows[0])} may be a bit string and its count, or "
            f"{shots.width} bits in groups. Give counts as JSON; for groups, check --qubits"
        )
    if order == "qiskit" and len(parts) > 1 and parts != rows[0].split(" "):
        raise InputError(
            f"line {lines[0][0]}: Qiskit writes no table of bits, so their order is unknown. "
            "If column k is bit k, use --format bits"
        )
    with located(f"line {lines[0][0]}"):
        check_width(shots.width, width)
    return shots


def _from_clean_text(text: str, order: Order) -> Shots | None:
    """The usual file, with nothing but bits, is read without making a string of each line."""
    first = _CLEAN_LINE.match(text)
    if first is None or len(text) % first.end() or not text.isascii():
        return None
    return from_grid(np.frombuffer(text.encode(), np.uint8).reshape(-1, first.end()), order)


def _is_title(line: str) -> bool:
    """Whether a line is a title or names the columns, and so cannot be a mistyped shot."""
    names = [_COLUMN_NAME.fullmatch(field) for field in fields(line)]
    if len(names) > 1 and all(names):
        columns = [(name[1], int(name[2])) for name in names if name]
        if any(left[0] == right[0] and left > right for left, right in pairwise(columns)):
            raise InputError(
                f"the header {shown(line)} counts down, but column k is read as bit k. "
                "Put the columns in rising order"
            )
        return True
    letters = sum(map(str.isalpha, line))
    is_data = re.match(r"(?i)(true|false)\b|shot[ \t]+[MDL][0-9]", line)
    return line[0].isalpha() and not is_data and letters > 2 + line.count("0") + line.count("1")
