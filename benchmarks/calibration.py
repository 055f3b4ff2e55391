"""Whether intervals hold on a device with a noisy measurement."""

import numpy as np
from harness import main, random_paulis, report
from qiskit import QuantumCircuit
from qiskit.quantum_info import Pauli, Statevector

import bellscope as bs

RUNS = 200


def coverage():
    state = QuantumCircuit(8)
    state.ry(1.1, 0)
    state.cx(range(7), range(1, 8))
    state.s(3)
    state.rx(0.5, 6)
    paulis = ["XXXYXXXX", "YXXXXXXX", "Z0 Z7", "Z5 Y6", "Z2", "Z0 Z1 Z2 Z3 Z4 Z5"]
    paulis += random_paulis(np.random.default_rng(1), 94, 8)
    labels = bs.learn_state(state, paulis, queries=1, method="direct").labels
    true = np.array([Statevector(state).expectation_value(Pauli(p[::-1])).real for p in labels])
    backend = bs.Simulator(gate_error=0.01, readout_error=(0.01, 0.04))
    for name, question in {
        "two-copy": {"method": "two-copy", "epsilon": 0.15},
        "direct": {"method": "direct", "epsilon": 0.1},
        "entangling": {"method": "direct", "entangling": True, "epsilon": 0.1},
    }.items():
        held, queries = {True: 0, False: 0}, {True: 0, False: 0}
        for seed in range(RUNS):
            for calibrate in held:
                result = bs.learn_state(
                    state, paulis, backend=backend, calibrate=calibrate, seed=seed, **question
                )
                low, high = result.columns.low, result.columns.high
                held[calibrate] += bool(np.all((low - 1e-9 <= true) & (true <= high + 1e-9)))
                queries[calibrate] += result.queries
        report(
            f"100 Paulis of 8 qubits, {name}",
            f"all intervals held in {held[True]} of {RUNS} runs, and {held[False]} uncalibrated; "
            f"{queries[True] / queries[False]:.1f} times the queries",
            "95%",
            held[True] >= 0.95 * RUNS,
        )


if __name__ == "__main__":
    main(coverage)
