"""Quenches that were taken elsewhere, often from one state and in one or two bases."""

import json
import math
from pathlib import Path

import numpy as np
import pytest
from chip import pauli
from quench_truth import random_settings, records
from truth import assert_near

import bellscope as bs
from bellscope.formats.paulis.models import read_model

SURE = {"delta": 1e-4}
TERMS = {"XYI": 0.8, "IZY": -0.5, "YII": 0.3, "IIZ": -0.6}
ISING = {"XII": 0.9, "IXI": 0.9, "IIX": 0.9, "ZZI": -0.6, "IZZ": -0.6}
MODEL = "h: X0 + X1 + X2\nJ: Z0 Z1 + Z1 Z2\n"
TIMES = [round(0.2 * step, 1) for step in range(1, 13)]


def imported(terms, settings, **options):
    return bs.Run.from_records(records(terms, settings, np.random.default_rng(), **options), "bits")


def scan(label, *bases):
    return [(label, time, basis) for time in TIMES for basis in bases]


def codes(result):
    return [caveat.code for caveat in result.warnings]


@pytest.mark.parametrize("question", [{"max_weight": 2}, {"paulis": list(TERMS)}, {}])
def test_random_settings_give_all_terms_although_the_readout_is_not_calibrated(question):
    settings = random_settings(3, [0.3, 0.7, 1.5], 150, np.random.default_rng())
    result = imported(TERMS, settings, readout=(0.03, 0.08)).estimate(**question, **SURE)
    assert result.kind == "hamiltonian" and result.warnings == ()
    assert set(result.labels) == set(TERMS)
    for label, size in TERMS.items():
        assert_near(result[label], size, 0.04)


def test_a_sign_that_one_basis_cannot_tell_is_unknown():
    result = imported(ISING, scan("000", "ZZZ")).estimate(model=MODEL, decay=False, **SURE)
    assert "several-optima" in codes(result) and np.isnan(result.covariance).all()
    for row, true in zip(result.parameters, [0.9, -0.6], strict=True):
        assert row.value is None and row.low <= -abs(true) and abs(true) <= row.high
        assert row.magnitude_low <= abs(true) <= row.magnitude_high < row.magnitude_low + 0.15


def test_further_bases_tell_the_signs():
    run = imported(ISING, scan("000", "ZZZ", "YYY", "XXX"), jumps=[0.15 * pauli("IZI")])
    result = run.estimate(model=MODEL, **SURE)
    assert result.warnings == ()
    assert_near(result.parameter("h"), 0.9, 0.04)
    assert_near(result.parameter("J"), -0.6, 0.04)


def test_a_conserved_field_is_unknown_and_not_zero():
    terms = {"XX": 0.5, "YY": 0.5, "ZI": 0.7, "IZ": 0.7}
    model = {"J": "XX + YY", "B": "Z0 + Z1"}
    result = imported(terms, scan("01", "ZZ")).estimate(model=model, **SURE)
    field, exchange = result.parameter("B"), result.parameter("J")
    assert field.value is None and field.magnitude is None and field.low < 0.7 < field.high
    assert exchange.magnitude_low <= 0.5 <= exchange.magnitude_high < 0.55
    assert "not-determined" in codes(result)
    with pytest.raises(bs.InputError, match="unknown"):
        result.to_operators()


@pytest.mark.parametrize("question", [{"paulis": ["X", "Y"]}, {}])
def test_the_phase_of_a_drive_is_unknown(question):
    result = imported({"X": 0.6, "Y": 0.8}, scan("0", "Z")).estimate(**question, **SURE)
    assert all(row.value is None for row in result) and "not-determined" in codes(result)
    assert result.unlisted_bound > 1 and "poor-fit" not in codes(result)


def test_a_table_and_qiskits_order_give_the_same_answer(cli):
    found = records(ISING, [("0+r", 0, "ZXY"), *scan("0+r", "ZXY", "YZX")], np.random.default_rng())
    Path("a.json").write_text(json.dumps(found))
    rows = [
        f"{r['basis']};{str(r['time']).replace('.', ',')};{bits[::-1]};{r['input']};{count}"
        for r in reversed(found)
        for bits, count in r["counts"].items()
    ]
    Path("b.csv").write_text("\r\n".join(["Basis;Time (us);Outcome;Input;Count", *rows]))
    Path("model.txt").write_text(MODEL)
    assert "--model" in cli("import", "records", "a.json", "--format", "bits", "-o", "a")
    cli("import", "records", "b.csv", "--format", "qiskit", "-o", "b")
    first, second = (
        cli("estimate", run, "--model", "model.txt", "--no-decay", "--json") for run in "ab"
    )
    assert first == second and first["queries"] == 500 * (len(found) - 1)
    assert first["parameters"][1]["value"] == pytest.approx(-0.6, abs=0.05)
    assert cli("pending", "a", "--json")["circuits"] == []
    cli("report", "a", "--model", "model.txt", "--no-decay", "-o", "report.html")


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"time": -1}, "no number from 0 up"),
        ({"time": "3 ns"}, "no unit"),
        ({"time": None}, "record 2: records of quenches"),
        ({"input": None}, "input"),
    ],
)
def test_a_faulty_record_is_named(changes, message):
    good = {"input": "0", "time": 0.5, "basis": "Z", "counts": {"0": 3}}
    with pytest.raises(bs.InputError, match=message):
        bs.Run.from_records([good, good | changes], "bits")


@pytest.mark.parametrize(
    ("model", "message"),
    [
        ("J: XX\nYY\n", "line 2.*no name"),
        ("J: XX\nJ: YY\n", "named twice"),
        ("a: XX\nb: YY\nc: XX - 2 YY\n", "'c' is a sum of those before"),
        ("a: XX\nb: 2 II\n", "only a phase"),
        ("=a: XX\n", "no name"),
        ("a: X0 +\n", "ends with"),
        ("a: X7\n", "line 1"),
        (lambda size: {"XX": size}, "first guess"),
    ],
)
def test_a_faulty_model_is_named(model, message):
    with pytest.raises(bs.InputError, match=message):
        read_model(model, 2)


def test_a_model_as_people_save_it(tmp_path):
    path = tmp_path / "model.txt"
    path.write_bytes("\ufeffOur model\r\n\r\nΩ :\tx0 − 0.5*Y1  # drive\r\nJ_12: ZZ\r\n".encode())
    model = read_model(path, 2)
    assert model.names == ("Ω", "J_12") and model.terms.labels() == ["XI", "IY", "ZZ"]
    assert model.weights.tolist() == [[1, -0.5, 0], [0, 0, 1]]


def test_an_interval_follows_a_flat_valley():
    """Two blockaded atoms show only a combination of their detuning and their repulsion."""
    model = {"Ω": {"XI": 0.5, "IX": 0.5}, "Δ": {"ZI": 0.5, "IZ": 0.5}}
    model["V"] = {"ZZ": 0.25, "ZI": -0.25, "IZ": -0.25}
    terms = {"XI": 1.14, "IX": 1.14, "ZI": -1.49, "IZ": -1.49, "ZZ": 1.585}
    settings = [("00", step / 5, "ZZ") for step in range(41)]
    result = imported(terms, settings, shots=3000).estimate(model=model, **SURE)
    for row, true in zip(result.parameters, [2.28, 0.19, 6.34], strict=True):
        assert row.value is None and row.magnitude_low <= true <= row.magnitude_high
    assert result.parameter("Ω").magnitude_low > 1.8


def test_weak_data_claim_no_sign_that_a_symmetry_leaves_open():
    settings = [("000", step / 10, "ZZZ") for step in range(1, 8)]
    result = imported(ISING, settings, shots=100).estimate(list(ISING), decay=False, **SURE)
    assert all(row.value is None and row.low == pytest.approx(-row.high) for row in result)


def test_a_model_may_refuse_some_parameters():
    def model(power=1.0):
        return {"X": math.sqrt(power)}

    result = imported({"X": 0.8}, scan("0", "Z")).estimate(model=model, **SURE)
    assert_near(result.parameter("power"), 0.64, 0.45)


def test_rates_from_short_times_do_not_overwhelm_a_far_longer_one():
    terms, rng = {"ZIIII": 0.5, "IXIIY": 0.3}, np.random.default_rng()
    settings = random_settings(5, [0.01], 90, rng) + random_settings(5, [1.0], 90, rng)
    result = imported(terms, settings, shots=2000).estimate(list(terms), **SURE)
    for label, size in terms.items():
        assert_near(result[label], size, 0.03)
