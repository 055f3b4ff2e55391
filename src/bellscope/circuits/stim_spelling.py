"""Recognise Clifford gates and Pauli noise, and spell them for Stim."""

from collections.abc import Iterable
from functools import lru_cache

import numpy as np
import stim

from bellscope.arrays import Complexes
from bellscope.circuits.gates import Gate
from bellscope.circuits.library import FROM_STIM, is_unitary, matrix_of
from bellscope.circuits.noise import PAULI_NOISE, pauli_errors, pauli_matrix
from bellscope.errors import InputError
from bellscope.paulis.lists import LETTERS, X, Z

TOLERANCE = 1e-9
"""How far a matrix may be from a Clifford: enough for π/2 printed to ten digits."""

_TO_STIM = {ours: name for name, ours in FROM_STIM.items()} | {"reset": "R"}
_NAME_OF_TABLEAU = {str(stim.Tableau.from_named_gate(name)): name for name in FROM_STIM}


def first_non_clifford(gates: Iterable[Gate]) -> Gate | None:
    """The first gate that Stim cannot simulate, if there is one."""
    return next((gate for gate in gates if _template(gate) is None), None)


def stim_text(gates: Iterable[Gate]) -> str:
    """The gates as text, which Stim parses at full precision and far faster than it appends."""
    lines = []
    for gate in gates:
        template = _template(gate)
        if template is None:
            raise InputError(
                f"{describe(gate)} is neither a Clifford gate nor Pauli noise, so Stim cannot "
                "hold it. Use another format"
            )
        lines.append(template.format(*gate.qubits))
    return "\n".join(lines)


def stim_circuit(gates: Iterable[Gate]) -> stim.Circuit:
    return stim.Circuit(stim_text(gates))


def describe(gate: Gate) -> str:
    """A gate as a message names it."""
    angles = ", ".join(f"{angle:.10g}" for angle in gate.params) if len(gate.params) < 5 else ""
    place = "qubit" if len(gate.qubits) == 1 else "qubits"
    name = f"{gate.name}({angles})" if angles else gate.name
    return f"{name} on {place} {', '.join(map(str, gate.qubits))}"


def _template(gate: Gate) -> str | None:
    """Stim text with {k} for the gate's qubit k."""
    return "TICK" if gate.name == "barrier" else _spelling(gate.name, len(gate.qubits), gate.params)


@lru_cache(maxsize=4096)
def _spelling(name: str, qubits: int, params: tuple[float, ...]) -> str | None:
    gate = Gate(name, tuple(range(qubits)), params)
    targets = _fields(gate.qubits)
    if name in _TO_STIM:
        return f"{_TO_STIM[name]} {targets}"
    if name == "delay":
        return f"I[delay] {targets}"
    if name == "depolarize" and qubits <= 2:
        return f"DEPOLARIZE{qubits}({float(params[0])!r}) {targets}"
    if name in PAULI_NOISE:
        return _error_chain(gate)
    tableau = tableau_of(matrix_of(gate)) if is_unitary(gate) else None
    if tableau is None:
        return None
    if str(tableau) in _NAME_OF_TABLEAU:
        return f"{_NAME_OF_TABLEAU[str(tableau)]} {targets}"
    return "\n".join(
        f"{step.name} {_fields(target.value for target in step.targets_copy())}"
        for step in tableau.to_circuit()
    )


def _fields(qubits: Iterable[int]) -> str:
    return " ".join(f"{{{k}}}" for k in qubits)


def _error_chain(gate: Gate) -> str:
    lines: list[str] = []
    left = 1.0
    for chance, codes in zip(*(part.tolist() for part in pauli_errors(gate)), strict=True):
        # Stim wants each error's chance given that none before it happened.
        given = chance / left if chance < left else 1.0
        targets = " ".join(f"{LETTERS[code]}{{{k}}}" for k, code in enumerate(codes) if code)
        lines.append(f"{'ELSE_CORRELATED_ERROR' if lines else 'E'}({given!r}) {targets}")
        left -= chance
    return "\n".join(lines)


def tableau_of(matrix: Complexes) -> stim.Tableau | None:
    """None if the unitary is no Clifford gate."""
    try:
        guess = stim.Tableau.from_unitary_matrix(matrix, endian="big")
    except ValueError:
        return None
    # Stim rounds to a nearby Clifford, even from ry(0.3), so check what it does to each generator.
    for k in range(len(guess)):
        for code, image in ((X, guess.x_output(k)), (Z, guess.z_output(k))):
            generator = pauli_matrix(code * (wire == k) for wire in range(len(guess)))
            expected = image.sign * pauli_matrix(image)
            if np.abs(matrix @ generator @ matrix.conj().T - expected).max() > TOLERANCE:
                return None
    return guess
