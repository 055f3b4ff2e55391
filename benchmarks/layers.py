"""The errors of a gate or a layer, beside qiskit-noise-learning."""

import tempfile
from pathlib import Path

import layer_truth as truth
import numpy as np
import stim
from harness import isolated, main, report, timed
from qiskit import QuantumCircuit

import bellscope as bs

BUDGET = {"shots": 225_280, "max_circuits": 1760}
READOUT = 0.015
SPAM = {"init_error": 0.01, "readout_error": (0.02, 0.02)}


def chain_run(qubits, rates, seed, path=None):
    ideal, chip = truth.ideal_chain(qubits), bs.Simulator(readout_error=(READOUT,) * 2, seed=seed)
    question = {"intended": ideal, "errors": True, "coupling": truth.chain(qubits), **BUDGET}
    subject = truth.noisy(ideal, rates)
    return bs.Run.plan("channel", subject, seed=seed, path=path, **question).execute(chip)


def rates_of(noise):
    """From a `PauliLindbladMap`."""
    terms = noise.to_sparse_list()
    return [(truth.label(noise.num_qubits, dict(zip(q, w, strict=True))), r) for w, q, r in terms]


def pair_fidelities(qubits, rates):
    """√(f(P)·f(CZ P CZ)) for each Pauli on one qubit or on two neighbours."""
    supports = [(k,) for k in range(qubits)] + truth.chain(qubits)
    paulis = [stim.PauliString(p) for support in supports for p in truth.on(qubits, support)]
    images = list(map(truth.ideal_chain(qubits).to_tableau(), paulis))

    def bits(strings):
        return np.array([string.to_numpy() for string in strings], np.float32).swapaxes(0, 1)

    x, z = bits(stim.PauliString(pauli) for pauli, _ in rates)
    sizes = np.array([rate for _, rate in rates])
    return np.exp(-sum((a @ z.T + b @ x.T) % 2 @ sizes for a, b in map(bits, (paulis, images))))


def against_the_peer(qubits, scale, seeds, most):
    import layer_peer

    errors, times = [], []
    for seed in range(seeds):
        rates = truth.chain_rates(qubits, np.random.default_rng(seed), scale)
        layer = truth.noisy(truth.ideal_chain(qubits), rates)
        theirs, shots, circuits, their_time = layer_peer.learned(layer, qubits, READOUT, seed)
        assert (shots, circuits) == tuple(BUDGET.values())
        result, our_time = timed(chain_run(qubits, rates, seed).estimate, 2)
        maps, true = (result.to_pauli_lindblad_map("local"), theirs), list(rates.items())
        found = [pair_fidelities(qubits, rates_of(noise)) for noise in maps]
        errors.append(np.mean((found - pair_fidelities(qubits, true)) ** 2, axis=1))
        times.append((our_time, their_time))
    (ours, theirs), (our_time, their_time) = (
        np.sqrt(np.mean(errors, axis=0)),
        np.mean(times, axis=0),
    )
    work = f"{qubits} qubits, rates times {scale}, {seeds} seeds"
    measured = f"rms error {ours:.2e}, {ours / theirs:.3f} of the peer's {theirs:.2e}"
    report(work, measured, most, ours <= most * theirs)
    measured = f"{our_time:.2f} s (the peer: {their_time:.2f} s)"
    report("Its analysis", measured, "no slower", our_time <= their_time)


def peer():
    against_the_peer(10, 1, 10, 0.5)
    against_the_peer(100, 1, 2, 0.5)


def better_gates():
    against_the_peer(10, 0.25, 10, 0.25)
    against_the_peer(100, 0.25, 2, 0.25)


def rotated_layer(gates, shots, seed):
    """The widest half-width and the worst error of all angles, and the widest of an infidelity."""
    rng = np.random.default_rng(seed)
    angles, rates = zip(*(truth.random_gate_errors(rng) for _ in range(gates)), strict=True)
    ideal = QuantumCircuit(2 * gates)
    ideal.cz(range(0, 2 * gates, 2), range(1, 2 * gates, 2))
    question = {"intended": ideal, "errors": True, "coherent": True, "shots": shots, "seed": seed}
    result = bs.learn_channel(
        truth.rotated_gates("cz", angles, rates),
        coupling=truth.chain(2 * gates),
        backend=bs.Simulator(**SPAM),
        **question,
    )
    true = {
        "II" * gate + pauli + "II" * (gates - gate - 1): angle
        for gate, thetas in enumerate(angles)
        for pauli, angle in thetas.items()
    }
    errors = [abs(angle.value - true.get(angle.pauli, 0)) for angle in result.angles]
    widest = (max(row.high - row.low for row in rows) / 2 for rows in (result.angles, result.gates))
    return *widest, max(errors), np.sqrt(np.mean(np.square(errors)))


def one_gate():
    angle, infidelity, worst, rms = np.max([rotated_layer(1, 3e5, seed) for seed in range(10)], 0)
    work = "One CZ, 3e5 shots, worst of ten"
    measured = f"angles to ±{angle:.1e}, worst error {worst:.1e}, rms {rms:.1e}"
    report(work, measured, "±2e-3", max(angle, worst) <= 2e-3)
    report(work, f"infidelity to ±{infidelity:.1e}", "±5e-4", infidelity <= 5e-4)


def all_gates():
    angle, _, worst, rms = np.max([rotated_layer(50, 6e5, seed) for seed in range(3)], 0)
    measured = f"799 angles to ±{angle:.1e}, worst error {worst:.1e}, rms {rms:.1e}"
    report("50 CZ gates, 6e5 shots, worst of three", measured, "±2e-3", max(angle, worst) <= 2e-3)


def hidden_errors(runs=40):
    found = clean = held = 0
    for seed in range(runs):
        rng = np.random.default_rng(seed)
        rates = truth.chain_rates(100, rng)
        gates = rng.permutation(np.arange(0, 50, 2))[:5]
        groups = [
            tuple(sorted((2 * g + rng.integers(2, size=len(g))).tolist()))
            for g in np.split(gates, [2])
        ]
        rates |= {str(rng.choice(truth.on(100, group))): 3e-4 for group in groups}
        result = chain_run(100, rates, seed).estimate()
        named = {correlation.qubits for correlation in result.correlations}
        true = truth.orbit_rates(truth.ideal_chain(100), rates, result.labels)
        found, clean = found + (named >= set(groups)), clean + (named <= set(groups))
        held += bool(np.all((result.columns.low <= true) & (true <= result.columns.high)))
    measured = f"both found in {found}, nothing false in {clean}, all intervals held in {held}"
    work = f"A distant pair and a triple of rate 3e-4 among 100 qubits, {runs} runs"
    report(work, measured, "95%", min(found, clean) >= 0.95 * runs)


def analyse(path):
    result, seconds = timed(lambda: bs.Run.open(path).estimate())
    return len(result), seconds


def thousand_qubits():
    with tempfile.TemporaryDirectory() as folder:
        rates = truth.chain_rates(1000, np.random.default_rng(0))
        _, simulated = timed(lambda: chain_run(1000, rates, 0, Path(folder) / "run"))
        (rows, seconds), memory = isolated(analyse, Path(folder) / "run")
    measured = (
        f"{rows:,} rates in {seconds:.0f} s and {memory:,.0f} MB; simulated in {simulated:.0f} s"
    )
    report("1,000 qubits", measured, "120 s, 4,000 MB", seconds <= 120 and memory <= 4000)


if __name__ == "__main__":
    main(peer, better_gates, one_gate, all_gates, hidden_errors, thousand_qubits)
