"""Which elements of the matrix c(P,Q) a fit has, and the qubits' rates that they amount to."""

import numpy as np

from bellscope.arrays import Floats, Ints
from bellscope.dynamics.jumps import Jumps
from bellscope.errors import InputError
from bellscope.paulis.lists import PauliList, X, Y, Z

MOST_ELEMENTS = 7000
"""Chosen by hand, for a fit of minutes: all pairs of 27 qubits at weight 1, or of 4 at weight 2."""
MOST_NEIGHBOURS = 200
"""The pairs of qubits, where not all are taken."""
ELEMENTS_OF_RATES: Floats = np.array([[1, 1, 0, -2], [1, 1, 0, 2], [0, 0, 2, 0]]) / 4
"""[rate of `model.RATES`, element of `local_elements`]"""
RATES_OF_ELEMENTS: Floats = np.linalg.pinv(ELEMENTS_OF_RATES).astype(np.float64)


def local_elements(qubits: int) -> Jumps:
    """c(X,X), c(Y,Y), c(Z,Z) and the imaginary c(X,Y) of each qubit in turn."""
    first, second = (
        np.kron(np.eye(qubits), np.c_[letters]).astype(np.uint8)
        for letters in ([X, Y, Z, X], [X, Y, Z, Y])
    )
    return Jumps(first, second, np.tile([False, False, False, True], qubits))


def elements_within(qubits: int, weight: int, coupling: Ints | None) -> tuple[Jumps, str]:
    """The `local_elements`, then all others for Paulis up to this weight; and which those are.

    With a `coupling`, or if all would be too many, P and Q lie on the same two neighbours.
    """
    scope = f"Paulis up to weight {weight}"
    if coupling is None and PauliList.count_light(qubits, weight) ** 2 <= MOST_ELEMENTS:
        groups, scope = [PauliList.light(qubits, weight)], f"all pairs of {scope}"
    else:
        pairs = np.c_[np.arange(qubits - 1), np.arange(1, qubits)] if coupling is None else coupling
        on_pair = PauliList.light(2, weight)
        if weight > 2 or len(pairs) > MOST_NEIGHBOURS:
            raise InputError(
                f"--dissipators {weight} on {qubits} qubits is too many elements to fit. Lower it, "
                "or list fewer neighbours in --coupling"
            )
        groups = [on_pair.placed(pair, qubits) for pair in pairs]
        groups += [PauliList.one_qubit(1).placed([k], qubits) for k in range(qubits)]
        scope += " on two neighbours" + " of a chain" * (coupling is None)
    parts = [local_elements(qubits)]
    for group in groups:
        for imaginary in (False, True):
            left, right = np.triu_indices(len(group), int(imaginary))
            parts.append(
                Jumps(group.codes[left], group.codes[right], np.full(len(left), imaginary))
            )
    whole = Jumps(*map(np.concatenate, zip(*(vars(p).values() for p in parts), strict=True)))
    return whole.unique(), scope
