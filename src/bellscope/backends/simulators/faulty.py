"""Where a simulated chip's random errors strike in a sequence."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from bellscope.backends.simulators.faults import Faults
from bellscope.circuits.gates import Gate
from bellscope.circuits.noise import pauli_noise
from bellscope.paulis.lists import X, Y, Z
from bellscope.runs import sequences
from bellscope.runs.sequences import Call, Fixed, Layer, Step


class Noise(NamedTuple):
    """A noise instruction of Stim."""

    name: str
    wires: Sequence[int]
    chances: tuple[float, ...]

    def text(self) -> str:
        return f"{self.name}({', '.join(map(str, self.chances))}) {' '.join(map(str, self.wires))}"

    def gates(self) -> list[Gate]:
        if self.name == "DEPOLARIZE2":
            return [Gate("depolarize", tuple(self.wires), self.chances)]
        chances = [self.chances[0] / 3] * 3 if self.name == "DEPOLARIZE1" else self.chances
        errors = list(zip(chances, ([X], [Y], [Z]), strict=False))
        return [pauli_noise((wire,), errors) for wire in self.wires]


def with_errors(sequence: sequences.Sequence, faults: Faults, width: int) -> Iterator[Step | Noise]:
    """The steps and the errors among them. The first register has `width` wires."""
    wires = range(sequence.wires)
    yield from _noise("X_ERROR", wires, faults.init_error)
    yield from _noise("X_ERROR", wires[width:], float(np.sin(faults.register_mismatch / 2) ** 2))
    for step in sequence.steps():
        if isinstance(step, Fixed):
            for gate in step.parts(pulsed=False)[0]:
                yield Fixed((gate,), measuring=step.measuring)
                yield from _after_gate(gate, faults, sequence.wires)
            continue
        if isinstance(step, Layer):
            # Depolarising noise is the same before and after a rotation.
            pulses = [*range(step.bases.shape[1])] * 2
            yield from _noise("DEPOLARIZE1", pulses, faults.one_qubit_error)
        yield step
        if isinstance(step, Call) and step.gates:
            idle = sorted(set(wires).difference(*(slot.qubits for slot in step.gates)))
            quarter = faults.idle_error / 4
            yield from _noise("PAULI_CHANNEL_1", idle, quarter, quarter, 2 * quarter)


def _after_gate(gate: Gate, faults: Faults, wires: int) -> Iterator[Noise]:
    if gate.name == "h":
        yield from _noise("DEPOLARIZE1", gate.qubits, faults.one_qubit_error)
    if len(gate.qubits) == 2:
        yield from _noise("DEPOLARIZE2", gate.qubits, faults.gate_error)
        for k in gate.qubits if faults.crosstalk else ():
            if k + 1 < wires and k + 1 not in gate.qubits:
                yield Noise("DEPOLARIZE2", (k, k + 1), (faults.crosstalk,))


def _noise(name: str, wires: Sequence[int], *chances: float) -> list[Noise]:
    return [Noise(name, wires, chances)] if chances[0] else []
