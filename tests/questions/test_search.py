"""Finding large Paulis, against dense matrices, Stim and shots with a planted parity."""

import os
import signal
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import pytest
import stim
from hypothesis import given
from hypothesis import strategies as st
from lab import noisy_device, serve
from qiskit import QuantumCircuit
from qiskit.quantum_info import (
    DensityMatrix,
    Kraus,
    Statevector,
    random_hermitian,
    random_statevector,
)
from scipy.linalg import hadamard
from scipy.stats import binom
from truth import entries, expectations, holds, labels, tilted, twisted

import bellscope as bs
from bellscope.kernels.planes import to_words
from bellscope.kernels.walsh import large_sums
from bellscope.search.decoders import Colliding, Eliminating, decoders_for
from bellscope.search.groups import paulis_of

SURE = {"delta": 1e-6, "seed": 1}


def planted(qubits, square, shots, seed=0, pauli=None):
    """Shots of (I + √square·P)/2^n, which are uniform but for P's parity; and P."""
    rng = np.random.default_rng(seed)
    pauli = pauli or "Y" + "".join(rng.choice(list("IXZ"), qubits - 1))
    mask = np.concatenate(stim.PauliString(pauli).to_numpy())
    bits = rng.integers(0, 2, (shots, 2 * qubits), np.uint8)
    odd = (rng.random(shots) > (1 + square) / 2) ^ bool(pauli.count("Y") % 2)
    bits[:, mask.argmax()] ^= np.bitwise_xor.reduce(bits[:, mask], axis=1) ^ odd
    return bits, pauli


def run_of(bits):
    return bs.Run.from_bell_shots(bits, format="bits")


def bell_run(kind, subject, queries, backend=None, **options):
    rows = ["X0"] if kind == "state" else ["X0 -> X0"]
    options = {"method": "two-copy", "calibrate": False, "equal_copies": True, "seed": 1} | options
    return bs.Run.plan(kind, subject, rows, queries=queries, **options).execute(backend)


@given(
    st.integers(0, 2**32),
    st.integers(1, 22),
    st.sampled_from([7, 3000, 70_000]),
    st.sampled_from([3, 500]),
)
def test_the_transform_equals_a_plain_one(seed, bits, shots, most):
    rng = np.random.default_rng(seed)
    keys = rng.integers(0, 1 << bits, shots).astype(np.uint64) & ~np.uint64(1 << bits // 2)
    sums = np.bincount(keys.astype(int), minlength=1 << bits).reshape(1 << bits // 2, -1)
    sums = (
        (hadamard(len(sums), float) @ sums @ hadamard(sums.shape[1], float)).ravel()
        if bits < 21
        else None
    )
    masks, found, floor = large_sums(keys, bits, int(2.5 * shots**0.5), most)
    signs = 1 - 2 * (np.bitwise_count(masks[:20, None] & keys) % 2).astype(int)
    assert np.array_equal(found[:20], signs.sum(axis=1))
    if sums is not None:
        assert sorted(masks) == list(np.flatnonzero(np.abs(sums) >= floor))


@pytest.mark.parametrize("noisy", [False, True])
def test_discover_lists_what_is_large_and_bounds_the_rest(noisy):
    backend = bs.Simulator(gate_error=0.01 * noisy, readout_error=(0.01 * noisy, 0.03 * noisy))
    result = bell_run("state", tilted(), 400_000, backend, calibrate=noisy).discover(
        0.48, delta=1e-6
    )
    true = dict(zip(labels(3), expectations(tilted(), labels(3)), strict=True))
    assert set(result.labels) == {p for p, value in true.items() if abs(value) > 0.48} - {"III"}
    assert holds(result, np.array([true[p] for p in result.labels]))
    assert np.all(np.diff(result.columns.magnitude) <= 0)
    assert 0.39 < result.details["unlisted_bound"] < 0.62


def test_the_mixed_state_rarely_gives_a_find():
    rng = np.random.default_rng(0)
    results = [run_of(rng.integers(0, 2, (300, 10))).discover(0.01, delta=0.1) for _ in range(200)]
    assert sum(map(bool, map(len, results))) <= binom.isf(1e-6, 200, 0.1)
    assert "cannot show" in results[0].details["scope"]
    assert results[0].details["unlisted_bound"] > 0.5


def test_intervals_hold_for_rows_that_barely_passed():
    # Only lucky runs list the Pauli, so an interval that ignored the selection would miss.
    rows = [
        row for seed in range(150) for row in run_of(planted(6, 0.19, 400, seed)[0]).discover(0.1)
    ]
    assert len(rows) > 10
    assert all(row.magnitude_low <= 0.19**0.5 <= row.magnitude_high for row in rows)


@pytest.mark.parametrize(
    ("qubits", "square", "kind"),
    [(40, 0.85, Eliminating), (17, 0.2, Colliding), (35, 0.7, Colliding)],
)
def test_each_decoder_finds_a_heavy_pauli(qubits, square, kind):
    bits, pauli = planted(qubits, square, 50_000)
    tunings = decoders_for(to_words(bits), 2 * qubits, 0.85 * square)
    decoder = min((d for d in tunings if isinstance(d, kind)), key=lambda d: d.seconds)
    assert any(
        pauli in paulis_of(decoder.run(j).masks, qubits).labels() for j in range(decoder.jobs)
    )


@pytest.mark.parametrize("pauli", ["Y" + "I" * 28 + "X" + "I" * 9 + "Z", "I" * 30 + "XYZZYXXYZY"])
def test_scans_find_light_and_local_paulis_and_say_what_they_covered(pauli):
    result = run_of(planted(40, 0.3, 3000, pauli=pauli)[0]).discover(0.45)
    assert result.labels == [pauli]
    assert result.details["unlisted_bound"] == 1
    assert "up to weight" in result.details["scope"]


def test_a_wide_stabilizer_state_gives_signed_generators():
    circuit, truth = stim.Tableau.random(100).to_circuit(), stim.TableauSimulator()
    truth.do(circuit)
    result = bs.learn_state(circuit, above=0.9, queries=600)
    rows = result.to_dict()["generators"]
    found = [stim.PauliString(row["pauli"]) * int(np.sign(row["value"])) for row in rows]
    assert result.queries <= 600
    assert (
        stim.Tableau.from_stabilizers(found).to_stabilizers(canonicalize=True)
        == truth.canonical_stabilizers()
    )


def test_a_t_gate_leaves_rows_beside_the_group():
    # Bell shots of T|+> on qubit 0 and |0> on the others, which no built-in simulator holds.
    rng = np.random.default_rng(0)
    bits = np.hstack([rng.integers(0, 2, (4000, 30)), np.zeros((4000, 30), int)])
    outcomes = rng.choice([0, 1, 2], 4000, p=[0.25, 0.25, 0.5])
    bits[:, 0], bits[:, 30] = outcomes == 1, outcomes == 2
    result = run_of(bits).discover(0.5)
    assert len(result.generators) == 29
    assert sorted(label[0] for label in result.labels) == ["X", "Y"]
    assert all(row.magnitude_low < 0.5**0.5 < row.magnitude_high for row in result)


@pytest.mark.parametrize(("qubits", "noise"), [(2, 0), (3, 0.002), (30, 0)])
def test_a_clifford_layer_comes_back_as_its_tableau(qubits, noise):
    layer = stim.Tableau.random(qubits)
    result = bs.learn_channel(layer, above=0.6, backend=bs.Simulator(noise=noise), **SURE)
    assert result.to_tableau() == layer
    assert stim.PauliString(result.to_dict()["tableau"]["z_outputs"][1]) == layer.z_output(1)


def test_a_t_gate_has_no_tableau():
    circuit = QuantumCircuit(1)
    circuit.t(0)
    assert "tableau" not in bs.learn_channel(circuit, above=0.5, **SURE).to_dict()


def test_a_search_costs_no_more_than_its_budget_says():
    forecast = bs.budget("state", 3, above=0.2, calibrate=False, **SURE)[0]
    spent = bs.learn_state(tilted(), above=0.2, **SURE).queries
    assert forecast.queries / 2 < spent <= forecast.most_queries


def test_conserved_paulis():
    circuit = QuantumCircuit(3)
    circuit.rzz(0.7, 0, 1)
    circuit.rxx(0.4, 0, 1)
    circuit.ry(0.5, 2)
    circuit.x(0)
    conserved = bs.learn_channel(circuit, above=0.8, **SURE).details["conserved"]
    a, b = map(stim.PauliString, conserved)
    assert {*conserved, str(a * b)[1:].replace("_", "I")} == {"XXI", "IIY", "XXY"}
    with pytest.raises(bs.InputError, match="no Clifford"):
        bs.learn_channel(circuit, above=0.99).to_tableau()


def test_learn_above_measures_the_signs():
    result = bs.learn_state(tilted(), above=0.5, epsilon=0.04, **SURE)
    true = dict(zip(labels(3), expectations(tilted(), labels(3)), strict=True))
    assert set(result.labels) == {p for p, value in true.items() if abs(value) > 0.5} - {"III"}
    assert np.abs(result.columns.value - [true[p] for p in result.labels]).max() <= 0.04
    assert result.details["unlisted_bound"] <= 0.5


def test_a_search_that_finds_nothing_finishes(tmp_path):
    result = bs.learn_state(stim.Circuit("DEPOLARIZE1(0.75) 0 1"), above=0.5, path=tmp_path, **SURE)
    assert len(result) == 0
    assert result.details["unlisted_bound"] <= 0.5
    assert bs.Run.open(tmp_path).pending() == []


def test_a_channels_search_plans_for_its_waits():
    """One run in eight is above 0.75, so the median of 15 is with a chance of 1e-4."""
    gate, chip = stim.Circuit("S 0"), {"noise": 0.03, "readout_error": (0.02, 0.08)}
    answers = (
        bs.learn_channel(gate, above=0.7, delta=1e-4, backend=bs.Simulator(**chip, seed=seed))
        for seed in range(15)
    )
    assert np.median([answer.details["unlisted_bound"] for answer in answers]) < 0.75


def test_a_lab_finds_a_channels_entries(cli, tmp_path):
    cli("plan", "channel", "--qubits", 1, "--above", 0.7, "--delta", 1e-4, "-o", "run")
    serve(cli, tmp_path / "run", "s {0};", noisy_device())
    answer = cli("estimate", "run", "--json")
    signs = {(row["input"], row["output"]): round(row["value"]) for row in answer["estimates"]}
    assert signs == {("X", "Y"): 1, ("Y", "X"): -1, ("Z", "Z"): 1}
    # The plan aims at 0.7 from a probe, so only this much is sure: a second ±1 is ruled out.
    assert answer["unlisted_bound"] < 1
    assert len(cli("discover", "run", "--above", 0.7, "--json")["estimates"]) == 3


def test_a_sparse_channel_predicts_for_any_state_and_observable():
    damping = Kraus([np.diag([1, 0.8]), np.array([[0, 0.6], [0, 0]])]).expand(Kraus(np.eye(2)))
    channel = damping.compose(twisted())
    result = bs.learn_channel(channel, above=0.15, epsilon=0.01, **SURE)
    nonzero = np.count_nonzero(
        np.abs(entries(channel, [f"{a} -> {b}" for a in labels(2) for b in labels(2)])) > 1e-9
    )
    assert len(result) == nonzero - 1
    observable = random_hermitian(4, seed=1)
    for given_state, state in [
        (s := random_statevector(4, seed=2), s),
        ("r1", Statevector.from_label("1r")),
    ]:
        true = DensityMatrix(state).evolve(channel).expectation_value(observable).real
        plain, promised = (result.predict(observable, given_state, s) for s in (None, nonzero))
        assert plain.low < promised.low <= true <= promised.high < plain.high
        assert promised.high - promised.low < 0.25


def test_a_long_answer_is_cut_and_says_so():
    noisy = stim.Circuit(f"DEPOLARIZE1(0.001) {' '.join(map(str, range(18)))}")
    result = bell_run("state", noisy, 6000, bs.Simulator(seed=1)).discover(0.5)
    assert len(result) <= 100_000
    assert result.details["unlisted_bound"] > 0.98
    assert len(result.generators) == 18


class Counting(ThreadPoolExecutor):
    """Counts the jobs of a search, and can interrupt it as Ctrl-C would."""

    def __init__(self, most=np.inf):
        super().__init__(1)
        self.jobs, self.most = [], most

    def submit(self, work, item):
        if isinstance(item, int):
            return super().submit(self._job, work, item)
        return super().submit(work, item)

    def _job(self, work, item):
        if len(self.jobs) >= self.most:
            raise KeyboardInterrupt
        self.jobs.append(item)
        return work(item)


def test_an_interrupted_search_is_taken_up_again(tmp_path):
    bits, pauli = planted(15, 0.3, 20_000)
    run_of(bits).save(tmp_path)
    with pytest.raises(KeyboardInterrupt):
        bs.Run.open(tmp_path).discover(0.4, executor=Counting(most=2))
    second = Counting()
    result = bs.Run.open(tmp_path).discover(0.4, executor=second)
    assert 0 not in second.jobs and second.jobs
    assert result.labels == [pauli]
    assert result.to_dict() == run_of(bits).discover(0.4).to_dict()


def test_a_search_that_is_cut_short_claims_no_bound():
    result = run_of(planted(19, 0.0, 2000)[0]).discover(0.4, time_limit=0.01)
    assert result.details["unlisted_bound"] == 1
    assert "of the exhaustive search" in result.details["scope"]


def test_a_process_pool_gives_the_same_answers():
    run = bell_run("state", tilted(), 200_000)
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        assert run.discover(0.3, executor=pool).to_dict() == run.discover(0.3).to_dict()
        assert run.estimate("all", executor=pool).to_dict() == run.estimate("all").to_dict()


def test_a_dask_cluster_gives_the_same_answer_after_a_worker_is_killed(cli):
    from distributed import Client, LocalCluster, SchedulerPlugin

    class Killer(SchedulerPlugin):
        killed = False

        def transition(self, key, start, finish, *_, **details):
            if finish == "processing" and not self.killed and "run" in str(key):
                self.killed = True
                os.kill(pids[cluster.scheduler.tasks[key].processing_on.address], signal.SIGKILL)

    bits, pauli = planted(15, 0.3, 20_000)
    run_of(bits).save("run")
    options = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=2, **options) as cluster, Client(cluster) as client:
        pids, killer = client.run(os.getpid), Killer()
        cluster.scheduler.add_plugin(killer)
        answer = cli(
            "discover", "run", "--above", 0.4, "--scheduler", cluster.scheduler_address, "--json"
        )
    assert killer.killed
    assert [row["pauli"] for row in answer["estimates"]] == [pauli]
    assert answer == run_of(bits).discover(0.4).to_dict()


def test_what_cannot_be_searched_is_refused(cli):
    Path("counts.json").write_text('{"X": {"0": 5}}')
    cli("import", "bases", "counts.json", "--format", "bits", "-o", "run")
    assert "two-copy" in cli("discover", "run", "--above", 0.5, status=2)
    assert "between 0 and 1" in cli("discover", "run", "--above", 0, status=2)
    assert "positive" in cli("discover", "run", "--above", 0.5, "--time-limit", -1, status=2)
