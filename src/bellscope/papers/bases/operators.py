"""Hermitian orthonormal bases (Caro, Definitions 2.4 and 2.5), as changes from the Pauli basis.

An element is named by its index in base 4, one digit a qubit. Digits are held as `PauliList` codes.
"""

from __future__ import annotations

import math
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from itertools import pairwise
from typing import Literal

import numpy as np

from bellscope.arrays import Array, Complexes, Floats, Ints
from bellscope.circuits.library import PAULIS
from bellscope.errors import InputError, OutOfReachError, located
from bellscope.paulis.dense import density_from, places, traces_of
from bellscope.paulis.lists import MAX_LETTERS, MAX_PAULIS, PauliList
from bellscope.runs.setup import check_size

MAX_DENSE_QUBITS = 5
"""A whole matrix then has 4^10 entries, which is the most that `--all` asks for."""
TOLERANCE = 1e-8
"""Chosen by hand: a basis in double precision passes, and one in single precision does not."""
_ROUNDING = 1e-14  # chosen by hand, well above the rounding error of a double
Wanted = PauliList | Literal["all"]


@dataclass(frozen=True, eq=False, repr=False)
class OperatorBasis:
    """Build one with `local`, `rotated`, `full` or `matrix_units`. Qubit 0 is the first factor."""

    changes: tuple[Floats, ...]
    """For each tensor factor of k qubits, the orthogonal C with Q_i = Σ C[i, P]·P/2^(k/2)."""

    @classmethod
    def full(cls, matrices: object) -> OperatorBasis:
        """Any 4^n Hermitian, orthonormal matrices."""
        return cls((_change(_numbers(matrices)),))

    @classmethod
    def local(cls, matrices: object, qubits: int | None = None) -> OperatorBasis:
        """Products of four 2 by 2 matrices: the same four on `qubits` qubits, or four for each."""
        changes = []
        for qubit, four in enumerate(_for_each(_numbers(matrices), (4, 2, 2), qubits)):
            with located(f"qubit {qubit}"):
                changes.append(_change(four))
        return cls(tuple(changes))

    @classmethod
    def rotated(cls, unitaries: object, qubits: int | None = None) -> OperatorBasis:
        """U·P·U†/√2 for P = I, X, Y, Z: with one U on `qubits` qubits, or one for each."""
        each = _for_each(_numbers(unitaries), (2, 2), qubits)[:, None]
        undone = each.conj().swapaxes(-1, -2)
        if np.abs(each @ undone - np.eye(2)).max() > TOLERANCE:
            raise InputError("a rotation is not unitary. Give 2 by 2 unitaries at full precision")
        return cls.local(each @ PAULIS @ undone / math.sqrt(2))

    @classmethod
    def matrix_units(cls, qubits: int) -> OperatorBasis:
        """|0><0|, X/√2, Y/√2 and |1><1| on each qubit: populations and coherences."""
        return cls.local([np.diag([1, 0]), *PAULIS[1:3] / math.sqrt(2), np.diag([0, 1])], qubits)

    def __repr__(self) -> str:
        shape = "local" if len(self.changes) == self.qubits else "global"
        return f"<{'rotated Pauli' if self.is_rotated else shape} basis of {self.qubits} qubits>"

    @cached_property
    def qubits(self) -> int:
        return sum(map(_width, self.changes))

    @cached_property
    def is_rotated(self) -> bool:
        """Whether each qubit has ±I/√2 as an element. Its other three are then rotated Paulis."""
        return all(
            len(c) == 4 and np.abs(c[np.abs(c[:, 0]).argmax(), 1:]).max() < TOLERANCE
            for c in self.changes
        )

    @cached_property
    def spread(self) -> float:
        """2^n·max‖Q‖², the κ of Theorem B.1. It is 1 for unitaries, and at most 2^n."""
        return math.prod(
            max(float(np.linalg.norm(density_from(row), 2)) for row in change) ** 2 * len(change)
            for change in self.changes
        )

    def unlisted_bound(self, entries: PauliList) -> float:
        """What is known of all entries but these: |R[i, j]| ≤ ‖Q_i‖·‖Q_j‖₁ ≤ √κ."""
        return 0.0 if len(entries) == 16**self.qubits else self.spread**0.5

    def change(self) -> Floats:
        """The whole orthogonal matrix from Paulis to this basis."""
        self._check_dense()
        return np.array(reduce(lambda a, b: np.asarray(np.kron(a, b)), self.changes))

    def matrices(self) -> Complexes:
        """All elements, in the order of their indices."""
        return np.array([density_from(row) for row in self.change()]) * 2 ** (self.qubits / 2)

    def all_entries(self) -> PauliList:
        self._check_dense()
        return PauliList.all(2 * self.qubits)

    def elements(self, names: Iterable[object]) -> PauliList:
        """Read names such as `013`."""
        rows = []
        for name in names:
            if not isinstance(name, str) or not re.fullmatch(f"[0-3]{{{self.qubits}}}", name):
                raise InputError(
                    f"{name!r} names no element: give {self.qubits} digits from 0 to 3, its index "
                    "in base 4"
                )
            rows.append(np.frombuffer(name.encode(), np.uint8) - ord("0"))
        return PauliList(np.array(rows, np.uint8).reshape(-1, self.qubits))

    def wanted(self, entries: object) -> Wanted:
        """The distinct entries that were asked for, or "all"."""
        everything = isinstance(entries, str) and entries == "all"
        return "all" if everything else self.entries(entries).unique()[0]

    def entries(self, names: object) -> PauliList:
        """Read one entry or several, each written `INPUT -> OUTPUT`."""
        if isinstance(names, PauliList) and names.qubits == 2 * self.qubits:
            return names
        listed = [names] if isinstance(names, str) or not isinstance(names, Iterable) else names
        pairs = [[half.strip() for half in str(name).split("->")] for name in listed]
        if not pairs or any(len(pair) != 2 for pair in pairs):
            example = f"{'0' * self.qubits} -> {'3' * self.qubits}"
            raise InputError(f"give entries as INPUT -> OUTPUT, such as '{example}', or 'all'")
        halves = self.elements(half for pair in pairs for half in pair)
        return PauliList(halves.codes.reshape(len(pairs), -1))

    def _check_dense(self) -> None:
        if self.qubits > MAX_DENSE_QUBITS:
            raise OutOfReachError(
                f"a whole matrix takes up to {MAX_DENSE_QUBITS} qubits, not {self.qubits}. List "
                "the entries that you need"
            )


def expand(changes: Sequence[Floats], strings: PauliList) -> tuple[Ints, PauliList, Floats]:
    """Write strings in another basis. Gives each term's row in `strings`, string and weight."""
    owners, codes, weights = np.arange(len(strings)), strings.codes.copy(), np.ones(len(strings))
    spans = [slice(*ends) for ends in pairwise(np.cumsum([0, *map(_width, changes)]))]
    sizes, limit = np.ones(len(strings)), min(MAX_PAULIS, MAX_LETTERS // strings.qubits)
    for change, span in zip(changes, spans, strict=True):
        sizes *= np.count_nonzero(change, axis=1)[places(PauliList(codes[:, span]))]
        if sizes.sum() > limit:
            raise OutOfReachError(
                f"changing the basis gives more than {limit:,} terms. Ask for fewer or lighter "
                "ones, or give operators by their coefficients in the basis"
            )
    for change, span in zip(changes, spans, strict=True):
        rows = places(PauliList(codes[:, span]))
        parents, columns = np.nonzero((change != 0)[rows])
        if len(parents) > len(codes):
            owners, codes, weights = owners[parents], codes[parents], weights[parents]
        weights = weights * change[rows[parents], columns]
        codes[:, span] = PauliList.all(_width(change)).codes[columns]
    return owners, PauliList(codes), weights


def _width(change: Floats) -> int:
    return len(change).bit_length() // 2


def _numbers(source: object) -> Complexes:
    try:
        array = np.array(source, np.complex128)
    except (TypeError, ValueError, OverflowError):
        raise InputError("a basis is given by matrices of numbers, all of one shape") from None
    if not np.isfinite(array).all():
        raise InputError("a matrix holds NaN or infinity. Give finite numbers")
    return array


def _for_each(array: Array, shape: tuple[int, ...], qubits: int | None) -> Complexes:
    if array.shape == shape:
        count = check_size("channel", 1 if qubits is None else qubits)
        return np.broadcast_to(array, (count, *shape))
    if array.shape[1:] != shape or qubits not in (None, len(array)):
        raise InputError(
            f"got an array of shape {array.shape}. Give one of shape {shape}, or one such for each "
            f"{'qubit' if qubits is None else f'of {qubits} qubits'}"
        )
    check_size("channel", len(array))
    return array


def _change(matrices: Complexes) -> Floats:
    size = matrices.shape[-1] if matrices.ndim else 0
    if size < 2 or size.bit_count() != 1 or matrices.shape != (size**2, size, size):
        raise InputError(
            f"an array of shape {matrices.shape} is no basis: give 4^n matrices, each 2^n by 2^n"
        )
    if size > 2**MAX_DENSE_QUBITS:
        raise OutOfReachError(
            f"a global basis has up to {MAX_DENSE_QUBITS} qubits. Use a local one"
        )
    skew = np.abs(matrices - matrices.conj().swapaxes(1, 2)).max(axis=(1, 2))
    if skew.max() > TOLERANCE:
        raise InputError(
            f"element {skew.argmax()} is not Hermitian. Replace a pair A, A† by (A + A†)/√2 and "
            "i(A - A†)/√2"
        )
    change = traces_of(matrices).real / math.sqrt(size)
    gram = change @ change.T
    i, j = np.unravel_index(np.abs(gram - np.eye(len(gram))).argmax(), gram.shape)
    if abs(gram[i, j] - (i == j)) > TOLERANCE:
        cure = "Divide each by its Hilbert-Schmidt norm" if i == j else "Orthogonalise them"
        raise InputError(
            f"the basis is not orthonormal: tr(Q{i}·Q{j}) is {gram[i, j]:.9g}, not {int(i == j)}. "
            f"{cure}, at full precision"
        )
    return np.where(np.abs(change) > _ROUNDING, change, 0.0)
