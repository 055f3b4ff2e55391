"""Parse OpenQASM 2 and 3 with Qiskit, supplying the gates that each vendor takes for granted."""

import contextlib
import dataclasses
import io
import re
from typing import Any

import numpy as np
from qiskit import qasm2
from qiskit.circuit import library
from qiskit.exceptions import QiskitError

from bellscope.circuits.gates import Gate
from bellscope.circuits.library import LIBRARY, QISKIT_NAMES, product
from bellscope.errors import InputError
from bellscope.formats.circuits.qasm.writing import QELIB1, definition, library_definition

INCLUDES = ("qelib1.inc", "stdgates.inc", "hqslib1.inc", "hqslib1_dev.inc")

_DECLARED = re.compile(
    r"\b(?:gate|opaque|qreg|creg|(?:qu)?bit\s*\[\s*\d+\s*\]|(?:qu)?bit\b)\s*(\w+)"
)
_STDGATES = {"p", "x", "y", "z", "h", "s", "sdg", "t", "tdg", "sx", "rx", "ry", "rz", "cx", "cy"}
_STDGATES |= {"cz", "cp", "crx", "cry", "crz", "ch", "swap", "ccx", "cswap", "cu", "id"}
_STDGATES |= {"u1", "u2", "u3", "CX", "phase", "cphase"}
_FROM_BRAKET = {"si": "sdg", "ti": "tdg", "v": "sx", "prx": "r", "phaseshift": "p"}
_FROM_BRAKET |= {"cnot": "cx", "ccnot": "ccx", "cv": "csx", "cphaseshift": "cp", "iswap": "iswap"}
_FROM_BRAKET |= {"xx": "rxx", "yy": "ryy", "zz": "rzz"}
_XX, _YY = LIBRARY["rxx"].body, LIBRARY["ryy"].body
# Qubits, parameters and body. The phases are exact, because `ctrl @` shows them.
_BODIES = {
    "sxdg": (1, 0, "inv @ sx q0;"),
    "i": (1, 0, "id_ q0;"),
    "vi": (1, 0, "inv @ sx q0;"),
    "gpi": (1, 1, "u3(pi,p0,pi-p0) q0;"),
    "gpi2": (1, 1, "u3(pi/2,p0-pi/2,pi/2-p0) q0;"),
    "ecr": (2, 0, f"gphase(-pi/4); {LIBRARY['ecr'].body}"),
    "xy": (2, 1, f"{_XX} {_YY}".replace("p0", "-p0/2")),
    "ms": (2, 3, f"rz(-p0) q0; rz(-p1) q1; {_XX.replace('p0', 'p2')} rz(p0) q0; rz(p1) q1;"),
    "pswap": (2, 1, "swap q0,q1; cx q0,q1; p(p0) q1; cx q0,q1;"),
    "cphaseshift00": (2, 1, "x q0; x q1; cp(p0) q0,q1; x q0; x q1;"),
    "cphaseshift01": (2, 1, "x q0; cp(p0) q0,q1; x q0;"),
    "cphaseshift10": (2, 1, "x q1; cp(p0) q0,q1; x q1;"),
}
_SUPPLIED = {*_FROM_BRAKET, *_BODIES}

_QUANTINUUM_INCLUDE = re.compile(r"hqslib1(?:_dev)?\.inc")
# Quantinuum's include defines these as other gates than Qiskit and pytket mean by their names.
_QUANTINUUM_DISPUTED = re.compile(r"\b(?:cu3|c3sqrtx)\b")


def _rxxyyzz(*angles: float) -> Any:
    if not np.isfinite(angles).all():
        raise InputError("Rxxyyzz has a parameter that is not finite")
    names = ("rxx", "ryy", "rzz")
    gates = [Gate(name, (0, 1), (angle,)) for name, angle in zip(names, angles, strict=True)]
    return library.UnitaryGate(product(gates, 2))


# Parameters, qubits and constructor.
_QUANTINUUM = {
    "U1q": (2, 1, library.RGate),
    "Rz": (1, 1, library.RZGate),
    "ZZ": (0, 2, lambda: library.RZZGate(np.pi / 2)),
    "RZZ": (1, 2, library.RZZGate),
    "Rxxyyzz": (3, 2, _rxxyyzz),
}


def parse_2(code: str) -> Any:
    # Qiskit would put its own gate in place of one that the file defines under the same name.
    declared = set(_DECLARED.findall(code))
    standard = library.get_standard_gate_name_mapping()
    known = {
        name: qasm2.CustomInstruction(name, entry.params, entry.qubits, standard[name].base_class)
        for name, entry in LIBRARY.items()
        if name in QISKIT_NAMES
    }
    known |= {gate.name: gate for gate in qasm2.LEGACY_CUSTOM_INSTRUCTIONS if gate.name != "delay"}
    if _QUANTINUUM_INCLUDE.search(code):
        code = _without_quantinuum_names(code)
        for name, signature in _QUANTINUUM.items():
            known[f"hqs_{name}"] = qasm2.CustomInstruction(f"hqs_{name}", *signature)
    included = "qelib1.inc" in code
    custom = [
        dataclasses.replace(gate, builtin=not (included and name in QELIB1))
        for name, gate in known.items()
        if name not in declared
    ]
    try:
        return qasm2.loads(
            code,
            include_path=(),
            custom_instructions=custom,
            custom_classical=qasm2.LEGACY_CUSTOM_CLASSICAL,
        )
    except (QiskitError, RecursionError, ValueError) as error:
        raise _syntax_error(getattr(error, "message", str(error)), 2) from None


def _without_quantinuum_names(code: str) -> str:
    """The rest of hqslib1.inc is Qiskit's library. Qiskit's parser wants names in lower case."""
    if disputed := _QUANTINUUM_DISPUTED.search(code):
        raise InputError(
            f"hqslib1.inc defines {disputed[0]} otherwise than Qiskit and pytket do, so it is "
            "ambiguous. Write it with other gates"
        )
    code = _QUANTINUUM_INCLUDE.sub("qelib1.inc", code)
    return re.sub(rf"\b(?:{'|'.join(_QUANTINUUM)})\b", r"hqs_\g<0>", code)


def parse_3(code: str) -> Any:
    import openqasm3
    import qiskit_qasm3_import

    from bellscope.formats.circuits.qasm.arithmetic import resolve_arithmetic

    try:
        # The lexer prints its complaints as well as raising them.
        with contextlib.redirect_stderr(io.StringIO()):
            program = openqasm3.parse(_with_missing_gates(code))
        resolve_arithmetic(program)
        return qiskit_qasm3_import.convert(program)
    except InputError:
        raise
    except Exception as error:  # The importer passes on whatever its evaluation of the text raises.
        cause = next(iter(getattr(error.__cause__, "args", ())), None)
        message = getattr(error, "message", str(error)) or "this is not valid"
        if token := getattr(cause, "offendingToken", None):
            message = f"{token.line},0: unexpected {token.text!r}"
        raise _syntax_error(message, 3) from None


def _with_missing_gates(code: str) -> str:
    """Supply the include and the gates that Braket and Cirq leave undefined, on the same line."""
    header = re.match(r"\s*OPENQASM[^;]*;|", code)
    split = header.end() if header else 0
    head, rest = code[:split], code[split:]
    declared = set(_DECLARED.findall(rest))
    rest, includes = re.subn(r"include\s*[\"']stdgates\.inc[\"'] *;", "", rest)
    # The importer would turn id into u, which a device does not treat as an idle step.
    renamed = {"id"} | (set() if includes else declared & _STDGATES)
    rest = re.sub(r"\w+", lambda word: word[0] + "_" * (word[0] in renamed), rest)
    called = set(re.findall(r"(?:^|[;{}@])\s*(\w+)", rest)) - declared
    supplied = [_supplied_definition(name) for name in sorted(called) if name in _SUPPLIED]
    if declared.isdisjoint({"id", "id_"}):
        supplied.insert(0, definition("id_", 1, 0, "id q0;"))
    return f'{head}include "stdgates.inc"; {" ".join(supplied)} {rest}'


def _supplied_definition(name: str) -> str:
    if name in _BODIES:
        return definition(name, *_BODIES[name])
    ours = _FROM_BRAKET[name]
    entry = LIBRARY[ours]
    call = library_definition(ours).removeprefix("gate ").partition(" {")[0]
    if ours in _STDGATES:
        return definition(name, entry.qubits, entry.params, f"{call};")
    # The suffix leaves the plain name to the file, and the gate is still known for what it is.
    inner = definition(f"{ours}__", entry.qubits, entry.params, entry.body)
    call = call.replace(ours, f"{ours}__", 1)
    return f"{inner} {definition(name, entry.qubits, entry.params, f'{call};')}"


def _syntax_error(message: str, version: int) -> InputError:
    place = re.match(r"(?:<input>:|L)?(\d+)(?:,|:C)\d+: ", message)
    reason = message[place.end() if place else 0 :].strip().rstrip(".")[:200]
    line = f"line {place[1]}: " if place else ""
    return InputError(f"{line}{reason}. Correct the OpenQASM {version} at or just before this line")
