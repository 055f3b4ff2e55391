"""No output replaces data, and none is left half written."""

import os
import stat
from pathlib import Path

import pytest

import bellscope as bs
from bellscope.backends.simulators import filling
from bellscope.runs import atomic, store

EXAMPLES = Path(__file__).parents[2] / "examples"
LEARN = "learn", "state", EXAMPLES / "ghz.qasm", "--epsilon", 0.3
posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX permissions and links")


def snapshot(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@posix
def test_no_output_replaces_an_input_or_a_file_of_a_run(cli, tmp_path):
    (tmp_path / "paulis.html").write_text("XXY\n")
    (tmp_path / "counts.csv").write_text("bitstring,count\n01,7\n")
    cli(*LEARN, "--paulis", "paulis.html", "-o", "run")
    cli(*LEARN, "--all", "-o", "other")
    (tmp_path / "link.csv").symlink_to("run/shots/1.b8")
    before = snapshot(tmp_path)
    for name in (
        "run/shots/1.b8",
        "run/shots/99.b8",
        "other/run.json",
        "link.csv",
        "run/x/../.lock",
    ):
        assert "belongs to the run" in cli("estimate", "run", "--csv", name, status=2)
    assert "not an earlier answer" in cli("estimate", "run", "--csv", "counts.csv", status=2)
    for command in (
        (*LEARN, "--paulis", "paulis.html", "-o", "new", "--csv", tmp_path / "paulis.html"),
        ("report", "run", "--paulis", "paulis.html", "-o", "paulis.html"),
    ):
        assert "is an input" in cli(*command, status=2)
    for command in (
        ("report", "run", "-o", "run/rounds/1.html"),
        ("reproduce", "gentle-vote", "--quick", "-o", "run/shots"),
        ("budget", "state", "--qubits", 1, "--all", "--epsilon", 0.1, "--plot", "run/shots/a.png"),
        (*LEARN, "--all", "-o", "run/circuits"),
    ):
        assert "belongs to the run" in cli(*command, status=2)
    with pytest.raises(bs.InputError, match="not an earlier answer"):
        bs.Run.open("run").estimate().to_csv("paulis.html")
    assert snapshot(tmp_path) == before


@posix
def test_an_earlier_answer_is_replaced_and_keeps_its_permissions(cli, tmp_path):
    table = tmp_path / "run" / "answer.csv"
    cli(*LEARN, "--all", "-o", "run", "--csv", table)
    table.chmod(0o640)
    cli("estimate", "run", "--paulis", EXAMPLES / "paulis.txt", "--csv", table)
    assert len(table.read_text().splitlines()) < 64
    assert stat.S_IMODE(table.stat().st_mode) == 0o640
    cli("estimate", "run", "--csv", os.devnull)
    assert stat.S_ISCHR(Path(os.devnull).stat().st_mode)


def full_disk(*_):
    raise OSError(28, "No space left on device")


def test_a_failed_write_leaves_the_old_file(cli, tmp_path, monkeypatch):
    cli(*LEARN, "--all", "-o", "run", "--csv", "answer.csv")
    cli("report", "run", "-o", "report.html")
    before, asked = snapshot(tmp_path), ("run", "--paulis", EXAMPLES / "paulis.txt")
    monkeypatch.setattr(atomic.os, "fsync", full_disk)
    assert "No space" in cli("report", *asked, "-o", "report.html", status=2)
    with pytest.raises(bs.InputError, match="No space"):
        bs.Run.open("run").estimate(["XXX"]).to_csv("answer.csv")
    assert snapshot(tmp_path) == before


@posix
def test_an_empty_folder_is_filled_and_not_replaced(cli, tmp_path):
    tmp_path.chmod(0o2770)
    before = tmp_path.stat()
    cli(*LEARN, "--all", "-o", ".")
    assert (tmp_path.stat().st_ino, tmp_path.stat().st_mode) == (before.st_ino, before.st_mode)
    assert cli("estimate", ".", "--json")["queries"] > 0
    assert "exists already" in cli(*LEARN, "--all", "-o", ".", status=2)


def test_filling_a_folder_can_be_done_again_after_a_failure_or_a_kill(tmp_path, monkeypatch):
    run = bs.Run.from_basis_shots({"Y": {"1": 5}}, "bits")
    with monkeypatch.context() as patch:
        patch.setattr(store.Folder, "commit", full_disk)
        with pytest.raises(bs.InputError, match="Nothing was changed"):
            run.save(tmp_path)
        assert {path.name for path in tmp_path.iterdir()} <= {".lock"}
        # A killed process cleans nothing up.
        patch.setattr(store, "_remove_files", full_disk)
        with pytest.raises(bs.InputError):
            run.save(tmp_path)
        assert (tmp_path / "question.json").exists()
    assert run.save(tmp_path).queries == 5


@pytest.mark.parametrize("batch_bytes", [1 << 26, 50])
def test_two_simulations_with_one_seed_do_not_store_the_same_shots(
    tmp_path, monkeypatch, batch_bytes
):
    question = {"queries": 900, "calibrate": False, "seed": 1, "path": tmp_path}
    run = bs.Run.plan("state", EXAMPLES / "ghz.qasm", ["XXY", "ZZI"], **question)
    portions, rivals = filling._portions, [bs.Run.open(tmp_path)]

    def with_a_rival(*arguments):
        if rivals:
            rivals.pop().execute(bs.Simulator(seed=1))
        return portions(*arguments)

    monkeypatch.setattr(filling, "_portions", with_a_rival)
    monkeypatch.setattr(filling, "_BYTES_TO_A_BATCH", batch_bytes)
    assert run.execute(bs.Simulator(seed=1)).queries == 900


def test_an_enormous_epsilon_is_refused(cli):
    assert "1e30" in cli(*LEARN[:3], "--all", "--epsilon", 1e300, status=2)
