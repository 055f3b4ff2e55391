"""The physical state or channel that is nearest to an estimate, by the sum of squared entries."""

import numpy as np

from bellscope.arrays import Complexes, Floats
from bellscope.paulis.dense import density_from, traces_of, transpose_input


def nearest_state(expectations: Floats) -> Floats:
    """Lower all eigenvalues alike, and cut them off at zero, until they sum to 1."""
    values, vectors = np.linalg.eigh(density_from(expectations))
    shifts = (np.cumsum(values[::-1]) - 1) / np.arange(1, len(values) + 1)
    return traces_of(_rebuilt(values - shifts.max(), vectors)).real


def nearest_channel(entries: Floats) -> Floats:
    """The nearest completely positive map that preserves the trace.

    It is the positive part of (the Choi state + L ⊗ I), for the L that makes the reference qubits
    maximally mixed. That L minimises a smooth convex function of only 4^n numbers.
    """
    from scipy.optimize import minimize

    measured = transpose_input(entries)
    inputs = int(np.sqrt(len(entries)))
    wanted = np.eye(1, inputs)[0]

    def positive_part(multipliers: Floats) -> Floats:
        shifted = measured.copy()
        shifted[::inputs] += multipliers
        return traces_of(_rebuilt(*np.linalg.eigh(density_from(shifted)))).real

    def dual(multipliers: Floats) -> tuple[float, Floats]:
        part = positive_part(multipliers)
        return part @ part / 2 - multipliers[0], part[::inputs] - wanted

    options = {"gtol": 1e-6, "ftol": 0.0, "maxiter": 500}
    best = minimize(dual, np.zeros(inputs), jac=True, method="L-BFGS-B", options=options).x
    return transpose_input(_trace_preserving(positive_part(best), inputs))


def _trace_preserving(choi: Floats, inputs: int) -> Floats:
    """Remove the solver's last error by a filter on the input, which keeps the state positive."""
    values, vectors = np.linalg.eigh(density_from(choi[::inputs]))
    whitening = np.kron(_rebuilt((values * len(values)) ** -0.5, vectors), np.eye(len(values)))
    return traces_of(whitening @ density_from(choi) @ whitening).real


def _rebuilt(values: Floats, vectors: Complexes) -> Complexes:
    """The matrix with these eigenvectors and the positive ones of these eigenvalues."""
    kept = vectors[:, values > 0]
    return np.asarray((kept * values[values > 0]) @ kept.conj().T)
