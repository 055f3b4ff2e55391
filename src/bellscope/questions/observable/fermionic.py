"""The one- and two-body reduced density matrices of fermions, as observables of one run."""

from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

import numpy as np

from bellscope.answers.estimate import Estimate
from bellscope.answers.result import Result
from bellscope.arrays import Complexes, Ints
from bellscope.errors import InputError
from bellscope.formats.paulis.fermions import annihilators, mapping_named
from bellscope.formats.sources import is_whole
from bellscope.paulis.lists import PauliList, PauliSum, PauliSums, check_size

_PHASES = np.array([[1, 1, 1, 1], [1, 1, 1j, -1j], [1, -1j, 1, 1j], [1, 1j, -1j, 1]])
"""Of the product of two letters, whose code is the XOR of theirs."""
_TWO_BODY_SWAPS = [([0, 1, 2, 3], 1), ([1, 0, 2, 3], -1), ([0, 1, 3, 2], -1), ([1, 0, 3, 2], 1)]
"""Orders of an element's modes, and the signs that they give it."""


@dataclass(frozen=True, eq=False)
class RDM:
    """A reduced density matrix as complex arrays, with NaN where no shot bears on an element.

    `low`, `high` and `standard_error` describe an element's real part in their own real part, and
    its imaginary part in theirs.
    """

    value: Complexes
    low: Complexes
    high: Complexes
    standard_error: Complexes


@dataclass(frozen=True)
class FermionicRDMs:
    r"""The observables for the density matrices of so many `modes`, one on each qubit.

    `bodies=1` leaves out the two-body matrix. `real` promises that all elements are real.

    >>> import bellscope as bs
    >>> rdms = bs.FermionicRDMs(2, "jordan-wigner")
    >>> result = bs.learn_state("X 0\nI 1", observable=rdms.observables, epsilon=0.05)
    >>> rdms.one_body(result).value.diagonal().real.round(1)
    array([1., 0.])
    """

    modes: int
    mapping: str
    bodies: int = 2
    real: bool = False

    def __post_init__(self) -> None:
        mapping_named(self.mapping)
        if self.bodies not in (1, 2):
            raise InputError(f"bodies is 1 or 2; got {self.bodies!r}")
        if not is_whole(self.modes) or self.modes < self.bodies:
            raise InputError(f"modes is a whole number from {self.bodies} up; got {self.modes!r}")
        # About modes^(2·bodies) / (2·bodies²) elements, of 4^bodies Paulis each.
        check_size(2 * int(self.modes) ** (2 * self.bodies), self.modes)

    @cached_property
    def observables(self) -> list[PauliSum]:
        """The real and imaginary parts of the independent elements, to give as `observable`."""
        codes, coefficients = annihilators(self.modes, self.mapping)
        found = []
        for bodies in range(1, self.bodies + 1):
            elements = self._elements(bodies)
            strings = np.zeros((len(elements), 1, self.modes), np.uint8)
            weights = np.ones((len(elements), 1), np.complex128)
            for place, modes in enumerate(elements.T):
                ladder = coefficients[modes].conj() if place < bodies else coefficients[modes]
                left, right = strings[:, :, None], codes[modes][:, None]
                products = weights[:, :, None] * ladder[:, None] * _PHASES[left, right].prod(axis=3)
                weights = products.reshape(len(elements), -1)
                strings = (left ^ right).reshape(len(elements), -1, self.modes)
            imaginary = self._has_imaginary_part(elements)
            for rows, parts in (
                (strings, weights.real),
                (strings[imaginary], weights[imaginary].imag),
            ):
                found += [
                    PauliSum(PauliList(s[w != 0]), w[w != 0])
                    for s, w in zip(rows, parts, strict=True)
                ]
        return found

    def one_body(self, result: Result) -> RDM:
        """[p, q] is <a†(p) a(q)>, from the answer for `observables`."""
        return self._matrix(result, 1)

    def two_body(self, result: Result) -> RDM:
        """[p, q, r, s] is <a†(p) a†(q) a(r) a(s)>, as in OpenFermion."""
        if self.bodies < 2:
            raise InputError("these observables have no two-body matrix. Give bodies=2")
        return self._matrix(result, 2)

    def _elements(self, bodies: int) -> Ints:
        """The modes of each independent element's ladders. Reversing them conjugates it."""
        sets = np.array(list(combinations(range(self.modes), bodies)))
        first, second = np.triu_indices(len(sets))
        return np.hstack([sets[first], sets[second, ::-1]])

    def _has_imaginary_part(self, elements: Ints) -> Ints:
        return np.flatnonzero((elements != elements[:, ::-1]).any(axis=1) & (not self.real))

    def _matrix(self, result: Result, bodies: int) -> RDM:
        if (len(result.totals), result.qubits) != (len(self.observables), self.modes):
            raise InputError(
                f"this answer has {len(result.totals):,} observables on {result.qubits} qubits, "
                f"and these matrices take {len(self.observables):,} on {self.modes}. Ask with "
                "observable=rdms.observables"
            )
        if set(result.labels) != set(PauliSums.of(self.observables).split()[1].paulis.labels()):
            raise InputError(
                f"this answer's Paulis are not those of these matrices under {self.mapping}. Ask "
                "with observable=rdms.observables"
            )
        elements = self._elements(bodies)
        imaginary = self._has_imaginary_part(elements)
        count = len(elements) + len(imaginary)
        totals = result.totals[:count] if bodies == 1 else result.totals[-count:]
        parts = np.zeros((4, len(elements), 2))
        table = np.array(list(map(_columns, totals)), np.float64).T
        parts[:, :, 0], parts[:, imaginary, 1] = np.split(table, [len(elements)], axis=1)
        # A change of sign applies to the value and the middle, and leaves the errors as they are.
        full = np.zeros((4, *[self.modes] * (2 * bodies), 2))
        swaps = [([0, 1], 1)] if bodies == 1 else _TWO_BODY_SWAPS
        for order, sign in swaps:
            for modes, signs in (
                (elements[:, order], (sign, sign)),
                (elements[:, order[::-1]], (sign, -sign)),
            ):
                full[(slice(None), *modes.T)] = np.concatenate([parts[:2] * signs, parts[2:]])
        value, middle, half, error = (full + 0.0).view(np.complex128)[..., 0]
        return RDM(value, middle - half, middle + half, error)


def _columns(total: Estimate) -> tuple[float | None, ...]:
    middle, half = (total.low + total.high) / 2, (total.high - total.low) / 2
    return total.value, middle, half, total.standard_error
