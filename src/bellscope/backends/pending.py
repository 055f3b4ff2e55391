"""Circuits that wait for shots, in each form that a lab might want."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from bellscope.backends import subjects
from bellscope.backends.braket import device_program
from bellscope.circuits.gates import SLOT, Circuit, Gate, fill
from bellscope.errors import InputError
from bellscope.formats import circuit_export
from bellscope.formats.braket.devices import read_braket_device
from bellscope.paulis.lists import PauliList
from bellscope.runs.atomic import replacing
from bellscope.runs.blocks import Block, unpack_paulis
from bellscope.runs.record import Record
from bellscope.runs.sequences import Call, Layer, Repeat, circuit_of, flipping_part, sequence_of

LANGUAGES = {"qasm2": "qasm", "qasm3": "qasm3", "stim": "stim"}
_EIGENSTATES = np.frombuffer(b"??+-rl01", np.uint8).reshape(4, 2)
"""[Pauli code, whether the eigenvalue is -1]"""


def pending_circuits(record: Record, subject: subjects.Subject | None) -> list[PendingCircuit]:
    """The circuits of the last round that wait for shots, in the order in which to run them."""
    slot = Gate(SLOT, tuple(range(record.setup.qubits)), (1.0,) * record.setup.traits.timed)
    missing, circuits = record.missing(), []
    order = record.rounds[-1].order if record.rounds else np.zeros(0, np.int64)
    for number in order[missing[order] > 0].tolist():
        block, row = record.rounds[-1].locate(number)
        shape, shots = record.rounds[-1].blocks[block], int(missing[number])
        name = record.circuit_id(len(record.rounds) - 1, number)
        queries, gates = shots * shape.queries_per_shot, subjects.circuit_at(subject, shape.time)
        circuits.append(PendingCircuit(name, shots, queries, shape, row, gates, slot))
    return circuits


@dataclass(frozen=True)
class PendingCircuit:
    """A circuit that waits for shots. Run it `shots` times, and give `Run.add` the raw bits.

    Take it as a program (`to_qiskit`, `to_qasm2`, ...), or as data: prepare `input`, call the
    subject `depth` times for `time`, and measure in `basis`, with a Pauli string of `twirl` before
    each call and before the measurement. Position k is qubit k. Where that cannot describe the
    circuit, as with Bell pairs or two-qubit gates, `input`, `twirl` and `basis` are None.

    >>> import bellscope as bs
    >>> run = bs.Run.plan("state", None, ["XY"], qubits=2, queries=100, calibrate=False)
    >>> [circuit] = run.pending()
    >>> circuit.input, circuit.depth, circuit.twirl, circuit.basis
    ('00', 1, ('II', 'II'), 'XY')
    >>> run.add({circuit.id: {"01": circuit.shots}}, "bits").shots
    100
    """

    id: str
    shots: int
    queries: int
    _block: Block = field(repr=False)
    _row: int = field(repr=False)
    _subject: Circuit | None = field(repr=False)
    _slot: Gate = field(repr=False)

    @property
    def input(self) -> str | None:
        """Each qubit's first state: `0`, `1`, `+`, `-`, or `r`, `l` for Y = +1, -1."""
        return self._labels[0]

    @property
    def time(self) -> float | None:
        """How long a Hamiltonian acts in each call: 0 if never called, None for other subjects."""
        return (self._block.time if self.depth else 0.0) if self._slot.params else None

    @property
    def depth(self) -> int:
        """How many times in a row the subject is called. Most calibrations have 0."""
        return self._block.queries_per_shot // self._block.copies

    @property
    def twirl(self) -> tuple[str, ...] | None:
        """`depth` + 1 Pauli strings to apply. The run undoes them on the bits that it is given."""
        return self._labels[1]

    @property
    def basis(self) -> str | None:
        """`X`, `Y` or `Z` for each qubit. Bit 0 means the eigenvalue +1."""
        return self._labels[2]

    def to_qasm2(self) -> str:
        """OpenQASM 2. A subject that is unknown, or that holds noise, is left opaque."""
        circuit = circuit_of(self._block, self._row)
        if self._subject is not None and circuit_export.can_write(self._subject):
            return circuit_export.to_qasm2(fill(circuit, self._subject))
        return circuit_export.to_qasm2(circuit, declare=self._slot)

    def to_qasm3(self, device: object = None, layout: Iterable[int] | None = None) -> str:
        """OpenQASM 3 that Amazon Braket runs verbatim; with no `device`, on its local simulators.

        `device` is an `AwsDevice`, or its `properties` as an object, a dict or a JSON file.
        `layout` lists a physical qubit for each wire, then any that swaps may pass through.
        """
        if device is None:
            if layout is not None:
                raise InputError("a layout names the qubits of a device. Give --device as well")
            return circuit_export.to_qasm3(self._filled(), self.id)
        subject = self._needed_subject() or Circuit(len(self._slot.qubits), ())
        target = read_braket_device(device)
        return device_program(self._block, self._row, subject, target, layout, self.id)

    def to_qiskit(self) -> Any:
        """A `QuantumCircuit` named after the id. Transpile it at optimization level 0."""
        circuit = circuit_export.to_qiskit(self._filled())
        circuit.name, circuit.metadata = self.id, {"bellscope": self.id}
        return circuit

    def to_cirq(self) -> Any:
        """A Cirq circuit with one measurement key."""
        return circuit_export.to_cirq(self._filled())

    def to_stim(self) -> Any:
        """A Stim circuit, if the subject is a Clifford circuit."""
        return circuit_export.to_stim(self._filled())

    def write(
        self,
        folder: Path,
        language: str = "qasm2",
        *,
        device: object = None,
        layout: Iterable[int] | None = None,
    ) -> Path:
        """Save as a file named after the id, which appears whole or not at all.

        `device` and `layout` are those of `to_qasm3`.
        """
        if language not in LANGUAGES:
            raise InputError(f"unknown language {language!r}; choose from {', '.join(LANGUAGES)}")
        path = folder / f"{self.id}.{LANGUAGES[language]}"
        if language == "qasm3":
            text = self.to_qasm3(device, layout).encode()
        elif device is None and layout is None:
            text = str(getattr(self, f"to_{language}")()).encode()
        else:
            raise InputError("--device and --layout are for Amazon Braket. Add --language qasm3")
        if not path.is_file() or path.read_bytes() != text:
            folder.mkdir(exist_ok=True)
            with replacing(path, durable=False) as file:
                file.write(text)
        return path

    @cached_property
    def _labels(self) -> tuple[str, tuple[str, ...], str] | tuple[None, None, None]:
        sequence = sequence_of(self._block.take(np.array([self._row])))
        match sequence.preparation, sequence.body, sequence.measurement:
            case [] | [Layer()] as preparation, [Call() | Repeat() as body], [Layer() as last]:
                if self.depth and sequence.wires != len(self._slot.qubits):
                    return None, None, None
                if isinstance(body, Repeat) and body.frames.shape[1] != self.depth:
                    return None, None, None
            case _:
                return None, None, None
        twirl, label = np.zeros((self.depth + 1, sequence.wires), np.uint8), "0" * sequence.wires
        if preparation and isinstance(first := preparation[0], Layer):
            # The label takes the part of the Pauli that flips the eigenstate.
            paulis, bases = first.paulis[0], first.bases[0]
            flips = flipping_part(paulis, bases)
            twirl[0] = paulis ^ flips
            label = _EIGENSTATES[bases, np.sign(flips)].tobytes().decode()
        if isinstance(body, Repeat):
            twirl[:-1] ^= unpack_paulis(body.frames[0], sequence.wires)
        twirl[-1] ^= last.paulis[0]
        *strings, basis = PauliList(np.vstack([twirl, last.bases])).labels()
        return label, tuple(strings), basis

    def _filled(self) -> Circuit:
        circuit, subject = circuit_of(self._block, self._row), self._needed_subject()
        return circuit if subject is None else fill(circuit, subject)

    def _needed_subject(self) -> Circuit | None:
        """Only a circuit that never calls the subject may lack it."""
        if self._subject is None and self.queries:
            raise InputError(
                "this plan has no gates for its subject, and only OpenQASM 2 can leave it opaque. "
                "Use that, or pass the subject to `pending`"
            )
        return self._subject
