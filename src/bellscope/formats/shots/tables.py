"""Shots and counts in tables with a header."""

import re
from collections.abc import Sequence
from itertools import pairwise

from bellscope.errors import InputError
from bellscope.formats.shots.outcomes import Order, from_list, from_strings, repeated
from bellscope.formats.sources import shown
from bellscope.formats.text.lines import fields
from bellscope.formats.text.tables import Table
from bellscope.runs.shots import Shots

SHOT_NAMES = {
    "outcome": "bitstring bit string state basisstate result measurement sample readout key label "
    "memory output",
    "count": "frequency frequencies freq occurrence hit n num number shotcount value",
    "shots": "numshots nshots numberofshots totalshots",
    "probability": "probabilities prob p fraction percent percentage",
}
_BITS = {"0": "0", "1": "1", "false": "0", "true": "1"}
_BITS_AS_A_NUMBER = re.compile(r"0|1[01]*")
# As numpy.savetxt and spreadsheets write whole numbers.
_ZERO_DECIMALS = re.compile(r"(?<=\b[01])(?:\.0+(?:[eE]\+00)?|[eE]\+00)\b")


def from_table(table: Table, order: Order, width: int | None) -> Shots:
    """A shot in each row, or as many as its count."""
    keys, shots = outcomes_of(table, order, width)
    counts = counts_of(table, keys, [range(len(keys))])
    return shots if counts is None else repeated(shots, keys, counts)


def counts_of(table: Table, keys: list[str], settings: Sequence[Sequence[int]]) -> list[int] | None:
    """Each row's count, if the table has them. `settings` lists the rows of each circuit.

    A column named shots may hold the counts, or each circuit's total.
    """
    name = "count" if "count" in table else "shots"
    if name not in table:
        if "probability" in table:
            raise InputError(
                f"line {table.header.line}: probabilities do not tell how many shots there were. "
                "Give the raw counts, in a column named count"
            )
        return None
    counts, first = table.counts(name), table.header.columns[0]
    if first.name == name and "count" not in first.written.lower() and are_row_numbers(counts):
        raise InputError(
            f"line {table.header.line}: the column {shown(first.written)} may number the rows or "
            "count the shots. Name it index or count"
        )
    if name == "shots" and _may_be_totals(table, counts, keys, settings):
        raise InputError(
            f"line {table.header.line}: the shots may be each outcome's count, or the circuit's "
            "total. Name that column count, or remove it"
        )
    if name == "count" and "shots" in table:
        _check_totals(table, counts, settings)
    return counts


def _check_totals(table: Table, counts: list[int], settings: Sequence[Sequence[int]]) -> None:
    totals = table.counts("shots")
    for rows in settings:
        stated, found = {totals[row] for row in rows}, sum(counts[row] for row in rows)
        # A circuit may have been run several times.
        if len(stated) == 1 and found % max(*stated, 1):
            raise InputError(
                f"line {table.lines[rows[0]]}: it says {max(stated):,} shots, but the counts sum "
                f"to {found:,}. Check that no row is missing"
            )


def _may_be_totals(
    table: Table, numbers: list[int], keys: list[str], settings: Sequence[Sequence[int]]
) -> bool:
    """Whether a column named shots could hold each circuit's total in place of counts."""
    if any(numbers[row] != numbers[rows[0]] for rows in settings for row in rows):
        return False
    return max(numbers) > 1 and any(
        "probability" in table
        or len({keys[row] for row in rows}) < len(rows)
        or 1 < len(rows) == numbers[rows[0]]
        for rows in settings
    )


def outcomes_of(table: Table, order: Order, width: int | None) -> tuple[list[str], Shots]:
    """Each row's outcome as text and as bits. Columns that name their bits overrule `order`."""

    def place(row: int) -> str:
        return f"line {table.lines[row]}"

    if "outcome" not in table.by_qubit:
        keys = [cell for _, cell in table.cells("outcome")]
        if order == "qiskit":
            refuse_row_of_bits(keys[0], table.lines[0])
        keys = keys if width is None else _with_leading_zeros(keys, width)
        return keys, from_list(keys, order, width, place)
    columns = table.by_qubit["outcome"]
    bits = [_bits(columns[number], table.lines) for number in bit_numbers(table, order)]
    keys = list(map("".join, zip(*bits, strict=True)))
    return keys, from_strings(keys, "bits", place)


def _with_leading_zeros(keys: list[str], width: int) -> list[str]:
    """Restore leading zeros that a spreadsheet dropped, if the outcomes cannot be decimal."""
    distinct = set(keys)
    if max(map(len, distinct)) != width or not all(map(_BITS_AS_A_NUMBER.fullmatch, distinct)):
        return keys
    # One of them has the full width, so as a decimal number it would not fit in the bits.
    return [key.zfill(width) for key in keys]


def bit_numbers(table: Table, order: Order) -> list[int]:
    """The numbers in the names of the columns of bit 0, bit 1 and so on."""
    written = list(table.by_qubit["outcome"])
    rising = sorted(written)
    is_range = rising[0] <= 1 and rising[-1] - rising[0] == len(rising) - 1
    if written != rising and not is_range:
        raise InputError(
            f"line {table.header.line}: the columns neither rise nor are numbered without gaps, "
            "so the order of the bits is unknown. Name them q0, q1... for bit 0, bit 1..."
        )
    if order == "qiskit" and any(column.written.isdecimal() for column in table.header.columns):
        raise _unknown_order(table.header.line)
    return rising


def _bits(cells: list[str], lines: list[int]) -> list[str]:
    spellings = {cell: _BITS.get(without_zero_decimals(cell).lower(), "") for cell in set(cells)}
    if "" in spellings.values():
        row = next(row for row, cell in enumerate(cells) if not spellings[cell])
        raise InputError(
            f"line {lines[row]}: {shown(cells[row])} is not a bit. Give each column 0 or 1; an "
            "eigenvalue e of +1 or -1 is the bit (1 - e) / 2"
        )
    return list(map(spellings.__getitem__, cells))


def without_zero_decimals(text: str) -> str:
    return _ZERO_DECIMALS.sub("", text) if "." in text or "+" in text else text


def are_row_numbers(numbers: Sequence[int]) -> bool:
    return len(numbers) > 1 and numbers[0] <= 1 and all(b - a == 1 for a, b in pairwise(numbers))


def refuse_row_of_bits(outcome: str, line: int) -> None:
    """Qiskit's bit strings have single spaces between registers, and no other marks."""
    parts = fields(outcome)
    if len(parts) > 1 and (parts != outcome.split(" ") or outcome[0] in "(["):
        raise _unknown_order(line)


def _unknown_order(line: int) -> InputError:
    return InputError(
        f"line {line}: Qiskit writes no table of bits, so their order is unknown. "
        "If column k is bit k, use --format bits; or name the columns q0, q1..."
    )
