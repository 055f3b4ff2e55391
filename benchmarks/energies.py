"""Ground-state energies of molecules: queries, errors from few shots, coverage and time.

H₂ and LiH are read from `shared/data/molecules`, and are skipped if they are absent. The other
Hamiltonians are computed with PennyLane.
"""

import tempfile
import time
from functools import cache, partial

import numpy as np
from harness import SHARED, WAYS, main, report
from pennylane import qchem
from qiskit.quantum_info import SparsePauliOp
from scipy.sparse.linalg import eigsh
from scipy.stats import binom

import bellscope as bs


def in_a_line(atoms, spacing):
    return [[0, 0, spacing * place] for place in range(atoms)]


FOLDER, DELTA, SEEDS = SHARED / "data" / "molecules", 0.05, range(1, 6)
CHEMICAL_ACCURACY = 0.0016
TARGETS = {"h2-8": (4.5e6, 3.8e6), "lih-12": (2.2e6, 9e5)}
"""Queries at chemical accuracy, without and with entangling circuits."""
COMPUTED = {
    "h2o-14": (
        ["O", "H", "H"],
        [[0, 0, 0], [0.757, 0.586, 0], [-0.757, 0.586, 0]],
        "jordan_wigner",
    ),
    "beh2-14": (["H", "Be", "H"], in_a_line(3, 1.33), "jordan_wigner"),
    "lih-12-bk": (["Li", "H"], in_a_line(2, 1.6), "bravyi_kitaev"),
    "h4-8-parity": (["H"] * 4, in_a_line(4, 1.0), "parity"),
    "h6-12": (["H"] * 6, in_a_line(6, 1.0), "jordan_wigner"),
}
"""Atoms, their places in ångström, and the mapping. The basis is STO-3G."""
LIMITS = {
    "h2o-14": (5.0e6, 5.7e5),
    "beh2-14": (1.8e6, 1.8e5),
    "lih-12-bk": (4.0e5, 8.4e4),
    "h4-8-parity": (1.0e6, 1.5e5),
    "h6-12": (8.3e6, 4.2e5),
}
"""Their queries at 0.005: a quarter more than was measured, to catch a regression."""
SHADOW_GROUPING = {"h2-8": 0.052, "lih-12": 0.033}
"""Its root mean square errors from 1,000 shots."""


def present(names):
    for name in names:
        if (FOLDER / f"{name}.txt").exists():
            yield name
        else:
            print(f"skip  {name}: it is not in {FOLDER}")


def read(file):
    return {label: float(size) for size, label in map(str.split, file.read_text().splitlines())}


def computed(atoms, places, mapping):
    nuclei = qchem.Molecule(atoms, np.array(places, float), unit="angstrom")
    operator, qubits = qchem.molecular_hamiltonian(nuclei, mapping=mapping)
    return {
        "".join(word.get(qubit, "I") for qubit in range(qubits)): float(np.real(size))
        for word, size in operator.pauli_rep.items()
    }


@cache
def molecule(name):
    """Its terms, its ground state and its energy. Qubit 0 is the first tensor factor."""
    terms = computed(*COMPUTED[name]) if name in COMPUTED else read(FOLDER / f"{name}.txt")
    matrix = SparsePauliOp(list(terms), list(terms.values())).to_matrix(sparse=True)
    (energy,), states = eigsh(matrix, 1, which="SA", v0=np.cos(np.arange(matrix.shape[0])))
    return terms, states[:, 0], energy


def learned(name, seed, chip=bs.Simulator, **options):
    terms, state, _ = molecule(name)
    return bs.learn_state(state, observable=terms, backend=chip(seed=seed), seed=seed, **options)


def cpu_seconds(work):
    start = time.process_time()
    work()
    return time.process_time() - start


def _queries(name, epsilon, targets, way=""):
    for entangling, target in enumerate(targets):
        options = {"epsilon": epsilon, "entangling": bool(entangling), **WAYS[way]}
        results = [learned(name, seed, **options) for seed in SEEDS]
        queries = [result.queries for result in results]
        report(
            f"{name} to {epsilon}{', entangling' * entangling}{way}",
            f"{np.mean(queries):.3g} queries, at most {max(queries):.3g}",
            f"{target:.2g}",
            max(queries) <= target and not any(result.warnings for result in results),
        )


def chemical_accuracy():
    for name in present(TARGETS):
        for way in WAYS:
            _queries(name, CHEMICAL_ACCURACY, TARGETS[name], way)


def other_molecules():
    for name in COMPUTED:
        _queries(name, 0.005, LIMITS[name])


def thousand_shots():
    for name in present(SHADOW_GROUPING):
        totals = [learned(name, seed, queries=1000).total for seed in range(200)]
        error = np.sqrt(np.mean([(total.value - molecule(name)[2]) ** 2 for total in totals]))
        stated = np.mean([total.standard_error for total in totals])
        report(
            f"{name} from 1,000 shots",
            f"rms error {1000 * error:.1f} mHa, standard error {1000 * stated:.1f}",
            f"0.85 of ShadowGrouping's {1000 * SHADOW_GROUPING[name]:.0f}",
            error <= 0.85 * SHADOW_GROUPING[name],
        )


def coverage():
    """With the preparation error given, no systematic width hides a statistical miss."""
    typical = {"chip": bs.Simulator.typical, "epsilon": 0.02}
    given = typical | {"preparation_error": bs.Simulator.typical().init_error}
    cases = [
        ("h2-8", "perfect", 200, {"epsilon": 0.005}),
        ("h2-8", "perfect, entangling", 100, {"epsilon": 0.005, "entangling": True}),
        ("h2-8", "typical", 40, typical),
        ("h2-8", "typical, preparation given", 100, given),
        ("lih-12", "typical, preparation given", 40, given),
    ]
    for name, chip, runs, options in cases:
        if not list(present([name])):
            continue
        results, true = [learned(name, seed, **options) for seed in range(runs)], molecule(name)[2]
        totals = [result.total for result in results]
        misses = sum(not total.low <= true <= total.high for total in totals)
        scores = np.array([(total.value - true) / total.standard_error for total in totals])
        widest = max(total.high - total.low - total.systematic for total in totals) / 2
        report(
            f"{name} to {options['epsilon']}, {chip}",
            f"{runs - misses} of {runs} held, errors of {scores.mean():.2f} ± {scores.std():.2f} "
            f"standard errors, {np.mean([result.queries for result in results]):.3g} queries",
            "95% hold, and all reach ε",
            misses <= binom.isf(0.01, runs, DELTA) and widest <= options["epsilon"] * (1 + 1e-6),
        )


def planning():
    terms = len(molecule("h2o-14")[0]) - 1
    for entangling in (False, True):
        seconds = cpu_seconds(partial(learned, "h2o-14", 1, epsilon=0.005, entangling=entangling))
        report(
            f"all rounds of h2o-14, {terms:,} terms{', entangling' * entangling}",
            f"{seconds:.1f} CPU s, shots and answer included",
            "20 s",
            seconds <= 20,
        )


def further_observables():
    if not list(present(["lih-12"])):
        return
    rng, terms = np.random.default_rng(0), molecule("lih-12")[0]
    others = [{p: size * rng.normal() for p, size in terms.items()} for _ in range(100)]
    with tempfile.TemporaryDirectory() as folder:
        learned("lih-12", 1, queries=4_000_000, path=folder)
        one, ten, hundred = (
            cpu_seconds(lambda n=n: bs.Run.open(folder).estimate(observable=others[:n]))
            for n in (1, 10, 100)
        )
    report(
        "further observables of 630 terms on 4e6 stored shots",
        f"1 in {one:.2f} CPU s, 10 in {ten:.2f} and 100 in {hundred:.2f}",
        "0.4 s for the first, and 0.1 s for each other",
        one <= 0.4 and (ten - one) / 9 <= 0.1 and (hundred - one) / 99 <= 0.1,
    )


if __name__ == "__main__":
    main(
        chemical_accuracy, other_molecules, thousand_shots, coverage, planning, further_observables
    )
