"""Write circuits as OpenQASM 2 for Qiskit, and as OpenQASM 3 for Braket."""

import re
from collections.abc import Iterable
from functools import lru_cache

from bellscope.circuits.gates import SLOT, Circuit, Gate
from bellscope.circuits.library import DELAY_UNITS, LIBRARY, matrix_of
from bellscope.circuits.noise import NOISE, kraus_operators
from bellscope.circuits.stim_spelling import describe
from bellscope.circuits.synthesis import synthesize
from bellscope.errors import InputError

QELIB1 = {"id", "x", "y", "z", "h", "s", "sdg", "t", "tdg", "rx", "ry", "rz", "u1", "u2", "u3"}
QELIB1 |= {"cx", "cy", "cz", "ch", "crz", "cu1", "cu3", "ccx"}

TO_BRAKET = {
    **{name: name for name in ("x", "y", "z", "h", "s", "t", "rx", "ry", "rz", "cy", "cz")},
    **{name: name for name in ("swap", "iswap", "cswap")},
    **{"id": "i", "sdg": "si", "tdg": "ti", "sx": "v", "sxdg": "vi", "u3": "U", "u": "U"},
    **{"u1": "phaseshift", "p": "phaseshift", "cu1": "cphaseshift", "cp": "cphaseshift"},
    **{"r": "prx", "cx": "cnot", "csx": "cv", "ccx": "ccnot"},
    **{"rxx": "xx", "ryy": "yy", "rzz": "zz"},
}


def can_write(subject: Circuit) -> bool:
    """Whether OpenQASM 2 can express the subject: it has no words for noise."""
    return not any(gate.name in NOISE for gate in subject.gates)


def to_qasm2(circuit: Circuit, *, declare: Gate | None = None) -> str:
    """Text that `qiskit.qasm2.load` accepts by default. Wire k is measured into bit k.

    `declare` is a slot to declare even if the circuit does not use it.
    """
    declarations = {} if declare is None else {slot_name(declare): _opaque_slot(declare)}
    matrices: dict[tuple[float, ...], str] = {}
    wires = [f"q[{k}]" for k in range(circuit.qubits)]
    lines = []
    for gate in circuit.gates:
        name, qubits, params = gate
        if name in QELIB1 or name in ("barrier", "reset"):
            pass
        elif name in LIBRARY:
            declarations[name] = library_definition(name)
        elif name == SLOT:
            name = slot_name(gate)
            declarations[name] = _opaque_slot(gate)
        elif name == "delay":
            name, params = delay_name(DELAY_UNITS[int(params[1])]), params[:1]
            declarations[name] = f"opaque {name}(t) q0;"
        elif name == "unitary":
            name = matrices.setdefault(params, f"unitary{len(matrices)}")
            declarations[name] = definition(name, len(qubits), 0, _body(len(qubits), params))
            params = ()
        else:
            raise InputError(
                f"OpenQASM 2 cannot express {describe(gate)}. Leave the subject's slot "
                "unfilled, or take the circuit as a Qiskit, Cirq or Stim object"
            )
        lines.append(_call(name, params, [wires[k] for k in qubits]))
    head = ["OPENQASM 2.0;", 'include "qelib1.inc";', *declarations.values()]
    registers = [f"qreg q[{circuit.qubits}];", f"creg c[{circuit.qubits}];"]
    readout = [f"measure q[{k}] -> c[{k}];" for k in range(circuit.qubits)]
    return "\n".join([*head, *registers, *lines, *readout, ""])


def to_qasm3(circuit: Circuit) -> str:
    """Text in Braket's dialect, which has no include file. Wire k is measured into bit k."""
    declarations = {}
    lines = []
    for gate in circuit.gates:
        name, qubits, params = gate
        wires = [f"q[{k}]" for k in qubits]
        if name in TO_BRAKET or name in ("barrier", "reset"):
            lines.append(_call(TO_BRAKET.get(name, name), params, wires))
        elif name in LIBRARY:
            # The suffix keeps clear of the names that Braket or stdgates.inc define.
            declarations[name] = _in_braket_words(library_definition(name), name)
            lines.append(_call(f"{name}_", params, wires))
        elif name == "delay":
            lines.append(f"delay[{_duration(*params)}] {wires[0]};")
        elif name == "unitary":
            steps = synthesize(matrix_of(gate), qubits)
            lines += [_call(TO_BRAKET[n], p, [f"q[{k}]" for k in on]) for n, on, p in steps]
        elif name in NOISE and len(qubits) <= 2:
            lines.append(f"#pragma braket noise kraus({_kraus_text(gate)}) {', '.join(wires)}")
        elif name == SLOT:
            raise InputError(
                "OpenQASM 3 has no opaque gates, so it needs the subject. Give the subject's "
                "circuit, or use OpenQASM 2"
            )
        else:
            raise InputError(
                f"Braket's OpenQASM 3 cannot express {describe(gate)}: it takes noise on at "
                "most 2 qubits. Take the circuit as a Qiskit or Cirq object"
            )
    size = circuit.qubits
    head = ["OPENQASM 3.0;", *declarations.values(), f"bit[{size}] c;", f"qubit[{size}] q;"]
    # Braket renumbers the qubits that gates touch, and leaves out the others.
    touched = {k for gate in circuit.gates if gate.name in LIBRARY for k in gate.qubits}
    idle = [f"i q[{k}];" for k in range(size) if k not in touched]
    readout = [f"c[{k}] = measure q[{k}];" for k in range(size)]
    return "\n".join([*head, *idle, *lines, *readout, ""])


def slot_name(slot: Gate) -> str:
    return "evolve" if slot.params else SLOT


def delay_name(unit: str) -> str:
    """OpenQASM 2 has no units, and Qiskit takes a plain `delay` to be in dt."""
    return "delay" if unit == "dt" else f"delay_{unit}"


def definition(name: str, qubits: int, params: int, body: str) -> str:
    """A gate definition on q0, q1, ... and p0, p1, ..., valid in both versions."""
    angles = f"({_numbered('p', params)})" if params else ""
    return f"gate {name}{angles} {_numbered('q', qubits)} {{ {body} }}"


@lru_cache
def library_definition(name: str) -> str:
    entry = LIBRARY[name]
    return definition(name, entry.qubits, entry.params, entry.body)


def _numbered(letter: str, count: int) -> str:
    return ",".join(f"{letter}{k}" for k in range(count))


def _opaque_slot(slot: Gate) -> str:
    time = "(t)" if slot.params else ""
    return f"opaque {slot_name(slot)}{time} {_numbered('q', len(slot.qubits))};"


def _number(value: float) -> str:
    text = repr(float(value))
    # OpenQASM 2's grammar wants a point in every real number.
    return text if "." in text else text.replace("e", ".0e")


def _call(name: str, params: tuple[float, ...], wires: Iterable[str]) -> str:
    angles = f"({','.join(map(_number, params))})" if params else ""
    return f"{name}{angles} {','.join(wires)};"


@lru_cache(maxsize=1024)
def _body(qubits: int, entries: tuple[float, ...]) -> str:
    gate = Gate("unitary", tuple(range(qubits)), entries)
    steps = synthesize(matrix_of(gate), gate.qubits)
    return " ".join(_call(name, params, [f"q{k}" for k in on]) for name, on, params in steps)


def _in_braket_words(text: str, defined: str) -> str:
    words = TO_BRAKET | {defined: f"{defined}_"}
    return re.sub(r"\w+", lambda word: words.get(word[0], word[0]), text)


def _duration(value: float, unit_code: float) -> str:
    unit = DELAY_UNITS[int(unit_code)]
    if unit == "ps":
        value, unit = value / 1000, "ns"
    return f"{int(value) if unit == 'dt' else _number(value)}{unit}"


def _kraus_text(gate: Gate) -> str:
    def entry(value: complex) -> str:
        sign = "-" if value.imag < 0 else "+"
        return f"{_number(value.real)} {sign} {_number(abs(value.imag))}im"

    return ", ".join(
        "[" + ", ".join(f"[{', '.join(map(entry, row))}]" for row in operator) + "]"
        for operator in kraus_operators(gate).tolist()
    )
