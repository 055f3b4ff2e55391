"""Verbatim programs, checked with Braket's own gates, simulator and emulator."""

import json
import re

import numpy as np
import pytest
from braket.circuits import Circuit as BraketCircuit
from braket.devices import LocalSimulator
from braket.ir.openqasm import Program
from hypothesis import given
from hypothesis import strategies as st
from qiskit import QuantumCircuit, qasm2
from qiskit.quantum_info import Pauli, Statevector

import bellscope as bs
from bellscope.circuits.gates import Gate
from bellscope.circuits.library import LIBRARY, product
from bellscope.errors import InputError
from bellscope.formats.braket.devices import read_braket_device
from bellscope.formats.braket.writing import verbatim_program

NATIVE = {
    "garnet": ["cz", "prx", "cc_prx", "measure_ff", "barrier"],
    "cepheus": ["rx", "rz", "cz", "barrier"],
    "ankaa": ["rx", "rz", "iswap"],
    "aria": ["GPI", "GPI2", "MS"],
    "forte": ["GPI", "GPI2", "ZZ"],
    "ibex": ["prx", "xx", "rz"],
}
ION_TRAPS = ("aria", "forte", "ibex")
LINE = {str(k): [str(k + 1)] for k in range(1, 7)}
LAYOUT = [5, 3, 4, 2, 6]
SUBJECT = QuantumCircuit(2)
SUBJECT.ry(1.1, 0)
SUBJECT.cx(0, 1)
SUBJECT.rx(-0.7, 1)
SUBJECT.s(0)


def capabilities(name):
    """Qubits 1 to 7 in a line, or 0 to 6 all joined."""
    joined = name in ION_TRAPS
    connectivity = {"fullyConnected": joined, "connectivityGraph": {} if joined else LINE}
    paradigm = {"qubitCount": 7, "nativeGateSet": NATIVE[name], "connectivity": connectivity}
    return {"paradigm": paradigm}


def instructions(text):
    """The name, angles and qubits of each line of the one box, which has all but the readout."""
    form = r"OPENQASM 3.0;\n(?://.*\n)?bit\[\d+\] c;\n#pragma braket verbatim\nbox\{\n([^{}]*)\}\n"
    box = re.fullmatch(form + r"(?:c\[\d+\] = measure \$\d+;\n)+", text)[1]
    calls = [re.fullmatch(r"(\w+)(?:\((.*)\))? ([$\d,]+);", line) for line in box.splitlines()]
    return [
        (call[1], json.loads(f"[{call[2] or ''}]"), json.loads(f"[{call[3].replace('$', '')}]"))
        for call in calls
    ]


def check_playable(text, name):
    for gate, angles, qubits in instructions(text):
        assert gate in [native.lower() for native in NATIVE[name]]
        if gate == "rx":
            assert angles[0] in (np.pi / 2, np.pi)
        elif gate in ("ms", "xx", "zz"):
            assert 0 <= angles[-1] <= np.pi / 2
        elif gate == "prx":
            assert 0 <= angles[0] <= np.pi
            assert 0 <= angles[1] < 2 * np.pi
        elif gate in ("cz", "iswap"):
            assert name in ION_TRAPS or str(qubits[1]) in LINE[str(qubits[0])]


def unitary(text):
    """By Braket's gates. The measured qubits come first, in the order of their bits."""
    gates = [step for step in instructions(text) if step[0] != "barrier"]
    order = [int(qubit) for qubit in re.findall(r"measure \$(\d+)", text)]
    order += sorted({qubit for _, _, qubits in gates for qubit in qubits} - set(order))
    circuit = BraketCircuit().i(range(len(order)))
    for name, angles, qubits in gates:
        getattr(circuit, name)(*map(order.index, qubits), *angles)
    return circuit.to_unitary()


def check_same_action(gates, name):
    """Z rotations just before the readout are left out where the device has none."""
    device = capabilities(name)
    device["paradigm"]["connectivity"]["fullyConnected"] = True
    text = verbatim_program(gates, [0, 1, 2], read_braket_device(device), None)
    rest = np.diag(unitary(text) @ product(gates, 3).conj().T)
    np.testing.assert_allclose(abs(rest), 1, atol=1e-9)
    phases = [[1, rest[k] / rest[0] if "rz" not in NATIVE[name] else 1] for k in (4, 2, 1)]
    np.testing.assert_allclose(rest / rest[0], np.kron(np.kron(*phases[:2]), phases[2]), atol=1e-7)
    return text


@pytest.mark.parametrize("name", NATIVE)
def test_each_gate_on_each_device(name):
    for gate, entry in LIBRARY.items():
        before = [Gate("rz", (k,), (0.3 + k,)) for k in range(3)]
        tested = Gate(gate, (2, 0, 1)[: entry.qubits], (0.7, -1.9, 2.3, 0.4)[: entry.params])
        check_same_action([*before, tested], name)


@st.composite
def gates(draw):
    name = draw(st.sampled_from(["rx", "ry", "rz", "u3", "h", "y", "cx", "rxx", "ryy", "rzz"]))
    angles = st.integers(-9, 9).map(lambda k: k * np.pi / 2) | st.floats(-9, 9)
    qubits = draw(st.permutations(range(3)))[: LIBRARY[name].qubits]
    return Gate(name, tuple(qubits), tuple(draw(angles) for _ in range(LIBRARY[name].params)))


@given(st.lists(gates(), max_size=8), st.sampled_from(ION_TRAPS))
def test_any_angles_are_brought_into_the_range_of_an_ion_trap(sequence, name):
    check_playable(check_same_action(sequence, name), name)


@pytest.mark.parametrize(
    ("name", "gate", "native"),
    [
        ("garnet", Gate("cz", (0, 1)), "cz"),
        ("garnet", Gate("ry", (0,), (0.3,)), "prx"),
        ("ankaa", Gate("iswap", (0, 1)), "iswap"),
        ("forte", Gate("rzz", (0, 1), (1e-7,)), "zz"),
        ("aria", Gate("rxx", (0, 1), (0.3,)), "ms"),
    ],
)
def test_a_native_gate_stays_one_gate_and_never_cancels(name, gate, native):
    text = check_same_action([gate, gate], name)
    assert [step[0] for step in instructions(text) if step[0] != "rz"] == [native] * 2


def pending(kind="state", paulis=("XY", "ZI"), subject=SUBJECT, **options):
    return bs.Run.plan(kind, subject, list(paulis), epsilon=0.3, seed=1, **options).pending()


PLANS = {
    "direct": {"method": "direct"},
    "mirror": {"method": "direct", "paulis": ["XY", "YX", "ZZ"], "entangling": True},
    "two-copy": {"method": "two-copy"},
    "uncalibrated": {"method": "two-copy", "calibrate": False},
    "choi": {"kind": "channel", "paulis": ["XY -> ZY"], "method": "direct"},
    "inputs": {"kind": "channel", "paulis": ["XY -> ZY"], "method": "prepare-measure"},
}


@pytest.mark.filterwarnings("ignore:the subject joins")
@pytest.mark.parametrize("plan", PLANS)
@pytest.mark.parametrize("name", ["garnet", "ankaa", "aria"])
def test_routed_circuits_give_the_outcomes_of_the_plain_ones(name, plan):
    for circuit in {circuit._block: circuit for circuit in pending(**PLANS[plan])}.values():
        text = circuit.to_qasm3(capabilities(name), LAYOUT)
        check_playable(text, name)
        assert {qubit for step in instructions(text) for qubit in step[2]} <= set(LAYOUT)
        plain = qasm2.loads(circuit.to_qasm2()).remove_final_measurements(inplace=False)
        expected = Statevector(plain).reverse_qargs().probabilities()
        found = abs(unitary(text)[:, 0].reshape(len(expected), -1)) ** 2
        np.testing.assert_allclose(found.sum(axis=1), expected, atol=1e-9)


@pytest.mark.parametrize("name", NATIVE)
def test_data_and_calibration_play_the_same_pulses(name):
    def pulses(circuit, qubit):
        return [
            (gate, angles[0] if gate in ("rx", "prx") else None)
            for gate, angles, qubits in instructions(circuit.to_qasm3(capabilities(name), [4, 3]))
            if gate not in ("rz", "barrier") and qubit in qubits
        ]

    circuits = pending(subject=QuantumCircuit(2), method="direct", preparation_error=0)
    assert {bool(circuit.queries) for circuit in circuits} == {True, False}
    played = {tuple(pulses(circuit, qubit)) for circuit in circuits for qubit in (3, 4)}
    assert [len(sequence) for sequence in played] == [2]


@pytest.mark.filterwarnings("ignore:the subject joins")
def test_a_mirror_keeps_both_halves_with_their_swaps():
    def entanglers(source):
        circuit = next(c for c in circuits if c._block.source == source and c._block.gates)
        text = circuit.to_qasm3(capabilities("garnet"), [2, 4, 3])
        return sum(step[0] == "cz" for step in instructions(text))

    circuits = pending(subject=QuantumCircuit(2), **PLANS["mirror"])
    assert entanglers("mirror") == 2 * entanglers("subject") > 2


def test_swaps_in_the_subject_are_named():
    data = next(circuit for circuit in pending(method="direct") if circuit.queries)
    with pytest.warns(UserWarning, match="run with swaps"):
        data.to_qasm3(capabilities("garnet"), [2, 4, 3])


@pytest.mark.parametrize(("name", "layout"), [(None, None), ("garnet", [4, 3]), ("forte", [1, 0])])
def test_a_whole_run_on_the_local_simulator(name, layout):
    paulis = ["YX", "IY", "ZI"]
    run = bs.Run.plan("state", SUBJECT, paulis, epsilon=0.2, delta=1e-3, seed=1, method="direct")
    device, simulator = name and capabilities(name), LocalSimulator()
    while circuits := run.pending():
        programs = [Program(source=circuit.to_qasm3(device, layout)) for circuit in circuits]
        tasks = [simulator.run(p, shots=c.shots) for c, p in zip(circuits, programs, strict=True)]
        run.add({c.id: task.result() for c, task in zip(circuits, tasks, strict=True)})
    for pauli, row in zip(paulis, run.estimate(), strict=True):
        assert (
            row.low <= Statevector(SUBJECT).expectation_value(Pauli(pauli[::-1])).real <= row.high
        )
        assert row.high - row.low < 0.6


def test_with_no_device_the_text_is_verbatim_too():
    for circuit in pending(method="two-copy")[:5]:
        names = {step[0] for step in instructions(circuit.to_qasm3())}
        assert names <= set(NATIVE["cepheus"])


def test_the_gate_and_couplers_are_those_that_the_device_has_calibrated(tmp_path):
    device = capabilities("ankaa")
    device["paradigm"]["nativeGateSet"] = ["rx", "rz", "cz", "iswap"]
    offered = {"1-2": "CZ", "3-2": "ISWAP", "3-4": "ISWAP"}
    couplers = {pair: {"twoQubitGateFidelity": [{"gateName": g}]} for pair, g in offered.items()}
    path = tmp_path / "device.json"
    path.write_text(json.dumps(device | {"standardized": {"twoQubitProperties": couplers}}))
    data = next(circuit for circuit in pending(method="direct") if circuit.queries)
    check_playable(data.write(tmp_path, "qasm3", device=path, layout=[3, 2]).read_text(), "ankaa")
    with pytest.raises(InputError, match="no couplers"):
        data.to_qasm3(path, [1, 2])


@pytest.mark.parametrize(
    ("device", "layout", "cause"),
    [
        (capabilities("garnet"), None, "Give `layout`"),
        (capabilities("garnet"), [0, 1], "no qubit 0"),
        (capabilities("garnet"), [1, 3], "no couplers within the layout"),
        (capabilities("forte"), [1], "takes 2 qubits"),
        (capabilities("forte"), [1, 1], "different physical qubit"),
        (capabilities("forte"), "12", "different physical qubit"),
        (None, [1, 2], "Give `device`"),
        (LocalSimulator(), None, "leave out `device`"),
        ({"paradigm": {"nativeGateSet": ["ecr", "v", "rz"]}}, None, "ecr, rz, v"),
        ({"paradigm": {"nativeGateSet": ["cz", "prx"]}}, None, "damaged"),
        ("garnet", None, "no such file"),
    ],
)
def test_bad_devices_and_layouts(device, layout, cause):
    with pytest.raises(InputError, match=cause):
        pending(method="direct")[0].to_qasm3(device, layout)


def test_what_a_device_cannot_play_is_refused(tmp_path):
    waits = SUBJECT.copy()
    waits.delay(2, 0, "us")
    circuit = pending(subject=waits, method="direct")[0]
    with pytest.raises(InputError, match="cannot play the subject's"):
        circuit.to_qasm3(capabilities("forte"))
    with pytest.raises(InputError, match='`language="qasm3"`'):
        circuit.write(tmp_path, device=capabilities("forte"))


@pytest.mark.filterwarnings("ignore:the subject joins")
@pytest.mark.parametrize("name", NATIVE)
def test_the_emulator_of_a_recent_sdk_accepts_the_circuits(name):
    passes = pytest.importorskip("braket.emulation.passes.circuit_passes")
    native = [gate for gate in NATIVE[name] if gate not in ("barrier", "cc_prx", "measure_ff")]
    validators = [passes.GateValidator(native_gates=native)]
    if name not in ION_TRAPS:
        couplers = {(int(a), int(b)): native for a, [b] in LINE.items()}
        validators.append(passes.GateConnectivityValidator(couplers, directed=True))
    for circuit in pending(method="two-copy")[:4]:
        parsed = BraketCircuit.from_ir(circuit.to_qasm3(capabilities(name), LAYOUT))
        assert parsed.instructions[0].operator.name == "StartVerbatimBox"
        for validator in validators:
            validator.validate(parsed)
