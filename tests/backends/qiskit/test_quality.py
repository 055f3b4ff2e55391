"""A layout keeps away from qubits and couplers that are faulty, or of which nothing is known."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from qiskit import QuantumCircuit
from qiskit.circuit import Measure, Parameter
from qiskit.circuit.library import CZGate, RZGate, SXGate
from qiskit.primitives import StatevectorSampler
from qiskit.transpiler import InstructionProperties, Target
from qiskit_ibm_runtime import SamplerV2
from qiskit_ibm_runtime.fake_provider import FakeManilaV2

import bellscope as bs
from bellscope.errors import InputError

ABSENT = "absent"


def qubits_used(device, width):
    subject = QuantumCircuit(width)
    subject.sx(0)
    for wire in range(1, width):
        subject.cx(wire - 1, wire)
    question = {"queries": 10, "method": "direct", "calibrate": False}
    return set(bs.Run.plan("state", subject, ["Y0"], **question).preview(device).qubits)


class Line:
    """Five qubits whose errors grow along the line, but for the given `changes`."""

    name, num_qubits = "line", 5

    def __init__(self, changes, all_to_all=False):
        self.target = Target(num_qubits=5)
        singles = [(q,) for q in range(5)]
        pairs = [pair for q in range(4) for pair in ((q, q + 1), (q + 1, q))]
        self.target.add_instruction(RZGate(Parameter("angle")))
        for gate, places in [(SXGate(), singles), (Measure(), singles), (CZGate(), pairs)]:
            errors = {at: changes.get((gate.name, at), 0.01 * (1 + min(at))) for at in places}
            facts = {at: InstructionProperties(error=e) for at, e in errors.items() if e != ABSENT}
            self.target.add_instruction(gate, None if all_to_all and places is pairs else facts)

    def device(self, **options):
        return bs.Device(StatevectorSampler(), backend=self, **options)


@given(st.sampled_from(["sx", "measure"]), st.sampled_from([ABSENT, None, 1.0]), st.integers(0, 1))
def test_a_qubit_with_a_missing_or_hopeless_figure_is_passed_over(name, error, qubit):
    device = Line({(name, (qubit,)): error}).device()
    assert qubits_used(device, 1) == {1 - qubit}
    assert qubits_used(device, 2) == {qubit + 1, qubit + 2}


@pytest.mark.parametrize("errors", [(None, None), (1.0, 0.01), (0.01, 1.0), (None, 1.0)])
def test_a_coupler_with_a_missing_or_hopeless_figure_is_passed_over(errors):
    changes = {("cz", (0, 1)): errors[0], ("cz", (1, 0)): errors[1]}
    assert qubits_used(Line({}).device(), 2) == {0, 1}
    assert qubits_used(Line(changes).device(), 2) == {1, 2}


def test_a_qubit_without_a_figure_is_a_last_resort_and_a_dead_one_the_users_choice():
    assert len(qubits_used(Line({("measure", (2,)): None}).device(), 5)) == 5
    dead = Line({("sx", (2,)): 1.0})
    with pytest.raises(InputError, match="only 4 of the device's are in working order"):
        qubits_used(dead.device(), 5)
    with pytest.raises(InputError, match="no working couplers join qubits 1 and 3"):
        qubits_used(dead.device(layout=[1, 3]), 2)
    assert qubits_used(dead.device(layout=[2, 3]), 2) == {2, 3}


def test_a_device_without_couplers_skips_a_faulty_qubit_too():
    assert qubits_used(Line({("measure", (1,)): ABSENT}, all_to_all=True).device(), 3) == {0, 2, 3}


def flagged_manila(qubits, target_is_stale):
    """With one qubit, or the gates of one pair, marked as IBM marks them."""
    backend = FakeManilaV2()
    backend.properties()
    if target_is_stale:
        assert backend.target  # It is built on first use, and then kept.
    facts = backend._props_dict
    flag = {"date": facts["last_update_date"], "name": "operational", "unit": "", "value": 0}
    if len(qubits) == 1:
        facts["qubits"][min(qubits)].append(flag)
    else:
        for gate in facts["gates"]:
            gate["parameters"] += [flag] * (set(gate["qubits"]) == qubits)
    return SamplerV2(backend)


@pytest.mark.parametrize("target_is_stale", [False, True])
@pytest.mark.parametrize("width", [1, 2])
def test_what_ibm_flags_as_faulty_is_not_used(width, target_is_stale):
    best = qubits_used(bs.Device(SamplerV2(FakeManilaV2())), width)
    sampler = flagged_manila(best, target_is_stale)
    assert qubits_used(bs.Device(sampler), width) != best
    with pytest.raises(InputError, match=r"out of order|no working couplers"):
        qubits_used(bs.Device(sampler, layout=sorted(best)), width)
