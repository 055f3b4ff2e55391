"""Lists of Pauli strings, and real sums of them."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from math import comb
from typing import TYPE_CHECKING

import numpy as np

from bellscope.arrays import Array, Bools, Bytes, Floats, Ints
from bellscope.errors import InputError

if TYPE_CHECKING:
    from scipy.sparse import csr_array

LETTERS = "IXYZ"
I, X, Y, Z = range(4)  # noqa: E741

# Limits chosen by hand to bound memory. A list takes one byte for each letter.
MAX_QUBITS = 2000
MAX_PAULIS = 1 << 22
MAX_LETTERS = 1 << 28
MAX_QUBITS_FOR_ALL = 10

_ASCII = np.frombuffer(LETTERS.encode(), np.uint8)
_CODE_OF_ASCII = np.full(256, 255, np.uint8)
_CODE_OF_ASCII[_ASCII] = range(4)


def check_size(count: int, qubits: int) -> None:
    """Refuse a list that is too large, before it is built."""
    if qubits > MAX_QUBITS:
        raise InputError(f"{qubits:,} qubits is more than the limit of {MAX_QUBITS:,}")
    if count > MAX_PAULIS or count * qubits > MAX_LETTERS:
        raise InputError(
            f"{count:,} Paulis on {qubits} qubits is more than the limit of {MAX_PAULIS:,} "
            f"Paulis or {MAX_LETTERS:,} letters. Ask for them in parts"
        )


@dataclass(frozen=True, eq=False)
class PauliList:
    """Pauli strings as codes I, X, Y, Z = 0, 1, 2, 3: one row each, column k for qubit k.

    An entry of an n-qubit channel is a string on 2n qubits: its input, then its output.
    """

    codes: Bytes

    @classmethod
    def from_labels(cls, labels: Iterable[str]) -> PauliList:
        """Build from clean dense labels. `formats` reads what people write."""
        rows = list(labels)
        codes = _CODE_OF_ASCII[np.frombuffer("".join(rows).encode(), np.uint8)]
        if len(set(map(len, rows))) != 1 or (codes > Z).any():
            raise InputError("Pauli labels must be of one length, in the letters I, X, Y and Z")
        return cls(codes.reshape(len(rows), -1))

    @classmethod
    def from_bits(cls, x: Array, z: Array) -> PauliList:
        """Build from the symplectic form, in which Y has both bits set."""
        return cls(x.astype(np.uint8) ^ (z.astype(np.uint8) * np.uint8(3)))

    @classmethod
    def all(cls, qubits: int) -> PauliList:
        """All 4^n strings in alphabetical order: the last qubit changes fastest."""
        return cls(np.indices((4,) * qubits, np.uint8).reshape(qubits, -1).T.copy())

    @classmethod
    def none(cls, qubits: int) -> PauliList:
        return cls(np.zeros((0, qubits), np.uint8))

    @classmethod
    def one_qubit(cls, qubits: int) -> PauliList:
        """X, Y and Z on qubit 0, then on qubit 1, and so on."""
        return cls(np.kron(np.eye(qubits), [[X], [Y], [Z]]).astype(np.uint8))

    @classmethod
    def light(cls, qubits: int, weight: int) -> PauliList:
        """All strings of one letter up to `weight` letters, lightest first."""
        parts = []
        for size in range(1, min(weight, qubits) + 1):
            supports = np.array(list(combinations(range(qubits), size)))
            letters = np.indices((3,) * size).reshape(size, -1).T + X
            codes = np.zeros((len(supports), len(letters), qubits), np.uint8)
            np.put_along_axis(codes, supports[:, None], letters[None], axis=2)
            parts.append(codes.reshape(-1, qubits))
        return cls(np.vstack(parts))

    @staticmethod
    def count_light(qubits: int, weight: int) -> int:
        """How many strings `light` has."""
        return sum(comb(qubits, size) * 3**size for size in range(1, min(weight, qubits) + 1))

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, rows: Array | slice) -> PauliList:
        return PauliList(self.codes[rows])

    @property
    def qubits(self) -> int:
        return int(self.codes.shape[1])

    @property
    def x(self) -> Bools:
        return np.asarray((self.codes == X) | (self.codes == Y))

    @property
    def z(self) -> Bools:
        return self.codes >= Y

    @cached_property
    def weights(self) -> Ints:
        return np.asarray(np.count_nonzero(self.codes, axis=1), np.int64)

    @property
    def on_diagonal(self) -> Bools:
        """Which of a channel's entries have their input as their output."""
        inputs, outputs = np.hsplit(self.codes, 2)
        return np.asarray((inputs == outputs).all(axis=1))

    def placed(self, qubits: Sequence[int] | Ints, width: int) -> PauliList:
        """The same strings on these qubits of a wider register."""
        codes = np.zeros((len(self), width), np.uint8)
        codes[:, qubits] = self.codes
        return PauliList(codes)

    def labels(self) -> list[str]:
        text, size = _ASCII[self.codes].tobytes().decode(), self.qubits
        return [text[start : start + size] for start in range(0, len(text), size)]

    def unique(self) -> tuple[PauliList, Ints]:
        """The distinct strings in order of first appearance, and each row's place among them."""
        keys = np.ascontiguousarray(self.codes).view(f"V{self.qubits}").ravel()
        _, first, inverse = np.unique(keys, return_index=True, return_inverse=True)
        order = np.argsort(first)
        return self[first[order]], np.argsort(order)[inverse]

    def without_identity(self) -> tuple[PauliList, Ints]:
        """Like `unique`, but an identity's place is -1."""
        places = np.full(len(self), -1)
        distinct, places[self.weights > 0] = self[self.weights > 0].unique()
        return distinct, places


@dataclass(frozen=True, eq=False)
class PauliSum:
    """A Hermitian operator: real coefficients on Pauli strings."""

    paulis: PauliList
    coefficients: Floats

    def equals(self, other: PauliSum) -> bool:
        """Whether both have the same terms, in the same order."""
        same_strings = np.array_equal(self.paulis.codes, other.paulis.codes)
        return same_strings and np.array_equal(self.coefficients, other.coefficients)

    def merged(self) -> PauliSum:
        """The same operator with each string once. No term is dropped for being small."""
        distinct, places = self.paulis.unique()
        return PauliSum(distinct, np.bincount(places, self.coefficients).astype(np.float64))

    def coefficients_of(self, paulis: PauliList) -> Floats:
        """The coefficient of each of these strings, which is 0 for most."""
        both, places = PauliList(np.vstack([self.paulis.codes, paulis.codes])).unique()
        merged = np.bincount(places[: len(self.paulis)], self.coefficients, len(both))
        return np.asarray(merged[places[len(self.paulis) :]], np.float64)

    def split(self) -> tuple[float, PauliSum]:
        """The constant, and the other terms that are not zero, each once."""
        [constant], [rest] = PauliSums.of([self]).split()
        return float(constant), rest


@dataclass(frozen=True, eq=False)
class PauliSums:
    """Observables on one list: row k of `coefficients` is number k."""

    paulis: PauliList
    coefficients: csr_array

    @classmethod
    def of(cls, operators: Sequence[PauliSum]) -> PauliSums:
        return cls.of_terms(*cls.in_a_row(operators))

    @staticmethod
    def in_a_row(operators: Sequence[PauliSum]) -> tuple[PauliSum, Ints]:
        """All their terms, and where each one's begin, as `of_terms` takes them."""
        starts = np.cumsum([0, *(len(operator.paulis) for operator in operators)])
        check_size(starts[-1], operators[0].paulis.qubits)
        paulis = PauliList(np.vstack([operator.paulis.codes for operator in operators]))
        return PauliSum(paulis, np.concatenate([op.coefficients for op in operators])), starts

    @classmethod
    def of_terms(cls, terms: PauliSum, starts: Ints) -> PauliSums:
        """Number k has the terms from `starts[k]` up to `starts[k + 1]`. Equal strings merge."""
        # Reading a file must not wait for SciPy to load.
        from scipy.sparse import csr_array

        paulis, places = terms.paulis.unique()
        shape = len(starts) - 1, len(paulis)
        table = csr_array((terms.coefficients, places, starts), shape, np.float64, copy=True)
        table.sum_duplicates()
        table.eliminate_zeros()
        return cls(paulis, table)

    def __len__(self) -> int:
        return int(self.coefficients.shape[0])

    def __iter__(self) -> Iterator[PauliSum]:
        """Each one on the whole list, with 0 for the terms that it lacks."""
        rows = (self.coefficients[k : k + 1].toarray()[0] for k in range(len(self)))
        return (PauliSum(self.paulis, row) for row in rows)

    @cached_property
    def scales(self) -> Floats:
        """Each observable's sum of absolute coefficients, which bounds its expectation."""
        return np.asarray(abs(self.coefficients).sum(axis=1))

    def equals(self, other: PauliSums) -> bool:
        """Whether both have the same terms, in the same order."""
        same = len(self) == len(other) and np.array_equal(self.paulis.codes, other.paulis.codes)
        return same and not (self.coefficients != other.coefficients).nnz

    def split(self) -> tuple[Floats, PauliSums]:
        """Each one's constant, and the other terms that any of them has."""
        table, constant = self.coefficients, self.paulis.weights == 0
        kept = np.flatnonzero(~constant & (abs(table).sum(axis=0) > 0))
        return np.asarray(table @ constant), PauliSums(self.paulis[kept], table[:, kept])
