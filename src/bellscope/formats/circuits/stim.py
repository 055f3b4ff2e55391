"""Stim's circuits, as text or as objects, in and out."""

import itertools
import re
from dataclasses import dataclass, field

import stim

from bellscope.circuits.gates import Circuit, Gate
from bellscope.circuits.library import FROM_STIM, gates_of_stim
from bellscope.circuits.noise import pauli_noise
from bellscope.circuits.stim_spelling import stim_text
from bellscope.errors import InputError, located
from bellscope.formats.circuits.builder import (
    CLASSICAL_CONTROL,
    Builder,
    check_gates,
    check_nesting,
    check_qubits,
)
from bellscope.formats.circuits.qasm.writing import refuse_slots
from bellscope.paulis.lists import LETTERS

_ANNOTATIONS = {"TICK", "DETECTOR", "OBSERVABLE_INCLUDE", "QUBIT_COORDS", "SHIFT_COORDS", "MPAD"}
_IGNORED = _ANNOTATIONS | {"I_ERROR", "II_ERROR"}
_AFTER_RESET = {"R": (), "RX": ("h",), "RY": ("h", "s")}
_REPEAT = re.compile(r"REPEAT(?:\[[^\]]*\])?\s+(\d{1,18})\s*\{", re.IGNORECASE)


@dataclass
class _Block:
    """Instructions with their loops unrolled, each with the place to name in a message."""

    steps: list[tuple[str, stim.CircuitInstruction]] = field(default_factory=list)
    size: int = 0

    def add(self, place: str, instruction: stim.CircuitInstruction) -> None:
        if instruction.name not in _IGNORED:
            self.repeat(_Block([(place, instruction)], len(instruction.target_groups()) or 1), 1)

    def repeat(self, inner: "_Block", times: int) -> None:
        self.size += inner.size * times
        check_gates(self.size)
        self.steps += inner.steps * times


def read_stim_text(text: str) -> Circuit:
    """Stim parses one line at a time here, because its own messages name no line."""
    blocks, repeats, qubits = [_Block()], [], 0
    for number, line in enumerate(text.split("\n"), 1):
        place, rest = f"line {number}", line.strip()
        with located(place):
            while repeat := _REPEAT.match(rest):
                if not int(repeat[1]):
                    raise InputError("Stim does not repeat 0 times. Remove the block")
                blocks.append(_Block())
                repeats.append((place, int(repeat[1])))
                check_nesting(len(repeats))
                rest = rest[repeat.end() :].strip()
            while rest.startswith("}") and repeats:
                inner, (_, times) = blocks.pop(), repeats.pop()
                blocks[-1].repeat(inner, times)
                rest = rest[1:].strip()
            for instruction in _parsed(rest):
                qubits = max(qubits, _width(instruction))
                blocks[-1].add(place, instruction)
    if repeats:
        raise InputError(f"{repeats[-1][0]}: this REPEAT is never closed. Add a line with }}")
    return _built(blocks[0], qubits)


def read_stim_circuit(circuit: stim.Circuit) -> Circuit:
    check_qubits(circuit.num_qubits)
    return _built(_block_of(circuit, 0), circuit.num_qubits)


def read_tableau(tableau: stim.Tableau) -> Circuit:
    check_qubits(len(tableau))
    return Circuit(len(tableau), read_stim_circuit(tableau.to_circuit()).gates)


def to_stim(circuit: Circuit) -> stim.Circuit:
    """A `stim.Circuit`. A barrier becomes TICK, and a delay a tagged identity."""
    refuse_slots(circuit.gates, "Stim")
    wires = " ".join(map(str, range(circuit.qubits)))
    return stim.Circuit(f"{stim_text(circuit.gates)}\nM {wires}")


def _parsed(line: str) -> stim.Circuit:
    try:
        # Stim never returns from a tag that is still open where the text ends.
        return stim.Circuit(f"{line}\n")
    except (ValueError, IndexError) as error:
        reason = str(error).strip().split("\n")[0].rstrip(".")[:200]
        raise InputError(
            f"{reason}. Correct it if this is a Stim circuit; OpenQASM starts with a line "
            "such as OPENQASM 2.0;"
        ) from None


def _width(instruction: stim.CircuitInstruction) -> int:
    targets = [] if instruction.name == "MPAD" else instruction.targets_copy()
    width = 1 + max((t.value for t in targets if t.qubit_value is not None), default=-1)
    check_qubits(width)
    return int(width)


def _block_of(circuit: stim.Circuit, depth: int) -> _Block:
    check_nesting(depth)
    block = _Block()
    for number, step in enumerate(circuit):
        if isinstance(step, stim.CircuitRepeatBlock):
            block.repeat(_block_of(step.body_copy(), depth + 1), step.repeat_count)
        else:
            block.add(f"instruction {number}{' of a REPEAT' if depth else ''} ({step.name})", step)
    return block


def _built(program: _Block, qubits: int) -> Circuit:
    builder = Builder()
    chain: list[stim.CircuitInstruction] = []
    names = [instruction.name for _, instruction in program.steps]
    for (place, instruction), after in itertools.zip_longest(program.steps, names[1:]):
        with located(place):
            if instruction.name != "E" and not chain:
                _add(builder, instruction)
                continue
            # A CORRELATED_ERROR and the ELSE_CORRELATED_ERRORs after it make one gate.
            chain.append(instruction)
            if after != "ELSE_CORRELATED_ERROR":
                builder.extend(_correlated_errors(chain))
                chain.clear()
    return builder.circuit(qubits)


def _add(builder: Builder, instruction: stim.CircuitInstruction) -> None:
    name = instruction.name
    if name == "ELSE_CORRELATED_ERROR":
        raise InputError(f"{name} does not follow a CORRELATED_ERROR. Put it directly after one")
    if name in ("SPP", "SPP_DAG"):
        builder.extend(gates_of_stim(_decomposed(instruction)))
        return
    measures = stim.gate_data(name).produces_measurements and not name.startswith("HERALDED")
    for group in instruction.target_groups():
        qubits = tuple(target.qubit_value for target in group)
        if None in qubits:
            raise InputError(CLASSICAL_CONTROL)
        if measures:
            builder.measure(qubits)
        else:
            builder.extend(_gates(name, qubits, instruction.gate_args_copy()))


def _decomposed(instruction: stim.CircuitInstruction) -> stim.Circuit:
    circuit = stim.Circuit()
    circuit.append(instruction)
    try:
        return circuit.decomposed()
    except ValueError:
        raise InputError("the Pauli product is not Hermitian. Name each qubit once") from None


def _gates(name: str, qubits: tuple[int, ...], chances: list[float]) -> list[Gate]:
    if name in FROM_STIM:
        return [Gate(FROM_STIM[name], qubits)]
    if name in _AFTER_RESET:
        return [Gate(step, qubits) for step in ("reset", *_AFTER_RESET[name])]
    if name in ("DEPOLARIZE1", "DEPOLARIZE2"):
        return [Gate("depolarize", qubits, (chances[0],))]
    if name in ("X_ERROR", "Y_ERROR", "Z_ERROR"):
        return [pauli_noise(qubits, [(chances[0], [LETTERS.index(name[0])])])]
    # A herald is a record that nothing reads, so only the noise remains.
    if name == "HERALDED_ERASE":
        return [Gate("depolarize", qubits, (0.75 * chances[0],))]
    if name in ("PAULI_CHANNEL_1", "PAULI_CHANNEL_2", "HERALDED_PAULI_CHANNEL_1"):
        errors = list(itertools.product(range(4), repeat=len(qubits)))[1:]
        return [pauli_noise(qubits, zip(chances[-len(errors) :], errors, strict=True))]
    raise InputError(f"{name} is not supported. Write it with other gates")


def _correlated_errors(chain: list[stim.CircuitInstruction]) -> list[Gate]:
    qubits = tuple(sorted({target.value for link in chain for target in link.targets_copy()}))
    errors, left = [], 1.0
    for link in chain:
        codes = dict.fromkeys(qubits, 0)
        for target in link.targets_copy():
            # In these codes a product of Paulis is, up to a phase, their XOR.
            codes[target.value] ^= LETTERS.index(target.pauli_type)
        chance = left * link.gate_args_copy()[0]
        errors.append((chance, list(codes.values())))
        left -= chance
    return [pauli_noise(qubits, errors)] if qubits else []
