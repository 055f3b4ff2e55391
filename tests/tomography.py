"""Records of tomography and of randomized measurements, sampled from dense matrices."""

from functools import reduce
from itertools import product

import numpy as np
from scipy.stats import unitary_group

ROOT = 0.5**0.5
INPUTS = {
    "0": [1, 0], "1": [0, 1], "+": [ROOT, ROOT], "-": [ROOT, -ROOT],
    "r": [ROOT, 1j * ROOT], "l": [ROOT, -1j * ROOT],
}  # fmt: skip
TO_Z = {
    basis: np.array([INPUTS[s] for s in states]).conj()
    for basis, states in zip("XYZ", ("+-", "rl", "01"), strict=True)
}
PAULIS = {
    "I": np.eye(2), "X": np.array([[0, 1], [1, 0]]),
    "Y": np.array([[0, -1j], [1j, 0]]), "Z": np.diag([1, -1]),
}  # fmt: skip


def matrix(label):
    """Qubit 0 is the first tensor factor, here and below."""
    return reduce(np.kron, [PAULIS[letter] for letter in label])


def labels(letters, qubits):
    return list(map("".join, product(letters, repeat=qubits)))


def counts_of(vectors, unitaries, shots, rng, white=0.0, readout=(0, 0)):
    """Counts of the mixture of some unnormalised vectors, with a part `white` of white noise."""
    size, amplitudes = len(unitaries), np.atleast_2d(vectors).T
    for unitary in unitaries:
        amplitudes = (unitary @ amplitudes.reshape(2, -1)).T
    chances = (np.abs(amplitudes.reshape(-1, 2**size)) ** 2).sum(axis=0)
    chances = (1 - white) * chances + white / 2**size
    confusion = np.array([[1 - readout[0], readout[1]], [readout[0], 1 - readout[1]]])
    for _ in range(size if any(readout) else 0):
        chances = (confusion @ chances.reshape(2, -1)).T.ravel()
    drawn = rng.multinomial(shots, chances / chances.sum())
    return {f"{outcome:0{size}b}": int(drawn[outcome]) for outcome in np.flatnonzero(drawn)}


def randomized(vector, kind, settings, shots, rng, **noise):
    """`kind` is pauli, unitaries or unrecorded."""
    qubits, records = len(vector).bit_length() - 1, []
    for _ in range(settings):
        if kind == "pauli":
            basis = "".join(rng.choice(list("XYZ"), qubits))
            unitaries, record = [TO_Z[letter] for letter in basis], {"basis": basis}
        else:
            unitaries = unitary_group.rvs(2, qubits, rng).reshape(qubits, 2, 2)
            record = {"unitaries": unitaries} if kind == "unitaries" else {"basis": "random"}
        records.append(record | {"counts": counts_of(vector, unitaries, shots, rng, **noise)})
    return records


def process_records(kraus, settings, shots, rng, **noise):
    """One record for each pair of an input and a basis. `shots` may be a function."""
    records = []
    for state, basis in settings:
        vector = reduce(np.kron, [INPUTS[letter] for letter in state])
        own = shots() if callable(shots) else shots
        counts = counts_of(kraus @ vector, [TO_Z[b] for b in basis], own, rng, **noise)
        records.append({"input": state, "basis": basis, "counts": counts})
    return records


def random_channel(qubits, rng, strength=0.1):
    """Kraus matrices of a random gate, followed by damping of qubit 0."""
    gate, rest = unitary_group.rvs(2**qubits, random_state=rng), np.eye(2 ** (qubits - 1))
    damping = np.diag([1, (1 - strength) ** 0.5]), np.array([[0, strength**0.5], [0, 0]])
    return gate, np.array([np.kron(own, rest) @ gate for own in damping])


def entry(kraus, source, target):
    image = sum(own @ matrix(source) @ own.conj().T for own in kraus)
    return np.trace(matrix(target) @ image).real / len(image)


def purity_of(vector, subsystem, white=0.0):
    qubits, size = len(vector).bit_length() - 1, 2 ** len(subsystem)
    tensor = np.moveaxis(vector.reshape((2,) * qubits), subsystem, range(len(subsystem)))
    pure = np.sum(np.linalg.svd(tensor.reshape(size, -1), compute_uv=False) ** 4)
    return (1 - white) ** 2 * pure + (1 - (1 - white) ** 2) / size


def ten_qubit_states():
    """Each with its part of white noise. The first three hide their purity in few Paulis."""
    rng, ghz = np.random.default_rng(5), np.zeros(1024)
    ghz[[0, -1]] = ROOT
    bits = np.arange(1024)[:, None] >> np.arange(10) & 1
    drawn = rng.normal(size=(1024, 2)) @ [1, 1j]
    hop = sum(
        matrix("I" * j + p + "I" * (k - j - 1) + p + "I" * (9 - k)).real / (k - j) ** 1.2
        for j in range(10) for k in range(j + 1, 10) for p in "XY"
    )  # fmt: skip
    energies, modes = np.linalg.eigh(hop)
    return {
        "zeros": (np.eye(1024)[0], 0),
        "GHZ": (ghz, 0),
        "noisy GHZ": (ghz, 0.4),
        "singlets": (reduce(np.kron, [np.array([0, ROOT, -ROOT, 0])] * 5), 0),
        "cluster": ((-1) ** (bits[:, 1:] * bits[:, :-1]).sum(axis=1) / 32, 0.1),
        "quench": (modes @ (np.exp(-0.4j * energies) * modes[0b0101010101]), 0.15),
        "random": (drawn / np.linalg.norm(drawn), 0),
        "mixed": (ghz, 1),
    }
