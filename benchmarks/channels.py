"""Channels, beside qiskit-experiments' process tomography."""

from collections import defaultdict
from itertools import product

import numpy as np
from harness import WAYS, brickwork, label, main, pulled_back, random_paulis, report, timed
from qiskit import QuantumCircuit
from qiskit.quantum_info import PTM, random_quantum_channel, random_unitary

import bellscope as bs


def _peer(circuit, seed):
    from qiskit_aer import AerSimulator
    from qiskit_experiments.library import ProcessTomography

    experiment = ProcessTomography(circuit)
    shots = 10**6 // 12**circuit.num_qubits
    data = experiment.run(AerSimulator(), analysis=None, shots=shots, seed_simulator=seed)
    data.block_for_results()
    done, seconds = timed(lambda: experiment.analysis.run(data).block_for_results())
    return PTM(done.analysis_results("state", dataframe=True).iloc[0].value).data, seconds


def tomography():
    errors, times = defaultdict(list), {"local": [], "peer": []}
    for seed in range(3):
        circuit = QuantumCircuit(3)
        circuit.unitary(random_unitary(8, seed=seed), range(3))
        found = {}
        for name, way in product(("local", "entangling"), WAYS):
            options = {"queries": 10**6, "entangling": name != "local", "calibrate": bool(way)}
            run = bs.Run.plan("channel", circuit, "all", seed=seed, **options)
            run.execute(bs.Simulator(seed=seed))
            found[name + way] = timed(lambda run=run: run.estimate(physical=True).to_ptm().data, 2)
        found["peer"] = _peer(circuit, seed)
        for name, (matrix, seconds) in found.items():
            errors[name].append(np.abs(matrix - PTM(circuit).data).max())
            times.get(name, []).append(seconds)
    for (name, target), way in product({"local": 0.018, "entangling": 0.010}.items(), WAYS):
        error = np.mean(errors[name + way])
        measured = f"worst entry {error:.4f} (the peer: {np.mean(errors['peer']):.4f})"
        report(f"3-qubit unitary, 1e6 queries, {name}{way}", measured, target, error <= target)
    ours, theirs = np.mean(times["local"]), np.mean(times["peer"])
    report(
        "Its analysis", f"{ours:.2f} s, {theirs / ours:.0f} times the peer", 5, theirs >= 5 * ours
    )


def four_qubits():
    channel = random_quantum_channel(16, rank=4, seed=1)

    def whole():
        run = bs.Run.plan("channel", channel, "all", queries=10**7, calibrate=False, seed=1)
        return run.execute().estimate(physical=True)

    result, seconds = timed(whole)
    error = np.abs(result.to_ptm().data - PTM(channel).data).max()
    measured = f"{seconds:.1f} s for 1e7 queries by {result.method}, worst entry {error:.3f}"
    report("All 65,536 entries of a 4-qubit channel, physical", measured, "60 s", seconds < 60)


def sparse_entries():
    rng, noise = np.random.default_rng(1), 0.003
    layer = brickwork(rng, 20, 2)
    outputs, inputs = random_paulis(rng, 10_000, 20), random_paulis(rng, 10_000, 20)
    true = np.zeros(10_000)
    for row, output in enumerate(outputs):
        source, factor = pulled_back(layer, output, noise)
        inputs[row] = label(source) if row < 100 else inputs[row]
        true[row] = source.sign.real * factor * (inputs[row] == label(source))
    entries = list(zip(inputs, outputs, strict=True))
    for way, how in WAYS.items():
        result = bs.learn_channel(
            layer, entries, epsilon=0.1, backend=bs.Simulator(noise=noise, seed=1), **how
        )
        error = np.abs(result.columns.value - true).max()
        report(
            f"10,000 entries of a noisy 20-qubit layer, {np.count_nonzero(true)} large{way}",
            f"{result.queries:.3g} queries, worst error {error:.3f}",
            "2.5e6 queries, error 0.1",
            result.queries <= 2.5e6 and error <= 0.1,
        )


if __name__ == "__main__":
    main(tomography, four_qubits, sparse_entries)
