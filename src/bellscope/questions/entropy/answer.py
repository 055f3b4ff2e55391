"""Quantities that are not single Paulis: purity, entropy and magic."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from bellscope.answers import tables
from bellscope.answers.plots import draw_rows
from bellscope.answers.style import new_figure
from bellscope.answers.systematics import Systematic
from bellscope.estimators.caveats import Caveat
from bellscope.estimators.expectations import Expectations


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
