"""Read the circuit that prepares a state or applies a channel, in whatever form it comes."""

import os
import re
from pathlib import Path
from typing import Literal

import numpy as np
import stim

from bellscope.circuits.gates import Circuit
from bellscope.errors import InputError, located
from bellscope.formats.channels import gate_of_matrices
from bellscope.formats.circuit_builder import checked
from bellscope.formats.circuit_stim import read_stim_circuit, read_stim_text, read_tableau

MAX_CHARACTERS = 1 << 25

_QASM = re.compile(r"^[ \t]*(?:(?:OPENQASM|include|qreg|qubit)\b|/[/*])", re.MULTILINE)
_FORMS = "OpenQASM 2 or 3 or Stim as a path or text, or a Qiskit, Stim or Cirq circuit"


def read_subject(source: object, kind: Literal["state", "channel"]) -> Circuit:
    """The subject's gates, with definitions expanded and final measurements dropped."""
    if isinstance(source, os.PathLike) or (isinstance(source, str) and _names_file(source)):
        with located(source):
            return _with_qubits(_read_text(_text_of(Path(source))))
    if isinstance(source, str):
        return _with_qubits(_read_text(source.removeprefix("\ufeff")))
    circuit = _read_object(source, kind)
    if circuit is None:
        matrices = ", a unitary matrix, a list of Kraus matrices or a channel object"
        raise InputError(
            f"a {kind} cannot be read from {type(source).__name__}. Give {_FORMS}"
            f"{matrices if kind == 'channel' else ''}"
        )
    return _with_qubits(circuit)


def _with_qubits(circuit: Circuit) -> Circuit:
    if circuit.qubits < 1:
        raise InputError("the circuit has no qubits. Declare a register, or apply a gate")
    return circuit


def _names_file(text: str) -> bool:
    """One line is a circuit only if it ends like a statement, or begins like one of Stim's."""
    if "\n" in text or not text.strip():
        return False
    if os.path.exists(text):  # noqa: PTH110 (Path.exists raises on a name that is too long)
        return True
    if ";" in text:
        return False
    return bool(re.search(r"\.[A-Za-z]\w*$|[/\\]", text)) or not re.search(r"\s.*\d", text)


def _text_of(path: Path) -> str:
    try:
        with path.open(encoding="utf-8-sig") as file:
            return file.read(MAX_CHARACTERS + 1)
    except OSError as error:
        raise InputError(f"{error.strerror}. Give {_FORMS}") from None
    except ValueError:
        raise InputError("this is not UTF-8 text. Save OpenQASM or Stim as UTF-8") from None


def _read_text(text: str) -> Circuit:
    if not text.strip():
        raise InputError(f"the circuit is empty. Give {_FORMS}")
    if len(text) > MAX_CHARACTERS:
        raise InputError(
            f"the text is longer than the limit of {MAX_CHARACTERS:,} characters. Shorten it, or "
            "plan with --qubits and fill in the subject"
        )
    if "\0" in text:
        raise InputError("this is not UTF-8 text. Save OpenQASM or Stim as UTF-8")
    if not _QASM.search(text):
        return read_stim_text(text)
    from bellscope.formats.qasm_reading import read_qasm

    return read_qasm(text)


def _read_object(source: object, kind: str) -> Circuit | None:
    if isinstance(source, Circuit):
        return checked(source)
    if isinstance(source, stim.Circuit):
        return read_stim_circuit(source)
    # The classes' homes tell which SDK to ask, without importing one that is not in use.
    homes = {str(base.__module__).partition(".")[0] for base in type(source).__mro__}
    if "cirq" in homes:
        from bellscope.formats.circuit_cirq import read_cirq

        return read_cirq(source)
    if homes & {"qiskit", "qiskit_aer"}:
        from qiskit import QuantumCircuit

        from bellscope.formats.circuit_qiskit import read_qiskit_channel, read_qiskit_circuit

        if isinstance(source, QuantumCircuit):
            return read_qiskit_circuit(source)
        return read_qiskit_channel(source) if kind == "channel" else None
    if kind == "channel" and isinstance(source, stim.Tableau):
        return read_tableau(source)
    if kind == "channel" and isinstance(source, list | tuple | np.ndarray):
        gate = gate_of_matrices(source)
        return Circuit(len(gate.qubits), (gate,))
    return None
