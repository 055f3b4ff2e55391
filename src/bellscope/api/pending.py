"""Circuits that wait for shots, in each form that a lab might want."""

from __future__ import annotations

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from bellscope.circuits.gates import Circuit, Gate
from bellscope.circuits.slots import fill
from bellscope.errors import InputError
from bellscope.formats import circuit_export
from bellscope.runs import wiring
from bellscope.runs.plan import Block

LANGUAGES = {"qasm2": "qasm", "qasm3": "qasm3", "stim": "stim"}


@dataclass(frozen=True)
class PendingCircuit:
    """Run it `shots` times, and hand the result to `Run.add` under its `id`."""

    id: str
    shots: int
    queries: int
    _block: Block = field(repr=False)
    _row: int = field(repr=False)
    _subject: Circuit | None = field(repr=False)
    _slot: Gate = field(repr=False)

    def to_qasm2(self) -> str:
        """OpenQASM 2. A subject that is unknown, or that holds noise, is left opaque."""
        circuit = wiring.circuit_of(self._block, self._row)
        if self._subject is not None and circuit_export.can_write(self._subject):
            return circuit_export.to_qasm2(fill(circuit, self._subject))
        return circuit_export.to_qasm2(circuit, declare=self._slot)

    def to_qasm3(self) -> str:
        """OpenQASM 3 in the dialect that Amazon Braket runs."""
        return circuit_export.to_qasm3(self._filled())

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

    def write(self, folder: Path, language: str = "qasm2") -> Path:
        """Save as a file named after the id, which appears whole or not at all."""
        if language not in LANGUAGES:
            raise InputError(f"unknown language {language!r}; choose from {', '.join(LANGUAGES)}")
        path = folder / f"{self.id}.{LANGUAGES[language]}"
        text = str(getattr(self, f"to_{language}")()).encode()
        if not path.is_file() or path.read_bytes() != text:
            folder.mkdir(exist_ok=True)
            draft = folder / f".{os.getpid()}.partial"
            draft.write_bytes(text)
            draft.replace(path)
        return path

    def _filled(self) -> Circuit:
        circuit = wiring.circuit_of(self._block, self._row)
        if self._subject is None and self.queries:
            raise InputError(
                "this plan has no gates for its subject, and only OpenQASM 2 can leave it opaque. "
                "Use that, or pass the subject to `pending`"
            )
        return circuit if self._subject is None else fill(circuit, self._subject)
