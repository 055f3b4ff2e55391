"""A subject that is given as its state, and the gates that prepare it."""

from functools import cached_property

import numpy as np
import stim

from bellscope.arrays import Complexes
from bellscope.circuits.gates import Circuit, Gate
from bellscope.circuits.library import equal_up_to_phase, flatten, gates_of_stim
from bellscope.circuits.noise import pauli_noise
from bellscope.circuits.synthesis import preparation
from bellscope.paulis.lists import Z


class GivenState(Circuit):
    """A state vector or density matrix, with qubit 0 as its first factor.

    The simulators take the array itself, so its gates are worked out only when asked for.
    """

    state: Complexes

    def __init__(self, state: Complexes) -> None:
        object.__setattr__(self, "qubits", len(state).bit_length() - 1)
        object.__setattr__(self, "state", state)

    @cached_property
    def gates(self) -> tuple[Gate, ...]:
        if self.state.ndim == 1:
            return _stabilizer_gates(self.state) or tuple(preparation(self.state))
        # Dephasing leaves each basis state with an eigenvalue as its chance.
        chances, vectors = np.linalg.eigh(self.state)
        wires = tuple(range(self.qubits))
        return (
            *preparation(np.sqrt(np.maximum(chances, 0))),
            *(pauli_noise((wire,), [(0.5, [Z])]) for wire in wires),
            Gate("unitary", wires, flatten(vectors)),
        )

    def depolarized(self, chance: float) -> Complexes:
        """The state after a Pauli other than the identity, on all its qubits, has that chance."""
        if not chance:
            return self.state
        density = self.state if self.state.ndim == 2 else np.outer(self.state, self.state.conj())
        erased = chance / (1 - 0.25**self.qubits)
        return (1 - erased) * density + erased * np.eye(len(density)) / len(density)

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, GivenState)
            and self.state.shape == other.state.shape
            and equal_up_to_phase(self.state, other.state)
        )

    def __hash__(self) -> int:
        return hash(self.state.shape)

    def __repr__(self) -> str:
        return f"<{'pure' if self.state.ndim == 1 else 'mixed'} state of {self.qubits} qubits>"


def _stabilizer_gates(vector: Complexes) -> tuple[Gate, ...]:
    """A short Clifford circuit for a stabilizer state, and nothing for any other."""
    try:
        tableau = stim.Tableau.from_state_vector(vector, endian="big")
    except ValueError:
        return ()
    # Stim rounds to a nearby stabilizer state, and gives it in single precision.
    guess = tableau.to_state_vector(endian="big").astype(np.complex128)
    guess = np.round(guess / guess[np.abs(guess).argmax()])
    if not equal_up_to_phase(guess / np.linalg.norm(guess), vector):
        return ()
    return gates_of_stim(tableau.to_circuit())
