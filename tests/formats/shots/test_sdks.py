"""Results made by the SDKs themselves, live and saved. Qubits 0, 1 and 8 of ten are flipped."""

import base64
import json
import zlib

import numpy as np
import pytest
from qiskit import ClassicalRegister, QuantumCircuit, QuantumRegister
from qiskit.primitives import BitArray, StatevectorSampler
from qiskit.providers.basic_provider import BasicSimulator
from qiskit.result import Counts

from bellscope.errors import InputError
from bellscope.formats.shots import qiskit as shots_qiskit
from bellscope.formats.shots.reading import read_shots

SHOT = [1, 1, 0, 0, 0, 0, 0, 0, 1, 0]
TOP, BOTTOM = SHOT[:3], SHOT[3:]


def rows(source, format=None, **options):
    return read_shots(source, format, **options).bits().tolist()


@pytest.fixture
def saved(tmp_path):
    def saved(data, **options):
        path = tmp_path / "result.json"
        path.write_text(data if isinstance(data, str) else json.dumps(data, **options))
        return path

    return saved


@pytest.fixture
def circuit():
    registers = ClassicalRegister(3, "top"), ClassicalRegister(7, "bottom")
    circuit = QuantumCircuit(QuantumRegister(10), *registers, name="r1-c2")
    circuit.metadata = {"bellscope": "r1-c3"}
    circuit.x([0, 1, 8])
    circuit.measure(range(10), range(10))
    return circuit


def test_qiskit_backend_result(circuit, saved):
    result = BasicSimulator().run(circuit, shots=3, memory=True).result()
    path = saved(result.to_dict(), default=str)
    for source in (result, path):
        assert rows(source, "qiskit") == [SHOT] * 3
        assert rows(source, "qiskit", registers=["bottom", "top"]) == [BOTTOM + TOP] * 3
        assert rows(source, "qiskit", registers=["top"], width=3) == [TOP] * 3
        assert read_shots(source, "qiskit").circuit == "r1-c2"
    assert rows(result.get_counts()) == rows(result.get_memory(), "qiskit") == [SHOT] * 3
    assert rows(Counts({259: 1, 1: 1}), width=10) == [[1] + [0] * 9, SHOT]
    with pytest.raises(InputError, match="comes from qiskit"):
        read_shots(result.get_counts(), "bits")


def test_qiskit_sampler_result(circuit, saved):
    encoder = pytest.importorskip("qiskit_ibm_runtime").RuntimeEncoder
    result = StatevectorSampler().run([circuit], shots=3).result()
    assert rows(result) == rows(result[0].data) == rows(result[0].join_data()) == [SHOT] * 3
    for live in (result, result[0], list(result)):
        # Sorting puts "bottom" first in the file.
        for source in (live, saved(live, cls=encoder, sort_keys=True)):
            assert rows(source, "qiskit") == [SHOT] * 3
            assert rows(source, "qiskit", registers=["bottom", "top"]) == [BOTTOM + TOP] * 3
            assert read_shots(source, "qiskit").circuit == "r1-c3"


@pytest.mark.parametrize(
    ("registers", "cause"), [(["c"], "'top', 'bottom'"), (["top", "top"], "each once")]
)
def test_wrong_registers(circuit, registers, cause):
    with pytest.raises(InputError, match=cause):
        read_shots(StatevectorSampler().run([circuit], shots=1).result(), registers=registers)


def test_several_circuits_are_refused(circuit):
    for result in (
        StatevectorSampler().run([circuit] * 2, shots=1).result(),
        BasicSimulator().run([circuit] * 2, shots=1).result(),
        BitArray(np.zeros((2, 5, 1), np.uint8), 3),
    ):
        with pytest.raises(InputError, match=r"2 circuits.*one at a time"):
            read_shots(result)


def test_padding_of_a_bit_array_is_not_data():
    array = np.array([[0xF9]], np.uint8)
    assert read_shots(BitArray(array, 3)).packed.tolist() == [[1]]
    assert array[0, 0] == 0xF9


def test_compressed_shots_are_bounded(saved, monkeypatch):
    monkeypatch.setattr(shots_qiskit, "MAX_INFLATED_BYTES", 1 << 20)
    bomb = zlib.compress(bytes(1 << 21))
    for data, cause in [(bomb, "limit of 1 MiB"), (bomb[:40], "truncated"), (b"abc", "damaged")]:
        array = {"__type__": "ndarray", "__value__": base64.b64encode(data).decode()}
        path = saved({"__type__": "BitArray", "__value__": {"array": array, "num_bits": 3}})
        with pytest.raises(InputError, match=cause):
            read_shots(path, "qiskit")


def test_cirq(saved):
    cirq = pytest.importorskip("cirq")
    q = cirq.LineQubit.range(10)

    def run(*measurements):
        flips = cirq.X.on_each(q[0], q[1], q[8])
        return cirq.Simulator().run(cirq.Circuit(flips, *measurements), repetitions=3)

    whole = run(cirq.measure(*q, key="m"))
    assert rows(whole) == rows(whole.histogram(key="m"), "cirq", width=10) == [SHOT] * 3
    split = run(cirq.measure(*q[:3], key="top"), cirq.measure(*q[3:], key="bottom"))
    for source in (split, saved(cirq.to_json(split))):
        assert rows(source, "cirq", registers=["top", "bottom"]) == [SHOT] * 3
        with pytest.raises(InputError, match=r"order of.*`registers="):
            read_shots(source, "cirq")
    damaged = json.loads(cirq.to_json(whole))
    damaged["records"]["m"]["shape"][0] = 2
    for source, cause in [
        (damaged, "does not match"),
        (run(cirq.measure(*q, key="m"), cirq.measure(*q, key="m")), "used 2 times"),
        ([whole, whole], "2 circuits"),
        (saved(cirq.to_json(cirq.Circuit())), "'Circuit' is not read"),
    ]:
        with pytest.raises(InputError, match=cause):
            read_shots(source, "cirq")


@pytest.mark.parametrize("as_counts", [False, True])
def test_pytket(saved, as_counts):
    pytket = pytest.importorskip("pytket")
    from pytket.backends.backendresult import BackendResult
    from pytket.utils.outcomearray import OutcomeArray

    bits = [pytket.Bit("top", k) for k in range(3)] + [pytket.Bit("bottom", k) for k in range(7)]
    shots = OutcomeArray.from_readouts([SHOT[::-1]] * 3)
    data = {"counts": shots.counts()} if as_counts else {"shots": shots}
    result = BackendResult(c_bits=bits[::-1], **data)
    for source in (result, saved(result.to_dict(), default=int)):
        assert rows(source, "pytket", registers=["top", "bottom"]) == [SHOT] * 3
        with pytest.raises(InputError, match="`registers="):
            read_shots(source, "pytket")
