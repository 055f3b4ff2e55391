"""Circuits that wait for shots, in each form that a lab might want."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import numpy as np

from bellscope.backends import subjects
from bellscope.backends.block_forms import BlockForms, Recipe
from bellscope.backends.braket import device_program
from bellscope.circuits.gates import SLOT, Circuit, Gate, fill
from bellscope.errors import InputError
from bellscope.formats import circuit_export
from bellscope.formats.braket.devices import read_braket_device
from bellscope.runs.atomic import refresh_file
from bellscope.runs.blocks import Block
from bellscope.runs.record import Record
from bellscope.runs.sequences import circuit_of

LANGUAGES = {"qasm2": "qasm", "qasm3": "qasm3", "stim": "stim"}


def pending_circuits(record: Record, subject: subjects.Subject | None) -> list[PendingCircuit]:
    """The circuits of the last round that wait for shots, in the order in which to run them."""
    if not record.rounds:
        return []
    slot = Gate(SLOT, tuple(range(record.setup.qubits)), (1.0,) * record.setup.traits.timed)
    index, round_, missing = len(record.rounds) - 1, record.rounds[-1], record.missing()

    @cache
    def forms_of(block: int) -> BlockForms:
        shape = round_.blocks[block]
        return BlockForms(shape, subjects.circuit_at(subject, shape.time), slot)

    numbers, circuits = round_.order[missing[round_.order] > 0], []
    blocks = np.searchsorted(round_.starts, numbers, side="right") - 1
    columns = numbers, blocks, numbers - round_.starts[blocks], missing[numbers]
    for number, block, row, shots in np.column_stack(columns).tolist():
        name, shape, forms = record.circuit_id(index, number), round_.blocks[block], forms_of(block)
        queries = shots * shape.queries_per_shot
        circuits.append(
            PendingCircuit(name, shots, queries, shape, row, forms.subject, slot, forms)
        )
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
    _shared: BlockForms | None = field(default=None, repr=False, compare=False)
    """With the other circuits of its block."""

    @property
    def input(self) -> str | None:
        """Each qubit's first state: `0`, `1`, `+`, `-`, or `r`, `l` for Y = +1, -1."""
        return self._recipe.input

    @property
    def time(self) -> float | None:
        """How long a Hamiltonian acts in each call: 0 if never called, None for other subjects."""
        return (self._block.time if self.depth else 0.0) if self._slot.params else None

    @property
    def depth(self) -> int:
        """How many times in a row the subject is called. Most calibrations have 0."""
        return self._forms.depth

    @property
    def twirl(self) -> tuple[str, ...] | None:
        """`depth` + 1 Pauli strings to apply. The run undoes them on the bits that it is given."""
        return self._recipe.twirl

    @property
    def basis(self) -> str | None:
        """`X`, `Y` or `Z` for each qubit. Bit 0 means the eigenvalue +1."""
        return self._recipe.basis

    def to_qasm2(self) -> str:
        """OpenQASM 2. A subject that is unknown, or that holds noise, is left opaque."""
        return self._forms.qasm2(self._row)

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
        refresh_file(path, text)
        return path

    @property
    def _forms(self) -> BlockForms:
        return self._shared or BlockForms(self._block, self._subject, self._slot)

    @cached_property
    def _recipe(self) -> Recipe:
        return self._forms.recipe(self._row)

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
