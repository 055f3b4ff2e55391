"""Shots that contradict themselves get an interval that covers it, and sound ones get no alarm."""

from itertools import product

import numpy as np
import pytest
import tomography as dense
from scipy.stats import binom, chi2

import bellscope as bs
from bellscope.stats.homogeneity import deviances

RNG = np.random.default_rng
DISAGREE = {"YXZ": {"000": 400, "100": 100, "011": 400, "111": 100}}
DISAGREE["YZX"] = {"000": 150, "100": 350, "011": 150, "111": 350}


def codes(answer):
    return {warning.code for warning in answer.warnings}


def tomography(vector, shots, rng, **noise):
    bases = dense.labels("XYZ", len(vector).bit_length() - 1)
    return {
        b: dense.counts_of(vector, [dense.TO_Z[k] for k in b], shots, rng, **noise) for b in bases
    }


def test_the_interval_covers_each_setting_of_rows_and_sums():
    run = bs.Run.from_basis_shots(DISAGREE, "bits")
    result = run.estimate(["YII", "IXI", "YXZ"])
    assert codes(result) == {"settings-disagree"}
    assert "-0.400 to 0.600" in result.warnings[0].message
    assert -0.55 < result["YII"].low < -0.4 < 0.6 < result["YII"].high < 0.75
    assert result["YII"].systematic > 0.9
    assert result["IXI"].high - result["IXI"].low < 0.2
    assert result["YXZ"].high - result["YXZ"].low > 1
    total = run.estimate(observable={"YII": -2, "III": 5}).total
    assert 3.4 < total.low < 3.8 < 5.8 < total.high < 6.2


def test_a_setting_that_disagrees_with_itself():
    passes = [{"basis": "YX", "counts": {"00": n, "10": 1000 - n}} for n in (800, 300)]
    result = bs.Run.from_records(passes, "bits").estimate(["YX", "IX"])
    assert codes(result) == {"settings-disagree"}
    assert -0.55 < result["YX"].low < -0.4 < 0.6 < result["YX"].high < 0.75
    assert result["IX"].low > 0.99


@pytest.mark.parametrize("inputs", ["01+r", "01+-rl"])
def test_one_mislabelled_record_widens_the_entries_that_rest_on_it(inputs):
    gate = np.diag([1, 1, 1, 1j])[None]
    settings = list(product(dense.labels(inputs, 2), dense.labels("XYZ", 2)))
    records = dense.process_records(gate, settings, 2000, RNG(6))
    wrong, source = (settings.index((state, "ZZ")) for state in ("00", "01"))
    records[wrong]["counts"] = records[source]["counts"]
    result = bs.Run.from_records(records, "bits").estimate("all", delta=1e-4)
    assert "input 00 in basis" in result.warnings[0].message
    true = [dense.entry(gate, *label.split(" -> ")) for label in result.labels]
    assert ((result.columns.low - 1e-9 <= true) & (true <= result.columns.high + 1e-9)).all()
    assert result["XY -> XX"].systematic == 0


def test_one_bad_setting_among_many_is_found():
    rng, vector = RNG(1), np.kron(dense.INPUTS["r"], np.eye(8)[5])
    counts = tomography(vector, 300, rng, white=0.05)
    unitaries = [dense.TO_Z[k] for k in "YXZX"]
    counts["YXZX"] = dense.counts_of(vector, unitaries, 300, rng, white=0.5)
    result = bs.Run.from_basis_shots(counts, "bits").estimate(["YIII"], delta=1e-3)
    assert "settings-disagree" in codes(result)
    assert 0.1 < result[0].low < 0.5 < 0.95 < result[0].high


def test_a_large_round_is_tested_on_a_random_part_of_its_shots(monkeypatch):
    monkeypatch.setattr("bellscope.estimators.disagreement._MOST_SHOTS", 800)
    row = bs.Run.from_basis_shots(DISAGREE, "bits").estimate(["YII", "IXI"], delta=1e-6)
    assert row[0].low < -0.4 < 0.6 < row[0].high
    assert row[1].systematic == 0


def test_labels_written_backwards_are_recognised():
    counts = tomography(np.kron(dense.INPUTS["1"], dense.INPUTS["r"]), 500, RNG(2))
    backwards = {basis[::-1]: seen for basis, seen in counts.items()}
    run = bs.Run.from_basis_shots(backwards, "bits")
    for answer in (run.estimate(["ZI"]), run.estimate(["XX"]), run.properties()):
        assert "label is reversed" in answer.warnings[0].message
    assert run.estimate(["ZI"])[0].low == -1
    counts["ZX"], counts["XX"] = counts["XX"], counts["ZX"]
    (warning, *_) = bs.Run.from_basis_shots(counts, "bits").estimate(["ZI"]).warnings
    assert warning.code == "settings-disagree"
    assert "reversed" not in warning.message


def test_the_shared_files(shared):
    folder = shared / "formats/misread"
    row = bs.Run.from_basis_shots(folder / "bases-disagree.json", "bits").estimate("ZI")[0]
    assert -0.6 < row.low < -0.4 < 0.6 < row.high < 0.8
    run = bs.Run.from_basis_shots(folder / "bases-labelled-backwards.json", "qiskit")
    assert "reversed" in run.estimate("ZI").warnings[0].message


@pytest.mark.parametrize("calibrate", [False, True])
def test_a_planned_run_whose_chip_fails_in_one_setting(calibrate):
    from qiskit.primitives import StatevectorSampler

    options = {
        "queries": 4000,
        "calibrate": calibrate,
        "preparation_error": 0 if calibrate else None,
    }
    run = bs.Run.plan("state", "H 0\nS 0\nI 1", ["YX", "YZ"], method="direct", seed=1, **options)
    while circuits := run.pending():
        results = {}
        for circuit in circuits:
            job = StatevectorSampler(seed=RNG(1)).run([circuit.to_qiskit()], shots=circuit.shots)
            bits = job.result()[0].join_data().to_bool_array(order="little")
            bits[:, 0] ^= circuit.queries > 0 and circuit._block.bases[circuit._row, 1] == 1
            results[circuit.id] = bits
        run.add(results, "bits", again=True)
    result = run.estimate(["YI"])
    assert "settings-disagree" in codes(result)
    assert (result[0].low, result[0].high) == (-1, 1)


@pytest.mark.parametrize("shots", [8, 40, 2000])
def test_sound_counts_raise_no_alarm(shots):
    rng = RNG(shots)
    for vector in (np.eye(8)[0], np.array([1, 0.1j, 0, 0, 0, 0, 0.1, 1]) / 2.02**0.5):
        for _ in range(10):
            counts = tomography(vector, shots, rng, readout=(0.001, 0.01))
            assert not bs.Run.from_basis_shots(counts, "bits").estimate("all").warnings


@pytest.mark.parametrize(("shots", "rate"), [(8, 0.5), (20, 0.01), (1000, 0.002), (300, 0.3)])
def test_a_deviance_has_a_lighter_tail_than_a_squared_normal(shots, rate):
    odd = np.arange(shots + 1)
    found, chances = deviances(odd, np.full(shots + 1, shots), rate), binom.pmf(odd, shots, rate)
    for level in (0.5, 4, 16, 40):
        assert chances[found > level].sum() <= chi2.sf(level, 1)


def test_counts_that_no_state_gives_are_named_everywhere():
    # XX = YY = ZZ = 0.8 is the transpose of a state, although each qubit alone is sound.
    counts = {b: dict.fromkeys(["00", "01", "10", "11"], 250) for b in dense.labels("XYZ", 2)}
    counts |= {2 * letter: {"00": 450, "11": 450, "01": 50, "10": 50} for letter in "XYZ"}
    run = bs.Run.from_basis_shots(counts, "bits")
    answers = run.estimate("XX"), run.estimate("all", physical=True), run.properties([0])
    assert all(codes(answer) == {"unphysical"} for answer in answers)
    assert answers[0][0].low < 1 / 3


def test_impossible_counts_on_one_of_many_qubits():
    counts = {letter * 9: {"0" * 9: 300, "111111011": 300} for letter in "XY"}
    (warning,) = bs.Run.from_basis_shots(counts, "bits").estimate("X0").warnings
    assert warning.code == "unphysical"
    assert "6" in warning.message.partition(":")[0]


def test_wide_shadows_whose_outcomes_were_lost():
    recipes = RNG(5).integers(0, 3, (500, 9))
    run = bs.Run.from_basis_shots([np.zeros_like(recipes), recipes], "pennylane")
    assert codes(run.estimate(["X4", "Y4"])) == {"unphysical"}
    assert "unphysical" in codes(run.properties([0]))


def test_counts_that_no_channel_gives():
    # The transpose is positive, so each output is a state, but it is no channel.
    settings = [(state, basis) for state, basis in product("01+r", "XYZ")]
    records = dense.process_records(np.eye(2)[None], settings, 2000, RNG(3))
    flipped = [record | {"input": record["input"].replace("r", "l")} for record in records]
    assert not bs.Run.from_records(records, "bits").estimate("all", physical=True).warnings
    for physical in (False, True):
        result = bs.Run.from_records(flipped, "bits").estimate("all", physical=physical)
        assert codes(result) == {"unphysical"}


def test_inputs_that_disagree_on_a_channel():
    rng, weak = RNG(4), np.array([np.diag([1, 0.6**0.5]), [[0, 0.4**0.5], [0, 0]]])
    records = dense.process_records(np.eye(2)[None], product("01rl", "XYZ"), 2000, rng)
    records += dense.process_records(weak, product("+-", "XYZ"), 2000, rng)
    result = bs.Run.from_records(records, "bits").estimate("I -> Z")
    assert "settings-disagree" in codes(result)
    assert -0.7 < result[0].low < 0 < 0.4 < result[0].high < 0.95
