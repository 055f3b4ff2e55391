"""Entries of a transfer matrix in some basis, with intervals that all hold together."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal, NoReturn, Self

import numpy as np

from bellscope.answers import details
from bellscope.answers.estimate import Estimate
from bellscope.answers.pictures.choosing import values_panel
from bellscope.answers.pictures.panels import Panel
from bellscope.answers.predicting import Coefficients, weighted_sum
from bellscope.answers.result import Result
from bellscope.errors import InputError
from bellscope.estimators.expectations import Expectations
from bellscope.papers.bases.coefficients import observable_terms, state_coefficients
from bellscope.papers.bases.operators import OperatorBasis
from bellscope.paulis.lists import LETTERS, PauliList

Route = Literal["rotated-pauli", "shadow-tomography", "converted"]
_DIGITS = str.maketrans(LETTERS, "0123")


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class BasisResult(Result):
    """A `Result` whose rows are R[i, j] = tr(Q_i·N(Q_j)), indexed as `result["01 -> 33"]`.

    The codes of its `paulis` are the digits of the input, then those of the output.
    """

    basis: OperatorBasis
    route: Route
    unlisted_bound: float
    pauli: Result | None = None
    """The answer in Paulis that this one was read from."""
    error_growth: float | None = None
    """The factor by which a conversion can enlarge the errors of the Pauli entries."""
    reason: str | None = None
    """Why the answer was converted."""

    @property
    def error(self) -> float:
        """With probability 1 - delta, no listed value is further than this from the truth."""
        value = np.nan_to_num(self.columns.value)
        return float(np.max([self.columns.high - value, value - self.columns.low], initial=0))

    def cut(self, above: float) -> Self:
        """Keep the rows that read above a magnitude. The others move into `unlisted_bound`."""
        kept = self.columns.magnitude > above
        bound = float(self.columns.magnitude_high[~kept].max(initial=self.unlisted_bound))
        return replace(
            self, paulis=self.paulis[kept], columns=self.columns[kept], unlisted_bound=bound
        )

    def predict(
        self, observable: object, input_state: object, sparsity: int | None = None
    ) -> Estimate:
        """As for Paulis. Either operator may also be given by its coefficients in the basis."""
        inputs, outputs = (PauliList(half) for half in np.hsplit(self.paulis.codes, 2))
        betas = Coefficients.of(observable_terms(self.basis, observable), outputs)
        alphas = state_coefficients(self.basis, input_state, inputs)
        nonzero = int(np.count_nonzero(self.columns.magnitude_low > 1e-9))
        found = weighted_sum(self.columns, self.unlisted_bound, betas, alphas, sparsity, nonzero)
        value, low, high, systematic = found[:, None]
        return Estimate._at(Expectations.signed(value, low, high, systematic=systematic), 0)

    def to_ptm(self) -> NoReturn:
        """Refused, as are `to_choi` and `to_tableau`."""
        raise InputError("this export needs an answer in Paulis, such as `learn_channel` gives")

    to_tableau = to_ptm

    def _read_key(self, key: object) -> PauliList:
        return self.basis.entries(key)

    def _names(self) -> dict[str, list[str]]:
        return {k: [n.translate(_DIGITS) for n in names] for k, names in super()._names().items()}

    def _details(self) -> Iterator[details.Detail | None]:
        yield details.plain("basis", repr(self.basis).strip("<>"))
        yield details.plain("route", self.route)
        yield details.plain("reason", self.reason)
        yield details.rounded_up("error_growth", self.error_growth)
        yield from super()._details()

    def _panels(self, intended: object) -> list[Panel]:
        # A heat map would label its axes with Paulis.
        return [values_panel(self)]
