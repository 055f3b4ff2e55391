"""How large a subject the exact simulators take. Chosen by hand, to finish within minutes."""

from bellscope.errors import InputError

MAX_PURE_WIDTH = 14
"""Qubits of a state vector."""
MAX_MIXED_WIDTH = 10
"""Qubits of a density matrix."""
MAX_MIXED_WORK = 1 << 35
"""Gates times entries of the density matrix."""
MAX_EXACT_QUBITS = 10
"""Qubits of a Hamiltonian that is diagonalised."""
MAX_REGISTER_QUBITS = 20
"""Qubits of a Hamiltonian whose product inputs are evolved as state vectors."""


def check_qubits(kind: str, qubits: int, most: int, case: str) -> None:
    if qubits > most:
        raise InputError(
            f"this {kind} has {qubits} qubits, and {case} the built-in simulators take at most "
            f"{most}. Use fewer qubits (idle ones count), or plan the run and measure its "
            "circuits elsewhere"
        )
