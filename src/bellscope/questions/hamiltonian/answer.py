"""A Hamiltonian's answer."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from bellscope.answers import details
from bellscope.answers.estimate import Estimate, known
from bellscope.answers.pictures.panels import Panel
from bellscope.answers.result import Result
from bellscope.arrays import Complexes, Floats
from bellscope.dynamics.model import RATES
from bellscope.dynamics.terms import Dissipators, FitTest, Terms
from bellscope.errors import InputError
from bellscope.formats.paulis.input_states import read_eigenstates
from bellscope.formats.paulis.operators import read_operator, read_paulis
from bellscope.questions.hamiltonian import pictures
from bellscope.questions.hamiltonian.exports import Lindbladian


@dataclass(frozen=True, repr=False, kw_only=True)
class DecayRate(Estimate):
    rate: str
    qubit: int


@dataclass(frozen=True, repr=False, kw_only=True)
class Parameter(Estimate):
    name: str


@dataclass(frozen=True, repr=False, kw_only=True)
class Dissipator(Estimate):
    """The real part of c(P,Q), and its `imaginary` part."""

    paulis: tuple[str, str]
    imaginary: Estimate


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class HamiltonianResult(Result):
    """A `Result` whose rows are a Hamiltonian's terms.

    >>> import bellscope as bs
    >>> result = bs.learn_hamiltonian({"XY": 0.5, "ZI": -0.3}, epsilon=0.1, seed=1)
    >>> result.labels[:2], result.unlisted_bound <= 0.1, result.evolution_time > 0
    (['XY', 'ZI'], True, True)
    """

    evolution_time: float = 0.0
    """How long the Hamiltonian has acted, over all queries."""
    fit: FitTest | None = None
    """The `p_value` of the fit, and the `suspect` that is missing from a list of terms, if any."""
    parameters: tuple[Parameter, ...] | None = None
    """A model's, as estimates with a `name`. `parameter` finds one."""
    covariance: Floats | None = None
    """Of the `parameters`, in their order; NaN for those that are unknown."""
    decay: tuple[DecayRate, ...] | None = None
    """Estimates with a `qubit` and the name of a `rate`."""
    joint_decay: tuple[str, ...] | None = None
    """Errors that strike several qubits at once."""
    dissipators: tuple[Dissipator, ...] | None = None
    """The real part of c(P,Q), largest first, with its `paulis` and its `imaginary` part."""
    dissipator_scope: str | None = None
    degree: int | None = None
    """The number of Chebyshev times."""
    interpolation_bias: float | None = None
    """The most that Chebyshev's interpolation moves a coefficient. The intervals include it."""
    _found: Terms | None = None

    def parameter(self, name: str) -> Parameter:
        """The model's parameter of this name."""
        for row in self.parameters or ():
            if row.name == name:
                return row
        raise KeyError(f"{name} is not among the parameters of this answer")

    def dissipator(self, first: object, second: object = None) -> Dissipator:
        """c(first, second), in either order; with one Pauli, its own rate."""
        pair = tuple(
            read_paulis([first, first if second is None else second], self.qubits).labels()
        )
        for row in self.dissipators or ():
            if row.paulis == pair:
                return row
            if row.paulis == pair[::-1]:
                part, value = row.imaginary, row.imaginary.value
                mirrored = replace(part, value=value and -value, low=-part.high, high=-part.low)
                return replace(row, paulis=row.paulis[::-1], imaginary=mirrored)
        raise KeyError(f"c({', '.join(pair)}) is not among the dissipators of this answer")

    def predict(self, observable: object, input_state: object, time: float) -> Estimate:  # type: ignore[override]
        """An observable's mean at a `time` after a perfect product state such as `0+r`.

        The interval holds by itself, if the Hamiltonian and the decay have nothing that the fit
        left out. It needs a run without ancillas.
        """
        if self._found is None or self._found.dynamics is None:
            raise InputError("only a fit of quenches predicts. Plan the run with --no-ancillas")
        if not 0 <= time < np.inf:
            raise InputError(f"--time is a number from 0 up; got {time}")
        start = read_eigenstates(input_state, self.qubits)
        found = self._found.dynamics.predict(read_operator(observable, self.qubits), *start, time)
        return Estimate._of(found)

    def to_operators(self) -> tuple[Complexes, list[Complexes]]:
        """H and the jump operators as NumPy arrays, which dynamiqs takes as they are.

        Qubit 0 is the first tensor factor. Each jump operator has the root of its rate in it.
        """
        return self._lindbladian.matrices()

    def to_qutip(self) -> tuple[Any, list[Any]]:
        """The same as QuTiP's `Qobj`, for `mesolve(H, state, times, c_ops=jumps)`."""
        return self._lindbladian.for_qutip()

    def save_model(self, path: str | PathLike[str]) -> None:
        """Write H and the jump operators to a new file: `.npz` for matrices, `.json` for Paulis."""
        self._lindbladian.save(Path(path))

    @property
    def _lindbladian(self) -> Lindbladian:
        assert self._found is not None
        return Lindbladian.of(self._found)

    def _leading_rows(self) -> dict[str, Estimate]:
        rows: dict[str, Estimate] = {f"parameter {row.name}": row for row in self.parameters or ()}
        for row in self.dissipators or ():
            name = f"c({' '.join(row.paulis)})"
            rows |= {f"Re {name}": row, f"Im {name}": row.imaginary}
        return rows

    def _details(self) -> Iterator[details.Detail | None]:
        yield details.plain("degree", self.degree)
        yield details.rounded_up("interpolation_bias", self.interpolation_bias)
        yield from super()._details()
        if self.fit is not None:
            data = {key: value for key, value in asdict(self.fit).items() if value is not None}
            yield details.titled("fit", data, f"p = {self.fit.p_value:.2g}")
        yield details.rounded_up("evolution_time", self.evolution_time)
        yield details.words("joint_decay", self.joint_decay)
        yield details.plain("dissipator_scope", self.dissipator_scope)
        yield details.table("parameters", self.parameters, most_rows=300)
        if self.covariance is not None:
            rows = self.covariance.tolist()
            yield details.Detail("covariance", [list(map(known, row)) for row in rows])
        yield details.table("decay", self.decay, by_size=True)
        yield details.table("dissipators", self.dissipators, by_size=True)

    def _panels(self, intended: object) -> list[Panel]:
        return pictures.panels(self)


def with_findings(result: HamiltonianResult, found: Terms) -> HamiltonianResult:
    """Add all that a method found besides the rows."""
    rates, named = enumerate(found.rates or ()), found.parameters
    if named is not None:
        rows = (Parameter._at(named.rows, j, name=name) for j, name in enumerate(named.names))
        result = replace(result, parameters=tuple(rows), covariance=named.covariance)
    if (matrix := found.dissipators) is not None:
        result = replace(result, dissipators=_dissipators(matrix), dissipator_scope=matrix.scope)
    return replace(
        result,
        unlisted_bound=found.unlisted_bound,
        scope=found.scope,
        assumed=found.assumed,
        fit=found.fit,
        decay=tuple(DecayRate._of(r, rate=RATES[j % 3], qubit=j // 3) for j, r in rates) or None,
        joint_decay=found.joint_decay,
        degree=found.degree,
        interpolation_bias=found.interpolation_bias,
        _found=found,
    )


def _dissipators(matrix: Dissipators) -> tuple[Dissipator, ...]:
    pairs = list(zip(matrix.first.labels(), matrix.second.labels(), strict=True))
    sizes = np.nan_to_num(np.hypot(matrix.real.value, matrix.imaginary.value))
    return tuple(
        Dissipator._at(matrix.real, j, paulis=pairs[j], imaginary=Estimate._at(matrix.imaginary, j))
        for j in np.argsort(-sizes, kind="stable").tolist()
    )
