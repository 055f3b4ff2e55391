"""The entries that an answer has beside its rows. Each says how it reads as JSON and as text."""

import math
from collections.abc import Mapping, Sequence
from decimal import ROUND_CEILING, Context
from itertools import islice
from typing import Any, NamedTuple

from bellscope.answers import tables
from bellscope.answers.estimate import Deviation, Estimate

_PRINTED_ROWS = 24
"""About one screen."""


class Detail(NamedTuple):
    """The functions below make one, or None of what an answer does not have."""

    key: str
    data: Any
    lines: Sequence[str] = ()
    rows: Sequence[Estimate] = ()
    """All rows of a table, of which `lines` may have only some."""


def titled(key: str, data: Any, shown: object) -> Detail:
    return Detail(key, data, [f"{title(key)}: {shown}"])


def plain(key: str, value: str | int | None) -> Detail | None:
    return None if value is None else titled(key, value, value)


def rounded_up(key: str, number: float | None, note: str = "") -> Detail | None:
    """A bound or a cost, which must not look smaller than it is."""
    if number is None:
        return None
    shown = Context(4, ROUND_CEILING).create_decimal(repr(float(number)))
    return titled(key, number, f"{shown:g}{note}")


def words(key: str, items: Sequence[str] | None) -> Detail | None:
    if items is None:
        return None
    return titled(key, list(items), " ".join(items)) if items else Detail(key, [])


def interval(key: str, found: Estimate | None) -> Detail | None:
    return None if found is None else titled(key, _signed(found), _with_interval(found))


def _with_interval(found: Estimate) -> str:
    value, bounds = tables.rounded(found.value, found.low, found.high)
    part = tables.number(found.systematic, tables.digits_for(found.high - found.low))
    return f"{value} in {bounds}" + (f", of which {part} is systematic" if found.systematic else "")


def observables(named: Mapping[str, Estimate]) -> list[str]:
    """A line for each of the first few, with the standard error that a paper quotes."""
    lines = []
    for key, found in islice(named.items(), _PRINTED_ROWS):
        error = found.standard_error
        lines.append(
            f"{title(key)}: {_with_interval(found)}"
            + (f"; standard error {error:.2g}" if error else "")
        )
    if len(named) > len(lines):
        lines.append(f"... the first {len(lines)} of {len(named):,}; JSON and CSV have all.")
    return lines


def table(
    key: str, rows: Sequence[Estimate] | None, by_size: bool = False, most_rows: int = _PRINTED_ROWS
) -> Detail | None:
    """Rows of a subclass of `Estimate`. Of many the first are printed, or `by_size` the largest."""
    if not rows:
        return None if rows is None else Detail(key, [])
    is_cut = by_size and len(rows) > most_rows
    shown = (sorted(rows, key=lambda row: -_size(row)) if is_cut else rows)[:most_rows]
    heading = title(key) + f", the largest {len(shown)} of {len(rows):,}" * is_cut
    columns = cells(shown)
    names = [name for name in rows[0]._names().values() if not isinstance(name, float | Estimate)]
    lines = ["", f"{heading}:", *tables.aligned(columns, left=min(len(names), 2))]
    return Detail(key, [_as_json(row) for row in rows], lines, rows)


def deviations(key: str, rows: Sequence[Deviation] | None) -> Detail | None:
    """Only those that are significant are printed, since the others may be shot noise."""
    if not rows:
        return table(key, rows)
    shown = table(key, [row for row in rows if row.significant])
    if not (shown and shown.rows):
        shown = titled(key, None, "no entry differs significantly from the intended gate's")
    return shown._replace(data=[_as_json(row) for row in rows])


def cells(rows: Sequence[Estimate]) -> dict[str, list[str]]:
    """A table's columns: the rows' names, their values, and then any further parts."""
    names = {key: name for key, name in rows[0]._names().items() if not isinstance(name, bool)}
    columns = {key: [_cell(key, getattr(row, key)) for row in rows] for key in names}
    ends = [tables.rounded(row.value, row.low, row.high) for row in rows]
    columns |= {"value": [end[0] for end in ends], "interval": [end[1] for end in ends]}
    for key in [key for key, part in names.items() if isinstance(part, Estimate)]:
        columns[key] = columns.pop(key)
    if any(row.value is None and row.magnitude is not None for row in rows):
        sizes = (tables.rounded(r.magnitude, r.magnitude_low, r.magnitude_high) for r in rows)
        columns["magnitude"] = [" in ".join(size) for size in sizes]
    return columns


def _size(row: Estimate) -> float:
    """With any further part that it has, such as an imaginary one."""
    parts = (part for part in (row, *row._names().values()) if isinstance(part, Estimate))
    return math.hypot(*(part.magnitude or 0 for part in parts))


def _as_json(row: Estimate) -> dict[str, Any]:
    names = row._names()
    for key, name in names.items():
        if isinstance(name, Estimate):
            names[key] = _signed(name)
        elif key == "paulis":
            names[key] = list(name)
    unsigned = row.value is None and row.magnitude is not None
    sizes = ("magnitude", "magnitude_low", "magnitude_high") * unsigned
    return names | _signed(row) | {key: getattr(row, key) for key in sizes}


def _cell(name: str, content: Any) -> str:
    if content is None:
        return tables.UNKNOWN
    if isinstance(content, Estimate):
        if content.low == content.high:
            return f"{content.low:g}"
        return " in ".join(tables.rounded(content.value, content.low, content.high))
    if name == "paulis":
        return ", ".join(map(tables.pauli_name, content))
    if isinstance(content, float):
        return f"{content:z.3f}"
    return tables.pauli_name(content) if name == "pauli" else str(content)


def _signed(found: Estimate) -> dict[str, float | None]:
    return {k: getattr(found, k) for k in ("value", "low", "high", "standard_error", "systematic")}


def title(key: str) -> str:
    return key.replace("_", " ").capitalize()
