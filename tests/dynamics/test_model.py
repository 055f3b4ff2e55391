"""The parts of the Hamiltonian fit that go beyond terms and one-qubit rates, against matrices."""

import itertools

import numpy as np
from chip import entry, pauli
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.linalg import expm
from truth import labels

from bellscope.dynamics.jumps import Jumps
from bellscope.dynamics.model import Model
from bellscope.dynamics.products import odd_products, worthwhile_products
from bellscope.dynamics.speed import Rung, size_of
from bellscope.paulis.lists import PauliList

TERMS = {"XY": 0.8, "IZ": -0.5, "YI": 0.3}
STRINGS = st.sampled_from(labels(2)[1:])


def dissipator(first, second):
    """PρQ - {QP, ρ}/2 for a density matrix that is flattened row by row."""
    p, q, one = pauli(first), pauli(second), np.eye(4)
    return np.kron(p, q.T) - (np.kron(q @ p, one) + np.kron(one, (q @ p).T)) / 2


@settings(max_examples=15)
@given(st.lists(st.tuples(STRINGS, STRINGS, st.booleans()), min_size=1, max_size=3))
def test_any_jumps_equal_a_dense_lindbladian(elements):
    elements = [(p, q, imaginary and p != q) for p, q, imaginary in elements]
    names = [f"{a} -> {b}" for a, b in itertools.product(labels(2), repeat=2)]

    def dense(parameters):
        h = sum(size * pauli(label) for label, size in zip(TERMS, parameters, strict=False))
        generator = -1j * (np.kron(h, np.eye(4)) - np.kron(np.eye(4), h.T))
        for (p, q, imaginary), size in zip(elements, parameters[9:], strict=True):
            c = size * (0.5j if imaginary else 0.5)
            generator += c * dissipator(p, q) + np.conj(c) * dissipator(q, p)
        evolved = expm(0.6 * generator)
        return np.array([entry(evolved, name) for name in names])

    first, second, imaginary = zip(*elements, strict=True)
    codes = (PauliList.from_labels(part).codes for part in (first, second))
    parameters = np.r_[list(TERMS.values()), np.zeros(6), [0.1, -0.04, 0.07][: len(elements)]]
    model = Model(PauliList.from_labels(TERMS), parameters, Jumps(*codes, np.array(imaginary)))
    found = model.predict(PauliList.all(4), 0.6, 1e-9, True)
    np.testing.assert_allclose(found.values, dense(parameters), atol=1e-7)
    steps = 1e-5 * np.eye(len(parameters))[9:]
    derivatives = [(dense(parameters + step) - dense(parameters - step)) / 2e-5 for step in steps]
    np.testing.assert_allclose(found.jacobian.T[9:], derivatives, atol=1e-5)


@given(st.dictionaries(st.sampled_from(labels(3)[1:]), st.floats(0.2, 1), min_size=2, max_size=6))
def test_odd_products_are_the_third_and_fifth_order_of_the_evolution(terms):
    time, h = 0.4, sum(size * pauli(label) for label, size in terms.items())
    orders = [np.linalg.matrix_power(h * time, k) / np.prod(range(1, k + 1)) for k in (3, 5)]
    model = Model(PauliList.from_labels(terms), np.array(list(terms.values())))
    found = odd_products(model, time, 1e-9).coefficients_of(PauliList.from_labels(labels(3)[1:]))
    true = [sum(abs(np.vdot(pauli(p), part)) for part in orders) / 8 / time for p in labels(3)[1:]]
    np.testing.assert_allclose(found, true, atol=1e-8)


@given(st.floats(0.2, 5), st.floats(0.01, 0.2))
def test_a_revival_does_not_hide_a_hamiltonians_size(other, first):
    """Two commuting terms, whose identity amplitude is cos(t)·cos(other·t)."""
    size = np.hypot(1, other)
    times = first / size * 2.17 ** np.arange(8)
    rungs = [Rung(time, (np.cos(time) * np.cos(other * time)) ** 2) for time in times]
    assert 0.9 * size < size_of(rungs) < 1.3 * size
    revived = [Rung(0.5, 0.75), Rung(1.1, 0.36), Rung(2.4, 0.54), Rung(5.2, 0.06)]
    assert size_of(revived) > 0.9


def test_products_become_candidates_only_where_that_lowers_the_bound():
    few, alike = np.array([0.04, 0.02, 0.002]), np.linspace(0.0065, 0.005, 500_000)
    assert worthwhile_products(few, 0.03, late=False) == 3
    assert worthwhile_products(few, 0.03, late=True) == 2
    assert worthwhile_products(alike, 0.05, late=False) == 0
    assert worthwhile_products(np.r_[few[:2], alike], 0.05, late=True) == 2
    assert worthwhile_products(few[:0], None, late=False) == 0
