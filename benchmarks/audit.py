"""Do the intervals hold at their stated rate, and how much wider are they than they need be?

Usage: python benchmarks/audit.py [PART OF A CASE'S NAME ...]

Each case runs 200 times with delta 0.05. A run's score is the least factor on all its half-widths
that would still cover every true value. The intervals are too wide by one over the score's 95th
percentile.
"""

import itertools
import os
import sys
from concurrent.futures import ProcessPoolExecutor
from functools import cache, partial
from multiprocessing import get_context

import numpy as np
import stim
from qiskit import QuantumCircuit
from qiskit.quantum_info import PTM, DensityMatrix, Kraus, Pauli, partial_trace, process_fidelity
from scipy.stats import binom

import bellscope as bs

RUNS, DELTA, MOST_EXCESS = 200, 0.05, 2.0
NOISE = {"gate_error": 0.01, "readout_error": (0.01, 0.04)}
TERMS = {"XY": 0.8, "IZ": -0.5, "YI": 0.3, "ZZ": 0.05, "XI": -0.01}
OBSERVABLE = {"ZI": 0.5, "IY": 0.75, "XX": -0.25, "ZY": 1.125, "YZ": -0.625}


@cache
def state(name):
    """`edges` has values near ±1, near 0, and near the epsilon of 0.15."""
    circuit = QuantumCircuit(2)
    circuit.ry({"generic": 0.7, "edges": 0.15}[name], 0)
    circuit.cx(0, 1)
    circuit.rx({"generic": 0.9, "edges": 3.0}[name], 1)
    return circuit


@cache
def channel():
    turn = QuantumCircuit(1)
    turn.u(0.5, 0.2, 0.9, 0)
    return Kraus([np.diag([1, 0.9]), np.array([[0, 0.19**0.5], [0, 0]])]).compose(turn), turn


@cache
def true_value(subject, label):
    if subject != "channel":
        return DensityMatrix(state(subject)).expectation_value(Pauli(label[::-1])).real
    return PTM(channel()[0]).data["IXYZ".index(label[-1]), "IXYZ".index(label[0])].real


def score(value, low, high, true):
    room = high - value if true > value else value - low
    return 0.0 if abs(true - value) < 1e-9 else abs(true - value) / max(room, 1e-300)


def rows_score(result, truth):
    scores = [0.0]
    for label, row in zip(result.labels, result, strict=True):
        if row.value is not None:
            scores.append(score(row.value, row.low, row.high, truth(label)))
        elif row.magnitude is not None:
            ends = row.magnitude, row.magnitude_low, row.magnitude_high
            scores.append(score(*ends, abs(truth(label))))
    return max(scores)


def finished(kind, subject, rows, noisy, seed, decay=None, **question):
    backend = bs.Simulator(seed=seed, **NOISE if noisy else {}, **decay or {})
    more = {"decay": bool(decay)} if kind == "hamiltonian" else {}
    run = bs.Run.plan(kind, subject, rows, calibrate=noisy, seed=seed, **question, **more)
    return run.execute(backend)


def rows_case(subject, noisy, seed, rows="all", **question):
    kind, source = ("channel", channel()[0]) if subject == "channel" else ("state", state(subject))
    result = finished(kind, source, rows, noisy, seed, **question).estimate()
    return rows_score(result, partial(true_value, subject))


def sum_case(planned, noisy, seed, **question):
    asked = {"rows": None, "observable": OBSERVABLE} if planned else {"rows": "all"}
    run = finished("state", state("generic"), noisy=noisy, seed=seed, **asked, **question)
    total = run.estimate(observable=OBSERVABLE).total
    true = sum(size * true_value("generic", label) for label, size in OBSERVABLE.items())
    return score(total.value, total.low, total.high, true)


def selection_case(noisy, seed):
    run = finished("state", state("generic"), ["XX"], noisy, seed, queries=3000, method="two-copy")
    result = run.discover(0.3)
    unlisted = {"".join(p) for p in itertools.product("IXYZ", repeat=2)} - {"II", *result.labels}
    missed = max(abs(true_value("generic", p)) for p in unlisted) > result.details["unlisted_bound"]
    return max(rows_score(result, partial(true_value, "generic")), 2.0 * missed)


def fidelity_case(wide, noisy, seed):
    if wide:
        layer = stim.Circuit("S 0\nCX 0 1 2 3 4 5")
        subject, true = layer + stim.Circuit("DEPOLARIZE1(0.05) 0 1 2 3 4 5"), 0.95**6
    else:
        (subject, layer), true = channel(), process_fidelity(*channel()[:1], Kraus(channel()[1]))
    run = finished("channel", subject, None, noisy, seed, intended=layer, queries=1500)
    return score(*run.estimate().details["process_fidelity"].values(), true)


def purity_case(method, noisy, seed):
    run = finished("state", state("generic"), "all", noisy, seed, queries=20_000, method=method)
    found = run.properties([0])["purity"]
    true = partial_trace(DensityMatrix(state("generic")), [1]).purity().real
    return score(found.value, found.low, found.high, true)


def hamiltonian_case(noisy, seed, rows=None, qubits=2, **question):
    terms = {label.ljust(qubits, "I"): size for label, size in TERMS.items()}
    rows = rows and list(terms)
    result = finished("hamiltonian", terms, rows, noisy, seed, **question).estimate()
    unlisted = max((abs(size) for p, size in terms.items() if p not in result.labels), default=0)
    missed = unlisted > result.details["unlisted_bound"]
    return max(rows_score(result, lambda label: terms.get(label, 0)), 2.0 * missed)


def cases():
    """Each takes whether the measurement is noisy, and a seed."""
    found = {}
    for method in ("direct", "entangling", "shadows", "two-copy"):
        how = (
            {"method": "direct", "entangling": True}
            if method == "entangling"
            else {"method": method}
        )
        found[f"state, {method}, near 0, ε and ±1"] = partial(
            rows_case, "edges", epsilon=0.15, **how
        )
        found[f"state, {method}, 200 queries"] = partial(rows_case, "generic", queries=200, **how)
        found[f"channel, {method}"] = partial(rows_case, "channel", epsilon=0.15, **how)
    return found | {
        "channel, prepare-measure": partial(
            rows_case, "channel", epsilon=0.15, method="prepare-measure"
        ),
        "channel, pauli": partial(rows_case, "channel", rows="diagonal", epsilon=0.05),
        "observable, direct": partial(sum_case, True, epsilon=0.08),
        "observable, shadows": partial(sum_case, True, epsilon=0.08, method="shadows"),
        "observable, named afterwards": partial(sum_case, False, queries=20_000),
        "state, clifford-shadows": partial(
            rows_case, "generic", queries=300, method="clifford-shadows"
        ),
        "search, then signs": partial(rows_case, "generic", rows=None, above=0.5),
        "search, selected after measuring": selection_case,
        "fidelity, small gate": partial(fidelity_case, False),
        "fidelity, sampled entries": partial(fidelity_case, True),
        "purity, two copies": partial(purity_case, "two-copy"),
        "purity, one copy": partial(purity_case, "direct"),
        "hamiltonian, 2 qubits": partial(hamiltonian_case, epsilon=0.05),
        "hamiltonian, 2,000 queries": partial(hamiltonian_case, queries=2000),
        "hamiltonian, with decay": partial(hamiltonian_case, epsilon=0.05, decay={"damping": 0.05}),
        "hamiltonian, 7 qubits": partial(hamiltonian_case, qubits=7, queries=20_000),
        "hamiltonian, prepare-measure": partial(hamiltonian_case, rows=True, epsilon=0.05),
        "hamiltonian, chebyshev": partial(
            hamiltonian_case, rows=True, queries=10**5, method="chebyshev"
        ),
    }


def judge(name, noisy, runs=RUNS):
    """How many runs held, whether that is believable at the stated rate, and the excess width."""
    scores = np.array([cases()[name](noisy, seed) for seed in range(runs)])
    held = int(np.sum(scores <= 1 + 1e-9))
    return held, binom.cdf(held, runs, 1 - DELTA) > 1e-3, 1 / np.quantile(scores, 1 - DELTA)


if __name__ == "__main__":
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    names = [name for name in cases() if any(part in name for part in sys.argv[1:] or [""])]
    failed = False
    print(
        f"| Case | Held of {RUNS} | With noise | Too wide by | With noise |\n|---|---|---|---|---|"
    )
    with ProcessPoolExecutor(mp_context=get_context("spawn")) as pool:
        jobs = {
            name: [pool.submit(judge, name, noisy) for noisy in (False, True)] for name in names
        }
        for name, pair in jobs.items():
            held, sound, excess = zip(*(job.result() for job in pair), strict=True)
            fault = "" if all(sound) else " FAILS"
            fault += " TOO WIDE" if max(excess) > MOST_EXCESS else ""
            failed |= bool(fault)
            print(
                f"| {name}{fault} | {held[0]} | {held[1]} | {excess[0]:.2f} | {excess[1]:.2f} |",
                flush=True,
            )
    sys.exit(failed)
