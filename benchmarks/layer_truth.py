"""Layers with known errors, and their true answers from Stim and Qiskit alone."""

import itertools

import numpy as np
import stim
from qiskit import QuantumCircuit
from qiskit.quantum_info import PTM, Operator, Pauli, SuperOp
from scipy.linalg import expm


def label(qubits, letters):
    """From {qubit: letter}."""
    return "".join(letters.get(qubit, "I") for qubit in range(qubits))


def on(qubits, support):
    """All Paulis that act on each qubit of `support`."""
    words = itertools.product("XYZ", repeat=len(support))
    return [label(qubits, dict(zip(support, word, strict=True))) for word in words]


def chain(qubits):
    return [(k, k + 1) for k in range(qubits - 1)]


def ideal_chain(qubits, gate="CZ"):
    return stim.Circuit(f"{gate} {' '.join(map(str, range(qubits)))}")


def chain_rates(qubits, rng, scale=1.0):
    """Uniform up to 6e-4 on each qubit and gate, and up to 5e-5 between gates."""
    supports = [(k,) for k in range(qubits)] + chain(qubits)
    return {
        pauli: scale * rng.uniform(0, 5e-5 if len(support) == 2 and support[0] % 2 else 6e-4)
        for support in supports
        for pauli in on(qubits, support)
    }


def noisy(ideal, rates):
    lines = [
        f"E({-np.expm1(-2 * rate) / 2}) "
        + " ".join(f"{letter}{k}" for k, letter in enumerate(pauli) if letter != "I")
        for pauli, rate in rates.items()
    ]
    return ideal + stim.Circuit("\n".join(lines))


def orbit(tableau, pauli):
    members = [pauli]
    while (after := str(tableau(stim.PauliString(members[-1])))[1:].replace("_", "I")) != pauli:
        members.append(after)
    return members


def orbit_rates(ideal, rates, paulis):
    tableau = ideal.to_tableau()
    return np.array([sum(rates.get(p, 0) for p in orbit(tableau, pauli)) for pauli in paulis])


def anticommute(first, second):
    return not stim.PauliString(first).commutes(stim.PauliString(second))


def infidelity(rates, qubits, angles=()):
    """Of the error on some qubits: a rotation by `angles`, which lie on those, and the noise."""
    size, fading = len(qubits), {}
    for pauli, rate in rates.items():
        part = "".join(pauli[k] for k in qubits)
        fading[part] = fading.get(part, 0) + 2 * rate
    words = ["".join(word) for word in itertools.product("IXYZ", repeat=size)]
    kept = np.exp([-sum(f for p, f in fading.items() if anticommute(p, word)) for word in words])
    if angles:
        local = {"".join(pauli[k] for k in qubits): angle for pauli, angle in angles.items()}
        kept *= np.diag(PTM(Operator(rotation(local))).data.real)
    return 1 - kept.mean()


def rotation(angles):
    """exp(-iΣθP/2), with the first letter as the first tensor factor."""
    return expm(-0.5j * sum(angle * Pauli(p).to_matrix() for p, angle in angles.items()))


def lindblad(rates):
    """The Qiskit instruction of some Pauli noise, on qubits in the order of the letters."""
    size = len(next(iter(rates)))
    jumps = (rate * (SuperOp(Pauli(p[::-1])).data - np.eye(4**size)) for p, rate in rates.items())
    return SuperOp(expm(sum(jumps))).to_instruction()


def rotated_gates(gate, angles, rates):
    """A Qiskit circuit of `gate` on each pair, each with its own `angles` and `rates`."""
    circuit = QuantumCircuit(2 * len(angles))
    for pair, (thetas, noise) in enumerate(zip(angles, rates, strict=True)):
        qubits = [2 * pair, 2 * pair + 1]
        getattr(circuit, gate)(*qubits)
        circuit.unitary(rotation(thetas), qubits[::-1])
        circuit.append(lindblad(noise), qubits)
    return circuit


def random_gate_errors(rng, infidelity=5e-3, angle=0.02):
    """Angles whose root mean square is `angle`, and rates whose sum is `infidelity`."""
    paulis = on(2, (0,)) + on(2, (1,)) + on(2, (0, 1))
    rates = dict(zip(paulis, infidelity * rng.dirichlet(np.full(15, 3.0)), strict=True))
    angles = rng.normal(size=15)
    return dict(zip(paulis, angle * angles / np.sqrt(np.mean(angles**2)), strict=True)), rates


def with_twirl_errors(rates, qubits, chance):
    """Each twirl plays two pulses on each qubit, which depolarise it with this chance."""
    each = -np.log1p(-4 * chance / 3) / 2
    singles = [pauli for qubit in range(qubits) for pauli in on(qubits, (qubit,))]
    return rates | {pauli: rates.get(pauli, 0) + each for pauli in singles}


def decay_records(ideal, rates, rng, *, readout=0.02, drift=0.0, leakage=0.0, twirls=30, shots=100):
    """Records of a layer of order 2, in nine bases, with the twirl undone.

    With `drift`, all rates rise through the run from 1 - drift to 1 + drift times their mean.
    With `leakage`,
    qubit 0 leaves its two levels at that rate, reads at random, and from then on upsets qubit 1.
    """
    qubits, tableau = ideal.num_qubits, ideal.to_tableau()
    orbits = [(orbit(tableau, pauli), rate) for pauli, rate in rates.items()]
    members = [(member, rate / len(each)) for each, rate in orbits for member in each]
    for depth, pair in itertools.product((0, 40, 120), itertools.product("XYZ", repeat=2)):
        basis = "".join(pair[k % 2] for k in range(qubits))
        flips = np.array(
            [[a not in ("I", b) for a, b in zip(m, basis, strict=True)] for m, _ in members]
        )
        for scale in np.linspace(1 - drift, 1 + drift, twirls):
            events = rng.poisson([scale * depth * rate for _, rate in members], (shots, len(flips)))
            bits = events @ flips + (rng.random((shots, qubits)) < readout)
            if leakage:
                leaked = np.maximum(depth - rng.exponential(1 / leakage, shots), 0)
                bits[:, 0] += (leaked > 0) * rng.integers(0, 2, shots)
                bits[:, 1] += rng.poisson(0.005 * leaked)
            yield {"basis": basis, "depth": depth, "counts": (bits % 2).astype(np.uint8)}
