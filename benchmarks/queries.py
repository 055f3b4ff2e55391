"""How many queries states take."""

import numpy as np
from harness import (
    WAYS,
    brickwork,
    clifford_expectations,
    main,
    random_paulis,
    report,
    spell,
    stabilizers,
    timed,
)
from qiskit.circuit.random import random_circuit

import bellscope as bs


def screening():
    rng, noise = np.random.default_rng(1), 0.002
    circuit = brickwork(rng, 40, 6)
    paulis = stabilizers(rng, circuit, 200) + random_paulis(rng, 99_800, 40)
    true = clifford_expectations(circuit, paulis, noise)
    simulator = bs.Simulator(noise=noise, seed=1)
    for way, how in WAYS.items():
        result, seconds = timed(
            lambda how=how: bs.learn_state(circuit, paulis, epsilon=0.1, backend=simulator, **how)
        )
        error = np.abs(result.columns.value - true).max()
        report(
            f"100,000 Paulis of 40 noisy qubits, {np.sum(np.abs(true) > 0.1)} large{way}",
            f"{result.queries:.3g} queries, worst error {error:.3f}, {seconds:.0f} s",
            "2.5e6 queries, error 0.1",
            result.queries <= 2.5e6 and error <= 0.1,
        )


def _ten_questions(rng):
    small, medium = random_circuit(3, 6, seed=1), random_circuit(6, 8, seed=2)
    wide, wider = brickwork(rng, 20, 4), brickwork(rng, 40, 6)
    terms = {p: rng.normal() / 4 for p in random_paulis(rng, 60, 6, [1, 2, 3])}
    heavy = spell(rng.integers(0, 4, (20_000, 20)))
    return {
        "5 Paulis of 3 qubits": (small, {"paulis": random_paulis(rng, 5, 3), "epsilon": 0.05}),
        "all of 3 qubits": (small, {"paulis": "all", "epsilon": 0.1}),
        "all of 6 qubits": (medium, {"paulis": "all", "epsilon": 0.2}),
        "all of an 8-qubit Clifford state": (
            brickwork(rng, 8, 8),
            {"paulis": "all", "epsilon": 0.2},
        ),
        "an observable of 60 terms": (medium, {"observable": terms, "epsilon": 0.2}),
        "1,000 of weight 2": (wide, {"paulis": random_paulis(rng, 1000, 20, [2]), "epsilon": 0.1}),
        "5,000 of weight 3": (wide, {"paulis": random_paulis(rng, 5000, 20, [3]), "epsilon": 0.2}),
        "100 stabilizers": (wider, {"paulis": stabilizers(rng, wider, 100), "epsilon": 0.1}),
        "600 heavy Paulis": (wide, {"paulis": heavy[:600], "epsilon": 0.1}),
        "20,000 heavy Paulis": (
            wide,
            {"paulis": heavy + stabilizers(rng, wide, 50), "epsilon": 0.2},
        ),
    }


def auto():
    worst = 0.0
    for name, (circuit, question) in _ten_questions(np.random.default_rng(2)).items():
        spent = {}
        for method in ("auto", "two-copy", "direct", "shadows"):
            try:
                result = bs.learn_state(circuit, method=method, seed=3, max_queries=1e8, **question)
            except bs.OutOfReachError:
                continue
            spent[method] = result.queries
        ratio = spent["auto"] / min(spent.values())
        worst = max(worst, ratio)
        print(f"      {name}: {ratio:.2f}", {m: f"{q:.3g}" for m, q in spent.items()}, flush=True)
    report("auto on ten questions", f"at most {worst:.2f} times the best", "1.5", worst <= 1.5)


if __name__ == "__main__":
    main(screening, auto)
