"""OpenQASM as Quantinuum, Braket and Cirq write it, and the arithmetic of version 3."""

import cirq
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from qiskit.circuit.library import SXdgGate
from qiskit.quantum_info import Operator

from bellscope.circuits.library import product
from bellscope.errors import InputError
from bellscope.formats.circuits import read_subject

THREE = 'OPENQASM 3.0;\ninclude "stdgates.inc";\nqubit[2] q;\n'
QUANTINUUM = 'OPENQASM 2.0;\ninclude "hqslib1.inc";\nqreg q[3];\n'


def assert_applies(text, matrix):
    circuit = read_subject(text, "channel")
    assert Operator(product(circuit.gates, circuit.qubits)).equiv(Operator(matrix), atol=1e-8)


def angles(text):
    return [angle for gate in read_subject(text, "state").gates for angle in gate.params]


@pytest.mark.parametrize(
    "statement",
    [
        "ry(3/2*pi) q[0];",
        "ry(pi*(-1/2)) q[0];",
        "ry((1+2)/(8/4)) q[0];",
        "pow(1/2) @ x q[0];",
        "ctrl @ gphase(1/2) q[0];",
        "gate g(t) a { ry(1/2*t) a; } g(1) q[0];",
        "const float t = 3/2; ry(t) q[0];",
        "const int n = 3; ry(n/2) q[0];",
        "for int k in [1:3] { ry(k/2*pi) q[0]; }",
        "box { ry(1/2) q[0]; }",
    ],
)
def test_a_division_that_drops_its_remainder_is_refused(statement):
    with pytest.raises(InputError, match=r"line 5: .*3\.0/2"):
        read_subject(f"{THREE}h q;\n{statement}\nh q;", "state")


@pytest.mark.parametrize(
    ("statements", "expected"),
    [
        ("ry(pi/2) q[0]; ry(3*pi/2) q[0]; ry(3.0/2) q[0];", [np.pi / 2, 1.5 * np.pi, 1.5]),
        ("ry(4/2) q[3/2]; // 3/2", [2]),
        ("const int t = 1; gate g(t) a { ry(t/2) a; } g(3) q[0];", [1.5]),
        ("const float t = 3; const float u = -t/2; gate g a { ry(u) a; } g q[0];", [-1.5]),
        ("const int n = 2; for int k in [1:n] { ry(k*pi/n) q[n-1]; }", [np.pi / 2, np.pi]),
    ],
)
def test_other_arithmetic_is_read(statements, expected):
    assert angles(THREE + statements) == pytest.approx(expected)


@given(st.integers(-12, 12), st.integers(1, 6))
def test_the_two_versions_never_give_different_angles(top, bottom):
    call = f"ry({top}/{bottom}) q[0];"
    assert angles(f"OPENQASM 2.0; qreg q[1]; {call}") == pytest.approx([top / bottom])
    if top % bottom:
        with pytest.raises(InputError, match="remainder"):
            angles(THREE + call)
    else:
        assert angles(THREE + call) == [top / bottom]


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        (THREE + "const int n = 0.5;", "not a number of its type"),
        (THREE + "const int n = 5; h q[n];", "Correct"),
        (THREE + "const float t = 0.5; h q[t];", "Correct"),
        (THREE + "ry(1/0) q[0];", "divides by zero"),
        (QUANTINUUM + "cu3(1,2,3) q[0],q[1];", "cu3 .* ambiguous"),
        (QUANTINUUM + "Rxxyyzz(1e999,0,0) q[0],q[1];", "finite"),
    ],
)
def test_refusals(text, reason):
    with pytest.raises(InputError, match=f"line 4: .*{reason}"):
        read_subject(text, "state")


def test_comment_marks_inside_comments_are_harmless():
    assert angles(THREE + "// /* a;\n/* see */ /* a/*.qasm; b */ ry(1) q[0];") == [1]


def test_quantinuum_gates_are_those_of_pytket():
    from pytket import Circuit, qasm

    circuit = Circuit(3).PhasedX(0.3, 0.7, 0).Rz(0.2, 1).H(1).ZZMax(0, 1).ZZPhase(0.4, 2, 0)
    circuit.TK2(0.1, 0.25, -0.6, 1, 2).CY(2, 0).SX(1).CRy(0.3, 0, 2)
    for header in ("hqslib1", "hqslib1_dev"):
        assert_applies(qasm.circuit_to_qasm_str(circuit, header=header), circuit.get_unitary())
    text = QUANTINUUM + "U1q(0.3,0.7) q[2]; Rz(0.2) q[2]; ZZ() q[2],q[0]; RZZ(0.5) q[1],q[2];"
    text += "Rxxyyzz(0.1,0.2,0.9) q[1],q[0];"
    assert_applies(text, qasm.circuit_from_qasm_str(text).get_unitary())
    assert len(read_subject(text, "state").gates) == 5


def test_braket_verbatim_boxes_on_physical_qubits():
    from braket.circuits import Circuit

    ions = Circuit().gpi(2, 0.5).gpi2(0, 0.6).ms(2, 0, 0.1, 0.8, 1.1).ms(0, 1, 0.3, 0.2)
    others = Circuit().prx(1, 0.4, 0.9).cz(1, 2).rx(2, 0.3).iswap(0, 2).xy(1, 0, 0.7).ecr(2, 1)
    circuit = Circuit().add_verbatim_box(ions).add_verbatim_box(others)
    text = circuit.to_ir("OPENQASM").source.replace("qubit[3] q;", "")
    text = text.replace("q[0]", "$0").replace("q[1]", "$1").replace("q[2]", "$2")
    assert text.count("#pragma braket verbatim") == 2
    assert_applies(text, (ions + others).to_unitary())


@pytest.mark.parametrize("version", ["2.0", "3.0"])
def test_what_cirq_writes(version):
    a, b, c = cirq.LineQubit.range(3)
    circuit = cirq.Circuit(
        [gate(b) ** power for gate in (cirq.X, cirq.Y, cirq.Z, cirq.H) for power in (-0.5, 0.25)],
        [gate(c, a) ** 0.3 for gate in (cirq.CZ, cirq.YY, cirq.ISWAP)],
        cirq.PhasedXPowGate(phase_exponent=0.3, exponent=0.5)(a),
        [cirq.Y.controlled()(b, a), cirq.H.controlled()(a, c), cirq.I(b), cirq.SWAP(a, b)],
        [cirq.CSWAP(c, a, b), cirq.CCZ(a, b, c), cirq.S(a) ** -1, cirq.T(c) ** -1],
    )
    text = circuit.to_qasm(version=version, precision=14)
    assert "sxdg" in text
    assert_applies(text, circuit.unitary())


def test_a_supplied_sxdg_is_one_gate_and_keeps_its_phase():
    assert [gate.name for gate in read_subject(THREE + "sxdg q[0];", "state").gates] == ["sxdg"]
    expected = Operator(SXdgGate().control()).reverse_qargs().data
    assert_applies(THREE + "ctrl @ sxdg q[0],q[1];", expected)
