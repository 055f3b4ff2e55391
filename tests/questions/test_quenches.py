"""Hamiltonians without ancillas: searches, clocks, long times, models and dissipators."""

import json
import re
from pathlib import Path

import models
import numpy as np
import pytest
from chip import Chip, evolution, pauli
from qiskit.quantum_info import SparsePauliOp
from quench_truth import evolver, product_state, result_of
from truth import assert_near

import bellscope as bs

SURE = {"delta": 1e-4, "seed": 1}
TERMS = {"XYI": 0.8, "IZY": -0.5, "YII": 0.3, "IIZ": -0.6}
SPECTRAL = {"XYI": 0.8, "ZXI": -0.5, "IIY": 0.3, "YZY": -0.65}
"""They commute, so each moves the energies in its own way."""
PAIR = {"XY": 0.7, "IZ": -0.4}
READOUT = {"readout_error": (0.01, 0.02)}
LOWER = (pauli("X") + 1j * pauli("Y")) / 2


def assert_learned(result, terms, epsilon):
    for label, row in zip(result.labels, result, strict=True):
        assert_near(row, terms.get(label, 0), epsilon)
    assert set(terms) <= set(result.labels)
    assert result.warnings == ()


def times_of(run):
    return {block.time for block in run._record.blocks if block.time}


@pytest.mark.parametrize(("qubits", "epsilon"), [(5, 0.04), (11, 0.15)])
def test_a_search_finds_a_distant_term_with_few_circuits_and_no_two_qubit_gate(qubits, epsilon):
    terms = {models.spelled(qubits, {k: "Y", k + 1: "Z"}): 0.6 for k in range(0, qubits - 1, 2)}
    terms |= {models.spelled(qubits, {k: "X"}): -0.5 for k in range(0, qubits, 3)}
    terms[models.spelled(qubits, {0: "X", qubits - 1: "Y"})] = 0.35
    question = {"epsilon": epsilon, "max_weight": 2, "no_ancillas": True, "decay": False, **SURE}
    run = bs.Run.plan("hamiltonian", terms, **question)
    for text in (circuit.to_qasm2() for circuit in run.pending()):
        assert f"qreg q[{qubits}];" in text and "cx" not in text and text.count("evolve(") <= 2
    result = run.execute(bs.Simulator(seed=1, init_error=0.01, **READOUT)).estimate()
    assert_learned(result, terms, epsilon)
    assert result.unlisted_bound <= epsilon and "weight 2" in result.scope
    assert sum(round_["circuits"] for round_ in run.rounds) <= 1000


def test_a_term_beyond_the_searched_weight_is_reported():
    terms = TERMS | {"YXZ": 0.2}
    result = bs.learn_hamiltonian(terms, epsilon=0.03, max_weight=2, no_ancillas=True, **SURE)
    assert result.fit.suspect == "YXZ" and [c.code for c in result.warnings] == ["poor-fit"]
    for label, size in TERMS.items():
        assert_near(result[label], size, 0.03)


def test_the_intervals_hold_on_a_chip_that_is_worse_than_the_fit_assumes():
    run = bs.Run.plan("hamiltonian", qubits=2, norm_bound=2, epsilon=0.01, no_ancillas=True, **SURE)
    jumps = [0.15 * np.kron(LOWER, np.eye(2))]
    result = Chip().serve(run, evolution(PAIR, jumps)).estimate()
    assert_learned(result, PAIR, 0.01)
    assert result.decay[0].low <= 0.15**2 <= result.decay[0].high < 2 * 0.15**2


@pytest.mark.parametrize("listed", [None, list(TERMS)])
def test_auto_takes_the_method_that_is_really_cheaper(listed):
    costs = {
        method: bs.learn_hamiltonian(TERMS, listed, epsilon=0.02, method=method, **SURE).queries
        for method in ("auto", "prepare-measure", "interference")
    }
    assert costs["auto"] <= 1.5 * min(costs.values())


@pytest.mark.parametrize(("terms", "listed"), [({"Z": 1.0}, None), (SPECTRAL, list(SPECTRAL))])
def test_long_times_make_a_hundred_times_the_precision_cost_little_more(terms, listed):
    backend = bs.Simulator(**READOUT)
    result = bs.learn_hamiltonian(terms, listed, epsilon=1e-4, backend=backend, **SURE)
    for label, size in terms.items():
        assert_near(result[label], size, 1e-4)
    # At short times this would take 1e9 queries.
    assert result.queries < 1e6
    loose = [c.code for c in result.warnings] == ["unlisted-above-epsilon"]
    assert loose == (listed is None)


def test_long_times_end_at_the_coherence_time():
    terms = {"ZIIII": 0.9, "IZIII": -0.4, "IIZII": 0.6, "IIIZI": 0.2, "IIIIZ": -0.7, "ZZIII": 0.01}
    backend = bs.Simulator(damping=0.004, dephasing=0.002, seed=1)
    run = bs.Run.plan(
        "hamiltonian", terms, list(terms), epsilon=1e-3, calibrate=False, decay=True, **SURE
    )
    result = run.execute(backend).estimate()
    assert_learned(result, terms, 1e-3)
    assert 20 < max(times_of(run)) < 500 and result.queries < 2e5
    for row in result.decay:
        assert row.low <= {"damping": 0.004, "dephasing": 0.002}.get(row.rate, 0) <= row.high


@pytest.mark.parametrize("method", ["prepare-measure", "interference", "chebyshev"])
@pytest.mark.parametrize("unit", [1, 1e7])
def test_every_method_keeps_to_the_clock_in_any_unit(method, unit):
    terms = {label: size * unit for label, size in PAIR.items()}
    clock = {"min_time": 0.06 / unit, "max_time": 0.7 / unit, "time_step": 0.04 / unit}
    accuracy = {"queries": 10**6} if method == "chebyshev" else {"epsilon": 0.05 * unit}
    run = bs.Run.plan(
        "hamiltonian",
        terms,
        list(terms),
        method=method,
        calibrate=False,
        **accuracy,
        **clock,
        **SURE,
    )
    result, steps = run.execute().estimate(), np.array(list(times_of(run))) * unit / 0.04
    assert np.allclose(steps, steps.round()) and steps.min() > 1.9 and steps.max() < 17.1
    for label, size in terms.items():
        assert_near(result[label], size, (0.5 if method == "chebyshev" else 0.05) * unit)


@pytest.mark.parametrize("method", ["auto", "prepare-measure", "interference", "chebyshev"])
def test_a_shortest_time_that_is_too_long_is_refused_before_any_shot(cli, method):
    question = "hamiltonian --qubits 2 --norm-bound 50 --queries 1e5 --min-time 0.1"
    message = cli("plan", *question.split(), "--method", method, "-o", "run", status=2)
    assert "too long to tell terms apart" in message and not Path("run").exists()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"min_time": 0.11, "max_time": 0.19, "time_step": 0.1}, "no time fits"),
        ({"time_step": -1}, "positive time"),
        ({"max_weight": 0}, "from 1 up"),
        ({"no_ancillas": True, "method": "interference"}, "takes ancillas"),
        ({"dissipators": 1, "decay": False}, "cannot be turned off"),
        ({"coupling": [(0, 1)]}, "goes with `dissipators`"),
        ({"terms": ["XY"], "model": {"a": "XY"}}, "does not go with"),
        ({"terms": ["XX + YY", "ZI"]}, "term 1 is a sum"),
        ({"terms": [SparsePauliOp(["XX", "YY"]), SparsePauliOp("ZI")]}, "term 1 is a sum"),
        ({"terms": "ZI\nX0 X1 + Y0 Y1\n"}, "line 2 is a sum"),
    ],
)
def test_a_question_that_makes_no_sense_is_refused(options, message):
    with pytest.raises(bs.InputError, match=message):
        bs.learn_hamiltonian(PAIR, epsilon=0.1, **options)


def test_a_lab_reports_the_times_that_it_really_used(tmp_path):
    """Its clock runs fast, and jitters."""
    question = {"norm_bound": 1.5, "epsilon": 0.01, "decay": False, "path": tmp_path, **SURE}
    run = bs.Run.plan("hamiltonian", None, list(PAIR), qubits=2, no_ancillas=True, **question)
    rng, evolve, spent = np.random.default_rng(), evolver(PAIR), 0.0
    while circuits := run.pending():
        times = [c.time * rng.choice([1.1, 1.2]) for c in circuits]
        pairs = list(zip(circuits, times, strict=True))
        results = {c.id: {"time": t, "counts": result_of(c, evolve, rng, t)} for c, t in pairs}
        run.add(results, "bits", again=True)
        spent += sum(c.shots * t for c, t in pairs)
    result = bs.Run.open(tmp_path).estimate()
    assert_learned(result, PAIR, 0.01)
    assert result.evolution_time == pytest.approx(spent)


@pytest.mark.parametrize("method", ["interference", "chebyshev"])
def test_with_ancillas_a_lab_reports_one_time_for_each_planned_one(method):
    question = {"norm_bound": 1, "queries": 10**6, "calibrate": False, "method": method, **SURE}
    run = bs.Run.plan("hamiltonian", None, ["Y"], qubits=1, **question)
    channel, rng = evolution({"Y": 0.6}), np.random.default_rng()
    while circuits := run.pending():
        texts, shots = [c.to_qasm2() for c in circuits], [c.shots for c in circuits]
        known = times_of(run) - {c.time for c in circuits} if method == "chebyshev" else set()
        is_new = len(run.rounds) == 1 or method == "interference"
        factor = 1.3 if is_new and not known else 1.0
        results = Chip(0).results(texts, shots, lambda time, f=factor: channel(f * time), rng)
        pairs = zip(circuits, results, strict=True)
        run.add(
            {c.id: {"time": factor * c.time, "counts": r} for c, r in pairs}, "bits", again=True
        )
    assert_near(run.estimate()[0], 0.6, 0.12)


def test_a_reported_time_that_cannot_be_used_is_refused(cli):
    question = "hamiltonian --qubits 1 --norm-bound 1 --epsilon 0.1 --method interference"
    cli("plan", *question.split(), "-o", "run")
    circuits = cli("pending", "run", "--json")["circuits"]
    time = max(c["time"] for c in circuits)
    idle = next(c for c in circuits if not c["time"])
    first, second, *_ = (c for c in circuits if c["time"] == time)
    for circuit in (idle, first, second):
        Path(f"{circuit['id']}.json").write_text(json.dumps({"01": circuit["shots"]}))

    def add(circuit, *options, status=0):
        return cli(
            "add", "run", f"{circuit['id']}.json", "--format", "bits", *options, status=status
        )

    assert "no evolution" in add(idle, "--time", 1, status=2)
    assert "same unit" in add(first, "--time", 1000 * time, status=2)
    add(first, "--time", 1.1 * time)
    assert "share one time" in add(second, "--time", 1.2 * time, status=2)
    add(second, "--time", 1.1 * time)


def test_a_model_ties_its_terms_and_is_stored(cli):
    Path("h.txt").write_text("0.7 XXI\n0.7 YYI\n0.35 IXX\n0.35 IYY\n-0.4 ZII\n0.4 IIZ\n")
    Path("model.txt").write_text("J: XXI + YYI + 0.5 IXX + 0.5 IYY\ntilt: Z0 - Z2\nstray: Y1\n")
    question = "--epsilon 0.01 --delta 1e-4 --seed 1 --readout-error 0.01,0.02 --json"
    answer = cli(
        "learn", "hamiltonian", "h.txt", "--model", "model.txt", *question.split(), "-o", "run"
    )
    rows, covariance = answer["parameters"], np.array(answer["covariance"])
    assert [row["name"] for row in rows] == ["J", "tilt", "stray"] and answer["warnings"] == []
    for row, true in zip(rows, [0.7, -0.4, 0], strict=True):
        assert row["low"] <= true <= row["high"] <= row["low"] + 0.02
    assert np.sqrt(np.diag(covariance)) == pytest.approx([row["standard_error"] for row in rows])
    assert np.linalg.eigvalsh(covariance).min() > 0
    assert cli("estimate", "run", "--json")["parameters"][0] == pytest.approx(rows[0], abs=1e-3)
    Path("wrong.txt").write_text("J: XXI + YYI + 0.45 IXX + 0.45 IYY\ntilt: Z0 - Z2\n")
    wrong = cli("estimate", "run", "--model", "wrong.txt", "--json")
    assert "poor-fit" in [warning["code"] for warning in wrong["warnings"]]


def test_a_function_gives_a_power_law_and_positions():
    def ions(strength=1.0, alpha=1.0, shifts=(0.0, 0.0)):
        places = np.array([0, 1, 2 + shifts[0], 3 + shifts[1]])
        return {f"X{k}": 0.5 * strength for k in range(4)} | {
            f"Z{j} Z{k}": strength / (places[k] - places[j]) ** alpha
            for k in range(4)
            for j in range(k)
        }

    true = {"strength": 0.8, "alpha": 1.4, "shifts[0]": 0.1, "shifts[1]": -0.05}
    result = bs.learn_hamiltonian(ions(0.8, 1.4, (0.1, -0.05)), model=ions, epsilon=0.01, **SURE)
    assert [row.name for row in result.parameters] == list(true) and result.warnings == ()
    for name, value in true.items():
        assert_near(result.parameter(name), value, 0.01)


@pytest.mark.parametrize("collective", [False, True])
def test_collective_dephasing_is_told_from_independent_dephasing(collective):
    jumps = ["0.2 Z0 + 0.2 Z1"] if collective else ["0.2 Z0", "0.2 Z1"]
    backend = bs.Simulator(jumps=jumps, **READOUT)
    result = bs.learn_hamiltonian(PAIR, dissipators=1, epsilon=0.01, backend=backend, **SURE)
    assert_learned(result, PAIR, 0.01)
    true = {("ZI", "ZI"): 0.04, ("IZ", "IZ"): 0.04, ("ZI", "IZ"): 0.04 * collective}
    assert len(result.dissipators) == 21
    for row in result.dissipators:
        assert_near(row, true.get(row.paulis, 0), 0.01)
        assert_near(row.imaginary, 0, 0.01)
    assert len(result.to_operators()[1]) == len(jumps)


@pytest.fixture(scope="module")
def open_system(tmp_path_factory):
    """A complex jump operator of weight 2, on a chip that shares no code with bellscope."""
    jump, folder = 0.2 * pauli("ZZ") + 0.15j * pauli("YI"), tmp_path_factory.mktemp("run")
    question = {"norm_bound": 2, "epsilon": 0.01, "dissipators": 2, "path": folder, **SURE}
    run = bs.Run.plan("hamiltonian", qubits=2, **question)
    return Chip(0.5).serve(run, evolution(PAIR, [jump])), jump


def test_the_matrix_of_a_jump_operator_is_learned_with_its_phases(open_system):
    result = open_system[0].estimate()
    assert_learned(result, PAIR, 0.01)
    assert_near(result.dissipator("ZZ"), 0.04, 0.01)
    # c(P,Q) is P's coefficient times the conjugate of Q's.
    assert_near(result.dissipator("YI", "ZZ").imaginary, 0.03, 0.01)
    assert_near(result.dissipator("ZZ", "YI").imaginary, -0.03, 0.01)


def test_qutip_evolves_the_exported_operators_as_the_prediction_says(open_system):
    import qutip

    run, jump = open_system
    result, observable = run.estimate(), pauli("YZ") + 0.5 * pauli("XI")
    true = np.trace(observable @ evolver(PAIR, [jump])(product_state("r1"), 4.0)).real
    predicted = result.predict({"YZ": 1, "XI": 0.5}, "r1", 4.0)
    assert_near(predicted, true, 0.08)
    hamiltonian, jumps = result.to_qutip()
    start = qutip.Qobj(product_state("r1"), dims=hamiltonian.dims)
    later = qutip.mesolve(hamiltonian, start, [0, 4.0], c_ops=jumps).states[-1].full()
    assert np.trace(observable @ later).real == pytest.approx(true, abs=0.08)


def test_the_command_line_exports_and_predicts(open_system, cli):
    run, jump = open_system
    rows = cli("estimate", run.path, "--export", "model.npz", "--json")["dissipators"]
    assert rows[0]["paulis"] == ["ZZ", "ZZ"] and rows[0]["imaginary"]["value"] == 0
    stored = np.load("model.npz")
    assert np.abs(stored["H"] - 0.7 * pauli("XY") + 0.4 * pauli("IZ")).max() < 0.03
    assert np.abs(stored["jumps"][0] - jump).max() < 0.06
    cli("estimate", run.path, "--export", "model.json")
    assert json.loads(Path("model.json").read_text())["jumps"][0]["YI"][1] == pytest.approx(
        0.15, abs=0.03
    )
    assert "exists" in cli("estimate", run.path, "--export", "model.json", status=2)
    Path("o.txt").write_text("1 ZZ\n")
    asked = "predict", run.path, "--observable", "o.txt", "--input-state", "0+", "--time", 0
    assert re.match(r"Prediction: -?0\.00", cli(*asked))


def test_a_prediction_on_many_qubits_follows_the_series():
    terms = {models.spelled(11, {k: "Y"}): 0.5 for k in range(11)} | {"ZZ" + "I" * 9: 0.4}
    result = bs.learn_hamiltonian(terms, list(terms), queries=20_000, no_ancillas=True, **SURE)
    small = evolver({"YI": 0.5, "IY": 0.5, "ZZ": 0.4})(product_state("0r"), 0.8)
    true = np.trace(pauli("XZ") @ small).real
    assert_near(result.predict("X0 Z1", "0r" + "0" * 9, 0.8), true, 0.15)
    assert result.queries == 20_000
    with pytest.raises(bs.OutOfReachError, match="Export"):
        result.predict("X0 Z1", "0" * 11, 50)


def test_a_term_that_turns_full_circle_in_the_shortest_time_is_not_taken_for_a_slow_one():
    terms = {"XIIII": 3.0, "IZIII": 0.2, "IIZZI": 0.15}
    question = {"norm_bound": 3.5, "min_time": 0.85, "epsilon": 0.05, **SURE}
    row = bs.learn_hamiltonian(terms, list(terms), no_ancillas=True, **question)["XIIII"]
    assert row.low <= 3 <= row.high


def test_a_csv_file_has_the_parameters_and_the_dissipators(tmp_path):
    result = bs.learn_hamiltonian(PAIR, model={"a": PAIR}, dissipators=1, queries=5000, **SURE)
    result.to_csv(tmp_path / "answer.csv")
    names = [line.split(",")[0] for line in (tmp_path / "answer.csv").read_text().splitlines()]
    assert {"parameter a", "Re c(ZI IZ)", "Im c(ZI IZ)", "XY"} <= set(names)
