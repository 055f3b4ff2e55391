"""A block as one parametrised Qiskit circuit, with a row of angles for each of its circuits.

It spells what `runs.wiring` does. Each layer of one-qubit gates is rz·sx·rz·sx·rz on every wire,
so all rows play the same pulses and differ only in virtual rotations.
"""

from __future__ import annotations

import itertools
import math
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from bellscope.arrays import Bytes, Floats, Ints
from bellscope.backends.device_layout import Placement
from bellscope.backends.device_routing import Router
from bellscope.circuits.gates import (
    Circuit,
    Gate,
    basis_change,
    bell_measurement,
    inverse,
    pauli_gates,
)
from bellscope.circuits.library import DELAY_UNITS, equal_up_to_phase, product
from bellscope.circuits.slots import fill
from bellscope.errors import InputError
from bellscope.paulis.lists import Z
from bellscope.runs import wiring
from bellscope.runs.plan import Block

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
        return np.asarray(self.quarter_turns[rows] * (np.pi / 2), np.float64)


class Compiler:
    """Turns the blocks of one run into circuits for one device."""

    def __init__(self, target: Any, placement: Placement, subject: Circuit) -> None:
        self._target, self._placement = target, placement
        self._subject = Circuit(subject.qubits, tuple(_timed(g, target) for g in subject.gates))
        self._router = Router(placement)

    def compile(self, block: Block) -> Template:
        # With no reference qubits, the subject still acts where it would in a Choi state.
        beside = block.inputs is not None and len(self._placement.qubits) >= block.width
        first = block.wires if beside else 0
        draft = _Draft(self._router, tuple(range(first, first + block.wires)))
        _prepare(draft, block)
        slots = Circuit(block.wires, tuple(wiring.slots(block)))
        is_state = not block.choi and block.inputs is None
        swaps = draft.add_gates(fill(slots, self._subject).gates, first=is_state)
        draft.fence()
        _measure(draft, block)
        turns = np.hstack(draft.turns) if draft.turns else draft.add_idle_parameter(len(block))
        return Template(self._translate(draft), turns, swaps)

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
        circuit.barrier(read)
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
        self.turns: list[Bytes] = []

    def add_gates(self, gates: Sequence[Gate], first: bool = False) -> int:
        """Route and append `gates`, and count the swaps that this takes."""
        stretch = self._router.route(gates, self.wires, first)
        self.circuit.compose(stretch.circuit, inplace=True)
        return stretch.swaps

    def add_mirror(self, gates: Sequence[Gate]) -> None:
        """Undo `gates` swap for swap, so that a mirror holds the same errors twice."""
        self.circuit.compose(self._router.route(gates, self.wires).circuit.inverse(), inplace=True)

    def add_layer(self, paulis: Bytes | None, bases: Bytes | None, undone: bool = False) -> None:
        """A Pauli on each wire, then the turn from its basis to Z, or from Z if `undone`."""
        turns = _turn_table(undone)[0 if paulis is None else paulis, Z if bases is None else bases]
        self.turns.append(turns.reshape(len(turns), -1))
        for wire in self.wires:
            for step in range(3):
                if step:
                    self.circuit.sx(wire)
                self.circuit.rz(self._new_angle(), wire)

    def add_idle_parameter(self, rows: int) -> Bytes:
        """Samplers run a circuit without parameters once, however many repeats are asked for."""
        self.circuit.rz(self._new_angle(), self.wires[0])
        return np.zeros((rows, 1), np.uint8)

    def fence(self) -> None:
        self.circuit.barrier(self.wires)

    def _new_angle(self) -> Any:
        self._angles.resize(len(self._angles) + 1)
        return self._angles[-1]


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


def _prepare(draft: _Draft, block: Block) -> None:
    half = block.width // 2
    if block.inputs is not None or block.source in ("product", "mirror"):
        bases = np.tile(block.bases, block.copies)[:, : block.wires]
        # Pulses that merely keep |0> would be counted as readout error.
        if (bases != Z).any() or (block.inputs is not None and block.inputs.any()):
            draft.add_layer(block.inputs, bases, undone=True)
        if block.source == "mirror":
            draft.add_mirror(block.gates)
    elif block.choi:
        firsts = range(0, block.wires, block.width)
        pairs = [gate for first in firsts for gate in inverse(bell_measurement(half, first))]
        draft.add_gates(pairs, first=True)
        if block.pair_frames is not None:
            by_copy = block.pair_frames.reshape(len(block), block.copies, half)
            draft.add_layer(np.tile(by_copy, 2).reshape(len(block), -1), None)
    if draft.circuit.size():
        draft.fence()


def _measure(draft: _Draft, block: Block) -> None:
    gates = bell_measurement(block.width) if block.copies == 2 else block.gates
    if gates:
        if block.frames is not None:
            draft.add_layer(block.frames, None)
        draft.add_gates(gates)
    if block.copies == 1:
        draft.add_layer(None if gates else block.frames, block.bases[:, -block.wires :])


@cache
def _turn_table(undone: bool) -> Bytes:
    """The three quarter turns of a layer, by Pauli code and basis code."""
    pulse, table = Gate("sx", (0,)), np.zeros((4, 4, 3), np.uint8)
    spelled = {}
    for turns in itertools.product(range(4), repeat=3):
        a, b, c = (Gate("rz", (0,), (turn * np.pi / 2,)) for turn in turns)
        spelled[turns] = product([a, pulse, b, pulse, c], 1)
    for pauli, basis in itertools.product(range(4), repeat=2):
        change = inverse(basis_change([basis])) if undone else basis_change([basis])
        wanted = product(pauli_gates([pauli]) + change, 1)
        table[pauli, basis] = next(t for t, m in spelled.items() if equal_up_to_phase(m, wanted))
    return table
