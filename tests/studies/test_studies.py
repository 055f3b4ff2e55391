"""The runner of studies, the choice of a size, and the study of Caro's Theorem 4.1."""

import csv
import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from scipy.stats import binom

import bellscope as bs
from bellscope.studies import channel_scaling, hamiltonian, pauli_advantage
from bellscope.studies.success import successes_needed

JOBS = [{"method": m, "queries": 10**5, "seed": 0} for m in ("interference", "chebyshev")]


def test_a_study_writes_its_files_and_resumes(cli, monkeypatch):
    ran, run = [], hamiltonian.run
    monkeypatch.setattr(hamiltonian, "run", lambda job: (ran.append(job), run(job))[1])
    monkeypatch.setattr(hamiltonian, "jobs", lambda quick: JOBS[:1])
    cli("reproduce", "hamiltonian", "--quick", "-o", "out")
    with Path("out/.hamiltonian.jsonl").open("a") as log:
        log.write('\n["cut short by a kill')
    monkeypatch.setattr(hamiltonian, "jobs", lambda quick: JOBS)
    with ThreadPoolExecutor(1) as pool:
        table, picture = bs.reproduce("hamiltonian", "out", quick=True, executor=pool)
    assert ran == JOBS
    default, paper = csv.DictReader(table.read_text().splitlines())
    assert 5 * float(default["error"]) < float(paper["error"])
    assert picture.read_bytes().startswith(b"\x89PNG")


def test_an_unknown_study_lists_the_others(cli):
    assert "gentle-vote" in cli("reproduce", "figure-9", "-o", "out", status=2)
    assert not Path("out").exists()


def test_rows_that_the_truth_stopped_are_not_resumed(tmp_path, monkeypatch):
    """The job is as the first release kept it."""
    job = {"family": "mixed", "learner": "classical", "qubits": 1, "trials": 100, "seed": [0, 1, 1]}
    log = tmp_path / ".pauli-advantage.jsonl"
    log.write_text(json.dumps([json.dumps(job, sort_keys=True), [{"copies": 7.5}]]))
    same = [new for new in pauli_advantage.jobs(False) if job.items() <= new.items()]
    monkeypatch.setattr(pauli_advantage, "jobs", lambda quick: same)
    monkeypatch.setattr(pauli_advantage, "draw", lambda rows, figure: None)
    (found,) = csv.DictReader(bs.reproduce("pauli-advantage", tmp_path)[0].read_text().splitlines())
    assert float(found["copies"]) == int(found["fixed_copies"])


@pytest.mark.parametrize(("trials", "rate"), [(50, 0.9), (100, 0.95), (400, 2 / 3)])
def test_a_size_with_only_the_target_rate_seldom_passes(trials, rate):
    needed = successes_needed(trials, rate)
    assert binom.sf(needed - 1, trials, rate) <= 0.01 < binom.sf(needed - 2, trials, rate)


def test_signs_are_dear_only_in_local_bases(tmp_path, monkeypatch):
    jobs = [job for job in channel_scaling.jobs(True) if job["qubits"] == 4][::2]
    monkeypatch.setattr(channel_scaling, "jobs", lambda quick: jobs)
    monkeypatch.setattr(channel_scaling, "DELTA", 1e-6)
    table, _ = bs.reproduce("channel-scaling", tmp_path)
    rows = list(csv.DictReader(table.read_text().splitlines()))
    assert len(rows) == 6
    for row in rows:
        assert float(row["worst_error"]) <= 0.25
        share = float(row["sign_queries"]) / float(row["queries"])
        assert (share > 0.1) == (row["route"] == "local")
