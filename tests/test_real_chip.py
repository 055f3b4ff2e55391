"""Each fault of a real chip, in the case where it does most harm.

With delta = 1e-4 a sound interval misses in no run, and each fault is far larger than the noise.
"""

import json
from pathlib import Path

import cirq
import models
import numpy as np
import pytest
import stim
from chip import GATES, I2, Chip, channel, damping, entry, errors, evolution, pauli, turn
from truth import assert_near, assert_within, holds

import bellscope as bs

SURE = {"delta": 1e-4, "seed": 1}
CZ = stim.Circuit("CZ 0 1")
NOISY_CZ, CZ_KEEPS = CZ + stim.Circuit("DEPOLARIZE2(0.05) 0 1"), 1 - 0.05 * 16 / 15
USUAL = {"init_error": 0.01, "gate_error": 0.003, "one_qubit_error": 0.0005}
USUAL |= {"readout_error": (0.01, 0.02)}


def ghz(qubits, error=0.0):
    gates = (f"CX {k} {k + 1}\nDEPOLARIZE2({error}) {k} {k + 1}" for k in range(qubits - 1))
    return stim.Circuit("\n".join(["H 0", *gates])) if error else ghz(qubits, 1).without_noise()


def ghz_stabilizers(qubits, error, start):
    """Each one's value: it is pulled back through the gates to Zs on the qubits as they start."""
    values = []
    for bits in np.ndindex((2,) * qubits):
        string = stim.PauliString([3 * bit for bit in bits]).after(stim.Circuit("H 0"))
        value = (1 - 2 * start) ** sum(bits)
        for k in range(qubits - 1):
            string = string.after(stim.Circuit(f"CX {k} {k + 1}"))
            value *= 1 - error * 16 / 15 * bool(string[k] or string[k + 1])
        values.append(value)
    return np.array(values)


def codes(result):
    return [own.code for own in result.systematics]


def test_a_states_preparation_error_is_not_divided_out():
    chip = bs.Simulator(init_error=0.01)
    result = bs.learn_state(ghz(8, 0.02), intended=ghz(8), epsilon=0.02, backend=chip, **SURE)
    assert_near(result.total, ghz_stabilizers(8, 0.02, 0.01).mean(), 0.02)


def test_the_interval_stays_useful_and_says_how_to_narrow_it():
    question = {"epsilon": 0.02, "backend": bs.Simulator(**USUAL), **SURE}
    true = ghz_stabilizers(8, 0.003, 0.01)[128]
    result = bs.learn_state(ghz(8, 0.003), ["X" * 8], **question)
    assert_near(result[0], true, 0.02)
    assert result[0].high - result[0].low <= 0.14
    assert result[0].systematic > 0.02 and "preparation" in codes(result)
    assert "`preparation_error`" in result.table() and "systematic" in result.table()
    stated = bs.learn_state(ghz(8, 0.003), ["X" * 8], preparation_error=0.01, **question)
    assert_near(stated[0], true, 0.02)
    assert (stated[0].systematic, codes(stated)) == (0, [])


@pytest.mark.parametrize("method", ["direct", "prepare-measure", "two-copy", "shadows"])
def test_a_channel_is_learned_without_its_preparation_error(method):
    epsilon = 0.1 if method == "two-copy" else 0.01
    question = {"epsilon": epsilon, "method": method, "backend": bs.Simulator(init_error=0.02)}
    result = bs.learn_channel(NOISY_CZ, ["XI -> XZ", "XZ -> XI"], **question, **SURE)
    assert_within(result, np.full(2, CZ_KEEPS), epsilon)
    assert result.columns.systematic.max() < 0.05


def serve_stim(run, change):
    """`change` takes a circuit's Stim text and how much of the round has run before it."""
    rng = np.random.default_rng(0)
    while circuits := run.pending():
        done, results = np.cumsum([circuit.shots for circuit in circuits]), {}
        for circuit, late in zip(circuits, done / done[-1], strict=True):
            noisy = stim.Circuit(change(str(circuit.to_stim()), late))
            sampler = noisy.compile_sampler(seed=int(rng.integers(2**62)))
            results[circuit.id] = sampler.sample(circuit.shots)
        run.add(results, "bits", again=True)
    return run.estimate()


@pytest.mark.parametrize("drift", [lambda late: 0.01 * late, lambda late: 0.005 * (late > 0.3)])
def test_pending_spreads_the_data_among_their_calibration(drift):
    run = bs.Run.plan("state", ghz(8, 0.01), ["X" * 8], epsilon=0.02, **SURE)
    result = serve_stim(run, lambda text, late: text.replace("M ", f"M({0.015 + drift(late)}) "))
    assert_within(result, ghz_stabilizers(8, 0.01, 0)[[128]], 0.02)


def test_a_tilted_readout_leaks_no_other_pauli():
    chip = bs.Simulator(readout_tilt=0.05)
    result = bs.learn_state(ghz(4), ["YXXX", "XXXZ"], epsilon=0.015, backend=chip, **SURE)
    assert_within(result, np.zeros(2), 0.015)


@pytest.mark.parametrize("noisy", [{"H"}, {"H", "I", "S", "Z", "S_DAG"}])
def test_data_and_calibration_pass_through_the_same_pulses(noisy):
    def with_errors(text, _):
        subject, _, rest = text.partition("TICK")
        lines = [line.partition(" ") for line in rest.splitlines()]
        own = (f"{n} {on}" + f"\nDEPOLARIZE1(0.001) {on}" * (n in noisy) for n, _, on in lines)
        return "\n".join([subject, *own])

    run = bs.Run.plan(
        "state", ghz(40, 0.003), ["X" * 40], epsilon=0.02, preparation_error=0, **SURE
    )
    assert_within(serve_stim(run, with_errors), np.array([(1 - 0.003 * 16 / 15) ** 39]), 0.02)


@pytest.mark.parametrize("equal_copies", [False, True])
def test_registers_that_differ_hide_no_pauli(equal_copies):
    bell = GATES["cx"] @ np.kron(GATES["h"], I2)
    first, second = (channel(turn(label, 0.4) @ bell) for label in ("IX", "IY"))
    run = bs.Run.plan("state", qubits=2, above=0.3, equal_copies=equal_copies, **SURE)
    result = Chip(0, second).serve(run, lambda _: first).estimate()
    true = Chip(0).expectation(first, "ZY")
    assert abs(true) > 0.38 and result.details["unlisted_bound"] <= 1.1 * 0.3
    # The promise is wrong here, and the shorter circuit then misses the Pauli.
    assert ("ZY" in result.labels) != equal_copies
    assert equal_copies or result["ZY"].low <= true <= result["ZY"].high


def test_a_search_stays_near_its_threshold_on_a_usual_chip():
    result = bs.learn_state(ghz(5), above=0.25, backend=bs.Simulator(**USUAL), seed=1)
    assert len(result) == 31
    assert result.details["unlisted_bound"] <= 1.25 * 0.25


@pytest.mark.parametrize(("qubits", "subsystem"), [(3, [1]), (3, [0, 1, 2]), (7, range(7))])
def test_purity_allows_for_how_the_copies_differ(qubits, subsystem):
    run = bs.Run.plan("state", ghz(qubits), ["X0"], queries=4e5, method="two-copy", **SURE)
    found = run.execute(bs.Simulator(**USUAL, correlated_readout=0.002, seed=1)).properties(
        subsystem
    )
    true = np.mean(ghz_stabilizers(qubits, 0, 0.01) ** 2) if len(subsystem) > 1 else 0.5
    assert found["purity"].low <= true <= found["purity"].high < found["purity"].low + 0.1 * qubits
    assert "copies" in codes(found)


def test_reference_qubits_that_decay_while_they_wait_are_calibrated():
    chip = bs.Simulator(idle_error=0.05)
    result = bs.learn_channel(
        NOISY_CZ, ["XX -> YY", "ZI -> ZI"], epsilon=0.02, backend=chip, **SURE
    )
    assert_within(result, np.full(2, CZ_KEEPS), 0.02)


def assert_terms(result, terms, epsilon):
    for label, row in zip(result.labels, result, strict=True):
        assert_near(row, terms.get(label, 0), epsilon)
    unlisted = [abs(size) for label, size in terms.items() if label not in result.labels]
    assert max(unlisted, default=0) <= result.details["unlisted_bound"]


@pytest.mark.parametrize("seed", [1, 2])
def test_a_term_that_products_of_others_cancel_is_found(seed):
    terms = models.ising(7) | {models.spelled(7, {k: "Z", k + 3: "Z"}): 0.042 for k in range(4)}
    result = bs.learn_hamiltonian(terms, epsilon=0.03, delta=1e-3, seed=seed)
    assert_terms(result, terms, 0.03)
    assert result.details["unlisted_bound"] <= 0.03


LOWER = (pauli("X") + 1j * pauli("Y")) / 2
JUMPS = {
    "ZZ": pauli("ZZI"),
    "collective": pauli("ZII") + pauli("IZI"),
    "hopping": 1.5 * np.kron(np.kron(LOWER, LOWER.conj().T), I2),
}


@pytest.mark.parametrize(("jump", "known"), [("ZZ", True), *((name, False) for name in JUMPS)])
def test_joint_noise_passes_for_no_term(jump, known):
    terms, options = models.ising(3), {"norm_bound": 4, "calibrate": False, "decay": True}
    rows = [*terms, "YZI"] if known else None
    run = bs.Run.plan("hamiltonian", None, rows, qubits=3, epsilon=0.015, **options, **SURE)
    result = Chip(0).serve(run, evolution(terms, [0.05**0.5 * JUMPS[jump]])).estimate()
    assert_terms(result, terms, 0.015)
    assert result.warnings == () and not result.columns.systematic.any()
    assert jump != "ZZ" or result.details["joint_decay"] == ["ZZI"]


@pytest.mark.parametrize("bound", [15, 0.5])
def test_a_low_norm_bound_aliases_nothing_without_reference_qubits(bound):
    terms = models.rydberg(4)
    result = bs.learn_hamiltonian(terms, list(terms), epsilon=1, norm_bound=bound, **SURE)
    assert result.method == "prepare-measure"
    assert_terms(result, terms, 1)
    assert [caveat.code for caveat in result.warnings] == ["norm-bound"]


def test_interpolation_allows_for_a_norm_that_the_shots_show():
    options = {"method": "chebyshev", "queries": 10**6, "degree": 3, "norm_bound": 0.3}
    row = bs.learn_hamiltonian({"XY": 0.8}, ["XY"], **options, **SURE)[0]
    assert row.low <= 0.8 <= row.high


def test_answers_hold_however_often_an_unfinished_run_is_looked_at():
    from scipy.stats import binom

    rng, missed = np.random.default_rng(0), 0
    for _ in range(60):
        run, rows = (
            bs.Run.plan("state", None, ["Z"], qubits=1, queries=2500, calibrate=False, delta=0.2),
            [],
        )
        for ones in rng.binomial(100, 0.3, 25).tolist():
            run.add({run.pending()[0].id: {"0": 100 - ones, "1": ones}}, "bits", again=True)
            rows.append(run.estimate()[0])
        missed += not all(row.low <= 0.4 <= row.high for row in rows)
    assert missed <= binom.isf(1e-3, 60, 0.2)
    # The last look is as narrow as if it had been the only one.
    assert rows[-1].high - rows[-1].low < 2.2 * 1.29 * rows[-1].standard_error


def test_cirqs_compiler_leaves_the_calibrations_whole():
    def gates(circuit):
        return [
            sum(len(op.qubits) == size and cirq.has_unitary(op) for op in circuit.all_operations())
            for size in (1, 2)
        ]

    run = bs.Run.plan("channel", CZ, "diagonal", epsilon=0.05, method="pauli", seed=1)
    kinds = {(c.queries > 0, c.to_qiskit().num_nonlocal_gates()): c for c in run.pending()}
    for (_, wanted), circuit in kinds.items():
        compiled = cirq.optimize_for_target_gateset(
            circuit.to_cirq(), gateset=cirq.CZTargetGateset(), max_num_passes=2
        )
        assert gates(compiled)[1] == wanted
        stored = cirq.read_json(json_text=cirq.to_json(compiled))
        assert cirq.Simulator().run(stored).measurements["m"].shape == (1, 4)
        assert "barrier" in cirq.qasm(compiled)
        cirq.CliffordSimulator().run(circuit.to_cirq())


def test_qiskits_compiler_leaves_the_calibrations_whole():
    from qiskit import transpile

    run = bs.Run.plan("channel", CZ, ["XI -> XZ"], epsilon=0.2, method="two-copy", seed=1)
    for circuit in run.pending()[::7]:
        written = circuit.to_qiskit()
        compiled = transpile(written, basis_gates=["rz", "sx", "cx"], optimization_level=3)
        assert compiled.count_ops().get("cx") == written.count_ops().get("cx")
        assert compiled.count_ops()["sx"] >= 2 * written.num_qubits


@pytest.mark.parametrize("calibrate", [False, True])
def test_error_rates_are_those_that_follow_the_intended_gate(calibrate):
    noisy = CZ + stim.Circuit("E(0.03) Y0\nELSE_CORRELATED_ERROR(0.01) X0 Z1")
    question = {"intended": CZ, "epsilon": 0.01, "calibrate": calibrate, **SURE}
    result = bs.learn_channel(noisy, "diagonal", **question)
    true = {"II": 0.97 * 0.99, "YI": 0.03, "XZ": 0.97 * 0.01}
    assert [row["pauli"] for row in result.details["error_rates"][:2]] == ["II", "YI"]
    for row in result.details["error_rates"]:
        assert row["low"] - 1e-9 <= true.get(row["pauli"], 0) <= row["high"] < row["low"] + 0.03
    assert len(result) == 16 and result.details["process_fidelity"]["low"] > 0.9
    # The one Bell circuit of this method sees nothing of the gate's own entries.
    assert (
        "error_rates" not in bs.learn_channel(noisy, "diagonal", method="pauli", **question).details
    )


def test_a_value_beyond_its_range_is_kept_as_evidence():
    subject = stim.Circuit("R 0\nI 1")
    question = {"epsilon": 0.01, "preparation_error": 0, "backend": bs.Simulator(init_error=0.02)}
    result = bs.learn_state(subject, ["ZI", "IZ"], **question, **SURE)
    assert result["ZI"].value > 1.03 and result["ZI"].low < 0.96
    assert holds(result, np.array([1, 0.96]))
    assert [caveat.code for caveat in result.warnings] == ["out-of-range"]
    assert "--preparation-error is too low" in result.warnings[0].message
    fidelity = bs.learn_state(
        stim.Circuit("R 0 1"), intended=stim.Circuit("I 1"), **question, **SURE
    )
    assert fidelity.total.value > 1.02 and fidelity.total.low < 0.97
    assert [caveat.code for caveat in fidelity.warnings] == ["out-of-range"]


def test_a_stated_preparation_error_is_checked_and_can_be_given_afterwards():
    run = bs.Run.plan("state", stim.Circuit("H 0"), ["X"], epsilon=0.01, **SURE)
    run.execute(bs.Simulator(init_error=0.01, readout_error=(0.02, 0.02), seed=1))
    assert run.estimate()[0].systematic > 0.04
    stated = run.estimate(preparation_error=0.01)
    assert_within(stated, np.array([0.98]), 0.01)
    assert stated[0].systematic == 0 < run.estimate()[0].systematic
    assert [own.code for own in run.estimate(preparation_error=0.1).warnings] == [
        "preparation-error"
    ]
    with pytest.raises(bs.InputError, match="For 1% give 0"):
        run.estimate(preparation_error=1)


def test_the_standard_error_is_the_scatter_of_the_value():
    from scipy.stats import chi2

    chip, scores = bs.Simulator(init_error=0.01, readout_error=(0.03, 0.06)), []
    for seed in range(60):
        run = bs.Run.plan("state", ghz(2), ["YY"], queries=4000, preparation_error=0.01, seed=seed)
        row = run.execute(bs.Simulator(**vars(chip) | {"seed": seed})).estimate()[0]
        scores.append((row.value + 0.98**2) / row.standard_error)
    low, high = chi2.interval(1 - 1e-4, 60)
    assert low < np.sum(np.square(scores)) < high


STATE = errors(XI=0.02, ZY=0.01) @ channel(turn("IX", 0.5) @ GATES["cx"] @ turn("YI", 1.2))
GATE = errors(XI=0.02, ZY=0.01) @ channel(turn("IX", 0.3) @ GATES["cz"])
TERMS = {"XY": 0.8, "IZ": -0.5, "YI": 0.3}


def by_files(cli, subject, *question):
    """The command line alone, on the independent chip."""
    cli("plan", *question, "--delta", 1e-4, "--seed", 1, "-o", "run")
    rng = np.random.default_rng(0)
    while circuits := cli("pending", "run", "--json")["circuits"]:
        texts = [Path("run", own["file"]).read_text() for own in circuits]
        results = Chip().results(texts, [own["shots"] for own in circuits], subject, rng)
        for own, counts in zip(circuits, results, strict=True):
            Path(f"{own['id']}.json").write_text(json.dumps(counts))
        cli("add", "run", *(f"{own['id']}.json" for own in circuits), "--format", "bits")
    answer = cli("estimate", "run", "--json")
    assert answer["warnings"] == []
    return answer


def assert_rows(answer, truth, epsilon, most_systematic):
    for row in answer["estimates"]:
        assert row["low"] - 1e-9 <= truth(row) <= row["high"] + 1e-9
        assert row["high"] - row["low"] <= 2 * epsilon + row["systematic"] + 1e-9
        assert row["systematic"] <= most_systematic


@pytest.mark.parametrize(
    ("method", "epsilon", "most"),
    [("direct", 0.01, 0.03), ("two-copy", 0.1, 0.1), ("clifford-shadows", 0.02, 0.06)],
)
def test_the_files_of_a_state_on_an_independent_chip(cli, method, epsilon, most):
    question = "state", "--qubits", 2, "--all", "--epsilon", epsilon, "--method", method
    answer = by_files(cli, lambda _: STATE, *question)
    assert_rows(answer, lambda row: Chip().expectation(STATE, row["pauli"]), epsilon, most)


@pytest.mark.parametrize(("method", "most"), [("direct", 0.02), ("prepare-measure", 0.09)])
def test_the_files_of_a_channel_on_an_independent_chip(cli, method, most):
    Path("rows.txt").write_text("XI -> XZ\nXZ -> XI\nZI -> ZI\nIY -> ZZ\nXX -> YY\nIZ -> ZY")
    question = "channel", "--qubits", 2, "--paulis", "rows.txt", "--method", method
    answer = by_files(cli, lambda _: GATE, *question, "--epsilon", 0.01)
    assert_rows(answer, lambda row: entry(GATE, f"{row['input']} -> {row['output']}"), 0.01, most)


def test_the_files_of_two_copies_of_a_channel_on_an_independent_chip(cli):
    gate = damping(0.1) @ channel(turn("Y", 0.5) @ turn("Z", 0.3))
    answer = by_files(cli, lambda _: gate, "channel", "--qubits", 1, "--above", 0.3)
    assert_rows(answer, lambda row: entry(gate, f"{row['input']} -> {row['output']}"), 0.075, 0.02)
    assert len(answer["estimates"]) >= 5 and answer["unlisted_bound"] <= 0.35


@pytest.mark.parametrize("known", [False, True])
def test_the_files_of_a_hamiltonian_on_an_independent_chip(cli, known):
    Path("terms.txt").write_text("\n".join(TERMS))
    question = "hamiltonian", "--qubits", 2, "--norm-bound", 1.6, "--epsilon", 0.02
    answer = by_files(cli, evolution(TERMS), *question, *["--paulis", "terms.txt"] * known)
    assert_rows(answer, lambda row: TERMS.get(row["pauli"], 0), 0.02, 0.05)
    assert [row["pauli"] for row in answer["estimates"][:3]] == list(TERMS)


def test_the_command_line_takes_the_preset_and_a_fault_beside_it(cli):
    Path("zero.stim").write_text("I 0")
    Path("rows.txt").write_text("Z")
    question = "learn", "state", "zero.stim", "--paulis", "rows.txt", "--epsilon", 0.005
    options = "--chip", "typical", "--init-error", 0.05, "--delta", 1e-4, "--seed", 1, "--json"
    (raw,) = cli(*question, *options, "--no-calibration")["estimates"]
    (row,) = cli(*question, *options, "--preparation-error", 0.05)["estimates"]
    assert raw["high"] < 0.9 and row["low"] <= 0.9 <= row["high"]


def test_a_calibrations_own_error_is_not_taken_for_a_poor_fit():
    terms = {"XYIIIII": 0.8, "IZIIIII": -0.5, "YIIIIII": 0.3}
    chip = bs.Simulator(gate_error=0.01, readout_error=(0.01, 0.04))
    for seed in range(12):
        result = bs.learn_hamiltonian(terms, queries=20_000, backend=chip, seed=seed)
        assert result.details["fit"]["p_value"] > 1e-4 and set(terms) <= set(result.labels)


def test_a_small_pilots_few_waits_starve_no_entry_of_shots():
    gate, chip = stim.Circuit("C_XYZ 0"), bs.Simulator(**USUAL, idle_error=0.003)
    for seed in range(20):
        found = bs.learn_channel(gate, intended=gate, queries=1500, backend=chip, seed=seed).total
        assert found.high - found.low < 0.4
