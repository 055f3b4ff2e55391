"""Shots and counts in tables, and the rows above them."""

from collections import Counter

import numpy as np
import pytest
from qiskit import QuantumCircuit
from qiskit.primitives import StatevectorSampler

from bellscope.errors import InputError
from bellscope.formats.shots.reading import read_shots


@pytest.fixture
def counts(tmp_path):
    def counts(text, format="bits", width=None):
        (tmp_path / "shots.csv").write_text(text)
        bits = read_shots(tmp_path / "shots.csv", format, width=width).bits()
        return Counter("".join(map(str, row)) for row in bits)

    return counts


@pytest.mark.parametrize(
    "text",
    [
        "bitstring,count\n110,2\n100,1\n",
        "Counts;Outcome\n1;110\n1;100\n1;110\n0;111\n",
        ",count\n110,2\n100,1\n",
        "110,2\n100,1\n",
        ",0\n110,2\n100,1\n",
        "c\n110\n100\n110\n",
        "state,probability,shots\n110,0.67,2\n100,0.33,1\nTotal,1,3\n",
        "shot,outcome\n1,110\n2,100\n3,110\n",
        "qubit 2,qubit 1,qubit 0\n0,1,1\n0,0,1\n0,1,1\n",
        "qubit 2,qubit 1,qubit 0\n0,1,1\n\n0,0,1\n0,1.0,1",
        "q2 q1 q0\n011\n001\n011\n",
        "c[2],c[3],c[1],count\n1,0,1,2\n0,0,1,1\n",
        "q3,q5,q8\n1,1,0\n1,0,0\n1,1,0\n",
        "a0,a1,b0\n1,1,0\n1,0,0\n1,1,0\n",
        "Z0,Z1,Z2\n1,1,0\n1,0,0\n1,1,0\n",
        "shot,q0,q1,q2\n0,True,True,False\n1,True,False,False\n2,True,True,False\n",
        ",0,1,2\n0,1,1,0\n1,1,0,0\n2,1,1,0\n",
        "# q2 q1 q0\n0.0e+00 1.0e+00 1.0e+00\n0 0 1\n0 1 1\n",
        ",1,1,0\n,1,0,0\n,1,1,0\n",
        "Shot results\n1 1 0\n1 0 0\n1 1 0\n",
        "Run 17 on 2021-10-01, 3 shots\nbitstring\n110\n100\n110\n",
    ],
)
def test_spellings_of_three_shots(counts, text):
    assert counts(text) == {"110": 2, "100": 1}


def test_qiskit_counts_in_a_table(counts):
    circuit = QuantumCircuit(3)
    circuit.x(0)
    circuit.measure_all()
    [(key, count)] = (
        StatevectorSampler().run([circuit], shots=5).result()[0].data.meas.get_counts().items()
    )
    for text in (
        f"Counts from Qiskit\nbitstring,count\n{key},{count}",
        f"{key},{count}",
        f"outcome,count\n{int(key, 2):#x},{count}",
        f"c2,c1,c0,count\n{','.join(key)},{count}",
    ):
        assert counts(text, "qiskit", 3) == {"100": 5}


def test_a_long_table_with_its_columns_shuffled(counts):
    rng = np.random.default_rng(4)
    bits, order = rng.integers(0, 2, (500, 11)), rng.permutation(11)
    rows = [[f"q{k}" for k in order], *bits[:, order].astype(str)]
    text = "".join(",".join(row) + "\n" for row in rows)
    expected = Counter("".join(row) for row in bits.astype(str))
    assert counts(text) == counts(text + "# the end") == expected


@pytest.mark.parametrize(
    ("format", "text", "cause"),
    [
        ("bits", "Little endian\n110\n", "line 1.*order"),
        ("bits", "Qubit 0 on the right\n110\n", "line 1.*order"),
        ("bits", "Counts from Qiskit\nbitstring,count\n110,5\n", "line 1.*order"),
        ("bits", "Measured qubits: 2 0 1\n110\n", "line 1.*qubits"),
        ("bits", "q8,q5,q3\n1,1,0\n", "line 1.*order of the bits"),
        ("bits", "b1,b0,a1,a0\n1,1,0,0\n", "line 1.*count down"),
        ("bits", "shot0,shot1\n1,0\n", "line 1.*'shot0'"),
        ("bits", "Ancilla first\n110\n", "line 1.*order"),
        ("bits", "bob,alice\n1,0\n", "line 1.*'bob'"),
        ("bits", "outcome,q0,q1\n01,1,0\n", "line 1.*two columns"),
        ("bits", "q0,q1,q2\n1,0\n", "line 2.*2 cells"),
        ("bits", "q0,q1,q2\n1,,0\n", "line 2.*not a bit"),
        ("bits", "q0,q1,q2\nNaN,1,0\n0,0,1\n", "line 2.*not a bit"),
        ("bits", "q0,q1\n1,-1\n", "line 2.*eigenvalue"),
        ("bits", "1,1,\n,1,1\n", "line 2.*empty cell"),
        ("bits", "shots,q0\n1,1\n2,1\n3,0\n", "line 1.*number the rows"),
        ("bits", "110,0\n100,1\n101,2\n", "line 1.*row number"),
        ("bits", "basis,outcome,count\nXYZZ,0110,5\n", "line 1.*'basis'"),
        ("bits", "bitstring,count\n11,5\n100,6\n", "line 3.*leading zeros"),
        ("bits", "bitstring,probability\n11,1\n", "line 1.*probabilities"),
        ("bits", "bitstring,count\n11,0.5\n01,0.5\n", "line 2.*probabilities"),
        ("bits", "bitstring,count\n11,5\n01,6\n,11\n", "line 4"),
        ("bits", "bitstring,count\n11,4e9\n", "limit"),
        ("qiskit", "0,1,2\n1,1,0\n", 'line 1.*`format="bits"`'),
        ("qiskit", 'outcome,count\n"(1, 1, 0)",5\n', 'line 2.*`format="bits"`'),
    ],
)
def test_what_could_change_the_shots_is_refused(counts, format, text, cause):
    with pytest.raises(InputError, match=cause):
        counts(text, format)
