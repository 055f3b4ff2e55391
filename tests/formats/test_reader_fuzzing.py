"""Whatever a file holds, a reader gives a sound result or an `InputError`."""

import copy
import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bellscope.errors import InputError
from bellscope.formats.paulis.operators import read_entries, read_operator, read_paulis
from bellscope.formats.shots.reading import (
    BASIS_FORMATS,
    SHOT_FORMATS,
    read_basis_shots,
    read_shots,
)
from bellscope.formats.subsystems import read_subsystems

PIECES = [
    *'01239XYZIixyejq_ \t\r\n,;#+-*@.:()[]{}"−→²٣\0',
    *("\n", "2\n", "01", "XY", "X0", "Z 1", "-1", "0.5", "->", "nan", "0x", "shot", " M1", "pauli"),
]
TEXT = st.lists(st.sampled_from(PIECES), max_size=12).map("".join)
LEAVES = st.none() | st.booleans() | st.integers(-2, 300) | TEXT
LEAVES |= st.sampled_from([0.5, 1.0, float("nan"), float("inf"), 10**30, "01", "XY"])
KEYS = st.sampled_from(["01", "11", "0x1", "XY", "results", "__type__", "bits"]) | TEXT
JSON = st.recursive(
    LEAVES, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=3)
)
NAMES = ["", "#", "0", "1", "q0", "q1", "a1", "in0", "out0", "input", "output", "entry", "pauli"]
NAMES += ["coeff", "imag", "outcome", "count", "shot", "note", "qubits", "size"]
CELLS = ["", "0", "1", "2", "01", "X", "XY", "X0", "-", "0,5", "1e400", "total", '"', "X->Y", "²"]
RECORD = {"packed_digits": "90", "binary": True, "dtype": "int8", "shape": [2, 1, 2]}
HEADER = {"memory_slots": 2, "creg_sizes": [["c", 2]], "name": "a"}
TKET_BITS = [["c", [0]], ["c", [1]]]
RESULTS = [
    {"results": [{"data": {"counts": {"0x1": 2}}, "header": HEADER}]},
    {"cirq_type": "ResultDict", "params": None, "records": {"c": RECORD}},
    {"measurements": [[0, 1]], "measuredQubits": [1, 0]},
    {"measurementProbabilities": {"01": 1}, "measuredQubits": [0, 1], "taskMetadata": {"shots": 2}},
    {"bits": TKET_BITS, "shots": {"width": 2, "array": [[64]]}},
    {"bits": TKET_BITS, "counts": [{"outcome": {"width": 2, "array": [[64]]}, "count": 2}]},
    [["XY", [0, 1], {"__type__": "complex", "__value__": [1, 0]}]],
]


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("fuzz") / "input"


def attempt(read, *arguments, **options):
    try:
        return [read(*arguments, **options)]
    except InputError:
        return []


def check_every_reader(source, size):
    for format in SHOT_FORMATS:
        for shots in attempt(read_shots, source, format, width=size):
            assert len(shots) > 0 and size in (None, shots.width)
            assert np.unpackbits(shots.packed).sum() == shots.bits().sum()
    for format in BASIS_FORMATS:
        for read in attempt(read_basis_shots, source, format, qubits=size):
            assert read.counts.sum() == len(read.shots) and np.isin(read.bases, [1, 2, 3]).all()
    for paulis in attempt(read_paulis, source, 2) + attempt(read_entries, source, 1):
        assert len(paulis) > 0 and paulis.qubits == 2
    for operator in attempt(read_operator, source, size):
        assert np.isfinite(operator.coefficients).sum() == len(operator.paulis) > 0
    for subsystems in attempt(read_subsystems, source, 2):
        assert subsystems and all(set(members) <= {0, 1} for members in subsystems)


@settings(max_examples=300)
@given(content=TEXT.map(str.encode) | st.binary(max_size=20), size=st.sampled_from([None, 2]))
def test_any_file(path, content, size):
    path.write_bytes(content)
    check_every_reader(path, size)


@settings(max_examples=300)
@given(
    header=st.lists(st.sampled_from(NAMES), min_size=2, max_size=4),
    separator=st.sampled_from(",;\t| "),
    size=st.sampled_from([None, 2]),
    choices=st.data(),
)
def test_any_table(path, header, separator, size, choices):
    row = st.lists(st.sampled_from(CELLS), min_size=len(header), max_size=len(header))
    rows = choices.draw(st.lists(row, min_size=1, max_size=3))
    path.write_text("\n".join(map(separator.join, [header, *rows])))
    check_every_reader(path, size)


@settings(max_examples=150)
@given(data=JSON, size=st.sampled_from([None, 2]))
def test_any_json(path, data, size):
    path.write_text(json.dumps(data))
    check_every_reader(path, size)
    if not isinstance(data, str):
        check_every_reader(data, size)


@settings(max_examples=200)
@given(result=st.sampled_from(RESULTS), value=JSON, choices=st.data())
def test_a_result_with_one_field_replaced(path, result, value, choices):
    node = result = copy.deepcopy(result)
    while True:
        key = choices.draw(
            st.sampled_from(list(node if isinstance(node, dict) else range(len(node))))
        )
        if not isinstance(node[key], dict | list) or choices.draw(st.integers(0, 3)) == 3:
            break
        node = node[key]
    node[key] = value
    path.write_text(json.dumps(result))
    check_every_reader(path, 2)
