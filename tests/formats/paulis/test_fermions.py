"""Fermionic operators, against ladder matrices built here."""

from functools import reduce

import numpy as np
import pytest
from qiskit.quantum_info import SparsePauliOp

from bellscope.errors import InputError
from bellscope.formats.paulis.operators import read_operator

openfermion = pytest.importorskip("openfermion")
Fermion = openfermion.FermionOperator

HOPPING = Fermion("0^ 2", 0.5 + 0.25j) + Fermion("2^ 0", 0.5 - 0.25j)
OPERATOR = HOPPING + Fermion("1^ 1 0^ 0", -2) + Fermion("", 3)


def matrix(operator):
    """With qubit 0 as the first factor."""
    return SparsePauliOp(operator.paulis.labels(), operator.coefficients).to_matrix()


def in_occupations(modes):
    def lowering(mode):
        factors = [np.diag([1, -1])] * mode + [np.eye(2, k=1)] + [np.eye(2)] * (modes - mode - 1)
        return reduce(np.kron, factors)

    a, b, c = map(lowering, range(3))
    hopping = (0.5 + 0.25j) * a.T @ c
    return hopping + hopping.conj().T - 2 * b.T @ b @ a.T @ a + 3 * np.eye(2**modes)


def test_jordan_wigner_from_objects_and_text(tmp_path):
    openfermion.save_operator(OPERATOR, "saved", str(tmp_path), plain_text=True)
    tensors = openfermion.get_interaction_operator(OPERATOR)
    for source in (OPERATOR, tensors, str(OPERATOR), tmp_path / "saved.data"):
        assert np.allclose(matrix(read_operator(source, None, "jordan-wigner")), in_occupations(3))
    assert np.allclose(matrix(read_operator(OPERATOR, 4, "Jordan_Wigner")), in_occupations(4))


@pytest.mark.parametrize("mapping", ["bravyi-kitaev", "bravyi-kitaev-tree"])
def test_bravyi_kitaev_uses_every_qubit(mapping):
    parities = np.array([[1, 0, 0, 0], [1, 1, 0, 0], [0, 0, 1, 0], [1, 1, 1, 1]])
    occupations = np.indices((2,) * 4).reshape(4, -1)
    stored = np.ravel_multi_index(parities @ occupations % 2, (2,) * 4)
    found = matrix(read_operator(OPERATOR, 4, mapping))
    assert np.allclose(found[np.ix_(stored, stored)], in_occupations(4))


def test_small_terms_survive_the_mapping():
    operator = Fermion("0^ 0", 2e-12)
    operator.terms[(1, 1), (1, 0)] = 2e-20
    found = read_operator(operator, None, "jordan-wigner").split()[1]
    assert (found.paulis.labels(), found.coefficients.tolist()) == (["ZI", "IZ"], [-1e-12, -1e-20])


def test_a_mapping_leaves_paulis_alone():
    assert read_operator("0.5 [X0 Y1]", 2, "bravyi-kitaev").paulis.labels() == ["XY"]


@pytest.mark.parametrize(
    ("source", "mapping", "cause"),
    [
        (OPERATOR, None, "`mapping` as one of jordan-wigner, bravyi-kitaev"),
        (str(OPERATOR), None, "`mapping`"),
        (OPERATOR, "parity", "no mapping 'parity'.*jordan-wigner"),
        (Fermion("0^ 1"), "jordan-wigner", "Hermitian"),
        (Fermion("3^ 3"), "bravyi-kitaev", "4 modes"),
        (Fermion("0^ 0", 1e308), "jordan-wigner", "limit"),
        ("1 [0^ 0] +\n2 [1^ 1", "jordan-wigner", "line 2"),
        ("1 [0^ 0] +\n", "jordan-wigner", "truncated"),
    ],
)
def test_refusals(source, mapping, cause):
    with pytest.raises(InputError, match=cause):
        read_operator(source, 3, mapping)
