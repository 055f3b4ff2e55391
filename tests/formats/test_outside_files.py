"""Files that the SDKs and other people wrote, against values found without this library."""

import json

import numpy as np
import pytest

from bellscope.formats.paulis.operators import read_operator, read_paulis
from bellscope.formats.shots.reading import read_basis_shots, read_shots
from bellscope.formats.subsystems import read_subsystems

SHOT_FILES = """
qiskit_counts.json qiskit_counts_two_registers.json qiskit_counts_hex.json qiskit_counts_int.json
qiskit_result_two_registers.json qiskit_bitarray.npy qiskit_runtime_sampler.json
qiskit_runtime_sampler_two_registers.json qiskit_runtime_pub_list.json
cirq_result.json cirq_result_two_keys.json cirq_histogram.json
braket_result.json braket_result_string_bits.json braket_counts.json
pytket_result.json pytket_result_two_registers.json pennylane_counts.json pennylane_sample.npy
stim_shots.01 stim_shots.b8 stim_shots.hits stim_shots.dets stim_shots.r8 stim_shots.ptb64
"""
OPERATOR_FILES = """
qiskit_repr.txt qiskit_list.json qiskit_sparse_list.json openfermion.txt openfermion.data
cirq.txt cirq.json pennylane.txt pennylane_pauli_rep.txt stim.txt
"""


@pytest.fixture
def fixtures(shared):
    return shared / "formats" / "fixtures"


@pytest.fixture
def expected(fixtures):
    return json.loads((fixtures / "expected.json").read_text())


def square(shots, label):
    a, b = np.hsplit(1 - 2 * shots.bits().astype(int), 2)
    factors = {"I": a * a, "X": a, "Y": -a * b, "Z": b}
    return np.prod([factors[letter][:, k] for k, letter in enumerate(label)], axis=0).mean()


def mean_of_matching(read, label):
    codes = np.array(["IXYZ".index(letter) for letter in label])
    matches = (np.repeat(read.bases, read.counts, axis=0) == codes)[:, codes > 0].all(axis=1)
    return 1 - 2 * (read.shots.bits()[matches][:, codes > 0].sum(axis=1) % 2).mean()


@pytest.mark.parametrize("name", SHOT_FILES.split())
def test_bell_shots(fixtures, expected, name):
    tool = name.partition("_")[0]
    format = f"stim-{name.partition('.')[2]}" if tool == "stim" else tool
    registers = ["top", "bottom"] if "two" in name and tool != "qiskit" else None
    shots = read_shots(fixtures / name, format, width=6, registers=registers)
    assert len(shots) in (4000, 3968, 2000)
    for label, value in expected["expectations"].items():
        assert square(shots, label) == pytest.approx(value**2, abs=4 / len(shots) ** 0.5)


@pytest.mark.parametrize("name", OPERATOR_FILES.split())
def test_operators(fixtures, expected, name):
    operator = read_operator(fixtures / f"operator_{name}", None)
    found = zip(operator.paulis.labels(), operator.coefficients, strict=True)
    assert dict(found) == expected["operator"]


def test_pennylane_shadow(fixtures, expected):
    read = read_basis_shots(fixtures / "pennylane_shadow.npy", "pennylane")
    for label, value in expected["expectations"].items():
        assert mean_of_matching(read, label) == pytest.approx(value, abs=0.3)


def test_device_data(shared):
    shots = read_shots(shared / "data/ibm-bell/hidden-pauli-12.json", "qiskit")
    assert square(shots, "IZIZZXYYYXYZ") == pytest.approx(0.506024, abs=1e-6)
    ions = read_basis_shots(shared / "data/ion-tomography/a3.json", "bits")
    assert mean_of_matching(ions, "IXY") == pytest.approx(-0.8967, abs=1e-4)


def test_shadow_text(shared):
    folder = shared / "data/shadow-text"
    read = read_basis_shots(folder / "measurement.txt", "shadow-text")
    means = [
        mean_of_matching(read, p) for p in read_paulis(folder / "observables.txt", 10).labels()
    ]
    assert means == pytest.approx(np.loadtxt(folder / "expected_observables.txt"), abs=1e-6)
    assert read_subsystems(folder / "subsystems.txt", 10)[:2] == [[0, 1], [1, 2]]


def test_a_molecule(shared):
    operator = read_operator(shared / "data/molecules/lih-12.txt", None)
    assert operator.paulis.codes.shape == (631, 12)
