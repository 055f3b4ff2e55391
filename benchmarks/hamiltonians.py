"""Learning Hamiltonians with ancillas; and on a few qubits, by whichever method is cheaper."""

import models
import numpy as np
import stim
from harness import SHARED, WAYS, label, main, random_paulis, report, timed

import bellscope as bs

ENCODINGS = {
    "Jordan-Wigner": "I 7",
    "Bravyi-Kitaev": "CX 0 1 2 3 4 5 6 7 1 3 5 7 3 7",
    "parity": "CX 0 1 1 2 2 3 3 4 4 5 5 6 6 7",
}


def random_terms(rng, qubits, count, least=0.1):
    labels = list(dict.fromkeys(random_paulis(rng, 4 * count, qubits)))[:count]
    return {p: rng.choice([-1, 1]) * rng.uniform(least, 1) for p in labels}


def judge(result, terms):
    """The worst error over all coefficients, absent ones too, and whether every claim holds."""
    rows, bound = dict(zip(result.labels, result, strict=True)), result.details["unlisted_bound"]
    unlisted = max((abs(size) for p, size in terms.items() if p not in rows), default=0)
    error = max([unlisted, *(abs(row.value - terms.get(p, 0)) for p, row in rows.items())])
    holds = all(row.low <= terms.get(p, 0) <= row.high for p, row in rows.items())
    return error, holds and unlisted <= bound


def _run(work, terms, epsilon, most, seed=1, most_seconds=np.inf):
    for way, how in WAYS.items():
        result, seconds = timed(
            lambda how=how: bs.learn_hamiltonian(
                terms, epsilon=epsilon, method="interference", seed=seed, decay=bool(how), **how
            )
        )
        error, holds = judge(result, terms)
        details = result.details
        report(
            work + way,
            f"{result.queries:.2g} queries, evolution time {details['evolution_time']:.2g}, error "
            f"{error:.4f}, {len(result)} rows, bound {details['unlisted_bound']:.4f}, "
            f"intervals hold: {holds}, {seconds:.0f} s "
            f"{[caveat.code for caveat in result.warnings] or ''}",
            f"{most:.0e} queries, error {epsilon}",
            result.queries <= most and error <= epsilon and seconds < most_seconds,
        )


def six_qubits():
    for seed in range(5):
        terms = random_terms(np.random.default_rng(seed), 6, 20)
        _run(f"6 qubits, 20 terms, seed {seed}", terms, 0.02, 1e6, seed)


def molecule():
    path = SHARED / "data" / "molecules" / "h2-8.txt"
    if not path.is_file():
        print("skipped: the molecule is absent")
        return
    lines = (line.split() for line in path.read_text().splitlines())
    terms = {p: float(size) for size, p in lines if p != "I" * 8}
    for name, gates in ENCODINGS.items():
        change = stim.Circuit(gates).to_tableau()
        images = {p: change(stim.PauliString(p)) for p in terms}
        encoded = {label(image): terms[p] * image.sign.real for p, image in images.items()}
        _run(f"H2, 184 terms, {name}", encoded, 0.01, 1e7)


def chain():
    _run(
        "A 50-qubit chain with three long-range terms",
        models.FIFTY_QUBITS,
        0.05,
        5e6,
        most_seconds=600,
    )


def _by_tomography(matrix, time, queries, seed):
    from qiskit import QuantumCircuit
    from qiskit.quantum_info import Kraus
    from qiskit_aer import AerSimulator
    from qiskit_experiments.library import ProcessTomography
    from scipy.linalg import expm, logm, polar

    circuit = QuantumCircuit(3)
    circuit.unitary(expm(-1j * time * matrix), range(3))
    data = ProcessTomography(circuit).run(
        AerSimulator(), shots=queries // 1728, seed_simulator=seed
    )
    choi = data.block_for_results().analysis_results("state", dataframe=True).iloc[0].value
    unitary = polar(max(Kraus(choi).data, key=np.linalg.norm))[0]
    # The peer is even told the global phase, which keeps the logarithm on its branch.
    phase = np.trace(expm(1j * time * matrix) @ unitary)
    return 1j * logm(unitary * abs(phase) / phase) / time


def against_tomography():
    from qiskit.quantum_info import SparsePauliOp, pauli_basis

    errors = {"ours": [], 1.0: [], 2.0: []}
    for seed in range(4):
        terms = random_terms(np.random.default_rng(seed), 3, 12)
        matrix = SparsePauliOp([p[::-1] for p in terms], list(terms.values())).to_matrix()
        for angle in (1.0, 2.0):
            found = _by_tomography(matrix, angle / np.linalg.norm(matrix, 2), 10**6, seed)
            gaps = [np.trace(p.to_matrix() @ (found - matrix)).real / 8 for p in pauli_basis(3)[1:]]
            errors[angle].append(np.abs(gaps).max())
        errors["ours"].append(
            judge(
                bs.learn_hamiltonian(terms, queries=2e5, seed=seed, method="interference"), terms
            )[0]
        )
    ours, short, long = (np.mean(own) for own in errors.values())
    ratio = 5 * (min(short, long) / ours) ** 2
    report(
        "3 qubits, 12 terms, against tomography and a logarithm",
        f"error {ours:.4f} from 2e5 queries; the peer {short:.4f} at t = 1/‖H‖ and {long:.4f} at "
        f"2/‖H‖ from 1e6; so {ratio:.1f} times fewer",
        "5",
        ratio >= 5,
    )


def coverage():
    held = 0
    for seed in range(200):
        rng = np.random.default_rng(seed)
        qubits = int(rng.integers(1, 6))
        terms = random_terms(rng, qubits, int(rng.integers(1, 8 * qubits)), least=0.0)
        accuracy = {"queries": 50_000} if seed % 2 else {"epsilon": 0.05}
        held += judge(bs.learn_hamiltonian(terms, seed=seed, **accuracy), terms)[1]
    report("200 random Hamiltonians of 1 to 5 qubits", f"all held in {held}", "190", held >= 190)


if __name__ == "__main__":
    main(six_qubits, molecule, against_tomography, coverage, chain)
