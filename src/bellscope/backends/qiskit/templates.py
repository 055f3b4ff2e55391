"""A block as one parametrised Qiskit circuit, with a row of angles for each of its circuits.

It is the gates of `runs.sequences`, with a parameter for the angle of each rz in a one-qubit layer.
So all rows play the same pulses, and differ only in virtual rotations.
"""

from __future__ import annotations

import math
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np

from bellscope.arrays import Bytes, Floats, Ints
from bellscope.backends.qiskit.layout import Placement
from bellscope.backends.qiskit.routing import Router
from bellscope.circuits.gates import Circuit, Gate, fill
from bellscope.circuits.library import DELAY_UNITS
from bellscope.circuits.pulses import QUARTER_TURN
from bellscope.errors import InputError
from bellscope.runs import sequences
from bellscope.runs.blocks import Block, first_subject_wire

REGISTER = "c"
_SECONDS = {"s": 1.0, "ms": 1e-3, "us": 1e-6, "ns": 1e-9, "ps": 1e-12}


@dataclass(frozen=True, eq=False)
class Template:
    circuit: Any
    """Ready for the device. Wire k is measured into bit k."""
    quarter_turns: Bytes
    """For each row of the block, the value of each parameter."""
    subject_swaps: int
    """The swaps that routing added among the subject's gates."""

    def angles(self, rows: Ints) -> Floats:
        return np.asarray(self.quarter_turns[rows] * QUARTER_TURN, np.float64)


class Compiler:
    """Turns the blocks of one run into circuits for one device.

    A subject that `starts_fresh` finds every qubit in |0>, in all circuits of the run.
    """

    def __init__(
        self, target: Any, placement: Placement, subject: Circuit, starts_fresh: bool = False
    ) -> None:
        self._target, self._placement, self._starts_fresh = target, placement, starts_fresh
        self._subject = Circuit(subject.qubits, tuple(_timed(g, target) for g in subject.gates))
        self._router = Router(placement)

    def compile(self, block: Block) -> Template:
        is_alone = block.inputs is not None or block.repeats
        first = first_subject_wire(block.wires, len(self._placement.qubits)) if is_alone else 0
        draft = _Draft(self._router, tuple(range(first, first + block.wires)))
        swaps = 0
        for step in sequences.sequence_of(block).steps():
            if isinstance(step, sequences.Call):
                gates = fill(Circuit(block.wires, step.gates), self._subject).gates
                swaps += draft.add_gates(gates, self._starts_fresh)
            elif isinstance(step, sequences.Fixed):
                draft.add_gates(step.gates, undone=step.undone)
            else:
                draft.add_layer(step)
            draft.circuit.barrier(draft.wires)
        if not draft.quarters:
            # Samplers run a circuit without parameters once, however many rows are asked for.
            draft.add_layer(sequences.Phases(np.zeros((len(block), 1), np.uint8)))
        return Template(self._translate(draft), np.hstack(draft.quarters), swaps)

    def _translate(self, draft: _Draft) -> Any:
        from qiskit import ClassicalRegister, QuantumCircuit, QuantumRegister, transpile
        from qiskit.circuit.library import get_standard_gate_name_mapping
        from qiskit.transpiler import TranspilerError

        region, target = self._router.region, self._target
        coupled = self._placement.couplers is not None
        size = target.num_qubits if coupled else max(region) + 1
        bits = ClassicalRegister(len(draft.wires), REGISTER)
        circuit = QuantumCircuit(QuantumRegister(size, "q"), bits)
        circuit.compose(draft.circuit, region, inplace=True)
        read = [region[wire] for wire in draft.wires]
        circuit.measure(read, bits)
        if target is None:
            return circuit
        options = {"target": target}
        if coupled:
            options |= {"initial_layout": list(range(size)), "routing_method": "none"}
        elif size > (target.num_qubits or size):
            # Aer states the width of a state vector, but runs wider Clifford circuits.
            names = set(get_standard_gate_name_mapping()) & set(target.operation_names)
            options = {"basis_gates": sorted(names)}
        try:
            # Any higher level removes `id` and `x x`, or turns a swap into a relabelling.
            return transpile(circuit, optimization_level=0, **options)
        except TranspilerError as error:
            raise InputError(f"the device cannot run these circuits: {error}") from error


class _Draft:
    """A circuit in the making, on the qubits of a router's region."""

    def __init__(self, router: Router, wires: tuple[int, ...]) -> None:
        from qiskit import QuantumCircuit
        from qiskit.circuit import ParameterVector

        self._router, self.wires = router, wires
        self._angles = ParameterVector("angle", 0)
        self.circuit = QuantumCircuit(len(router.region))
        self.quarters: list[Bytes] = []

    def add_gates(self, gates: Sequence[Gate], first: bool = False, undone: bool = False) -> int:
        """Route and append `gates`, and count the swaps that this takes.

        They are `undone` swap for swap, so that a mirror holds the same errors twice.
        """
        routed, swaps = self._router.route(gates, self.wires, first)
        self.circuit.compose(routed.inverse() if undone else routed, inplace=True)
        return swaps

    def add_layer(self, layer: sequences.Layer | sequences.Phases) -> None:
        self.quarters.append(layer.quarter_turns())
        start = len(self._angles)
        self._angles.resize(start + self.quarters[-1].shape[1])
        angles = iter(self._angles[start:])
        for name, (wire,), params in chain(*layer.parts(pulsed=True)):
            getattr(self.circuit, name)(*[next(angles) for _ in params], self.wires[wire])


def _timed(gate: Gate, target: Any) -> Gate:
    """Round a delay to the grid on which the device starts its pulses."""
    if gate.name != "delay" or target is None or not target.dt:
        return gate
    unit = DELAY_UNITS[int(gate.params[1])]
    ticks = gate.params[0] * (1 if unit == "dt" else _SECONDS[unit] / target.dt)
    grid = math.lcm(target.pulse_alignment, target.acquire_alignment)
    rounded = grid * round(ticks / grid)
    if not math.isclose(rounded, ticks):
        warnings.warn(
            f"a delay of {ticks:g} dt becomes {rounded} dt: the device works in steps of {grid} dt",
            stacklevel=1,
        )
    return Gate("delay", gate.qubits, (rounded, DELAY_UNITS.index("dt")))
