"""Spell one gate in a device's two-qubit gate and one-qubit gates.

Each gate is spelled alone. So it plays the same pulses wherever it stands, and none cancels.
"""

from collections import defaultdict
from functools import cache, lru_cache
from typing import Any

import numpy as np

from bellscope.circuits.gates import Circuit, Gate
from bellscope.circuits.library import flatten, product
from bellscope.circuits.slots import placed
from bellscope.formats.circuits.qiskit_writing import compiled_gates, to_qiskit


def with_entangler(gate: Gate, entangler: str) -> list[Gate]:
    """`gate` up to a phase. `entangler` is cz, iswap, or rxx or rzz with angles from 0 to π/2."""
    if len(gate.qubits) == 1:
        return [gate]
    alone = gate._replace(qubits=tuple(range(len(gate.qubits))))
    return placed(_spelling(alone, entangler), gate.qubits)


@lru_cache(maxsize=1 << 14)
def _spelling(gate: Gate, entangler: str) -> tuple[Gate, ...]:
    circuit = to_qiskit(Circuit(len(gate.qubits), (gate,)), measure=False)
    steps = compiled_gates(_translator(entangler).run(circuit))
    return _merged([part for step in steps for part in _within_range(step)])


@cache
def _translator(entangler: str) -> Any:
    from qiskit.transpiler import generate_preset_pass_manager

    return generate_preset_pass_manager(
        0, basis_gates=["u", entangler], qubits_initially_zero=False, seed_transpiler=0
    )


def _within_range(gate: Gate) -> list[Gate]:
    """Ion traps take angles from 0 to π/2. Paulis supply the half turns and the sign."""
    if gate.name not in ("rxx", "rzz"):
        return [gate]
    axis, reverser = ("x", "z") if gate.name == "rxx" else ("z", "x")
    half_turns = round(gate.params[0] / np.pi)
    angle = gate.params[0] - half_turns * np.pi
    paulis = [Gate(axis, (qubit,)) for qubit in gate.qubits] if half_turns % 2 else []
    reversal = [Gate(reverser, gate.qubits[:1])] if angle < 0 else []
    return [*paulis, *reversal, gate._replace(params=(min(abs(angle), np.pi / 2),)), *reversal]


def _merged(gates: list[Gate]) -> tuple[Gate, ...]:
    """Make one gate of each run of one-qubit gates."""
    merged: list[Gate] = []
    runs: dict[int, list[Gate]] = defaultdict(list)

    def close(qubit: int) -> None:
        if run := runs.pop(qubit, None):
            merged.append(Gate("unitary", (qubit,), flatten(product(run, 1))))

    for gate in gates:
        if len(gate.qubits) == 1:
            runs[gate.qubits[0]].append(gate._replace(qubits=(0,)))
            continue
        for qubit in gate.qubits:
            close(qubit)
        merged.append(gate)
    for qubit in sorted(runs):
        close(qubit)
    return tuple(merged)
