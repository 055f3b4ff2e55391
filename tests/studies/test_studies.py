"""The runner of studies, on the Hamiltonian study."""

import csv
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import bellscope as bs
from bellscope.studies import hamiltonian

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
