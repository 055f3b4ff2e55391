"""A learned Hamiltonian and its dissipation as operators for other programs."""

from __future__ import annotations

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from scipy.sparse.csgraph import connected_components

from bellscope.answers.outputs import writing
from bellscope.arrays import Array, Complexes, Floats
from bellscope.dynamics.quenches.dissipators import ELEMENTS_OF_RATES, local_elements
from bellscope.dynamics.terms import Terms
from bellscope.errors import InputError, require
from bellscope.paulis.dense import sparse_matrix_of
from bellscope.paulis.lists import PauliList

MOST_DENSE_QUBITS, MOST_SPARSE_QUBITS = 11, 20
"""A matrix then takes 64 MB; and a sparse one 24 MB for each term."""

Operator = tuple[PauliList, Array]


@dataclass(frozen=True, eq=False)
class Lindbladian:
    hamiltonian: Operator
    jumps: list[Operator]

    @classmethod
    def of(cls, found: Terms) -> Lindbladian:
        if (unknown := np.isnan(found.rows.value)).any():
            raise InputError(
                f"{unknown.sum():,} terms, such as {found.paulis.labels()[unknown.argmax()]}, are "
                "unknown, and an operator would show them as numbers. Records in another basis can "
                "tell them. If you know their signs, build it from the rows' magnitudes"
            )
        return cls((found.paulis, found.rows.value), _jump_operators(found))

    def matrices(self) -> tuple[Complexes, list[Complexes]]:
        first, *rest = (matrix.toarray() for matrix in self._sparse(MOST_DENSE_QUBITS))
        return first, rest

    def for_qutip(self) -> tuple[Any, list[Any]]:
        from scipy.sparse import csr_matrix

        qutip, dims = require("qutip", "qutip"), [[2] * self.hamiltonian[0].qubits] * 2
        parts = self._sparse(MOST_SPARSE_QUBITS)
        first, *rest = (qutip.Qobj(csr_matrix(matrix), dims=dims) for matrix in parts)
        return first, rest

    def save(self, path: Path) -> None:
        ending = path.suffix.lower()
        if ending not in (".npz", ".json"):
            raise InputError(f"the name of a Hamiltonian's file ends in .npz or .json; got {path}")
        if path.is_file() and path.stat().st_size:
            raise InputError(f"{path} exists, and may be data. Choose another name, or delete it")
        if ending == ".npz":
            matrix, jumps = self.matrices()
            with writing(path) as file:
                np.savez_compressed(file, H=matrix, jumps=np.reshape(jumps, (-1, *matrix.shape)))
            return
        paulis, sizes = self.hamiltonian
        content = {
            "hamiltonian": dict(zip(paulis.labels(), sizes.tolist(), strict=True)),
            "jumps": [
                dict(zip(own.labels(), np.c_[parts.real, parts.imag].tolist(), strict=True))
                for own, parts in self.jumps
            ],
        }
        with writing(path, text=True) as file:
            json.dump(content, file, indent=1)

    def _sparse(self, most_qubits: int) -> list[Any]:
        if self.hamiltonian[0].qubits > most_qubits:
            raise InputError(
                f"these matrices are written for up to {most_qubits} qubits. Export a .json file, "
                "which has sums of Paulis"
            )
        return [sparse_matrix_of(*operator) for operator in (self.hamiltonian, *self.jumps)]


def _jump_operators(found: Terms) -> list[Operator]:
    """The eigenvectors of c(P,Q) whose rates stand out from the errors, largest first.

    Keeping every positive eigenvalue would add up noise to a decay that is not there.
    """
    if (entries := _matrix_entries(found)) is None:
        return []
    first, second, values, radii = entries
    paulis, places = PauliList(np.vstack([first.codes, second.codes])).unique()
    rows, columns = places.reshape(2, -1)
    matrix, errors = np.zeros((len(paulis),) * 2, np.complex128), np.zeros((len(paulis),) * 2)
    np.add.at(matrix, (rows, columns), values)
    matrix += np.triu(matrix, 1).conj().T + np.tril(matrix, -1).conj().T
    errors[rows, columns] = errors[columns, rows] = radii
    count, group = connected_components(np.abs(matrix) > 0, directed=False)
    jumps = []
    for members in (np.flatnonzero(group == number) for number in range(count)):
        rates, vectors = np.linalg.eigh(matrix[np.ix_(members, members)])
        for rate, vector in zip(rates, vectors.T, strict=True):
            weights, top = np.abs(vector) ** 2, vector[np.abs(vector).argmax()]
            # The largest eigenvalue of noise grows with the root of the matrix's size.
            if rate / max(0.65 * np.sqrt(len(members)), 1) > np.sqrt(
                weights @ errors[np.ix_(members, members)] ** 2 @ weights
            ):
                kept = weights > 1e-12
                jumps.append(
                    (paulis[members[kept]], np.sqrt(rate) * (vector * abs(top) / top)[kept])
                )
    return sorted(jumps, key=lambda jump: -float(np.linalg.norm(jump[1])))


def _matrix_entries(found: Terms) -> tuple[PauliList, PauliList, Array, Floats] | None:
    """P, Q, c(P,Q) and its half-width."""
    if found.fitted_decay is not None:
        jumps, sizes, radii = found.fitted_decay
    elif found.rates is not None:
        rates = np.array([rate.value * (rate.low > 0) for rate in found.rates])
        jumps = local_elements(found.paulis.qubits)
        sizes, radii = (
            (np.nan_to_num(rates).reshape(-1, 3) @ ELEMENTS_OF_RATES).ravel(),
            np.full(len(jumps), 1e-9 * np.nanmax(rates)),
        )
    else:
        return None
    halves = np.where(jumps.on_diagonal, 1, 0.5)
    values = sizes * halves * np.where(jumps.imaginary, 1j, 1)
    return PauliList(jumps.first), PauliList(jumps.second), values, radii * halves
