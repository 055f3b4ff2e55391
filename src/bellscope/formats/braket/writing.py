"""Write OpenQASM 3 that Amazon Braket runs as it stands: native gates in a verbatim box."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cache, lru_cache
from typing import Any

import numpy as np

from bellscope.circuits.gates import Circuit, Gate, placed
from bellscope.circuits.library import DELAY_UNITS, euler_angles, is_unitary, matrix_of
from bellscope.circuits.noise import NOISE, kraus_operators
from bellscope.circuits.pulses import QUARTER_TURN
from bellscope.circuits.stim_spelling import describe
from bellscope.errors import InputError
from bellscope.formats.braket.devices import ENTANGLERS, BraketDevice
from bellscope.formats.braket.results import ID_COMMENT
from bellscope.formats.circuits.qasm.writing import gate_call, number_text, refuse_slots
from bellscope.formats.circuits.qiskit.writing import compiled_gates, to_qiskit

_LOCAL_SIMULATOR = BraketDevice(frozenset({"rx", "rz", "cz", "barrier"}), "cz")
_ROUNDING = 1e-12  # Chosen by hand: above an angle's rounding error, far below a pulse's error.


def to_qasm3(circuit: Circuit, circuit_id: str | None = None) -> str:
    """Text for Braket's local simulators, with wire k on qubit k and measured into bit k.

    A device runs it as written or rejects it.
    """
    return verbatim_program(circuit.gates, range(circuit.qubits), _LOCAL_SIMULATOR, circuit_id)


def verbatim_program(
    gates: Iterable[Gate], measured: Sequence[int], device: BraketDevice, circuit_id: str | None
) -> str:
    """Play `gates` on physical qubits, then read qubit `measured[k]` into bit k."""
    box = _Box(device)
    for gate in gates:
        box.add(gate)
    box.finish(measured)
    head = ["OPENQASM 3.0;", *([ID_COMMENT + circuit_id] if circuit_id else [])]
    opening = [f"bit[{len(measured)}] c;", "#pragma braket verbatim", "box{"]
    readout = [f"c[{bit}] = measure ${qubit};" for bit, qubit in enumerate(measured)]
    return "\n".join([*head, *opening, *box.lines, "}", *readout, ""])


class _Box:
    """The lines of a verbatim box.

    Rotations about Z take no pulse. They add up in each qubit's frame, which becomes one `rz`, or
    on a device without that gate, the phase of all later pulses.
    """

    def __init__(self, device: BraketDevice) -> None:
        self._device = device
        self._frames: dict[int, float] = defaultdict(float)
        self._used: set[int] = set()
        self.lines: list[str] = []

    def add(self, gate: Gate) -> None:
        if not is_unitary(gate):
            self._write_frames(gate.qubits)
            if gate.name != "barrier" or "barrier" in self._device.native:
                self.lines.append(_statement(gate))
            return
        for step in _with_entangler(gate, ENTANGLERS[self._device.entangler]):
            if len(step.qubits) == 1:
                self._rotate(step.qubits[0], *_reduced_angles(step.name, step.params))
            else:
                self._entangle(step)

    def finish(self, measured: Sequence[int]) -> None:
        self._write_frames(measured)
        if "rz" in self._device.native:
            # Braket may leave a qubit that no gate touches out of the result.
            for qubit in sorted(set(measured) - self._used):
                self._write("rz", (0.0,), (qubit,))

    def _rotate(self, qubit: int, theta: float, phi: float, lam: float) -> None:
        """Apply rz(lam), ry(theta), rz(phi), for theta from 0 to π."""
        if theta == 0:
            self._frames[qubit] += lam + phi
        elif "prx" in self._device.native or theta in (QUARTER_TURN, math.pi):
            self._pulse(qubit, lam - QUARTER_TURN, theta)
            self._frames[qubit] += phi + QUARTER_TURN
        else:
            self._pulse(qubit, lam, QUARTER_TURN)
            self._pulse(qubit, theta + math.pi, QUARTER_TURN)
            self._frames[qubit] += phi + math.pi

    def _pulse(self, qubit: int, about_z: float, about_x: float) -> None:
        self._frames[qubit] += about_z
        self._write_frames([qubit])
        if "prx" in self._device.native:
            self._write("prx", (about_x, self._phase(qubit)), (qubit,))
        elif "rx" in self._device.native:
            self._write("rx", (about_x,), (qubit,))
        else:
            self._write("gpi" if about_x == math.pi else "gpi2", (self._phase(qubit),), (qubit,))

    def _entangle(self, gate: Gate) -> None:
        """Write a two-qubit gate. Without `rz`, `ms` takes the frames as phases; others commute."""
        name, couplers = self._device.entangler, self._device.couplers
        # All the native two-qubit gates are symmetric.
        qubits = gate.qubits if couplers is None or gate.qubits in couplers else gate.qubits[::-1]
        self._write_frames(qubits)
        phases = tuple(map(self._phase, qubits)) if name == "ms" else ()
        self._write(name, phases + gate.params, qubits)

    def _phase(self, qubit: int) -> float:
        return _reduced(-self._frames[qubit])

    def _write_frames(self, qubits: Iterable[int]) -> None:
        if "rz" in self._device.native:
            for qubit in qubits:
                if angle := _reduced(self._frames.pop(qubit, 0.0)):
                    self._write("rz", (angle,), (qubit,))

    def _write(self, name: str, params: tuple[float, ...], qubits: Sequence[int]) -> None:
        self._used.update(qubits)
        self.lines.append(gate_call(name, params, [f"${qubit}" for qubit in qubits]))


@lru_cache(maxsize=1 << 14)
def _reduced_angles(name: str, params: tuple[float, ...]) -> tuple[float, ...]:
    return tuple(map(_reduced, euler_angles(matrix_of(Gate(name, (0,), params)))))


def _reduced(angle: float) -> float:
    """The angle from 0 up to 2π, and exact if only rounding keeps it from a multiple of π/2."""
    quarters = round(angle / QUARTER_TURN)
    if abs(angle - quarters * QUARTER_TURN) < _ROUNDING:
        return quarters % 4 * QUARTER_TURN
    return angle % math.tau


def _statement(gate: Gate) -> str:
    """The line for an operation that is not a unitary gate."""
    qubits = [f"${qubit}" for qubit in gate.qubits]
    if gate.name in ("barrier", "reset"):
        return gate_call(gate.name, (), qubits)
    if gate.name == "delay":
        return f"delay[{_duration(*gate.params)}] {qubits[0]};"
    if gate.name in NOISE and len(qubits) <= 2:
        return f"#pragma braket noise kraus({_kraus_text(gate)}) {', '.join(qubits)}"
    refuse_slots([gate], "OpenQASM 3")
    raise InputError(
        f"Braket's OpenQASM 3 cannot express {describe(gate)}: it takes noise on at "
        "most 2 qubits. Take the circuit as a Qiskit or Cirq object"
    )


def _duration(value: float, unit_code: float) -> str:
    unit = DELAY_UNITS[int(unit_code)]
    if unit == "ps":
        value, unit = value / 1000, "ns"
    return f"{int(value) if unit == 'dt' else number_text(value)}{unit}"


def _kraus_text(gate: Gate) -> str:
    def entry(value: complex) -> str:
        sign = "-" if value.imag < 0 else "+"
        return f"{number_text(value.real)} {sign} {number_text(abs(value.imag))}im"

    return ", ".join(
        "[" + ", ".join(f"[{', '.join(map(entry, row))}]" for row in operator) + "]"
        for operator in kraus_operators(gate).tolist()
    )


def _with_entangler(gate: Gate, entangler: str) -> list[Gate]:
    """`gate` up to a phase. `entangler` is cz, iswap, or rxx or rzz with angles from 0 to π/2.

    Each gate is compiled alone, so that it plays the same pulses wherever it stands in a circuit.
    """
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
