"""What reaches the device: the plan's circuits, on the right qubits, with the subject intact."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest
import truth
from qiskit import QuantumCircuit
from qiskit.providers.fake_provider import GenericBackendV2
from qiskit.quantum_info import Statevector
from qiskit.transpiler import CouplingMap, InstructionProperties
from qiskit_aer import AerSimulator
from qiskit_ibm_runtime import fake_provider

from bellscope.backends.qiskit.layout import place
from bellscope.backends.qiskit.templates import Compiler
from bellscope.circuits.gates import Gate, fill
from bellscope.errors import InputError
from bellscope.formats.circuit_export import to_qiskit
from bellscope.formats.circuits import read_subject
from bellscope.planning.calibrations import calibrations, waits
from bellscope.planning.twirl import twirled
from bellscope.runs.blocks import Block
from bellscope.runs.sequences import circuit_of
from bellscope.runs.setup import Setup

CLIFFORD = (Gate("h", (0,)), Gate("cx", (0, 2)), Gate("sdg", (2,)), Gate("cz", (1, 2)))


@cache
def fake(name):
    return getattr(fake_provider, name)().target


def chip(coupling):
    return GenericBackendV2(coupling.size(), coupling_map=coupling, seed=1).target


def shape(width, copies=1, **fields):
    bases = np.random.default_rng(width).integers(1, 4, (3, width), np.uint8)
    return Block(bases, np.full(3, 32), copies, **fields)


def ghz(qubits):
    circuit = QuantumCircuit(qubits)
    circuit.h(0)
    for k in range(1, qubits):
        circuit.cx(k - 1, k)
    return read_subject(circuit, "state")


def tangled():
    circuit = truth.tilted()
    circuit.cx(2, 0)
    circuit.swap(0, 1)
    circuit.ry(0.9, 1)
    circuit.ccx(1, 2, 0)
    return circuit


def compiled(target, block, subject, layout=None):
    return Compiler(target, place(target, block, subject, layout), subject).compile(block)


def readout(circuit):
    pairs = [(i.clbits[0], i.qubits[0]) for i in circuit.data if i.name == "measure"]
    return [q for _, q in sorted([circuit.find_bit(b).index for b in pair] for pair in pairs)]


def chances(circuit):
    bare = circuit.remove_final_measurements(inplace=False)
    return Statevector(bare).probabilities(readout(circuit))


def couplings(circuit):
    gates = [i for i in circuit.data if len(i.qubits) == 2 and i.name != "barrier"]
    return [sorted(circuit.find_bit(q).index for q in gate.qubits) for gate in gates]


INPUTS = np.array([[0, 1, 1], [1, 0, 0], [1, 1, 0]], np.uint8)
CASES = {
    "state": ("state", tangled, [shape(3, 2), shape(3), shape(3, gates=CLIFFORD)]),
    "memory": ("state", tangled, [shape(3, 2, memory=True), shape(3)]),
    "choi memory": ("channel", truth.twisted, [shape(4, 2, choi=True, memory=True)]),
    "choi": (
        "channel",
        truth.twisted,
        [shape(4, 2, choi=True), shape(4, choi=True), shape(4, choi=True, gates=CLIFFORD)],
    ),
    "inputs": ("channel", tangled, [shape(6, choi=True, inputs=INPUTS)]),
}


@pytest.mark.parametrize("layout", [None, [7, 0, 3, 5, 1, 8, 2, 6]])
@pytest.mark.parametrize("case", CASES)
def test_each_row_gives_the_outcomes_of_the_plans_circuit(case, layout):
    kind, make, data = CASES[case]
    subject, target = read_subject(make(), kind), chip(CouplingMap.from_line(9))
    placement = place(target, data[0], subject, layout)
    compiler, rng = Compiler(target, placement, subject), np.random.default_rng(0)
    read = set()
    question = Setup(kind=kind, qubits=subject.qubits, equal_copies=not data[0].memory)
    extra = calibrations(data, question, 32) + waits(data[0], {None: 32}, 32)
    for block in [*data, *twirled([*data, *extra], rng)]:
        template = compiler.compile(block)
        read.add(tuple(readout(template.circuit)))
        for row in (0, len(block) - 1):
            bound = template.circuit.assign_parameters(template.angles(row))
            planned = to_qiskit(fill(circuit_of(block, row), subject))
            assert np.allclose(chances(bound), chances(planned), atol=1e-9)
    # Calibration is per wire, so each wire has one qubit whatever the routing.
    assert len(read) == len({len(qubits) for qubits in read})
    if case != "inputs":
        assert all(qubits == placement.qubits[: len(qubits)] for qubits in read)


def test_calibration_repeats_the_routed_measurement_in_a_fresh_compiler():
    subject, target = read_subject(tangled(), "state"), chip(CouplingMap.from_line(9))
    data = [shape(3, 2), shape(3, gates=CLIFFORD)]
    extra = calibrations(data, Setup(kind="state", qubits=3, equal_copies=True), 32)
    blocks = twirled([*data, extra[0], extra[-1]], np.random.default_rng(0))
    placement = place(target, data[0], subject, [7, 0, 3, 5, 1, 8])
    two, deep, product, mirror = (
        couplings(Compiler(target, placement, subject).compile(block).circuit) for block in blocks
    )

    def on(qubit, pairs):
        return [pair for pair in pairs if qubit in pair]

    assert len(product) > 3
    for qubit in range(9):
        bell, both = on(qubit, product), on(qubit, mirror)
        assert on(qubit, two)[len(on(qubit, two)) - len(bell) :] == bell
        assert both == both[::-1]
        assert on(qubit, deep)[len(on(qubit, deep)) - len(both) // 2 :] == both[len(both) // 2 :]


@pytest.mark.parametrize("device", ["FakeGuadalupeV2", "FakeSherbrooke", "FakeTorino", None])
def test_the_subject_survives_as_written(device):
    target = fake(device) if device else AerSimulator().target

    def between_fences(build):
        circuit = QuantumCircuit(2)
        build(circuit)
        template = compiled(target, shape(4, choi=True), read_subject(circuit, "channel"))
        assert template.subject_swaps == 0
        data = template.circuit.data
        fences = [k for k, item in enumerate(data) if item.name == "barrier"]
        return data[fences[0] + 1 : fences[1]]

    def names(build):
        return [item.name for item in between_fences(build)]

    assert names(lambda c: c.id(0)) == ["id"]
    assert names(lambda c: (c.x(0), c.x(0))) == ["x", "x"]
    assert names(lambda c: c.reset(1)) == ["reset"]
    assert [item.params for item in between_fences(lambda c: c.rz(1e-9, 0))] == [[1e-9]]
    assert sum(len(i.qubits) == 2 for i in between_fences(lambda c: c.swap(0, 1))) == (
        3 if device else 1
    )
    (delay,) = (item.operation for item in between_fences(lambda c: c.delay(3.2, 0, "us")))
    seconds = delay.duration * {"dt": target.dt, "s": 1, "us": 1e-6}[delay.unit]
    assert seconds == pytest.approx(3.2e-6)


def test_a_delay_off_the_devices_grid_is_rounded_with_a_warning():
    circuit = QuantumCircuit(1)
    circuit.delay(1, 0, "us")
    with pytest.warns(UserWarning, match="4500 dt becomes 4496 dt"):
        template = compiled(fake("FakeManilaV2"), shape(1), read_subject(circuit, "state"))
    assert [item.params for item in template.circuit.data if item.name == "delay"] == [[4496]]


def working(target):
    name = next(name for name in ("cx", "cz", "ecr") if name in target)
    return {frozenset(pair) for pair, facts in target[name].items() if facts.error < 1}


@pytest.mark.parametrize(
    ("device", "qubits"), [("FakeGuadalupeV2", 3), ("FakeGuadalupeV2", 6), ("FakeTorino", 20)]
)
def test_copies_are_neighbours_on_heavy_hex(device, qubits):
    target, subject = fake(device), ghz(qubits)
    block = shape(qubits, 2, source="product")
    at = place(target, block, subject, None).qubits
    assert len(set(at)) == 2 * qubits
    assert {frozenset((at[k], at[qubits + k])) for k in range(qubits)} <= working(target)
    assert len(couplings(compiled(target, block, subject).circuit)) == qubits


@pytest.mark.parametrize("copies", [1, 2])
def test_choi_pairs_are_neighbours_on_heavy_hex(copies):
    target, subject = fake("FakeTorino"), read_subject(truth.twisted(), "channel")
    at = place(target, shape(4, copies, choi=True), subject, None).qubits
    pairs = [(0, 2), (1, 3)] + [(k, 4 + k) for k in range(4)] * (copies - 1)
    assert {frozenset((at[a], at[b])) for a, b in pairs} <= working(target)


def test_a_grid_holds_both_copies_with_no_swap():
    target = chip(CouplingMap.from_grid(4, 4))
    assert len(couplings(compiled(target, shape(4, 2), ghz(4)).circuit)) == 2 * 3 + 4
    channel = read_subject(truth.twisted(), "channel")
    block = shape(4, 2, choi=True, source="identity")
    assert len(couplings(compiled(target, block, channel).circuit)) == 4 + 4


def test_a_full_chip_is_used_even_where_pairs_cannot_all_be_neighbours():
    at = place(fake("FakeGuadalupeV2"), shape(8, 2), ghz(8), None).qubits
    assert sorted(at) == list(range(16))


def test_bad_qubits_and_dead_couplers_are_avoided():
    target = chip(CouplingMap.from_line(9))
    target.update_instruction_properties("measure", (8,), InstructionProperties(error=0.3))
    for pair in ((3, 4), (4, 3)):
        target.update_instruction_properties("cx", pair, InstructionProperties(error=1.0))
    target.update_instruction_properties("measure", (0,), InstructionProperties(error=0.3))
    assert sorted(place(target, shape(2, 2), ghz(2), None).qubits) == [4, 5, 6, 7]
    with pytest.raises(InputError, match="no working couplers join qubits"):
        place(target, shape(2), ghz(2), [3, 4])
    with pytest.raises(InputError, match="do not join that many"):
        place(target, shape(6), ghz(6), None)


@pytest.mark.parametrize("qubits", [3, 8, 20])
def test_two_copies_through_memory_put_no_swap_into_the_subject(qubits):
    target, subject, two = fake("FakeTorino"), ghz(qubits), shape(qubits, 2, memory=True)
    compiler = Compiler(target, place(target, two, subject, None), subject)
    assert compiler.compile(two).subject_swaps == 0
    assert len(couplings(compiler.compile(shape(qubits)).circuit)) == qubits - 1


def test_a_block_with_no_choices_still_has_a_parameter_to_repeat():
    template = compiled(None, replace(shape(2, 2), frames=None), ghz(2))
    assert template.angles(np.array([0, 0])).shape == (2, template.circuit.num_parameters) == (2, 1)
