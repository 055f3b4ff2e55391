"""Purity, entropy and magic against dense matrices."""

import numpy as np
import pytest
from qiskit import QuantumCircuit
from qiskit.quantum_info import Statevector, partial_trace
from truth import tilted

import bellscope as bs

SUBSYSTEMS = [[0], [2], [1, 2], [0, 1], [0, 1, 2]]


def purities():
    state = Statevector(tilted())
    return [partial_trace(state, sorted({0, 1, 2} - set(s))).purity().real for s in SUBSYSTEMS]


@pytest.mark.parametrize("method", ["two-copy", "shadows", "direct"])
@pytest.mark.parametrize("noisy", [False, True])
def test_purity_and_entropy_of_subsystems(method, noisy):
    backend = bs.Simulator(
        gate_error=0.02 * noisy, readout_error=(0.01 * noisy, 0.05 * noisy), seed=1
    )
    run = bs.Run.plan(
        "state",
        tilted(),
        "all",
        queries=10**6,
        method=method,
        calibrate=noisy,
        equal_copies=True,
        seed=1,
    )
    rows = run.execute(backend).properties(SUBSYSTEMS, delta=1e-6).rows
    for true, purity, entropy in zip(purities(), rows[::2], rows[1::2], strict=False):
        assert purity.low - 1e-9 <= true <= purity.high + 1e-9
        assert purity.high - purity.low < (0.25 if noisy else 0.08)
        assert entropy.low - 1e-9 <= -np.log2(true) <= entropy.high + 1e-9
        assert entropy.value == pytest.approx(-np.log2(purity.value))


def test_a_complete_grid_of_few_shots_is_unbiased():
    values = []
    for seed in range(60):
        run = bs.Run.plan("state", tilted(), "all", queries=27 * 20, calibrate=False, seed=seed)
        values.append(run.execute(bs.Simulator(seed=seed)).properties([1, 2])["purity"].value)
    assert abs(np.mean(values) - purities()[2]) < 5 * np.std(values) / np.sqrt(60)


def test_purity_is_unknown_where_a_pauli_was_never_measured():
    found = bs.Run.from_basis_shots({"Z": {"0": 500, "1": 500}}, "bits").properties()
    assert (found["purity"].value, found["purity"].low, found["purity"].high) == (None, 0.5, 1)
    assert found["renyi2"].value is None


@pytest.mark.parametrize("t_gates", [0, 1, 2])
def test_bell_magic_counts_t_states_whatever_cliffords_follow(t_gates):
    circuit = QuantumCircuit(3)
    circuit.h(range(3))
    for qubit in range(t_gates):
        circuit.t(qubit)
    circuit.s(1)
    circuit.cx(0, 2)
    circuit.cy(2, 1)
    run = bs.Run.plan("state", circuit, ["XII"], queries=10**5, method="two-copy", calibrate=False)
    magic = run.execute().properties(delta=1e-6)["bell_magic"]
    assert magic.low <= 1 - 0.5**t_gates <= magic.high < magic.low + 0.15


def test_bell_magic_is_never_called_corrected():
    run = bs.Run.plan("state", tilted(), ["XII"], queries=4000, method="two-copy")
    found = run.execute().properties([0])
    corrected, measured = repr(found).split("Bell magic, as measured:")
    assert "corrected" not in corrected.split("Purity and entropy, corrected")[0]
    assert "renyi2" in corrected and "bell_magic" not in corrected and "bell_magic" in measured
    page = found._repr_html_()
    assert page.index("renyi2") < page.index("as measured") < page.index("bell_magic")
    assert [row["calibrated"] for row in found.to_dict()["estimates"]] == [True, True, False]
