import numpy as np
import pytest

from bellscope.errors import InputError
from bellscope.formats.shots.reading import read_basis_shots


def content(read):
    return read.bases.tolist(), read.counts.tolist(), read.shots.bits().tolist()


def test_qiskit_reverses_the_bits_and_not_the_basis():
    expected = [[1, 2, 3], [3, 3, 2]], [2, 1], [[1, 0, 0], [1, 0, 0], [0, 1, 1]]
    assert content(read_basis_shots({"XYZ": {"100": 2}, "zzy": ["011"]}, "bits")) == expected
    assert content(read_basis_shots({"XYZ": {"001": 2}, "Y2 Z0 Z1": {6: 1}}, "qiskit")) == expected


@pytest.mark.parametrize(
    "text",
    [
        "3\nY -1 X 1 Z 1 \nZ 1 Z -1 Y -1\n",
        "\ufeffRandomised measurements\r\n3,,\r\n\r\ny,−1,x,+1,z,1\r\nZ\t1\tZ\t-1\tY\t-1 # last",
    ],
)
def test_shadow_text(tmp_path, text):
    (tmp_path / "m.txt").write_bytes(text.encode())
    read = read_basis_shots(tmp_path / "m.txt", "shadow-text", qubits=3)
    assert content(read) == ([[2, 1, 3], [3, 3, 2]], [1, 1], [[1, 0, 0], [0, 1, 1]])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("2\nX 1 Z 0\n", "line 2.*1 or -1"),
        ("2\nX 1 Z 1\nX 1", "line 3.*truncated"),
        ("X 1 Z 1\n", "line 1.*number of qubits"),
        ("3\nX 1 Z 1 Y 1\n", "3 qubits, not 2"),
        ("2\n", "no shots"),
    ],
)
def test_bad_shadow_text(tmp_path, text, cause):
    (tmp_path / "m.txt").write_text(text)
    with pytest.raises(InputError, match=rf"m\.txt: .*{cause}"):
        read_basis_shots(tmp_path / "m.txt", "shadow-text", qubits=2)


def test_a_pennylane_shadow_shows_the_eigenstates_that_were_prepared():
    qml = pytest.importorskip("pennylane")

    @qml.set_shots(60)
    @qml.qnode(qml.device("default.qubit", wires=3, seed=1))
    def measure(wires):
        qml.RX(np.pi / 2, 0)
        qml.Hadamard(1)
        qml.X(2)
        return qml.classical_shadow(wires=wires, seed=2)

    shuffled = qml.ClassicalShadow(*measure([2, 0, 1]), wire_map=[2, 0, 1])
    for read in (read_basis_shots(measure([0, 1, 2]), "pennylane"), read_basis_shots(shuffled)):
        # The state has Y0 = -1, X1 = +1 and Z2 = -1.
        for qubit, (basis, bit) in enumerate([(2, 1), (1, 0), (3, 1)]):
            assert set(read.shots.bits()[read.bases[:, qubit] == basis, qubit]) == {bit}


@pytest.mark.parametrize(
    ("data", "format", "cause"),
    [
        ({"XZ": {"01": 1}}, None, "Give `format`"),
        ({"XZ": {"01": 1}}, "pyquil", "shadow-text"),
        ({"XI": {"01": 1}}, "bits", "every qubit"),
        ({"XZ": {"011": 1}}, "bits", "basis 'XZ'.*3 bits"),
        ({"XZ": {"01": 1}, "X": {"0": 1}}, "bits", "1 letters"),
        ({"01": 1}, "bits", "basis: counts"),
        ({}, "bits", "no shots"),
        (np.zeros((4, 3), int), "pennylane", "not a shadow"),
        (np.array([[[0]], [[3]]]), "pennylane", "recipes"),
        (np.array([[[-1]], [[2]]]), "pennylane", "eigenvalue"),
    ],
)
def test_bad_bases(data, format, cause):
    with pytest.raises(InputError, match=cause):
        read_basis_shots(data, format)
