"""An answer's entries are typed attributes, and `details` shows the same data."""

import pytest
import stim

import bellscope as bs

NOISY_CX = "CX 0 1\nPAULI_CHANNEL_1(0, 0.1, 0) 1"
SURE = {"delta": 1e-6}


def test_a_gates_fidelity_deviations_and_error_rates():
    result = bs.learn_channel(NOISY_CX, "diagonal", intended="CX 0 1", epsilon=0.03, **SURE)
    assert result.fidelity.low <= 0.9 <= result.fidelity.high
    assert result.process_fidelity is result.fidelity
    assert result.details["process_fidelity"]["low"] == result.fidelity.low
    assert result.average_gate_fidelity.value == pytest.approx((4 * result.fidelity.value + 1) / 5)
    rates = {rate.pauli: rate for rate in result.error_rates}
    assert rates["IY"].low <= 0.1 <= rates["IY"].high
    assert [row["pauli"] for row in result.details["error_rates"]] == list(rates)
    assert result.unlisted_bound is None and "unlisted_bound" not in result.details


def test_a_search_gives_its_bound_and_its_tableau():
    result = bs.learn_channel("SQRT_Y 0", above=0.5, epsilon=0.2, **SURE)
    assert result.details["unlisted_bound"] == result.unlisted_bound <= 0.5
    assert result.tableau == stim.Tableau.from_named_gate("SQRT_Y")
    assert result.fidelity is None


def test_a_hamiltonians_decay_rates_are_estimates():
    backend = bs.Simulator(damping=0.02)
    result = bs.learn_hamiltonian({"Y": 0.5}, ["Y"], epsilon=0.01, backend=backend, **SURE)
    (damping,) = (rate for rate in result.decay if rate.rate == "damping")
    assert damping.qubit == 0 and damping.low <= 0.02 <= damping.high
    assert result.details["fit"]["p_value"] == result.fit.p_value


def test_other_rows_of_a_run_with_an_intended_state_come_without_a_fidelity():
    state = "H 0\nS 0"
    run = bs.Run.plan("state", state, "all", intended=state, epsilon=0.1, calibrate=False).execute()
    assert run.estimate().fidelity.high == pytest.approx(1)
    later = run.estimate(["Y"])
    assert (later["Y"].value, later.fidelity) == (1, None)
