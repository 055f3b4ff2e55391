"""Write circuits as OpenQASM 2, with the helpers that OpenQASM 3 shares."""

from collections.abc import Iterable
from functools import lru_cache

from bellscope.circuits.gates import SLOT, Circuit, Gate, fill
from bellscope.circuits.library import DELAY_UNITS, LIBRARY, euler_angles, matrix_of
from bellscope.circuits.noise import NOISE
from bellscope.circuits.stim_spelling import describe
from bellscope.errors import InputError

QELIB1 = {"id", "x", "y", "z", "h", "s", "sdg", "t", "tdg", "rx", "ry", "rz", "u1", "u2", "u3"}
QELIB1 |= {"cx", "cy", "cz", "ch", "crz", "cu1", "cu3", "ccx"}


def can_write(subject: Circuit) -> bool:
    """Whether OpenQASM 2 can express the subject: it has no words for noise."""
    return not any(gate.name in NOISE for gate in subject.gates)


def to_qasm2(circuit: Circuit, *, declare: Gate | None = None) -> str:
    """Text that `qiskit.qasm2.load` accepts by default. Wire k is measured into bit k.

    `declare` is a slot to declare even if the circuit does not use it.
    """
    return Qasm2Writer(circuit.qubits, declare=declare).text(circuit.gates)


class Qasm2Writer:
    """Writes circuits that need the same declarations, and spells each distinct gate only once.

    Slots are filled with `subject`, if there is one.
    """

    def __init__(
        self, qubits: int, *, declare: Gate | None = None, subject: Circuit | None = None
    ) -> None:
        self._qubits, self._subject = qubits, subject
        self._declarations = {} if declare is None else {slot_name(declare): _opaque_slot(declare)}
        self._matrices: dict[tuple[float, ...], str] = {}
        self._spelled: dict[Gate, str] = {}
        self._readout = "".join(f"measure q[{k}] -> c[{k}];\n" for k in range(qubits))

    def text(self, gates: Iterable[Gate]) -> str:
        body = self._lines(gates)
        head = ["OPENQASM 2.0;", 'include "qelib1.inc";', *self._declarations.values()]
        registers = [f"qreg q[{self._qubits}];", f"creg c[{self._qubits}];"]
        return "\n".join([*head, *registers, body + self._readout])

    def _lines(self, gates: Iterable[Gate]) -> str:
        known = self._spelled
        return "".join([known.get(g) or known.setdefault(g, self._spell(g)) for g in gates])

    def _spell(self, gate: Gate) -> str:
        (name, qubits, params), declarations = gate, self._declarations
        if name == SLOT and self._subject is not None:
            return self._lines(fill(Circuit(self._qubits, (gate,)), self._subject).gates)
        if name in LIBRARY and name not in QELIB1:
            declarations[name] = library_definition(name)
        elif name == SLOT:
            name = slot_name(gate)
            declarations[name] = _opaque_slot(gate)
        elif name == "delay":
            name, params = delay_name(DELAY_UNITS[int(params[1])]), params[:1]
            declarations[name] = f"opaque {name}(t) q0;"
        elif name == "unitary":
            name = self._matrices.setdefault(params, f"unitary{len(self._matrices)}")
            declarations[name] = definition(name, len(qubits), 0, _body(len(qubits), params))
            params = ()
        elif name not in QELIB1 and name not in ("barrier", "reset"):
            raise InputError(
                f"OpenQASM 2 cannot express {describe(gate)}. Leave the subject's slot "
                "unfilled, or take the circuit as a Qiskit, Cirq or Stim object"
            )
        return gate_call(name, params, [f"q[{k}]" for k in qubits]) + "\n"


def refuse_slots(gates: Iterable[Gate], tool: str) -> None:
    if any(gate.name == SLOT for gate in gates):
        raise InputError(
            f"{tool} has no opaque gates, so it needs the subject. Give the subject's circuit, "
            "or use OpenQASM 2"
        )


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


def number_text(value: float) -> str:
    text = repr(float(value))
    # OpenQASM 2's grammar wants a point in every real number.
    return text if "." in text else text.replace("e", ".0e")


def gate_call(name: str, params: tuple[float, ...], wires: Iterable[str]) -> str:
    angles = f"({','.join(map(number_text, params))})" if params else ""
    return f"{name}{angles} {','.join(wires)};"


@lru_cache(maxsize=1024)
def _body(qubits: int, entries: tuple[float, ...]) -> str:
    """A unitary matrix in u3 and cx gates, up to a phase."""
    matrix = matrix_of(Gate("unitary", tuple(range(qubits)), entries))
    if qubits == 1:
        return gate_call("u3", euler_angles(matrix), ["q0"])
    from qiskit import QuantumCircuit, transpile

    circuit = QuantumCircuit(qubits)
    # Qiskit takes a matrix's first tensor factor for its last qubit.
    circuit.unitary(matrix, circuit.qubits[::-1])
    circuit = transpile(circuit, basis_gates=["u3", "cx"], optimization_level=0)
    wires = {qubit: f"q{k}" for k, qubit in enumerate(circuit.qubits)}
    return " ".join(gate_call(s.name, s.params, [wires[q] for q in s.qubits]) for s in circuit.data)
