"""Dissipation beyond single-qubit decay: elements of Σ c(P,Q)·(PρQ - {QP, ρ}/2).

Left out of a fit, such noise is mistaken for coherent terms. There are too many elements to fit
them all, so only those that improve the fit significantly are added.
"""

from __future__ import annotations

from dataclasses import dataclass
from itertools import combinations

import numpy as np

from bellscope.arrays import Array, Bools, Bytes, Ints, Words
from bellscope.kernels.planes import to_words
from bellscope.paulis.lists import PauliList
from bellscope.stats.binomial import sigmas_for
from bellscope.stats.least_squares import LinearFit

# Chosen by hand: larger values find more kinds of noise, in a slower fit.
ANY_WEIGHT_JUMPS, _ANY_PAIR_QUBITS = 4, 8
"""Up to so many qubits a jump may have any weight, or join any two. Beyond, only coupled ones."""
SCREENINGS, _MOST_ADDED = 3, 40
"""How often a fit looks for further elements, and how many it adds each time."""


@dataclass(frozen=True, eq=False)
class Jumps:
    """An element of size 1 has c(P,Q) = 1/2 or i/2, and its conjugate as c(Q,P)."""

    first: Bytes
    second: Bytes
    imaginary: Bools

    @classmethod
    def none(cls) -> Jumps:
        return cls(np.zeros((0, 1), np.uint8), np.zeros((0, 1), np.uint8), np.zeros(0, np.bool_))

    @classmethod
    def of_terms(cls, terms: PauliList) -> Jumps:
        """The elements that act as these terms of a Hamiltonian do: see `kernels.elements`."""
        return cls(terms.codes, np.zeros_like(terms.codes), np.ones(len(terms), np.bool_))

    def __len__(self) -> int:
        return len(self.imaginary)

    def __getitem__(self, rows: Array) -> Jumps:
        return Jumps(self.first[rows], self.second[rows], self.imaginary[rows])

    def __add__(self, other: Jumps) -> Jumps:
        if not (len(self) and len(other)):
            return self if len(self) else other
        pairs = zip(vars(self).values(), vars(other).values(), strict=True)
        return Jumps(*map(np.concatenate, pairs))

    def unique(self) -> Jumps:
        """Each element once, in the order of first appearance."""
        keys = PauliList(np.c_[self.first, self.second, self.imaginary].astype(np.uint8))
        return self[np.unique(keys.unique()[1], return_index=True)[1]]

    def words(self, count: int = 1) -> Words:
        """[element, word]: P's x and z, Q's x and z, and 1 if c(P,Q) is imaginary."""
        words = np.zeros((len(self), count, 5), np.uint64)
        sides = PauliList(self.first), PauliList(self.second)
        for place, bits in enumerate(bits for side in sides for bits in (side.x, side.z)):
            packed = to_words(bits)
            words[:, : packed.shape[1], place] = packed
        words[:, 0, 4] = self.imaginary
        return words

    @property
    def support(self) -> Bools:
        return np.asarray((self.first | self.second) != 0)

    @property
    def on_diagonal(self) -> Bools:
        return np.asarray((self.first == self.second).all(axis=1))


def close_pairs(terms: PauliList, noisy: Bools) -> list[tuple[int, int]]:
    """The pairs of decaying qubits that might decay together."""
    supports = (terms.codes != 0).astype(np.float32)
    close = (supports.T @ supports > 0) | (terms.qubits <= _ANY_PAIR_QUBITS)
    return [pair for pair in combinations(np.flatnonzero(noisy).tolist(), 2) if close[pair]]


def pauli_jumps(terms: PauliList, noisy: Bools) -> Jumps:
    """The errors c(P,P) that might strike several of these qubits at once."""
    qubits = terms.qubits
    if qubits <= ANY_WEIGHT_JUMPS:
        every = PauliList.all(qubits)
        return _diagonal(every.codes[(every.weights > 1) & ~every.codes[:, ~noisy].any(axis=1)])
    singles = PauliList.one_qubit(qubits).codes.reshape(qubits, 3, qubits)
    products = [singles[j][:, None] ^ singles[k] for j, k in close_pairs(terms, noisy)]
    return _diagonal(np.array(products, np.uint8).reshape(-1, qubits))


def coherences(terms: PauliList, noisy: Bools, known: Jumps) -> Jumps:
    """The other elements that the `noisy` qubits' own rates and the `known` jumps leave out.

    |c(P,Q)|² is at most c(P,P)·c(Q,Q), so only Paulis with a rate of their own are paired.
    """
    qubits = terms.qubits
    singles = PauliList.one_qubit(qubits).codes[np.repeat(noisy, 3)]
    present = np.vstack([singles, known.first[known.on_diagonal]]) if len(known) else singles
    present, near = PauliList(present).unique()[0].codes, np.eye(qubits, dtype=np.float32)
    for j, k in close_pairs(terms, np.asarray(present.any(axis=0))):
        near[j, k] = near[k, j] = 1
    supports = (present != 0).astype(np.float32)
    left, right = np.nonzero(np.triu(supports @ near @ supports.T, 1))
    # A qubit's three rates make X and Y errors equally likely, and hold the imaginary c(X,Y).
    held = (right < len(singles)) & (left % 3 == 0) & (right == left + 1)
    pairs = present[left], present[right]
    real, imaginary = (Jumps(*pairs, np.full(len(left), part)) for part in (False, True))
    return _diagonal(singles[::3]) + real + imaginary[~held]


def _diagonal(codes: Bytes) -> Jumps:
    return Jumps(codes, codes, np.zeros(len(codes), np.bool_))


def forward_selection(columns: Array, fit: LinearFit, residuals: Array) -> Ints:
    """Which further parameters to fit: the best by a score test, then the best given that, etc.

    `columns[parameter, datum]` are their whitened derivatives. By hand, the threshold lets about
    two absent ones in by chance, and is at least two standard errors.
    """
    shared = (columns @ fit.jacobian).astype(np.float64)
    whole = (columns @ columns.T).astype(np.float64)
    information = whole - shared @ fit.covariance @ shared.T
    scores = columns @ residuals - shared @ fit.covariance @ (residuals @ fit.jacobian)
    entering, chosen = max(float(sigmas_for(min(2 / len(columns), 0.05))), 2), []
    for _ in range(_MOST_ADDED):
        # What is nearly a sum of the others adds nothing.
        usable = np.diag(information) > 1e-3 * np.diag(whole)
        sigmas = np.abs(scores) / np.sqrt(np.where(usable, np.diag(information), np.inf))
        if sigmas[best := int(sigmas.argmax())] < entering:
            break
        chosen.append(best)
        row = information[best]
        scores = scores - row * scores[best] / row[best]
        information = information - np.outer(row, row) / row[best]
    return np.array(chosen, np.int64)
