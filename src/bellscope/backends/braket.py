"""A run's circuits for one Amazon Braket device, which neither places nor routes verbatim code."""

import warnings
from collections.abc import Iterable
from functools import lru_cache
from typing import Any

import numpy as np

from bellscope.backends.qiskit.layout import Placement, checked_layout
from bellscope.backends.qiskit.templates import Compiler, Template
from bellscope.circuits.gates import Circuit
from bellscope.circuits.library import QISKIT_NAMES, is_unitary
from bellscope.circuits.stim_spelling import describe
from bellscope.errors import InputError
from bellscope.formats.braket.devices import BraketDevice
from bellscope.formats.braket.writing import verbatim_program
from bellscope.formats.circuits.qiskit.writing import compiled_gates
from bellscope.runs.blocks import Block


def device_program(
    block: Block,
    row: int,
    subject: Circuit,
    device: BraketDevice,
    layout: Iterable[int] | None,
    circuit_id: str,
) -> str:
    """One circuit of a block as verbatim OpenQASM 3, routed as for any other device."""
    for gate in subject.gates:
        if not (is_unitary(gate) or gate.name == "barrier" or gate.name in device.native):
            raise InputError(
                f"the device cannot play the subject's {describe(gate)} verbatim. Take it out, "
                "or leave out the device to write for the local simulator"
            )
    template = _template(block, subject, _placement(device, layout, block.wires))
    [angles] = template.angles(np.array([row]))
    operations = compiled_gates(template.circuit.assign_parameters(angles))
    gates = [gate for gate in operations if gate.name != "measure"]
    return verbatim_program(gates, _measured_qubits(template.circuit), device, circuit_id)


def _placement(device: BraketDevice, layout: Iterable[int] | None, wires: int) -> Placement:
    """Swaps stay within the layout, so that all circuits of a run are routed on the same graph."""
    if layout is None and device.couplers is not None:
        raise InputError(
            "Braket does not place verbatim circuits, and this device joins only neighbours. Give "
            f"--layout, with a physical qubit for each wire; this circuit has {wires}"
        )
    qubits = checked_layout(device.qubits if layout is None else layout)
    if unknown := set(qubits) - set(device.qubits):
        raise InputError(
            f"the device has no qubit {min(unknown)}. Choose the layout from its qubits, which "
            f"are numbered from {device.qubits[0]} to {device.qubits[-1]}"
        )
    if len(qubits) < wires:
        raise InputError(
            f"the circuit takes {wires} qubits, but the {'device' if layout is None else 'layout'} "
            f"has {len(qubits)}. Give more, or plan one copy at a time with --method direct"
        )
    if device.couplers is None:
        return Placement(qubits, None)
    members = set(qubits)
    couplers = sorted({(min(pair), max(pair)) for pair in device.couplers if set(pair) <= members})
    _check_connected(qubits, couplers)
    return Placement(qubits, tuple(couplers))


def _check_connected(qubits: tuple[int, ...], couplers: list[tuple[int, int]]) -> None:
    from scipy.cluster.hierarchy import DisjointSet

    groups = DisjointSet(qubits)
    for pair in couplers:
        groups.merge(*pair)
    if apart := [qubit for qubit in qubits if not groups.connected(qubits[0], qubit)]:
        raise InputError(
            f"no couplers within the layout join qubits {qubits[0]} and {apart[0]}. Choose "
            "neighbours, or list the qubits between them at the layout's end"
        )


@lru_cache(maxsize=256)
def _template(block: Block, subject: Circuit, placement: Placement) -> Template:
    target = None if placement.couplers is None else _target_of_all_gates(max(placement.qubits) + 1)
    template = Compiler(target, placement, subject).compile(block)
    if template.subject_swaps:
        warnings.warn(
            "the subject joins qubits that have no coupler, so it is run with swaps, and their "
            "errors count as its own. A layout that suits its gates avoids that",
            stacklevel=1,
        )
    return template


def _target_of_all_gates(qubits: int) -> Any:
    """Qiskit only routes. The writer spells each gate in native ones."""
    from qiskit.circuit.library import UnitaryGate
    from qiskit.transpiler import Target

    names = [*sorted(QISKIT_NAMES), "measure", "reset", "delay"]
    target = Target.from_configuration(names, qubits)
    target.add_instruction(UnitaryGate, name="unitary")
    return target


def _measured_qubits(circuit: Any) -> list[int]:
    """The qubit of each bit. A transpiler may list the measurements in any order."""
    qubit_of = {step.clbits[0]: step.qubits[0] for step in circuit.data if step.name == "measure"}
    return [circuit.find_bit(qubit_of[bit]).index for bit in circuit.clbits]
