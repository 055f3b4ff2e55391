"""Structured Hamiltonians with weak stray terms, as {label: coefficient}."""

import numpy as np


def spelled(qubits, letters):
    return "".join(letters.get(k, "I") for k in range(qubits))


def ising(qubits):
    terms = {spelled(qubits, {k: "X"}): 1.0 for k in range(qubits)}
    return terms | {spelled(qubits, {k: "Z", k + 1: "Z"}): 1.0 for k in range(qubits - 1)}


def heisenberg(qubits):
    bonds = ({k: letter, k + 1: letter} for k in range(qubits - 1) for letter in "XYZ")
    return {spelled(qubits, bond): 0.7 for bond in bonds}


def hubbard(qubits):
    """A chain with t = 1 and U = 2, after Jordan and Wigner. A site's two spins are neighbours."""
    terms = {spelled(qubits, {k: "Z"}): -0.5 for k in range(qubits)}
    terms |= {spelled(qubits, {k: "Z", k + 1: "Z"}): 0.5 for k in range(0, qubits, 2)}
    hops = ({k: letter, k + 1: "Z", k + 2: letter} for k in range(qubits - 2) for letter in "XY")
    return terms | {spelled(qubits, hop): -0.5 for hop in hops}


def rydberg(atoms, coupling=28.0):
    """Neighbours repel with V·n·n, which puts a field of V/4 for each neighbour on each atom."""
    terms = {spelled(atoms, {k: "X"}): 6.0 for k in range(atoms)}
    terms |= {spelled(atoms, {k: "Z", k + 1: "Z"}): coupling / 2 for k in range(atoms - 1)}
    ends = (0, atoms - 1)
    return terms | {spelled(atoms, {k: "Z"}): -coupling / (1 + (k in ends)) for k in range(atoms)}


def random_chain(qubits, seed, distant=()):
    """Fields and XX, YY and ZZ in [-1, 1], and `distant` pairs of letters and a coefficient."""
    rng, terms = np.random.default_rng(seed), {}
    for letter in "XYZ":
        for size in (1, 2):
            sites = (range(k, k + size) for k in range(qubits + 1 - size))
            terms |= {
                spelled(qubits, dict.fromkeys(on, letter)): rng.uniform(-1, 1) for on in sites
            }
    return terms | {spelled(qubits, letters): size for letters, size in distant}


_HIDDEN = {3: "X", 41: "Y"}, {10: "Z", 30: "Z"}, {18: "Y", 25: "X", 47: "Z"}
FIFTY_QUBITS = random_chain(50, 1, [(letters, 0.2) for letters in _HIDDEN])


def ions(qubits, alpha=1.2):
    terms = {spelled(qubits, {k: "Z"}): 1.0 for k in range(qubits)}
    pairs = ((j, k) for k in range(qubits) for j in range(k))
    return terms | {spelled(qubits, {j: "X", k: "X"}): (k - j) ** -alpha for j, k in pairs}


def idling(qubits, seed=0):
    """Detunings in [-1, 1], and ZZ between neighbours in [0.002, 0.02]."""
    rng = np.random.default_rng(seed)
    terms = {spelled(qubits, {k: "Z"}): rng.uniform(-1, 1) for k in range(qubits)}
    bonds = (spelled(qubits, {k: "Z", k + 1: "Z"}) for k in range(qubits - 1))
    return terms | {bond: rng.uniform(0.002, 0.02) for bond in bonds}


def with_weak_terms(terms, epsilon, rng, count=12):
    """Add terms of both signs, from a fifth of epsilon to three times it.

    Half of them are products of three of the model's terms, which can cancel them in a search.
    """
    codes = np.array([["IXYZ".index(letter) for letter in label] for label in terms])
    found, qubits = dict(terms), codes.shape[1]
    for number, size in enumerate(epsilon * np.geomspace(0.2, 3, count)):
        label = "I" * qubits
        while label in found or set(label) == {"I"}:
            chosen = np.zeros(qubits, int)
            chosen[rng.choice(qubits, 2, replace=False)] = rng.integers(1, 4, 2)
            if number % 2:
                chosen = np.bitwise_xor.reduce(rng.choice(codes, 3, replace=False))
            label = "".join("IXYZ"[code] for code in chosen)
        found[label] = float(size * rng.choice([-1, 1]))
    return found
