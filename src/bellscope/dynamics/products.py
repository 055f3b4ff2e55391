"""Products of a Hamiltonian's terms, which can hide another term from a search.

A search sees P with the chance |u(P)|², where exp(-iHt) = Σ u(P)·P. A term gives u(P) = -it·α, but
products of an odd number of other terms are imaginary too, and may cancel it.
"""

import numpy as np

from bellscope.arrays import Array, Complexes, Floats, Words
from bellscope.dynamics.model import Model
from bellscope.kernels.planes import from_words, to_words
from bellscope.paulis.lists import PauliList, PauliSum

# All chosen by hand: they trade time and memory for a tighter bound on hidden terms.
_ORDERS = (3, 5)
_FINER = 30
"""A product is a sum over orderings and factors, whose parts are kept down to this much less."""
_MOST_PARTS, _MOST_PRODUCTS = 2_000_000, 20_000
_CANDIDATES_PER_EPSILON = 100_000
"""Fitting 1,000 more candidates has to lower the bound on hidden terms by 1% of epsilon."""
_LATE_PRODUCT, _LATE_GAIN = 0.1, 0.03
"""Fractions of epsilon: the least product, and the least gain, that justify a further fit."""


def odd_products(model: Model, time: float, least: float) -> PauliSum:
    """For each Pauli, the largest coefficient that odd products could cancel, if above `least`."""
    order = np.argsort(-np.abs(model.coefficients), kind="stable")
    terms, angles = model.terms[order], model.coefficients[order] * time
    factors = np.hstack([to_words(terms.x), to_words(terms.z)])
    strings, amplitudes, found = factors, angles.astype(np.complex128), []
    for power in range(2, _ORDERS[-1] + 1):
        cutoff = least * time / _FINER
        strings, amplitudes = _times(strings, amplitudes / power, factors, angles, cutoff)
        if power in _ORDERS:
            found.append((strings, np.abs(amplitudes) / time + 0j))
    strings, sizes = _merged(*map(np.concatenate, zip(*found, strict=True)))
    kept = (sizes.real >= least) & strings.any(axis=1)
    x, z = (from_words(strings[kept, k : k + 1], terms.qubits) for k in range(2))
    return PauliSum(PauliList.from_bits(x, z), sizes.real[kept])


def worthwhile_products(sizes: Floats, epsilon: float | None, late: bool) -> int:
    """How many of the products, largest first, to measure as candidates. The rest raise the bound.

    A wide system has very many products of nearly one size, so that measuring some gains nothing.
    Each fit suggests a few more, so a `late` one takes only those that matter.
    """
    if not len(sizes):
        return 0
    left = np.r_[sizes, 0][: _MOST_PRODUCTS + 1] / (epsilon or sizes[0])
    count = int(np.argmin(left + np.arange(len(left)) / _CANDIDATES_PER_EPSILON))
    if not late:
        return count
    count = min(count, int(np.count_nonzero(left >= _LATE_PRODUCT)))
    return count if left[0] - left[count] >= _LATE_GAIN else 0


def _times(
    strings: Words, amplitudes: Complexes, factors: Words, angles: Array, least: float
) -> tuple[Words, Complexes]:
    """The product of two Pauli sums, without parts below `least`. `angles` fall in magnitude."""
    sizes = np.maximum(np.abs(amplitudes), 1e-300)
    while (counts := np.searchsorted(-np.abs(angles), -least / sizes)).sum() > _MOST_PARTS:
        least *= 1.5
    left = np.repeat(np.arange(len(strings)), counts)
    right = np.arange(len(left)) - np.repeat(np.cumsum(counts) - counts, counts)
    first, second = strings[left], factors[right]
    product = first ^ second

    def ys(words: Words) -> Array:
        return np.asarray(np.bitwise_count(words[:, 0] & words[:, 1]), np.int64)

    power = ys(first) + ys(second) - ys(product) + 2 * np.bitwise_count(first[:, 1] & second[:, 0])
    phases = np.array([1, 1j, -1, -1j])[power % 4]
    return _merged(product, amplitudes[left] * angles[right] * phases)


def _merged(strings: Words, amplitudes: Complexes) -> tuple[Words, Complexes]:
    order = np.lexsort(strings.T)
    strings, amplitudes = strings[order], amplitudes[order]
    firsts = np.flatnonzero(np.diff(strings, axis=0, prepend=~strings[:1]).any(axis=1))
    return strings[firsts], np.add.reduceat(amplitudes, firsts)
