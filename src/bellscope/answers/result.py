"""Answers: rows of estimates whose intervals all hold together."""

from __future__ import annotations

import csv
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from itertools import repeat
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import stim

from bellscope.answers import details, tables
from bellscope.answers.details import Detail
from bellscope.answers.estimate import Deviation, ErrorRate, Estimate, all_known
from bellscope.answers.json_text import json_pieces
from bellscope.answers.matrices import all_values
from bellscope.answers.outputs import check_answer_table, writing
from bellscope.answers.pictures.choosing import panels_of
from bellscope.answers.pictures.panels import Panel, figure_of
from bellscope.answers.predicting import predict
from bellscope.answers.systematics import Systematic
from bellscope.arrays import Array, Complexes, Floats
from bellscope.errors import InputError, require
from bellscope.estimators.caveats import Caveat
from bellscope.estimators.expectations import Expectations
from bellscope.formats.paulis.operators import read_entries, read_paulis
from bellscope.paulis.dense import density_from
from bellscope.paulis.lists import PauliList
from bellscope.runs.setup import KINDS, Kind
from bellscope.search.cliffords import images, tableau_of

_NOTEBOOK_ROWS = 30
"""About one screen."""
_WRITTEN_ROWS = 2048
"""Rows that are turned into text at a time. Chosen by hand, to stay in cache."""


@dataclass(frozen=True, eq=False, repr=False)
class Result:
    r"""The answer to a question: rows of estimates whose intervals all hold together.

    Index it by row number or by Pauli: `result["XIY"]`, `result["XI -> XX"]`.
    What its question does not give, such as a `fidelity` with no `intended` gate, is None.

    >>> import bellscope as bs
    >>> ghz = "H 0\nCX 0 1 1 2"
    >>> result = bs.learn_state(ghz, "all", intended=ghz, epsilon=0.1)
    >>> len(result), result["YYX"].value, result.fidelity.low > 0.5
    (64, -1.0, True)
    """

    kind: Kind
    """The subject's: state, channel or hamiltonian."""
    qubits: int
    """The subject's size."""
    method: str
    """How the shots were taken."""
    queries: int
    """The uses of the subject that they took."""
    delta: float
    """The chance that any interval of the answer fails."""
    calibrated: bool
    """Whether measurement noise is corrected for. If not, the values are as measured."""
    paulis: PauliList
    """Each row's Pauli. `labels` has them as text."""
    columns: Expectations
    """The rows as NumPy arrays, with NaN for unknown: `result.columns.value`."""
    warnings: tuple[Caveat, ...] = ()
    """Each has a `code` and a `message`."""
    totals: tuple[Estimate, ...] = ()
    """The observables that were asked for, in their order. The rows are then their terms."""
    generators: Result | None = None
    """Rows that generate a stabilizer group which is too large to list."""
    intended: object = None
    """The gate or state that the subject was compared with, which `plot` then uses."""
    systematics: tuple[Systematic, ...] = ()
    """Where the rows' `systematic` widths come from. Each has a `code`, a `cause` and a `cure`."""
    imported: bool = False
    """Whether the shots were taken elsewhere, so that at most their readout is corrected."""
    fidelity: Estimate | None = None
    """To the `intended` state. For a channel it is the process fidelity."""
    average_gate_fidelity: Estimate | None = None
    """Of a channel to its `intended` gate."""
    largest_deviations: tuple[Deviation, ...] | None = None
    """Ten entries minus those of the intended gate, with their `input`, `output` and `intended`.

    Those that are `significant` come first, and only they are printed.
    """
    error_rates: tuple[ErrorRate, ...] | None = None
    """The chance of each `pauli` error, after the intended gate if there is one."""
    unlisted_bound: float | None = None
    """After a search: nothing in its `scope` that is not listed has a larger magnitude."""
    scope: str | None = None
    """What a search covered, in words."""
    tableau: stim.Tableau | None = None
    """The Clifford gate that a search of a channel found."""
    conserved: tuple[str, ...] | None = None
    """Generators of the Paulis that such a channel keeps exactly."""
    conserved_up_to_sign: tuple[str, ...] | None = None
    """The same, where the signs were not measured."""
    assumed: str | None = None
    """What the intervals rest on besides the shots."""
    physical: bool = False
    """Whether the values are those of the nearest valid state or channel."""
    _state: Complexes | None = None

    def __len__(self) -> int:
        return len(self.paulis)

    def __iter__(self) -> Iterator[Estimate]:
        return (self[row] for row in range(len(self)))

    def __getitem__(self, key: object) -> Estimate:
        if not isinstance(key, int | np.integer):
            label = self._read_key(key).labels()[0]
            if label not in self._rows:
                raise KeyError(f"{key} is not among the rows of this answer")
            key = self._rows[label]
        return Estimate._at(self.columns, int(key))

    def __repr__(self) -> str:
        return self.table(_NOTEBOOK_ROWS)

    def _read_key(self, key: object) -> PauliList:
        return (read_entries if self._has_entries else read_paulis)([key], self.qubits)

    @property
    def _has_entries(self) -> bool:
        return KINDS[self.kind].has_entries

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
    def process_fidelity(self) -> Estimate | None:
        """A channel's `fidelity`."""
        return self.fidelity if KINDS[self.kind].choi else None

    @cached_property
    def details(self) -> Mapping[str, Any]:
        """The entries beside the rows, as the JSON answer has them."""
        return {detail.key: detail.data for detail in self._details() if detail}

    def _details(self) -> Iterator[Detail | None]:
        """A subclass yields its own fields too."""
        yield details.plain("assumed", self.assumed)
        yield details.titled("physical", True, "yes") if self.physical else None
        if self._state is not None:
            parts = {"real": self._state.real.tolist(), "imag": self._state.imag.tolist()}
            yield Detail("density_matrix", parts)
        yield details.table("error_rates", self.error_rates)
        yield details.interval(
            "process_fidelity" if self.process_fidelity else "fidelity", self.fidelity
        )
        yield details.interval("average_gate_fidelity", self.average_gate_fidelity)
        yield details.deviations("largest_deviations", self.largest_deviations)
        # A bound is easily quoted alone, and noise that is not corrected hides large Paulis.
        note = f", {self._correction}" if self.imported or not self.calibrated else ""
        yield details.rounded_up("unlisted_bound", self.unlisted_bound, note)
        yield details.plain("scope", self.scope)
        yield None if self.tableau is None else Detail("tableau", images(self.tableau))
        yield details.words("conserved", self.conserved)
        yield details.words("conserved_up_to_sign", self.conserved_up_to_sign)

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
        title = f"{tables.subject(self.kind, self.qubits)}: {self.method}, {self.queries:,} queries"
        lines = tables.heading(title, self._correction, self.delta)
        if self.totals and self.fidelity is None:
            lines += [*details.observables(self._named_totals("observable")), ""]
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
        return self._with(np.argsort(-np.nan_to_num(self.columns.magnitude), kind="stable")[:count])

    def _with(self, rows: Array | slice) -> Result:
        return replace(self, paulis=self.paulis[rows], columns=self.columns[rows])

    def _parts(self) -> Iterator[Result]:
        """The same answer again and again, each time with the next of its rows."""
        for first in range(0, max(len(self), 1), _WRITTEN_ROWS):
            part = self._with(np.s_[first : first + _WRITTEN_ROWS])
            vars(part)["details"] = self.details
            yield part

    def plot(self, intended: object = None, *, ax: Any = None) -> Any:
        """Draw the answer, and return the matplotlib figure.

        Args:
            intended: The ideal gate or stabilizer state, whose difference is then drawn too. By
                default it is the one that the question named.
            ax: Your own Axes for the main panel, or a list with one for each panel.
        """
        shown = self.generators if self.generators and not len(self) else self
        panels = shown._panels(self.intended if intended is None else intended)
        title = tables.caption(self.kind, self.qubits, self.queries, self._correction, self.delta)
        return figure_of(panels, title, ax)

    def _panels(self, intended: object) -> list[Panel]:
        return panels_of(self, intended)

    def _repr_html_(self) -> str:
        return tables.html(
            self.largest(_NOTEBOOK_ROWS).cells(), self.heading(), self._remarks(_NOTEBOOK_ROWS)
        )

    def _lines(self) -> list[str]:
        return tables.aligned(self.cells(), left=2 if self._has_entries else 1)

    def _remarks(self, most_rows: int) -> list[str]:
        lines = []
        if len(self) > most_rows:
            lines.append(
                f"... the largest {most_rows} of {len(self):,} rows; JSON and CSV have all."
            )
        if self.generators is not None:
            lines += ["Generators of a group:", *self.generators._lines()]
        return [*lines, *self.detail_lines(), *tables.warnings(self.warnings)]

    def detail_lines(self, with_tables: bool = True) -> list[str]:
        """`details` and `systematics` as text."""
        shown = (found for found in self._details() if found and (with_tables or not found.rows))
        lines = (line for detail in shown for line in detail.lines)
        return [*lines, *tables.systematics(self.systematics)]

    def to_dict(self) -> dict[str, Any]:
        """The answer as `--json` prints it."""
        facts = ("kind", "qubits", "method", "queries", "delta", "calibrated")
        answer = {name: getattr(self, name) for name in facts} | dict(self.details)
        answer["warnings"] = [asdict(caveat) for caveat in self.warnings]
        answer["correction"] = self._correction
        answer["systematics"] = [asdict(source) for source in self.systematics]
        if self.generators is not None:
            answer["generators"] = list(self.generators._records())
        if not self.totals:
            return answer | {"estimates": list(self._records())}
        totals = [
            {"observable": k, **asdict(row)} for k, row in self._named_totals("total").items()
        ]
        return answer | {"estimates": totals, "terms": list(self._records())}

    def _json(self) -> Iterator[str]:
        """`to_dict` as text, in pieces."""
        parts = (part.to_dict() for part in self._parts())
        return json_pieces(parts, "terms" if self.totals else "estimates")

    def to_csv(self, path: str | PathLike[str]) -> None:
        """Write one line for each row, after any observables or parameters. Unknown is empty."""
        names = list(self.largest(0)._names())
        check_answer_table(Path(path))
        with writing(Path(path), text=True) as file:
            writer = csv.DictWriter(file, [*names, *self.columns.columns(), *self._notes()])
            writer.writeheader()
            for name, row in self._leading_rows().items():
                writer.writerow(
                    {names[0]: name} | {k: getattr(row, k) for k in self.columns.columns()}
                )
            writer.writerows(self.generators._records() if self.generators else [])
            for part in self._parts():
                writer.writerows(part._records())

    def to_dataframe(self) -> Any:
        """The rows as a pandas DataFrame, with NaN for unknown."""
        return require("pandas", "pandas").DataFrame(
            self._names() | self.columns.columns() | self._notes()
        )

    def to_sparse_pauli_op(self) -> Any:
        """The values as coefficients of a Qiskit `SparsePauliOp`, in Qiskit's qubit order."""
        from qiskit.quantum_info import PauliList as QiskitPaulis
        from qiskit.quantum_info import SparsePauliOp

        if self._has_entries:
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
        if KINDS[self.kind].choi:
            raise InputError("only a state has a density matrix; use to_choi for a channel")
        return density_from(all_values(self.paulis, self.columns))

    def transfer_matrix(self) -> Floats:
        """R[output, input], from an answer with every entry, in alphabetical order of labels."""
        if not self._has_entries:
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
        tableau = self.tableau
        if tableau is None and self._has_entries:
            tableau = tableau_of(self.paulis, self.columns.value)
        if tableau is None:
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
        if not self._has_entries:
            raise InputError("only a channel's answer predicts")
        rows = np.unique(self.paulis.unique()[1], return_index=True)[1]
        bound = 1.0 if self.unlisted_bound is None else self.unlisted_bound
        found = predict(
            self.paulis[rows], self.columns[rows], bound, observable, input_state, sparsity
        )
        return Estimate._at(found, 0)

    def _leading_rows(self) -> dict[str, Estimate]:
        """What a CSV file has above the Paulis."""
        return self._named_totals("total")

    def _named_totals(self, word: str) -> dict[str, Estimate]:
        return {
            f"{word} {number}" if len(self.totals) > 1 else word: total
            for number, total in enumerate(self.totals, 1)
        }

    def _names(self) -> dict[str, list[str]]:
        labels = self.paulis.labels()
        if not self._has_entries:
            return {"pauli": labels}
        return {
            "input": [label[: self.qubits] for label in labels],
            "output": [label[self.qubits :] for label in labels],
        }

    def _notes(self) -> dict[str, Any]:
        """Further columns of text, which follow the numbers."""
        return {}

    def _records(self) -> Iterator[dict[str, Any]]:
        columns: dict[str, Any] = dict(self._names())
        for name, column in self.columns.columns().items():
            columns[name] = all_known(column)
        columns |= self._notes()
        return map(dict, map(zip, repeat(list(columns)), zip(*columns.values(), strict=True)))
