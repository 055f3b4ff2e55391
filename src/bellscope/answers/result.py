"""Answers: rows of estimates whose intervals all hold together."""

from __future__ import annotations

import csv
import math
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import stim

from bellscope.answers import tables
from bellscope.answers.matrices import all_values
from bellscope.answers.outputs import check_answer_table, writing
from bellscope.answers.predicting import predict
from bellscope.answers.structure import tableau_of
from bellscope.answers.systematics import Systematic
from bellscope.arrays import Complexes, Floats
from bellscope.errors import InputError, require
from bellscope.estimators.caveats import Caveat
from bellscope.estimators.expectations import Expectations
from bellscope.formats.paulis.operators import read_entries, read_paulis
from bellscope.paulis.dense import density_from
from bellscope.paulis.lists import PauliList
from bellscope.runs.setup import Kind

_NOTEBOOK_ROWS = 30


@dataclass(frozen=True)
class Estimate:
    """One quantity. `None` means unknown: no shot gave the sign, or none bears on it."""

    value: float | None
    """The signed estimate, which lies between `low` and `high`."""
    low: float
    high: float
    magnitude: float | None
    """The same without the sign, which is all that two-copy shots give."""
    magnitude_low: float
    magnitude_high: float
    square: float | None
    """The plain two-copy mean, with no correction for noise. It can be negative."""
    standard_error: float | None = None
    """One standard deviation of `value`, the calibration's error included."""
    systematic: float = 0.0
    """The part of `high - low` that no number of shots can remove."""

    def __repr__(self) -> str:
        value, bounds = tables.rounded(self.value, self.low, self.high)
        if self.value is None and self.magnitude is not None:
            size = tables.rounded(self.magnitude, self.magnitude_low, self.magnitude_high)
            return f"Estimate(sign unknown, magnitude {size[0]}, {size[1]})"
        return f"Estimate({value}, {bounds})"


@dataclass(frozen=True, eq=False, repr=False)
class Result:
    """An answer. Index it by row number or by Pauli: `result["XIY"]`, `result["XI -> XX"]`."""

    kind: Kind
    qubits: int
    method: str
    queries: int
    delta: float
    """The chance that any interval of the answer fails."""
    calibrated: bool
    """Whether measurement noise is corrected for. If not, the values are as measured."""
    paulis: PauliList
    columns: Expectations
    """The rows as NumPy arrays, with NaN for unknown: `result.columns.value`."""
    warnings: tuple[Caveat, ...] = ()
    """Each has a `code` and a `message`."""
    totals: tuple[Estimate, ...] = ()
    """The observables that were asked for, in their order. The rows are then their terms."""
    details: dict[str, Any] = field(default_factory=dict)
    """Further entries of the JSON answer."""
    generators: Result | None = None
    """Rows that generate a stabilizer group which is too large to list."""
    intended: object = None
    """The gate that a channel was compared with, which `plot` then uses."""
    systematics: tuple[Systematic, ...] = ()
    """Where the rows' `systematic` widths come from. Each has a `code`, a `cause` and a `cure`."""
    imported: bool = False
    """Whether the shots were taken elsewhere, so that at most their readout is corrected."""

    def __len__(self) -> int:
        return len(self.paulis)

    def __iter__(self) -> Iterator[Estimate]:
        return (self[row] for row in range(len(self)))

    def __getitem__(self, key: object) -> Estimate:
        if not isinstance(key, int | np.integer):
            read = read_entries if self.kind == "channel" else read_paulis
            label = read([key], self.qubits).labels()[0]
            if label not in self._rows:
                raise KeyError(f"{key} is not among the rows of this answer")
            key = self._rows[label]
        return single(self.columns[np.array([key])])

    def __repr__(self) -> str:
        return self.table(_NOTEBOOK_ROWS)

    @cached_property
    def _rows(self) -> dict[str, int]:
        return {label: row for row, label in enumerate(self.paulis.labels())}

    @property
    def total(self) -> Estimate | None:
        """The observable, where one was asked for."""
        if len(self.totals) > 1:
            raise InputError(
                f"this answer has {len(self.totals)} observables: they are in `totals`"
            )
        return next(iter(self.totals), None)

    @property
    def labels(self) -> list[str]:
        """Each row's Pauli, or `INPUT -> OUTPUT`."""
        return [" -> ".join(names) for names in zip(*self._names().values(), strict=True)]

    def table(self, most_rows: int = 300) -> str:
        """The answer for reading. A long one shows its largest rows."""
        rows = self.largest(most_rows)._lines() if len(self) else []
        return "\n".join([*self.heading(), *rows, *self._remarks(most_rows)])

    def heading(self) -> list[str]:
        """The lines above the table: the run's facts, and any observables."""
        title = f"{self.kind.capitalize()} of {self.qubits} qubits: {self.method}"
        lines = tables.heading(f"{title}, {self.queries:,} queries", self._correction, self.delta)
        if self.totals and not any("fidelity" in key for key in self.details):
            lines += [*tables.details(self._named_totals("observable")), ""]
        return lines

    @property
    def _correction(self) -> str:
        return tables.correction(self.calibrated, self.imported)

    def cells(self) -> dict[str, Sequence[str]]:
        """The table's columns as text, with intervals rounded outwards."""
        return tables.estimates(self._names(), self.columns)

    def largest(self, count: int) -> Result:
        """The same answer, cut down to its `count` largest rows if it has more."""
        if len(self) <= count:
            return self
        rows = np.argsort(-np.nan_to_num(self.columns.magnitude), kind="stable")[:count]
        return replace(self, paulis=self.paulis[rows], columns=self.columns[rows])

    def plot(self, intended: object = None) -> Any:
        """A matplotlib figure. A channel's heat map also shows its difference from `intended`."""
        from bellscope.answers.plots import plot_result

        return plot_result(self, self.intended if intended is None else intended)

    def _repr_html_(self) -> str:
        return tables.html(
            self.largest(_NOTEBOOK_ROWS).cells(), self.heading(), self._remarks(_NOTEBOOK_ROWS)
        )

    def _lines(self) -> list[str]:
        return tables.aligned(self.cells(), left=2 if self.kind == "channel" else 1)

    def _remarks(self, most_rows: int) -> list[str]:
        lines = []
        if len(self) > most_rows:
            lines.append(
                f"... the largest {most_rows} of {len(self):,} rows; JSON and CSV have all."
            )
        if self.generators is not None:
            lines += ["Generators of a group:", *self.generators._lines()]
        return [*lines, *self.detail_lines(), *tables.warnings(self.warnings)]

    def detail_lines(self) -> list[str]:
        """`details` and `systematics` as text."""
        # A bound is easily quoted alone, and noise that is not corrected hides large Paulis.
        uncorrected = self.imported or not self.calibrated
        notes = {"unlisted_bound": self._correction} if uncorrected else {}
        return [*tables.details(self.details, notes), *tables.systematics(self.systematics)]

    def to_dict(self) -> dict[str, Any]:
        """The answer as `--json` prints it."""
        facts = ("kind", "qubits", "method", "queries", "delta", "calibrated")
        answer = {name: getattr(self, name) for name in facts} | self.details
        answer["warnings"] = [asdict(caveat) for caveat in self.warnings]
        answer["correction"] = self._correction
        answer["systematics"] = [asdict(source) for source in self.systematics]
        if self.generators is not None:
            answer["generators"] = list(self.generators._records())
        if not self.totals:
            return answer | {"estimates": list(self._records())}
        totals = [{"observable": name, **row} for name, row in self._named_totals("total").items()]
        return answer | {"estimates": totals, "terms": list(self._records())}

    def to_csv(self, path: str | PathLike[str]) -> None:
        """Write one line for each row, after one for each observable. Unknown is empty."""
        names = list(self.largest(0)._names())
        check_answer_table(Path(path))
        with writing(Path(path), text=True) as file:
            writer = csv.DictWriter(file, [*names, *self.columns.columns()])
            writer.writeheader()
            for name, row in self._named_totals("total").items():
                writer.writerow({names[0]: name, **row})
            writer.writerows(self.generators._records() if self.generators else [])
            writer.writerows(self._records())

    def to_dataframe(self) -> Any:
        """The rows as a pandas DataFrame, with NaN for unknown."""
        return require("pandas", "pandas").DataFrame(self._names() | self.columns.columns())

    def to_sparse_pauli_op(self) -> Any:
        """The values as coefficients of a Qiskit `SparsePauliOp`, in Qiskit's qubit order."""
        from qiskit.quantum_info import PauliList as QiskitPaulis
        from qiskit.quantum_info import SparsePauliOp

        if self.kind == "channel":
            raise InputError("a channel's entries are not an operator; use to_ptm or to_choi")
        if (unknown := np.isnan(self.columns.value)).any():
            raise InputError(
                f"{unknown.sum():,} values, such as {self.labels[unknown.argmax()]}, are unknown, "
                "and an operator would show them as numbers. Ask only for the measured Paulis"
            )
        strings = QiskitPaulis.from_symplectic(self.paulis.z, self.paulis.x)
        return SparsePauliOp(strings, self.columns.value)

    def density_matrix(self) -> Complexes:
        """The state, from an answer with every Pauli. Qubit 0 is the first tensor factor."""
        if self.kind != "state":
            raise InputError("only a state has a density matrix; use to_choi for a channel")
        return density_from(all_values(self.paulis, self.columns))

    def transfer_matrix(self) -> Floats:
        """R[output, input], from an answer with every entry, in alphabetical order of labels."""
        if self.kind != "channel":
            raise InputError("only a channel has a transfer matrix")
        return all_values(self.paulis, self.columns).reshape(4**self.qubits, -1).T

    def to_ptm(self) -> Any:
        """The channel as Qiskit's `PTM`, in Qiskit's qubit order."""
        from qiskit.quantum_info import PTM

        matrix = self.transfer_matrix()
        order = np.arange(len(matrix)).reshape((4,) * self.qubits).T.ravel()
        return PTM(matrix[np.ix_(order, order)])

    def to_choi(self) -> Any:
        """The channel as Qiskit's `Choi`."""
        from qiskit.quantum_info import Choi

        return Choi(self.to_ptm())

    def to_tableau(self) -> stim.Tableau:
        """The Clifford gate that a search of a channel found."""
        if self.kind != "channel" or (tableau := tableau_of(self)) is None:
            raise InputError(
                "these rows fix no Clifford gate. That takes a channel's signed entries "
                "for 2n independent inputs: plan a run with --above"
            )
        return tableau

    def predict(
        self, observable: object, input_state: object, sparsity: int | None = None
    ) -> Estimate:
        """tr(O·N(ρ)) from a channel's rows, for any state and observable.

        `sparsity` promises that at most so many entries are not zero, which narrows the interval.
        """
        if self.kind != "channel":
            raise InputError("only a channel's answer predicts")
        rows = np.unique(self.paulis.unique()[1], return_index=True)[1]
        bound = self.details.get("unlisted_bound", 1.0)
        found = predict(
            self.paulis[rows], self.columns[rows], bound, observable, input_state, sparsity
        )
        return single(found)

    def _named_totals(self, word: str) -> dict[str, dict[str, Any]]:
        return {
            f"{word} {number}" if len(self.totals) > 1 else word: asdict(total)
            for number, total in enumerate(self.totals, 1)
        }

    def _names(self) -> dict[str, list[str]]:
        labels = self.paulis.labels()
        if self.kind != "channel":
            return {"pauli": labels}
        return {
            "input": [label[: self.qubits] for label in labels],
            "output": [label[self.qubits :] for label in labels],
        }

    def _records(self) -> Iterator[dict[str, Any]]:
        columns: dict[str, Any] = dict(self._names())
        for name, column in self.columns.columns().items():
            columns[name] = map(_known, column.tolist())
        return (dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True))


def _known(number: Any) -> Any:
    # Adding zero turns -0.0 into 0.0.
    return None if math.isnan(number) else float(number) + 0.0


def single(columns: Expectations) -> Estimate:
    """The estimate that columns of one row hold."""
    return Estimate(**{name: _known(column[0]) for name, column in columns.columns().items()})
