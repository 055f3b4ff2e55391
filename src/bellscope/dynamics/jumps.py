"""Dissipation beyond each qubit's own decay: elements of Σ c(P,Q)·(PρQ - {QP, ρ}/2).

Left out of a fit, such noise passes for coherent terms. There are too many elements to fit them
all, so those that the shots ask for are added.
"""

from __future__ import annotations

from dataclasses import dataclass
from itertools import combinations

import numpy as np

from bellscope.arrays import Array, Bools, Bytes, Floats, Ints
from bellscope.paulis.lists import PauliList, X, Y, Z
from bellscope.stats.binomial import sigmas_for

_ANY_WEIGHT_QUBITS = 4
_ANY_PAIR_QUBITS = 8
"""Up to so many qubits a jump may have any weight, or join any two. Beyond, only coupled ones."""
_MOST_ADDED = 40


@dataclass(frozen=True, eq=False)
class Jumps:
    """An element of size 1 has c(P,Q) = 1/2 or i/2, and its conjugate as c(Q,P)."""

    first: Bytes
    second: Bytes
    imaginary: Bools

    @classmethod
    def none(cls) -> Jumps:
        return cls(np.zeros((0, 1), np.uint8), np.zeros((0, 1), np.uint8), np.zeros(0, np.bool_))

    def __len__(self) -> int:
        return len(self.imaginary)

    def __getitem__(self, rows: Array) -> Jumps:
        return Jumps(self.first[rows], self.second[rows], self.imaginary[rows])

    def __add__(self, other: Jumps) -> Jumps:
        if not (len(self) and len(other)):
            return self if len(self) else other
        pairs = zip(vars(self).values(), vars(other).values(), strict=True)
        return Jumps(*map(np.concatenate, pairs))

    @property
    def on_diagonal(self) -> Bools:
        return np.asarray((self.first == self.second).all(axis=1))


def close_pairs(terms: PauliList, noisy: Bools) -> list[tuple[int, int]]:
    """The pairs of decaying qubits that might decay together."""
    supports = (terms.codes != 0).astype(np.float32)
    close = (supports.T @ supports > 0) | (terms.qubits <= _ANY_PAIR_QUBITS)
    return [pair for pair in combinations(np.flatnonzero(noisy).tolist(), 2) if close[pair]]


def candidate_jumps(terms: PauliList, noisy: Bools, known: Jumps) -> Jumps:
    """What the noise on these qubits might be, besides its `known` elements.

    Whatever strikes a qubit makes it decay, and |c(P,Q)|² is at most c(P,P)·c(Q,Q). So only `noisy`
    qubits take part, and only Paulis with a rate of their own are paired.
    """
    qubits, singles = (
        terms.qubits,
        PauliList.one_qubit(terms.qubits).codes.reshape(-1, 3, terms.qubits),
    )
    pairs, nothing = close_pairs(terms, noisy), np.zeros((0, qubits), np.uint8)
    if qubits <= _ANY_WEIGHT_QUBITS:
        every = PauliList.all(qubits)
        heavy = every.codes[(every.weights > 1) & ~every.codes[:, ~noisy].any(axis=1)]
    else:
        products = ((singles[j][:, None] ^ singles[k]).reshape(-1, qubits) for j, k in pairs)
        heavy = np.vstack([nothing, *products])
    # The usual rates make X and Y errors equally likely.
    alone = np.vstack([heavy, singles[noisy, 0]])
    found = Jumps(alone, alone, np.zeros(len(alone), np.bool_))
    present = PauliList(singles[noisy].reshape(-1, qubits)).codes
    if len(known):
        present = PauliList(np.vstack([present, known.first[known.on_diagonal]])).unique()[0].codes
    near = np.eye(qubits, dtype=np.float32)
    for j, k in pairs:
        near[j, k] = near[k, j] = 1
    supports = (present != 0).astype(np.float32)
    left, right = np.nonzero(np.triu(supports @ near @ supports.T, 1))
    for imaginary in (False, True):
        found += Jumps(present[left], present[right], np.full(len(left), imaginary))
    # The imaginary c(X,Y) of one qubit is the difference of its damping and its excitation.
    letters = (
        found.first.sum(axis=1),
        found.second.sum(axis=1),
        (found.first ^ found.second).sum(axis=1),
    )
    usual = found.imaginary & (np.transpose(letters) == (X, Y, Z)).all(axis=1)
    usual &= ((found.first != 0) == (found.second != 0)).all(axis=1)
    return found[~usual]


def asked_for(columns: Array, slopes: Array, covariance: Floats, misfits: Array) -> Ints:
    """The `columns` that explain the `misfits` of a fit with these `slopes`, taken one by one.

    All are in units of each datum's standard error, with a row for each parameter.
    """
    shared = (columns @ slopes.T).astype(np.float64)
    whole = (columns @ columns.T).astype(np.float64)
    gram = whole - shared @ covariance @ shared.T
    pulls = columns @ misfits - shared @ covariance @ (slopes @ misfits)
    entering, chosen = max(float(sigmas_for(min(2 / len(columns), 0.05))), 2), []
    for _ in range(_MOST_ADDED):
        # What is nearly a sum of the others adds nothing.
        usable = np.diag(gram) > 1e-3 * np.diag(whole)
        scores = np.abs(pulls) / np.sqrt(np.where(usable, np.diag(gram), np.inf))
        if scores[best := int(scores.argmax())] < entering:
            break
        chosen.append(best)
        pulls = pulls - gram[best] * pulls[best] / gram[best, best]
        gram = gram - np.outer(gram[best], gram[best]) / gram[best, best]
    return np.array(chosen, np.int64)
