"""Many copies of one vector, held in the symmetric subspace: one amplitude for each occupation.

An occupation says how many copies are in each of some orthonormal *modes*.
"""

from collections.abc import Iterator
from functools import lru_cache
from math import comb

import numpy as np
from scipy.linalg import eigh_tridiagonal

from bellscope.arrays import Array, Complexes, Floats, Ints

_ROUNDING = 1e-12
_SMALL_PAIR = 200
"""All tables for up to this many copies in two modes fit in 22 MB."""


def dimension(copies: int, modes: int) -> int:
    return comb(copies + modes - 1, copies)


@lru_cache(maxsize=16)
def occupations(copies: int, modes: int) -> Array:
    """One row for each way to share the copies among the modes, in lexicographic order."""
    rows, left = np.zeros((1, 0), np.int16), np.array([copies])
    for _ in range(modes - 1):
        parent = np.repeat(np.arange(len(left)), left + 1)
        taken = np.arange(len(parent)) - (np.cumsum(left + 1) - left - 1)[parent]
        rows, left = np.c_[rows[parent], taken.astype(np.int16)], left[parent] - taken
    return np.asarray(np.c_[rows, left], np.int16)


def widened(amplitudes: Complexes, copies: int, old: int, new: int) -> Complexes:
    """The same state with empty modes added. Its occupations lie along the last axis."""
    wider = np.zeros((len(amplitudes), dimension(copies, new)), np.complex128)
    wider[:, ~occupations(copies, new)[:, old:].any(axis=1)] = amplitudes
    return wider


def align(amplitudes: Complexes, copies: int, basis: Complexes, wanted: Complexes) -> None:
    """Change `basis` and `amplitudes` together, in place, which leaves the state as it is.

    Afterwards the first modes are the columns of `wanted`, which are given in the old modes.
    """
    for mode, phase, angle, turn in _eliminations(wanted):
        basis[:, mode : mode + 2] = basis[:, mode : mode + 2] @ turn.conj().T
        for total, places in _pairs(copies, basis.shape[1], mode):
            vectors = (_small_mixer if total <= _SMALL_PAIR else _large_mixer)(total)
            second = np.arange(total + 1)
            part = amplitudes[:, places].reshape(-1, total + 1) * np.exp(1j * phase * second)
            part = _times(part, vectors) * np.exp(-1j * angle * (2 * second - total))
            amplitudes[:, places] = _times(part, vectors.T).reshape(len(amplitudes), -1)


def _eliminations(wanted: Complexes) -> Iterator[tuple[int, float, float, Complexes]]:
    """Givens rotations exp(-i·angle·X)·diag(1, exp(i·phase)) of neighbouring modes."""
    rest = wanted.copy()
    for column in range(rest.shape[1]):
        for mode in range(len(rest) - 2, column - 1, -1):
            upper, lower = rest[mode : mode + 2, column]
            if abs(lower) > _ROUNDING:
                angle = float(np.arctan2(abs(lower), abs(upper)))
                phase = float(np.pi / 2 + np.angle(upper) - np.angle(lower))
                cos, sin = np.cos(angle), -1j * np.sin(angle)
                turn = np.array([[cos, sin], [sin, cos]]) * [1, np.exp(1j * phase)]
                rest[mode : mode + 2] = turn @ rest[mode : mode + 2]
                yield mode, phase, angle, turn


@lru_cache(maxsize=32)
def _pairs(copies: int, modes: int, mode: int) -> list[tuple[int, Ints]]:
    """For each total in two modes, the occupations in runs that differ only in how it is split."""
    rows = occupations(copies, modes)
    totals, others = rows[:, mode] + rows[:, mode + 1], np.delete(rows, [mode, mode + 1], axis=1)
    order = np.lexsort((rows[:, mode + 1], *others.T, totals))
    present, starts = np.unique(totals[order], return_index=True)
    parts = zip(present.tolist(), np.split(order, starts[1:]), strict=True)
    return [(total, places) for total, places in parts if total]


def _mixer(total: int) -> Floats:
    """Eigenvectors of X summed over `total` copies, for the eigenvalues -total, ..., total."""
    step = np.arange(1, total + 1)
    return np.asarray(eigh_tridiagonal(np.zeros(total + 1), np.sqrt(step * step[::-1]))[1])


_small_mixer, _large_mixer = lru_cache(_SMALL_PAIR)(_mixer), lru_cache(2)(_mixer)


def _times(rows: Complexes, real: Floats) -> Complexes:
    # Two real products spare NumPy a complex copy of a large matrix.
    return np.asarray(rows.real.copy() @ real + 1j * (rows.imag.copy() @ real))
