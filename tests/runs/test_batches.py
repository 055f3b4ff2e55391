"""A run that has had many calls of `add` stays whole, and a further call stays cheap."""

import json
import shutil

import numpy as np
import pytest

import bellscope as bs
from bellscope.runs import batches, store

CALLS = 2 * batches.SUMMARY_BATCHES + 5


def result(number):
    return np.random.default_rng(number).integers(0, 2, (30, 10))


def planned(**options):
    paulis = ["X" * 10, "Y" * 10, "Z" * 10]
    return bs.Run.plan("state", None, paulis, qubits=10, queries=10**7, calibrate=False, **options)


def fill(run, calls):
    ids = [circuit.id for circuit in run.pending()]
    for number in calls:
        run.add({ids[number % 3]: result(number)}, "bits")
    return run


@pytest.fixture(scope="module")
def long_run(tmp_path_factory):
    return fill(planned(path=tmp_path_factory.mktemp("long"), seed=1), range(CALLS)).path


@pytest.fixture
def folder(long_run, tmp_path):
    return shutil.copytree(long_run, tmp_path / "run")


def test_it_answers_alike_in_memory_on_disk_and_copied(folder, tmp_path):
    in_memory = fill(planned(seed=1), range(CALLS))
    expected = in_memory.estimate().to_dict()
    assert expected["queries"] == 30 * CALLS
    in_memory.save(tmp_path / "saved")
    bs.Run.open(folder).save(tmp_path / "copied")
    for name in ("run", "saved", "copied"):
        assert bs.Run.open(tmp_path / name).estimate().to_dict() == expected


def test_early_results_are_still_recognised(folder):
    run = bs.Run.open(folder)
    first, second, _ = run.pending()
    assert run.add({first.id: result(0)}, "bits").skipped == (first.id,)
    with pytest.raises(bs.InputError, match=f"the result of {first.id}"):
        run.add({second.id: result(0)}, "bits")


def test_an_open_run_catches_up_across_a_summary(folder):
    behind = bs.Run.open(folder)
    fill(bs.Run.open(folder), range(CALLS, CALLS + batches.SUMMARY_BATCHES))
    assert fill(behind, range(CALLS - 9, CALLS + 70)).queries == 30 * (CALLS + 70)


@pytest.mark.parametrize("name", ["shots/1.b8", "shots/summary-1.npz", "catalogues/1.json"])
def test_damage_to_an_early_file_is_named(folder, name):
    content = (folder / name).read_bytes()
    (folder / name).write_bytes(bytes([content[0] ^ 1]) + content[1:])
    with pytest.raises(bs.DamagedRunError, match=name):
        bs.Run.open(folder).estimate()
    (folder / name).unlink()
    with pytest.raises(bs.DamagedRunError, match=name):
        bs.Run.open(folder)


def test_a_file_that_goes_while_the_run_is_open_is_named(folder):
    run = bs.Run.open(folder)
    run.estimate()
    (folder / "shots/1.b8").write_bytes(b"")
    with pytest.raises(bs.DamagedRunError, match=r"1\.b8"):
        run.estimate()


def test_a_failed_commit_of_a_summary_and_a_catalogue_changes_nothing(tmp_path, monkeypatch):
    last = batches.SUMMARY_BATCHES - 1
    run, replace = fill(planned(path=tmp_path), range(last)), store._replace

    def fail_at_manifest(path, parts):
        if path.name == "run.json":
            raise OSError("the disk is full")
        return replace(path, parts)

    with monkeypatch.context() as patch, pytest.raises(bs.InputError, match="Nothing was changed"):
        patch.setattr(store, "_replace", fail_at_manifest)
        fill(run, [last])
    assert (tmp_path / "catalogues/1.json").exists() and run.queries == 30 * last
    fill(bs.Run.open(tmp_path), [1000])
    assert fill(run, [last, 1000]).queries == bs.Run.open(tmp_path).queries == 30 * (last + 2)
    assert run.estimate().to_dict() == bs.Run.open(tmp_path).estimate().to_dict()


def test_opening_and_adding_touch_few_files(folder, monkeypatch):
    touched, read, check_size = [], store.Folder.read, store.check_size
    monkeypatch.setattr(store.Folder, "read", lambda *a: touched.append(a[1]) or read(*a))
    run = bs.Run.open(folder)
    assert len(touched) < 20
    touched.clear()
    monkeypatch.setattr(store, "check_size", lambda *a: touched.append(a[1]) or check_size(*a))
    fill(run, [CALLS])
    assert len(touched) < 5
    manifest = json.loads((folder / "run.json").read_text())
    assert len(manifest["files"]) < 30 and len(manifest["batches"]) == CALLS + 1


def test_reported_times_survive_a_summary(tmp_path):
    question = {"qubits": 1, "norm_bound": 1, "queries": 2000, "no_ancillas": True}
    run = bs.Run.plan("hamiltonian", **question, path=tmp_path)
    circuit = next(circuit for circuit in run.pending() if circuit.time)
    for number in range(batches.SUMMARY_BATCHES):
        time = 2 * circuit.time if number % 4 == 0 else None
        run.add({circuit.id: {"0": 1}}, "bits", again=True, time=time)
    expected = 1.25 * batches.SUMMARY_BATCHES * circuit.time
    assert bs.Run.open(tmp_path)._record.evolution_time == pytest.approx(expected)
