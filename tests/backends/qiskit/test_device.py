"""Learning through real samplers, all in local mode."""

import subprocess
import sys

import numpy as np
import pytest
import truth
from hypothesis import given
from hypothesis import strategies as st
from qiskit import QuantumCircuit
from qiskit.primitives import BackendSamplerV2, StatevectorSampler
from qiskit_aer import AerSimulator
from qiskit_aer.noise import depolarizing_error
from qiskit_aer.primitives import SamplerV2 as AerSampler
from qiskit_ibm_runtime import SamplerV2 as RuntimeSampler
from qiskit_ibm_runtime.fake_provider import FakeGuadalupeV2, FakeManilaV2

from bellscope import Run
from bellscope.backends.jobs.packing import MOST_SHOTS_IN_ALL, pack_jobs
from bellscope.backends.qiskit.device import Device
from bellscope.errors import InputError

SURE = {"delta": 1e-6}


def gates(qubits, *names):
    circuit = QuantumCircuit(qubits)
    for name, *arguments in names:
        getattr(circuit, name)(*arguments)
    return circuit


@pytest.mark.parametrize(
    "options",
    [
        {"method": "two-copy"},
        {"method": "two-copy", "calibrate": False},
        {"method": "direct", "entangling": True},
    ],
)
def test_a_state_on_aer(options):
    paulis = truth.labels(3)[1:]
    run = Run.plan("state", truth.tilted(), paulis, epsilon=0.25, **SURE, **options)
    result = run.execute(Device(AerSampler(seed=3))).estimate()
    truth.assert_within(result, truth.expectations(truth.tilted(), paulis), 0.25)


@pytest.mark.parametrize("method", ["two-copy", "direct"])
def test_a_channel_on_aer(method):
    names = ["XI -> YX", "YI -> XX", "IY -> ZY", "IY -> ZZ", "IZ -> ZY", "ZI -> ZI", "YX -> XI"]
    true = truth.entries(truth.twisted(), names)
    assert true.min() < -0.4 and true.max() > 0.4
    run = Run.plan("channel", truth.twisted(), names, epsilon=0.25, method=method, **SURE)
    truth.assert_within(run.execute(Device(AerSampler())).estimate(), true, 0.25)


def test_a_swap_is_not_a_relabelling_on_a_fake_device():
    run = Run.plan(
        "channel", gates(2, ("swap", 0, 1)), ["XI -> IX", "XI -> XI"], epsilon=0.2, **SURE
    )
    result = run.execute(Device(RuntimeSampler(FakeManilaV2()))).estimate()
    # Three gates of 1% error leave the swap within 0.1 of a perfect one.
    assert np.abs(result.columns.value - [1, 0]).max() <= 0.2 + 0.1


def test_calibrated_intervals_hold_on_a_fake_device():
    # One-qubit gates err by 1e-3 at most, so this subject is all but perfect and the truth known.
    subject, paulis = gates(2, ("x", 0), ("rx", 2.0, 1)), ["ZI", "IY", "IZ", "ZY", "XI"]
    run = Run.plan("state", subject, paulis, epsilon=0.1, method="two-copy", **SURE)
    device = Device(RuntimeSampler(FakeManilaV2()), layout=[2, 1, 3, 0])
    result = run.execute(device).estimate()
    true = truth.expectations(subject, paulis)
    assert np.all((result.columns.low - 0.005 <= true) & (true <= result.columns.high + 0.005))
    assert {tuple(note["layout"]) for note in run._record.jobs} == {(2, 1, 3, 0)}


def seeded_runtime():
    return RuntimeSampler(AerSimulator(), options={"simulator": {"seed_simulator": 5}})


@pytest.mark.parametrize(
    "make",
    [
        lambda: AerSampler(seed=5),
        lambda: AerSampler(options={"backend_options": {"seed_simulator": 5}}),
        lambda: StatevectorSampler(seed=5),
        lambda: BackendSamplerV2(backend=AerSimulator(), options={"seed_simulator": 5}),
        seeded_runtime,
    ],
)
def test_a_fixed_seed_repeats_the_run_but_no_shots_within_it(make):
    def shots():
        subject = gates(1, ("h", 0))
        run = Run.plan("state", subject, ["Z"], queries=800, calibrate=False, seed=1)
        record = run.execute(Device(make(), max_shots=100, max_circuits=2))._record
        return np.concatenate([piece.load() for piece in record.pieces(0, 0)]).reshape(8, 100)

    first = shots()
    assert len(np.unique(first, axis=0)) == 8
    assert np.array_equal(first, shots())


def test_aer_repeats_no_shots_between_circuits():
    # A reset in mid-circuit makes Aer simulate shot by shot.
    subject = gates(2, ("h", 0), ("cx", 0, 1), ("reset", 0), ("h", 0))
    run = Run.plan("state", subject, ["ZZ"], queries=10_000, calibrate=False, method="direct")
    record = run.execute(Device(AerSampler(), max_shots=5000))._record
    shots = np.concatenate([piece.load() for piece in record.pieces(0, 0)]).ravel()
    stretches = np.lib.stride_tricks.sliding_window_view(shots, 64)
    assert len(np.unique(stretches, axis=0)) == len(stretches)


@given(
    st.lists(st.integers(0, 3000), min_size=1, max_size=40),
    st.none() | st.integers(1, 50),
    st.none() | st.integers(20, 5000),
)
def test_jobs_give_exactly_the_shots_wanted_within_the_limits(wanted, max_circuits, max_shots):
    total = np.zeros(len(wanted), np.int64)
    for load in pack_jobs(np.array(wanted), max_circuits, max_shots):
        assert 1 <= len(load.circuits) <= (max_circuits or np.inf)
        assert 1 <= load.shots <= (max_shots or np.inf)
        np.add.at(total, load.circuits, load.shots)
    assert total.tolist() == wanted


def test_many_shot_counts_take_few_jobs():
    assert len(pack_jobs(np.array([*range(90, 130)] * 8 + [512] * 32), None, None)) <= 3
    assert len(pack_jobs(np.array([256] * 48 + [512] * 8), None, None)) == 1
    loads = pack_jobs(np.array([10**7 + 1]), None, None)
    assert len(loads) <= 7
    assert max(load.shots * len(load.circuits) for load in loads) <= MOST_SHOTS_IN_ALL


def test_preview_counts_the_round_and_spends_nothing():
    run = Run.plan("state", truth.tilted(), "all", epsilon=0.2, method="two-copy")
    shown = run.preview(Device(RuntimeSampler(FakeGuadalupeV2())))
    round_ = run._record.rounds[0]
    assert (shown.circuits, shown.shots) == (len(round_.shots), round_.shots.sum())
    assert (len(shown.qubits), shown.two_qubit_gates, shown.queries) == (6, 12, round_.queries)
    assert "fake_guadalupe" in repr(shown) and f"at most {shown.depth}" in repr(shown)
    assert run._record.jobs == []


def test_a_circuit_wider_than_the_device_is_refused():
    run = Run.plan("state", truth.tilted(), "all", epsilon=0.2, method="two-copy")
    with pytest.raises(InputError, match=r"take 6 qubits, but fake_manila has 5.*direct"):
        run.preview(Device(RuntimeSampler(FakeManilaV2())))
    with pytest.raises(InputError, match="take 6 qubits, but the layout has 3"):
        run.preview(Device(AerSampler(), layout=[0, 1, 2]))


def test_aer_runs_clifford_circuits_wider_than_a_state_vector():
    subject = gates(40, ("x", 39))
    run = Run.plan("state", subject, ["Z39", "Z0"], queries=100, calibrate=False, method="direct")
    assert run.execute(Device(AerSampler())).estimate().columns.value.tolist() == [-1, 1]


@pytest.mark.parametrize(
    ("options", "name"),
    [
        ({"twirling": {"enable_measure": True}}, "enable_measure"),
        ({"twirling": {"enable_gates": True}}, "enable_gates"),
        ({"execution": {"meas_type": "kerneled"}}, "meas_type"),
        ({"execution": {"init_qubits": False}}, "init_qubits"),
        ({"dynamical_decoupling": {"enable": True}}, "dynamical_decoupling"),
    ],
)
def test_runtime_options_that_would_spoil_the_shots_are_refused(options, name):
    run = Run.plan("channel", gates(1, ("delay", 160, 0)), "all", queries=1000)
    with pytest.raises(InputError, match=name):
        run.execute(Device(RuntimeSampler(FakeManilaV2(), options=options)))
    assert run._record.jobs == []


def test_subjects_that_a_sampler_would_get_wrong_are_refused():
    noisy = gates(1, ("append", depolarizing_error(0.5, 1), [0]))
    for subject, sampler, words in [
        (noisy, RuntimeSampler(FakeManilaV2()), "noise"),
        (noisy, StatevectorSampler(), "noise"),
        (gates(1, ("reset", 0)), StatevectorSampler(), "reset"),
    ]:
        with pytest.raises(InputError, match=words):
            Run.plan("channel", subject, "all", queries=1000).preview(Device(sampler))
    run = Run.plan("channel", noisy, ["X -> X"], epsilon=0.2, calibrate=False, **SURE)
    truth.assert_within(run.execute(Device(AerSampler())).estimate(), np.array([0.5]), 0.2)


@pytest.mark.parametrize(
    "options",
    [
        {"layout": [0, 0]},
        {"layout": [0, 5]},
        {"layout": [0.5]},
        {"layout": 3},
        {"max_shots": 0},
        {"max_circuits": "many"},
        {"backend": "ibm_torino"},
    ],
)
def test_bad_arguments_are_named(options):
    with pytest.raises(InputError, match=next(iter(options))):
        Device(RuntimeSampler(FakeManilaV2()), **options)


@pytest.mark.parametrize("sampler", [FakeManilaV2(), AerSampler, "aer"])
def test_what_is_not_a_sampler_is_refused(sampler):
    with pytest.raises(InputError, match="needs a Qiskit SamplerV2"):
        Device(sampler)


def test_importing_does_not_load_qiskit():
    code = "import sys, bellscope.backends.qiskit.device; sys.exit('qiskit' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
