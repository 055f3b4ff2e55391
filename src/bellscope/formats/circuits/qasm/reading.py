"""Read OpenQASM 2 and 3 with Qiskit's parsers, adding limits and the line of each fault."""

import bisect
import re
from collections.abc import Iterator
from typing import NamedTuple

from bellscope.circuits.gates import Circuit
from bellscope.errors import InputError, located
from bellscope.formats.circuits.builder import check_gates, check_nesting, check_qubits
from bellscope.formats.circuits.qasm.dialects import INCLUDES, parse_2, parse_3
from bellscope.formats.circuits.qiskit.reading import read_qiskit_circuit
from bellscope.formats.circuits.renumbering import numbers_clash
from bellscope.formats.sources import shown

MAX_BITS = 100_000  # Chosen by hand: far more than a subject measures, and little memory.

_COMMENT = re.compile(
    r"//[^\n]*|/\*(?P<inside>.*?)(?P<closed>\*/|\Z)"
    r"|(?:#|\b)pragma[ \t]+braket[ \t]+(?:result[^\n]*|verbatim\b)",
    re.DOTALL,
)
_CIRQ_QUBITS = re.compile(r"^// Qubits: \[(q\(-?\d{1,18}\)(?:, q\(-?\d{1,18}\))*)\]", re.MULTILINE)
_VERSION_3 = re.compile(r"\bOPENQASM\s+3|stdgates\.inc|^[ \t]*qubit\b", re.MULTILINE)
_REGISTER = re.compile(r"(qreg|creg|qubit|bit)\b\s*(\w*)\s*(?:\[([^\]]*)\])?\s*(\w*)")
_UNINDEXED = re.compile(r"\b(\w+)\b(?!\s*\[[^:\]]*\])")


class _Statement(NamedTuple):
    line: int
    text: str
    end: int


def read_qasm(text: str) -> Circuit:
    """Read either version. Comments are blanked first, with every line kept in its place."""
    _check_cirq_numbers(text)
    code = _COMMENT.sub(_blank, text)
    statements = list(_statements(code))
    _check_limits(statements)
    parse = parse_3 if _VERSION_3.search(code) else parse_2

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


def _blank(comment: re.Match[str]) -> str:
    # A comment that was left open ends with the next one, and swallows the statements between.
    if comment["closed"] == "" or "/*" in (comment["inside"] or "").partition(";")[2]:
        raise InputError(
            f"line {_line_of(comment)}: this /* is not closed, which hides the gates after it. "
            "End the comment with */"
        )
    return " " + "\n" * comment[0].count("\n")


def _check_cirq_numbers(text: str) -> None:
    """Cirq renumbers the qubits that it writes, and lists their own numbers in a comment."""
    listed = _CIRQ_QUBITS.search(text)
    if listed and numbers_clash(numbers := [int(k) for k in re.findall(r"-?\d+", listed[1])]):
        raise InputError(
            f"line {_line_of(listed)}: Cirq wrote the line qubits {shown(numbers)} as 0, 1, ..., "
            "so Paulis could be meant for either numbering. For Cirq's, write the file with "
            "qubit_order=cirq.LineQubit.range(n); for the file's, delete this comment"
        )


def _line_of(match: re.Match[str]) -> int:
    return match.string.count("\n", 0, match.start()) + 1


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
                size = defined[2].count(";") + sum(sizes[word] - 1 for word in called)
                sizes[defined[1]] = max(size, 1)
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
    if name not in INCLUDES:
        raise InputError(
            f"only {', '.join(INCLUDES)} can be included, not {name}. Paste in the "
            "definitions that the circuit uses"
        )


def _register_size(text: str) -> int:
    if not re.fullmatch(r"\s*[0-9]{1,18}\s*", text):
        raise InputError(f"{text[:30]} is not a usable register size. Write a small whole number")
    return int(text)
