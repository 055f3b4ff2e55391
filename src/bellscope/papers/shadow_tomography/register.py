"""Stored copies of a state, simulated exactly through every test. Only this side holds the truth.

N copies of a pure state, and all that collective tests make of them, lie in the symmetric
subspace, whose basis counts the copies in each level. A mixed state is purified first.
"""

import math
from functools import cached_property

import numpy as np
from scipy.linalg import eigh_tridiagonal

from bellscope.arrays import Array, Complexes, Floats, Ints
from bellscope.errors import InputError, OutOfReachError

MAX_COPIES = 200
MAX_AMPLITUDES = 1_400_000
MAX_LEVELS = 16
_ROUNDING = 1e-12


def most_copies(levels: int) -> int:
    """The largest register of a pure state with so many levels."""
    if levels > MAX_LEVELS:
        return 0
    sizes = range(MAX_COPIES + 1)
    return max(n for n in sizes if math.comb(n + levels - 1, n) <= MAX_AMPLITUDES)


class _Symmetric:
    """The symmetric subspace of `copies` systems, and the turns between neighbouring levels."""

    def __init__(self, levels: int, copies: int) -> None:
        self.copies = copies
        table, left = np.zeros((0, 1), np.int16), np.array([copies])
        for _ in range(levels - 1):
            parents = np.repeat(np.arange(len(left)), left + 1)
            taken = np.arange(len(parents)) - (np.cumsum(left + 1) - left - 1)[parents]
            table = np.vstack([table[:, parents], taken.astype(np.int16)])
            left = left[parents] - taken
        self.occupations = np.vstack([table, left.astype(np.int16)])
        self._orders: dict[int, tuple[Ints, Ints]] = {}

    @cached_property
    def _hopping(self) -> list[Floats]:
        """The eigenvectors of a†b + b†a for m copies in two levels. The eigenvalues are -m to m."""
        found = [np.ones((1, 1))]
        for m in range(1, self.copies + 1):
            k = np.arange(m)
            found.append(eigh_tridiagonal(np.zeros(m + 1), np.sqrt((k + 1.0) * (m - k)))[1])
        return found

    def product(self, vector: Complexes) -> Complexes:
        steps = np.sqrt(self.copies / np.arange(1, self.copies + 1))
        amplitudes = np.ones(self.occupations.shape[1], np.complex128)
        for entry, counts in zip(vector, self.occupations, strict=True):
            amplitudes *= np.r_[1, np.cumprod(entry * steps)][counts]
        return np.asarray(amplitudes / np.linalg.norm(amplitudes))

    def turn(self, amplitudes: Complexes, level: int, angle: float, phase: float) -> None:
        """Apply exp(i·angle·X)·diag(exp(i·phase), 1) to two levels of every copy, in place."""
        if level not in self._orders:
            first = self.occupations[level]
            both = first + self.occupations[level + 1]
            # The sort is stable, so the other levels come in one order for each split of a pair.
            self._orders[level] = np.lexsort((first, both)), np.cumsum(np.bincount(both))[:-1]
        order, ends = self._orders[level]
        arranged = amplitudes[order]
        phases = np.exp(1j * phase * np.arange(self.copies + 1))[:, None]
        turns = np.exp(1j * angle * np.arange(-self.copies, self.copies + 1))[:, None]
        parts = np.split(arranged, ends) if len(self.occupations) > 2 else [arranged]
        for m, part in enumerate(parts, self.copies + 1 - len(parts)):
            block, vectors = part.reshape(m + 1, -1), self._hopping[m]
            block *= phases[: m + 1]
            inner = (vectors.T @ block.view(np.float64)).view(np.complex128)
            inner *= turns[self.copies - m : self.copies + m + 1 : 2]
            np.matmul(vectors, inner.view(np.float64), out=block.view(np.float64))
        amplitudes[order] = arranged


class StoredRegister:
    """One register. Each test leaves it in the state that its outcome's Kraus operator gives."""

    def __init__(self, purified: Complexes, space: _Symmetric, rng: np.random.Generator) -> None:
        self._purified, self._space, self._rng = purified, space, rng
        self._frame: Complexes | None = None
        """The unitary on one copy in whose basis the amplitudes are written."""
        self._amplitudes = np.zeros(0, np.complex128)

    def chance(self, effect: Complexes, centre: float, threshold: float, softness: float) -> float:
        """The chance that this test would fire now. It is for study: no learner can know it."""
        fires = self._firing(effect, centre, threshold, softness)
        return float(np.vdot(self._amplitudes, fires * self._amplitudes).real)

    def test(self, effect: Complexes, centre: float, threshold: float, softness: float) -> bool:
        fires = self._firing(effect, centre, threshold, softness)
        fired = bool(self._rng.random() < np.vdot(self._amplitudes, fires * self._amplitudes).real)
        self._amplitudes *= np.sqrt(fires if fired else 1 - fires)
        self._amplitudes /= np.linalg.norm(self._amplitudes)
        return fired

    def _firing(self, effect: Complexes, centre: float, threshold: float, soft: float) -> Floats:
        """Go to the effect's eigenbasis, where the test is diagonal, and give that diagonal."""
        if not soft > 0:
            raise InputError(f"a test's softness is the mean of its noise, above 0; got {soft}")
        values, vectors = np.linalg.eigh(effect)
        self._align(vectors)
        levels = zip(np.tile(values, len(self._purified)), self._space.occupations, strict=True)
        means = sum(value / self._space.copies * counts for value, counts in levels)
        return np.asarray(np.exp(np.minimum((np.abs(means - centre) - threshold) / soft, 0)))

    def _align(self, vectors: Complexes) -> None:
        if self._frame is None:
            self._frame = vectors.conj().T.copy()
            self._amplitudes = self._space.product((self._purified @ self._frame.T).ravel())
            return
        # Givens rotations make this diagonal. The phases that remain stay in the frame.
        rest, size = self._frame @ vectors, len(vectors)
        for column in range(size - 1):
            for row in range(size - 2, column - 1, -1):
                upper, lower = rest[row : row + 2, column]
                if abs(lower) < 1e-15:
                    continue
                angle = math.atan2(abs(lower), abs(upper))
                phase = float(np.angle(lower) - np.angle(upper) + np.pi / 2)
                cos, sin = math.cos(angle), 1j * math.sin(angle)
                turn = np.array([[cos, sin], [sin, cos]]) * [np.exp(1j * phase), 1]
                for matrix in (rest, self._frame):
                    matrix[row : row + 2] = turn @ matrix[row : row + 2]
                for level in range(row, self._purified.size, size):
                    self._space.turn(self._amplitudes, level, angle, phase)


class SimulatedCopies:
    """Copies of a density matrix, for `ShadowTomography`."""

    def __init__(self, state: Array, seed: int | np.random.Generator | None = None) -> None:
        self._state = matrix = np.asarray(state, np.complex128)
        square = matrix.ndim == 2 and len(matrix) == matrix.shape[1] > 1
        if not square or not np.abs(matrix - matrix.conj().T).max() <= 1e-9:
            raise InputError("a state must be a Hermitian matrix. For a vector v, give v·v†")
        values, vectors = np.linalg.eigh(matrix)
        if values[0] < -1e-9 or abs(values.sum() - 1) > 1e-9:
            raise InputError("a state has trace 1 and no negative eigenvalue; this matrix does not")
        kept = values > _ROUNDING
        self._purified = (vectors[:, kept] * np.sqrt(values[kept])).T
        self._rng = np.random.default_rng(seed)
        self._space: _Symmetric | None = None
        self.dimension = len(matrix)
        self.most_copies = most_copies(self._purified.size)

    def store(self, count: int) -> StoredRegister:
        if not 1 <= count <= self.most_copies:
            raise OutOfReachError(
                f"a register of {count:,} copies of this state (dimension {self.dimension}, rank "
                f"{len(self._purified)}) cannot be simulated: the limit is {self.most_copies}. "
                "Store fewer copies, or ask for less accuracy"
            )
        if self._space is None or self._space.copies != count:
            self._space = _Symmetric(self._purified.size, count)
        return StoredRegister(self._purified, self._space, self._rng)

    def measure(self, effect: Complexes, count: int) -> float:
        values, vectors = np.linalg.eigh(effect)
        chances = (np.abs(self._purified @ vectors.conj()) ** 2).sum(axis=0)
        return float(self._rng.multinomial(count, chances / chances.sum()) @ values / count)
