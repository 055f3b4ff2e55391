"""Numbers and tables as text."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from html import escape
from typing import Any

import numpy as np

from bellscope.answers.systematics import Systematic
from bellscope.estimators.caveats import Caveat
from bellscope.estimators.expectations import Expectations
from bellscope.wording import for_reader

UNKNOWN = "unknown"
_LONGEST_DENSE = 12
_MOST_DECIMALS = 10
"""Smaller numbers are written with an exponent."""


def rounded(
    value: float | None, low: float, high: float, digits: int | None = None
) -> tuple[str, str]:
    """A value and its interval, which is rounded outwards so that it still holds."""
    digits = digits_for(high - low) if digits is None else digits
    if digits > _MOST_DECIMALS:
        shift = 10.0 ** (digits - 2)
        parts = rounded(value and value * shift, low * shift, high * shift, 2)
        return (
            f"{parts[0]}e-{digits - 2}" if parts[0] != UNKNOWN else UNKNOWN
        ), f"{parts[1]}e-{digits - 2}"
    scale = 10**digits
    ends = math.floor(low * scale + 1e-9) / scale, math.ceil(high * scale - 1e-9) / scale
    return number(value, digits), f"[{ends[0]:.{digits}f}, {ends[1]:.{digits}f}]"


def digits_for(width: float) -> int:
    return max(1 - math.floor(math.log10(width / 2)), 2 * (width < 200)) if width > 0 else 2


def correction(calibrated: bool, imported: bool = False) -> str:
    if calibrated and imported:
        return "corrected for readout errors, and otherwise as measured"
    return "corrected for measurement noise" if calibrated else "as measured"


def warnings(caveats: Iterable[Caveat]) -> list[str]:
    return [for_reader(f"Warning: {caveat.message}") for caveat in caveats]


def systematics(sources: Iterable[Systematic]) -> list[str]:
    return [for_reader(f"Systematic: {source.cause} {source.cure}") for source in sources]


def heading(title: str, state: str, delta: float) -> list[str]:
    return [
        f"{title}, {state}.",
        f"All intervals hold together with probability {1 - delta:.12g}.",
        "",
    ]


def caption(kind: str, qubits: int, queries: int, correction: str, delta: float) -> str:
    """A picture's heading."""
    title = f"{subject(kind, qubits)}, {queries:,} queries"
    return f"{title}\n{correction}; {100 * (1 - delta):.10g}% joint intervals"


def subject(kind: str, qubits: int) -> str:
    return f"{kind.capitalize()} of {qubits} qubit{'s' * (qubits != 1)}"


def pauli_name(label: str) -> str:
    """A long label is written as its letters with their qubits."""
    return label if len(label) <= _LONGEST_DENSE else sparse_name(label)


def sparse_name(label: str) -> str:
    return " ".join(f"{match[0]}{match.start()}" for match in re.finditer("[XYZ]", label)) or "I"


def count(amount: float) -> str:
    return f"{amount:,.0f}" if amount < 1e10 else f"{amount:.1e}"


def html(
    table: Mapping[str, Sequence[str]], before: Sequence[str] = (), after: Sequence[str] = ()
) -> str:
    """A table for a notebook, between lines of text."""
    head = "".join(f"<th>{escape(title)}</th>" for title in table)
    rows = (
        "".join(f"<td>{escape(cell)}</td>" for cell in row)
        for row in zip(*table.values(), strict=True)
    )
    body = "".join(f"<tr>{row}</tr>" for row in rows)
    top, bottom = (escape("\n".join(lines).strip()) for lines in (before, after))
    return f"<pre>{top}</pre><table><tr>{head}</tr>{body}</table><pre>{bottom}</pre>"


def estimates(names: dict[str, list[str]], columns: Expectations) -> dict[str, Sequence[str]]:
    """The columns of a table of estimates. Magnitudes are shown where a sign is unknown."""
    widths = columns.magnitude_high - columns.magnitude_low
    digits = digits_for(float(np.median(widths[widths > 0])) if widths.any() else 0)
    table: dict[str, Sequence[str]] = dict(names)

    def add(titles: tuple[str, str], *parts: Any) -> None:
        cells = [rounded(value, low, high, digits) for value, low, high in zip(*parts, strict=True)]
        table.update({title: [cell[j] for cell in cells] for j, title in enumerate(titles)})

    add(("value", "interval"), columns.value, columns.low, columns.high)
    if columns.systematic.any():
        parts = np.where(np.isnan(columns.magnitude), np.nan, columns.systematic)
        table["systematic"] = [number(part, digits) for part in parts]
    if (np.isnan(columns.value) & ~np.isnan(columns.magnitude)).any():
        add(
            ("magnitude", "its interval"),
            columns.magnitude,
            columns.magnitude_low,
            columns.magnitude_high,
        )
        if not np.isnan(columns.square).all():
            table["square"] = [number(square, digits + 1) for square in columns.square]
    return table


def aligned(table: Mapping[str, Sequence[str]], left: int = 1) -> list[str]:
    """Columns under their titles: the first `left` flush left, the others flush right."""
    padded = [_padded([title, *table[title]], j < left) for j, title in enumerate(table)]
    return ["  ".join(cells).rstrip() for cells in zip(*padded, strict=True)]


def _padded(column: list[str], flush_left: bool) -> list[str]:
    width = max(map(len, column))
    return [cell.ljust(width) if flush_left else cell.rjust(width) for cell in column]


def number(value: float | None, digits: int) -> str:
    return UNKNOWN if value is None or math.isnan(value) else f"{value:z.{digits}f}"
