"""Many copies of one vector, held in the symmetric subspace: one amplitude for each occupation.

An occupation says how many copies are in each of some orthonormal *modes*. Arrays of amplitudes
have a row for each occupation, and a column for each basis state of whatever else is stored.
"""

from functools import lru_cache
from math import comb

import numpy as np
from scipy.linalg import eigh_tridiagonal

from bellscope.arrays import Array, Complexes, Floats, Ints

_ROUNDING = 1e-12  # chosen by hand, well above the rounding error of a double
_CACHED_COPIES = 200
"""All tables for up to this many copies in two modes fit in 22 MB."""


def dimension(copies: int, modes: int) -> int:
    return comb(copies + modes - 1, copies)


@lru_cache(maxsize=16)
def occupations(copies: int, modes: int) -> Array:
    """A row for each mode and a column for each occupation, in lexicographic order."""
    table, left = np.zeros((0, 1), np.int16), np.array([copies])
    for _ in range(modes - 1):
        parents = np.repeat(np.arange(len(left)), left + 1)
        taken = np.arange(len(parents)) - (np.cumsum(left + 1) - left - 1)[parents]
        table, left = np.vstack([table[:, parents], taken.astype(np.int16)]), left[parents] - taken
    return np.vstack([table, left.astype(np.int16)])


def product(vector: Complexes, copies: int) -> Complexes:
    """The amplitudes of so many copies of a vector."""
    steps = np.sqrt(copies / np.arange(1, copies + 1))
    amplitudes = np.ones(dimension(copies, len(vector)), np.complex128)
    for entry, counts in zip(vector, occupations(copies, len(vector)), strict=True):
        amplitudes *= np.r_[1, np.cumprod(entry * steps)][counts]
    return np.asarray(amplitudes / np.linalg.norm(amplitudes))


def widened(amplitudes: Complexes, copies: int, old: int, new: int) -> Complexes:
    """The same state with empty modes added."""
    wider = np.zeros((dimension(copies, new), amplitudes.shape[1]), np.complex128)
    wider[~occupations(copies, new)[old:].any(axis=0)] = amplitudes
    return wider


def align(
    amplitudes: Complexes, copies: int, basis: Complexes, wanted: Complexes, blocks: int = 1
) -> None:
    """Change `basis` and `amplitudes` together by Givens rotations, in place, keeping the state.

    Afterwards the first modes are the columns of `wanted`, which are given in the old modes. A
    purified state repeats the modes in several `blocks`, one for each state of its reference.
    """
    rest, size = wanted.copy(), basis.shape[1]
    for column in range(rest.shape[1]):
        for mode in range(size - 2, column - 1, -1):
            upper, lower = rest[mode : mode + 2, column]
            if abs(lower) <= _ROUNDING:
                continue
            angle = np.arctan2(abs(lower), abs(upper))
            phase = np.angle(lower) - np.angle(upper) + np.pi / 2
            cos, sin = np.cos(angle), 1j * np.sin(angle)
            rotation = np.array([[cos, sin], [sin, cos]]) * [np.exp(1j * phase), 1]
            rest[mode : mode + 2] = rotation @ rest[mode : mode + 2]
            basis[:, mode : mode + 2] = basis[:, mode : mode + 2] @ rotation.conj().T
            for first in range(mode, blocks * size, size):
                _rotate(amplitudes, copies, blocks * size, first, angle, phase)


def _rotate(
    amplitudes: Complexes, copies: int, modes: int, mode: int, angle: float, phase: float
) -> None:
    """Apply exp(i·angle·X)·diag(exp(i·phase), 1) to modes `mode` and `mode + 1` of every copy."""
    order, runs = _sorted_by_pair(copies, modes, mode)
    arranged = amplitudes[order]
    phases = np.exp(1j * phase * np.arange(copies + 1))[:, None]
    eigenphases = np.exp(1j * angle * np.arange(-copies, copies + 1))[:, None]
    for total, run in runs:
        vectors = (_few_copies if total <= _CACHED_COPIES else _many_copies)(total)
        block = arranged[run].reshape(total + 1, -1)
        block *= phases[: total + 1]
        # Real products spare NumPy a complex copy of a large matrix.
        inner = (vectors.T @ block.view(np.float64)).view(np.complex128)
        inner *= eigenphases[copies - total : copies + total + 1 : 2]
        np.matmul(vectors, inner.view(np.float64), out=block.view(np.float64))
    amplitudes[order] = arranged


@lru_cache(maxsize=32)
def _sorted_by_pair(copies: int, modes: int, mode: int) -> tuple[Ints, list[tuple[int, slice]]]:
    """Occupations sorted by their total in two modes and then its split, and each total's run."""
    first, second = occupations(copies, modes)[mode : mode + 2]
    ends = np.cumsum(np.bincount(first + second)).tolist()
    runs = [(n, slice(ends[n - 1], ends[n])) for n in range(1, copies + 1) if ends[n] > ends[n - 1]]
    # The sort is stable, so the other modes come in the same order for each split.
    return np.lexsort((first, first + second)), runs


def _collective_x(total: int) -> Floats:
    """Eigenvectors of X summed over `total` copies, for the eigenvalues -total, ..., total."""
    step = np.arange(1, total + 1)
    return np.asarray(eigh_tridiagonal(np.zeros(total + 1), np.sqrt(step * step[::-1]))[1])


_few_copies, _many_copies = lru_cache(_CACHED_COPIES)(_collective_x), lru_cache(2)(_collective_x)
