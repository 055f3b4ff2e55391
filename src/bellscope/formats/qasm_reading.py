"""Read OpenQASM 2 and 3 with Qiskit's parsers, adding limits and the line of each fault."""

import bisect
import contextlib
import dataclasses
import io
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from qiskit import qasm2
from qiskit.circuit.library import get_standard_gate_name_mapping
from qiskit.exceptions import QiskitError

from bellscope.circuits.gates import Circuit
from bellscope.circuits.library import LIBRARY, QISKIT_NAMES
from bellscope.errors import InputError, located
from bellscope.formats.circuit_builder import check_gates, check_nesting, check_qubits
from bellscope.formats.circuit_qiskit import read_qiskit_circuit
from bellscope.formats.qasm_writing import QELIB1, TO_BRAKET, definition, library_definition

MAX_BITS = 100_000

_COMMENT = re.compile(r"//[^\n]*|/\*.*?(?:\*/|\Z)|#pragma braket result[^\n]*", re.DOTALL)
_VERSION_3 = re.compile(r"\bOPENQASM\s+3|stdgates\.inc|^[ \t]*qubit\b", re.MULTILINE)
_DECLARED = re.compile(
    r"\b(?:gate|opaque|qreg|creg|(?:qu)?bit\s*\[\s*\d+\s*\]|(?:qu)?bit\b)\s*(\w+)"
)
_REGISTER = re.compile(r"(qreg|creg|qubit|bit)\b\s*(\w*)\s*(?:\[([^\]]*)\])?\s*(\w*)")
_UNINDEXED = re.compile(r"\b(\w+)\b(?!\s*\[[^:\]]*\])")
_STDGATES = {"p", "x", "y", "z", "h", "s", "sdg", "t", "tdg", "sx", "rx", "ry", "rz", "cx", "cy"}
_STDGATES |= {"cz", "cp", "crx", "cry", "crz", "ch", "swap", "ccx", "cswap", "cu", "id"}
_STDGATES |= {"u1", "u2", "u3", "CX", "phase", "cphase"}
_FROM_BRAKET = {theirs: ours for ours, theirs in TO_BRAKET.items()}
_XX, _YY = LIBRARY["rxx"].body, LIBRARY["ryy"].body
# Qubits, parameters and body. The phases are exact, because `ctrl @` shows them.
_BRAKET_ONLY = {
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
_BRAKET_NAMES = {*_FROM_BRAKET, *_BRAKET_ONLY} - _STDGATES - {"U"}


class _Statement(NamedTuple):
    line: int
    text: str
    end: int


def read_qasm(text: str) -> Circuit:
    """Read either version. Comments are blanked first, with every line kept in its place."""
    code = _COMMENT.sub(lambda comment: " " + "\n" * comment[0].count("\n"), text)
    statements = list(_statements(code))
    _check_limits(statements)
    parse = _parse_3 if _VERSION_3.search(code) else _parse_2

    def fault(statement: _Statement) -> InputError | None:
        try:
            read_qiskit_circuit(parse(code[: statement.end]), name_places=False)
        except InputError as error:
            return error
        return None

    try:
        return read_qiskit_circuit(parse(code), name_places=False)
    except InputError as error:
        if str(error).startswith("line "):
            raise
        # A Qiskit circuit remembers no lines, so look for the shortest beginning that fails.
        place = bisect.bisect_left(statements[:-1], True, key=lambda last: bool(fault(last)))
        first = statements[place]
        message = f"line {first.line}: {fault(first) or error}"
        lines = [s.line for s in statements[:place] if re.search(r"\bmeasure\b", s.text)]
        if lines and "after it is measured" in message:
            message += f". The first measurement is on line {lines[0]}"
        raise InputError(message) from None


def _statements(code: str) -> Iterator[_Statement]:
    """The outermost statements, of which a definition with its body is one."""
    start, line, depth = 0, 1, 0
    for mark in re.finditer(r"[;{]|\}(?!\s*(?:else\b|[{\]]))|(\})|\Z", code):
        depth += (mark[0] == "{") - (mark[0] == "}")
        if (depth > 0 or mark[1]) and mark[0]:
            continue
        piece = code[start : mark.end()]
        if text := piece.lstrip():
            yield _Statement(line + piece.count("\n", 0, len(piece) - len(text)), text, mark.end())
        start, line = mark.end(), line + piece.count("\n")


def _check_limits(statements: list[_Statement]) -> None:
    """Count before parsing, because a few lines can stand for billions of qubits or gates."""
    sizes: dict[str, int] = {}
    depths: dict[str, int] = {}
    widths: dict[str, int] = {}
    qubits = bits = gates = 0
    for line, text, _ in statements:
        with located(f"line {line}"):
            # Qiskit's parser panics on an integer that overflows.
            if re.search(r"(?:\[|OPENQASM\s[\d.]*?)\s*\d{19}", text):
                raise InputError("a whole number is too large. Correct it")
            if included := re.match(r"include\s*[\"']([^\"']*)", text):
                _check_include(included[1])
            elif register := _REGISTER.match(text):
                size = _register_size(register[3] or "1")
                if register[1] in ("qreg", "qubit"):
                    widths[register[2] or register[4]] = size
                    qubits += size
                    check_qubits(qubits)
                elif (bits := bits + size) > MAX_BITS:
                    raise InputError(f"more than {MAX_BITS:,} bits are declared. Declare fewer")
            elif defined := re.match(r"gate\s+(\w+)[^{]*\{(.*)", text, re.DOTALL):
                called = [word for word in re.findall(r"\w+", defined[2]) if word in sizes]
                sizes[defined[1]] = defined[2].count(";") + sum(sizes[word] - 1 for word in called)
                sizes[defined[1]] = max(sizes[defined[1]], 1)
                depths[defined[1]] = 1 + max((depths[word] for word in called), default=0)
                check_nesting(depths[defined[1]])
            elif not text.startswith(("barrier", "measure", "OPENQASM")):
                for number in re.findall(r"\$(\d+)", text):
                    check_qubits(_register_size(number) + 1)
                size = max((sizes.get(word, 1) for word in re.findall(r"\w+", text)), default=1)
                gates += size * max(
                    (widths.get(word, 1) for word in _UNINDEXED.findall(text)), default=1
                )
                check_gates(gates)


def _check_include(name: str) -> None:
    if name not in ("qelib1.inc", "stdgates.inc"):
        raise InputError(
            f"only qelib1.inc and stdgates.inc can be included, not {name}. Paste in the "
            "definitions that the circuit uses"
        )


def _register_size(text: str) -> int:
    if not re.fullmatch(r"\s*[0-9]{1,18}\s*", text):
        raise InputError(f"{text[:30]} is not a usable register size. Write a small whole number")
    return int(text)


def _parse_2(code: str) -> Any:
    # Qiskit would put its own gate in place of one that the file defines under the same name.
    declared = set(_DECLARED.findall(code))
    standard = get_standard_gate_name_mapping()
    known = {
        name: qasm2.CustomInstruction(name, entry.params, entry.qubits, standard[name].base_class)
        for name, entry in LIBRARY.items()
        if name in QISKIT_NAMES
    }
    known |= {gate.name: gate for gate in qasm2.LEGACY_CUSTOM_INSTRUCTIONS if gate.name != "delay"}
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
    except (QiskitError, RecursionError) as error:
        raise _syntax_error(getattr(error, "message", str(error)), 2) from None


def _parse_3(code: str) -> Any:
    import qiskit_qasm3_import

    try:
        # The lexer prints its complaints as well as raising them.
        with contextlib.redirect_stderr(io.StringIO()):
            return qiskit_qasm3_import.parse(_with_missing_gates(code))
    except Exception as error:  # The importer passes on whatever its evaluation of the text raises.
        cause = next(iter(getattr(error.__cause__, "args", ())), None)
        message = getattr(error, "message", str(error)) or "this is not valid"
        if token := getattr(cause, "offendingToken", None):
            message = f"{token.line},0: unexpected {token.text!r}"
        raise _syntax_error(message, 3) from None


def _with_missing_gates(code: str) -> str:
    """Supply the include and the gates that Braket takes for granted, without adding a line."""
    header = re.match(r"\s*OPENQASM[^;]*;|", code)
    split = header.end() if header else 0
    head, rest = code[:split], code[split:]
    declared = set(_DECLARED.findall(rest))
    rest, includes = re.subn(r"include\s*[\"']stdgates\.inc[\"'] *;", "", rest)
    # The importer would turn id into u, which a device does not treat as an idle step.
    renamed = {"id"} | (set() if includes else declared & _STDGATES)
    rest = re.sub(r"\w+", lambda word: word[0] + "_" * (word[0] in renamed), rest)
    called = set(re.findall(r"(?:^|[;{}@])\s*(\w+)", rest)) - declared
    supplied = [_braket_definition(name) for name in sorted(called) if name in _BRAKET_NAMES]
    if declared.isdisjoint({"id", "id_"}):
        supplied.insert(0, definition("id_", 1, 0, "id q0;"))
    return f'{head}include "stdgates.inc"; {" ".join(supplied)} {rest}'


def _braket_definition(name: str) -> str:
    if name in _BRAKET_ONLY:
        return definition(name, *_BRAKET_ONLY[name])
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
