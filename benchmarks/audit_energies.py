"""The audit's cases for a sum whose coefficients are split among overlapping groups."""

from functools import cache, partial

import numpy as np
from audit_scores import finished, of_estimate
from openfermion import get_fermion_operator, jordan_wigner, random_interaction_operator
from qiskit.quantum_info import SparsePauliOp

from bellscope.formats.paulis.operators import read_operator


def matrix(terms):
    """With qubit 0 as the first tensor factor, as in a state vector."""
    return SparsePauliOp(list(terms), list(terms.values())).to_matrix()


@cache
def molecule():
    """Complex interactions of five modes, whose ground state is near one determinant."""
    operator = random_interaction_operator(5, real=False, seed=3) * 0.05
    operator.one_body_tensor += np.diag([-1.5, 0.8, -1.0, 1.1, 0.6])
    found = read_operator(jordan_wigner(get_fermion_operator(operator)), 5)
    terms = dict(zip(found.paulis.labels(), found.coefficients, strict=True))
    energies, states = np.linalg.eigh(matrix(terms))
    return terms, states[:, 0], energies[0]


def energy_case(chip, seed, **question):
    terms, state, energy = molecule()
    run = finished("state", state, None, chip, seed, observable=terms, **question)
    return of_estimate(run.estimate().total, energy)


CASES = {
    "energy, local bases": partial(energy_case, epsilon=0.03),
    "energy, entangling": partial(energy_case, epsilon=0.03, entangling=True),
    "energy, 700 circuits": partial(energy_case, epsilon=0.03, max_circuits=700, min_shots=20),
}
