"""Counts, bit strings, text and Stim's formats."""

import json
import subprocess
import sys

import numpy as np
import pytest
import stim

from bellscope.errors import InputError
from bellscope.formats.shots.reading import read_shots

# Bits 0, 1 and 8 of ten: no reversal of bits or bytes leaves it unchanged.
SHOT = [1, 1, 0, 0, 0, 0, 0, 0, 1, 0]


@pytest.fixture
def read(tmp_path):
    def read(content, format, **options):
        path = tmp_path / "shots.dat"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_shots(path, format, **options).bits().tolist()

    return read


@pytest.mark.parametrize(
    ("format", "data"),
    [
        ("qiskit", {"0100000011": 2}),
        ("qiskit", {"010 0000011": 2.0, "111 0000000": 0}),
        ("qiskit", {"0x103": 2}),
        ("qiskit", {"259": 2}),
        ("qiskit", {259: np.int64(2)}),
        ("qiskit", ["0100000011"] * 2),
        ("qiskit", ["0x103", "0b100000011"]),
        ("qiskit", np.array([[1, 3]] * 2, np.uint8)),
        ("cirq", {770: 2}),
        ("cirq", {"770": 2}),
        ("bits", {"1100000010": 2}),
        ("bits", [SHOT] * 2),
        ("bits", np.array([SHOT] * 2, float)),
        ("bits", np.array(["1100000010"] * 2)),
        ("braket", {"1100000010": 2}),
        ("pennylane", np.array([SHOT] * 2)),
        ("pytket", {tuple(SHOT): 2}),
        ("pytket", {str(tuple(SHOT)): 2}),
        ("stim-01", np.array([SHOT] * 2, bool)),
        ("stim-b8", np.array([[3, 1]] * 2, np.uint8)),
    ],
)
def test_each_tool_has_its_own_bit_order(format, data):
    shots = read_shots(data, format, width=10)
    assert (shots.packed.tolist(), shots.width, shots.circuit) == ([[3, 1]] * 2, 10, None)


@pytest.mark.parametrize("data", [{"001": 9}, ["001"], np.zeros((2, 3), int), "counts.json"])
def test_data_of_unstated_origin_is_refused(data):
    with pytest.raises(InputError, match="Give `format`"):
        read_shots(data)


def test_the_order_of_the_keys_does_not_change_the_shots():
    for counts in ({"10": 1, "01": 2}, {"01": 2, "10": 1}):
        assert read_shots(counts, "bits").bits().tolist() == [[0, 1], [0, 1], [1, 0]]


@pytest.mark.parametrize(
    ("format", "data", "width", "cause"),
    [
        ("quil", {"0": 1}, None, "Choose from qiskit, bits, stim-01"),
        ("qiskit", {"1": 5, "10": 5, "11": 5}, 4, "decimal numbers"),
        ("cirq", {"1": 5, "10": 5, "11": 5}, 4, "decimal numbers"),
        ("qiskit", {"10": 5, "11": 5}, 4, "2 bits, but 4"),
        ("qiskit", {"012": 5}, 4, "not a string of 0 and 1"),
        ("qiskit", {"0x3": 5}, None, "Give `qubits`"),
        ("qiskit", {"0x10": 5}, 4, "fits in 4 bits"),
        ("qiskit", {-1: 5}, 4, "fits in 4 bits"),
        ("qiskit", {"01 0": 60, "01 1": 40}, 2, "other registers"),
        ("qiskit", [{"0": 1}, {"1": 1}], 1, "2 circuits"),
        ("qiskit", np.ones((2, 3), bool), 3, "either order"),
        ("qiskit", np.array([[0xF9]], np.uint8), 3, "padding"),
        ("bits", {"0x3": 5}, 4, "only qiskit and cirq"),
        ("bits", {"01": -1}, 2, "whole numbers"),
        ("bits", {"01": 0.5}, 2, "probabilities"),
        ("bits", {"01": True}, 2, "whole numbers"),
        ("bits", {"01": float("nan")}, 2, "whole numbers"),
        ("bits", {"01": 0}, 2, "no shots"),
        ("bits", {}, 2, "no shots"),
        ("bits", {"00": 4_000_000_000}, 2, "limit of 100,000,000"),
        ("bits", {"01": 10**400}, 2, "limit"),
        ("bits", {"01": -(10**5000)}, 2, "enormous number"),
        ("bits", {(0, 1): 1, ("0", "1"): 2}, 2, "keys of one kind"),
        ("bits", [[1, 0], [1]], 2, "one length"),
        ("bits", [0, 1, 1], 3, "one row of bits per shot"),
        ("bits", {"results": []}, 2, '`format="qiskit"`'),
        ("bits", {"01": 1}, 0, "from 1 to"),
        ("pennylane", np.array([[1, 1], [1, -1]]), 2, r"shot 2, bit 1 .* \(1 - e\) / 2"),
    ],
)
def test_bad_data_is_refused_with_its_cause(format, data, width, cause):
    with pytest.raises(InputError, match=cause):
        read_shots(data, format, width=width)


@pytest.mark.parametrize(
    "text",
    [
        "110\n001\n",
        "110\r\n001\r\n",
        "110\r001\r",
        "\ufeff110\n001",
        "# shots\n\n110  # first\n\n 001 \n",
        "Bell shots from Tuesday\nq0,q1,q2\n1,1,0\n,,\n0,0,1\n",
        "1;1;0;\n0;0;1;\n",
        "1\t1\t0\n0\t0\t1\n",
        'shot\n"110"\n"001"\n',
        "1.000000000000000000e+00 1.0 0.0\n0.0 0.0 1.0\n",
        '\ufeff [\r\n"110",\r\n"001"]',
    ],
)
def test_text_as_people_save_it(read, text):
    assert read(text, "bits") == [[1, 1, 0], [0, 0, 1]]


def test_a_long_file_is_read_and_checked_to_its_end(read):
    bits = np.random.default_rng(1).integers(0, 2, (30_000, 75), np.uint8)
    text = np.hstack([bits + 48, np.full((len(bits), 1), 10, np.uint8)]).tobytes()
    assert read(text, "bits") == bits.tolist()
    assert read(text, "qiskit") == bits[:, ::-1].tolist()
    with pytest.raises(InputError, match="line 30000"):
        read(text[:-2] + b"2\n", "bits")


@pytest.mark.parametrize(
    ("format", "content", "width", "cause"),
    [
        ("bits", "110\n00", None, "line 2 has 2 bits.*truncated"),
        ("bits", "O110\n0011\n", None, "line 1"),
        ("bits", "110\nend of data\n", None, "line 2"),
        ("bits", "1 -1\n1 1\n", None, "line 1.*not \\+1 and -1"),
        ("bits", "011,10\n110,11\n", None, "its count"),
        ("bits", "110\n", 4, "line 1: the shots have 3 bits"),
        ("bits", "", None, "no shots"),
        ("bits", "110\n".encode("utf-16"), None, "UTF-8"),
        ("bits", '{"01": 1, "01": 2}', None, "appears twice"),
        ("bits", '{"01": 1,\n"10', None, "line 2.*truncated"),
        pytest.param("bits", "[" * 100_000, None, "nested", id="nested"),
        ("qiskit", "1,1,0\n", 3, '`format="bits"`'),
        ("stim-b8", b"\x0d\x0a\x1a", 10, "truncated"),
        ("stim-b8", b"\x01\x1a", 4, "shot 2.*padding"),
        ("stim-b8", b"\x01", None, "`qubits`"),
        ("stim-b8", b"", 4, "no shots"),
        ("stim-b8", "101100\n010100\n", 6, "Check `format`"),
        ("stim-b8", '{"01": 1}', 8, "Check `format`"),
        ("stim-hits", "0,1\n4\n", 4, "line 2: 4 is not a bit"),
        ("stim-hits", "0,1\n1", 16, "line 2.*truncated"),
        ("stim-hits", "0,1\n  \n", 4, "line 2.*shot of zeros"),
        ("stim-dets", "shot M0\nshot D1\n", 4, "line 2.*detectors"),
        ("stim-r8", b"\x00\x00", 4, "truncated"),
        ("stim-r8", b"\x09", 4, "not stim-r8"),
        ("stim-ptb64", bytes(40), 4, "truncated"),
    ],
)
def test_bad_files_are_refused_by_name(read, format, content, width, cause):
    with pytest.raises(InputError, match=rf"shots\.dat: .*{cause}"):
        read(content, format, width=width)


@pytest.mark.parametrize("kind", ["01", "b8", "hits", "dets", "r8", "ptb64"])
@pytest.mark.parametrize("width", [10, 300])
def test_files_written_by_stim(tmp_path, kind, width):
    bits = np.random.default_rng(2).random((128, width)) < 0.3
    bits[[0, 70, -1]] = False
    path = tmp_path / "shots"
    stim.write_shot_data_file(data=bits, path=str(path), format=kind, num_measurements=width)
    assert np.array_equal(read_shots(path, f"stim-{kind}", width=width).bits(), bits)


def test_binary_shots_that_look_like_line_endings_are_kept(read):
    expected = [[1, 0, 1, 1, 0, 0], [0, 1, 0, 1, 0, 0], [0, 1, 0, 1, 1, 0]]
    assert read(b"\x0d\x0a\x1a", "stim-b8", width=6) == expected


def test_a_blank_line_is_a_shot_only_in_hits(read):
    expected = [[1, 0, 1], [0, 0, 0]]
    assert read("\ufeff# run\r\n0, 2\r\n\r\n", "stim-hits", width=3) == expected
    assert read("shot M0 M2\r\n\r\nshot\r\n", "stim-dets", width=3) == expected


def test_arrays_are_read_but_never_unpickled_or_trusted(tmp_path, read):
    path = tmp_path / "shots.npy"
    np.save(path, np.asfortranarray([SHOT, SHOT[::-1]]))
    whole = path.read_bytes()
    assert read(whole, "pennylane") == [SHOT, SHOT[::-1]]
    with pytest.raises(InputError, match="truncated"):
        read(whole[:-8], "pennylane")
    np.save(path, np.array([{"01": 1}]))
    with pytest.raises(InputError, match="pickled"):
        read_shots(path, "pennylane")


def test_paths_that_cannot_be_read(tmp_path):
    with (tmp_path / "huge").open("wb") as file:
        file.truncate(2**30 + 1)
    for name, cause in [("absent", "no such file"), (".", "folder"), ("huge", "limit")]:
        with pytest.raises(InputError, match=cause):
            read_shots(tmp_path / name, "bits")


def test_importing_the_readers_imports_no_sdk():
    code = (
        "import json, sys, bellscope.formats.paulis.operators, bellscope.formats.shots.reading;"
        "import bellscope.formats.subsystems;"
        "print(json.dumps(list(sys.modules)))"
    )
    loaded = json.loads(subprocess.check_output([sys.executable, "-c", code]))
    heavy = {"qiskit", "stim", "numba", "scipy", "cirq", "braket", "pennylane", "pytket"}
    assert not heavy & set(loaded)
