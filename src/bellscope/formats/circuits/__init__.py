"""Read a state or a channel as a circuit, in whatever form it comes."""

import io
import os
import re
from pathlib import Path
from typing import Any

import numpy as np

from bellscope.circuits.gates import Circuit
from bellscope.circuits.states import GivenState
from bellscope.errors import InputError, located
from bellscope.formats.circuits.builder import checked
from bellscope.formats.circuits.channels import gate_of_matrices
from bellscope.formats.circuits.state_arrays import read_qiskit_state, read_state_array
from bellscope.formats.circuits.stim import read_stim_circuit, read_stim_text, read_tableau
from bellscope.formats.sources import NPY_MAGIC, exists, is_a, load
from bellscope.runs.setup import KINDS, Kind

MAX_CHARACTERS = 1 << 25  # Chosen by hand, to bound the time that the parsers take.

_QASM = re.compile(r"^[ \t]*(?:(?:OPENQASM|include|qreg|qubit)\b|/[/*])", re.MULTILINE)
_FORMS = "OpenQASM 2 or 3 or Stim as a path or text, a .npy file, a Qiskit, Stim or Cirq circuit"
_ARRAYS = {
    "state": "a state vector or a density matrix",
    "channel": "a unitary matrix, a list of Kraus matrices or a channel object",
}
_NOT_TEXT = "this is not UTF-8 text. Save OpenQASM or Stim as UTF-8, and an array with numpy.save"


def read_subject(source: object, kind: Kind) -> Circuit:
    """The subject's gates, with definitions expanded and final measurements dropped."""
    if isinstance(source, os.PathLike) or (isinstance(source, str) and _names_file(source)):
        with located(source):
            return _read(_content_of(Path(source)), kind)
    return _read(source.removeprefix("\ufeff") if isinstance(source, str) else source, kind)


def _read(source: object, kind: Kind) -> Circuit:
    circuit = _read_text(source) if isinstance(source, str) else _read_object(source, kind)
    if circuit is None:
        raise InputError(
            f"a {kind} cannot be read from {type(source).__name__}. Give {_FORMS}, {_ARRAYS[kind]}"
        )
    if circuit.qubits < 1:
        raise InputError("the circuit has no qubits. Declare a register, or apply a gate")
    return circuit


def _names_file(text: str) -> bool:
    """One line is a circuit only if it ends like a statement, or begins like one of Stim's."""
    if "\n" in text or not text.strip():
        return False
    if exists(text):
        return True
    if ";" in text:
        return False
    return bool(re.search(r"\.[A-Za-z]\w*$|[/\\]", text)) or not re.search(r"\s.*\d", text)


def _content_of(path: Path) -> object:
    """A file's array, or else its text, cut off just past the limit."""
    try:
        with path.open("rb") as file:
            if not file.peek().startswith(NPY_MAGIC):
                with io.TextIOWrapper(file, encoding="utf-8-sig") as text:
                    return text.read(MAX_CHARACTERS + 1)
    except OSError as error:
        raise InputError(f"{error.strerror}. Give {_FORMS}") from None
    except ValueError:
        raise InputError(_NOT_TEXT) from None
    return load(path)


def _read_text(text: str) -> Circuit:
    if not text.strip():
        raise InputError(f"the circuit is empty. Give {_FORMS}")
    if len(text) > MAX_CHARACTERS:
        raise InputError(
            f"the text is longer than the limit of {MAX_CHARACTERS:,} characters. Shorten it, or "
            "plan with --qubits and fill in the subject"
        )
    if "\0" in text:
        raise InputError(_NOT_TEXT)
    if not _QASM.search(text):
        return read_stim_text(text)
    from bellscope.formats.circuits.qasm.reading import read_qasm

    return read_qasm(text)


def _read_object(source: Any, kind: Kind) -> Circuit | None:
    if isinstance(source, GivenState):
        return None if KINDS[kind].choi else source
    if isinstance(source, Circuit):
        return checked(source)
    if is_a(source, "stim", "Circuit"):
        return read_stim_circuit(source)
    if is_a(source, "cirq"):
        from bellscope.formats.circuits.cirq import read_cirq

        return read_cirq(source)
    if is_a(source, "qiskit") or is_a(source, "qiskit_aer"):
        return _read_qiskit(source, kind)
    if KINDS[kind].choi and is_a(source, "stim", "Tableau"):
        return read_tableau(source)
    if not isinstance(source, list | tuple | np.ndarray):
        return None
    if not KINDS[kind].choi:
        return read_state_array(source)
    gate = gate_of_matrices(source)
    return Circuit(len(gate.qubits), (gate,))


def _read_qiskit(source: Any, kind: Kind) -> Circuit | None:
    from bellscope.formats.circuits.qiskit.reading import read_qiskit_channel, read_qiskit_circuit

    if is_a(source, "qiskit", "QuantumCircuit"):
        return read_qiskit_circuit(source, is_state=not KINDS[kind].choi)
    if KINDS[kind].choi:
        return read_qiskit_channel(source)
    if is_a(source, "qiskit", "StabilizerState"):
        return read_qiskit_channel(source.clifford)
    if is_a(source, "qiskit", "Statevector", "DensityMatrix"):
        return read_qiskit_state(source)
    return None
