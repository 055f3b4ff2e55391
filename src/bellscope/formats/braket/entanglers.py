"""Compile one gate to a device's two-qubit gate and one-qubit gates.

Each gate is compiled alone, so that it plays the same pulses wherever it stands in a circuit.
"""

from collections.abc import Iterable
from functools import cache, lru_cache
from typing import Any

import numpy as np

from bellscope.circuits.gates import Circuit, Gate
from bellscope.circuits.slots import placed
from bellscope.formats.circuits.qiskit.writing import compiled_gates, to_qiskit


def with_entangler(gate: Gate, entangler: str) -> list[Gate]:
    """`gate` up to a phase. `entangler` is cz, iswap, or rxx or rzz with angles from 0 to π/2."""
    if len(gate.qubits) == 1:
        return [gate]
    alone = gate._replace(qubits=tuple(range(len(gate.qubits))))
    return placed(_spelling(alone, entangler), gate.qubits)


@lru_cache(maxsize=1 << 14)
def _spelling(gate: Gate, entangler: str) -> tuple[Gate, ...]:
    from qiskit.transpiler.passes import Optimize1qGatesDecomposition

    def passed(run: Any, gates: Iterable[Gate]) -> list[Gate]:
        circuit = Circuit(len(gate.qubits), tuple(gates))
        return compiled_gates(run(to_qiskit(circuit, measure=False)))

    steps = passed(_translator(entangler).run, [gate])
    in_range = (part for step in steps for part in _within_range(step))
    return tuple(passed(Optimize1qGatesDecomposition(["u"]), in_range))


@cache
def _translator(entangler: str) -> Any:
    from qiskit.transpiler import generate_preset_pass_manager

    return generate_preset_pass_manager(
        0, basis_gates=["u", entangler], qubits_initially_zero=False, seed_transpiler=0
    )


def _within_range(gate: Gate) -> list[Gate]:
    """Ion traps take angles from 0 to π/2. Paulis supply the multiples of π and the sign."""
    if gate.name not in ("rxx", "rzz"):
        return [gate]
    axis, reverser = ("x", "z") if gate.name == "rxx" else ("z", "x")
    multiple = round(gate.params[0] / np.pi)
    angle = gate.params[0] - multiple * np.pi
    paulis = [Gate(axis, (qubit,)) for qubit in gate.qubits] if multiple % 2 else []
    reversal = [Gate(reverser, gate.qubits[:1])] if angle < 0 else []
    return [*paulis, *reversal, gate._replace(params=(min(abs(angle), np.pi / 2),)), *reversal]
