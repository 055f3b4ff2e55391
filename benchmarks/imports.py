"""Coverage and width of the intervals for imported records: `python benchmarks/imports.py`."""

import argparse
import sys
from concurrent.futures import ProcessPoolExecutor
from functools import cache, partial
from itertools import product
from pathlib import Path

import numpy as np
from scipy.stats import binom

import bellscope as bs

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
import tomography as dense

DELTA = 0.05
SIZES = (1, 3, 5, 7, 10)
states = cache(dense.ten_qubit_states)


def purities(name, kind, seed):
    """Each size is asked for alone, so that no joint interval helps it."""
    vector, white = states()[name]
    rng = np.random.default_rng(seed)
    run = bs.Run.from_records(dense.randomized(vector, kind, 500, 150, rng, white=white), "bits")
    found = []
    for size in SIZES:
        subsystem = list(range(size))
        answer, true = run.properties(subsystem), dense.purity_of(vector, subsystem, white)
        row = answer["purity"]
        found.append((not row.low - 1e-9 <= true <= row.high + 1e-9, row.high - row.low))
    return found


def process(inputs, shots, seed):
    """All entries of a damped two-qubit gate, and then its fidelity."""
    rng = np.random.default_rng(seed)
    gate, kraus = dense.random_channel(2, rng)
    settings = product(dense.labels(inputs, 2), dense.labels("XYZ", 2))
    run = bs.Run.from_records(dense.process_records(kraus, settings, shots, rng), "bits")
    result, fidelity = run.estimate("all"), run.estimate(intended=gate).total
    entries = [dense.entry(kraus, *label.split(" -> ")) for label in result.labels]
    true = sum(abs(np.trace(gate.conj().T @ own)) ** 2 for own in kraus) / 16
    missed = not fidelity.low <= true <= fidelity.high
    return [of_rows(result, entries), (missed, fidelity.high - fidelity.low)]


def rotated(settings, shots, seed):
    rng = np.random.default_rng(seed)
    vector = rng.normal(size=(8, 2)) @ [1, 1j]
    vector /= np.linalg.norm(vector)
    records = dense.randomized(vector, "unitaries", settings, shots, rng)
    result = bs.Run.from_records(records, "bits").estimate("all")
    return [
        of_rows(result, [(vector.conj() @ dense.matrix(p) @ vector).real for p in result.labels])
    ]


def of_rows(result, true):
    low, high = result.columns.low - 1e-9, result.columns.high + 1e-9
    return ((true < low) | (true > high)).any(), np.median(high - low)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=100)
    runs = parser.parse_args().runs
    cases = {
        f"purity of {SIZES} qubits, {name}, {kind}": partial(purities, name, kind)
        for name, kind in product(states(), ("pauli", "unrecorded"))
    }
    for inputs, shots in product(("01+r", "01+-rl"), (20, 1000)):
        cases[f"entries and fidelity, {inputs}, {shots} shots"] = partial(process, inputs, shots)
    for settings, shots in ((100, 1000), (1000, 1)):
        cases[f"Paulis, {settings} rotations of {shots} shots"] = partial(rotated, settings, shots)
    allowed, worst = binom.isf(1e-3 / len(cases) / len(SIZES), runs, DELTA), 0
    print(f"Misses in {runs} runs (at most {allowed:.0f} may be chance), and the mean width.")
    with ProcessPoolExecutor() as pool:
        for name, case in cases.items():
            misses, widths = np.array(list(pool.map(case, range(runs))), float).sum(axis=0).T
            cells = (f"{m:3.0f} {w / runs:.3f}" for m, w in zip(misses, widths, strict=True))
            print(f"{name:60}", *cells, flush=True)
            worst = max(worst, misses.max())
    sys.exit(int(worst > allowed))


if __name__ == "__main__":
    main()
