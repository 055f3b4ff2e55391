"""All that a fit of quenches could have, as numbered columns: terms, jumps, and then `Spam`.

A column is *active* if it is a parameter by itself. Others depend on *tied* parameters, which are
those of a model and each qubit's three rates. The rest are 0, and are only tried.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import sparse

from bellscope.arrays import Array, Bools, Floats, Ints
from bellscope.dynamics.ansatz import Ansatz
from bellscope.dynamics.jumps import ANY_WEIGHT_JUMPS, Jumps, close_pairs, pauli_jumps
from bellscope.dynamics.model import Model
from bellscope.dynamics.quenches import spam
from bellscope.dynamics.quenches.dissipators import (
    ELEMENTS_OF_RATES,
    MOST_NEIGHBOURS,
    elements_within,
)
from bellscope.dynamics.quenches.spam import Spam
from bellscope.dynamics.task import ANY_WEIGHT_QUBITS, HamiltonianTask
from bellscope.errors import InputError
from bellscope.paulis.lists import PauliList, PauliSum, Z

# Chosen by hand, to keep a fit within minutes and a few GB.
MOST_HEAVY_TERMS, MOST_KNOWN_TERMS = 20_000, 3000
_FEW_ELEMENTS = 100
"""So few elements of a dissipator are all fitted together."""


@dataclass(frozen=True, eq=False)
class Point:
    values: Floats
    """For each column: its value if it is active, or is fixed by the user; else 0."""
    active: Bools
    tied: Floats

    @property
    def parameters(self) -> Floats:
        return np.concatenate([self.tied, self.values[self.active]])

    def moved(self, step: Floats) -> Point:
        values = self.values.copy()
        values[self.active] += step[len(self.tied) :]
        return Point(values, self.active, self.tied + step[: len(self.tied)])

    def with_active(self, active: Bools) -> Point:
        return Point(np.where(self.active & ~active, 0, self.values), active, self.tied)


@dataclass(frozen=True, eq=False)
class Unknowns:
    terms: PauliList
    """The user's, then all light ones."""
    jumps: Jumps
    """The `local_elements` come first, if there are any."""
    ansatz: Ansatz | None
    ties_rates: bool
    required: Bools
    """The columns that are always active."""
    asked: Bools
    """Those of which the answer speaks."""
    optional: Bools
    """Those that become active if the shots call for them."""
    fixed: Floats
    bound: float
    """No coefficient is taken to be much larger."""
    dissipator_scope: str | None = None

    @classmethod
    def of(cls, task: HamiltonianTask, bound: float) -> Unknowns:
        qubits, known, weight = task.qubits, task.terms, task.searched_weight
        check_search(task)
        tried = PauliList.light(qubits, max(weight, _tried_weight(qubits)))
        terms = (
            tried if known is None else PauliList(np.vstack([known.codes, tried.codes])).unique()[0]
        )
        is_known = np.arange(len(terms)) < (0 if known is None else len(known))
        jumps, asked_jumps, scope = _jumps(task)
        in_scope = np.arange(len(jumps)) < asked_jumps
        basic = (
            jumps.on_diagonal | (jumps.support.sum(axis=1) == 1) | (asked_jumps <= _FEW_ELEMENTS)
        )
        chip = Spam(np.zeros(spam.PER_QUBIT * qubits))
        fitted, scrambling = (
            np.full(len(chip.parameters), task.calibrate),
            np.zeros(len(chip.parameters), np.bool_),
        )
        ties_rates = task.decay and not task.dissipators
        fitted[-1], scrambling[-1] = False, ties_rates
        if task.preparation_error is not None:
            fitted[chip.columns(spam.PREPARATION)] = False
            chip.parameters[chip.columns(spam.PREPARATION)] = np.log1p(-2 * task.preparation_error)
        required = np.r_[is_known & (task.ansatz is None), in_scope & basic, fitted]
        asked = np.r_[is_known | (terms.weights <= weight), in_scope, np.zeros_like(fitted)]
        optional = np.r_[~is_known, np.arange(len(jumps)) >= 4 * qubits, scrambling] & ~required
        fixed = np.r_[np.zeros(len(terms) + len(jumps)), chip.parameters]
        return cls(
            terms, jumps, task.ansatz, ties_rates, required, asked, optional, fixed, bound, scope
        )

    def __len__(self) -> int:
        return len(self.required)

    @property
    def qubits(self) -> int:
        return self.terms.qubits

    @property
    def first_spam(self) -> int:
        return len(self.terms) + len(self.jumps)

    @property
    def named(self) -> int:
        """How many of the tied parameters are the model's."""
        return 0 if self.ansatz is None else len(self.ansatz.names)

    @cached_property
    def is_term(self) -> Bools:
        return np.arange(len(self)) < len(self.terms)

    @cached_property
    def is_jump(self) -> Bools:
        return ~self.is_term & (np.arange(len(self)) < self.first_spam)

    @cached_property
    def is_tied(self) -> Bools:
        tied = np.zeros(len(self), np.bool_)
        tied[: 0 if self.ansatz is None else len(self.ansatz.terms)] = True
        tied[self.local_columns] = self.ties_rates
        return tied

    @property
    def local_columns(self) -> Ints:
        """Those of the `local_elements`."""
        return len(self.terms) + np.arange(min(4 * self.qubits, len(self.jumps)))

    @property
    def origin(self) -> Point:
        named = np.zeros(0) if self.ansatz is None else self.ansatz.start
        return Point(
            self.fixed, self.required, np.pad(named, (0, 3 * self.qubits * self.ties_rates))
        )

    def all_required(self) -> Unknowns:
        """The same, with every term that is asked for fitted together."""
        required = self.required | (self.asked & self.is_term & ~self.is_tied)
        return replace(self, required=required, optional=self.optional & ~required & ~self.is_term)

    def with_model(self, ansatz: Ansatz) -> Unknowns:
        """The same chip and decay, with no terms but this model's."""
        none = np.zeros(len(ansatz.terms), np.bool_)
        rest = self.required, self.asked, self.optional, self.fixed
        required, asked, optional, fixed = (np.r_[none, part[~self.is_term]] for part in rest)
        asked[: len(none)] = True
        masks = {"required": required, "asked": asked, "optional": optional}
        return replace(self, terms=ansatz.terms, ansatz=ansatz, fixed=fixed, **masks)

    def without_jumps(self) -> Unknowns:
        """A rougher and quicker model, in which all decay scrambles the whole register."""
        kept = ~self.is_jump
        required = self.required[kept]
        required[-1] |= len(self.jumps) > 0
        masks = required, self.asked[kept], self.optional[kept] & ~required
        return Unknowns(
            self.terms, Jumps.none(), self.ansatz, False, *masks, self.fixed[kept], self.bound
        )

    def near(self, hamiltonian: PauliSum, named: Floats | None = None) -> Point:
        """A point with these terms, as far as they can be had. `named` is a model's parameters."""
        origin, coefficients = self.origin, hamiltonian.coefficients_of(self.terms)
        given, tied = np.pad(coefficients, (0, len(self) - len(self.terms))), origin.tied.copy()
        active = self.required | (self.optional & (given != 0))
        if self.ansatz is not None:
            own = coefficients[: len(self.ansatz.terms)]
            tied[: self.named] = (
                self.ansatz.nearest(own, self.ansatz.start) if named is None else named
            )
        return Point(np.where(active & self.is_term, given, self.fixed), active, tied)

    def hamiltonian(self, point: Point) -> PauliSum:
        return PauliSum(self.terms, self.values(point)[self.is_term])

    def values(self, point: Point) -> Floats:
        """Of all columns."""
        values = point.values.copy()
        if self.ansatz is not None:
            values[: len(self.ansatz.terms)] = self.ansatz.coefficients(point.tied[: self.named])
        if self.ties_rates:
            rates = point.tied[self.named :].reshape(-1, 3)
            values[self.local_columns] = (rates @ ELEMENTS_OF_RATES).ravel()
        return values

    def fitted(self, point: Point) -> Bools:
        """The columns that the model has. That is all of `Spam`, even where it stays 0."""
        return point.active | self.is_tied | ~(self.is_term | self.is_jump)

    def derivatives(self, point: Point) -> Array:
        """[fitted column, parameter]; sparse."""
        blocks: list[Array] = []
        rows = []
        if self.ansatz is not None:
            blocks.append(self.ansatz.derivatives(point.tied[: self.named]).T)
            rows.append(np.arange(len(self.ansatz.terms)))
        if self.ties_rates:
            blocks.append(np.kron(np.eye(self.qubits), ELEMENTS_OF_RATES.T))
            rows.append(self.local_columns)
        blocks.append(sparse.eye_array(int(point.active.sum())))
        stacked = sparse.block_diag([sparse.coo_array(block) for block in blocks], "coo")
        fitted = self.fitted(point)
        place = (np.cumsum(fitted) - 1)[np.concatenate([*rows, np.flatnonzero(point.active)])]
        shape = int(fitted.sum()), stacked.shape[1]
        return sparse.csr_array((stacked.data, (place[stacked.row], stacked.col)), shape=shape)  # type: ignore[no-any-return]

    def widths(self, time: float) -> Floats:
        """Of each column's prior. A state that is still coherent at `time` has no faster decay."""
        rate = 1 / time / np.sqrt(self.qubits)
        widths = np.r_[
            np.full(len(self.terms), self.bound),
            np.full(len(self.jumps), rate),
            np.repeat(spam.PRIOR_WIDTHS, self.qubits),
        ]
        widths[-1] = 1 / time
        return np.asarray(widths)

    def prior(self, point: Point, time: float) -> tuple[Floats, Floats]:
        """Each parameter's width, and the step to the prior's centre."""
        named = np.zeros(0) if self.ansatz is None else self.ansatz.ranges(self.bound)
        rates = np.full(len(point.tied) - self.named, 3 / time / np.sqrt(self.qubits))
        centre = np.r_[self.origin.tied, self.fixed[point.active]]
        return np.r_[named, rates, self.widths(time)[point.active]], centre - point.parameters

    def with_less_decay(self, point: Point, most: float, kept: Bools | bool = True) -> Point:
        """With only the `kept` rates, whose sizes add up to at most so much. The errors of rates
        from short times would overwhelm the evolution at much longer ones."""
        is_rate = self.is_jump.copy()
        is_rate[-1] = True
        rates = (
            point.parameters
            * np.r_[np.arange(len(point.tied)) >= self.named, is_rate[point.active]]
        )
        scale = min(most / (np.abs(rates * kept).sum() + 1e-300), 1)
        return point.moved(rates * (scale * kept - 1))

    def model(self, values: Floats, columns: Bools) -> Model:
        """The terms and jumps among these columns."""
        terms, jumps = np.split(columns[: self.first_spam], [len(self.terms)])
        sizes = values[: self.first_spam][columns[: self.first_spam]]
        return Model(self.terms[terms], sizes, self.jumps[jumps])

    def spam(self, values: Floats) -> Spam:
        return Spam(values[self.first_spam :])


def _tried_weight(qubits: int) -> int:
    """Up to which absent terms test the fit. On few qubits they span all shifts of energies."""
    return qubits if qubits <= 4 else 3 if qubits <= ANY_WEIGHT_QUBITS else 2


def check_search(task: HamiltonianTask) -> None:
    qubits, weight = task.qubits, task.searched_weight
    heavy = PauliList.count_light(qubits, weight) - PauliList.count_light(qubits, 2)
    if heavy > MOST_HEAVY_TERMS:
        raise InputError(
            f"--max-weight {weight} on {qubits} qubits is {heavy:,} terms of three or more qubits; "
            f"the limit is {MOST_HEAVY_TERMS:,}. Lower it, and name the heavy terms with --paulis"
        )
    if task.terms is not None and len(task.terms) > MOST_KNOWN_TERMS:
        raise InputError(
            f"{len(task.terms):,} terms are more than the {MOST_KNOWN_TERMS:,} that are fitted "
            "together. Search for them with --max-weight instead"
        )


def _jumps(task: HamiltonianTask) -> tuple[Jumps, int, str | None]:
    """The elements; how many of the first are asked for; and which those are, in words."""
    qubits, everywhere = task.qubits, np.ones(task.qubits, np.bool_)
    if not (task.decay or task.dissipators):
        return Jumps.none(), 0, None
    chain = (np.eye(qubits, dtype=np.uint8) + np.eye(qubits, k=1, dtype=np.uint8)) * Z
    coupled = task.terms if task.terms is not None else PauliList(chain)
    pairs = np.array(close_pairs(coupled, everywhere), np.int64).reshape(-1, 2)
    pairs = pairs[np.argsort(pairs[:, 1] - pairs[:, 0], kind="stable")[:MOST_NEIGHBOURS]]
    few = qubits <= ANY_WEIGHT_JUMPS
    others = elements_within(qubits, 2, None if few else pairs)[0]
    if few:
        others += pauli_jumps(coupled, everywhere)
    if not task.dissipators:
        return others.unique(), 0, None
    asked, scope = elements_within(qubits, task.dissipators, task.coupling)
    return (asked + others).unique(), len(asked), scope
