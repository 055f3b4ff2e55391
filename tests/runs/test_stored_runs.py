"""Runs of format version 1. `answers.json` beside them has what their own release made of them."""

import json
import zipfile
from pathlib import Path

import numpy as np
import pytest
from qiskit import qasm2
from qiskit_aer import AerSimulator
from truth import expectations

import bellscope as bs

ARCHIVE = Path(__file__).parent / "stored" / "version-1.zip"
ANSWERS = json.loads(zipfile.Path(ARCHIVE, "answers.json").read_text())


@pytest.fixture
def stored(tmp_path):
    with zipfile.ZipFile(ARCHIVE) as archive:
        archive.extractall(tmp_path)
    return tmp_path


@pytest.mark.parametrize("name", ANSWERS)
def test_a_finished_run_opens_unchanged_and_keeps_its_values(stored, name):
    manifest = (stored / name / "run.json").read_bytes()
    run = bs.Run.open(stored / name)
    result = run.estimate()
    assert result.queries == ANSWERS[name]["queries"]
    for label, value in ANSWERS[name]["values"].items():
        row = result[label]
        # The same calibration shots are now combined wire by wire.
        assert row.value == pytest.approx(
            value, abs=(row.standard_error or 0) * result.calibrated / 2 + 1e-9
        )
    assert ("old-plan" in [caveat.code for caveat in result.warnings]) == result.calibrated
    assert (stored / name / "run.json").read_bytes() == manifest


def test_a_half_finished_run_is_completed_with_the_files_that_it_handed_out(stored):
    run = bs.Run.open(stored / "half-finished")
    results = {}
    for number, circuit in enumerate(run.pending()):
        loaded = qasm2.load(run.path / "circuits" / f"{circuit.id}.qasm")
        job = AerSimulator(seed_simulator=10**6 * number).run(loaded, shots=circuit.shots)
        results[circuit.id] = job.result().get_counts()
    run.add(results, "qiskit")
    result = bs.Run.open(run.path).execute(bs.Simulator(seed=1)).estimate(delta=1e-6)
    true = expectations(
        qasm2.loads(run.subject_text()).remove_final_measurements(False), result.labels
    )
    assert np.all((result.columns.low <= true) & (true <= result.columns.high))
    assert np.max(result.columns.high - result.columns.low) < 0.5
    assert json.loads((run.path / "run.json").read_text())["version"] == 2
    assert "old-plan" in [caveat.code for caveat in result.warnings]
