"""Compiled loops and Pauli algebra against plain NumPy and Stim."""

import numpy as np
import pytest
import stim
from hypothesis import given
from hypothesis import strategies as st
from qiskit.quantum_info import random_density_matrix
from truth import expectations, labels

from bellscope.circuits.gates import Gate
from bellscope.circuits.measuring import conjugate, diagonalise, unbiased_bases
from bellscope.circuits.stim_spelling import stim_circuit
from bellscope.estimators.tally import View, count_in_bases
from bellscope.kernels.first_fit import fit_commuting, fit_qubitwise
from bellscope.kernels.parity import Parities
from bellscope.kernels.planes import columns_to_planes, from_words, to_words
from bellscope.paulis.dense import density_from, traces_of
from bellscope.paulis.lists import PauliList
from bellscope.runs.pieces import LoadedPiece
from bellscope.runs.shots import pack

seeds = st.integers(0, 2**32)


def sparse_codes(rng, count, qubits, weight):
    codes = rng.integers(1, 4, (count, qubits), np.uint8)
    return codes * (rng.random((count, qubits)).argsort(axis=1) < weight)


@given(seeds, st.integers(1, 70), st.integers(1, 5000), st.sampled_from([1, 30, 900]))
def test_parities_equal_plain_products(seed, qubits, shots, count):
    rng = np.random.default_rng(seed)
    bits = rng.integers(0, 2, (shots, qubits, 3), np.uint8)
    codes = rng.integers(0, 4, (count, qubits), np.uint8)
    planes = columns_to_planes(bits.reshape(shots, -1)).reshape(qubits, 3, -1)
    chosen = (codes[:, :, None] == [1, 2, 3]).reshape(count, -1).astype(np.float32)
    expected = (bits.reshape(shots, -1) @ chosen.T % 2).sum(axis=0)
    assert np.array_equal(Parities(codes).count_odd(planes), expected)


@given(seeds, st.integers(1, 70), st.integers(1, 150), st.sampled_from([2, 10, 200]))
def test_counts_in_bases_equal_a_plain_loop(seed, qubits, settings, most):
    rng = np.random.default_rng(seed)
    bases, counts = sparse_codes(rng, settings, qubits, qubits), rng.integers(1, most, settings)
    bits = rng.integers(0, 2, (counts.sum(), qubits), np.uint8)
    codes = sparse_codes(rng, 10, qubits, rng.integers(1, 4))
    hit = ((codes[:, None] == 0) | (codes[:, None] == bases)).all(axis=2)
    by_shot, odd = np.repeat(hit, counts, axis=1), (codes != 0) @ bits.T % 2
    tally = count_in_bases(codes, LoadedPiece(pack(bits), bases, counts))
    assert np.array_equal(tally.shots, by_shot.sum(axis=1))
    assert np.array_equal(tally.odd, (by_shot * odd).sum(axis=1))
    assert np.array_equal(View.plain(PauliList(codes)).matches(bases).toarray(), hit)


@given(seeds, st.integers(1, 70))
def test_every_string_is_in_a_qubitwise_group(seed, qubits):
    rng = np.random.default_rng(seed)
    codes = sparse_codes(rng, 200, qubits, rng.integers(1, qubits + 1))
    bases, placed = fit_qubitwise(codes, 200)
    assert placed == 200
    assert ((codes[:, None] == 0) | (codes[:, None] == bases)).all(axis=2).any(axis=1).all()


@given(seeds, st.sampled_from([1, 2, 3, 6, 66]))
def test_each_commuting_group_is_diagonalised(seed, qubits):
    rng = np.random.default_rng(seed)
    paulis = PauliList(sparse_codes(rng, 40, qubits, rng.integers(1, qubits + 1)))
    groups, independent = fit_commuting(to_words(paulis.x), to_words(paulis.z), 40)
    for group in set(groups):
        circuit = stim_circuit(diagonalise(paulis[(groups == group) & (independent == 1)]))
        for label in paulis[groups == group].labels():
            assert not stim.PauliString(label).after(circuit).to_numpy()[0].any()


@given(seeds)
def test_conjugation_has_stims_signs(seed):
    rng = np.random.default_rng(seed)
    names = rng.choice(["h", "s", "sdg", "cx", "cz"], 20)
    gates = [Gate(n, tuple(rng.permutation(3)[: 1 + (n[0] == "c")].tolist())) for n in names]
    paulis = PauliList.all(3)
    planes = conjugate(gates, columns_to_planes(paulis.x), columns_to_planes(paulis.z))
    x, z, negative = (from_words(plane, 64) for plane in planes)
    images = zip(negative, PauliList.from_bits(x.T, z.T).labels(), strict=True)
    expected = [stim.PauliString(p).after(stim_circuit(gates)) for p in labels(3)]
    assert [stim.PauliString("+-"[sign] + label) for sign, label in images] == expected


@pytest.mark.parametrize("qubits", [1, 2, 3, 4])
def test_unbiased_bases_measure_each_pauli_once(qubits):
    circuits = [stim_circuit(gates) for gates in unbiased_bases(qubits)]
    for label in labels(qubits)[1:]:
        assert sum(not stim.PauliString(label).after(c).to_numpy()[0].any() for c in circuits) == 1


def test_dense_matrices_have_qubit_zero_first():
    state = random_density_matrix(8, seed=1)
    true = expectations(state, labels(3))
    np.testing.assert_allclose(density_from(true), state.reverse_qargs().data, atol=1e-12)
    np.testing.assert_allclose(traces_of(state.reverse_qargs().data), true, atol=1e-12)
