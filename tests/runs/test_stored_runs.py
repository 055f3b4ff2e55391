"""Runs stored by 0.1.0 open whole, keep their values, and can be carried on.

`stored/make_version_1.py` made them, and noted in `answers.json` what 0.1.0 said of each.
"""

import json
import os
import signal
import subprocess
import sys
import zipfile

import numpy as np
import pytest
from qiskit import qasm2
from qiskit.quantum_info import Operator, Statevector
from runs.stored import make_version_1 as made
from truth import entries, expectations, holds

import bellscope as bs

STORED = json.loads(zipfile.Path(made.ARCHIVE, "answers.json").read_text())
FINISHED = [name for name, facts in STORED.items() if facts["answers"]]
HALF_FINISHED = [name for name, facts in STORED.items() if "pending" in facts]

PROSE = {"asks", "scope", "message"}
BOUNDS = {"low", "high", "magnitude_low", "magnitude_high", "unlisted_bound"}
IMPROVED = {
    # The interval of a prediction or a fidelity now ends where the physical range does.
    "channel-rows-intended-uncalibrated": BOUNDS,
    # The interval of a sum now follows the deviations that occurred.
    "state-two-copy-uncalibrated": BOUNDS,
    "state-observable-uncalibrated": BOUNDS,
    "state-rows-intended-uncalibrated": BOUNDS,
    "channel-prediction-uncalibrated": BOUNDS,
    "channel-fidelity-uncalibrated": BOUNDS,
    "channel-fidelity-clifford-shadows-uncalibrated": BOUNDS,
    # The purity from local bases has a narrower interval.
    "imported-bases": BOUNDS,
    # The same shots are now fitted by their likelihood, circuit by circuit.
    "hamiltonian-prepare-measure-uncalibrated": BOUNDS | {"p_value", "value", "magnitude"},
}


@pytest.fixture
def unpack(tmp_path):
    def folder(name):
        with zipfile.ZipFile(made.ARCHIVE) as archive:
            archive.extractall(
                tmp_path, [n for n in archive.namelist() if n.startswith(f"{name}/")]
            )
        return tmp_path / name

    return folder


def contents(folder):
    """Every file but the cache of searches."""
    files = (path for path in folder.rglob("*") if path.is_file())
    return {p.relative_to(folder): p.read_bytes() for p in files if "searches" not in p.parts}


def assert_kept(old, new, place, free=frozenset(), calibrated=False):
    """All of `old` is in `new`, which may have more keys. Those in `free` may have other values."""
    if isinstance(old, dict):
        assert old.keys() <= new.keys(), place
        if old.get("value") is not None:
            assert new["low"] <= old["value"] <= new["high"], place
        for key in old.keys() - free - PROSE:
            if calibrated and key in ("value", "magnitude") and old[key] is not None:
                # The same calibration shots are now combined wire by wire. Where no standard error
                # is given, an interval reaches at most about four of them to each side.
                error = new.get("standard_error") or (old["high"] - old["low"]) / 8
                assert new[key] == pytest.approx(old[key], abs=error / 2 + 1e-9), place
            else:
                assert_kept(old[key], new[key], f"{place}/{key}", free, calibrated)
    elif isinstance(old, list):
        assert len(old) == len(new), place
        for index, pair in enumerate(zip(old, new, strict=True)):
            assert_kept(*pair, f"{place}/{index}", free, calibrated)
    elif isinstance(old, float):
        # The last digits of a fit depend on the machine's rounding.
        assert new == pytest.approx(old, rel=1e-6, abs=1e-7), place
    else:
        assert new == old, place


def in_both(*deviations):
    """They are now ranked by significance, so the ten that are listed need not be the same."""
    old, new = ({(row["input"], row["output"]): row for row in rows} for rows in deviations)
    shared = [entry for entry in old if entry in new]
    assert shared and len(old) == len(new)
    return [old[entry] for entry in shared], [new[entry] for entry in shared]


def assert_as_stored(run, facts, free=frozenset()):
    """The run says what 0.1.0 said."""
    assert run.queries == facts["queries"]
    assert_kept(facts["options"], run.options, "options")
    assert_kept(facts["rounds"], run.rounds, "rounds")
    assert run.subject_text() == facts["subject"]
    for answer in facts["answers"]:
        result = getattr(run, answer["call"])(**answer["keywords"])
        assert set(answer["details"]) <= set(getattr(result, "details", {}))
        old, new = dict(answer["json"]), json.loads(json.dumps(result.to_dict()))
        codes = [warning["code"] for warning in old.pop("warnings")]
        codes += ["old-plan"] * result.calibrated
        assert sorted(warning["code"] for warning in new["warnings"]) == sorted(codes)
        # Calibrated intervals now allow for more faults of the chip.
        moved = free | BOUNDS if result.calibrated else free
        if old.get("largest_deviations"):
            old["largest_deviations"], new["largest_deviations"] = in_both(
                old["largest_deviations"], new["largest_deviations"]
            )
        assert_kept(old, new, answer["call"], moved, result.calibrated)


@pytest.mark.parametrize("name", STORED)
def test_a_run_opens_whole_keeps_its_values_and_is_left_untouched(unpack, name):
    folder = unpack(name)
    before = contents(folder)
    run = bs.Run.open(folder)
    assert_as_stored(run, STORED[name], IMPROVED.get(name, set()))
    if name in FINISHED:
        assert run.pending() == []
    else:
        run.estimate()
    assert contents(folder) == before


def test_the_commands_that_answer_change_no_byte(unpack, cli):
    folder = unpack("state-two-copy-calibrated")
    before = contents(folder)
    assert cli("estimate", folder, "--json")["queries"] == STORED[folder.name]["queries"]
    cli("properties", folder)
    cli("discover", folder, "--above", 0.5)
    cli("report", folder, "-o", "report.html")
    assert contents(folder) == before


def test_a_run_without_its_subject_still_refuses_to_run_itself(unpack):
    with pytest.raises(bs.InputError, match="subject"):
        bs.Run.open(unpack("half-state")).execute()


def true_values(kind, labels):
    if kind == "state":
        return expectations(qasm2.loads(made.STATE), labels)
    if kind == "channel":
        return entries(Operator(qasm2.loads(made.GATE)), labels)
    return np.array([made.FIELD.get(label, 0.0) for label in labels])


@pytest.mark.parametrize("name", HALF_FINISHED)
def test_a_half_finished_run_is_completed_with_the_files_that_it_handed_out(unpack, cli, name):
    folder, facts, rng = unpack(name), STORED[name], np.random.default_rng(2)
    kind, results = facts["options"]["kind"], []
    for circuit_id, shots in facts["pending"].items():
        circuit = made.filled((folder / "circuits" / f"{circuit_id}.qasm").read_text(), kind)
        results.append(folder.parent / f"{circuit_id}.json")
        results[-1].write_text(json.dumps(made.counts(circuit, shots, rng)))
    cli("add", folder, *results, "--format", "qiskit")
    run = bs.Run.open(folder)
    assert run.queries == sum(round_["queries"] for round_ in facts["rounds"])
    assert not {circuit.id for circuit in run.pending()} & facts["pending"].keys()

    run.execute(bs.Simulator(seed=1), made.SUBJECTS[kind])
    result = bs.Run.open(folder).estimate(delta=1e-6)
    assert holds(result, true_values(kind, result.labels))
    assert np.max(result.columns.high - result.columns.low) < 1
    assert np.any((result.columns.low > 0) | (result.columns.high < 0))
    assert [warning.code for warning in result.warnings] == ["old-plan"]
    assert json.loads((folder / "run.json").read_text())["version"] > 1


@pytest.mark.parametrize("name", HALF_FINISHED)
def test_the_rest_of_a_round_is_asked_for_with_equivalent_circuits(unpack, name):
    """Shots of the old files and of new ones are pooled, so both must have the same outcomes."""
    folder, kind = unpack(name), STORED[name]["options"]["kind"]
    circuits = bs.Run.open(folder).pending()
    assert {circuit.id: circuit.shots for circuit in circuits} == STORED[name]["pending"]
    for circuit in circuits:
        texts = (folder / "circuits" / f"{circuit.id}.qasm").read_text(), circuit.to_qasm2()
        old, new = (Statevector(made.filled(text, kind)).probabilities() for text in texts)
        assert new == pytest.approx(old, abs=1e-9), circuit.id


def provider_and_device(name):
    provider = made.Provider(dict(STORED[name]["jobs"]))
    return provider, bs.Device(provider, backend=made.line_device(), fetch_job=provider.job)


def test_a_job_on_its_way_is_collected_once_and_the_run_goes_on(unpack):
    folder, facts = unpack("job-sent"), STORED["job-sent"]
    provider, device = provider_and_device("job-sent")
    early = bs.Run.open(folder)
    assert early.submit(device) == []
    for run in (bs.Run.open(folder), early, bs.Run.open(folder)):
        assert run.collect(device) == 0
        assert_as_stored(bs.Run.open(folder), facts["collected"])
    assert facts["collected"]["queries"] > facts["queries"]
    assert provider.jobs == facts["jobs"]


def test_later_jobs_go_to_the_qubits_of_the_first(unpack):
    folder = unpack("job-first-round")
    provider, device = provider_and_device("job-first-round")
    result = bs.Run.open(folder).execute(device).estimate(delta=1e-6)
    assert holds(result, true_values("state", result.labels))
    notes = json.loads((folder / "run.json").read_text())["jobs"]
    assert len(notes) == len(provider.jobs) > len(STORED["job-first-round"]["jobs"])
    assert all((note["state"], note["layout"]) == ("collected", [2, 1]) for note in notes)


def test_a_job_whose_id_was_never_noted_is_recovered_once(unpack):
    folder, facts = unpack("job-unconfirmed"), STORED["job-unconfirmed"]
    provider, device = provider_and_device("job-unconfirmed")
    with pytest.raises(bs.JobError, match="recover"):
        bs.Run.open(folder).submit(device)
    for _ in range(2):
        bs.Run.open(folder).recover(device, "job-0")
        assert_as_stored(bs.Run.open(folder), facts["collected"])
    assert provider.jobs == facts["jobs"]


# Runs a command on copies of a run, and kills the k-th copy's process at its k-th step. A step is
# just before a rename, a removal or a sync, and just before or after a file is opened for writing.
KILLED_AT_EACH_WRITE = """
import itertools, os, shutil, signal, sys
from bellscope.cli.main import main

command, start, *arguments = sys.argv[1:]
report, sys.stdout = sys.stdout, open(os.devnull, "w")

def run_on(copy):
    try:
        main([command, copy, *arguments])
    except SystemExit as stop:
        return stop.code

def die_at(step):
    steps, sync = itertools.count(), os.fsync
    def pass_step(last_act=lambda: None):
        if next(steps) == step:
            last_act()
            os.kill(os.getpid(), signal.SIGKILL)
    def watch(event, given):
        if event in ("os.rename", "os.remove", "os.truncate"):
            pass_step()
        elif event == "open" and given[2] & (os.O_WRONLY | os.O_RDWR):
            pass_step()
            pass_step(lambda: isinstance(given[0], int) or os.open(given[0], given[2]))
    sys.addaudithook(watch)
    os.fsync = lambda handle: (pass_step(), sync(handle))

# Imports and compilation happen once, before the forks.
assert run_on(shutil.copytree(start, start + "-warm")) == 0
for step in itertools.count():
    copy = shutil.copytree(start, f"{start}-{step}")
    if not os.fork():
        die_at(step)
        os._exit(run_on(copy))
    status = os.wait()[1]
    print(status, file=report, flush=True)
    if status != signal.SIGKILL:
        break
"""


def killed_copies(command, folder, *arguments):
    """The runs that the kills left, each with all its earlier files; and one that was spared."""
    child = [sys.executable, "-c", KILLED_AT_EACH_WRITE, command, folder, *arguments]
    done = subprocess.run(child, capture_output=True, text=True)
    statuses = [int(status) for status in done.stdout.split()]
    assert statuses == [signal.SIGKILL] * (len(statuses) - 1) + [0], done.stderr
    copies = [folder.with_name(f"{folder.name}-{step}") for step in range(len(statuses))]
    for name in json.loads((folder / "run.json").read_text())["files"]:
        assert {(copy / name).read_bytes() for copy in copies} == {(folder / name).read_bytes()}
    *killed, spared = map(bs.Run.open, copies)
    return killed, spared


posix = pytest.mark.skipif(os.name != "posix", reason="needs fork and POSIX signals")


@posix
def test_a_kill_during_the_first_add_loses_no_shot(unpack):
    folder, facts = unpack("half-state"), STORED["half-state"]
    circuit = next(c for c in bs.Run.open(folder).pending() if c.queries)
    text = (folder / "circuits" / f"{circuit.id}.qasm").read_text()
    result = folder.parent / f"{circuit.id}.json"
    result.write_text(json.dumps(made.counts(made.filled(text, "state"), circuit.shots, 1)))
    killed, spared = killed_copies("add", folder, result, "--format", "qiskit")
    queries = facts["queries"]
    assert {run.queries for run in killed} == {queries, queries + circuit.queries}
    expected = spared.estimate().to_dict()
    for run in killed:
        run.add([result], "qiskit")
        assert run.estimate().to_dict() == expected


@posix
def test_a_kill_while_the_next_round_is_opened_loses_no_shot(unpack):
    killed, spared = killed_copies("pending", unpack("between-rounds"))
    assert {len(run.rounds) for run in killed} == {1, 2}
    expected = [(circuit.id, circuit.shots) for circuit in spared.pending()]
    for run in killed:
        assert run.queries == STORED["between-rounds"]["queries"]
        assert [(circuit.id, circuit.shots) for circuit in run.pending()] == expected
