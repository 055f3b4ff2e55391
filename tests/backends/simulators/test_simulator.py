"""The simulators' limits, options and behaviour at size."""

import numpy as np
import pytest
import stim
from qiskit.quantum_info import DensityMatrix
from scipy.stats import binom

from bellscope.backends.simulators.simulator import Simulator
from bellscope.circuits.evolution import density_matrix
from bellscope.circuits.gates import Circuit, Gate
from bellscope.circuits.noise import pauli_matrix, pauli_noise, with_noise
from bellscope.errors import InputError
from bellscope.formats.circuit_export import to_qiskit
from bellscope.formats.circuits import read_subject
from bellscope.paulis.lists import X, Y, Z
from bellscope.runs.blocks import Block
from bellscope.runs.shots import unpack

T_GATE = Gate("t", (0,))


def ghz(qubits, *more):
    return Circuit(
        qubits, (Gate("h", (0,)), *(Gate("cx", (0, k)) for k in range(1, qubits)), *more)
    )


def bits_of(loaded, bases, shots, seed=0, **shape):
    bases = np.array(bases, np.uint8, ndmin=2)
    block = Block(bases, np.full(len(bases), shots), **shape)
    packed = loaded.sample(block, np.arange(len(block)), block.shots, np.random.default_rng(seed))
    assert not unpack(packed, 8 * packed.shape[1])[:, block.wires :].any()
    return unpack(packed, block.wires)


def assert_rate(events, chance):
    low, high = binom.interval(1 - 1e-9, len(events), chance)
    assert low <= np.sum(events) <= high


@pytest.mark.parametrize(("qubits", "noise"), [(14, False), (10, True), (500, None)])
def test_the_largest_states(qubits, noise):
    angle = np.pi / 2 if noise is None else 0.7
    flip = [pauli_noise((1,), [(0.1, [Z])])] * bool(noise)
    loaded = Simulator().load(ghz(qubits, Gate("rz", (0,), (angle,)), *flip), False)
    value = np.sin(angle) * (0.8 if noise else 1)
    local = bits_of(loaded, [[X] * (qubits - 1) + [Y]] * 100, 100)
    assert_rate(local.sum(axis=1) % 2, (1 - value) / 2)
    bell = bits_of(loaded, [Z] * qubits, 20_000, copies=2)
    assert_rate((bell[:, :qubits].sum(axis=1) + bell[:, -1] + 1) % 2, (1 - value**2) / 2)


@pytest.mark.parametrize(
    ("subject", "choi", "noise", "limit"),
    [
        (ghz(15, T_GATE), False, 0, "14"),
        (ghz(8, T_GATE), True, 0, "7"),
        (ghz(11, T_GATE), False, 0.01, "10"),
        (ghz(11, T_GATE, Gate("reset", (0,))), False, 0, "10"),
        (ghz(6, T_GATE), True, 0.01, "5"),
        (Circuit(6, (Gate("reset", (0,)), T_GATE)), True, 0, "5"),
        (ghz(1001), True, 0, "1000"),
    ],
)
def test_too_large_is_refused_on_loading(subject, choi, noise, limit):
    with pytest.raises(InputError, match=rf"at most {limit}\."):
        Simulator(noise).load(subject, choi)


def test_leading_resets_leave_a_state_pure():
    resets = tuple(Gate("reset", (k,)) for k in range(14))
    subject = Circuit(14, (Gate("barrier", tuple(range(14))), *resets, Gate("x", (9,)), T_GATE))
    assert bits_of(Simulator().load(subject, False), [Z] * 14, 1).nonzero()[1].tolist() == [9]


@pytest.mark.parametrize("extra", [(), (T_GATE,)])
@pytest.mark.parametrize("noise", [0, 0.1])
@pytest.mark.parametrize("copies", [1, 2])
def test_the_generator_decides_the_shots(extra, noise, copies):
    simulator = Simulator(noise, 0.1, (0.1, 0.2))
    loaded, fresh = (simulator.load(ghz(3, *extra), False) for _ in range(2))
    other = bits_of(loaded, [X, Y, Z], 200, seed=2, copies=copies)
    first, second = (bits_of(each, [X, Y, Z], 200, copies=copies) for each in (loaded, fresh))
    assert np.array_equal(first, second)
    assert not np.array_equal(first, other)
    assert bits_of(loaded, [X, Y, Z], 0, copies=copies).shape == (0, 3 * copies)


@pytest.mark.parametrize("extra", [(), (T_GATE,)])
def test_exclusive_errors_in_both_simulators(extra):
    text = "E(0.2) X0 Y2\nELSE_CORRELATED_ERROR(0.5) X1\nPAULI_CHANNEL_1(0.1, 0.2, 0.3) 3"
    subject = Circuit(4, read_subject(stim.Circuit(text), "state").gates + extra)
    bits = bits_of(Simulator().load(subject, False), [Z] * 4, 200_000)
    for wire, chance in enumerate([0.2, 0.4, 0.2, 0.3]):
        assert_rate(bits[:, wire], chance)
    assert np.array_equal(bits[:, 0], bits[:, 2])
    assert not (bits[:, 0] & bits[:, 1]).any()


def test_wide_gates_and_noise_on_a_density_matrix():
    turns = [Gate("u3", (k,), (0.4 + k, 0.3 * k, 1.0)) for k in range(6)]
    gates = with_noise([*turns, Gate("ccx", (4, 0, 2)), Gate("ecr", (5, 1)), *turns], 0.1)
    before = DensityMatrix(to_qiskit(Circuit(6, gates), measure=False)).reverse_qargs().data
    codes = [1, 2, 3, 0, 2, 1]
    error = pauli_matrix(codes)
    found = density_matrix([*gates, pauli_noise(tuple(range(6)), [(0.25, codes)])], 6)
    np.testing.assert_allclose(found, 0.75 * before + 0.25 * error @ before @ error, atol=1e-12)


@pytest.mark.parametrize(
    "options",
    [
        {"noise": -0.1},
        {"noise": float("nan")},
        {"noise": "0.1"},
        {"gate_error": 1.5},
        {"readout_error": 0.1},
        {"readout_error": (0.1, 2)},
        {"seed": -1},
        {"seed": 0.5},
    ],
)
def test_bad_options(options):
    with pytest.raises(InputError, match=next(iter(options)).replace("_", "[-_]")):
        Simulator(**options)
