"""Answers stay right under a noisy measurement, and say so when the shots contradict the model."""

import numpy as np
import pytest
import stim
from hypothesis import given
from hypothesis import strategies as st
from truth import assert_near, assert_within, entries, expectations, holds, labels, tilted, twisted

import bellscope as bs
from bellscope.backends.simulators.filling import fill_round
from bellscope.planning.twirl import twirled
from bellscope.runs.blocks import Block

NOISY = bs.Simulator(gate_error=0.03, readout_error=(0.01, 0.07))
SURE = {"delta": 1e-6, "seed": 1}
METHODS = [("two-copy", False), ("direct", False), ("direct", True), ("shadows", False)]


@pytest.mark.parametrize(("method", "entangling"), METHODS)
def test_calibrated_states_are_right_where_raw_ones_are_wrong(method, entangling):
    true = expectations(tilted(), labels(3))
    question = {"epsilon": 0.1, "method": method, "entangling": entangling, "backend": NOISY}
    result = bs.learn_state(tilted(), "all", **question, **SURE)
    assert result.calibrated
    assert_within(result, true, 0.1)
    raw = bs.learn_state(tilted(), "all", calibrate=False, **question, **SURE)
    assert not raw.calibrated
    assert "as measured" in repr(raw)
    assert not holds(raw, true)


@pytest.mark.parametrize(("method", "entangling"), METHODS)
def test_calibration_covers_the_bell_pairs_of_a_channel(method, entangling):
    result = bs.learn_channel(
        twisted(), "all", epsilon=0.15, method=method, entangling=entangling, backend=NOISY, **SURE
    )
    assert_within(result, entries(twisted(), result.labels), 0.15)


@pytest.mark.parametrize("entangling", [False, True])
def test_a_calibrated_observable(entangling):
    operator = {"ZII": 0.5, "IIY": 0.75, "XXY": -0.25, "ZYI": 1.125, "YZI": -0.625}
    true = expectations(tilted(), operator) @ list(operator.values())
    total = bs.learn_state(
        tilted(), observable=operator, epsilon=0.04, entangling=entangling, backend=NOISY, **SURE
    ).total
    assert_near(total, true, 0.04)


def test_the_twirl_removes_the_offset_of_a_biased_readout():
    mixed = stim.Circuit("DEPOLARIZE1(0.75) 0 1")
    biased = bs.Simulator(readout_error=(0.0, 0.1))

    def squares(calibrate):
        run = bs.Run.plan(
            "state", mixed, "all", queries=10**6, method="two-copy", calibrate=calibrate, seed=1
        )
        return run.execute(biased).estimate().columns.square[1:]

    noise = 6 / np.sqrt(350_000)
    assert np.abs(squares(True)).max() < noise < np.abs(squares(False)).max()


def test_each_qubit_gets_its_own_factor_in_the_right_order():
    run = bs.Run.plan("state", stim.Circuit("X 0\nI 1"), ["ZI", "IZ", "ZZ"], epsilon=0.03, **SURE)
    rng, up, down = np.random.default_rng(0), np.array([0.02, 0.05]), np.array([0.1, 0.2])
    while circuits := run.pending():
        results = {}
        for circuit in circuits:
            bits = circuit.to_stim().compile_sampler().sample(circuit.shots)
            results[circuit.id] = bits ^ (rng.random(bits.shape) < np.where(bits, down, up))
        run.add(results, "bits")
    assert_within(run.estimate(), np.array([-1, 1, -1]), 0.03)


def test_a_hundred_qubits_need_no_vector_over_outcomes():
    zeros = stim.Circuit("I " + " ".join(map(str, range(100))))
    backend = bs.Simulator(readout_error=(0.01, 0.01))
    result = bs.learn_state(zeros, ["Z0 Z99"], epsilon=0.02, backend=backend, **SURE)
    assert_within(result, np.ones(1), 0.02)


@pytest.mark.parametrize("seed", range(6))
def test_a_dead_readout_is_named_and_gives_no_number(seed):
    run = bs.Run.plan("state", stim.Circuit("I 0 1 2"), ["IIZ"], epsilon=0.1, **SURE)
    with pytest.raises(bs.OutOfReachError, match=r"at least .* queries.*qubit 2"):
        run.execute(bs.Simulator(readout_error=(0.5, 0.5), seed=seed))
    result = run.estimate()
    assert (result[0].value, result[0].low, result[0].high) == (None, -1, 1)
    assert "no-signal" in [caveat.code for caveat in result.warnings]


def test_noise_that_ruins_the_screen_is_reported_before_any_query():
    state = stim.Circuit("H " + " ".join(map(str, range(12))))
    run = bs.Run.plan("state", state, ["Y" * 12], epsilon=0.1, method="two-copy", seed=1)
    with pytest.raises(bs.OutOfReachError, match="times what a perfect measurement needs"):
        run.execute(bs.Simulator(readout_error=(0.05, 0.05), seed=1))
    assert run.queries == 0
    assert sum(circuit.queries for circuit in run.pending(max_queries=1e13)) > 10**7


def test_a_faint_signal_gets_a_second_look_before_it_is_given_up():
    state = stim.Circuit("H " + " ".join(map(str, range(24))))
    run = bs.Run.plan("state", state, ["X" * 24], epsilon=0.5, delta=1e-4, seed=1)
    row = run.execute(bs.Simulator(readout_error=(0.07, 0.07), seed=1)).estimate()[0]
    assert 0.5 <= row.low <= row.value <= row.high == 1


def test_negative_calibrations_do_not_cancel_into_a_number():
    run = bs.Run.plan("channel", stim.Circuit("SWAP 0 1"), ["XI -> IX"], queries=2000, seed=1)
    result = run.execute(bs.Simulator(readout_error=(0.9, 0.9), seed=1)).estimate()
    assert result[0].value is None


def test_a_wide_fidelity_needs_few_rounds():
    layer = stim.Circuit("CX 0 1 2 3 4 5")
    subject = layer + stim.Circuit("DEPOLARIZE1(0.05) 0 1 2 3 4 5")
    for error, epsilon in ((0, 0.03), (0.05, 0.2)):
        question = {"intended": layer, "epsilon": epsilon, "calibrate": error > 0, "delta": 1e-3}
        run = bs.Run.plan("channel", subject, seed=1, **question)
        total = run.execute(bs.Simulator(readout_error=(error, error), seed=1)).estimate().total
        assert_near(total, 0.95**6, epsilon)
        assert len(run.rounds) <= 3


def test_shots_without_their_calibration_give_no_number():
    run = bs.Run.plan("state", tilted(), ["IIY"], epsilon=0.1)
    run.add({c.id: {"000": c.shots} for c in run.pending() if c.queries}, "bits")
    result = run.estimate()
    assert result[0].value is None
    assert {"no-signal", "round-not-full"} <= {caveat.code for caveat in result.warnings}


def warnings_of(run, paulis):
    return [warning["code"] for warning in run.estimate(paulis).to_dict()["warnings"]]


def test_a_negative_square_is_reported_and_is_no_sharp_zero():
    run = bs.Run.from_bell_shots({"00": 2000, "10": 3000, "01": 2000, "11": 3000}, format="bits")
    assert warnings_of(run, ["X"]) == warnings_of(run, ["Z"]) == ["negative-square"]
    row = run.estimate(["X"])[0]
    assert row.square == pytest.approx(-0.2)
    assert row.magnitude_high > np.sqrt(0.2)


def test_drift_between_batches_is_reported():
    def batch(flips):
        return {"00": 5000 - flips, "10": 5000 - flips, "01": 2 * flips}

    assert warnings_of(bs.Run.from_bell_shots(batch(100), batch(300), format="bits"), ["Z"]) == [
        "drift"
    ]
    assert warnings_of(bs.Run.from_bell_shots(batch(100), batch(104), format="bits"), ["Z"]) == []


def test_rounds_that_disagree_are_reported_and_both_are_covered():
    run = bs.Run.plan("state", paulis=["Z"], qubits=1, epsilon=0.05, calibrate=False)
    for ones in (0.2, 0.8):
        (circuit,) = run.pending()
        odd = int(ones * circuit.shots)
        run.add({circuit.id: {"0": circuit.shots - odd, "1": odd}}, "bits")
    result = run.estimate()
    assert "rounds-disagree" in [caveat.code for caveat in result.warnings]
    assert result[0].low < -0.6 and result[0].high > 0.6


def serve_stim(run, shots_of, misread=lambda bits, rng: bits):
    """Fill a run, with any number of shots for each circuit, handed in as sorted counts."""
    rng = np.random.default_rng(0)
    while circuits := run.pending():
        results = {}
        for number, circuit in enumerate(circuits):
            sampler = circuit.to_stim().compile_sampler(seed=int(rng.integers(2**62)))
            bits = misread(sampler.sample(shots_of(number, circuit)), rng)
            results[circuit.id] = bits[np.lexsort(bits.T)]
        run.add(results, "bits", again=True)
    return run.estimate()


def test_extra_shots_of_one_twirl_pattern_bias_nothing():
    run = bs.Run.plan("state", stim.Circuit("H 0"), ["Z"], queries=20_000, **SURE)
    result = serve_stim(
        run,
        lambda number, circuit: circuit.shots * (1 if number else 20),
        lambda bits, rng: bits & (rng.random(bits.shape) > 0.15),
    )
    assert holds(result, np.zeros(1))
    assert [caveat.code for caveat in result.warnings] == ["shots-unused"]


@pytest.mark.parametrize(
    ("qubits", "shots_of"),
    [(1, lambda number, c: c.shots * (1 if number else 2)), (12, lambda _, c: 200)],
)
def test_uneven_shots_of_input_signs_bias_nothing(qubits, shots_of):
    idle = stim.Circuit(f"I {qubits - 1}")
    question = {"queries": 400, "method": "prepare-measure", "calibrate": False, **SURE}
    result = serve_stim(bs.Run.plan("channel", idle, [("I" * qubits, "Z0")], **question), shots_of)
    assert holds(result, np.zeros(1))
    assert result[0].high - result[0].low > 0.4, "no surer than 400 independent shots"


def test_a_setting_whose_input_signs_are_not_all_in_gives_no_number():
    question = {"queries": 400, "method": "prepare-measure", "calibrate": False}
    run = bs.Run.plan("channel", stim.Circuit("I 0"), ["I -> Z"], **question)
    run.add({run.pending()[0].id: {"0": 200}}, "bits")
    assert run.estimate()[0].value is None


def test_crosstalk_cancels_among_many_settings():
    def crosstalk(bits, rng):
        bits[:, 1] = np.where(rng.random(len(bits)) < 0.15, bits[:, 0], bits[:, 1])
        return bits

    state = stim.Circuit("H 0 1\nI 2 3 4")
    run = bs.Run.plan("state", state, "all", queries=10**6, **SURE)
    result = serve_stim(run, lambda _, circuit: circuit.shots, crosstalk)
    true = [set(p[:2]) <= {"I", "X"} and set(p[2:]) <= {"I", "Z"} for p in result.labels]
    assert holds(result, np.array(true, float))


def test_entangling_circuits_are_given_up_where_their_noise_undoes_their_gain():
    def last_round_is_deep(gate_error):
        run = bs.Run.plan("state", tilted(), "all", epsilon=0.05, entangling=True, seed=1)
        while run.rounds[-1]["purpose"] == "pilot":
            fill_round(
                run._record, bs.Simulator(gate_error=gate_error).load(run._subject, False), 1
            )
            circuits = run.pending()
        return any(c.to_qiskit().num_nonlocal_gates() > 1 for c in circuits if c.queries)

    assert last_round_is_deep(0.001)
    assert not last_round_is_deep(0.15)


@given(st.integers(2, 64), st.integers(0, 2**32))
def test_a_twirl_gives_any_two_wires_all_sixteen_paulis_equally_often(qubits, seed):
    rng = np.random.default_rng(seed)
    block = Block(rng.integers(1, 4, (1, qubits), np.uint8), np.array([2**16]))
    (twirl,) = twirled([block], rng)
    first, second = twirl.frames[:, rng.choice(qubits, 2, replace=False)].T
    assert np.bincount(4 * first + second, twirl.shots).tolist() == [2**12] * 16
