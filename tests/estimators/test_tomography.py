"""Tomography and randomized measurements from elsewhere, against dense matrices."""

import json
from itertools import product

import numpy as np
import pytest
import tomography as dense
from hypothesis import given
from hypothesis import strategies as st
from qiskit.circuit.library import UGate
from qiskit.quantum_info import random_clifford

import bellscope as bs

SURE = {"delta": 1e-6}
RNG = np.random.default_rng


def random_vector(qubits, rng):
    vector = rng.normal(size=(2**qubits, 2)) @ [1, 1j]
    return vector / np.linalg.norm(vector)


def grid(inputs, qubits=2):
    return product(dense.labels(inputs, qubits), dense.labels("XYZ", qubits))


def entries_of(kraus, result):
    return np.array([dense.entry(kraus, *label.split(" -> ")) for label in result.labels])


def values_of(vector, result):
    return np.array([(vector.conj() @ dense.matrix(p) @ vector).real for p in result.labels])


def holds(result, true, half_width):
    low, high = result.columns.low, result.columns.high
    assert ((low - 1e-9 <= true) & (true <= high + 1e-9)).all()
    assert (high - low).max() < 2 * half_width
    assert not result.warnings


@pytest.mark.parametrize(("inputs", "width"), [("01+r", 0.12), ("01+-rl", 0.04), ("1-+l", 0.12)])
def test_process_tomography_from_any_spanning_inputs_and_unequal_shots(inputs, width, tmp_path):
    rng = RNG(1)
    gate, kraus = dense.random_channel(2, rng)
    records = dense.process_records(kraus, grid(inputs), lambda: rng.integers(8000, 40000), rng)
    bs.Run.from_records(records, "bits").save(tmp_path / "run")
    run = bs.Run.open(tmp_path / "run")
    result = run.estimate("all", **SURE)
    assert (result.kind, result.method, result.qubits) == ("channel", "prepare-measure", 2)
    holds(result, entries_of(kraus, result), width)
    fidelity = run.estimate(intended=gate, **SURE).total
    true = sum(abs(np.trace(gate.conj().T @ part)) ** 2 for part in kraus) / 16
    assert fidelity.low <= true <= fidelity.high < fidelity.low + 0.02
    assert run.estimate("all", physical=True).to_choi().is_cptp(atol=1e-6)


def test_standard_errors_and_intervals_are_of_the_right_size():
    rng, scores, misses, draws = RNG(2), [], 0, 150
    gate, kraus = dense.random_channel(1, rng)
    true = sum(abs(np.trace(gate.conj().T @ part)) ** 2 for part in kraus) / 4
    for _ in range(draws):
        records = dense.process_records(kraus, grid("01+r", 1), 300, rng)
        found = bs.Run.from_records(records, "bits").estimate(intended=gate, delta=0.1).total
        misses += not found.low <= true <= found.high
        if found.value < 1:
            scores.append((found.value - true) / found.standard_error)
    assert misses < 0.1 * draws + 5 * np.sqrt(0.09 * draws)
    assert abs(np.std(scores) - 1) < 5 / np.sqrt(2 * draws)


def test_entries_that_the_inputs_leave_open_are_unknown():
    rng = RNG(3)
    _, kraus = dense.random_channel(1, rng)
    records = dense.process_records(kraus, product("01+", "XY"), 5000, rng)
    result = bs.Run.from_records(records, "bits").estimate("all", **SURE)
    unknown = {label for label, row in zip(result.labels, result, strict=True) if row.value is None}
    assert unknown == {"Y -> X", "Y -> Y", *(f"{source} -> Z" for source in "IXYZ")}
    holds(result, entries_of(kraus, result), 1.01)


def test_one_input_gives_its_own_prediction_and_no_entry():
    rng = RNG(4)
    _, kraus = dense.random_channel(1, rng)
    run = bs.Run.from_records(dense.process_records(kraus, [("l", "Y")], 5000, rng), "bits")
    found = run.estimate(observable="Y", input_state="l", **SURE).total
    true = dense.entry(kraus, "I", "Y") - dense.entry(kraus, "Y", "Y")
    assert found.low <= true <= found.high < found.low + 0.16
    assert run.estimate("Y -> Y")[0].value is None


@pytest.mark.parametrize("inputs", ["01+-rl", "01+r"])
def test_random_inputs_on_too_many_qubits_for_least_squares(inputs):
    rng = RNG(5)
    kraus = np.array([np.kron(part, np.eye(16)) for part in dense.random_channel(2, rng)[1]])
    draws = [["".join(rng.choice(list(part), 6)) for part in (inputs, "XYZ")] for _ in range(1500)]
    run = bs.Run.from_records(dense.process_records(kraus, draws, 20, rng), "bits")
    result = run.estimate(["X0 -> Y1", "Y1 -> Z0", "I -> Z0", "Y3 -> Y3", "Z5 -> X5"], delta=1e-4)
    holds(result, entries_of(kraus, result), 0.4 if len(inputs) == 6 else 1.01)
    assert "random" in result.details["assumed"]


def test_a_few_inputs_on_many_qubits_give_their_own_predictions():
    gate = np.kron(np.diag([1, 1j]), np.eye(64))[None]
    settings = product([letter * 7 for letter in "01+-rl"], [letter * 7 for letter in "XYZ"])
    run = bs.Run.from_records(dense.process_records(gate, settings, 1000, RNG(16)), "bits")
    seen = run.estimate(observable="2 Y0", input_state="+" * 7).total
    assert 1.95 < seen.low < seen.value == pytest.approx(2) == seen.high
    unseen = run.estimate(observable="2 Y0", input_state="0" + "+" * 6).total
    assert (unseen.value, unseen.low, unseen.high) == (None, -2, 2)


def test_inputs_that_are_alike_on_all_qubits_do_not_pass_for_random():
    rng = RNG(6)
    bases = ["".join(rng.choice(list("XYZ"), 6)) for _ in range(100)]
    settings = product([letter * 6 for letter in "01+-rl"], bases)
    run = bs.Run.from_records(dense.process_records(np.eye(64)[None], settings, 5, rng), "bits")
    assert run.estimate("X1 -> X0")[0].value is None


@pytest.mark.parametrize(("settings", "shots", "width"), [(200, 500, 0.15), (4000, 1, 0.6)])
def test_recorded_unitaries_give_paulis_and_sums(settings, shots, width):
    rng = RNG(7)
    vector = random_vector(3, rng)
    run = bs.Run.from_records(dense.randomized(vector, "unitaries", settings, shots, rng), "bits")
    result = run.estimate("all", **SURE)
    holds(result, values_of(vector, result), width)
    total = run.estimate(observable={"XYI": 1, "IYZ": -0.5, "III": 2}, **SURE)
    true = 2 + values_of(vector, total) @ [1, -0.5]
    assert total.total.low <= true <= total.total.high < total.total.low + 2 * width
    purity = run.properties([0], **SURE)["purity"]
    assert purity.low <= dense.purity_of(vector, [0]) <= purity.high
    assert purity.value is not None


def test_shadow_weights_are_unbiased_where_rotations_are_too_few_for_least_squares():
    rng, values = RNG(8), []
    vector = np.einsum("a,b,c,d,e->abcde", *(dense.INPUTS[part] for part in "l+1r-")).ravel()
    for _ in range(20):
        run = bs.Run.from_records(dense.randomized(vector, "unitaries", 150, 9, rng), "bits")
        result = run.estimate(["YXZYX"])
        assert (result[0].low, "random" in result.details["assumed"]) == (-1, True)
        values.append(result[0].value)
    # One sample's second moment is (9/5)^5 and its shots' noise, and clipping at -1 only raises it.
    assert np.mean(values) < -1 + 2 * np.sqrt((1.8**5 + 3**5 / 9) / 150)


def test_a_calibration_corrects_rotated_bases():
    rng, noise = RNG(9), {"readout": (0.02, 0.1)}
    vector = random_vector(2, rng)
    records = dense.randomized(vector, "unitaries", 300, 400, rng, **noise)
    prepared = {"00": np.eye(4)[0], "11": np.eye(4)[3]}
    readouts = {
        k: dense.counts_of(v, [np.eye(2)] * 2, 10**5, rng, **noise) for k, v in prepared.items()
    }
    run = bs.Run.from_records(records, "bits", calibration=readouts)
    result = run.estimate("all", preparation_error=0, **SURE)
    holds(result, values_of(vector, result), 0.12)
    assert run.properties(preparation_error=0, **SURE)["purity"].high == pytest.approx(1)
    assert bs.Run.from_records(records, "bits").properties()["purity"].value < 0.9
    # A biased readout is no state's, so without the calibration the intervals allow for it.
    result = bs.Run.from_records(records, "bits").estimate(["YI", "IZ"])
    assert [warning.code for warning in result.warnings] == ["settings-disagree"]
    assert (result.columns.high - result.columns.low).max() < 0.8


def test_unitaries_may_be_angles_pairs_text_or_gates(tmp_path):
    rng = RNG(10)
    vector, angles = random_vector(2, rng), rng.uniform(0, 6, (30, 2, 3))
    gates = [[UGate(*part) for part in row] for row in angles]
    matrices = np.array(gates, complex)
    counts = [dense.counts_of(vector, part, 20000, rng) for part in matrices]
    pairs, answers = np.stack([matrices.real, matrices.imag], axis=-1), []
    for form in (angles.tolist(), pairs.tolist(), matrices.astype(str).tolist()):
        records = [{"unitaries": u, "counts": c} for u, c in zip(form, counts, strict=True)]
        (tmp_path / "records.json").write_text(json.dumps(records))
        answers.append(
            bs.Run.from_records(tmp_path / "records.json", "bits").estimate("all", **SURE)
        )
    records = [{"unitaries": u, "counts": c} for u, c in zip(gates, counts, strict=True)]
    result = bs.Run.from_records(records, "bits").estimate("all", **SURE)
    holds(result, values_of(vector, result), 0.08)
    for answer in answers:
        assert answer.columns.value == pytest.approx(result.columns.value)


def test_random_cliffords_are_pauli_bases_with_signs():
    rng = RNG(11)
    vector, records = random_vector(2, rng), []
    for _ in range(150):
        unitaries = [random_clifford(1, rng).to_matrix() for _ in range(2)]
        records.append(
            {"unitaries": unitaries, "counts": dense.counts_of(vector, unitaries, 500, rng)}
        )
    result = bs.Run.from_records(records, "bits").estimate("all", **SURE)
    holds(result, values_of(vector, result), 0.11)
    assert result.method == "direct"


def test_unrecorded_rotations_give_no_pauli():
    rng = RNG(12)
    records = dense.randomized(np.eye(4)[0], "unrecorded", 60, 50, rng)
    result = bs.Run.from_records(records, "bits").estimate(["ZZ"])
    assert (result[0].value, result[0].low, result[0].high) == (None, -1, 1)
    assert [warning.code for warning in result.warnings] == ["bases-unrecorded"]


@pytest.mark.parametrize("kind", ["pauli", "unitaries", "unrecorded"])
def test_500_bases_of_150_shots_give_the_purity_of_ten_qubits_and_their_parts(kind):
    rng = RNG(13)
    vector = np.kron(random_vector(6, rng), random_vector(4, rng))
    run = bs.Run.from_records(dense.randomized(vector, kind, 500, 150, rng, white=0.3), "bits")
    subsystems = [sorted(rng.permutation(10)[:size].tolist()) for size in range(1, 11)]
    rows = run.properties(subsystems, delta=0.01).rows[::2]
    for row, subsystem in zip(rows, subsystems, strict=True):
        true = dense.purity_of(vector, subsystem, white=0.3)
        assert row.low <= true <= row.high
        assert abs(row.value - true) < 5 * row.standard_error + 1e-3
        assert row.high - row.low < (0.7 if len(subsystem) > 8 else 0.4)


def test_bases_that_were_not_drawn_at_random_do_not_stand_for_the_rest():
    rng = RNG(14)
    vector = np.eye(64)[0]
    for bases in (dense.labels("XYZ", 6)[:300], [part * 2 for part in dense.labels("XYZ", 3)] * 4):
        counts = (dense.counts_of(vector, [dense.TO_Z[b] for b in part], 50, rng) for part in bases)
        records = [{"basis": b, "counts": c} for b, c in zip(bases, counts, strict=True)]
        found = bs.Run.from_records(records, "bits").properties()
        assert (found["purity"].value, found["purity"].high) == (None, 1)
        assert found.warnings[0].code == "too-few-bases"


@given(st.integers(0, 2**32), st.sampled_from(["01+r", "01+-rl"]), st.sampled_from(",;\t"))
def test_json_and_tables_in_any_order_give_the_same_answer(tmp_path_factory, seed, inputs, mark):
    rng, folder = RNG(seed), tmp_path_factory.mktemp("records")
    records = dense.process_records(dense.random_channel(1, rng)[1], grid(inputs, 1), 40, rng)
    names = rng.permutation(["input", "basis", "outcome", "count"])
    rows = [r | {"outcome": k, "count": n} for r in records for k, n in r["counts"].items()]
    lines = [mark.join(str(row[name]) for name in names) for row in rng.permutation(rows)]
    (folder / "table.csv").write_text("\r\n".join([mark.join(names).title(), *lines]))
    one, other = (
        bs.Run.from_records(part, "bits").estimate("all")
        for part in (records, folder / "table.csv")
    )
    assert one.columns.value == pytest.approx(other.columns.value)
    assert one.columns.low == pytest.approx(other.columns.low)


def test_the_command_line_imports_estimates_and_reports(cli, tmp_path):
    rng = RNG(15)
    _, kraus = dense.random_channel(2, rng)
    records = dense.process_records(kraus, grid("01+r"), 2000, rng)
    for record in records:
        record["counts"] = {bits[::-1]: count for bits, count in record["counts"].items()}
    (tmp_path / "qpt.json").write_text(json.dumps(records))
    cli("import", "records", "qpt.json", "--format", "qiskit", "--qubits", 2, "-o", "run")
    for row in cli("estimate", "run", "--all", "--delta", 1e-6, "--json")["estimates"]:
        true = dense.entry(kraus, row["input"], row["output"])
        assert row["low"] - 1e-9 <= true <= row["high"] + 1e-9
    cli("report", "run", "-o", "report.html")
    assert "Choi state" in cli("properties", "run", status=2)
    assert "two-copy" in cli("discover", "run", "--above", 0.5, status=2)
