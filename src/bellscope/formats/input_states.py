"""A channel's input state, as its non-zero Pauli expectations."""

import re
from itertools import product

import numpy as np

from bellscope.errors import InputError
from bellscope.formats.operators import read_operator
from bellscope.formats.sources import exists
from bellscope.paulis.dense import density_from, places
from bellscope.paulis.lists import MAX_QUBITS_FOR_ALL, PauliList, PauliSum, X, Y, Z, check_size

_EIGENSTATES = {"0": (Z, 1), "1": (Z, -1), "+": (X, 1), "-": (X, -1), "r": (Y, 1), "l": (Y, -1)}
_ROUNDING = 1e-3


def read_input_state(source: object, qubits: int) -> PauliSum:
    """A product state such as `0+rm`, or an operator that is proportional to the state.

    An operator with no identity term lists expectations. The identity's comes back as 1.
    """
    if isinstance(source, str) and re.fullmatch(r"[01+\-rlm]+", source) and not exists(source):
        return _product_state(source, qubits)
    constant, rest = read_operator(source, qubits).split()
    expectations = rest.coefficients / (constant or 1)
    codes = np.vstack([np.zeros((1, qubits), np.uint8), rest.paulis.codes])
    state = PauliSum(PauliList(codes), np.r_[1.0, expectations])
    if constant < 0 or np.abs(state.coefficients).max() > 1 + _ROUNDING or not _positive(state):
        raise InputError(
            "the input state is not a state: it has a negative eigenvalue. List all of its "
            "non-zero expectations, products included: |00> has ZI, IZ and ZZ"
        )
    return state


def _product_state(label: str, qubits: int) -> PauliSum:
    if len(label) != qubits:
        raise InputError(f"the input state {label} has {len(label)} qubits, not {qubits}")
    check_size(1 << sum(letter != "m" for letter in label), qubits)
    choices = [[(0, 1), *([_EIGENSTATES[letter]] if letter != "m" else [])] for letter in label]
    terms = np.array(list(product(*choices)), np.int8)
    return PauliSum(PauliList(terms[..., 0].astype(np.uint8)), terms[..., 1].prod(axis=1) * 1.0)


def _positive(state: PauliSum) -> bool:
    """Checked where the state differs from the mixed one on few enough qubits."""
    active = PauliList(state.paulis.codes[:, state.paulis.codes.any(axis=0)])
    if not 0 < active.qubits <= MAX_QUBITS_FOR_ALL:
        return True
    expectations = np.zeros(4**active.qubits)
    expectations[places(active)] = state.coefficients
    return bool(np.linalg.eigvalsh(density_from(expectations)).min() > -_ROUNDING)
