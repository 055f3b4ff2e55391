"""How an element of a Lindbladian acts on a Pauli string, given as x and z words.

An element is c·(PρQ - {QP, ρ}/2) plus its adjoint, with c = 1/2 or i/2. It turns a string S into a
multiple of the string of SPQ. With Q = I and c = i/2 it is -1/2 times the action of a term P of H.
"""

import numpy as np

from bellscope.arrays import Floats, Words
from bellscope.kernels.jit import uncounted
from bellscope.kernels.simd import popcount

TERM_AS_ELEMENT = -2.0


@uncounted
def phase(px: np.uint64, pz: np.uint64, x: np.uint64, z: np.uint64) -> int:
    """The power of i in the product of two strings."""
    ys = popcount(px & pz) + popcount(x & z) - popcount((px ^ x) & (pz ^ z))
    return int(ys + 2 * popcount(pz & x)) & 3


@uncounted
def relations(element: Words, x: np.uint64, z: np.uint64) -> tuple[int, int]:
    """For one word of P's x and z and of Q's: bits that tell whether P and S, Q and S, and P and Q
    anticommute; and the power of i in SPQ. Over several words the bits XOR, and the powers add."""
    px, pz, qx, qz = element[0], element[1], element[2], element[3]
    with_p, with_q = popcount((x & pz) ^ (z & px)) & 1, popcount((x & qz) ^ (z & qx)) & 1
    between = popcount((px & qz) ^ (pz & qx)) & 1
    power = phase(x, z, px, pz) + phase(x ^ px, z ^ pz, qx, qz)
    return int(with_p + 2 * with_q + 4 * between), power


@uncounted
def factor_from(clashes: int, power: int) -> float:
    """The multiple, from `relations`. An imaginary c adds 1 to the power."""
    with_p, with_q, between = 1 - 2 * (clashes & 1), 1 - (clashes & 2), 1 - (clashes >> 1 & 2)
    size = with_p - between if with_p == with_q else with_p
    # The sum with the adjoint keeps only the real part.
    return 0.0 if power & 1 else float(size * (1 - (power & 2)))


@uncounted
def factor_on(element: Words, x: np.uint64, z: np.uint64) -> float:
    """The multiple for a string of one word. The element's fifth word is 1 if c is imaginary."""
    clashes, power = relations(element, x, z)
    return factor_from(clashes, power + int(element[4]))


@uncounted
def tabulate(elements: Words, x: Words, z: Words, factors: Floats) -> None:
    """Fill `factors[element, string]`."""
    for row in range(len(elements)):
        for column in range(len(x)):
            factors[row, column] = factor_on(elements[row], x[column], z[column])
