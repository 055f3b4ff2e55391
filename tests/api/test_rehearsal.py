"""Forecasts of whole runs, and refusals before the first shot."""

import numpy as np
import pytest
import stim
import truth
from qiskit.primitives import BackendSamplerV2
from qiskit.providers.fake_provider import GenericBackendV2

import bellscope as bs
from bellscope.backends.qiskit.quality import reported_faults
from bellscope.paulis.lists import PauliList
from bellscope.questions.rows.stand_in import one_large_value

NOISY = {"readout_error": (0.03, 0.06), "gate_error": 0.01}
LAYER = stim.Circuit("CZ " + " ".join(map(str, range(50))))


def spent(run):
    shots = np.concatenate([round_.shots for round_ in run._record.rounds])
    return np.array([len(shots), shots.sum(), run.queries])


def assert_close(forecast, run):
    """A top-up, or another pilot, moves a run's cost by some tenths."""
    ratios = [forecast.circuits, forecast.shots, forecast.queries] / spent(run)
    assert forecast.rehearsed and (np.abs(np.log(ratios)) < np.log(1.5)).all(), ratios


@pytest.mark.parametrize(
    ("kind", "subject", "qubits"), [("channel", "CX 0 1\nS 0", 2), ("state", truth.tilted(), 3)]
)
def test_budget_and_preview_count_the_whole_run(kind, subject, qubits):
    chip, question = bs.Simulator(**NOISY, seed=4), {"paulis": "all", "epsilon": 0.05}
    run = bs.Run.plan(kind, subject, seed=9, **question)
    preview, forecast = run.preview(chip), bs.budget(kind, qubits, backend=chip, **question)[0]
    assert run.queries == 0 and "whole run" in repr(preview)
    assert_close(forecast, run.execute(chip))
    assert_close(preview.forecast, run)
    assert forecast.shots > 1.5 * bs.budget(kind, qubits, **question)[0].shots


def test_a_budget_of_shots_forecasts_its_accuracy():
    chip, question = bs.Simulator(**NOISY, seed=4), {"paulis": "all", "shots": 200_000}
    forecast = bs.budget("state", 3, backend=chip, **question)[0]
    result = bs.learn_state(truth.tilted(), backend=chip, **question)
    widest = max(row.high - row.low - row.systematic for row in result) / 2
    assert forecast.shots <= 200_000 and 1 / 1.5 < forecast.epsilon / widest < 1.5


def test_the_command_takes_noise_options_and_puts_the_chosen_method_first(cli):
    question = "budget", "channel", "--qubits", 1, "--all", "--epsilon", 0.05, "--json"
    plain, noisy = cli(*question), cli(*question, "--readout-error", "0.05,0.1")
    assert noisy["methods"][0]["shots"] > 1.5 * plain["methods"][0]["shots"]
    assert cli(*question, "--method", "shadows")["methods"][0]["method"] == "shadows"
    bare = cli(*question, "--no-calibration")["methods"][0]
    assert bare["shots"] == bare["queries"] and bare["circuits"] < plain["methods"][0]["circuits"]


def test_budget_says_why_a_run_would_be_refused():
    found = bs.budget("channel", 2, "all", epsilon=0.05, max_circuits=60)
    assert not found[0].feasible and "`max_circuits` of at least" in repr(found)


def test_what_noise_puts_out_of_reach_is_refused_before_any_shot(tmp_path):
    chip = bs.Simulator(readout_error=(0.04, 0.06))
    question = {"intended": LAYER, "epsilon": 0.05, "method": "direct"}
    with pytest.raises(bs.OutOfReachError, match="no shot has been spent"):
        bs.learn_channel(LAYER, backend=chip, path=tmp_path / "run", **question)
    assert not (tmp_path / "run").exists()

    class Poor(bs.Lab):
        format, noise_model = "bits", chip

        def measure(self, circuit):
            raise AssertionError("a shot was spent")

    run = bs.Run.plan("channel", LAYER, **question)
    for spend in (run.execute, run.submit):
        with pytest.raises(bs.OutOfReachError, match="no shot has been spent"):
            spend(Poor())
    assert "refused" in repr(run.preview(Poor()))


def test_a_device_is_forecast_from_the_errors_that_it_reports():
    backend = GenericBackendV2(5, seed=1)
    for qubit, error in enumerate((0.08, 0.06, 0.3, 0.3, 0.9)):
        backend.target["measure"][qubit,].error = error
    assert reported_faults(backend.target, 2, (0, 1)).readout_error == pytest.approx((0.07, 0.07))
    device = bs.Device(BackendSamplerV2(backend=backend), layout=[0, 1])
    like = bs.Simulator(readout_error=(0.07, 0.07))
    on_device, simulated, perfect = (
        bs.budget("state", 2, "all", epsilon=0.05, backend=chip)[0].queries
        for chip in (device, like, None)
    )
    assert 1 / 1.2 < on_device / simulated < 1.2 and on_device > 1.5 * perfect


@pytest.mark.parametrize("rows", [["IYXZ", "ZIII", "IYXI"], ["IY -> XY", "IY -> XI", "ZI -> ZI"]])
def test_the_stand_in_has_one_large_value(rows):
    is_channel = "->" in rows[0]
    listed = PauliList.from_labels(row.replace(" -> ", "") for row in rows)
    subject = one_large_value(listed, 2 if is_channel else 4)
    result = bs.learn("channel" if is_channel else "state", subject, rows, epsilon=0.1, delta=1e-6)
    assert [abs(row.value) for row in result] == pytest.approx([1, 0, 0], abs=0.1)


def test_the_accuracy_of_a_budget_counts_the_few_stabilizers_that_it_draws():
    ideal = stim.Circuit("H 0 1 2 3 4 5")
    subject, how = ideal + stim.Circuit("Z_ERROR(0.3) 2"), {"shots": 20_000, "min_shots": 1000}
    forecast = bs.budget("state", subject=subject, intended=ideal, calibrate=False, **how)[0]
    found = bs.learn_state(subject, intended=ideal, seed=1, **how).fidelity
    assert 1 / 1.5 < 2 * forecast.epsilon / (found.high - found.low) < 1.5


def test_a_budget_that_cannot_see_a_signal_says_so():
    ideal, chip = (
        stim.Circuit("H " + " ".join(map(str, range(40)))),
        bs.Simulator(readout_error=(0.2, 0.2)),
    )
    assert bs.budget("state", 40, intended=ideal, shots=20_000, backend=chip)[0].epsilon == 0.5
    result = bs.learn_state(ideal, intended=ideal, shots=20_000, backend=chip)
    assert result.fidelity.value is None and [w.code for w in result.warnings] == ["no-signal"]


def test_a_plan_without_a_subject_has_a_preview_and_a_device_a_size():
    run = bs.Run.plan("state", qubits=3, paulis=["XYZ"], epsilon=0.1)
    assert run.preview(bs.Simulator(**NOISY)).forecast.rehearsed
    device = bs.Device(BackendSamplerV2(backend=GenericBackendV2(5, seed=1)))
    found = bs.budget("state", 3, ["XYZ"], epsilon=0.1, backend=device)
    assert {f.method for f in found if not f.feasible} == {"two-copy"}


def test_an_accuracy_that_needs_no_shots_costs_nothing():
    assert not bs.Run.plan("state", "H 0", "all", epsilon=1).pending()
    assert bs.budget("state", 1, "all", epsilon=1)[0].shots == 0
