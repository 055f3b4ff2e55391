"""Few settings in which each of many subsystems has all its local bases equally often."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from bellscope.arrays import Bools, Ints

_RANDOM_CANDIDATES = 64
"""Each suits a qubit with a chance of at least 26/27, so one of them does."""


@dataclass(frozen=True, eq=False)
class OrthogonalArray:
    """A row is a vector over GF(3), and a qubit's basis is its product with the qubit's own."""

    qubits: list[int]
    vectors: Ints
    """[qubit, digit]. Those of each subsystem are linearly independent."""

    @classmethod
    def for_subsystems(cls, subsystems: Sequence[Sequence[int]]) -> Self:
        """Each qubit in turn takes the shortest vector that suits all its subsystems."""
        earlier = defaultdict(set)
        for members in map(sorted, subsystems):
            for place, qubit in enumerate(members):
                earlier[qubit].add(tuple(members[:place]))
        digits = max(map(len, subsystems)) + math.ceil(math.log(len(subsystems), 3)) + 2
        drawn = np.random.default_rng(0).integers(3**digits, size=_RANDOM_CANDIDATES)
        numbers = np.r_[np.arange(min(3**digits, 9 * len(earlier))), 3 ** np.arange(digits), drawn]
        candidates, chosen = _ternary(np.unique(numbers), digits), dict[int, Ints]()
        for qubit in sorted(earlier):
            left = candidates
            for others in earlier[qubit]:
                left = left[_independent(left, [chosen[other] for other in others])]
            chosen[qubit] = left[0]
        vectors = np.array(list(chosen.values()))
        return cls(list(chosen), vectors[:, vectors.any(axis=0)])

    def __len__(self) -> int:
        return int(3 ** self.vectors.shape[1])

    def rows(self, numbers: Ints) -> Ints:
        """[row, qubit]: 0, 1 or 2."""
        return np.asarray(_ternary(numbers, self.vectors.shape[1]) @ self.vectors.T % 3)


def _independent(candidates: Ints, others: Sequence[Ints]) -> Bools:
    """Which candidates lie outside the span of some independent vectors, by elimination."""
    rows = np.vstack([*others, candidates])
    for _ in others:
        first, pivot = rows[0], rows[0].argmax()
        # Both 1 and 2 are their own inverses.
        rows = (rows[1:] - np.outer(rows[1:, pivot] * first[pivot], first)) % 3
    return np.asarray(rows.any(axis=1))


def _ternary(numbers: Ints, digits: int) -> Ints:
    return np.asarray(numbers[:, None] // 3 ** np.arange(digits) % 3)
