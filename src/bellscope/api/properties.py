"""Quantities that are not single Paulis: purity, entropy and magic."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from bellscope.answers import tables
from bellscope.answers.style import new_figure
from bellscope.answers.systematics import Systematic, explained
from bellscope.api.answering import waiting
from bellscope.arrays import Floats
from bellscope.errors import InputError
from bellscope.estimators.caveats import Caveat
from bellscope.estimators.diagnostics import diagnose_calibration, diagnose_shots, out_of_range
from bellscope.estimators.expectations import Expectations
from bellscope.estimators.local_purity import MAX_SUBSYSTEM
from bellscope.estimators.purity import Purities, bell_magic
from bellscope.estimators.rows import purity_shifts
from bellscope.runs.record import Record
from bellscope.stats.bounded import Bounded
from bellscope.stats.independence import LEAST_DRAWS

_MAGIC_SHARE = 0.2
"""The part of delta for Bell magic."""
_TOO_FEW_BASES = (
    "From one copy, a purity needs two shots of every Pauli on its qubits, or at least "
    f"{LEAST_DRAWS} bases drawn at random for each qubit. These are too few or too regular."
)


@dataclass(frozen=True)
class Property:
    """`name` is purity, renyi2 (in bits) or bell_magic. A value of `None` is unknown."""

    name: str
    subsystem: tuple[int, ...]
    value: float | None
    low: float
    high: float
    standard_error: float | None = None
    systematic: float = 0.0


@dataclass(frozen=True, repr=False)
class Properties:
    """Rows whose intervals hold together. `properties["purity"]` is the first of that name."""

    rows: tuple[Property, ...]
    kind: str
    qubits: int
    queries: int
    delta: float
    calibrated: bool
    warnings: tuple[Caveat, ...]
    systematics: tuple[Systematic, ...] = ()
    correction: str = ""
    """What was corrected for, in words."""

    def __getitem__(self, name: str) -> Property:
        return {row.name: row for row in reversed(self.rows)}[name]

    def __iter__(self) -> Iterator[Property]:
        return iter(self.rows)

    def __repr__(self) -> str:
        return "\n".join(
            [*self._heading(), *tables.aligned(self._cells(), left=2), *self._remarks()]
        )

    def _repr_html_(self) -> str:
        return tables.html(self._cells(), self._heading(), self._remarks())

    def plot(self) -> Any:
        """A matplotlib figure of the rows with their intervals."""
        from bellscope.answers.plots import draw_rows

        ends = np.array([(row.value, row.low, row.high) for row in self.rows], float).T
        names = [
            " ".join(cells)[:30] for cells in zip(*list(self._cells().values())[:2], strict=True)
        ]
        figure = new_figure(7, 1.8 + 0.25 * len(names))
        draw_rows(figure.subplots(), names, Expectations.signed(*ends))
        return figure

    def _heading(self) -> list[str]:
        return tables.heading(f"{self.queries:,} queries", self.correction, self.delta)

    def _cells(self) -> dict[str, list[str]]:
        cells = [tables.rounded(row.value, row.low, row.high) for row in self.rows]
        return {
            "property": [row.name for row in self.rows],
            "subsystem": [",".join(map(str, row.subsystem)) for row in self.rows],
            "value": [cell[0] for cell in cells],
            "interval": [cell[1] for cell in cells],
        } | (
            {"systematic": [f"{row.systematic:.2g}" for row in self.rows]}
            if self.systematics
            else {}
        )

    def _remarks(self) -> list[str]:
        return [*tables.systematics(self.systematics), *tables.warnings(self.warnings)]

    def to_dict(self) -> dict[str, Any]:
        """The answer as `--json` prints it."""
        answer = asdict(self)
        rows = answer.pop("rows")
        return answer | {"estimates": [{"property": row.pop("name"), **row} for row in rows]}


def properties_of(record: Record, subsystems: Sequence[Sequence[int]], delta: float) -> Properties:
    question = record.setup
    if question.evolves:
        raise InputError("these are properties of states and channels, not of a Hamiltonian")
    if any(b.inputs is not None for round_ in record.rounds for b in round_.blocks):
        raise InputError("these properties are of the Choi state, which this run did not prepare")
    two_copy = any(b.queries_per_shot == 2 for round_ in record.rounds for b in round_.blocks)
    largest = max(map(len, subsystems))
    if not two_copy and largest > MAX_SUBSYSTEM:
        raise InputError(
            f"one-copy shots give the purity of at most {MAX_SUBSYSTEM} qubits, not "
            f"{largest}. Choose some with --subsystem, or take two-copy shots"
        )
    for_magic = delta * _MAGIC_SHARE * two_copy
    alphas, rows = (delta - for_magic) * _shares(subsystems, two_copy), []
    warnings = [*diagnose_shots(record), *diagnose_calibration(record), *waiting(record)]
    causes: set[str] = set()
    purities, (shifts, contradictions) = Purities(record), purity_shifts(record, subsystems, delta)
    warnings += contradictions
    for subsystem, alpha, shift in zip(subsystems, alphas.tolist(), shifts.tolist(), strict=True):
        found, own = purities.of(subsystem, alpha)
        causes, floor = causes | own, 0.5 ** len(subsystem)
        if any(shift):
            found = found.widened_within(shift[0] * found.low, shift[1] * found.high, floor, 1)
        if found.value > 1 or found.value < floor:
            warnings.append(out_of_range(record, f"The purity of {tuple(subsystem)}", found.value))
        entropy = _entropy(found, len(subsystem))
        rows += [_row("purity", subsystem, found), _row("renyi2", subsystem, entropy)]
    if not two_copy and record.queries and any(row.value is None for row in rows):
        warnings.append(Caveat("too-few-bases", _TOO_FEW_BASES))
    if two_copy:
        magic = bell_magic(record, for_magic / len(record.rounds))
        rows.append(_row("bell_magic", range(question.width), magic))
        if purities.of(range(question.width), float(alphas[0]))[0].high < 1:
            message = "The state is mixed, which raises Bell magic too. It is given as measured."
            warnings.append(Caveat("mixed-magic", message))
    facts = question.kind, question.qubits, record.queries, delta, question.calibrate
    systematics = explained([*causes, *(caveat.code for caveat in warnings)])
    correction = tables.correction(question.calibrate, record.is_imported)
    return Properties(tuple(rows), *facts, tuple(warnings), systematics, correction)


def _shares(subsystems: Sequence[Sequence[int]], two_copy: bool) -> Floats:
    """Each one's part of delta. From one copy the large ones are far less sure, and get more."""
    needs = np.array([1.0 if two_copy else 3.0 ** len(own) for own in subsystems])
    return np.asarray((1 / len(needs) + needs / needs.sum()) / 2)


def _entropy(purity: Bounded, qubits: int) -> Bounded:
    """A purity that reads below its range gives the largest entropy there is."""
    floor = 0.5**qubits
    inside = purity.cut(max(purity.low, floor), max(purity.high, floor))
    return inside.mapped(lambda own: 0.0 - math.log2(own))


def _row(name: str, subsystem: Sequence[int], found: Bounded) -> Property:
    value, error = (None if math.isnan(own) else own for own in (found.value, found.standard_error))
    return Property(name, tuple(subsystem), value, found.low, found.high, error, found.systematic)
