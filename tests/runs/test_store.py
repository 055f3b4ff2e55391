"""No shot is lost or counted twice, whatever happens to the process or the disk."""

import json
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from qiskit_aer import AerSimulator
from truth import tilted

import bellscope as bs

posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals and limits")


def planned(path, **options):
    options = {"queries": 3000, "calibrate": False, "seed": 1, "method": "shadows"} | options
    return bs.Run.plan("state", paulis=["X0", "Y0 Z9"], qubits=10, path=path, **options)


@pytest.fixture
def run(tmp_path):
    paulis = ["X" * 10, "Y" * 10, "Z" * 10]
    question = {"queries": 1500, "calibrate": False, "seed": 1}
    return bs.Run.plan("state", paulis=paulis, qubits=10, path=tmp_path / "run", **question)


def result_file(run, circuit, seed=0, shots=None):
    bits = np.random.default_rng(seed).integers(0, 2, (shots or circuit.shots, 10))
    path = run.path.parent / str(seed) / f"{circuit.id}.txt"
    path.parent.mkdir(exist_ok=True)
    np.savetxt(path, bits, "%d", "")
    return path


def snapshot(folder):
    return {p: p.read_bytes() for p in folder.rglob("*") if p.is_file() and p.name != ".lock"}


def test_a_partial_result_leaves_the_rest_pending(run):
    first = run.pending()[0]
    run.add([result_file(run, first, shots=200)], "bits")
    assert bs.Run.open(run.path).pending()[0].shots == first.shots - 200


def test_the_same_shots_count_once_even_copied_and_reordered(run):
    path = result_file(run, run.pending()[0], shots=200)
    assert run.add([path, path], "bits").shots == 200
    path.write_text("\n".join(sorted(path.read_text().split())))
    assert run.add([path], "bits").skipped == (str(path),)
    assert run.queries == 200
    run.add([path], "bits", again=True)
    assert run.queries == 400


def test_a_certain_outcome_may_repeat_in_a_new_file(run, tmp_path):
    path = tmp_path / f"{run.pending()[0].id}.json"
    path.write_text(json.dumps({"0" * 10: 100}))
    run.add([path], "bits")
    assert run.add([path], "bits").shots == 0
    os.utime(path, ns=(1, 1))
    assert run.add([path], "bits").shots == 100


def test_results_for_the_wrong_circuit_are_refused(run, tmp_path):
    first, second, _ = run.pending()
    good = result_file(run, first)
    run.add([good], "bits")
    before = snapshot(run.path)
    foreign = planned(tmp_path / "other").pending()[0].id
    for name, message in [(second.id, first.id), (foreign, "another run"), ("x", "no circuit")]:
        with pytest.raises(bs.InputError, match=message):
            run.add([shutil.copy(good, tmp_path / f"{name}.txt")], "bits")
    with pytest.raises(bs.InputError, match="10"):
        run.add({second.id: {"000": 5}}, "bits")
    assert snapshot(run.path) == before


def test_a_result_that_names_another_circuit_is_refused():
    run = bs.Run.plan("state", tilted(), ["XII", "ZII"], queries=100, calibrate=False)
    first, second = run.pending()
    with pytest.raises(bs.InputError, match=f"comes from circuit {first.id}"):
        run.add({second.id: AerSimulator().run(first.to_qiskit(), shots=50).result()})


def test_one_truncated_file_stops_the_whole_add(run):
    good, cut = (result_file(run, c, seed) for seed, c in enumerate(run.pending()[:2]))
    cut.write_text(cut.read_text()[:-5])
    before = snapshot(run.path)
    with pytest.raises(bs.InputError, match=cut.name):
        run.add([good, cut], "bits")
    assert snapshot(run.path) == before


def test_a_run_is_never_overwritten(run, tmp_path):
    before = snapshot(tmp_path)
    with pytest.raises(bs.InputError, match="exists already"):
        planned(run.path)
    with pytest.raises(bs.InputError, match="exists already"):
        bs.Run.from_bell_shots(["00"], format="bits").save(tmp_path)
    assert snapshot(tmp_path) == before


@pytest.mark.parametrize("harm", ["flip", "truncate", "delete"])
def test_damage_to_any_stored_file_is_named(tmp_path, harm):
    bs.learn_state(tilted(), ["XII"], queries=100, path=tmp_path / "run")
    for path, content in snapshot(tmp_path / "run").items():
        middle = len(content) // 2
        if harm == "delete":
            path.unlink()
        else:
            rest = bytes([content[middle] ^ 1]) + content[middle + 1 :]
            path.write_bytes(content[:middle] + (rest if harm == "flip" else b""))
        with pytest.raises(bs.InputError, match=path.name):
            bs.Run.open(tmp_path / "run").execute().estimate()
        path.write_bytes(content)


def test_a_later_format_asks_for_an_upgrade(run):
    manifest = run.path / "run.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"version": 99}))
    with pytest.raises(bs.InputError, match="Upgrade"):
        bs.Run.open(run.path)


def in_child(script, *arguments):
    return subprocess.run(
        [sys.executable, "-c", script, *map(str, arguments)], capture_output=True, text=True
    )


# Forks are cheap, so the command is killed at each of its file operations in turn.
KILLED_AT_EACH_STEP = """
import os, shutil, signal, sys, itertools
import bellscope as bs, filelock
start, result = sys.argv[1:]
bs.Run.open(shutil.copytree(start, start + "-warm")).add([result], "bits")
for step in itertools.count():
    copy = shutil.copytree(start, f"{start}-{step}")
    if not os.fork():
        count, sync = itertools.count(), os.fsync
        def maybe_die(*_):
            if next(count) == step:
                os.kill(os.getpid(), signal.SIGKILL)
        sys.addaudithook(lambda event, _: event in ("open", "os.rename") and maybe_die())
        os.fsync = lambda handle: (maybe_die(), sync(handle))
        bs.Run.open(copy).add([result], "bits")
        os._exit(0)
    print(copy, status := os.wait()[1])
    if not status:
        break
"""


@posix
def test_a_kill_at_any_step_leaves_the_run_whole(run):
    first, second, _ = run.pending()
    run.add([result_file(run, first)], "bits")
    path = result_file(run, second, seed=1)
    lines = [
        line.split() for line in in_child(KILLED_AT_EACH_STEP, run.path, path).stdout.splitlines()
    ]
    assert [int(status) for _, status in lines] == [signal.SIGKILL] * (len(lines) - 1) + [0]
    survivors = [bs.Run.open(folder) for folder, _ in lines]
    assert {survivor.queries for survivor in survivors[:-1]} == {500, 1000}
    expected = survivors[-1].estimate().to_dict()
    for survivor in survivors:
        survivor.add([path], "bits")
        assert survivor.estimate().to_dict() == expected


FULL_DISK = """
import resource, signal, sys
from bellscope.cli.main import main
import bellscope.api.learning
signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
resource.setrlimit(resource.RLIMIT_FSIZE, (500, 500))
main(sys.argv[1:])
"""


@posix
def test_a_full_disk_changes_nothing_and_says_so(run, tmp_path):
    path = result_file(run, run.pending()[0])
    before = snapshot(tmp_path)
    for command in (("add", run.path, path), ("import", "bell", path, "-o", tmp_path / "new")):
        child = in_child(FULL_DISK, *command, "--format", "bits")
        assert child.returncode == 2
        assert "Nothing was changed" in child.stderr
        assert snapshot(tmp_path) == before
    assert run.add([path], "bits").shots == 500


ALL_AT_ONCE = """
import os, sys
import bellscope as bs
run = bs.Run.open(sys.argv[1])
for result in sys.argv[2:] * 2:
    if not os.fork():
        run.add([result], "bits")
        os._exit(0)
sys.exit(any(os.wait()[1] for _ in sys.argv[2:] * 2))
"""


@posix
def test_processes_that_add_at_once_lose_and_repeat_nothing(run):
    files = [result_file(run, run.pending()[seed % 3], seed, shots=100) for seed in range(9)]
    assert in_child(ALL_AT_ONCE, run.path, *files).returncode == 0
    assert bs.Run.open(run.path).queries == 900


def test_two_handles_open_the_next_round_once(tmp_path):
    one = bs.Run.plan("state", paulis=["Z"], qubits=1, epsilon=0.05, calibrate=False, path=tmp_path)
    other = bs.Run.open(tmp_path)
    (circuit,) = one.pending()
    one.add({circuit.id: {"0": circuit.shots // 2 + 1, "1": circuit.shots // 2}}, "bits")
    assert [c.id for c in one.pending()] == [c.id for c in other.pending()]
    assert len(bs.Run.open(tmp_path).rounds) == 2


def test_a_run_holds_plain_data_only(tmp_path):
    bs.learn_state(tilted(), "all", epsilon=0.3, entangling=True, calibrate=True, path=tmp_path)
    for path in snapshot(tmp_path):
        assert path.suffix in (".json", ".npz", ".b8")
        if path.suffix == ".npz":
            assert all(a.dtype.kind in "uif" for a in np.load(path, allow_pickle=False).values())
        assert str(Path.cwd()).encode() not in path.read_bytes()
