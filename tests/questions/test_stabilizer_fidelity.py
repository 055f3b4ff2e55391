"""The fidelity to a stabilizer state, from sampled stabilizers."""

import numpy as np
import pytest
import stim
from audit_limits import twisted_ghz
from hypothesis import given, settings
from hypothesis import strategies as st
from qiskit.quantum_info import Pauli, Statevector, random_clifford

import bellscope as bs
from bellscope.answers.intended import read_intended
from bellscope.circuits.cliffords import random_stabilizers, stabilizer_values
from bellscope.methods import sampled_stabilizers

SURE = {"delta": 1e-6, "seed": 1}


def circuits_of(run):
    return sum(round_["circuits"] for round_ in run.rounds)


@settings(max_examples=15, deadline=None, derandomize=True)
@given(st.integers(0, 10**6))
def test_drawn_stabilizers_have_the_signs_that_qiskit_gives(seed):
    circuit = random_clifford(4, seed=seed).to_circuit()
    target = read_intended(circuit, 4, "state")
    drawn = random_stabilizers(target, False, 400, np.random.default_rng(seed))
    drawn = drawn.unique()[0]
    true = [Statevector(circuit).expectation_value(Pauli(p[::-1])).real for p in drawn.labels()]
    # One of 16 is missed with a chance of 1e-10.
    assert len(drawn) == 16 and stabilizer_values(target, drawn) == pytest.approx(true)


def test_a_wide_state_is_calibrated_by_default_in_few_circuits():
    ideal = twisted_ghz(30)
    run = bs.Run.plan(
        "state", ideal + stim.Circuit("Y_ERROR(0.05) 7"), intended=ideal, epsilon=0.05, seed=1
    )
    run.execute(bs.Simulator(readout_error=(0.01, 0.04), correlated_readout=0.002, seed=1))
    result, sure = run.estimate(), run.estimate(delta=1e-6).fidelity
    assert (result.method, result.calibrated, result.warnings) == ("direct", True, ())
    assert circuits_of(run) <= 1000 and sure.low <= 0.95 <= sure.high
    assert result.fidelity.high - result.fidelity.low <= 0.1 + result.fidelity.systematic < 0.13


@pytest.mark.parametrize("chance", [0.0, 0.5, 1.0])
def test_the_interval_holds_the_sampling_of_stabilizers(chance):
    """Every stabilizer is ±1 or 0, so all the error is that of the draws."""
    ideal = twisted_ghz(12)
    subject = ideal + stim.Circuit(f"Z_ERROR({chance}) 3")
    found = bs.learn_state(subject, intended=ideal, shots=200_000, max_circuits=50, **SURE).fidelity
    assert found.low <= 1 - chance <= found.high
    # Half of the draws are 1, and the others 1 - 2·chance.
    assert found.standard_error == pytest.approx(chance / 50**0.5, rel=0.35, abs=1e-4)


def test_stabilizers_that_differ_much_get_more_draws():
    ideal, counts = twisted_ghz(8), []
    for chance in (0.02, 0.5):
        subject = ideal + stim.Circuit(f"Z_ERROR({chance}) 3")
        run = bs.Run.plan("state", subject, intended=ideal, epsilon=0.05, calibrate=False, **SURE)
        found = run.execute(bs.Simulator(seed=1)).estimate().fidelity
        assert found.low <= 1 - chance <= found.high <= found.low + 0.1
        counts.append(circuits_of(run))
    assert counts[1] > 2 * counts[0]


def test_a_gate_is_sampled_where_its_entries_do_not_fit():
    gate = stim.Circuit("CX 0 1\nS 2\nH 3\nCZ 2 3\nCX 1 2")
    subject, how = gate + stim.Circuit("Y_ERROR(0.2) 1"), {"shots": 50_000, "max_circuits": 150}
    for method in ("direct", "prepare-measure"):
        chip = bs.Simulator(readout_error=(0.01, 0.04), seed=2)
        found = bs.learn_channel(
            subject, intended=gate, method=method, backend=chip, **how, **SURE
        ).fidelity
        assert found.low <= 0.8 <= found.high < found.low + 0.6


def test_single_paulis_from_these_shots_allow_for_their_one_twirl():
    """A circuit's readout adds ±0.2 to all its shots, which would be 30 errors of their mean."""
    ideal, chip = twisted_ghz(8), bs.Simulator(readout_error=(0.0, 0.2), seed=1)
    run = bs.Run.plan("state", ideal, intended=ideal, shots=10**6, max_circuits=80, **SURE)
    rows = run.execute(chip).estimate([f"{letter}{k}" for letter in "XYZ" for k in range(8)])
    assert all(row.low < 0 < row.high for row in rows)
    assert min(row.high - row.low for row in rows) < 1


@pytest.mark.parametrize("seed", range(4))
def test_a_small_twirl_of_the_readout_calibration_is_corrected(seed, monkeypatch):
    monkeypatch.setattr(sampled_stabilizers, "_CALIBRATION_CIRCUITS", 4)
    ideal, chip = twisted_ghz(16), bs.Simulator(readout_error=(0.0, 0.1), seed=seed)
    how = {"shots": 2 * 10**6, "max_circuits": 1000, "preparation_error": 0, "delta": 1e-4}
    run = bs.Run.plan(
        "state", ideal + stim.Circuit("DEPOLARIZE1(0.1) 0"), intended=ideal, seed=seed, **how
    )
    found = run.execute(chip).estimate().fidelity
    assert found.low <= 0.9 <= found.high < found.low + 0.2
