"""Results of Braket's local simulator: the order of their columns, and program sets."""

import json
from types import SimpleNamespace

import numpy as np
import pytest
from braket.circuits import Circuit
from braket.default_simulator import StateVectorSimulator
from braket.devices import LocalSimulator
from braket.ir.openqasm import Program, ProgramSet
from hypothesis import given
from hypothesis import strategies as st

import bellscope as bs
from bellscope.circuits.gates import Gate
from bellscope.errors import InputError
from bellscope.formats.braket.devices import BraketDevice
from bellscope.formats.braket.writing import verbatim_program
from bellscope.formats.shots.naming import split_by_circuit
from bellscope.formats.shots.reading import read_readouts, read_shots

IDS = [f"r1-0000{k}-abcdef" for k in range(3)]
ONE_HOT = np.eye(3, dtype=int).tolist()
FAILURE = {
    "inputsIndex": 0,
    "failureMetadata": {"failureReason": "QPU busy", "retryable": True, "category": "DEVICE"},
}


def rows(source, **options):
    return read_shots(source, "braket", **options).bits().tolist()


def program(wire, layout=(7, 2, 5), named=True):
    """Our own text for a circuit that flips one wire, under that wire's id."""
    device = BraketDevice(frozenset({"rx", "rz", "cz"}), "cz")
    name = IDS[wire] if named else None
    return Program(source=verbatim_program([Gate("y", (layout[wire],))], layout, device, name))


def forms(task):
    """A task's result as the SDK's object, as the schema and as JSON."""
    schema = StateVectorSimulator().run(task, shots=2)
    saved = json.loads(schema.json())
    return LocalSimulator().run(task, shots=2).result(), schema, saved


def saved_set(programs):
    result = StateVectorSimulator().run(ProgramSet(programs=programs), shots=2 * len(programs))
    return json.loads(result.json())


def by_id(source):
    return {name: rows(entry) for name, entry in split_by_circuit(source, "braket").items()}


@pytest.mark.parametrize(
    "task",
    [
        Circuit().x(0).i(1).measure([1, 0]).to_ir("OPENQASM"),
        Program(source="bit[2] b; qubit[2] q; x q[0]; b[1] = measure q[0]; b[0] = measure q[1];"),
    ],
)
def test_qubits_measured_out_of_order_must_be_named(task):
    for result in forms(task):
        with pytest.raises(InputError, match=r"`registers=\['1', '0'\]` or `registers=\['0', '1'"):
            rows(result)
        assert rows(result, registers=["0", "1"]) == [[1, 0]] * 2
        assert rows(result, registers=["1", "0"]) == [[0, 1]] * 2
        assert rows(result, registers=["0"]) == [[1]] * 2


@pytest.mark.parametrize(
    "source",
    ["b[0] = measure $1;\nb[1] = measure $0;", "measure q[0] -> b[1];\nmeasure q[1] -> b[0];"],
)
def test_sorted_columns_do_not_hide_the_order_of_the_program(source):
    result = {"measurements": [[1, 0]], "measuredQubits": [0, 1]}
    assert rows(result) == [[1, 0]]
    with pytest.raises(InputError, match=r"`registers=\['1', '0'\]` or `registers=\['0', '1'"):
        rows(result | {"additionalMetadata": {"action": {"source": source}}})


def test_a_calibration_takes_one_register_by_its_bare_name():
    result = {"measurements": [[0, 0, 1]], "measuredQubits": [0, 1, 10]}
    assert read_readouts({"1": result}, "braket", 1, "10").shots.bits().tolist() == [[1]]


def test_qubits_in_rising_order_need_no_names():
    for result in forms(Circuit().x(2).i(5).to_ir("OPENQASM")):
        assert rows(result) == [[1, 0]] * 2


def test_our_programs_come_back_with_wire_k_in_bit_k():
    for result in forms(program(0)):
        assert rows(result) == [[1, 0, 0]] * 2
        assert read_shots(result, "braket").circuit == IDS[0]
    assert rows(forms(program(0))[0].measurement_counts) == [[1, 0, 0]] * 2


@given(st.permutations(range(5)), st.permutations(range(5)), st.integers(0, 2))
def test_whatever_columns_a_device_returns(layout, columns, wire):
    result = {
        "measurements": [[int(qubit == layout[wire]) for qubit in columns]],
        "measuredQubits": columns,
        "additionalMetadata": {"action": program(wire, layout[:3]).dict()},
    }
    assert rows(result) == [ONE_HOT[wire]]


def test_a_result_of_other_qubits_or_another_circuit_is_refused():
    with pytest.raises(InputError, match=r"measures qubits \[7, 2, 5\]"):
        rows(forms(program(0))[2] | {"measuredQubits": [0, 1, 2]})
    run = bs.Run.plan("state", "H 0", ["X"], epsilon=0.3, seed=1)
    first, second = run.pending()[:2]
    result = LocalSimulator().run(Program(source=first.to_qasm3()), shots=2).result()
    with pytest.raises(InputError, match=f"comes from circuit {first.id}"):
        run.add({second.id: result})


def test_probabilities_count_only_if_they_are_shots():
    result = {"measuredQubits": [0, 1], "measurementProbabilities": {"10": 0.75, "00": 0.25}}
    assert rows(result | {"taskMetadata": {"shots": 4}}) == [[0, 0]] + [[1, 0]] * 3
    for damaged in (result, result | {"taskMetadata": {"shots": 10}}):
        with pytest.raises(InputError, match="only probabilities"):
            rows(damaged)


def test_a_program_set_is_split_by_id_and_not_by_position(tmp_path):
    programs = [program(wire) for wire in (2, 0, 1, 0)]
    saved, path = saved_set(programs), tmp_path / "results.json"
    path.write_text(json.dumps(saved))
    schema = StateVectorSimulator().run(ProgramSet(programs=programs), shots=8)
    expected = {IDS[0]: [ONE_HOT[0]] * 4, IDS[1]: [ONE_HOT[1]] * 2, IDS[2]: [ONE_HOT[2]] * 2}
    assert by_id(saved) == by_id(path) == by_id(schema) == expected
    assert rows(saved["programResults"][0]) == rows(schema.programResults[0]) == expected[IDS[2]]
    with pytest.raises(InputError, match="holds 4 circuits"):
        rows(path)
    with pytest.raises(InputError, match="lacks the line"):
        by_id(saved_set([program(0), program(1, named=False)]))


def test_other_sources_are_not_split(tmp_path):
    (tmp_path / "counts.json").write_text('{"01": 2}')
    assert split_by_circuit(tmp_path / "counts.json", "braket") is None
    assert split_by_circuit(tmp_path / f"{IDS[0]}.json", "braket") is None
    assert split_by_circuit(tmp_path / "results.json", "qiskit") is None
    assert split_by_circuit({IDS[0]: {"01": 2}}, "braket") is None


def test_a_failed_circuit_loses_no_other_shots():
    saved = saved_set([program(0), program(1)])
    saved["programResults"][0]["executableResults"] = [FAILURE]
    shares = {"measuredQubits": [7, 2, 5], "measurementProbabilities": {"010": 1.0}}
    saved["programResults"][1]["executableResults"] = [shares]
    with pytest.warns(UserWarning, match=r"1 of 2 circuits failed.*QPU busy"):
        assert by_id(saved) == {IDS[1]: [ONE_HOT[1]] * 2}
    for failed in (FAILURE, saved["programResults"][0]):
        with pytest.raises(InputError, match="QPU busy"):
            rows(failed)


def test_a_program_set_as_it_lies_in_s3(tmp_path):
    def put(folder, name, content):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(json.dumps(content))
        return name

    saved, task = saved_set([program(1), program(0)]), tmp_path / "task"
    for k, part in enumerate(saved["programResults"]):
        home = task / "programs" / str(k)
        part["source"] = put(home, "program.json", part["source"])
        part["executableResults"] = [put(home, "executables/0.json", *part["executableResults"])]
        saved["programResults"][k] = put(task, f"programs/{k}/results.json", part)
    saved["taskMetadata"] = put(task, "metadata.json", saved["taskMetadata"])
    top = task / put(task, "results.json", saved)
    assert by_id(top) == {IDS[0]: [ONE_HOT[0]] * 2, IDS[1]: [ONE_HOT[1]] * 2}
    alone = task / "programs/0/executables/0.json"
    assert rows(alone, registers=["7", "2", "5"]) == [ONE_HOT[1]] * 2
    with pytest.raises(InputError, match="whole folder"):
        by_id(saved)
    alone.unlink()
    with pytest.raises(InputError, match=r"executables/0\.json: there is no such file"):
        by_id(top)
    put(task, "results.json", saved | {"taskMetadata": "../metadata.json"})
    with pytest.raises(InputError, match="outside the task's folder"):
        by_id(top)


def check_live_set(result):
    assert by_id(result) == {IDS[1]: [ONE_HOT[1]] * 2, IDS[0]: [ONE_HOT[0]] * 2}
    for entry in (result.entries[0], result.entries[0].entries[0]):
        assert read_shots(entry).bits().tolist() == [ONE_HOT[1]] * 2


def test_the_live_program_set_of_a_recent_sdk():
    sets = pytest.importorskip("braket.program_sets")
    check_live_set(LocalSimulator().run(sets.ProgramSet([program(1), program(0)], 2)).result())


def test_stand_ins_for_the_live_program_set():
    """Dask and recent releases of the SDK need different versions of cloudpickle."""

    def made(name, **fields):
        return type(name, (SimpleNamespace,), {"__module__": "braket.tasks"})(**fields)

    def composite(wire):
        entry = made(
            "MeasuredEntry",
            measurements=np.array([ONE_HOT[wire]] * 2),
            measurements_from_device=True,
            probabilities={},
            measured_qubits=[7, 2, 5],
            program=program(wire).source,
        )
        return made(
            "CompositeEntry", entries=[entry], program=program(wire), shots_per_executable=2
        )

    check_live_set(made("ProgramSetQuantumTaskResult", entries=[composite(1), composite(0)]))
