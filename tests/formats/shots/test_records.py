"""Records of settings and counts: what is understood, and what is refused."""

import cirq
import numpy as np
import pandas as pd
import pytest
from qiskit import QuantumCircuit
from qiskit.primitives import StatevectorSampler

from bellscope.errors import InputError
from bellscope.formats.shots.reading import read_basis_shots
from bellscope.paulis.lists import PauliList

COUNTS = {"100": 2, "110": 1}


def content(data):
    """Each shot as (input, basis, bits), with position k for qubit k."""
    bases = np.repeat(PauliList(data.bases).labels(), data.counts)
    states = [None] * len(data.counts)
    if data.inputs is not None:
        places = np.array([0, 2, 4, 0])[data.inputs[0]] + data.inputs[1]
        states = ["".join("01+-rl"[k] for k in row) for row in places]
    bits = ["".join(map(str, row)) for row in data.shots.bits()]
    return sorted(zip(np.repeat(states, data.counts), bases, bits, strict=True))


EXPECTED = [("0-l", "XYZ", "100")] * 2 + [("0-l", "XYZ", "110")]


@pytest.mark.parametrize(
    ("text", "format"),
    [
        ('[{"input": "0-l", "basis": "XYZ", "counts": {"100": 2, "110": 1}}]', "bits"),
        ('[{"Input": "|0-L>", "Basis": "xyz", "Counts": {"001": 2, "011": 1}}]', "qiskit"),
        (
            '{"input": ["0","-","l"], "basis": "Z2 X0 Y1", "counts": ["0x1","0x3","0x1"]}',
            "qiskit",
        ),
        ("input,basis,outcome,count\n0-l,XYZ,100,2\n0-l,XYZ,110,1\n0-l,XYZ,111,0", "bits"),
        (
            "Monday tomography\n\n;count;outcome;basis;input\n0;1;011;XYZ;0-l\n1;2,0;001;XYZ;0-l",
            "qiskit",
        ),
        ("input,basis,outcome,count\n0-l,XYZ,1,2\n0-l,XYZ,11,1\n0-l,XYZ,100,0", "qiskit"),
        ('[{"input": "0-l", "basis": "XYZ", "counts": {"100": "2", "110": "1"}}]', "bits"),
        ("input,basis,100,110,111\n0-l,XYZ,2,1,", "bits"),
        (",input,basis,1,11,100\r\n0,0-l,XYZ,2.0,1.0,0.0", "qiskit"),
        ("input,basis,outcome,count,shots,job_id\n0-l,XYZ,100,2,3,a\n0-l,XYZ,110,1,3,a", "bits"),
        ("input,basis,bits,shots\n0-l,XYZ,100,2\ninput,basis,bits,shots\n0-l,XYZ,110,1", "bits"),
        ("input;basis;100.0;1.1E+02;\r0-l;XYZ;2;1;\r", "bits"),
        ("basis\tinput\tbitstring\nXYZ\t0-l\t100\nXYZ\t0-l\t110\nXYZ\t0-l\t100", "bits"),
        ("input,basis2,basis1,basis0,q2,q1,q0,n\n0-l,Z,Y,X,0,0,1,2\n0-l,Z,Y,X,0,1,1,1", "bits"),
    ],
)
def test_forms_of_one_record(text, format, tmp_path):
    (tmp_path / "records").write_text(text)
    assert content(read_basis_shots(tmp_path / "records", format)) == EXPECTED


def test_data_frames_of_outcomes_or_of_records():
    setting = {"input": "0-l", "basis": "XYZ"}
    outcomes = pd.DataFrame([setting | {"outcome": k, "count": n} for k, n in COUNTS.items()])
    records = pd.DataFrame([setting | {"counts": COUNTS}])
    for frame in (outcomes, outcomes.set_index("basis"), outcomes.to_dict("records"), records):
        assert content(read_basis_shots(frame, "bits")) == EXPECTED


def test_a_grid_of_counts_either_way_round(tmp_path):
    counts = {"XY": {"01": 2, "11": 1}, "ZZ": {"00": 1, "01": 3}}
    expected = content(read_basis_shots(counts, "qiskit"))
    for frame in (pd.DataFrame(counts), pd.DataFrame(counts).T):
        frame.to_csv(tmp_path / "grid.csv")
        assert content(read_basis_shots(tmp_path / "grid.csv", "qiskit")) == expected
        assert content(read_basis_shots(frame, "qiskit")) == expected


@pytest.mark.parametrize(
    ("rows", "sizes"),
    [
        ("Z,0,8 Z,1,2 X,0,5 Z,0,3 Z,1,9", [10, 12, 5]),
        ("Z,0,8 Z,1,2 Z,0,3 Z,1,9", [10, 12]),
        ("Z,0,8 Z,0,3 Z,1,2 Z,1,9", [22]),
        ("Z,0,5 X,0,5 Z,1,5 X,1,5", [10, 10]),
    ],
)
def test_a_repeated_setting_stays_apart_if_the_rows_tell_how(rows, sizes, tmp_path):
    (tmp_path / "passes.csv").write_text("\n".join(["basis,outcome,count", *rows.split()]))
    assert read_basis_shots(tmp_path / "passes.csv", "bits").counts.tolist() == sizes


def test_each_basis_may_have_the_result_of_any_sdk():
    circuit, qubits = QuantumCircuit(3), cirq.LineQubit.range(3)
    circuit.x(0)
    circuit.measure_all()
    results = {
        "XYZ": StatevectorSampler().run([circuit], shots=1).result(),
        "ZZY": cirq.sample(cirq.Circuit(cirq.X(qubits[0]), cirq.measure(*qubits))),
    }
    expected = [(None, "XYZ", "100"), (None, "ZZY", "100")]
    assert content(read_basis_shots(results)) == expected
    for format in ("pennylane", "braket", "pytket", "cirq", "stim-01"):
        assert content(read_basis_shots({"XYZ": ["100"], "ZZY": {"100": 1}}, format)) == expected


def experiment(counts, **metadata):
    return {"counts": counts, "job_id": "x", "metadata": {"cond_clbits": None} | metadata}


def test_qiskit_experiments_indices_and_classical_bits():
    # The subject's own classical bit is the lowest, and is left out.
    one = experiment({"01 1": 1}, m_idx=[2, 0], p_idx=[3, 1], clbits=[1, 2])
    assert content(read_basis_shots([one])) == [("r1", "YZ", "10")]
    other = experiment({"0x4": 1}, m_idx=[1, 1], p_idx=[5, 4], clbits=[1, 2])
    assert content(read_basis_shots([one, other])) == [("-1", "YZ", "10"), ("lr", "XX", "01")]


def test_the_one_tomography_of_a_batch():
    batch = [
        experiment({"1": 1}, composite_metadata=[inner], composite_index=[index])
        for index, inner in enumerate([{"state_label": "1"}, {"m_idx": [2]}, {"m_idx": [0]}])
    ]
    assert content(read_basis_shots(batch[:2])) == [(None, "Y", "1")]
    with pytest.raises(InputError, match="exactly one"):
        read_basis_shots(batch)


def test_qiskit_experiments_file(shared):
    data = read_basis_shots(shared / "formats/misread/tomography-records.json", "qiskit")
    assert {shot[1:] for shot in content(data) if shot[1] == "Z"} == {("Z", "1")}


RECORD = {"basis": "XYZ", "counts": COUNTS}


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        ([], "no shots"),
        ([RECORD, 3], "record 2.*not a record"),
        ([{"counts": COUNTS}], "either"),
        ([{"basis": "XYZ"}], "no counts"),
        ([RECORD | {"order": "little"}], "'order' is not understood"),
        ([RECORD | {"time": 0.3}], "time"),
        ([RECORD | {"depth": -3}], "depth"),
        ([RECORD | {"depth": 2.5}], "depth"),
        ([RECORD, RECORD | {"depth": 3}], "depth"),
        ([RECORD | {"depth": 3, "input": "000"}], "depth"),
        ([RECORD | {"shots": 100}], "100 shots.*sum to 3"),
        ([RECORD | {"input": "0+"}], "not of 3 qubits"),
        ([RECORD | {"input": "0+i"}], "no product state"),
        ([RECORD | {"input": 101}], "no product state"),
        ([RECORD, RECORD | {"input": "000"}], "only some"),
        ([RECORD, RECORD | {"basis": "random"}], "only some"),
        ([RECORD, {"basis": "XY", "counts": {"01": 1}}], "record 2.*3 qubits"),
        ([RECORD | {"basis": "random", "input": "000"}], "Pauli bases"),
        ([{"unitaries": [np.eye(2), np.ones((2, 2))], "counts": {"01": 1}}], "qubit 1 is not unit"),
        ([{"unitaries": np.eye(4), "counts": {"01": 1}}], "shape"),
        ([{"unitaries": [np.eye(2)], "counts": {"01": 1}}], "2 bits"),
        ([RECORD | {"counts": {"000": 6e7}}] * 2, "limit"),
        ([experiment({"0": 1}, m_idx=[0])], '`format="qiskit"`'),
    ],
)
def test_bad_records(data, cause):
    with pytest.raises(InputError, match=cause):
        read_basis_shots(data, "bits")


@pytest.mark.parametrize(
    ("metadata", "cause"),
    [
        ({"m_idx": [3]}, "indices from 0 to 2"),
        ({"m_idx": [0], "cond_clbits": [0]}, "conditioned"),
        ({"composite_metadata": [{"m_idx": [0]}], "composite_clbits": [[0]]}, "child_data"),
    ],
)
def test_experiments_that_are_not_plain_pauli_tomography(metadata, cause):
    with pytest.raises(InputError, match=cause):
        read_basis_shots([experiment({"0": 1}, **metadata)], "qiskit")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("XYZ,100,2", "first row names"),
        ("basis,outcome,probability\nXY,01,0.5", "raw counts"),
        ("basis,outcome,count,time\nXY,01,5,0.1", "time"),
        ("basis,outcome,count,angle\nXY,01,5,0.1\nXY,11,5,0.2", "angle"),
        ("basis,outcome,count\nXY,01,5\n,11,5", "line 3"),
        ("basis,outcome,shots\nZ,0,3\nZ,0,3\nZ,1,3", "or the circuit's total"),
        ("basis,outcome,p,shots\nZ,0,0.2,100\nZ,1,0.8,100", "or the circuit's total"),
        ("basis,outcome,count,shots\nZ,0,3,10\nZ,1,4,10", "10 shots.*sum to 7"),
        ("basis,outcome,count\nrandom,0,3\nrandom,1,4\nrandom,0,7", "random 1"),
        ("basis,counts\nZ,\"{'0': 3, '1': 4}\"", "as JSON"),
        ('{"basis": "Z", "counts": {"0": 3}}\n' * 2, "line 2.*one list"),
        ("count,basis,outcome\n3,Z,0\n#####,Z,1", "line 3.*spreadsheet"),
        ("basis,outcome,count\nXYZZ,1,5\nXYZZ,10,5", "line 3.*decimal"),
        ("basis,outcome,count\nXY,01,5\nXY,1,5", "line 3.*truncated"),
        ("input,basis,outcome,count\n0,XY,01,5", "leading zeros"),
        ("Qubit 0 on the right\nbasis,outcome,count\nXY,01,5", "line 1"),
    ],
)
def test_bad_tables(text, cause, tmp_path):
    (tmp_path / "records.csv").write_text(text)
    with pytest.raises(InputError, match=cause):
        read_basis_shots(tmp_path / "records.csv", "bits")
