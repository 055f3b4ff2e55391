"""What plans cost and give on IBM's fake devices: two-qubit gates after routing, and accuracy."""

import numpy as np
from harness import main, report
from qiskit import QuantumCircuit
from qiskit.quantum_info import Pauli, Statevector
from qiskit_ibm_runtime import SamplerV2
from qiskit_ibm_runtime.fake_provider import FakeManilaV2, FakeTorino

import bellscope as bs

RUNS = 10
LEAST_HELD = 8
"""Intervals that hold in 95% of all runs do so in fewer than 8 of 10 with a chance of 1%."""


def ghz(qubits):
    circuit = QuantumCircuit(qubits)
    circuit.h(0)
    circuit.cx(range(qubits - 1), range(1, qubits))
    return circuit


def gates():
    """Each plan is uncalibrated, so that its first round has the data circuits and no others."""
    device = bs.Device(SamplerV2(FakeTorino()))
    cx = QuantumCircuit(2)
    cx.cx(0, 1)
    subjects = {f"GHZ state, {n} qubits": ("state", ghz(n), ["X" * n]) for n in (3, 8, 50)}
    subjects["cx as a channel"] = ("channel", cx, ["XI -> XX"])
    ways = {
        "two copies": {"method": "two-copy", "equal_copies": False},
        "equal copies": {"method": "two-copy", "equal_copies": True},
        "one copy": {"method": "direct"},
    }
    for name, subject in subjects.items():
        previews = {
            way: bs.Run.plan(*subject, queries=1000, calibrate=False, seed=0, **how).preview(device)
            for way, how in ways.items()
        }
        report(
            f"Two-qubit gates (swaps in the subject) on FakeTorino, {name}",
            ", ".join(
                f"{way} {preview.two_qubit_gates:,} ({preview.subject_swaps})"
                for way, preview in previews.items()
            ),
            "no swap in the subject, except for equal copies",
            previews["two copies"].subject_swaps == previews["one copy"].subject_swaps == 0,
        )


def accuracy():
    state = QuantumCircuit(2)
    state.x(0)
    state.rx(2.0, 1)
    paulis = ["ZY", "ZI", "IZ", "IY", "ZZ", "XX"]
    true = np.array([Statevector(state).expectation_value(Pauli(p[::-1])).real for p in paulis])
    for method, epsilon in {"two-copy": 0.2, "direct": 0.04}.items():
        for calibrate in (True, False):
            question = {"method": method, "epsilon": epsilon, "calibrate": calibrate}
            held, values, widths = 0, [], []
            for seed in range(RUNS):
                sampler = SamplerV2(FakeManilaV2(), {"simulator": {"seed_simulator": seed + 1}})
                device = bs.Device(sampler, layout=[2, 1, 3, 0])
                rows = bs.learn_state(state, paulis, backend=device, seed=seed, **question).columns
                held += bool(np.all((rows.low <= true) & (true <= rows.high)))
                values.append(rows.value[0])
                widths.append(rows.high[0] - rows.low[0])
            report(
                f"Six Paulis on FakeManilaV2, {method}, {'' if calibrate else 'un'}calibrated",
                f"all intervals held in {held} of {RUNS} runs; ZY is {true[0]:.3f}, and had the "
                f"mean {np.mean(values):.3f} and the mean width {np.mean(widths):.3f}",
                f"{LEAST_HELD} runs" if calibrate else "none",
                held >= LEAST_HELD or not calibrate,
            )


if __name__ == "__main__":
    main(gates, accuracy)
