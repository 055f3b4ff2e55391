"""Reduced density matrices, against OpenFermion's operators on a dense state."""

from itertools import product

import numpy as np
import openfermion
import pytest

import bellscope as bs

MODES = 4


def random_state(real=False):
    parts = np.random.default_rng(5).normal(size=(2, 2**MODES))
    state = parts[0] + 1j * parts[1] * (not real)
    return state / np.linalg.norm(state)


def true_matrices(state, mapping):
    transform, size = (
        getattr(openfermion, mapping.replace("-", "_")),
        (MODES,) * (mapping[0] == "b"),
    )
    ladders = [transform(openfermion.FermionOperator(f"{k}"), *size) for k in range(MODES)]
    a = [openfermion.get_sparse_operator(ladder, MODES).toarray() for ladder in ladders]
    one = [np.vdot(a[p] @ state, a[q] @ state) for p, q in product(range(MODES), repeat=2)]
    two = [
        np.vdot(a[q] @ a[p] @ state, a[r] @ a[s] @ state)
        for p, q, r, s in product(range(MODES), repeat=4)
    ]
    return np.reshape(one, (MODES,) * 2), np.reshape(two, (MODES,) * 4)


@pytest.mark.parametrize(
    ("mapping", "real"),
    [("jordan-wigner", False), ("bravyi-kitaev", False), ("bravyi-kitaev-tree", True)],
)
def test_both_matrices_hold_with_their_signs(mapping, real, tmp_path):
    rdms, state = bs.FermionicRDMs(MODES, mapping, real=real), random_state(real)
    asked = {"epsilon": 0.01, "delta": 1e-6, "seed": 1, "path": tmp_path}
    bs.learn_state(state, observable=rdms.observables, **asked)
    result = bs.Run.open(tmp_path).estimate()
    found = rdms.one_body(result), rdms.two_body(result)
    for matrix, true in zip(found, true_matrices(state, mapping), strict=True):
        for part in (np.real, np.imag):
            assert (part(matrix.low) - 1e-12 <= part(true)).all()
            assert (part(true) <= part(matrix.high) + 1e-12).all()
            assert (part(matrix.high - matrix.low) <= 0.02 + 1e-9).all()
            assert (abs(part(matrix.value - true)) <= 6 * part(matrix.standard_error) + 1e-12).all()
    assert "the first 24 of" in result.table()


def test_elements_that_a_run_did_not_measure_are_unknown():
    rdms = bs.FermionicRDMs(2, "jordan-wigner", bodies=1)
    run = bs.Run.from_basis_shots({"ZZ": {"10": 750, "01": 250}}, "bits")
    one = rdms.one_body(run.estimate(observable=rdms.observables))
    assert one.value.diagonal() == pytest.approx([0.75, 0.25])
    assert np.isnan(one.value[0, 1]) and one.low[0, 1].real < -0.49 < 0.49 < one.high[0, 1].real


def test_bad_input_names_its_cause():
    for arguments, cause in [
        ((3, "parity"), "no mapping"),
        ((1, "jordan-wigner"), "modes"),
        ((2.5, "jordan-wigner"), "modes"),
        ((4, "jordan-wigner", 3), "bodies"),
        ((100, "jordan-wigner"), "limit"),
    ]:
        with pytest.raises(bs.InputError, match=cause):
            bs.FermionicRDMs(*arguments)
    other = bs.learn_state("H 0 1", observable="ZZ", queries=10)
    with pytest.raises(bs.InputError, match=r"rdms\.observables"):
        bs.FermionicRDMs(2, "jordan-wigner").one_body(other)
    with pytest.raises(bs.InputError, match="bodies=2"):
        bs.FermionicRDMs(2, "jordan-wigner", bodies=1).two_body(other)


def test_an_answer_under_another_mapping_is_refused():
    rdms = bs.FermionicRDMs(4, "jordan-wigner", bodies=1)
    result = bs.learn_state("X 0\nH 3", observable=rdms.observables, queries=2000)
    with pytest.raises(bs.InputError, match="not those of these matrices under bravyi-kitaev"):
        bs.FermionicRDMs(4, "bravyi-kitaev", bodies=1).one_body(result)
