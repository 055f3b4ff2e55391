"""Quantities that are not single Paulis: purity, entropy and magic."""

from __future__ import annotations

import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from itertools import groupby
from typing import Any

import numpy as np

from bellscope.answers import tables
from bellscope.answers.estimate import Estimate
from bellscope.answers.pictures.panels import figure_of
from bellscope.answers.pictures.rows import estimates_panel
from bellscope.answers.systematics import Systematic
from bellscope.estimators.caveats import Caveat
from bellscope.stats.bounded import Bounded

PURITY, RENYI2, MAGIC = "purity", "renyi2", "bell_magic"
AXIS_LABELS = {PURITY: "purity", RENYI2: "Rényi-2 entropy (bits)", MAGIC: "Bell magic, as measured"}
_LABEL_WIDTH = 32
"""In characters. Chosen by eye."""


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
    calibrated: bool = False
    """Whether this row is corrected for measurement noise. Bell magic never is."""

    def to_dict(self) -> dict[str, Any]:
        row = asdict(self)
        return {"property": row.pop("name"), **row}


@dataclass(frozen=True, repr=False)
class Properties:
    r"""Rows whose intervals hold together. `properties["purity"]` is the first of that name.

    >>> import bellscope as bs
    >>> ghz = "H 0\nCX 0 1 1 2"
    >>> run = bs.Run.plan("state", ghz, "all", method="two-copy", queries=4000, seed=1)
    >>> entropy = run.execute().properties([0], delta=1e-6)["renyi2"]
    >>> entropy.low <= 1 <= entropy.high
    True
    """

    rows: tuple[Property, ...]
    kind: str
    qubits: int
    queries: int
    delta: float
    calibrated: bool
    warnings: tuple[Caveat, ...]
    systematics: tuple[Systematic, ...] = ()
    correction: str = ""
    """What the purities and entropies were corrected for, in words."""

    def __getitem__(self, name: str) -> Property:
        return {row.name: row for row in reversed(self.rows)}[name]

    def __iter__(self) -> Iterator[Property]:
        return iter(self.rows)

    def __repr__(self) -> str:
        lines = self._heading()
        for title, rows in self._sections().items():
            lines += [title, *tables.aligned(_cells(rows), left=2), ""]
        return "\n".join([*lines, *self._remarks()]).rstrip()

    def _repr_html_(self) -> str:
        (title, rows), *rest = self._sections().items()
        page = tables.html(_cells(rows), [*self._heading(), title], [] if rest else self._remarks())
        return page + "".join(tables.html(_cells(r), [t], self._remarks()) for t, r in rest)

    def plot(self, *, ax: Any = None) -> Any:
        """Draw each quantity in a panel of its own, and return the matplotlib figure.

        `ax` is your own Axes for the entropies, or a list with one for each panel.
        """
        panels = [
            estimates_panel(name, named, label)._replace(is_main=name == RENYI2)
            for name, label in AXIS_LABELS.items()
            if (named := self._named(name))
        ]
        title = tables.caption(self.kind, self.qubits, self.queries, self.correction, self.delta)
        return figure_of(panels, title, ax)

    def _named(self, name: str) -> dict[str, Estimate]:
        return {
            subsystem_label(row.subsystem): Estimate._of(
                Bounded(np.nan if row.value is None else row.value, row.low, row.high)
            )
            for row in self.rows
            if row.name == name
        }

    def _heading(self) -> list[str]:
        title = tables.subject(self.kind, self.qubits)
        return tables.heading(title, f"{self.queries:,} queries", self.delta)

    def _sections(self) -> dict[str, list[Property]]:
        """Each table's title says what its rows are corrected for."""
        magic = [row for row in self.rows if row.name == MAGIC]
        others = [row for row in self.rows if row.name != MAGIC]
        sections = {f"Purity and entropy, {self.correction}:": others}
        return sections | ({"Bell magic, as measured:": magic} if magic else {})

    def _remarks(self) -> list[str]:
        return [*tables.systematics(self.systematics), *tables.warnings(self.warnings)]

    def to_dict(self) -> dict[str, Any]:
        """The answer as `--json` prints it."""
        answer = {key: value for key, value in asdict(self).items() if key != "rows"}
        return answer | {"estimates": [row.to_dict() for row in self.rows]}


def subsystem_name(qubits: Sequence[int]) -> str:
    """As it may be typed, with four or more qubits in a row as a range: 0-9,12,13."""
    names = []
    for _, pairs in groupby(enumerate(qubits), lambda pair: pair[1] - pair[0]):
        stretch = [str(qubit) for _, qubit in pairs]
        names += [f"{stretch[0]}-{stretch[-1]}"] if len(stretch) > 3 else stretch
    return ",".join(names)


def subsystem_label(qubits: Sequence[int]) -> str:
    """The whole name for a picture, on as many lines as it takes."""
    name = subsystem_name(qubits).replace(",", ", ")
    return textwrap.fill(name, max(_LABEL_WIDTH, len(name) // 8), break_on_hyphens=False)


def _cells(rows: Sequence[Property]) -> dict[str, list[str]]:
    cells = [tables.rounded(row.value, row.low, row.high) for row in rows]
    table = {
        "property": [row.name for row in rows],
        "subsystem": [subsystem_name(row.subsystem) for row in rows],
        "value": [cell[0] for cell in cells],
        "interval": [cell[1] for cell in cells],
    }
    if any(row.systematic for row in rows):
        table["systematic"] = [f"{row.systematic:.2g}" for row in rows]
    return table
