"""Subjects given as OpenQASM or Stim text."""

import contextlib

import numpy as np
import pytest
import stim
from hypothesis import given
from hypothesis import strategies as st
from qiskit import QuantumCircuit, qasm3
from qiskit.quantum_info import Operator

from bellscope.circuits.gates import Circuit, Gate
from bellscope.circuits.library import equal_up_to_phase, product
from bellscope.circuits.noise import pauli_noise
from bellscope.errors import InputError
from bellscope.formats.circuits import read_subject

TWO = 'OPENQASM 2.0;\ninclude "qelib1.inc";\nqreg q[2];\ncreg c[2];\n'
THREE = 'OPENQASM 3.0;\ninclude "stdgates.inc";\nqubit[2] q;\nbit[2] c;\n'
STIM = "# a comment\nH 0\n\nCX 0 1\n"


def gates(text):
    return list(read_subject(text, "state").gates)


def matches(circuit, reference):
    steps = [gate for gate in circuit.gates if gate.name != "barrier"]
    expected = Operator(reference.remove_final_measurements(inplace=False)).reverse_qargs()
    return Operator(product(steps, circuit.qubits)).equiv(expected, atol=1e-8)


def test_files_of_every_sdk(shared):
    folder = shared / "formats" / "fixtures"
    reference = QuantumCircuit.from_qasm_file(folder / "circuit_qiskit.qasm")
    paths = sorted(folder.glob("circuit_*"))
    assert len(paths) >= 5
    assert all(matches(read_subject(path, "state"), reference) for path in paths)


def test_benchmark_files(shared):
    paths = sorted((shared / "data" / "qasmbench").glob("*.qasm"))
    assert paths
    for path in paths:
        assert matches(read_subject(str(path), "channel"), QuantumCircuit.from_qasm_file(path))


def test_registers_idle_qubits_and_crossed_measurements():
    text = """OPENQASM 2.0; include "qelib1.inc";
        qreg w[1]; qreg p[3]; creg c[2];
        sx p[0]; rzz(0.5) p[1],w[0]; id w; barrier w,p[0];
        measure p[0] -> c[0]; reset p[1]; measure w[0] -> c[1]; barrier w;"""
    expected = (
        Gate("sx", (1,)),
        Gate("rzz", (2, 0), (0.5,)),
        Gate("id", (0,)),
        Gate("barrier", (0, 1)),
        Gate("reset", (2,)),
    )
    assert read_subject(text, "state") == Circuit(4, expected)


@pytest.mark.parametrize("head", [TWO, THREE])
def test_own_definitions_rule_over_library_names(head):
    text = f"{head}gate rzz(a) l,r {{ rx(2*a) r; cx r,l; }} rzz(0.25) q[0],q[1];"
    assert gates(text) == [Gate("rx", (1,), (0.5,)), Gate("cx", (1, 0))]


def test_openqasm_3_loops_modifiers_and_physical_qubits():
    text = THREE + "for int k in [1:2] { rx(k*0.5) q[1]; }\nctrl @ inv @ s q[1],q[0];"
    text += "\nnegctrl @ x q[0],q[1]; pow(0.5) @ y q[0]; gphase(0.3);"
    reference = QuantumCircuit(2)
    reference.rx(1.5, 1)
    reference.csdg(1, 0)
    reference.cx(0, 1, ctrl_state=0)
    reference.ry(np.pi / 2, 0)
    assert matches(read_subject(text, "state"), reference)
    assert matches(read_subject(qasm3.dumps(reference), "state"), reference)
    assert read_subject("OPENQASM 3; x $2;", "state") == Circuit(3, (Gate("x", (2,)),))


def test_a_long_circuit_on_a_wide_register_is_within_the_limit():
    assert len(gates(TWO + "qreg r[1000];" + "u3(0,pi,0) r[7]; h q;" * 600)) == 1800


def test_gates_that_only_braket_has():
    from braket.circuits import Circuit as BraketCircuit

    circuit = BraketCircuit().h(0).cnot(0, 1).si(1).v(0).xx(0, 1, 0.3).ecr(0, 1).iswap(0, 1)
    circuit.prx(1, 0.4, 0.9).cphaseshift(1, 0, 0.2).gpi(0, 0.5).gpi2(1, 0.6).xy(0, 1, 0.7)
    circuit.ms(0, 1, 0.1, 0.8, 1.1).pswap(0, 1, 1.2).cphaseshift00(0, 1, 1.3)
    circuit.cphaseshift01(0, 1, 1.4).cphaseshift10(0, 1, 1.5).probability()
    found = read_subject(circuit.to_ir("OPENQASM").source, "channel")
    assert equal_up_to_phase(product(found.gates, 2), circuit.to_unitary())


def test_stim_loops_annotations_and_noise():
    text = """QUBIT_COORDS(0, 0) 3
        RX 0
        REPEAT 2 {
            SQRT_Y 1  # one gate
            TICK
        }
        PAULI_CHANNEL_2(0,0,0,0,0,0.25,0,0,0,0,0,0,0,0,0) 1 0
        E(0.5) X0 Z2
        ELSE_CORRELATED_ERROR(0.25) Y2
        DEPOLARIZE1(0.123456789012) 0 1
        M 1 0
        DETECTOR rec[-1]"""
    expected = (
        *(Gate("reset", (0,)), Gate("h", (0,)), Gate("sqrt_y", (1,)), Gate("sqrt_y", (1,))),
        pauli_noise((1, 0), [(0.25, (1, 2))]),
        pauli_noise((0, 2), [(0.5, (1, 3)), (0.125, (0, 2))]),
        *(Gate("depolarize", (k,), (0.123456789012,)) for k in (0, 1)),
    )
    assert read_subject(text, "state") == Circuit(4, expected)
    assert read_subject(stim.Circuit(text), "state") == Circuit(4, expected)


def test_stim_pauli_rotations():
    circuit = stim.Circuit("SPP X0*!Y1*Z2\nSPP_DAG Y0")
    expected = circuit.to_tableau().to_unitary_matrix(endian="big")
    assert Operator(product(gates(str(circuit)), 3)).equiv(expected, atol=1e-6)


@pytest.mark.parametrize("text", [TWO + "h q; // é\n", THREE + "/* a;\nb */ h q;\n", STIM])
def test_windows_files_read_the_same(tmp_path, text):
    path = tmp_path / "my circuit 1"
    path.write_bytes(text.replace("\n", "\r\n").encode("utf-8-sig"))
    assert gates(path) == gates(str(path)) == gates(text) != []


def doubling(head, levels):
    steps = [f"gate g{k + 1}(t) a {{ g{k}(t+1) a; g{k}(2*t) a; }}" for k in range(levels)]
    return f"{head}gate g0(t) a {{ rx(t) a; }} {' '.join(steps)}\ng{levels}(1) q[0];"


FAULTS = {
    "mid-circuit": (TWO + "measure q[0] -> c[0];\nh q[1];\nh q[0];\nx q[1];", 7, "after it is"),
    "mid-circuit 3": (THREE + "c[0] = measure q[0];\nreset q[0];\nh q[1];", 6, "after it is"),
    "mid-circuit stim": (STIM + "REPEAT 2 {\nH 1\nM 1\n}", 6, "after it is"),
    "control": (TWO + "h q[0];\nif (c==1) x q[0];\nh q[1];", 6, "classical"),
    "control 3": (THREE + "if (c[0]) { x q[0]; }\nelse { y q[0]; }\nh q;", 5, "classical"),
    "control stim": (STIM + "M 0\nCX rec[-1] 1", 6, "classical"),
    "unbound": (THREE + "input float theta;\nrx(theta) q[0];", 6, "theta has no value"),
    "infinite": (TWO + "h q;\nrx(1e999) q[0];", 6, "not finite"),
    "zero division": (TWO + "gate g(t) a { rx(1/t) a; }\ng(0) q[0];", 6, "g cannot be expanded"),
    "opaque": (TWO + "opaque magic a;\nmagic q[0];\nh q;", 6, "magic is opaque"),
    "unknown": (TWO + "h q;\nfoo q[0];", 6, "foo"),
    "unknown 3": (THREE + "h q;\nfoo q[0];", 6, "foo"),
    "unknown stim": (STIM + "T 0", 5, "'T'"),
    "syntax": (TWO + "cx q[0] q[1];\nh q;", 5, "Correct"),
    "syntax 3": (THREE + "cx q[0] q[1];\nh q;", 5, "Correct"),
    "stray 3": (THREE + "h q;\nh ? q;\nh q;", 6, "Correct"),
    "index": (TWO + "h q[2];", 5, "out-of-range"),
    "long index": (TWO + f"h q[{'9' * 30}];", 5, "too large"),
    "index 3": (THREE + "h q[2];\nh q;", 5, "Correct"),
    "include": ('OPENQASM 2.0;\ninclude "mine.inc";', 2, "mine.inc"),
    "open comment": (TWO + "h q[0]; /* open\ncx q[0],q[1];", 5, "not closed"),
    "open comment 3": (THREE + "/* open\nh q[0];\n/* closed */ x q[1];", 5, "not closed"),
    "open loop": (STIM + "REPEAT 3 {\nH 0", 5, "never closed"),
    "no repeats": (STIM + "REPEAT 0 {\nH 0\n}", 5, "0 times"),
    "open tag": (STIM + "H[tag", 5, "tag"),
    "register": (TWO + "qreg r[4000000000];", 5, "limit of 2,000"),
    "bits": (TWO + "creg r[4000000000];", 5, "bits"),
    "register 3": (THREE + "qubit[4000000000] r;", 5, "limit of 2,000"),
    "physical": ("OPENQASM 3;\nx $4000000000;", 2, "limit of 2,000"),
    "wide stim": ("H 0\nH 16000000", 2, "limit of 2,000"),
    "definitions": (doubling(TWO, 40), 6, "limit of 500,000"),
    "definitions 3": (doubling(THREE, 40), 6, "limit of 500,000"),
    "broadcast": (TWO + "qreg r[1000];\n" + "h r;" * 1000, 6, "limit of 500,000"),
    "loop 3": (THREE + "for int k in [0:4000000000] { h q[0]; }", 5, "limit of 500,000"),
    "loops 3": (
        THREE + "for int j in [0:9999] { for int k in [0:9999] { rx(j*k) q[0]; } }",
        5,
        "limit",
    ),
    "repeat": ("REPEAT 100000 {\nREPEAT 100000 {\nH 0\n}\n}", 5, "limit of 500,000"),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_names_its_file_and_line(tmp_path, fault):
    text, line, reason = FAULTS[fault]
    path = tmp_path / "subject.txt"
    path.write_text(text)
    with pytest.raises(InputError, match=rf"subject\.txt: line {line}: .*{reason}"):
        read_subject(path, "state")


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        (b" \n", "empty"),
        (b"OPENQASM 2.0;", "no qubits"),
        (b"# nothing", "no qubits"),
        (STIM.encode("utf-16"), "UTF-8"),
        (None, "No such file"),
    ],
)
def test_files_without_a_circuit(tmp_path, content, reason):
    path = tmp_path / "subject 2.qasm"
    if content is not None:
        path.write_bytes(content)
    with pytest.raises(InputError, match=rf"subject 2\.qasm: .*{reason}"):
        read_subject(str(path), "state")


@given(
    st.sampled_from([text for text, _, _ in FAULTS.values() if len(text) < 200]),
    st.integers(0, 200),
    st.integers(0, 12),
    st.text(" \n;{}[]()-0123.qHé$", max_size=3),
)
def test_damaged_text_is_read_or_refused(text, place, length, patch):
    with contextlib.suppress(InputError):
        read_subject(f"{text[:place]}{patch}{text[place + length :]}\n", "state")
