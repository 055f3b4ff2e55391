"""Stored copies of a state, simulated exactly through every test. No learner sees the state.

N copies of a pure state, and all that collective tests make of them, lie in the symmetric
subspace. A mixed state is purified first.
"""

import numpy as np

from bellscope.arrays import Array, Complexes, Floats
from bellscope.backends.simulators import symmetric
from bellscope.errors import InputError, OutOfReachError

# Chosen by hand, to bound a test's time and memory. They admit 200 copies of a one-qubit
# unitary's Choi state, which has 4 modes, and 9 of a two-qubit unitary's, which has 16.
MAX_COPIES = 200
MAX_AMPLITUDES = 1_400_000
MAX_MODES = 16
_ROUNDING = 1e-12  # chosen by hand, well above the rounding error of a double


class StoredRegister:
    """One register. Each test leaves it in the state that its outcome's Kraus operator gives."""

    def __init__(self, purified: Complexes, copies: int, rng: np.random.Generator) -> None:
        self._purified, self._copies, self._rng = purified, copies, rng
        self._basis: Complexes | None = None
        """The modes of one copy, as columns. The first test chooses them."""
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
        """Change to the effect's eigenbasis, and give each occupation's chance of firing."""
        if not soft > 0:
            raise InputError(f"a test's softness is the mean of its noise, above 0; got {soft}")
        values, vectors = np.linalg.eigh(effect)
        rank, copies = len(self._purified), self._copies
        if self._basis is None:
            self._basis = vectors
            self._amplitudes = symmetric.product((self._purified @ vectors.conj()).ravel(), copies)
        else:
            wanted = self._basis.conj().T @ vectors
            symmetric.align(self._amplitudes, copies, self._basis, wanted, blocks=rank)
        occupations = symmetric.occupations(copies, self._purified.size)
        means = sum(map(np.multiply, np.tile(values, rank) / copies, occupations))
        return np.asarray(np.exp(np.minimum((np.abs(means - centre) - threshold) / soft, 0)))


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
        self.dimension = len(matrix)
        modes = self._purified.size
        sizes = range(MAX_COPIES + 1 if modes <= MAX_MODES else 1)
        self.most_copies = max(n for n in sizes if symmetric.dimension(n, modes) <= MAX_AMPLITUDES)

    def store(self, count: int) -> StoredRegister:
        if not 1 <= count <= self.most_copies:
            raise OutOfReachError(
                f"a register of {count:,} copies of this state (dimension {self.dimension}, rank "
                f"{len(self._purified)}) cannot be simulated: the limit is {self.most_copies}. "
                "Store fewer copies, or ask for less accuracy"
            )
        return StoredRegister(self._purified, count, self._rng)

    def measure(self, effect: Complexes, count: int) -> float:
        values, vectors = np.linalg.eigh(effect)
        chances = (np.abs(self._purified @ vectors.conj()) ** 2).sum(axis=0)
        return float(self._rng.multinomial(count, chances / chances.sum()) @ values / count)
