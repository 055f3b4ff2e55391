"""Do entropies' intervals hold, how wide are they, and what do they cost?

Usage: python benchmarks/entropy.py [BENCHMARK ...]; RUNS=20 for a quick look.

The chips are the audit's. The statistical part of the intervals is too wide by the factor by which
it could shrink and still cover, in 95% of the runs, every row's scatter about its own mean.
"""

import os
import time
from functools import partial, reduce

import numpy as np
from audit import CHIPS, DELTA, MOST_EXCESS
from harness import main, report, timed
from qiskit import QuantumCircuit
from qiskit.quantum_info import DensityMatrix, Kraus, partial_trace
from scipy.stats import binom

import bellscope as bs

RUNS = int(os.environ.get("RUNS", 100))
INCOHERENT = {"overrotation": 0, "readout_tilt": 0, "register_mismatch": 0}
"""The simulators take no coherent faults on 40 wires."""
HALF = [list(range(10))]


def ghz(qubits):
    return "H 0\n" + "\n".join(f"CX {k} {k + 1}" for k in range(qubits - 1))


def ghz_entropies(subsystems, chip):
    """Of the first qubits: one bit, and that of each later one's start."""
    flipped = CHIPS[chip]().init_error
    return 1 - (np.array(list(map(len, subsystems))) - 1) * np.log2(1 - 2 * flipped * (1 - flipped))


def lopsided(qubits, damping=0.0):
    """No symmetry, no stabilizer, and a different entropy for each subsystem."""
    circuit, rng = QuantumCircuit(qubits), np.random.default_rng(qubits)
    for qubit in range(qubits):
        circuit.u(*rng.uniform(0.3, 1.4, 3), qubit)
    for qubit in range(qubits - 1):
        circuit.cy(qubit, qubit + 1)
        circuit.rx(rng.uniform(0.3, 1.4), qubit)
    decay = Kraus([np.diag([1, (1 - damping) ** 0.5]), np.array([[0, damping**0.5], [0, 0]])])
    for qubit in (0, 2) if damping else ():
        circuit.append(decay, [qubit])
    return circuit


def dense_entropies(circuit, subsystems, chip):
    flipped, everything = CHIPS[chip]().init_error, set(range(circuit.num_qubits))
    start = reduce(np.kron, [np.diag([1 - flipped, flipped])] * circuit.num_qubits)
    state = DensityMatrix(start).evolve(circuit)
    parts = (partial_trace(state, sorted(everything - set(qubits))) for qubits in subsystems)
    return -np.log2([part.purity().real for part in parts])


def judge(
    name,
    subject,
    subsystems,
    truth,
    faults=None,
    most_systematic=None,
    runs=RUNS,
    stated=False,
    **how,
):
    """Report one case on each chip. `most_systematic` has a target in bits for each chip.

    With `stated`, the run is told the chip's preparation error.
    """
    for place, chip in enumerate(CHIPS):
        own = {"preparation_error": CHIPS[chip]().init_error} if stated else {}
        own = {"calibrate": False, "equal_copies": True} if chip == "perfect" else own
        done, start = [], time.perf_counter()
        for seed in range(runs):
            run = bs.Run.plan("state", subject, entropy=subsystems, seed=seed, **how | own)
            run.execute(CHIPS[chip](seed=seed, **faults or {}))
            done.append((run.estimate(), run.rounds))
        value, low, high, systematic = (
            np.array([getattr(result.columns, column) for result, _ in done])
            for column in ("value", "low", "high", "systematic")
        )
        true = truth(subsystems, chip)
        held = int(((low - 1e-9 <= true) & (true <= high + 1e-9)).all(axis=1).sum())
        statistical = high - low - systematic
        scores = np.abs(value - value.mean(axis=0)) / np.maximum(statistical / 2, 1e-9)
        excess = 1 / np.quantile(scores.max(axis=1), 1 - DELTA)
        reached = int((statistical.max(axis=1) <= 2 * how.get("epsilon", np.inf) + 1e-9).sum())
        repeated = sum([r["purpose"] for r in rounds].count("measure") > 1 for _, rounds in done)
        widest = float(np.median(systematic.max(axis=1)))
        circuits = np.median([sum(r["circuits"] for r in rounds) for _, rounds in done])
        measured = (
            f"{held} of {runs} held, too wide by {excess:.2f}, statistical width "
            f"{np.median(statistical.max(axis=1)):.3f}, systematic {widest:.3f}, "
            f"{np.median([result.queries for result, _ in done]):.2g} queries in {circuits:.0f} "
            f"circuits and {np.mean([len(rounds) for _, rounds in done]):.1f} rounds, {repeated} "
            f"measured twice, {runs - reached} short of ε, {time.perf_counter() - start:.0f} s"
        )
        met = binom.cdf(held, runs, 1 - DELTA) > 1e-3 and excess <= MOST_EXCESS and reached == runs
        target = f"95% hold, too wide by at most {MOST_EXCESS:g}"
        if most_systematic:
            met &= widest <= most_systematic[place]
            target += f", systematic at most {most_systematic[place]:g}"
        report(f"{name}, {chip}", measured, target, met)


def on_ghz(name, subsystems, **how):
    judge(f"GHZ-20, {name}", ghz(20), subsystems, ghz_entropies, INCOHERENT, **how)


def on_lopsided(name, circuit, subsystems, **how):
    judge(name, circuit, subsystems, partial(dense_entropies, circuit), **how)


def ghz_half():
    two_copy = {"method": "two-copy", "epsilon": 0.1}
    on_ghz("half", HALF, most_systematic=(0, 2, 1.3), **two_copy)
    on_ghz(
        "half, equal copies", HALF, most_systematic=(0, 0.3, 0.25), equal_copies=True, **two_copy
    )
    on_ghz(
        "half, equal copies, preparation given", HALF, equal_copies=True, stated=True, **two_copy
    )


def ghz_cuts():
    cuts = [list(range(size)) for size in range(1, 20)]
    on_ghz("all cuts", cuts, epsilon=0.2, equal_copies=True, runs=RUNS // 2)


def ghz_one_copy():
    on_ghz("5 qubits, one copy", [list(range(5))], method="shadows", epsilon=0.1)


def ghz_sampled_bases():
    on_ghz("half, one copy", HALF, method="shadows", epsilon=0.5, runs=RUNS * 3 // 5)


def small_states():
    subsystems = [[1], [0, 2], [3, 1, 2]]
    for name, circuit in (("pure", lopsided(4)), ("mixed", lopsided(4, 0.3))):
        for method in ("two-copy", "shadows"):
            on_lopsided(
                f"4 qubits, {name}, {method}", circuit, subsystems, epsilon=0.1, method=method
            )


def budgets():
    for method in ("two-copy", "shadows"):
        name = f"4 qubits, mixed, {method}, 20,000 queries"
        on_lopsided(name, lopsided(4, 0.3), [[0, 2], [0, 1, 2, 3]], queries=20_000, method=method)


def lab_limits():
    """Few circuits mean small twirls, which the typical chip's rotations test."""
    for method in ("two-copy", "shadows"):
        how = {"method": method, "equal_copies": True, "max_circuits": 300, "runs": RUNS // 2}
        name = f"4 qubits, {method}, 300 circuits"
        on_lopsided(name, lopsided(4), [[0, 2], [1, 2, 3]], epsilon=0.03, **how)


def unequal_copies():
    """The worst case for two copies: qubits 0 and 1 get the flips of the others' starts."""
    circuit = QuantumCircuit(6)
    circuit.ry(0.6, 5)
    for source in range(2, 6):
        circuit.cx(source, source % 2)
    circuit.s(1)
    on_lopsided(
        "flips from outside", circuit, [[0, 1]], method="two-copy", epsilon=0.02, runs=RUNS // 4
    )


def seven_of_eight():
    """Above six qubits the correction is a product over the qubits."""
    how = {"epsilon": 0.1, "equal_copies": True, "method": "two-copy", "runs": RUNS // 2}
    on_lopsided("7 of 8 qubits", lopsided(8), [[0, 1, 2, 4, 5, 6, 7]], **how)


def refusal():
    """Forty bits would take 1e27 queries."""
    pairs = "\n".join(f"H {k}\nCX {k} {k + 40}" for k in range(40))
    run = bs.Run.plan("state", pairs, entropy=range(40), epsilon=0.1, calibrate=False, seed=1)
    try:
        run.execute()
    except bs.OutOfReachError:
        spent = run.queries / run.options.get("max_queries", 1e9)
    else:
        spent = np.inf
    report("refusing 40 bits", f"after {spent:.2%} of the limit", "at most 5%", spent <= 0.05)


def speed():
    question = {"entropy": "cuts", "epsilon": 0.05}
    result, seconds = timed(lambda: bs.learn_state(ghz(100), **question), repeats=2)
    measured = f"{seconds:.1f} s for {result.queries:.2g} queries"
    report("all cuts of GHZ-100 to 0.05 bits", measured, "10 s", seconds <= 10)


if __name__ == "__main__":
    main(
        ghz_half,
        ghz_cuts,
        ghz_one_copy,
        ghz_sampled_bases,
        small_states,
        budgets,
        lab_limits,
        unequal_copies,
        seven_of_eight,
        refusal,
        speed,
    )
