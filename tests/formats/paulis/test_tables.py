"""Paulis, operators and entries in tables, and the rows above them."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bellscope.errors import InputError
from bellscope.formats.paulis.operators import read_entries, read_operator, read_paulis

SUM = {"ZYI": -0.5, "IXY": 0.25}


def terms(text, qubits=None):
    operator = read_operator(text + "\n", qubits)
    return dict(zip(operator.paulis.labels(), operator.coefficients.tolist(), strict=True))


@pytest.mark.parametrize(
    "text",
    [
        "coeff,q0,q1,q2\n-0.5,Z,Y,\n0.25,,X,Y",
        "qubit 2,qubit 1,qubit 0,weight\n,y,z,-0.5\nY,X,I,0.25",
        "# q2 q1 q0 coeff\nI Y Z -0.5\nY X I 0.25",
        "coeff,2,1,0\n-0.5,,Y,Z\n0.25,Y,X,",
        ",pauli,coeff\n0,ZYI,(-0.5+0j)\n1,IXY,(0.25+0j)",
        ",coefficient\nZYI,-0.5\nIXY,0.25",
        "  pauli  coeff\n0   ZYI  -0.50\n1   IXY   0.25",
        "coefficient;pauli\n-0,5;ZYI\n0,25;IXY",
        "-0,5;ZYI\n0,25;IXY",
        "ZYI\t-0,5\nIXY\t2,5E-1",
        "Pauli string,Re,Im\n-ZYI,0.5,0\nX1 Y2,0.25,1e-17",
        'term,value,Remarks\n"Z0,Y1",-0.5,coupling\nIXY,0.25,\nTotal,-0.25,',
        "coefficient,pauli\n-0.5 Z0 Y1\n0.25 X1 Y2",
        "coefficient pauli\n-0.5 Z0 Y1 + 0.25 X1 Y2",
        "Pauli coefficients\n-0.5 ZYI\n0.25 IXY",
        "H2 Hamiltonian\n-0.5 ZYI\n0.25 IXY",
        "```csv\nindex,pauli,coeff\n1.0,ZYI,-0.5\n2.0,IXY,0.25\n```",
        "Heisenberg\n-0.5 ZYI\n0.25 IXY",
        "H2 in STO-3G, 3 qubits\nRun 17 of 2024-03-01\n-0.5,ZYI\n0.25,IXY",
        "# in MHz, little endian\n-0.5 ZYI\n0.25 IXY",
    ],
)
def test_spellings_of_an_operator(text):
    assert terms(text) == terms(text, 3) == SUM


def test_columns_name_their_qubits():
    assert terms("c,q0,q2\n2,X,Y\n3,,", 4) == {"XIYI": 2, "IIII": 3}
    assert terms("c,q2,q1\n2,X,Y", 2) == {"YX": 2}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("constant term: 3\n0.5 ZZI", "line 1.*constant"),
        ("Title\nnuclear repulsion 3\n0.5 ZZI", "line 2.*constant"),
        ("identity,3\npauli,coeff\nZZI,1", "line 1"),
        ("decay 3\n0.5 ZZI", "line 1.*constant"),
        ("omega Z\n0.5 X", "line 1"),
        ("Hamiltonian in MHz\n0.5 ZZI", "line 1.*unit"),
        ("All terms doubled\n0.5 ZZI", "line 1.*factor"),
        ("Little endian\n0.5 ZZI", "line 1.*order"),
        ("Qiskit labels\npauli,coeff\nZZI,1", "line 1.*order"),
        ("coeff q2q1q0\n0.5 ZZI", "line 1"),
        ("pauli,coeff (MHz)\nZZI,1", "line 1.*MHz"),
        ("pauli,coeff\n,MHz\nZZI,1", "line 2"),
        ("pauli,coeff,sign\nZZI,1,-1", "line 1.*'sign'"),
        ("pauli,qubits,coeff\nZY,1 0,1", "line 1.*'qubits'"),
        ("pauli,re,im\nZZI,1,0.5", "line 2.*imaginary"),
        ("pauli,imag\nZZI,1", "line 1.*coefficient"),
        ("pauli,coeff\nZZI,\nXXY,", "line 2.*not a coefficient"),
        ("pauli,coeff\nZZI,1\n,1", "line 3.*no Pauli"),
        ("c,q0,q1\n1,Z,\n2,,X\n3,,", "line 4.*total"),
        ("c,q1,q2\n1,Z,Y", "line 1.*from 0 or from 1"),
        ("c,q0,q1\n1,ZZ,", "line 2.*no Pauli"),
        ("0.5,ZZI\n-,XXY", "line 2.*sign in place"),
        ("0.5\tZZI\n-\tXXY", "line 2.*sign in place"),
        ("0.5,Z,Z,\n0.25,,Z,Z", "line 2.*empty cell"),
        (",Z,Z,0.5", "line 1.*empty cell"),
        ("Z\tZ\t\t0.5\n\tZ\tZ\t0.25", "line 2.*empty cell"),
        ("Z0,Z1", "line 1.*one Pauli or several"),
    ],
)
def test_what_could_change_an_operator_is_refused(text, cause):
    with pytest.raises(InputError, match=cause):
        terms(text)


@pytest.mark.parametrize(
    "text",
    [
        "Observables\nZYI\nIXY",
        "Z,Y,I\nI,X,Y",
        "Unnamed: 0,pauli\n0,ZYI\n1,X1 Y2",
        "q2,q1,q0\n,Y,Z\nY,X,",
        "q1;q2;q3\nZ;Y;I\nI;X;Y",
        "name,observable\nfirst,ZYI\nsecond,IXY",
    ],
)
def test_spellings_of_a_list(text):
    assert read_paulis(text, 3).labels() == list(SUM)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("Z0,Z1,Z2\nX0,X1,X2", "line 1.*one Pauli or several"),
        ("XXX\nZ0\tZ1", "line 2.*one Pauli or several"),
        ("third,second,first\nZ,Y,I", "line 1.*'third'"),
        ("pauli\nnot measured\nZYI", "line 2"),
        ("pauli,coeff\nZYI,2", "line 2.*coefficient"),
    ],
)
def test_unclear_lists_are_refused(text, cause):
    with pytest.raises(InputError, match=cause):
        read_paulis(text, 3)


@pytest.mark.parametrize(
    "text",
    [
        "output,input\nYZ,XI\nIY,II",
        "out in\nYZ XI\nIY II",
        "# output,input\nYZ,XI\nIY,II",
        ",after,before\n0,Y0 Z1,X0\n1,Y1,I",
        ",entry\n0,XI -> YZ\n1,II -> IY",
        "out1,out0,in1,in0\nZ,Y,,X\nY,,,",
        "input output\nX0 -> Y0 Z1\nI -> Y1",
    ],
)
def test_a_header_says_which_side_is_the_input(text):
    assert read_entries(text, 2).labels() == ["XIYZ", "IIIY"]


@pytest.mark.parametrize(
    "text",
    [
        "output -> input\nYZ -> XI",
        "output <- input\nYZ,XI",
        "Outputs, then inputs\nYZ,XI",
        "row,column\nYZ,XI",
        "ausgang,eingang\nYZ,XI",
        "output,other\nYZ,XI",
    ],
)
def test_entries_of_unclear_direction_are_refused(text):
    with pytest.raises(InputError, match="line 1"):
        read_entries(text, 2)


@settings(max_examples=60)
@given(
    operator=st.dictionaries(
        st.text("IXYZ", min_size=4, max_size=4).filter(lambda label: label != "IIII"),
        st.floats(-1e6, 1e6),
        min_size=1,
    ),
    order=st.permutations(range(5)),
    separator=st.sampled_from(",;"),
)
def test_columns_may_come_in_any_order(operator, order, separator):
    mark = "," if separator == ";" else "."
    rows = [["q0", "q1", "q2", "q3", "coeff"]]
    for label, value in operator.items():
        rows.append([*(letter.strip("I") for letter in label), repr(value).replace(".", mark)])
    assert terms("\n".join(separator.join(row[k] for k in order) for row in rows)) == operator
