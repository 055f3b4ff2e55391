"""Entries of a transfer matrix in some basis, with intervals that all hold together."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np

from bellscope.answers import tables
from bellscope.answers.estimate import Estimate
from bellscope.answers.matrices import all_values
from bellscope.answers.predicting import Coefficients, weighted_sum
from bellscope.answers.result import Result
from bellscope.arrays import Floats
from bellscope.estimators.expectations import Expectations
from bellscope.papers.bases.coefficients import observable_terms, state_coefficients
from bellscope.papers.bases.operators import OperatorBasis, names_of
from bellscope.paulis.lists import PauliList

Route = Literal["rotated-pauli", "shadow-tomography", "converted"]


@dataclass(frozen=True, eq=False, repr=False)
class BasisResult:
    """R[i, j] = tr(Q_i·N(Q_j)). Index it as `result["01 -> 33"]`, with the input first."""

    basis: OperatorBasis
    route: Route
    queries: int
    delta: float
    entries: PauliList
    """Distinct entries: the digits of the input, then those of the output."""
    columns: Expectations
    unlisted_bound: float
    """No entry that is not listed is larger."""
    pauli: Result | None = None
    """The answer in Paulis that this one was read from, with its method and warnings."""
    total: Estimate | None = None
    """The prediction, where one was asked for."""
    details: dict[str, Any] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.entries)

    def __getitem__(self, name: str) -> Estimate:
        key = self.basis.entries(name).labels()[0]
        if key not in self._rows:
            raise KeyError(f"{name} is not among the rows of this answer")
        return Estimate._at(self.columns, self._rows[key])

    def __repr__(self) -> str:
        title = f"Transfer matrix in {self.basis}: {self.route}, {self.queries:,} queries"
        state = tables.correction(bool(self.pauli and self.pauli.calibrated))
        lines = tables.heading(title, state, self.delta)
        if self.total is not None:
            lines += [f"Prediction: {self.total}", ""]
        shown = np.argsort(-np.nan_to_num(self.columns.magnitude), kind="stable")[:20]
        if len(shown):
            halves = np.hsplit(self.entries.codes[shown], 2)
            inputs, outputs = (names_of(PauliList(half)) for half in halves)
            cells = tables.estimates({"input": inputs, "output": outputs}, self.columns[shown])
            lines += tables.aligned(cells, left=2)
        if len(shown) < len(self):
            lines.append(f"... the largest {len(shown)} of {len(self):,} rows.")
        return "\n".join([*lines, *(f"Warning: {warning}" for warning in self.warnings)])

    @cached_property
    def _rows(self) -> dict[str, int]:
        return {label: row for row, label in enumerate(self.entries.labels())}

    @property
    def labels(self) -> list[str]:
        half = self.basis.qubits
        return [f"{name[:half]} -> {name[half:]}" for name in names_of(self.entries)]

    @property
    def warnings(self) -> list[str]:
        inherited = [caveat.message for caveat in self.pauli.warnings] if self.pauli else []
        return [*inherited, *self.details.get("warnings", [])]

    @property
    def error(self) -> float:
        """With probability 1 - delta, no listed value is further than this from the truth."""
        value = np.nan_to_num(self.columns.value)
        return float(np.max([self.columns.high - value, value - self.columns.low], initial=0))

    def transfer_matrix(self) -> Floats:
        """R[output, input], from an answer with every entry."""
        return all_values(self.entries, self.columns).reshape(4**self.basis.qubits, -1).T

    def cut(self, above: float) -> BasisResult:
        """Keep the rows that read above a magnitude. The others move into `unlisted_bound`."""
        kept = self.columns.magnitude > above
        bound = float(self.columns.magnitude_high[~kept].max(initial=self.unlisted_bound))
        return replace(
            self, entries=self.entries[kept], columns=self.columns[kept], unlisted_bound=bound
        )

    def predict(
        self, observable: object, input_state: object, sparsity: int | None = None
    ) -> Estimate:
        """tr(O·N(ρ)). `sparsity` promises that at most so many entries are not zero."""
        inputs, outputs = (PauliList(half) for half in np.hsplit(self.entries.codes, 2))
        betas = Coefficients.of(observable_terms(self.basis, observable), outputs)
        alphas = state_coefficients(self.basis, input_state, inputs)
        nonzero = int(np.count_nonzero(self.columns.magnitude_low > 1e-9))
        found = weighted_sum(self.columns, self.unlisted_bound, betas, alphas, sparsity, nonzero)
        value, low, high, systematic = found[:, None]
        return Estimate._at(Expectations.signed(value, low, high, systematic=systematic), 0)


def unlisted(basis: OperatorBasis, entries: PauliList) -> float:
    """What is known of unmeasured entries: |R[i, j]| ≤ ‖Q_i‖·‖Q_j‖₁ ≤ √κ."""
    return 0.0 if len(entries) == 16**basis.qubits else basis.spread**0.5
