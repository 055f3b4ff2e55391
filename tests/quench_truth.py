"""Quenches by dense matrices, which share no code with bellscope. Qubit 0 is the first factor."""

from functools import reduce

import numpy as np
from chip import evolution, pauli

STATES = {"0": "+Z", "1": "-Z", "+": "+X", "-": "-X", "r": "+Y", "l": "-Y"}


def product_state(label, length=1.0):
    halves = (np.eye(2) + float(f"{STATES[k][0]}1") * length * pauli(STATES[k][1]) for k in label)
    return reduce(np.kron, halves) / 2 ** len(label)


def chances(density, basis, readout=(0.0, 0.0)):
    """Of each outcome, whose highest bit is qubit 0."""
    vectors = reduce(np.kron, [np.linalg.eigh(-pauli(letter))[1] for letter in basis])
    up, down = readout
    confusion = reduce(np.kron, [np.array([[1 - up, down], [up, 1 - down]])] * len(basis))
    return np.maximum(confusion @ np.diag(vectors.conj().T @ density @ vectors).real, 0)


def evolver(terms, jumps=()):
    """From a density matrix and a time to the later one."""
    if jumps:
        channel = evolution(terms, jumps)
        return lambda start, time: (channel(time) @ start.ravel()).reshape(start.shape)
    energies, vectors = np.linalg.eigh(sum(size * pauli(label) for label, size in terms.items()))

    def evolve(start, time):
        unitary = vectors * np.exp(-1j * energies * time) @ vectors.conj().T
        return unitary @ start @ unitary.conj().T

    return evolve


def counts_of(probabilities, shots, rng):
    qubits = len(probabilities).bit_length() - 1
    drawn = rng.multinomial(shots, probabilities / probabilities.sum())
    return {f"{j:0{qubits}b}": int(count) for j, count in enumerate(drawn) if count}


def records(terms, settings, rng, shots=500, jumps=(), readout=(0.01, 0.02), length=0.99):
    """For each (input, time, basis), with bit k at position k."""
    evolve, found = evolver(terms, jumps), []
    for label, time, basis in settings:
        later = chances(evolve(product_state(label, length), time), basis, readout)
        found.append(
            {"input": label, "time": time, "basis": basis, "counts": counts_of(later, shots, rng)}
        )
    return found


def random_settings(qubits, times, count, rng):
    def word(letters):
        return "".join(rng.choice(list(letters), qubits))

    return [(word(STATES), times[j % len(times)], word("XYZ")) for j in range(count)]


def result_of(circuit, evolve, rng, time=None, readout=(0.01, 0.02)):
    """What a lab gets that follows a pending circuit's recipe, perhaps for another `time`."""
    state, twirls = product_state(circuit.input), list(map(pauli, circuit.twirl))
    for twirl in twirls[:-1]:
        state = evolve(twirl @ state @ twirl, time or circuit.time)
    later = chances(twirls[-1] @ state @ twirls[-1], circuit.basis, readout)
    return counts_of(later, circuit.shots, rng)
