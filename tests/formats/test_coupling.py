import pytest
from qiskit.transpiler import CouplingMap

from bellscope.errors import InputError
from bellscope.formats.coupling import read_coupling

PAIRS = [[0, 1], [1, 2], [3, 10]]


@pytest.mark.parametrize(
    "text",
    [
        "0 1\n1 2\n3 10\n",
        "\ufeff# the chip\r\n\r\n1,0\r\n2,1\r\n10,3\r\n0,1\r\n",
        "0-1\n1 - 2\n(3, 10)",
        "control;target\n0;1\n1;2\n3;10",
        "q0\tq1\n0\t1\n1\t2\n3\t10",
        "0.0 1.0\n1e+00 2e+00\n3.0 1.0e+01",
        "[[0, 1], [2, 1], [3, 10]]",
    ],
)
def test_a_file_as_people_save_it(tmp_path, text):
    (tmp_path / "chip.txt").write_bytes(text.encode())
    assert read_coupling(tmp_path / "chip.txt", 11).tolist() == PAIRS


@pytest.mark.parametrize("source", [PAIRS, {(1, 0), (1, 2), (3, 10)}, CouplingMap(PAIRS)])
def test_objects(source):
    assert read_coupling(source, 11).tolist() == PAIRS


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("0 1\n2 2", "line 2.*not two different qubits"),
        ("0 1\n0 1 2", "line 2.*not two different qubits"),
        ("0 1\n1 -2", "line 2"),
        ([(0, 1), (0, 11)], "pair 2.*qubits are 0 to 10"),
        ([(0, 1.5)], "not two different qubits"),
        ("# none", "no neighbours"),
        ({0: [1]}, "no list of pairs"),
    ],
)
def test_bad_pairs_are_named(tmp_path, source, cause):
    if isinstance(source, str):
        (tmp_path / "chip.txt").write_text(source)
        source = tmp_path / "chip.txt"
    with pytest.raises(InputError, match=cause):
        read_coupling(source, 11)


def test_too_many_neighbours_are_refused():
    with pytest.raises(InputError, match="limit of 100 neighbours"):
        read_coupling([(a, b) for a in range(102) for b in range(a)], 102)
