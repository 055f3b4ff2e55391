"""Orbits and twirls, against Stim and dense matrices."""

import itertools

import layer_truth as truth
import numpy as np
import pytest
import stim
from hypothesis import given
from hypothesis import strategies as st
from qiskit import QuantumCircuit
from qiskit.quantum_info import Statevector

import bellscope as bs
from bellscope.formats.circuits import read_subject
from bellscope.layers.layer import MASKS, CliffordLayer
from bellscope.layers.outcomes import DECAY, Outcomes
from bellscope.layers.spread import RotatedSites
from bellscope.methods.repeats.circuits import covering_bases

ONE = ["I", "H", "S", "C_XYZ", "SQRT_Y", "Y"]
TWO = ["CZ", "CX", "ISWAP", "SWAP", "CXSWAP", "SQRT_YY", "XCY"]


@st.composite
def layers(draw):
    """Each pair takes any of several Cliffords, on qubits in any order."""
    qubits = draw(st.permutations(range(5)))
    lines = [f"{draw(st.sampled_from(ONE))} {qubit}" for qubit in qubits]
    lines += [f"{draw(st.sampled_from(TWO))} {qubits[k]} {qubits[k + 1]}" for k in (0, 2)]
    return stim.Circuit("\n".join(lines))


@given(layers(), st.lists(st.integers(0, 3), min_size=5, max_size=5).filter(any))
def test_an_orbit_is_what_stim_makes_of_a_pauli(ideal, letters):
    layer = CliffordLayer.of(read_subject(ideal, "channel"))
    sites, codes = layer.located({k: letter for k, letter in enumerate(letters) if letter})
    found = layer.listed([(sites, member) for member in layer.orbit(sites, codes)]).labels()
    assert found == truth.orbit(ideal.to_tableau(), "".join("IXYZ"[k] for k in letters))
    assert layer.order % len(found) == 0


@given(layers(), st.integers(0, 99))
def test_a_perfect_layer_reads_all_zeros_through_its_own_stim_circuits(ideal, seed):
    question = {"intended": ideal, "errors": True, "epsilon": 0.01, "seed": seed}
    run = bs.Run.plan("channel", ideal, **question)
    circuits = run.pending()[::7]
    shots = {c.id: c.to_stim().compile_sampler().sample(c.shots) for c in circuits}
    run.add(shots, "bits", again=True)
    decays = Outcomes.of(run._record, run._question.layer, lambda label: label == DECAY)
    assert decays.depths.any() and not decays.flips.any()


@given(st.lists(st.sets(st.integers(0, 7), min_size=2, max_size=2), max_size=20), st.integers(0, 9))
def test_neighbours_meet_in_all_nine_pairs_of_letters(edges, seed):
    coupling = np.array([sorted(edge) for edge in edges], np.int64).reshape(-1, 2)
    layer = CliffordLayer.of(read_subject(truth.ideal_chain(8), "channel"))
    bases = covering_bases(layer, coupling, np.random.default_rng(seed))
    for pair in [*coupling.tolist(), *layer.sites]:
        assert set(map(tuple, bases[:, pair])) == set(itertools.product((1, 2, 3), repeat=2))


@pytest.mark.parametrize("gate", ["cz", "iswap", "dcx"])
def test_the_predicted_spread_is_that_of_dense_circuits_and_has_no_mean(gate):
    angles, _ = truth.random_gate_errors(np.random.default_rng(1), angle=0.1)
    ideal = QuantumCircuit(2)
    getattr(ideal, gate)(0, 1)
    subject = ideal.copy()
    subject.unitary(truth.rotation(angles), [1, 0])
    question = {"intended": ideal, "errors": True, "shots": 60_000, "max_depth": 6, "seed": 2}
    run = bs.Run.plan("channel", subject, **question).execute()
    layer, last = run._question.layer, run._record.rounds[-1].blocks[-1]
    outcomes = Outcomes.of(run._record, layer, lambda label: label == DECAY)
    thetas = {layer.located({k: "IXYZ".index(p[k]) for k in (0, 1) if p[k] != "I"}): theta
              for p, theta in angles.items()}  # fmt: skip
    chosen = np.arange(len(outcomes) - len(last), len(outcomes))
    found = RotatedSites(layer, (0,), thetas).deviations(outcomes, chosen, 0 * chosen)
    found = found[np.arange(len(chosen)), outcomes.bases[chosen, 0] & MASKS[3]]

    def parity(row):
        circuit = bs.PendingCircuit(
            "c", 1, 1, last, row, read_subject(subject, "channel"), None
        ).to_qiskit()
        chances = Statevector(circuit.remove_final_measurements(inplace=False)).probabilities()
        return chances @ [1, -1, -1, 1] * (-1.0) ** last.flips[row].sum()

    rows = np.flatnonzero((last.bases == last.bases[0]).all(axis=1))
    means = np.array([parity(row) for row in rows]) - found[rows]
    assert found[rows].std() > 0.02 and np.ptp(means) < 1e-4
    assert abs(found.mean()) < 5 * found.std() / len(found) ** 0.5


@pytest.mark.parametrize(
    ("gates", "cause"),
    [("CZ 0 1 1 2", "join qubits 0, 1, 2"), ("examples/noisy_cz.qasm", "0 and 1 is no Clifford")],
)
def test_a_layer_that_cannot_be_repeated_is_refused_with_another_way(gates, cause):
    with pytest.raises(bs.InputError, match=f"{cause}.*learn its matrix"):
        bs.Run.plan("channel", gates, intended=gates, errors=True, epsilon=1e-3)
