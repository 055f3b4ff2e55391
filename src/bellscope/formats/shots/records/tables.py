"""Records in a table: one outcome a row, or a grid of counts with outcomes along one side."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np

from bellscope.errors import InputError, located
from bellscope.formats.shots.outcomes import Order, check_width, repeated
from bellscope.formats.shots.records.settings import (
    Setting,
    read_basis,
    read_depth,
    read_input,
    read_time,
)
from bellscope.formats.shots.tables import SHOT_NAMES, counts_of, outcomes_of
from bellscope.formats.text.headers import INDEX, Column, Schema
from bellscope.formats.text.lines import parse_each
from bellscope.formats.text.tables import Table, read_table
from bellscope.runs.shots import Shots

_COLUMNS = SHOT_NAMES | {
    "basis": "bases setting measurementbasis measbasis pauli",
    "input": "inputstate initialstate preparation prep",
    "depth": "repeats layers cycles length sequencelength",
    "time": "t evolutiontime quenchtime duration tau timens timeus timeµs timeμs timems",
}
_GRID = "of a grid"
_ACROSS = {"outcome": re.compile(r"[01]+"), "basis": re.compile(r"(?i)[XYZ]+")}


def from_table(text: str, order: Order, qubits: int | None) -> Iterator[tuple[Setting, Shots]]:
    """Each setting with its shots. The rows of a setting need not be neighbours."""
    table = _long_table(text)
    labels = [label.upper() for label in _labels(table, "basis")]
    inputs = _labels(table, "input") if "input" in table else [None] * len(labels)
    depths = table.parsed("depth", read_depth) if "depth" in table else [None] * len(labels)
    times: Sequence[float | None] = [None] * len(labels)
    if "time" in table:
        times = parse_each(zip(table.lines, table.reals("time"), strict=True), read_time)
    groups: dict[tuple[str, str | None, int | None, float | None], list[int]] = {}
    for row, key in enumerate(zip(labels, inputs, depths, times, strict=True)):
        groups.setdefault(key, []).append(row)
    settings = []
    for (basis, state, depth, time), rows in groups.items():
        with located(f"line {table.lines[rows[0]]}"):
            prepared = None if state is None else read_input(state)
            settings.append(Setting(read_basis(basis, qubits), None, prepared, depth, time))
        qubits = qubits or settings[-1].width
    keys, shots = outcomes_of(table, order, qubits)
    check_width(shots.width, qubits)
    counts = counts_of(table, keys, list(groups.values()))
    for setting, rows in zip(settings, groups.values(), strict=True):
        with located(f"line {table.lines[rows[0]]}"):
            setting.check_input(shots.width)
            for part in [rows] if counts is None else _passes(setting, rows, keys, counts):
                found = Shots(shots.packed[np.array(part)], shots.width)
                if counts is not None:
                    found = repeated(found, [keys[k] for k in part], [counts[k] for k in part])
                yield setting, found


def _passes(
    setting: Setting, rows: list[int], keys: list[str], counts: list[int]
) -> list[list[int]]:
    """Split a setting's rows by repetition of the setting, if their order shows the splits."""
    repeats = max(Counter(keys[row] for row in rows).values())
    if repeats == 1 or max(counts[row] for row in rows) == 1:
        return [rows]
    if setting.basis is None:
        raise InputError("an outcome recurs. Label each rotation apart: random 1, random 2...")
    passes, seen = [[rows[0]]], {keys[rows[0]]}
    for row in rows[1:]:
        if keys[row] in seen or row != passes[-1][-1] + 1:
            passes.append([])
            seen.clear()
        passes[-1].append(row)
        seen.add(keys[row])
    # Sorted or shuffled rows fall into more stretches than there were passes.
    whole = len(passes) == repeats and all(any(counts[row] for row in part) for part in passes)
    return passes if whole else [rows]


def _long_table(text: str) -> Table:
    if re.search(r"""[,;\t]"?\{['"]""", text):
        raise InputError(
            "a cell holds all of a setting's counts. Save records as JSON, as with "
            'to_json(orient="records"), or give one outcome a row'
        )
    table = read_table(text, Schema(_COLUMNS, "outcome", grid=_grid_columns))
    if table is not None and table.header.columns[-1].register == _GRID:
        table = _melted(table)
    if table is None or "basis" not in table:
        raise InputError(
            "this is neither JSON nor a table whose first row names the columns. Name them basis, "
            "outcome and count, and for a channel input"
        )
    return table


def _grid_columns(cells: list[str]) -> list[Column]:
    """The columns of a header that ends in outcomes or in bases, each above its counts."""
    while cells and not cells[-1]:
        cells = cells[:-1]
    cells = list(map(_as_digits, cells))
    for across, down in (("outcome", "basis"), ("basis", "outcome")):
        labels = list(filter(_ACROSS[across].fullmatch, cells))
        names = [cell.lower() for cell in cells[: len(cells) - len(labels)]]
        # pandas leaves its index unnamed.
        names = [down] if names == [""] else names
        labelling = down, "input", "depth", "time"
        known = {word: name for name in labelling for word in [name, *_COLUMNS[name].split()]}
        if len(labels) > 1 and names and set(names) <= {"", *known}:
            counts = [Column(label, "count", place, _GRID) for place, label in enumerate(labels)]
            return [Column(name, known.get(name, INDEX)) for name in names] + counts
    return []


def _as_digits(cell: str) -> str:
    """A spreadsheet may take the outcome 10 for a number, and write it as 10.0 or 1.0E+01."""
    is_number = re.fullmatch(r"[01]{1,15}\.[01]+(?:[eE]\+0?[0-9])?", cell)
    return f"{float(cell):.0f}" if is_number and float(cell).is_integer() else cell


def _melted(table: Table) -> Table:
    """One row for each cell of the grid. An empty cell is an outcome that was never seen."""
    grid = list(table.by_qubit["count"].values())
    labels = [column.written for column in table.header.columns[-len(grid) :]]
    across = "outcome" if labels[0].isdecimal() else "basis"
    rows, places = range(len(table.lines)), range(len(labels))
    cells = [(row, place) for row in rows for place in places if grid[place][row]]
    if across == "basis":
        cells.sort(key=lambda cell: cell[1])
    columns = {name: [old[row] for row, _ in cells] for name, old in table.columns.items()}
    columns[across] = [labels[place] for _, place in cells]
    columns["count"] = [grid[place][row] for row, place in cells]
    if not cells:
        raise InputError(f"line {table.header.line}: there is no count below this header")
    return Table(table.header, [table.lines[row] for row, _ in cells], columns)


def _labels(table: Table, name: str) -> list[str]:
    """A column of labels, or the labels that a column for each qubit spells."""
    if name not in table.by_qubit:
        return [cell for _, cell in table.cells(name)]
    columns = [cells for _, cells in sorted(table.by_qubit[name].items())]
    return list(map("".join, zip(*columns, strict=True)))
