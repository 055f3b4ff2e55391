"""Counts and real numbers as spreadsheets write them."""

import math
import re
from decimal import Decimal

from bellscope.errors import InputError
from bellscope.formats.sources import shown
from bellscope.formats.text.lines import Line

_REAL = re.compile(r"[-+]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]{1,3})?")
_THOUSANDS = re.compile(r"[-+]?[1-9][0-9]{0,2}[.,][0-9]{3}")
_GROUPED = re.compile(r"[1-9][0-9]{0,2}([ ,])[0-9]{3}(?:\1[0-9]{3})*")
_GROUPED_REAL = re.compile(r"[-+]?[1-9][0-9]{0,2}([ ,.])[0-9]{3}(?:\1[0-9]{3})*(?!\1)[.,][0-9]+")


def parse_real(cell: str) -> float:
    if not _REAL.fullmatch(cell) or not math.isfinite(float(cell)):
        raise InputError(f"{shown(cell)} is not a finite number. Write it as in -0.25 or 1e-3")
    return float(cell)


def parse_count(cell: str, separator: str = ",") -> int:
    """A whole number from 0 up, also written as 12.0, 1.2E+03 or, between commas, "1,200"."""
    if cell.isascii() and cell.isdecimal() and len(cell) < 100:
        return int(cell)
    if (grouped := _GROUPED.fullmatch(cell)) and grouped[1] in (" ", separator):
        return parse_count(cell.replace(grouped[1], ""))
    if _THOUSANDS.fullmatch(cell):
        raise InputError(
            f"{shown(cell)} may have decimals or a mark between thousands. Write only its digits"
        )
    number = cell if separator == "," else cell.replace(",", ".")
    if _REAL.fullmatch(number) and 0 <= (value := Decimal(number)) == value.to_integral_value():
        return int(value)
    raise InputError(
        f"{shown(cell)} is not a whole number from 0 up. For counts, give the raw ones, not "
        "probabilities or mitigated values"
    )


def with_decimal_points(cells: list[Line], separator: str) -> list[Line]:
    """Replace a column's decimal commas by points, unless the commas could mean another thing."""
    cells = [(number, _ungrouped(cell)) for number, cell in cells]
    commas = [(number, cell) for number, cell in cells if "," in cell]
    if not commas:
        return cells
    may_be_thousands = separator != ";" and all(_THOUSANDS.fullmatch(cell) for _, cell in commas)
    if separator == "," or may_be_thousands or any("." in cell for _, cell in cells):
        number, cell = commas[0]
        raise InputError(
            f"line {number}: {shown(cell)} may have a decimal comma or a mark between thousands. "
            "Write every number with a decimal point and no other mark"
        )
    return [(number, cell.replace(",", ".")) for number, cell in cells]


def _ungrouped(cell: str) -> str:
    """Drop the marks between thousands, where a different decimal mark shows what they are."""
    match = _GROUPED_REAL.fullmatch(cell)
    return cell.replace(match[1], "") if match else cell
