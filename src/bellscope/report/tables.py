"""The tables of a report, with a number for each cell by which its column can be sorted."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from bellscope.answers import details
from bellscope.answers.estimate import Estimate
from bellscope.answers.result import Result
from bellscope.estimators.expectations import Expectations

MOST_ROWS = 5000
"""Chosen by hand, so that the page stays quick to open and to sort."""


class Table(NamedTuple):
    title: str
    names: list[str]
    rows: list[tuple[tuple[str, str | None], ...]]
    """Each cell's text and its key, which is None for words and empty for an unknown number."""
    all_rows: int


def tables_of(result: Result) -> list[Table]:
    """Any observables, a question's own tables, and then the rows."""
    found = []
    if result.totals and result.fidelity is None:
        found.append(_of_totals(result.totals))
    for detail in result._details():
        if detail and detail.rows:
            rows = list(detail.rows)
            if len(rows) > MOST_ROWS:
                rows = sorted(rows, key=lambda row: -(row.magnitude or 0))[:MOST_ROWS]
            cells, columns = details.cells(rows), Estimate._columns(rows)
            found.append(_table(details.title(detail.key), cells, columns, len(detail.rows)))
    titled = {"Terms" if result.totals else "Answer": result, "Generators": result.generators}
    for title, answer in titled.items():
        if answer:
            shown = answer.largest(MOST_ROWS)
            found.append(_table(title, shown.cells(), shown.columns, len(answer)))
    return found


def _of_totals(totals: Sequence[Estimate]) -> Table:
    shown = totals[:MOST_ROWS]
    errors = ["unknown" if t.standard_error is None else f"{t.standard_error:.2g}" for t in shown]
    cells = {"observable": [str(number) for number in range(1, len(shown) + 1)]}
    cells |= details.cells(shown) | {"standard error": errors}
    return _table("Observables", cells, Estimate._columns(shown), len(totals))


def _table(
    title: str, cells: Mapping[str, Sequence[str]], columns: Expectations, all_rows: int
) -> Table:
    numbers = {
        "observable": np.arange(len(columns)),
        "value": columns.value,
        "interval": columns.high - columns.low,
        "systematic": columns.systematic,
        "standard error": columns.standard_error,
        "magnitude": columns.magnitude,
        "its interval": columns.magnitude_high - columns.magnitude_low,
        "square": columns.square,
    }
    keyed: list[list[tuple[str, str | None]]] = []
    for name, texts in cells.items():
        keys = map(_key, numbers[name]) if name in numbers else [None] * len(texts)
        keyed.append(list(zip(texts, keys, strict=True)))
    return Table(title, list(cells), list(zip(*keyed, strict=True)), all_rows)


def _key(number: float) -> str:
    return "" if np.isnan(number) else repr(float(number))
