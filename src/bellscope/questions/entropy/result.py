"""The answer to a question about entropies."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from bellscope.answers import tables
from bellscope.answers.details import Detail
from bellscope.answers.estimate import Estimate
from bellscope.answers.pictures.frames import NAMED_ROWS
from bellscope.answers.pictures.panels import Panel
from bellscope.answers.pictures.rows import estimates_panel
from bellscope.answers.result import Result
from bellscope.answers.style import BLUE, GREY, SKY
from bellscope.errors import InputError
from bellscope.formats.subsystems import read_subsystems
from bellscope.questions.entropy.answer import (
    AXIS_LABELS,
    PURITY,
    RENYI2,
    Property,
    subsystem_label,
    subsystem_name,
)
from bellscope.runs.setup import copy_width

_SPREAD = 0.5
"""Chosen by eye: subsystems of one size are drawn side by side within this part of a qubit."""


@dataclass(frozen=True, repr=False, kw_only=True)
class SubsystemEstimate(Estimate):
    """The entropy or the purity of some qubits."""

    subsystem: tuple[int, ...]


@dataclass(frozen=True, eq=False, repr=False)
class EntropyResult(Result):
    r"""Rényi-2 entropies in bits. Index it by row number or by subsystem: `result[[0, 2]]`.

    >>> import bellscope as bs
    >>> result = bs.learn_state("H 0\nCX 0 2", entropy="cuts", epsilon=0.1, delta=1e-6)
    >>> [row.subsystem for row in result], result["0,1"].low <= 1 <= result["0,1"].high
    ([(0,), (0, 1)], True)
    """

    purities: tuple[SubsystemEstimate, ...] = ()
    """2^-entropy, for each row. Their intervals hold whenever the rows' do."""

    def __len__(self) -> int:
        return len(self.purities)

    def __iter__(self) -> Iterator[SubsystemEstimate]:
        return (self[row] for row in range(len(self)))

    def __getitem__(self, key: object) -> SubsystemEstimate:
        if not isinstance(key, int | np.integer):
            wanted = set(read_subsystems(key, copy_width(self.kind, self.qubits))[0])
            rows = [j for j, row in enumerate(self.purities) if set(row.subsystem) == wanted]
            if not rows:
                raise KeyError(f"{key} is not among the subsystems of this answer")
            key = rows[0]
        subsystem = self.purities[int(key)].subsystem
        return SubsystemEstimate._at(self.columns, int(key), subsystem=subsystem)

    @property
    def labels(self) -> list[str]:
        """Each row's subsystem."""
        return [subsystem_name(row.subsystem) for row in self.purities]

    def heading(self) -> list[str]:
        return [*super().heading()[:-1], "The values are Rényi-2 entropies, in bits.", ""]

    def largest(self, count: int) -> EntropyResult:
        rows = np.sort(np.argsort(-np.nan_to_num(self.columns.value), kind="stable")[:count])
        purities = tuple(self.purities[row] for row in rows)
        return replace(self, columns=self.columns[rows], purities=purities)

    def cells(self) -> dict[str, Any]:
        table = tables.estimates({"subsystem": self.labels}, self.columns)
        ends = [tables.rounded(row.value, row.low, row.high) for row in self.purities]
        return table | {PURITY: [" in ".join(end) for end in ends]}

    def _panels(self, intended: object) -> list[Panel]:
        """Subsystems of different sizes give a curve. Others are told apart by their names."""
        if len(self) > NAMED_ROWS or len({len(row.subsystem) for row in self}) == len(self) > 1:
            return [Panel("entropies", self._draw_by_size, 6.0)]
        named = {subsystem_label(row.subsystem): row for row in self}
        return [estimates_panel("entropies", named, AXIS_LABELS[RENYI2])]

    def _draw_by_size(self, axes: Any) -> None:
        rows, sizes = self.columns, np.array([len(row.subsystem) for row in self.purities])
        places, known = sizes.astype(np.float64), ~np.isnan(rows.value)
        for size in np.unique(sizes):
            same = sizes == size
            places[same] += np.linspace(-_SPREAD, _SPREAD, same.sum() + 2)[1:-1] / 2
        at, part = places[known], rows[known]
        if known.any():
            axes.vlines(at, part.low, part.high, SKY, lw=4, label="interval")
            spread = part.standard_error
            axes.errorbar(at, part.value, spread, fmt="o", color=BLUE, ms=4, label="value ± 1σ")
        if not known.all():
            ends = rows.low[~known], rows.high[~known]
            axes.vlines(places[~known], *ends, GREY, ":", label="not measured")
        axes.set_ylim(0, 1.15 * max(float(rows.high.max()), 1e-3))
        axes.set_xlim(sizes.min() - 0.6, sizes.max() + 0.6)
        axes.axline((0, 0), slope=1, color=GREY, lw=0.8, ls="--", label="fully mixed")
        axes.xaxis.get_major_locator().set_params(integer=True, min_n_ticks=1)
        axes.set(xlabel="qubits in the subsystem", ylabel=AXIS_LABELS[RENYI2])
        axes.legend(fontsize=8)

    def to_dict(self) -> dict[str, Any]:
        return super().to_dict() | {"estimates": [self._as_json(RENYI2, row) for row in self]}

    def to_sparse_pauli_op(self) -> Any:
        raise InputError("entropies are not an operator; use to_dataframe")

    def _details(self) -> Iterator[Detail | None]:
        yield from super()._details()
        yield Detail("purities", [self._as_json(PURITY, row) for row in self.purities])

    def _as_json(self, name: str, row: SubsystemEstimate) -> dict[str, Any]:
        numbers = row.value, row.low, row.high, row.standard_error, row.systematic
        return Property(name, row.subsystem, *numbers, self.calibrated).to_dict()

    def _names(self) -> dict[str, list[str]]:
        return {"property": [RENYI2] * len(self), "subsystem": self.labels}
