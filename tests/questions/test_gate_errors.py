"""The errors of a gate or a layer. With delta = 1e-4, no seed should break an interval."""

import json

import layer_truth as truth
import numpy as np
import pytest
import stim
from chip import GATES, Chip, channel, damping, entry, turn
from qiskit import QuantumCircuit
from qiskit.quantum_info import PauliLindbladMap, QubitSparsePauli
from truth import assert_near, holds

import bellscope as bs

SURE = {"delta": 1e-4}
SPAM = {"init_error": 0.02, "readout_error": (0.01, 0.05)}
CZ = stim.Circuit("CZ 0 1")
MIXED = stim.Circuit("ISWAP 0 1\nC_XYZ 2\nCX 4 3\nI 5")


def learned(subject, ideal, **question):
    chip = bs.Simulator(**SPAM)
    return bs.learn_channel(subject, intended=ideal, errors=True, backend=chip, **SURE | question)


def codes(result):
    return [caveat.code for caveat in result.warnings]


@pytest.fixture(scope="module")
def mixed():
    rng = np.random.default_rng(1)
    supports = [(k,) for k in range(6)] + truth.chain(6)
    rates = {p: rng.uniform(0, 4e-4) for support in supports for p in truth.on(6, support)}
    question = {"coupling": truth.chain(6), "epsilon": 2e-4, "seed": 1}
    return rates, learned(truth.noisy(MIXED, rates), MIXED, **question)


def test_each_orbit_and_gate_is_within_epsilon_whatever_the_readout(mixed):
    rates, result = mixed
    for row, true in zip(result, truth.orbit_rates(MIXED, rates, result.labels), strict=True):
        assert_near(row, true, 2e-4)
    assert [gate.qubits for gate in result.gates] == [(0, 1), (2,), (3, 4), (5,)]
    for gate in result.gates:
        assert_near(gate, truth.infidelity(rates, gate.qubits), 2e-4)
    assert result.correlations == () and result.warnings == () and result.angles is None


def test_every_error_of_the_model_is_in_one_orbit_and_its_split_is_a_range(mixed):
    rates, result = mixed
    orbits = [row["orbit"] for row in result.to_dict()["estimates"]]
    members = [pauli for orbit in orbits for pauli in orbit]
    assert len(set(members)) == len(members) and set(rates) <= set(members)
    assert orbits == [truth.orbit(MIXED.to_tableau(), label) for label in result.labels]
    for pauli, true in rates.items():
        own = result.rate(pauli)
        assert own.low <= true <= own.high
        assert (own.value is None) == (len(result.orbit(pauli)) > 1)


@pytest.mark.parametrize("split", ["local", "even"])
def test_the_exported_model_predicts_a_fresh_deep_circuit(mixed, split):
    rates, result = mixed
    depth, shots, tableau = 72, 200_000, MIXED.to_tableau()
    noise, model = result.to_pauli_lindblad_map(split), result.to_stim(split)
    assert f"split={split}" in str(model)
    for word in ("YXIIII", "IZYIII", "IIIXYZ", "XYZZYX"):
        pauli, by_qiskit = stim.PauliString(word), 1.0
        for _ in range(depth):
            pauli = tableau(pauli)
            label = str(pauli)[1:].replace("_", "I")[::-1]
            by_qiskit *= noise.pauli_fidelity(QubitSparsePauli(label))
        measure = stim.Circuit("MPP " + "*".join(f"{p}{k}" for k, p in enumerate(word) if p != "I"))
        real, by_stim = (
            abs(1 - 2 * np.logical_xor(*sampled.T).mean())
            for layer in (truth.noisy(MIXED, rates), model)
            for sampled in [(measure + layer * depth + measure).compile_sampler().sample(shots)]
        )
        # The fading is a sum of rates, with a standard error below 4e-4 for each call.
        assert 0.1 < real < 0.8 and abs(np.log(by_qiskit / real)) < depth * 4e-4 + 0.03
        assert abs(by_stim - by_qiskit) < 5 / shots**0.5


def test_saved_models_open_elsewhere_and_replace_nothing(mixed, tmp_path):
    _, result = mixed
    for name in ("model.json", "model.stim"):
        result.save_model(tmp_path / name, "even")
        with pytest.raises(bs.InputError, match="exists"):
            result.save_model(tmp_path / name, "even")
    saved = json.loads((tmp_path / "model.json").read_text())
    noise = PauliLindbladMap.from_sparse_list(list(map(tuple, saved["terms"])), saved["num_qubits"])
    assert saved["split"] == "even" and noise == result.to_pauli_lindblad_map("even")
    assert stim.Circuit.from_file(tmp_path / "model.stim") == result.to_stim("even")
    with pytest.raises(bs.InputError, match=r"Choose from.*local"):
        result.to_stim("best")


@pytest.mark.parametrize("gate", ["cz", "iswap", "dcx"])
def test_angles_of_two_gates_and_between_them(gate):
    rng = np.random.default_rng(3)
    angles, rates = zip(*(truth.random_gate_errors(rng) for _ in range(2)), strict=True)
    subject, ideal = truth.rotated_gates(gate, angles, rates), QuantumCircuit(4)
    subject.rzz(-0.015, 1, 2)
    getattr(ideal, gate)([0, 2], [1, 3])
    result = learned(subject, ideal, coherent=True, coupling=[(1, 2)], shots=300_000)
    true = {p + "II": a for p, a in angles[0].items()} | {"II" + p: a for p, a in angles[1].items()}
    true["IZZI"] = -0.015
    assert {angle.pauli for angle in result.angles} == set(true)
    for angle in result.angles:
        assert_near(angle, true[angle.pauli], 7e-3)


def test_rates_leave_out_what_the_angles_explain_and_the_infidelity_does_not():
    angles, rates = {"XY": 0.08, "IZ": -0.05}, {"YI": 2e-3, "ZZ": 1e-3}
    subject = truth.rotated_gates("cz", [angles], [rates])
    result = learned(subject, CZ, coherent=True, shots=300_000)
    assert holds(result, truth.orbit_rates(CZ, rates, result.labels))
    assert result["XY"].high < 0.08**2 / 8
    assert_near(result.gates[0], truth.infidelity(rates, (0, 1), angles), 5e-4)


def test_few_twirls_of_a_rotation_widen_the_interval():
    subject = truth.rotated_gates("cz", [{"ZY": 0.1}], [{"II": 0.0}])
    few, many = (
        learned(subject, CZ, shots=200_000, max_circuits=count).gates[0] for count in (200, 2000)
    )
    assert few.low < np.sin(0.05) ** 2 < few.high
    assert_near(many, np.sin(0.05) ** 2, 1e-3)
    assert few.standard_error > 2 * many.standard_error


def test_distant_errors_are_found_named_and_fitted():
    ideal, rates = truth.ideal_chain(12), truth.chain_rates(12, np.random.default_rng(2))
    hidden = {
        truth.label(12, {0: "Y", 9: "Z"}): 8e-4,
        truth.label(12, {3: "X", 6: "Y", 11: "Z"}): 5e-4,
    }
    subject = truth.noisy(ideal, rates | hidden)
    result = learned(subject, ideal, coupling=truth.chain(12), shots=400_000)
    assert [found.qubits for found in result.correlations] == [(0, 9), (3, 6, 11)]
    for found, (pauli, rate) in zip(result.correlations, hidden.items(), strict=True):
        assert found.pauli == pauli
        assert_near(found, rate, 4e-4)
    assert holds(result, truth.orbit_rates(ideal, rates | hidden, result.labels))
    assert result.plot().axes[0].get_legend() is not None


@pytest.mark.parametrize("fault", [{"leakage": 0.008}, {}])
def test_leakage_fails_the_fit_and_widens_the_intervals(fault):
    rng = np.random.default_rng(4)
    rates = truth.chain_rates(2, rng)
    records = list(truth.decay_records(CZ, rates, rng, shots=600, **fault))
    result = bs.Run.from_records(records, "bits").estimate(errors=True, intended=CZ, **SURE)
    rates |= {p: rates[p] + fault.get("leakage", 0) / 4 for p in ("XI", "YI", "ZI")}
    assert_near(result.gates[0], truth.infidelity(rates, (0, 1)), 3e-4)
    assert (result.fit.p_value < 0.005) == bool(fault) == ("not-exponential" in codes(result))
    assert (result.gates[0].systematic > 1e-4) == bool(fault)


def test_drift_widens_the_intervals_and_is_no_correlation():
    ideal, rng = truth.ideal_chain(4), np.random.default_rng(5)
    rates = {p: r for p, r in truth.chain_rates(4, rng).items() if "II" in (p[:2], p[2:])}
    records = list(truth.decay_records(ideal, rates, rng, drift=0.7))
    result = bs.Run.from_records(records, "bits").estimate(errors=True, intended=ideal, **SURE)
    assert result.correlations == ()
    for gate in result.gates:
        assert_near(gate, truth.infidelity(rates, gate.qubits), 1e-3)


def test_records_in_one_basis_give_decays_and_correlations_and_no_rate(cli, tmp_path):
    rng, lines = np.random.default_rng(6), ["depth,basis,outcome,count"]
    for depth in range(1, 100, 10):
        events = rng.poisson(np.array([2e-3, 3e-3, 1e-3, 1e-3]) * depth, (50_000, 4))
        bits = events @ [[1, 0, 0], [0, 1, 0], [0, 0, 1], [1, 1, 0]]
        outcomes, counts = np.unique(bits % 2, axis=0, return_counts=True)
        lines += [
            f"{depth},ZZZ,{c}{b}{a},{n}" for (a, b, c), n in zip(outcomes, counts, strict=True)
        ]
    (tmp_path / "decays.csv").write_text("\n".join(lines))
    cli("import", "records", "decays.csv", "--format", "qiskit", "-o", "run")
    answer = cli("estimate", "run", "--errors", "--delta", 1e-4, "--json")
    [pair] = answer["correlations"]
    assert pair["qubits"] == [0, 1] and pair["pauli"] is None and pair["low"] < 1e-3 < pair["high"]
    assert {row["value"] for row in answer["estimates"]} == {None}
    for decay, true in zip(answer["decays"], (6e-3, 8e-3, 2e-3), strict=True):
        assert abs(decay["rate"] - true) < 5 * decay["standard_error"] < 1e-3
    assert "Decays:" in cli("estimate", "run")
    assert "unknown" in cli("estimate", "run", "--export", "model.stim", status=2)


def test_failed_gates_are_unknown_and_spare_the_others():
    ideal, rates = truth.ideal_chain(8), truth.chain_rates(8, np.random.default_rng(0))
    subject = truth.noisy(ideal, rates) + stim.Circuit("DEPOLARIZE2(0.9) 2 3\nZ 6")
    result = learned(subject, ideal, coupling=truth.chain(8), epsilon=3e-4)
    assert [gate.value is None for gate in result.gates] == [False, True, False, True]
    assert codes(result) == ["wrong-gate"] and "2-3, 6-7" in result.warnings[0].message
    assert_near(result.gates[0], truth.infidelity(rates, (0, 1)), 3e-4)
    assert_near(result["XIIIIIII"], rates["XIIIIIII"] + rates["XZIIIIII"], 3e-4)


@pytest.mark.parametrize("fault", ["DEPOLARIZE2(0.8) 0 1", "Y 1"])
def test_a_gate_that_is_far_off_is_refused_after_the_pilot(fault):
    with pytest.raises(bs.OutOfReachError, match=r"too noisy to repeat.*learn its matrix"):
        learned(f"CZ 0 1\n{fault}", CZ, epsilon=1e-3)


@pytest.mark.parametrize(
    "limits",
    [
        {"shots": 4000},
        {"queries": 50_000, "max_depth": 7},
        {"shots": 50_000, "max_circuits": 1300, "coherent": True, "max_depth": 20},
        {"epsilon": 1e-3, "max_circuits": 250},
    ],
)
def test_limits_hold_for_the_whole_run(limits):
    question = {"intended": CZ, "errors": True, **limits}
    run = bs.Run.plan("channel", "CZ 0 1\nDEPOLARIZE2(0.004) 0 1", **question, **SURE).execute()
    blocks = list(run._record.blocks)
    spent = {"shots": sum(b.shots.sum() for b in blocks), "queries": run.queries}
    spent |= {"max_depth": max(b.depth for b in blocks), "max_circuits": sum(map(len, blocks))}
    assert all(spent[name] <= limits.get(name, np.inf) for name in spent)
    assert all(spent[name] > 0.9 * limits.get(name, 0) for name in ("shots", "queries"))
    assert_near(run.estimate().gates[0], 0.004, 0.004)


def test_better_gates_are_repeated_more():
    def deepest(error):
        subject = f"CZ 0 1\nDEPOLARIZE2({error}) 0 1"
        run = bs.Run.plan("channel", subject, intended=CZ, errors=True, shots=50_000).execute()
        return run._record.rounds[-1].blocks[-1].depth

    assert 0.3 < 0.03 * deepest(0.03) < 3 and 0.3 < 0.002 * deepest(0.002) < 3


def test_through_files_on_a_chip_with_faults_that_the_simulators_lack():
    """Its pulses turn by 0.02 about Y. The last before a call counts as part of the layer."""
    error = np.kron(damping(0.01), np.eye(4)).reshape((2,) * 8).transpose(0, 2, 1, 3, 4, 6, 5, 7)
    subject = error.reshape(16, 16) @ channel(turn("XY", 0.06) @ turn("IZ", -0.04) @ GATES["cz"])
    limits = {"shots": 400_000, "max_circuits": 1300, "max_depth": 12}
    run = bs.Run.plan("channel", qubits=2, intended=CZ, errors=True, coherent=True, **limits)
    result = Chip().serve(run, lambda _: subject).estimate(**SURE)
    true = {"XY": 0.06, "IZ": -0.04, "YZ": 0.02, "ZY": 0.02}
    for angle in result.angles:
        assert_near(angle, true.get(angle.pauli, 0), 0.025)
    words = ["II", *truth.on(2, (0,)), *truth.on(2, (1,)), *truth.on(2, (0, 1))]
    own = 1 - np.mean([entry(subject @ channel(GATES["cz"]), f"{p} -> {p}") for p in words])
    pulses = 4 * (7e-4 + 4e-4 / 2 + 0.01**2)
    assert_near(result.gates[0], own + pulses, 2.5e-3)


def test_the_pulses_that_prepare_an_input_add_no_angle():
    """They tilt it by 0.02, which four calls would show as 0.005."""
    question = {"errors": True, "coherent": True, "shots": 4e7, "max_depth": 4}
    run = bs.Run.plan("channel", qubits=1, intended="I 0", **question)
    result = Chip().serve(run, lambda _: np.eye(4)).estimate(**SURE)
    for angle, true in zip(result.angles, (0, 0.02, 0), strict=True):
        assert_near(angle, true, 0.005)


def test_the_command_line(cli, tmp_path):
    (tmp_path / "cz.stim").write_text("CZ 0 1 2 3")
    (tmp_path / "real.stim").write_text("CZ 0 1 2 3\nE(0.003) Y1 Z2")
    (tmp_path / "chip.txt").write_text("0 1\n1 2\n2 3\n")
    question = "--intended", "cz.stim", "--errors", "--coupling", "chip.txt", "--epsilon", 3e-4
    answer = cli("learn", "channel", "real.stim", *question, "--delta", 1e-4, "-o", "run", "--json")
    [row] = [row for row in answer["estimates"] if "IYZI" in row["orbit"]]
    assert row["orbit"] == ["IYZI", "ZYZI"] and row["low"] < 0.00301 < row["high"]
    assert row["standard_error"] < 1e-4 and answer["correlations"] == []
    assert [gate["qubits"] for gate in answer["gates"]] == [[0, 1], [2, 3]]
    assert cli("estimate", "run", "--errors", "--export", "m.stim", "--json") == answer
    assert "E[split=local]" in (tmp_path / "m.stim").read_text()
    cli("report", "run", "-o", "run.html")
    assert "IYZI + ZYZI" in (tmp_path / "run.html").read_text()
    assert "no single entry" in cli("estimate", "run", "--diagonal", status=2)
    (tmp_path / "cx.stim").write_text("CX 0 1 2 3")
    assert "another" in cli("estimate", "run", "--errors", "--intended", "cx.stim", status=2)
    budget = cli("budget", "channel", "--qubits", 4, *question, "--json")
    assert budget["auto"] == "repeats" and budget["bounds"] == []


def test_a_look_at_an_unfinished_run_holds():
    run = bs.Run.plan("channel", "CZ 0 1\nY_ERROR(0.01) 1", intended=CZ, errors=True, epsilon=1e-4)
    with pytest.raises(bs.InputError, match="two depths"):
        run.estimate()
    run.submit(bs.Simulator(**SPAM))
    result = run.estimate(**SURE)
    assert_near(result.gates[0], 0.01, 0.008)
    assert "accuracy-not-reached" in codes(result)


def fidelity_run(subject, ideal=CZ, **question):
    chip = bs.Simulator(one_qubit_error=5e-4, **SPAM)
    return bs.Run.plan("channel", subject, intended=ideal, **SURE, **question).execute(chip)


def test_a_fidelity_is_by_repeats_and_leaves_out_the_twirls_errors():
    run = fidelity_run("CZ 0 1\nDEPOLARIZE2(0.004) 0 1", epsilon=4e-4)
    result = run.estimate()
    assert result.method == "repeats" and sum(b.shots.sum() for b in run._record.blocks) < 3e5
    assert abs(result.process_fidelity.value - 0.996) < 4e-4
    assert_near(result.average_gate_fidelity, 1 - 0.004 * 4 / 5, 4e-4)
    assert_near(run.estimate(errors=True).gates[0], 0.004 + 4 * 5e-4, 1e-3)


@pytest.mark.parametrize(("fault", "true"), [("DEPOLARIZE2(0.4) 0 1", 0.6), ("Z 0", 0)])
def test_a_poor_gates_fidelity_is_from_one_call_on_the_same_qubits(fault, true):
    run = fidelity_run(f"CZ 0 1\n{fault}", epsilon=0.04)
    assert {block.wires for block in run._record.blocks} == {2}
    assert run.rounds[-1]["method"] == "prepare-measure"
    assert_near(run.estimate().fidelity, true, 0.04)


def test_a_subject_that_cannot_be_repeated_is_called_once():
    run = fidelity_run("CZ 0 1\nDEPOLARIZE2(0.02) 0 1", epsilon=0.05, max_depth=1)
    assert max(block.queries_per_shot for block in run._record.blocks) == 1


def test_a_lab_serves_the_run_from_data_alone(cli, tmp_path):
    (tmp_path / "layer.stim").write_text("ISWAP 0 1")
    question = "--intended", "layer.stim", "--errors", "--shots", 8000, "--max-depth", 8
    cli("plan", "channel", "--qubits", 2, *question, "-o", "run")
    subject = stim.Circuit("ISWAP 0 1\nY_ERROR(0.02) 1")
    starts = {"0": "I", "1": "X", "+": "H", "-": "SQRT_Y_DAG", "r": "SQRT_X_DAG", "l": "SQRT_X"}
    while circuits := cli("pending", "run", "--json")["circuits"]:
        results = {}
        for data in circuits:
            circuit = stim.Circuit(f"{starts[data['input'][0]]} 0\n{starts[data['input'][1]]} 1")
            for call, (first, second) in enumerate(data["twirl"]):
                circuit += subject * (call > 0) + stim.Circuit(f"{first} 0\n{second} 1")
            circuit += stim.Circuit(f"M{data['basis'][0]} 0\nM{data['basis'][1]} 1")
            results[data["id"]] = circuit.compile_sampler().sample(data["shots"])
        bs.Run.open("run").add(results, "bits", again=True)
    result = bs.Run.open("run").estimate(**SURE)
    assert_near(result["IY"], 0.0204, 0.012)
    result.to_csv("rates.csv")
    assert "IY XZ" in (tmp_path / "rates.csv").read_text()


def test_a_strong_correlation_in_one_basis():
    flips = {depth: round(5000 * -np.expm1(-0.02 * depth)) for depth in (0, 10, 30)}
    records = [
        {"basis": "ZZ", "depth": depth, "counts": {"00": 10_000 - count, "11": count}}
        for depth, count in flips.items()
    ]
    [found] = bs.Run.from_records(records * 5, "bits").estimate(errors=True).correlations
    assert found.value == pytest.approx(0.01, rel=0.01)


@pytest.mark.parametrize("size", [0.7, 0.9])
def test_a_large_angle_about_an_axis_that_the_layer_moves(size):
    subject = QuantumCircuit(1)
    subject.h(0)
    subject.rx(size, 0)
    result = learned(subject, "H 0", coherent=True, shots=10**6)
    assert_near(result.angles[0], size, 0.03)


def test_twirls_that_differ_much_take_more_circuits_and_not_ever_more_shots():
    subject = QuantumCircuit(1)
    subject.h(0)
    subject.ry(0.3, 0)
    run = bs.Run.plan(
        "channel", subject, intended="H 0", errors=True, epsilon=3e-3, **SURE
    ).execute()
    assert_near(run.estimate().gates[0], np.sin(0.15) ** 2, 3e-3)
    assert run.queries < 1e8
    with pytest.raises(bs.OutOfReachError, match=r"more circuits.*coherent"):
        learned(subject, "H 0", epsilon=1e-4)
