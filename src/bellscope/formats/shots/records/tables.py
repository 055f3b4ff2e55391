"""Records in a table: one outcome a row, or a grid of counts with outcomes along one side."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from bellscope.errors import InputError, located
from bellscope.formats.shots.outcomes import Order, check_width, repeated
from bellscope.formats.shots.records.settings import Setting, check_input, read_basis, read_input
from bellscope.formats.shots.tables import SHOT_NAMES, counts_of, outcomes_of
from bellscope.formats.text.headers import cells_of, separator_of
from bellscope.formats.text.lines import checked_text
from bellscope.formats.text.tables import Table, read_table
from bellscope.formats.text.titles import MAX_TITLES
from bellscope.runs.shots import Shots

_COLUMNS = SHOT_NAMES | {
    "basis": "bases setting measurementbasis measbasis pauli",
    "input": "inputstate initialstate preparation prep",
}
_ACROSS = {"outcome": re.compile(r"[01]+"), "basis": re.compile(r"(?i)[XYZ]+")}


def from_table(text: str, order: Order, qubits: int | None) -> Iterator[tuple[Setting, Shots]]:
    """The rows of a setting need not be neighbours."""
    table = _long_table(checked_text(text))
    labels = _labels(table, "basis")
    inputs = _labels(table, "input") if "input" in table else [None] * len(labels)
    groups: dict[tuple[str, str | None], list[int]] = {}
    for row, key in enumerate(zip(labels, inputs, strict=True)):
        groups.setdefault(key, []).append(row)
    settings = []
    for (basis, state), rows in groups.items():
        with located(f"line {table.lines[rows[0]]}"):
            prepared = None if state is None else read_input(state)
            settings.append(Setting(read_basis(basis, qubits), None, prepared))
        qubits = qubits or settings[-1].width
    keys, shots = outcomes_of(table, order, qubits)
    check_width(shots.width, qubits)
    counts = counts_of(table, keys, list(groups.values()))
    for setting, rows in zip(settings, groups.values(), strict=True):
        with located(f"line {table.lines[rows[0]]}"):
            check_input(setting, shots.width)
            for part in [rows] if counts is None else _passes(setting, rows, keys, counts):
                own = Shots(shots.packed[np.array(part)], shots.width)
                if counts is not None:
                    own = repeated(own, [keys[row] for row in part], [counts[row] for row in part])
                yield setting, own


def _passes(
    setting: Setting, rows: list[int], keys: list[str], counts: list[int]
) -> list[list[int]]:
    """A setting's rows, apart for each time that it was run if their order tells that."""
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
    whole = len(passes) == repeats and all(any(counts[row] for row in own) for own in passes)
    return passes if whole else [rows]


def _long_table(text: str) -> Table:
    text, across, labels = _with_named_grid(text)
    if re.search(r"""[,;\t]"?\{['"]""", text):
        raise InputError(
            "a cell holds all of a setting's counts. Save records as JSON, as with "
            'to_json(orient="records"), or give one outcome a row'
        )
    table = read_table(text, _COLUMNS, "outcome")
    if table is not None and across is not None:
        table = _melted(table, across, labels)
    if table is None or "basis" not in table:
        raise InputError(
            "this is neither JSON nor a table whose first row names the columns. Name them basis, "
            "outcome and count, and for a channel input"
        )
    return table


def _with_named_grid(text: str) -> tuple[str, str | None, list[str]]:
    """If a header has outcomes or bases for names: the text with count0, count1... in their place,
    which of the two they were, and their labels."""
    lines = re.split(r"\r\n?|\n", text, maxsplit=4 * MAX_TITLES)
    for number, line in enumerate(lines[:-1]):
        separator = separator_of(line)
        cells = list(map(_as_digits, cells_of(line.rstrip(separator + " "), separator)))
        for across, label in _ACROSS.items():
            other = "basis" if across == "outcome" else "outcome"
            labels = [cell for cell in cells if label.fullmatch(cell)]
            names = [cell.lower() for cell in cells[: len(cells) - len(labels)]]
            known = {"", other, "input", *_COLUMNS[other].split(), *_COLUMNS["input"].split()}
            if len(labels) > 1 and names and set(names) <= known:
                # pandas leaves its index unnamed.
                names = [other] if names == [""] else names
                lines[number] = separator.join([*names, *(f"count{j}" for j in range(len(labels)))])
                return "\n".join(lines), across, labels
        if any(cell.lower() == "basis" for cell in cells):
            break
    return text, None, []


def _as_digits(cell: str) -> str:
    """A spreadsheet may take the outcome 10 for a number, and write it as 10.0 or 1.0E+01."""
    is_number = re.fullmatch(r"[01]{1,15}\.[01]+(?:[eE]\+0?[0-9])?", cell)
    return f"{float(cell):.0f}" if is_number and float(cell).is_integer() else cell


def _melted(table: Table, across: str, labels: list[str]) -> Table:
    """One row for each cell of the grid. An empty cell is an outcome that was never seen."""
    grid = list(table.by_qubit["count"].values())
    rows, places = range(len(table.lines)), range(len(labels))
    cells = [(row, place) for row in rows for place in places if grid[place][row]]
    if across == "basis":
        cells.sort(key=lambda cell: cell[1])
    columns = {name: [own[row] for row, _ in cells] for name, own in table.columns.items()}
    columns[across] = [labels[place] for _, place in cells]
    columns["count"] = [grid[place][row] for row, place in cells]
    if not cells:
        raise InputError(f"line {table.header.line}: there is no count below this header")
    return replace(
        table, lines=[table.lines[row] for row, _ in cells], columns=columns, by_qubit={}
    )


def _labels(table: Table, name: str) -> list[str]:
    """A column of labels, or the labels that a column for each qubit spells."""
    if name not in table.by_qubit:
        return [cell for _, cell in table.cells(name)]
    columns = [cells for _, cells in sorted(table.by_qubit[name].items())]
    return list(map("".join, zip(*columns, strict=True)))
