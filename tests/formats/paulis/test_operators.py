"""Pauli lists, channel entries, operators and subsystems."""

import json

import numpy as np
import pytest
import stim
from qiskit.circuit import Parameter
from qiskit.quantum_info import Operator, Pauli, SparseObservable, SparsePauliOp
from qiskit.quantum_info import PauliList as QiskitPaulis

from bellscope.errors import InputError
from bellscope.formats.paulis.input_states import expansion
from bellscope.formats.paulis.operators import read_entries, read_operator, read_paulis
from bellscope.formats.subsystems import read_subsystems
from bellscope.paulis.lists import MAX_PAULIS, PauliList

SUM = {"III": 2.0, "XIY": -0.25, "ZYI": 0.5}


def terms(source, qubits=3):
    operator = read_operator(source, qubits)
    return dict(zip(operator.paulis.labels(), operator.coefficients.tolist(), strict=True))


@pytest.fixture
def file(tmp_path):
    def file(text):
        (tmp_path / "input.txt").write_bytes(text.encode())
        return tmp_path / "input.txt"

    return file


@pytest.mark.parametrize(
    "text", ["XIY", "xiy", "+X_Y", "X I Y", "X0 Y2", "y2*x0", "X0Y2", "X_0 I1 Y_2", "X(0) @ Y(2)"]
)
def test_spellings_of_a_pauli(text):
    assert read_paulis([text], 3).labels() == ["XIY"]
    assert read_paulis(text, 3).labels() == ["XIY"]


@pytest.mark.parametrize(
    "text",
    [
        "XIY\nZYI\nXIY\n",
        '\ufeffPaulis to measure\r\npauli,\r\n"xiy",\r\n,\r\n Z0 Y1 # sparse\r\nXIY',
        "3\n2 X 0 Y 2\n2 Y 1 Z 0 0.5\n2 X 0 Y 2\n",
        '["XIY", "Z0 Y1", "XIY"]',
    ],
)
def test_a_list_keeps_its_order_and_repeats(file, text):
    assert read_paulis(str(file(text)), 3).labels() == ["XIY", "ZYI", "XIY"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("XQZ\nXXX", "line 1.*letter Q"),
        ("ABC\nXXX", "line 1.*letter A"),
        ("Pauli XQZ\nXXX", "line 1"),
        ("XXX\n\npauli\n", "line 3"),
        ("XXX\n−XIZ", "line 2.*sign"),
        ("0.5 XIZ", "line 1.*`observable`"),
        ("iXZ", "line 1.*phase"),
        ("XXX\nXZ", "line 2.*2 letters"),
        ("X0 Z0", "line 1.*twice"),
        ("X1 Z3", "line 1.*0 to 2"),
        ("XXX,ZZZ", "line 1.*each line"),
        ("XXX -> ZZZ", "line 1.*channel"),
        ("3\n2 X 0\n", "line 2.*2 factors"),
        ("4\n1 X 0\n", "4 qubits, not 3"),
        ("# nothing\n", "no Pauli"),
        pytest.param("X\n" * (MAX_PAULIS + 1), "limit", id="too many"),
    ],
)
def test_bad_lists(file, text, cause):
    with pytest.raises(InputError, match=rf"input\.txt: .*{cause}"):
        read_paulis(file(text), 3)


def test_a_string_is_a_file_first(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "XY").write_text("ZZ")
    assert read_paulis("XY", 2).labels() == ["ZZ"]
    assert read_paulis("XY" * 500, 1000).labels() == ["XY" * 500]
    with pytest.raises(InputError, match=r"xy\.txt: there is no such file"):
        read_paulis("xy.txt", 2)


def test_lists_from_objects():
    for source in (
        QiskitPaulis(["YIX", "IYZ"]),
        [Pauli("YIX"), stim.PauliString("ZY_")],
        PauliList.from_labels(["XIY", "ZYI"]),
        np.array(["XIY", "ZYI"]),
    ):
        assert read_paulis(source, 3).labels() == ["XIY", "ZYI"]
    for signed in (Pauli("-YIX"), Pauli("iYIX"), stim.PauliString("-X_Y"), ["-XIY"], {"XIY": 2}):
        with pytest.raises(InputError, match="sign or a coefficient"):
            read_paulis(signed, 3)


def test_entries_have_the_input_first(file):
    text = "input -> output\r\nXI → YZ\r\n\r\nI->y1\r\n"
    pairs = [("XI", Pauli("ZY")), ("II", "Y1")]
    for source in (file(text), "input,output\nXI,YZ\nII\tIY", pairs, ["XI -> YZ", "II => IY"]):
        assert read_entries(source, 2).labels() == ["XIYZ", "IIIY"]
    assert read_entries(("XI", "YZ"), 2).labels() == ["XIYZ"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("XIYZ", "INPUT -> OUTPUT"),
        ("X0 Z1", "INPUT -> OUTPUT"),
        ("XI <- YZ", "INPUT -> OUTPUT"),
        ("XIY -> Z", "3 letters"),
        ("XI -> -YZ", "sign"),
        ("output,input\nXI -> YZ", "output first"),
    ],
)
def test_bad_entries(file, text, cause):
    with pytest.raises(InputError, match=cause):
        read_entries(file(text), 2)


@pytest.mark.parametrize(
    "text",
    [
        "2 III\n-0.25 XIY\n0.5 ZYI\n",
        "\ufeffcoefficient;pauli\r\n2;I\r\n−2.5E-1;x0 y2\r\n\r\n+.5;ZYI;\r\n",
        "pauli,coefficient\nIII,2\nXIY,-0.25\nZ0 Y1\t0.5",
        "2 - 0.25 X0 Y2 + 0.5*Z0*Y1",
        "2.0 +___\n0.25 -X_Y\n-0.5 -ZY_",
        "QubitOperator:\n(2+0j) [] +\n(-0.25+1e-18j) [X0 Y2] +\n0.5 [Z0 Y1]",
        json.dumps(SUM),
    ],
)
def test_spellings_of_an_operator(file, text):
    assert terms(file(text)) == terms(file(text), None) == SUM


def test_small_and_repeated_terms_are_kept():
    operator = read_operator("1e-30 Z1 - Z1", None)
    assert (operator.paulis.labels(), operator.coefficients.tolist()) == (["IZ"] * 2, [1e-30, -1])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("1 XXX\n0.5j XIY", "line 2.*imaginary"),
        ("0.5i XIY", "line 1.*imaginary"),
        ("1 XXX\nNaN XIY", "line 2.*not finite"),
        ("1e308 XXX\n1e308 ZZI", r"line 1.*limit of 1e\+30"),
        ("6e29 XXX\n-6e29 ZZI", "line 2.*limit"),
        ("1e9 I\n1 XXX\n0.01j XIY", "line 3.*imaginary"),
        ("1e-9 XXX\n1e-9j XIY", "line 2.*imaginary"),
        ("1 XXX\n1e-5j XIY", "line 2.*imaginary"),
        ("1j XIY\n-1j XYI", "line 1.*imaginary"),
        ("1e999 XIY", "line 1.*not finite"),
        ("-0,25 XIY", "line 1.*decimal comma"),
        ("XIY 0,25", "line 1.*decimal comma"),
        ("(0.25),XIY", "line 1.*brackets"),
        ("1,XXX\n#DIV/0!,XIY", "line 2.*spreadsheet"),
        ("1,XXX\ninf,XIY", "line 2.*not finite"),
        ("constant offset 1.5\n1 XXX", "line 1"),
        ("1/2 XIY", "line 1.*coefficient"),
        ("1 XXX\n0.5", "line 2.*without a Pauli"),
        ("2 -X0", "line 1.*without a Pauli"),
        ("1 XXX -\n2 ZZZ", "line 1.*without a Pauli"),
        ("0.5 X0\nY1", "line 2.*no coefficient"),
        ("0.5 * (X(0) + Z(1))", "line 1"),
        ("0.5 [X0] +\n", "line 1.*truncated"),
        ("1 0\n0 -1", "matrix"),
        ("[[1, 0], [0, -1]]", "matrix"),
        ("3\n2 X 0 Y 1", "`paulis`"),
        ('[["XIY", 0.5]]', "on the right"),
        ('{"XIY": 1, "XIY": 2}', "twice"),
        ("SparsePauliOp(['XXX', ...], coeffs=[1.+0.j, ...])", "shortened"),
    ],
)
def test_bad_operators(file, text, cause):
    with pytest.raises(InputError, match=rf"input\.txt: .*{cause}"):
        read_operator(file(text), 3)


def test_imaginary_parts_that_cancel_or_are_rounding():
    cancelling = read_operator("(1+0.1j) XIY + 0.2j X0 Y2 - 0.3j XIY + 2 ZYI", 3).merged()
    assert cancelling.coefficients.tolist() == [1, 2]
    assert terms("(0.001+0.00000001j) XIY") == {"XIY": 0.001}
    rng = np.random.default_rng(3)
    vectors = np.linalg.qr(rng.normal(size=(8, 8)) + 1j * rng.normal(size=(8, 8)))[0]
    levels = rng.normal(size=8)
    single = (vectors * levels).astype(np.complex64) @ vectors.conj().T.astype(np.complex64)
    noisy = SparsePauliOp.from_operator(single, atol=0, rtol=0)
    assert np.abs(noisy.coeffs.imag).max() > 1e-10
    exact = (vectors * levels) @ vectors.conj().T
    for operator in (read_operator(noisy, 3), expansion(Operator(single), 3)):
        labels = [label[::-1] for label in operator.paulis.labels()]
        assert np.allclose(SparsePauliOp(labels, operator.coefficients), exact, atol=1e-5)
    with pytest.raises(InputError, match="not Hermitian"):
        expansion(exact + 1e-4j * np.eye(8)[::-1], 3)
    with pytest.raises(InputError, match="limit"):
        expansion(1e308 * np.eye(8), 3)


def test_operators_in_containers():
    flipped = [(value, label) for label, value in SUM.items()]
    for source in (SUM, list(SUM.items()), flipped, read_operator(SUM, 3)):
        assert terms(source) == SUM
    assert terms([stim.PauliString("-X_Y"), (0.5, stim.PauliString("ZY_"))]) == {
        "XIY": -1,
        "ZYI": 0.5,
    }


def test_qiskit_operators(file):
    encoder = pytest.importorskip("qiskit_ibm_runtime").RuntimeEncoder
    operator = SparsePauliOp(["III", "-YIX", "IYZ"], [2, 0.25, 0.5])
    assert terms(operator) == terms(SparseObservable(operator)) == SUM
    assert terms(file(repr(operator))) == SUM
    for listed in (operator.to_list(), operator.to_sparse_list()):
        assert terms(file(json.dumps(listed, cls=encoder))) == SUM
    assert terms(SparseObservable("IIl")) == {"III": 0.5, "YII": -0.5}
    with pytest.raises(InputError, match="limit"):
        read_operator(SparseObservable("0" * 40), 40)
    with pytest.raises(InputError, match="bind"):
        read_operator(SparsePauliOp(["X"], np.array([Parameter("a")])), 1)


def test_cirq_operators(file):
    cirq = pytest.importorskip("cirq")
    a, b, c = cirq.LineQubit.range(3)
    operator = 2 - 0.25 * cirq.Y(c) * cirq.X(a) + 0.5 * cirq.Z(a) * cirq.Y(b)
    assert terms(operator) == terms(file(cirq.to_json(operator))) == SUM
    assert terms(file(str(operator))) == SUM
    assert terms([-cirq.DensePauliString("XIY"), cirq.Y(b)]) == {"XIY": -1, "IYI": 1}
    with pytest.raises(InputError, match="LineQubit"):
        read_operator(cirq.X(cirq.GridQubit(0, 1)), 3)


def test_openfermion_operators(file):
    openfermion = pytest.importorskip("openfermion")
    term = openfermion.QubitOperator
    operator = term("", 2) + term("X0 Y2", -0.25) + term("Z0 Y1", 0.5)
    assert terms(operator, None) == terms(file(str(operator))) == SUM


def test_pennylane_operators(file):
    qml = pytest.importorskip("pennylane")
    operator = qml.Hamiltonian(
        [2, -0.25, 0.5], [qml.I(0), qml.Y(2) @ qml.X(0), qml.Z(0) @ qml.Y(1)]
    )
    for source in (operator, operator.pauli_rep):
        assert terms(source) == terms(file(repr(source))) == SUM
    with pytest.raises(InputError, match="Number the qubits"):
        read_operator(qml.X("a"), 3)
    with pytest.raises(InputError, match="matrix"):
        read_operator(qml.Hermitian(np.eye(2), 0), 1)


@pytest.mark.parametrize("kind", [list, np.array, Operator])
def test_a_matrix_is_refused_as_one(kind):
    with pytest.raises(InputError, match="matrix is not read"):
        read_operator(kind([[1, 2 - 1j], [2 + 1j, -3]]), 1)


def test_subsystems(file):
    for source in ("5,0,1", " 5 0 1 ", "[5, 0, 1]", [5, 0, 1], np.array([5, 0, 1])):
        assert read_subsystems(source, 6) == [[5, 0, 1]]
    for source in (file("6\r\n2 0 1\r\n\r\n1 4"), [[0, 1], [4]], ["0,1", "4"]):
        assert read_subsystems(source, 6) == [[0, 1], [4]]
    assert read_subsystems(file('name,qubits,size\nA,"0,1",2\nB,4,1'), 6) == [[0, 1], [4]]
    with pytest.raises(InputError, match=r"input\.txt: line 2.*3 qubits"):
        read_subsystems(file("6\n3 0 1\n"), 6)


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("0,6", "0 to 5"),
        ("1,1", "twice"),
        ("-1", "whole number"),
        ("", "empty"),
        ([0.5], "not a qubit"),
        ([True, False], "not a qubit"),
        ("absent.txt", "no such file"),
    ],
)
def test_bad_subsystems(source, cause):
    with pytest.raises(InputError, match=cause):
        read_subsystems(source, 6)
